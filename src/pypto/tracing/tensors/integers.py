"""Does int64 arithmetic in int32 where the values provably fit.

Libraries make positions and counts int64, which the chip can only emulate.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, I32, I64, DataType
from pypto.graph.ir import Value, ancestors
from pypto.graph.ranges import Ranges
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.tracing.computation import Guard
from pypto.tracing.tensors import layout
from pypto.tracing.trace import Trace, current_trace, error

LONGEST_AXIS = 1 << 28
"""What an axis with no upper bound is held to, once arithmetic on its positions is narrowed."""

_BY_POSITION = (ops.argsort, ops.gather, ops.scatter, ops.index_select, ops.index_update)

Range = tuple[int, int]


def as_int32(value: Value) -> Value | None:
    """The int32 tensor that an int64 one was widened from."""
    if value.op is ops.full:
        return (
            ops.full(value.shape, value.attrs["fill"], I32)
            if _fits(_scalar_range(value.attrs["fill"]))
            else None
        )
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
    return (
        ops.cast(result, I64)
        if _fits(Ranges(_scalar_range, has_elements=True).exact(result))
        else function(*operands)
    )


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
    if current_trace().is_run_time(scalar):
        return _limits(I64)
    axes = {axis: _longest(axis) for axis in scalar.variables}
    reach = sum(abs(f) * scalars.evaluate(scalars.product(a), axes) for a, f in scalar.terms)
    return 0 if scalars.at_least(scalar, 0) else -reach, reach
