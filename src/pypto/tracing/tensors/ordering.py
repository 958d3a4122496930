"""Running extremes, order statistics and searches."""

from __future__ import annotations

from pypto.graph import ops
from pypto.graph.dtypes import BOOL, I32
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import creation, indexing, layout, lookup, pointwise, reductions

_LONGEST_SCANNED = 128
"""More edges are searched by halves."""


def running_extreme(value: Value, axis: int, scan: ops.Scan) -> tuple[Value, Value]:
    """The best so far and its latest position. NaN beats everything."""
    numbers = pointwise.cast(value, I32) if value.dtype is BOOL else value
    best = scan(numbers, axis)
    leads = ops.logical_or(ops.eq(numbers, best), pointwise.apply("isnan", numbers))
    places = layout.along(creation.positions(value.shape[axis]), axis, value.rank)
    return pointwise.cast(best, value.dtype), ops.cummax(ops.where(leads, places, 0), axis)


def ranked(value: Value, axis: int, rank: Scalar) -> tuple[Value, Value]:
    """The element with `rank` smaller ones before it, and its position. The axis stays."""
    key = indexing.on_axis(axis, slice(rank, rank + 1))
    values, positions = ops.sort(value, axis)
    return indexing.read(values, key), indexing.read(positions, key)


def count_below(edges: Value, value: Value, inclusive: bool) -> Value:
    """`searchsorted` in a vector of `edges`. NaN is the largest number."""

    def is_below(edge: Value, value: Value) -> Value:
        below = (ops.le if inclusive else ops.lt)(edge, value)
        if not value.dtype.is_float:
            return below
        passes = ops.isnan(value)
        passes = passes if inclusive else ops.logical_and(passes, ops.eq(edge, edge))
        return ops.logical_or(below, passes)

    length = edges.shape[-1]
    if edges.rank > 1 or not isinstance(length, int) or length <= _LONGEST_SCANNED:
        below = pointwise.cast(is_below(edges, layout.unsqueeze(value, -1)), I32)
        return reductions.reduce(ops.sum, below, [-1], False)
    count = ops.full(value.shape, 0, I32)
    for bit in reversed(range(length.bit_length())):
        # Both bounds, so that the lookup is seen to need no check.
        place = ops.maximum(ops.minimum(count + ((1 << bit) - 1), length - 1), 0)
        count = ops.where(is_below(lookup.take(edges, 0, place), value), place + 1, count)
    return count


def is_among(value: Value, options: Value) -> Value:
    matches = ops.eq(layout.unsqueeze(value, -1), layout.reshape(options, [-1]))
    return reductions.reduce(ops.amax, matches, [-1], False)
