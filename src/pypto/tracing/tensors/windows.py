"""Sliding windows, and pooling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32, Number
from pypto.graph.ir import Value
from pypto.graph.ops.sliding import slide
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import creation, layout, lookup, pointwise, reductions
from pypto.tracing.trace import current_trace

_LONG_FRAME = 64


@dataclass(frozen=True)
class Window:
    """Slides over the last axes of a tensor, with one entry for each of them."""

    sizes: Sequence[int]
    strides: Sequence[int]
    padding: Sequence[int]
    dilation: Sequence[int]
    overhangs: bool = False
    """A last place may reach past the padding, as with torch's `ceil_mode`."""

    @property
    def rank(self) -> int:
        return len(self.sizes)

    def reach(self, at: int) -> int:
        return self.dilation[at] * (self.sizes[at] - 1) + 1

    def places(self, at: int, extent: Scalar) -> Scalar:
        stride, margin = self.strides[at], self.padding[at]
        spare = extent + 2 * margin - self.reach(at)
        if self.overhangs:
            starts_inside = scalars.ceil_divide(extent + margin, stride)
            return scalars.minimum(scalars.ceil_divide(spare, stride) + 1, starts_inside)
        current_trace().decide(scalars.greater_equal(spare, 0), True)
        return scalars.divide(spare, stride) + 1


def patches(value: Value, window: Window, fill: Number = 0) -> Value:
    """`[..., *extents]` as `[..., *taps, *places]`."""
    first = value.rank - window.rank
    places = [window.places(at, extent) for at, extent in enumerate(value.shape[first:])]
    shape = list(value.shape[:first])
    for at, (stride, margin) in enumerate(zip(window.strides, window.padding, strict=True)):
        length = margin + value.shape[first + at]
        rows = scalars.ceil_divide(length + margin, stride)
        if window.overhangs:
            rows = scalars.maximum(rows, places[at] + (window.reach(at) - 1) // stride)
        after = rows * stride - length
        value = layout.pad(value, first + at, margin, after, ops.full((), fill, value.dtype))
        shape += [rows, stride]
    value = layout.reshape(value, shape)
    if all(n == 1 for n in (*window.sizes, *window.strides)):
        return layout.reshape(value, (*shape[:first], *window.sizes, *places))
    return slide(value, first, window.sizes, places, window.dilation)


def frames(value: Value, axis: int, size: int, step: int) -> Value:
    """Windows along `axis`, which then counts them. A new last axis holds each one."""
    window, rank = Window([size], [step], [0], [1]), value.rank
    count = window.places(0, value.shape[axis])
    # A kernel loops over the taps. Taps and places can trade roles, so long frames stay whole.
    if size > current_trace().example(count) or (step > 1 and size >= _LONG_FRAME):
        slid = slide(layout.unsqueeze(value, axis + 1), axis, [count], [size], [step])
        return layout.permute(slid, layout.moved(rank + 1, [axis + 1], [-1]))
    rows = scalars.ceil_divide(value.shape[axis], step)
    value = layout.pad(
        value, axis, 0, rows * step - value.shape[axis], ops.full((), 0, value.dtype)
    )
    value = layout.reshape(value, layout.replaced(value.shape, axis, rows, step))
    slid = slide(value, axis, [size], [count], [1])
    return layout.permute(slid, layout.moved(rank + 1, [axis], [-1]))


def over_taps(op: ops.Reduction, slid: Value, window: Window) -> Value:
    return reductions.reduce(op, slid, range(-2 * window.rank, -window.rank), False)


def highest(value: Value, window: Window) -> Value:
    return over_taps(ops.amax, patches(value, window, ops.amax.identity(value.dtype)), window)


def image_positions(value: Value, rank: int) -> Value:
    """Of each element among those of the last `rank` axes, in row-major order."""
    extents = value.shape[-rank:]
    return layout.reshape(ops.iota(scalars.product(extents)), extents)


def place_of_highest(slid: Value, places: Value, axes: Sequence[int]) -> Value:
    """Torch's choice among `places`, which are -1 in padding: the first, or the last NaN."""
    is_hit = ops.logical_and(
        ops.eq(slid, reductions.reduce(ops.amax, slid, axes, True)), ops.ge(places, 0)
    )
    first = reductions.reduce(ops.amin, ops.where(is_hit, places, I32.highest), axes, False)
    if not slid.dtype.is_float:
        return first
    last = reductions.reduce(ops.amax, ops.where(ops.isnan(slid), places, -1), axes, False)
    return ops.where(ops.ge(last, 0), last, first)


def total(value: Value, window: Window) -> Value:
    """In float32."""
    return over_taps(ops.sum, pointwise.cast(patches(value, window), F32), window)


def covered(extents: Sequence[Scalar], window: Window, with_padding: bool) -> Value:
    """How many elements the window holds at each place, in float32. It has no dilation."""
    counts = ops.full((), 1, F32)
    for at, extent in enumerate(extents):
        margin, size = window.padding[at], window.sizes[at]
        if not window.overhangs and (with_padding or not margin):
            counts = counts * size
            continue
        low, high = (-margin, extent + margin) if with_padding else (0, extent)
        starts = creation.positions(window.places(at, extent), -margin, window.strides[at])
        ends = ops.minimum(starts + size, ops.full((), high, starts.dtype))
        inside = pointwise.cast(ends - ops.maximum(starts, low), F32)
        counts = counts * layout.along(inside, at, window.rank)
    return counts


def _adaptive_runs(extent: Scalar, count: int) -> tuple[Value, Value, Value]:
    """Where each starts and ends, and a row of places that covers it."""
    starts = ops.floor_div(creation.positions(count, 0, extent), count)
    ends = ops.floor_div(creation.positions(count, extent + count - 1, extent), count)
    return (
        starts,
        ends,
        layout.unsqueeze(starts, 1) + ops.iota(scalars.ceil_divide(extent, count) + 1),
    )


def adaptive_highest(value: Value, counts: Sequence[int]) -> list[Value]:
    """The maxima of runs along the last axes, and their places in the image."""
    places = layout.broadcast_to(image_positions(value, len(counts)), value.shape)
    for axis, count in reversed([*enumerate(counts, value.rank - len(counts))]):
        _, ends, taps = _adaptive_runs(value.shape[axis], count)
        taps = ops.minimum(taps, layout.unsqueeze(ends - 1, 1))
        slid = lookup.take(value, axis, taps)
        places = place_of_highest(slid, lookup.take(places, axis, taps), [axis + 1])
        value = reductions.reduce(ops.amax, slid, [axis + 1], False)
    return [value, places]


def adaptive_mean(value: Value, axis: int, count: int) -> Value:
    """Means of `count` runs along `axis`, which overlap where they cannot be equal."""
    extent = value.shape[axis]
    if scalars.modulo(extent, count) == 0:
        runs = layout.replaced(value.shape, axis, count, scalars.divide(extent, count))
        return reductions.mean(layout.reshape(value, runs), [axis + 1], False)
    starts, ends, places = _adaptive_runs(extent, count)
    inside = ops.lt(places, layout.unsqueeze(ends, 1))
    inside = layout.reshape(inside, (*inside.shape, *[1] * (value.rank - 1 - axis)))
    places = ops.minimum(places, ops.full((), extent - 1, places.dtype))
    totals = reductions.reduce(
        ops.sum, ops.where(inside, lookup.take(value, axis, places), 0), [axis + 1], False
    )
    return totals / layout.along(pointwise.cast(ends - starts, F32), axis, value.rank)
