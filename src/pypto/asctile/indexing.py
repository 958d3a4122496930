"""Reads and writes of the slices of a global tensor that a tile of indices names."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

from pypto.asctile.capture import tile_capture
from pypto.asctile.errors import TileValueError
from pypto.asctile.memory import buffer_of
from pypto.asctile.operands import integers_of, scalar_as, tile_of, vector_value
from pypto.asctile.padding import padded
from pypto.asctile.values import GlobalTensor, LocalTensor, integer_of
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32
from pypto.graph.scalars import Scalar

_BLOCK_BYTES = 32


@dataclass(frozen=True)
class _Rows:
    """A tensor as a table with one row for each slice."""

    table: ir.Buffer
    slice_shape: tuple[int, ...]
    numbers: ir.Value
    is_good: ir.Value


def _rows(
    tensor: GlobalTensor, what: str, offsets: Any, dim: int, index: LocalTensor, count: Any
) -> _Rows:
    """Bounds are always checked: that costs little beside the copies."""
    buffer, at = buffer_of(tensor, what), integers_of(offsets, "offsets")
    if not isinstance(dim, int) or not 0 <= dim < tensor.rank - 1 or len(at) != dim + 1:
        raise TileValueError(
            f"dim must be an axis of {what} other than the last, with dim + 1 offsets; "
            f"got dim {dim!r} and offsets {list(at)} for rank {tensor.rank}"
        )
    if tile_of(index, "index").rank != 1 or not index.element.is_integer:
        raise TileValueError(f"index must be a 1-D tile of integers, not {index!r}")
    inner = tuple(n for n in buffer.shape[dim + 1 :] if isinstance(n, int))
    if len(inner) < tensor.rank - dim - 1:
        raise TileValueError(f"the extents of {what} after dim must be known while compiling")

    def scalar(number: Scalar) -> ir.Value:
        return ops.full((), number, I32)

    along = ops.cast(vector_value(index), I32, saturate=True) + scalar(at[dim])
    is_good = ops.logical_and(ops.ge(along, 0), ops.lt(along, scalar(buffer.shape[dim])))
    if count is not None:
        is_counted = ops.lt(ops.iota(index.size), scalar(integer_of(count, "num_indices")))
        is_good = ops.logical_and(is_good, is_counted)
    outer = buffer.shape[: dim + 1]
    first = scalars.dot(at[:dim], ir.row_major_strides(outer)[:dim])
    table = replace(buffer, shape=(scalars.product(outer), math.prod(inner)))
    return _Rows(table, inner, along + scalar(first), is_good)


def gather(
    src: GlobalTensor,
    offsets: Any,
    dim: int,
    index: LocalTensor,
    check_bounds: bool = True,
    num_indices: Any = None,
    pad_value: Any = None,
) -> LocalTensor:
    """Row `i` is the slice at `offsets[dim] + index[i]`, with its last axis padded to 32 bytes."""
    rows = _rows(src, "src", offsets, dim, index, num_indices)
    dtype, shape = rows.table.dtype, (index.size, *rows.slice_shape)
    fill = scalar_as(0 if pad_value is None else pad_value, dtype, "pad_value")
    found = ops.index_select(ops.load(rows.table), 0, rows.numbers)
    found = ops.reshape(ops.where(ops.unsqueeze(rows.is_good, 1), found, fill), shape)
    wide = (*shape[:-1], scalars.round_up(shape[-1], _BLOCK_BYTES // dtype.size))
    return LocalTensor.of(padded(ops.view(found, (0,) * len(shape), wide), fill))


def scatter(
    src: LocalTensor,
    dim: int,
    index: LocalTensor,
    dst: GlobalTensor,
    offsets: Any,
    check_bounds: bool = True,
    num_indices: Any = None,
) -> None:
    """Writes row `i` of `src` to the slice at `offsets[dim] + index[i]`, if there is one."""
    rows = _rows(dst, "dst", offsets, dim, index, num_indices)
    shape = (index.size, *rows.slice_shape)
    if tile_of(src, "src").dtype != dst.dtype:
        raise TileValueError(f"the data types of src and dst differ: {src.dtype} and {dst.dtype}")
    if src.shape[:-1] != shape[:-1] or src.shape[-1] < shape[-1]:
        raise TileValueError(f"src needs shape {list(shape)}, not {list(src.shape)}")
    value = ops.view(vector_value(src), (0,) * src.rank, shape)
    value = ops.reshape(value, (index.size, rows.table.shape[1]))
    numbers = ops.where(rows.is_good, rows.numbers, -1)
    capture = tile_capture()
    capture.add(ir.StoreRows(value, numbers, rows.table, capture.location))
