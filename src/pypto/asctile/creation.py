"""New tiles, and other shapes for existing ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pypto.asctile.errors import TileError, TileValueError
from pypto.asctile.operands import (
    common_type,
    constants_of,
    scalar_as,
    shape_of,
    spread_out,
    tile_of,
    vector_result,
    vector_value,
)
from pypto.asctile.padding import reshaped, under_padding
from pypto.asctile.types import DataType, TensorLocation, element_type, int32
from pypto.asctile.values import LocalTensor
from pypto.graph import ops

_UB = TensorLocation.UB


def full(shape: Any, value: Any, dtype: DataType | None = None, location: Any = _UB) -> LocalTensor:
    element = common_type([value]) if dtype is None else element_type(dtype)
    filled = ops.expand(scalar_as(value, element, "value"), shape_of(shape))
    return vector_result(filled, TensorLocation(location))


def zeros(shape: Any, dtype: DataType = int32, location: Any = _UB) -> LocalTensor:
    return full(shape, 0, dtype, location)


def full_like(input: LocalTensor, value: Any, location: Any = _UB) -> LocalTensor:
    return full(tile_of(input, "input").shape, value, input.dtype, location)


def zeros_like(input: LocalTensor, location: Any = _UB) -> LocalTensor:
    return full_like(input, 0, location)


def concat(*inputs: LocalTensor) -> LocalTensor:
    """Along axis 0."""
    values = [vector_value(tile_of(tile, "each input")) for tile in spread_out(inputs)]
    if not values:
        raise TileValueError("concat needs at least one tile")
    return LocalTensor.of(ops.concat(values, 0))


def reshape(input: LocalTensor, *shape: Any) -> LocalTensor:
    size, extents = tile_of(input, "input").size, constants_of(spread_out(shape), "shape")
    if extents.count(-1) == 1 and all(extents):
        extents = tuple(size // -math.prod(extents) if n == -1 else n for n in extents)
    if math.prod(shape_of(extents)) != size:
        raise TileError(f"cannot reshape {list(input.shape)} to {list(extents)}: the sizes differ")
    return LocalTensor.view(reshaped(input.value, extents), input.location)


def ravel(input: LocalTensor) -> LocalTensor:
    return reshape(input, -1)


def axes_of(axes: Sequence[Any], rank: int) -> tuple[int, ...]:
    """Distinct and non-negative."""
    given = constants_of(spread_out(axes), "the axes")
    found = tuple(axis % rank for axis in given)
    if len(set(found)) < len(found) or not all(-rank <= axis < rank for axis in given):
        raise TileValueError(f"{list(given)} are not distinct axes of a tile of rank {rank}")
    return found


def expand_dims(input: LocalTensor, *axis: Any) -> LocalTensor:
    shape = list(tile_of(input, "input").shape)
    for new in sorted(axes_of(axis, len(shape) + len(spread_out(axis)))):
        shape.insert(new, 1)
    return reshape(input, shape)


def squeeze(input: LocalTensor, *axis: Any) -> LocalTensor:
    shape = tile_of(input, "input").shape
    gone = axes_of(axis, len(shape)) or [at for at, extent in enumerate(shape) if extent == 1]
    if any(shape[at] != 1 for at in gone):
        raise TileError(
            f"only extents of 1 can be squeezed, not axes {list(gone)} of {list(shape)}"
        )
    return reshape(input, [extent for at, extent in enumerate(shape) if at not in gone] or [1])


def transpose(input: LocalTensor, *axis: Any) -> LocalTensor:
    """Into the given order of axes; by default, swaps the last two."""
    rank = tile_of(input, "input").rank
    order = axes_of(axis, rank) or (*range(rank - 2), *range(rank)[:-3:-1])
    moved = under_padding(input.value, lambda value: ops.permute(value, order))
    return LocalTensor.view(moved, input.location)


def broadcast_shapes(*shapes: Any) -> tuple[int, ...]:
    extents = [shape_of(shape) for shape in shapes]
    try:
        return tuple(np.broadcast_shapes(*extents))
    except ValueError:
        found = " and ".join(str(list(shape)) for shape in extents)
        raise TileError(f"shapes {found} do not broadcast") from None


def broadcast_to(input: LocalTensor, *shape: Any) -> LocalTensor:
    extents = shape_of(spread_out(shape))
    if extents == tile_of(input, "input").shape:
        return input
    return vector_result(ops.expand(vector_value(input), extents))


def broadcast_tensors(*tensors: LocalTensor) -> tuple[LocalTensor, ...]:
    shape = broadcast_shapes(*(tile_of(tile, "each input").shape for tile in tensors))
    return tuple(broadcast_to(tile, shape) for tile in tensors)
