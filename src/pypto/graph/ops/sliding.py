"""The op behind convolution, pooling and `unfold`: every place of a sliding window, as a view."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.ops.base import AxisMap, Resolve, Role
from pypto.graph.ops.movement import Movement
from pypto.graph.scalars import Scalar


class Slide(Movement):
    """Tap `t` of the window at place `p` is element `t * dilation + p * stride` of an axis.

    The operand has each such axis as rows of `stride` elements, so that one tap of all places is a
    box of it: part of one column. `[..., H / 2, 2, W / 2, 2]` gives `[..., 3, 3, H', W']`.
    """

    def __call__(
        self,
        rows: Value,
        first: int,
        taps: Sequence[Scalar],
        places: Sequence[Scalar],
        dilations: Sequence[int],
    ) -> Value:
        shape = (*rows.shape[:first], *taps, *places, *rows.shape[first + 2 * len(taps) :])
        return self.record([rows], rows.dtype, shape, shape, first=first, dilations=(*dilations,))

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        slid = {axis for tap, place, _ in sliding_axes(value) for axis in (tap, place)}
        return (tuple(Role.WHOLE if axis in slid else axis for axis in range(value.rank)),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        grid = np.indices([resolve(extent) for extent in value.shape], sparse=True)
        key = list(grid)
        for (tap, place, row), dilation in zip(
            sliding_axes(value), value.attrs["dilations"], strict=True
        ):
            start, key[row + 1] = divmod(grid[tap] * dilation, inputs[0].shape[row + 1])
            key[row] = start + grid[place]
        return np.asarray(inputs[0][tuple(key)])


slide = Slide("slide")


def sliding_axes(value: Value) -> list[tuple[int, int, int]]:
    """For each axis slid along: the result's taps and places, and the operand's rows."""
    if value.op is not slide:
        return []
    first, count = value.attrs["first"], len(value.attrs["dilations"])
    return [(first + at, first + count + at, first + 2 * at) for at in range(count)]
