"""Running extremes, order statistics and searches."""

from __future__ import annotations

from orchestrator.tracing.tensors import creation, indexing, layout, pointwise, reductions
from pypto.graph import ops
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar


def running_extreme(value: Value, axis: int, beats: ops.Elementwise) -> tuple[Value, Value]:
    """The best so far and its latest position, by doubling. NaN beats everything."""
    extent = layout.static(value.shape[axis], "a running maximum or minimum")
    at = layout.broadcast_to(
        layout.along(creation.positions(extent), axis, value.rank), value.shape
    )
    for power in range(max(extent - 1, 0).bit_length()):
        earlier, earlier_at = (_delayed(x, axis, 1 << power) for x in (value, at))
        stays = ops.logical_or(beats(value, earlier), pointwise.apply("isnan", value))
        value, at = ops.where(stays, value, earlier), ops.where(stays, at, earlier_at)
    return value, at


def _delayed(value: Value, axis: int, steps: int) -> Value:
    """The first `steps` elements meet themselves."""
    parts = (layout.narrow(value, axis, 0, n) for n in (steps, value.shape[axis] - steps))
    return layout.concat(list(parts), axis)


def ranked(value: Value, axis: int, rank: Scalar) -> tuple[Value, Value]:
    """The element with `rank` smaller ones before it, and its position. The axis stays."""
    key = indexing.on_axis(axis, slice(rank, rank + 1))
    values, positions = ops.sort(value, axis)
    return indexing.read(values, key), indexing.read(positions, key)


def count_below(edges: Value, value: Value, inclusive: bool) -> Value:
    """`searchsorted` in a vector of `edges`. NaN comes after them all."""
    is_after = (ops.gt if inclusive else ops.ge)(edges, layout.unsqueeze(value, -1))
    return reductions.reduce(ops.sum, pointwise.cast(ops.logical_not(is_after), I32), [-1], False)


def is_among(value: Value, options: Value) -> Value:
    matches = ops.eq(layout.unsqueeze(value, -1), layout.reshape(options, [-1]))
    return reductions.reduce(ops.amax, matches, [-1], False)
