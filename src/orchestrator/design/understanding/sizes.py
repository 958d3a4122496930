"""Sizes for the dynamic axes, within what the SPEC allows."""

from __future__ import annotations

import math
from collections.abc import Mapping

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.facts import AxisValues
from orchestrator.design.understanding.examples import Example
from orchestrator.design.understanding.interface import Interface

# Distinct, so that a kernel which mixes up two axes cannot pass.
_MODEST = (3, 37, 5, 19, 7, 11, 13, 17)


def nearest_allowed(values: AxisValues, size: int) -> int:
    if values.choices:
        return min(values.choices, key=lambda choice: abs(choice - size))
    return min(max(size, values.low), values.high)


def modest_extents(interface: Interface) -> dict[str, int]:
    axes = interface.symbols.axes.values()
    return {
        axis.name: nearest_allowed(axis.values, _MODEST[at % len(_MODEST)])
        for at, axis in enumerate(axes)
    }


def extents_of(interface: Interface, example: Example) -> dict[str, int]:
    """An example may leave some axes open."""
    return {name: example.sizes.get(name, n) for name, n in modest_extents(interface).items()}


def performance_extents(interface: Interface, sizes: Mapping[str, int]) -> list[dict[str, int]]:
    """The cases that the SPEC marks for speed, or else those that it lists, largest first.

    With `sizes`, just the largest of them, as changed by those.
    """
    examples = interface.examples
    required = [example for example in examples if example.is_p0]
    chosen = [example for example in examples if example.is_for_speed] or required or examples
    listed = [extents_of(interface, example) for example in chosen] or [modest_extents(interface)]
    listed.sort(key=lambda extents: -math.prod(extents.values()))
    if unknown := sizes.keys() - listed[0].keys():
        axes = ", ".join(listed[0]) or "none"
        message = f"--size {min(unknown)}: no such axis; the dynamic ones are {axes}"
        raise DesignError(Problem.BAD_ARGUMENT, message)
    if any(size > limits.LARGEST_EXTENT for size in sizes.values()):
        raise DesignError(Problem.LIMIT, f"--size goes up to {limits.LARGEST_EXTENT}")
    if sizes:
        return [{**listed[0], **sizes}]
    return [extents for at, extents in enumerate(listed) if extents not in listed[:at]]
