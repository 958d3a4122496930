"""`pypto.options`: settings for a part of a kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from pypto.frontend.hooks import callee
from pypto.frontend.options import Settings, apply_groups, check_groups, restored, settings
from pypto.graph.builder import is_building

F = TypeVar("F", bound=Callable[..., Any])


class options:
    """Applies settings to a `with` block, or to each call of the function that it decorates."""

    def __init__(self, name: str = "", **groups: Any) -> None:
        check_groups(groups)
        self._groups = groups
        self._outer: list[Settings] = []

    def __enter__(self) -> options:
        self._outer.append(settings.get())
        apply_groups(self._groups)
        return self

    def __exit__(self, *_: object) -> None:
        settings.set(self._outer.pop())

    def __call__(self, function: F) -> F:
        @wraps(function)
        def scoped(*args: Any, **kwargs: Any) -> Any:
            with restored():
                apply_groups(self._groups)
                return (callee(function) if is_building() else function)(*args, **kwargs)

        return cast(F, scoped)
