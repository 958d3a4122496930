"""The first spelling of the language, `asc2`, which later took on the present calls as well."""

from __future__ import annotations

from typing import Any

from pypto.asctile import memory, products
from pypto.asctile.errors import TileValueError
from pypto.asctile.operands import integers_of
from pypto.asctile.types import TensorLocation
from pypto.asctile.values import GlobalTensor, Integer, LocalTensor
from pypto.graph import scalars


def _offsets(shape: Any, tile_id: Any, offsets: Any) -> Any:
    if (tile_id is None) == (offsets is None):
        raise TileValueError("give exactly one of tile_id and offsets")
    if tile_id is None:
        return offsets
    numbers = integers_of(tile_id, "tile_id")
    extents = (1,) * len(numbers) if shape is None else integers_of(shape, "shape")
    if len(numbers) != len(extents):
        raise TileValueError(f"tile_id {list(numbers)} does not fit the shape {list(extents)}")
    return [Integer(number * extent) for number, extent in zip(numbers, extents, strict=True)]


def load(
    tensor: GlobalTensor,
    shape: Any = None,
    *,
    tile_id: Any = None,
    offsets: Any = None,
    location: Any = TensorLocation.UB,
    real_shape: Any = None,
    pad_value: Any = 0,
) -> Any:
    at = _offsets(shape, tile_id, offsets)
    return memory.copy_in(tensor, at, shape, location, real_shape=real_shape, pad_value=pad_value)


def store(
    value: Any,
    tensor: GlobalTensor,
    *,
    tile_id: Any = None,
    offsets: Any = None,
    real_shape: Any = None,
) -> None:
    shape = value.shape if isinstance(value, LocalTensor) else None
    memory.copy_out(value, tensor, _offsets(shape, tile_id, offsets), real_shape=real_shape)


def copy(*args: Any, **kwargs: Any) -> LocalTensor:
    """`copy(tile, shape, offsets=...)` as at first, or `copy(src, offsets, shape)` as later."""
    if "tile" in kwargs:
        kwargs["src"] = kwargs.pop("tile")
    if len(args) == 2 and args[1] is not None and "shape" not in kwargs:
        # Without a shape the whole tile is copied, so the only sensible offsets are zeros.
        extents = integers_of(args[1], "shape")
        if "offsets" in kwargs or all(scalars.at_least(extent, 1) for extent in extents):
            return memory.copy(args[0], shape=args[1], **kwargs)
    return memory.copy(*args, **kwargs)


def matmul_acc(*args: Any, **kwargs: Any) -> None:
    """`matmul_acc(a, b, acc)` as at first, or `matmul_acc(acc, a, b)` as later."""
    if "acc" in kwargs:
        args = (kwargs.pop("acc"), *args)
    elif len(args) == 3 and getattr(args[2], "location", None) is TensorLocation.L0C:
        args = (args[2], *args[:2])
    products.matmul_acc(*args, **kwargs)
