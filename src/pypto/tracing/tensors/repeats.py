"""Repeats each element as often as a tensor says, where the result's length is known even so."""

from __future__ import annotations

from pypto.graph import ops
from pypto.graph.dtypes import I64
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import checks, layout, lookup, ordering, pointwise, reductions
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.trace import current_trace, data_dependent, error


def repeat_by(value: Value, axis: int, counts: Value, length: Scalar | None = None) -> Value:
    extent = value.shape[axis]
    if counts.shape not in ((), (1,), (extent,)) or not counts.dtype.is_integer:
        raise error(f"repeating {extent} elements takes one integer, or one for each of them")
    counts = layout.broadcast_to(counts, [extent])
    is_given, length = length is not None, _total(counts) if length is None else length
    counts = lookup.narrowed(counts)
    checks.require(ops.is_within(counts, 0, length + 1), "a count of repeats is out of range")
    if is_given:
        total = reductions.reduce(ops.sum, pointwise.cast(counts, I64), None, False)
        checks.require(
            ops.eq(total, ops.full((), length, I64)), f"the counts must add up to {length}"
        )
    ends = ops.cumsum(counts, 0)
    owners = ordering.count_below(ends, ops.iota(length), inclusive=True)
    if value.rank == 1 and lookup.is_range(value):
        return pointwise.cast(owners, value.dtype)
    return lookup.take(value, axis, owners)


def _total(counts: Value) -> Scalar:
    if (known := constant_array(counts)) is not None:
        return int(known.sum())
    for condition in current_trace().asserted:
        for total, length in (condition.inputs, condition.inputs[::-1]):
            length = _beneath(length)
            if length.op is ops.full and _beneath(total, ops.sum) is _beneath(counts):
                fill: Scalar = length.attrs["fill"]
                return fill
    raise data_dependent(
        "the shape of a repeat by a tensor of counts",
        "Give its length first, with `assert counts.sum() == length`",
    )


def _beneath(value: Value, *more: ops.Op) -> Value:
    """What `value` holds in another order or integer type, so that both have the same sum."""
    while value.op in (ops.reshape, ops.permute, *more) or (
        value.op is ops.cast and value.inputs[0].dtype.is_integer and value.dtype.size >= 4
    ):
        value = value.inputs[0]
    return value
