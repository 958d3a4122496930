"""Sampling an image or a volume at positions that are themselves a tensor."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import dataclass
from typing import Literal

from pypto.graph import ops
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Value
from pypto.tracing.tensors import layout, lookup
from pypto.tracing.tensors.pointwise import cast

Padding = Literal["zeros", "border", "reflection"]
Interpolation = Literal["bilinear", "nearest", "bicubic"]

_CUBIC = -0.75
"""The parameter of torch's cubic convolution."""


@dataclass(frozen=True)
class _Neighbour:
    """Of each sample, along one axis."""

    offset: Value
    """In pixels of the flattened image, and in range even where the neighbour is outside."""
    is_inside: Value
    weight: Value | None


@dataclass(frozen=True)
class _Axis:
    extent: int
    stride: int
    padding: Padding
    align_corners: bool
    is_of_image: bool

    def neighbours(self, normalised: Value, mode: Interpolation) -> list[_Neighbour]:
        """For a coordinate that runs from -1 to 1."""
        shifted, extent = normalised + 1, self.extent
        position = (
            shifted * 0.5 * (extent - 1) if self.align_corners else (shifted * extent - 1) * 0.5
        )
        if mode == "nearest":
            return [self._at(ops.round(self._padded(position)), None)]
        if mode == "bicubic":
            below = ops.floor(position)
            weights = enumerate(_cubic_weights(position - below), -1)
            return [self._at(self._padded(below + step), weight) for step, weight in weights]
        position = self._padded(position)
        below = ops.floor(position)
        above = below + 1
        return [self._at(below, above - position), self._at(above, position - below)]

    def _padded(self, position: Value) -> Value:
        last = self.extent - 1
        if self.padding == "zeros":
            return position
        if self.padding == "reflection" and last:
            edge, span = (0.0, last) if self.align_corners else (-0.5, self.extent)
            distance = ops.abs(position - edge)
            turns = ops.floor(distance / span)
            rest = distance - turns * span
            is_even = ops.eq(ops.floor(turns * 0.5) * 2, turns)
            position = ops.where(is_even, rest, span - rest) + edge
        # Torch takes NaN for the first pixel of an image, and for the last of a volume.
        return _clamped(position, last, sends_nan_low=self.is_of_image)

    def _at(self, pixel: Value, weight: Value | None) -> _Neighbour:
        inside = _clamped(pixel, self.extent - 1)
        return _Neighbour(cast(inside, I32) * self.stride, ops.eq(inside, pixel), weight)


def _cubic_weights(fraction: Value) -> list[Value]:
    def near(x: Value) -> Value:
        return (x * (_CUBIC + 2) - (_CUBIC + 3)) * x * x + 1

    def far(x: Value) -> Value:
        return ((x * _CUBIC - 5 * _CUBIC) * x + 8 * _CUBIC) * x - 4 * _CUBIC

    return [far(fraction + 1), near(fraction), near(1 - fraction), far(2 - fraction)]


def grid_sample(
    image: Value, grid: Value, mode: Interpolation, padding: Padding, align_corners: bool
) -> Value:
    """`image` is [N, C, ...]. The last axis of `grid` has each position, innermost axis first.

    With the channels last, a pixel is one row to copy, however large the image.
    """
    batch, channels, *spatial = image.shape
    extents = [layout.static(extent, "the image of grid_sample") for extent in spatial]
    area, places = math.prod(extents), layout.reshape(grid, [batch, -1, len(extents)])
    pixels = layout.permute(layout.reshape(image, [batch, channels, area]), [0, 2, 1])
    pixels = layout.reshape(pixels, [batch * area, channels])
    neighbours, stride = [], 1
    for at, extent in enumerate(reversed(extents)):
        normalised = layout.reshape(layout.narrow(places, 2, at, 1), places.shape[:2])
        axis = _Axis(extent, stride, padding, align_corners, is_of_image=len(extents) == 2)
        neighbours.append(axis.neighbours(cast(normalised, F32), mode))
        stride *= extent
    start = layout.along(ops.iota(batch) * area, 0, 2)
    terms = []
    for corner in itertools.product(*reversed(neighbours)):
        term = cast(lookup.take(pixels, 0, sum((x.offset for x in corner), start)), F32)
        is_inside = functools.reduce(ops.logical_and, (x.is_inside for x in corner))
        term = ops.where(layout.unsqueeze(is_inside, -1), term, 0)
        if weights := [x.weight for x in reversed(corner) if x.weight]:
            weight = functools.reduce(ops.mul, weights)
            # Torch weighs the zeros outside an image, and skips those outside a volume.
            weight = weight if len(extents) == 2 else ops.where(is_inside, weight, 0)
            term = term * layout.unsqueeze(weight, -1)
        terms.append(term)
    samples = layout.permute(cast(functools.reduce(ops.add, terms), image.dtype), [0, 2, 1])
    return layout.reshape(samples, [batch, channels, *grid.shape[1:-1]])


def _clamped(position: Value, last: int, sends_nan_low: bool = False) -> Value:
    """NaN becomes `last`, or else 0."""
    if sends_nan_low:
        return ops.where(ops.gt(position, 0), ops.minimum(position, last), 0)
    return ops.where(ops.lt(position, last), ops.maximum(position, 0), last)


def resampled(value: Value, axis: int, count: int, step: float, align_corners: bool) -> Value:
    """Linear interpolation at `count` places, `step` apart, rounded as torch's CPU does it."""
    last = layout.static(value.shape[axis], "the image of interpolate") - 1
    places = cast(ops.iota(count), F32)
    places = places * step if align_corners else ops.maximum((places + 0.5) * step - 0.5, 0)
    below = ops.minimum(ops.maximum(cast(places, I32), 0), last)
    weight = layout.along(ops.minimum(places - cast(below, F32), 1), axis, value.rank)
    left, right = (
        cast(lookup.take(value, axis, x), F32) for x in (below, ops.minimum(below + 1, last))
    )
    return left * (1 - weight) + right * weight
