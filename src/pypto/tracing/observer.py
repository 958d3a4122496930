"""The points at which an instrumented golden lets us look, or step in."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


class PlainLoop:
    """What a `for` runs through."""

    def __init__(self, items: Any) -> None:
        self.items = items
        self.names: dict[str, Any] = {}
        """The variables to set when a trip begins, and after the last."""

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self.items
        return iter(items)

    def hangs_on(self, condition: Any, goes_on_if: bool) -> Any:
        """Sees a condition, unless which is `goes_on_if` the trip does nothing more."""
        return condition


class Observer:
    """Changes nothing, so the golden runs as written."""

    def callee(self, function: Any) -> Any:
        """What to call in place of `function`."""
        return function

    def subject(self, container: Any) -> Any:
        """What to subscript in place of `container`."""
        return container

    def dtype_of(self, holder: Any) -> Any:
        return holder.dtype

    def expect(self, condition: Any, outcome: bool, text: str, raises: str) -> Any:
        """Sees the condition `text`. Unless it is `outcome`, the exception `raises` follows."""
        return condition

    def compared(self, operand: Any, site: int, position: int) -> Any:
        """Sees each operand of an `is` in turn. `site` tells the comparisons apart."""
        return operand

    def matched(self, subject: Any) -> Any:
        """What to match against class patterns in place of `subject`."""
        return subject

    def trips(self, items: Any) -> Any:
        """What a `for` runs through in place of `items`, if its body has no branch or way out."""
        return items

    def loop(self, items: Any, facts: tuple[Any, ...], is_straight: bool) -> PlainLoop:
        """In place of `trips`, for a loop that has `LoopFacts`."""
        return PlainLoop(items)

    def made(self, container: Any) -> Any:
        """Sees a new list or dict."""
        return container

    def changed(self, owner: Any, is_attribute: bool = False) -> Any:
        """Sees what has an item or an attribute set, or the names of outer variables."""
        return owner

    def bound(self, name: str, value: Any) -> None:
        """Sees a variable after a statement that may have changed it."""


_BYSTANDER = Observer()
_current: ContextVar[Observer] = ContextVar("observer", default=_BYSTANDER)
current_observer = _current.get


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    token = _current.set(observer)
    try:
        yield
    finally:
        _current.reset(token)
