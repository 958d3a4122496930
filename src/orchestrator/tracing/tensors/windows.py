"""Sliding windows: pooling, and convolution as a matmul."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.tracing.tensors import (
    contraction,
    creation,
    indexing,
    layout,
    lookup,
    pointwise,
    reductions,
)
from orchestrator.tracing.trace import current_trace
from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, Number
from pypto.graph.ir import Value


@dataclass(frozen=True)
class Window:
    """Slides over the last axes of a tensor, with one entry for each of them."""

    sizes: Sequence[int]
    strides: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]


def taps(value: Value, axis: int, size: int, stride: int, dilation: int) -> list[Value]:
    """For each place in the window, what lies there as the window slides along `axis`."""
    reach = value.shape[axis] - dilation * (size - 1)
    current_trace().decide(scalars.greater(reach, 0), True)
    spans = (slice(at, at + reach, stride) for at in range(0, size * dilation, dilation))
    return [indexing.read(value, indexing.on_axis(axis, span)) for span in spans]


def _slide(value: Value, window: Window, at: int, fill: Number) -> list[Value]:
    axis, margin = value.rank - len(window.sizes) + at, window.padding[at]
    value = layout.pad(value, axis, margin, margin, ops.full((), fill, value.dtype))
    return taps(value, axis, window.sizes[at], window.strides[at], window.dilation[at])


def _all_taps(value: Value, window: Window) -> list[Value]:
    values = [value]
    for at in range(len(window.sizes)):
        values = [tap for value in values for tap in _slide(value, window, at, 0)]
    return values


def pool(value: Value, window: Window, op: ops.Reduction) -> Value:
    for at in range(len(window.sizes)):
        value = functools.reduce(op.combine, _slide(value, window, at, op.identity(value.dtype)))
    return value


def convolve(value: Value, weight: Value, window: Window, groups: int) -> Value:
    """[N, C, ...] by [K, C / groups, ...], in float32."""
    batch, channels, kernels = *value.shape[:2], weight.shape[0]
    if channels == kernels == groups:
        weights = layout.reshape(pointwise.cast(weight, F32), [channels, -1])
        products = (
            tap * layout.along(indexing.read(weights, [..., at]), 1, value.rank)
            for at, tap in enumerate(_all_taps(pointwise.cast(value, F32), window))
        )
        return functools.reduce(ops.add, products)
    patches = layout.stack(_all_taps(value, window), 2)
    places, lead = patches.shape[3:], [groups] * (groups > 1)
    columns = layout.reshape(patches, [batch, *lead, -1, scalars.product(places)])
    rows = layout.reshape(weight, [*lead, scalars.divide(kernels, groups), -1])
    return layout.reshape(contraction.matmul(rows, columns, wide=True), [batch, kernels, *places])


def adaptive_mean(value: Value, axis: int, count: int) -> Value:
    """Means of `count` runs along `axis`, which overlap where they cannot be equal."""
    extent = value.shape[axis]
    if scalars.modulo(extent, count) == 0:
        runs = layout.replaced(value.shape, axis, count, scalars.divide(extent, count))
        return reductions.mean(layout.reshape(value, runs), [axis + 1], False)
    starts = ops.floor_div(creation.positions(count, 0, extent), count)
    ends = ops.floor_div(creation.positions(count, extent + count - 1, extent), count)
    longest = scalars.ceil_divide(extent, count) + 1
    places = layout.unsqueeze(starts, 1) + ops.iota(longest)
    inside = ops.lt(places, layout.unsqueeze(ends, 1))
    inside = layout.reshape(inside, (*inside.shape, *[1] * (value.rank - 1 - axis)))
    totals = reductions.reduce(
        ops.sum, ops.where(inside, lookup.take(value, axis, places), 0), [axis + 1], False
    )
    return totals / layout.along(pointwise.cast(ends - starts, F32), axis, value.rank)
