"""Convolution and its gradients, as matmuls of patches. Results are float32.

Images are `[N, C, ...]`, and weights `[K, C / groups, ...]`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Shape, Value
from pypto.graph.ops.sliding import slide
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import contraction, indexing, layout, pointwise, reductions
from pypto.tracing.tensors.windows import Window, over_taps, patches

_FEWEST_CHANNEL_TAPS = 48
_LONGEST_PITCH = 65535


def convolve(image: Value, weight: Value, window: Window, groups: int) -> Value:
    (batch, channels), kernels = image.shape[:2], weight.shape[0]
    slid = patches(image, window)
    places = slid.shape[-window.rank :]
    if channels == kernels == groups:
        factors = layout.reshape(weight, [channels, *window.sizes, *[1] * window.rank])
        return over_taps(ops.sum, pointwise.cast(slid, F32) * pointwise.cast(factors, F32), window)
    if _slides_by_rows(image, window, groups):
        return _convolve_by_rows(image, weight, window)
    rows = layout.reshape(weight, [*_group_axis(groups), scalars.divide(kernels, groups), -1])
    product = contraction.matmul(rows, _as_matrices(slid, places, groups), wide=True)
    return layout.reshape(product, [batch, kernels, *places])


def weight_gradient(image: Value, gradient: Value, window: Window, groups: int) -> Value:
    (batch, kernels), places = gradient.shape[:2], gradient.shape[2:]
    if _slides_by_rows(image, window, groups):
        return _weight_gradient_by_rows(image, gradient, window)
    slid = patches(image, window)
    if image.shape[1] == kernels == groups:
        factors = layout.reshape(gradient, [batch, kernels, *[1] * window.rank, *places])
        terms = pointwise.cast(slid, F32) * pointwise.cast(factors, F32)
        summed = [0, *range(-window.rank, 0)]
    else:
        columns = _as_matrices(slid, places, groups)
        columns = layout.permute(columns, layout.swapped(columns.rank, -1, -2))
        terms = contraction.matmul(_as_matrices(gradient, places, groups), columns, wide=True)
        summed = [0]
    total = reductions.reduce(ops.sum, terms, summed, False)
    return layout.reshape(total, [kernels, -1, *window.sizes])


def image_gradient(
    gradient: Value, weight: Value, window: Window, groups: int, extents: Sequence[Scalar]
) -> Value:
    """Also the transposed convolution: a plain one, of spread-out places by mirrored weights."""
    zero = ops.full((), 0, gradient.dtype)
    for at, stride in enumerate(window.strides):
        axis, count = 2 + at, gradient.shape[2 + at]
        spread = layout.pad(layout.unsqueeze(gradient, axis + 1), axis + 1, 0, stride - 1, zero)
        gradient = layout.reshape(spread, layout.replaced(gradient.shape, axis, count * stride))
    for at, (extent, margin) in enumerate(zip(extents, window.padding, strict=True)):
        margins = window.reach(at) - 1 - margin, extent + margin - gradient.shape[2 + at]
        gradient, before, after = layout.cropped(gradient, 2 + at, *margins)
        gradient = layout.pad(gradient, 2 + at, before, after, zero)
    grouped = layout.reshape(weight, [groups, -1, weight.shape[1], scalars.product(window.sizes)])
    mirrored = layout.permute(indexing.flip(grouped, [3]), [0, 2, 1, 3])
    weight = layout.reshape(mirrored, [-1, grouped.shape[1], *window.sizes])
    plain = replace(window, strides=[1] * window.rank, padding=[0] * window.rank)
    return convolve(gradient, weight, plain, groups)


def _slides_by_rows(image: Value, window: Window, groups: int) -> bool:
    """Whether there are taps to save, and channels enough to fill a matmul for each."""
    if window.rank < 2 or groups > 1 or scalars.variables_of(*image.shape[1:]):
        return False
    is_deep = scalars.at_least(image.shape[1] * window.sizes[-1], _FEWEST_CHANNEL_TAPS)
    return is_deep and window.sizes[-2] > 1 and all(n == 1 for n in window.strides[:-1])


def _row_patches(image: Value, window: Window) -> tuple[Value, Shape]:
    """`[N, *outer taps, *planes, row taps * C, places in a plane]`, and all the places.

    Only the taps along a row are written out. Any other is an offset into that.
    """
    outer, zero = window.rank - 1, ops.full((), 0, image.dtype)
    places = tuple(window.places(at, n) for at, n in enumerate(image.shape[2:]))
    for at, margin in enumerate(window.padding[:-1]):
        image = layout.pad(image, 2 + at, margin, margin, zero)
    along_rows = Window(
        window.sizes[-1:], window.strides[-1:], window.padding[-1:], window.dilation[-1:]
    )
    batch, channels, *planes, height, _ = image.shape
    width, depth = layout.static(places[-1], "the width of an image"), channels * window.sizes[-1]
    # Where a matrix's rows would lie too far apart for one copy, the planes go outside them.
    is_near = scalars.at_least(_LONGEST_PITCH, scalars.product(planes) * height * width)
    at = 0 if is_near else len(planes)

    def with_depth(items: Sequence[Any], item: Scalar) -> list[Any]:
        return [*items[:at], item, *items[at:]]

    order = layout.moved(image.rank + 1, [-2, 1], [1 + at, 2 + at])
    extents = [n for extent in with_depth([*planes, height * width], depth) for n in (extent, 1)]
    slid = slide(
        layout.reshape(layout.permute(patches(image, along_rows), order), [batch, *extents]),
        1,
        with_depth(window.sizes[:-1], 1),
        with_depth([*places[:-2], places[-2] * width], depth),
        with_depth([*window.dilation[:-2], window.dilation[-2] * width], 1),
    )
    slid = layout.reshape(slid, layout.replaced(slid.shape, 1 + at))
    return layout.permute(slid, layout.moved(slid.rank, [1 + outer + at], [-2])), places


def _convolve_by_rows(image: Value, weight: Value, window: Window) -> Value:
    (slid, places), kernels, outer = _row_patches(image, window), weight.shape[0], window.rank - 1
    rows = layout.permute(weight, [*range(2, 2 + outer), 0, weight.rank - 1, 1])
    rows = layout.reshape(rows, [*window.sizes[:-1], *[1] * (outer - 1), kernels, -1])
    terms = contraction.matmul(rows, slid, wide=True)
    total = reductions.reduce(ops.sum, terms, range(1, 1 + outer), False)
    total = layout.permute(total, layout.moved(total.rank, [-2], [1]))
    return layout.reshape(total, [image.shape[0], kernels, *places])


def _weight_gradient_by_rows(image: Value, gradient: Value, window: Window) -> Value:
    (slid, places), (batch, kernels) = _row_patches(image, window), gradient.shape[:2]
    outer, planes = window.rank - 1, places[:-2]
    rows = layout.reshape(gradient, [batch, *[1] * outer, kernels, *planes, -1])
    rows = layout.permute(rows, layout.moved(rows.rank, [1 + outer], [-2]))
    columns = layout.permute(slid, layout.swapped(slid.rank, -1, -2))
    terms = contraction.matmul(rows, columns, wide=True)
    total = reductions.reduce(ops.sum, terms, [0, *range(1 + outer, 2 * outer)], False)
    # In two steps, each of which moves whole rows. A row of taps alone is too short for a store.
    channels, taps = image.shape[1], math.prod(window.sizes)
    total = layout.reshape(total, [taps // window.sizes[-1], kernels, -1])
    total = layout.reshape(layout.permute(total, [1, 0, 2]), [kernels, taps, channels])
    return layout.reshape(layout.permute(total, [0, 2, 1]), [kernels, channels, *window.sizes])


def _group_axis(groups: int) -> list[int]:
    return [groups] * (groups > 1)


def _as_matrices(value: Value, places: Shape, groups: int) -> Value:
    """One for each image and group, with a column for each place."""
    rows = scalars.divide(scalars.product(value.shape[1 : -len(places)]), groups)
    shape = [value.shape[0], *_group_axis(groups), rows, scalars.product(places)]
    return layout.reshape(value, shape)
