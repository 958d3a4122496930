"""Lists of tensors. Between a golden and its wrapper, the list `x` is `x_0`, `x_1` and so on."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from pypto.tracing.computation import Nesting

Lists = dict[str, list[str]]
"""For each parameter that is a list, the names of its items."""


def lists_among(names: Collection[str], parameters: Collection[str]) -> Lists:
    """The `parameters` that `names` do not have whole, but item by item."""

    def items(parameter: str) -> Iterator[str]:
        numbered = (f"{parameter}_{at}" for at in itertools.count())
        return itertools.takewhile(lambda x: x in names and x not in parameters, numbered)

    return {name: found for name in parameters if name not in names and (found := [*items(name)])}


def grouped(arguments: Mapping[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    remaining = dict(arguments)
    lists = {
        name: [remaining.pop(item) for item in items]
        for name, items in lists_among(arguments, parameters).items()
    }
    return remaining | lists


def ungrouped(arguments: Mapping[str, Any], is_tensor: Callable[[Any], bool]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in arguments.items():
        if isinstance(value, list | tuple) and value and all(map(is_tensor, value)):
            flat |= {f"{name}_{at}": item for at, item in enumerate(value)}
        else:
            flat[name] = value
    return flat


def nesting_of(returned: Any) -> Nesting:
    positions = itertools.count()

    def nested(part: Any) -> Nesting:
        if isinstance(part, list):
            return [*map(nested, part)]
        return tuple(map(nested, part)) if isinstance(part, tuple) else next(positions)

    return nested(returned)
