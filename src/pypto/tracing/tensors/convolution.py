"""Convolution and its gradients, as matmuls of patches. Results are float32.

Images are `[N, C, ...]`, and weights `[K, C / groups, ...]`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Scalar
from pypto.tracing.tensors import contraction, indexing, layout, pointwise, reductions
from pypto.tracing.tensors.windows import Window, over_taps, patches


def convolve(image: Value, weight: Value, window: Window, groups: int) -> Value:
    (batch, channels), kernels = image.shape[:2], weight.shape[0]
    slid = patches(image, window)
    places = slid.shape[-window.rank :]
    if channels == kernels == groups:
        factors = layout.reshape(weight, [channels, *window.sizes, *[1] * window.rank])
        return over_taps(ops.sum, pointwise.cast(slid, F32) * pointwise.cast(factors, F32), window)
    rows = layout.reshape(weight, [*_group_axis(groups), scalars.divide(kernels, groups), -1])
    product = contraction.matmul(rows, _as_matrices(slid, places, groups), wide=True)
    return layout.reshape(product, [batch, kernels, *places])


def weight_gradient(image: Value, gradient: Value, window: Window, groups: int) -> Value:
    (batch, kernels), places = gradient.shape[:2], gradient.shape[2:]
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


def _group_axis(groups: int) -> list[int]:
    return [groups] * (groups > 1)


def _as_matrices(value: Value, places: Shape, groups: int) -> Value:
    """One for each image and group, with a column for each place."""
    rows = scalars.divide(scalars.product(value.shape[1 : -len(places)]), groups)
    shape = [value.shape[0], *_group_axis(groups), rows, scalars.product(places)]
    return layout.reshape(value, shape)
