"""Finds the numbers of a single op that change from call to call."""

from __future__ import annotations

from typing import Any

import sympy

_first_seen: dict[Any, Any] = {}
"""By op and place, the number that it first had there, or None once it has had another."""


class VaryingNumbers:
    """A number is compiled in until it changes, as torch does with the sizes of a graph."""

    def __init__(self, subject: Any) -> None:
        self._subject, self._count = subject, 0
        self._names: dict[str, str] = {}
        self.values: dict[str, Any] = {}

    def __call__(self, number: Any) -> Any:
        if type(number) not in (int, float):
            return number
        self._count += 1
        place = self._subject, self._count
        if _first_seen.setdefault(place, number) == number:
            return number
        _first_seen[place] = None
        name = self._names.setdefault(repr(number), f"n{len(self._names)}")
        self.values[name] = number
        return sympy.Symbol(name)
