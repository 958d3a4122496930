"""Sorting, and positions of extremes. NaN counts as the largest number; ties keep their order."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import F32, I32, Array
from pypto.graph.ir import Value
from pypto.graph.ops.arithmetic import isnan
from pypto.graph.ops.arrangement import positions, replace_axis, with_valid
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp, corner
from pypto.graph.ops.casts import cast
from pypto.graph.ops.elementwise import eq, where
from pypto.graph.ops.indexing import gather
from pypto.graph.ops.movement import unspecified
from pypto.graph.ops.reductions import Reduction, amax, amin
from pypto.graph.scalars import Scalar

UNSORTABLE = float(np.nextafter(np.finfo(np.float32).max, np.float32(0)))
"""The chip sorts no NaN, so float32 keys are one short: this one would tie with the next."""


class Argsort(TypedOp):
    """The int32 positions of the first `count` valid elements along `axis`, once sorted."""

    def __call__(
        self, operand: Value, axis: int, descending: bool = False, count: Scalar | None = None
    ) -> Value:
        axis = self.normalise_axis(axis, operand.rank)
        extent = operand.shape[axis]
        count = extent if count is None else count
        if scalars.at_least(count, extent + 1) or scalars.at_least(-1, count):
            raise self.error(f"cannot take {count} elements from an axis of {extent}")
        shape = replace_axis(operand.shape, axis, count)
        valid = replace_axis(operand.valid, axis, scalars.minimum(count, operand.valid[axis]))
        return self.record([operand], I32, shape, valid, axis=axis, descending=descending)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return (tuple(Role.WHOLE if a == value.attrs["axis"] else a for a in range(value.rank)),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        operand, axis = value.inputs[0], value.attrs["axis"]
        keys = inputs[0][corner([*map(resolve, operand.valid)])]
        keys = keys.astype(np.float64) if operand.dtype.is_float else keys
        if value.attrs["descending"]:
            backwards = np.argsort(np.flip(keys, axis), axis, kind="stable")
            order = keys.shape[axis] - 1 - np.flip(backwards, axis)
        else:
            order = np.argsort(keys, axis, kind="stable")
        box = unspecified([*map(resolve, value.shape)], I32)
        used = corner([*map(resolve, value.valid)])
        box[used] = order[used]
        return box


argsort = Argsort("argsort")
sort_keys = Argsort("sort_keys")
"""The chip's sort: descending along the last axis, of float32 numbers that hold no NaN."""


def topk(
    operand: Value, count: Scalar, axis: int = -1, largest: bool = True
) -> tuple[Value, Value]:
    """The values, in order, and their int32 positions."""
    order = argsort(operand, axis, largest, count)
    return gather(operand, axis, order), order


def sort(operand: Value, axis: int = -1, descending: bool = False) -> tuple[Value, Value]:
    """The values and their int32 positions."""
    order = argsort(operand, axis, descending)
    return gather(operand, axis, order), order


def _position_of(extreme: Reduction, operand: Value, axis: int) -> Value:
    best = extreme(operand, axis)
    # The chip reduces floats far faster than integers.
    fits_float = scalars.at_least(1 << 24, operand.shape[axis])
    places = cast(positions(operand, axis), F32 if fits_float else I32)
    misses = where(isnan(operand), places, I32.highest) if operand.dtype.is_float else I32.highest
    hits = with_valid(where(eq(operand, best), places, misses), operand.valid)
    return cast(amin(hits, axis), I32)


def argmax(operand: Value, axis: int) -> Value:
    """The first int32 position of the maximum, or of a NaN. The axis stays, with extent 1."""
    return _position_of(amax, operand, axis)


def argmin(operand: Value, axis: int) -> Value:
    """The first int32 position of the minimum, or of a NaN. The axis stays, with extent 1."""
    return _position_of(amin, operand, axis)
