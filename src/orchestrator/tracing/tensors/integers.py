"""Does int64 arithmetic in int32 where the values provably fit.

Libraries make positions and counts int64, which the chip can only emulate.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence

from orchestrator.computation import Guard
from orchestrator.tracing.tensors import layout
from orchestrator.tracing.trace import Trace, ancestors, current_trace, error
from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, I32, I64, DataType
from pypto.graph.ir import Value
from pypto.graph.scalars import Expr, Scalar, Var

LONGEST_AXIS = 1 << 28
"""What an axis with no upper bound is held to, once arithmetic on its positions is narrowed."""

_DEPTH = 8
_MONOTONE: dict[ops.Op, Callable[[int, int], int]] = {
    ops.add: operator.add,
    ops.sub: operator.sub,
    ops.mul: operator.mul,
    ops.maximum: max,
    ops.minimum: min,
}
_REARRANGING = (ops.reshape, ops.permute, ops.expand, ops.view, ops.concat, ops.amax, ops.amin)
_BY_POSITION = (ops.argsort, ops.gather, ops.scatter, ops.index_select, ops.index_update)

Range = tuple[int, int]


def as_int32(value: Value) -> Value | None:
    """The int32 tensor that an int64 one was widened from."""
    if value.op is ops.full:
        return ops.full(value.shape, value.attrs["fill"], I32) if _fits(_range(value, 1)) else None
    if not current_trace().can_look_through(value) and _depends_on_inputs(value):
        return None
    if value.op is ops.cast:
        (source,) = value.inputs
        is_exact = not source.dtype.is_float and _fits(_limits(source.dtype))
        return ops.cast(source, I32) if is_exact else None
    if value.op not in (ops.reshape, ops.permute, ops.expand, ops.view):
        return None
    narrow = as_int32(value.inputs[0])
    if narrow and value.op is ops.reshape:
        return layout.reshape(narrow, value.shape)
    return narrow and value.op.record([narrow], I32, value.shape, value.shape, **value.attrs)


def in_int32(function: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """`function(*operands)`, whatever their dtype."""
    narrow = [as_int32(x) if x.dtype is I64 else x for x in operands]
    if None in narrow or narrow == list(operands):
        return function(*operands)
    result = function(*narrow)
    if result.dtype is BOOL:
        return result
    return ops.cast(result, I64) if _fits(_exact_range(result, _DEPTH)) else function(*operands)


def _depends_on_inputs(value: Value) -> bool:
    return any(ancestor.op is ops.load for ancestor in ancestors([value]))


def _limits(dtype: DataType) -> Range:
    return int(dtype.lowest), int(dtype.highest)


def _fits(bounds: Range | None) -> bool:
    return bounds is not None and I32.lowest <= bounds[0] and bounds[1] <= I32.highest


def _longest(axis: Var) -> int:
    if isinstance(axis.upper, int):
        return axis.upper
    trace = current_trace()
    selection = trace.selections.get(axis)
    _guard_at_most(
        trace, scalars.product(selection.mask.shape) if selection else axis, LONGEST_AXIS
    )
    return LONGEST_AXIS


def guard_positions(trace: Trace, values: Sequence[Value]) -> None:
    """Positions along an axis are int32."""
    for value in values:
        if value.op is ops.iota:
            _guard_at_most(trace, value.shape[0], int(I32.highest))
        elif value.op in _BY_POSITION:
            _guard_at_most(trace, value.inputs[0].shape[value.attrs["axis"]], int(I32.highest))


def _guard_at_most(trace: Trace, extent: Scalar, most: int) -> None:
    condition = scalars.less_equal(extent, most)
    is_implied = scalars.less_equal(extent, LONGEST_AXIS) in trace.guards
    if condition == 0:
        raise error(f"positions are int32, which cannot count the {extent} elements of this axis")
    if isinstance(condition, Expr) and not is_implied:
        trace.guards.setdefault(condition, Guard(condition, trace.location))


def _scalar_range(scalar: Scalar) -> Range:
    if isinstance(scalar, int):
        return scalar, scalar
    axes = {axis: _longest(axis) for axis in scalar.variables}
    reach = sum(abs(f) * scalars.evaluate(scalars.product(a), axes) for a, f in scalar.terms)
    return 0 if scalars.at_least(scalar, 0) else -reach, reach


def _range(value: Value, depth: int) -> Range:
    bounds = _exact_range(value, depth) if depth else None
    low, high = _limits(value.dtype)
    return bounds if bounds and low <= bounds[0] and bounds[1] <= high else (low, high)


def _exact_range(value: Value, depth: int) -> Range | None:
    """Of the true results, before any wrapping. None if not known."""
    if value.op is ops.full:
        return _scalar_range(value.attrs["fill"])
    if value.op is ops.iota:
        return 0, _scalar_range(value.shape[0])[1]
    if any(operand.dtype.is_float for operand in value.inputs):
        return None
    ranges = [_range(operand, depth - 1) for operand in value.inputs]
    if value.op in _MONOTONE:
        corners = list(itertools.starmap(_MONOTONE[value.op], itertools.product(*ranges)))
        return min(corners), max(corners)
    if value.op in (ops.sum, ops.cumsum):
        count = _scalar_range(value.inputs[0].shape[value.attrs["axis"]])[1]
        return min(ranges[0][0], 0) * count, max(ranges[0][1], 0) * count
    if value.op in (ops.neg, ops.abs, ops.floor_div, ops.remainder):
        reach = max(abs(end) for bounds in ranges for end in bounds)
        return 0 if min(min(ranges)) >= 0 and value.op is not ops.neg else -reach, reach
    if value.op in (*_REARRANGING, ops.cast, ops.where):
        ranges = ranges[1:] if value.op is ops.where else ranges
        return min(low for low, _ in ranges), max(high for _, high in ranges)
    return None
