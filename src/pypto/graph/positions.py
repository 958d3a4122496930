"""Proves that the elements of an integer tensor are positions along an axis."""

from __future__ import annotations

from typing import TypeAlias

from pypto.graph import ops, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar

Bounds: TypeAlias = "tuple[Scalar | None, Scalar | None]"
"""The lowest and the highest element, where known."""

_DEPTH = 10
_UNKNOWN: Bounds = None, None
_PICKS = (ops.view, ops.permute, ops.reshape, ops.expand, ops.gather, ops.index_select)


def lies_within(index: Value, low: Scalar, end: Scalar) -> bool:
    """Whether `low <= index < end` is certain."""
    lowest, highest = _bounds(index, _DEPTH)
    return _is_ordered(low, lowest) and _is_ordered(highest, end - 1)


def is_non_negative(index: Value) -> bool:
    return _is_ordered(0, _bounds(index, _DEPTH)[0])


def _is_ordered(lower: Scalar | None, upper: Scalar | None) -> bool:
    return lower is not None and upper is not None and scalars.at_least(upper, lower)


def _bounds(value: Value, depth: int) -> Bounds:
    if value.dtype.is_float:
        return _UNKNOWN
    low, high = _computed_bounds(value, depth - 1) if depth else _UNKNOWN
    least, most = int(value.dtype.lowest), int(value.dtype.highest)
    if value.dtype.size >= I32.size:
        return (0 if low is None and least == 0 else low), high
    return (low, high) if _is_ordered(least, low) and _is_ordered(high, most) else (least, most)


def _computed_bounds(value: Value, depth: int) -> Bounds:
    op, inputs = value.op, value.inputs
    if op is ops.full:
        return value.attrs["fill"], value.attrs["fill"]
    if op is ops.iota:
        return 0, value.valid[0] - 1
    if op is ops.argsort:
        return 0, inputs[0].valid[value.attrs["axis"]] - 1
    if op in _PICKS:
        return _bounds(inputs[0], depth)
    if op is ops.cast:
        low, high = _bounds(inputs[0], depth)
        keeps = value.dtype.size > inputs[0].dtype.size or value.attrs["saturate"]
        return (low, high) if keeps or None not in (low, high) else _UNKNOWN
    if op not in (ops.where, ops.concat, ops.maximum, ops.minimum, ops.add, ops.mul):
        return _UNKNOWN
    lows, highs = zip(*(_bounds(x, depth) for x in inputs[op is ops.where :]), strict=True)
    known_lows, known_highs = ([x for x in side if x is not None] for side in (lows, highs))
    if op in (ops.add, ops.mul):
        # Without both bounds, the result may have wrapped round.
        if None in (*lows, *highs) or not all(scalars.at_least(low, 0) for low in lows):
            return _UNKNOWN
        join = sum if op is ops.add else scalars.product
        low, high = join(known_lows), join(known_highs)
        return _UNKNOWN if scalars.at_least(high, I32.highest) else (low, high)
    low = None if None in lows else scalars.minimum(*known_lows)
    high = None if None in highs else scalars.maximum(*known_highs)
    if op is ops.maximum and known_lows:
        low = scalars.maximum(*known_lows)
    if op is ops.minimum and known_highs:
        high = scalars.minimum(*known_highs)
    return low, high
