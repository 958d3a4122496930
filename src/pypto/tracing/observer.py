"""The points at which an instrumented golden lets us look, or step in."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any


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
