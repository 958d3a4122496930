"""Sizes for the dynamic axes, within what the SPEC allows."""

from __future__ import annotations

from orchestrator.documents.facts import AxisValues
from orchestrator.understanding.examples import Example
from orchestrator.understanding.interface import Interface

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
