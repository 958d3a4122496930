"""Cuts the work of a routine stage into tasks whose tiles can be double-buffered.

A routine sees its operands as matrices: their last axis, which is packed, and one other. A task
takes a tile of those two, and one position on each of the remaining axes.
"""

from __future__ import annotations

import bisect
import math
from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.scalars import Scalar
from pypto.tiling.planning.access import Access, box_access
from pypto.tiling.planning.plan import RoutineStage

WIDEST_CLOSED_UP = 128
"""Of rows that are gathered into one run to be stored."""
SORT_CHUNK = 4096
"""The longest row that is sorted on chip."""

_TILE_BYTES = 64 * 1024
_ROW_BYTES = 16 * 1024
_FULL_SPEED_BYTES = 512
_SCAN_CHUNK = 2048
_GATHERED_COLUMNS = 1024
_SCANNED_COLUMNS = 1024
_SCATTERED_BYTES, _FEWEST_SCATTERED_COLUMNS = 48 * 1024, 1024
_UPDATES_PER_OWNER = 8
_MERGES_PER_CORE = 4
_TYPICAL_EXTENT = 1024
_HUGE = 1 << 24
_COPY_COST_BYTES = 1600
"""Starting a copy costs the memory system as much as moving this many."""


def scratch_for(value: ir.Value) -> Access | None:
    """Room for two 8-byte records of each key, where a row may be too long to sort on chip."""
    if value.op is not ops.sort_keys or scalars.at_least(SORT_CHUNK, value.inputs[0].shape[-1]):
        return None
    shape = (*value.shape[:-1], 4 * value.inputs[0].shape[-1])
    storage = ir.Storage("runs", scalars.product(shape) * F32.size)
    return box_access(ir.Buffer(storage, shape, F32), (0,) * value.rank, shape)


def copies_each_element(value: ir.Value) -> bool:
    """Whether a gather along the last axis takes one element of rows that are too long to load."""
    row_bytes = value.inputs[0].shape[-1] * value.dtype.size
    return value.shape[-1] == 1 and not scalars.at_least(_COPY_COST_BYTES, row_bytes)


def choose_routine_tiles(stage: RoutineStage, cores: int) -> None:
    """Aims at `cores` tasks, if there is work for them. Any extent works with any tile."""
    statement, needed = stage.statement, stage.inputs
    if isinstance(statement, ir.StoreRows):
        _share_updates(stage, cores)
    elif statement.attrs["axis"] == statement.rank - 1:
        _cut_rows(stage, statement, cores)
    else:
        stage.row_axis = statement.attrs["axis"]
        _merge_trailing_axes(stage)
        if statement.op is ops.index_update:
            _share_updates(stage, cores)
        else:
            _cut_slices(stage, statement, cores)
    if len(needed) == 3:  # the target is copied even if there is nothing to put into it
        needed = needed[:1]
    present = scalars.logical_and(*(access.present for access in (stage.result, *needed)))
    stage.space = (stage.space[0] * present, *stage.space[1:])


def _up_to(limit: int, extent: Scalar) -> int:
    """The smallest tile that is sure to cover `extent`, if `limit` allows."""
    sizes = range(1, limit)
    return 1 + bisect.bisect_left(sizes, True, key=lambda size: scalars.at_least(size, extent))


def _typical(extent: Scalar) -> int:
    return _up_to(_HUGE, extent) if scalars.at_least(_HUGE, extent) else _TYPICAL_EXTENT


def _in_blocks(count: int, size: int) -> int:
    return math.ceil(count * size / 32) * 32


def _stored_row(count: int, size: int) -> int:
    """Ragged rows need more room, to be closed up in. Bytes are widened for that."""
    is_ragged = count * size % 32 and count <= WIDEST_CLOSED_UP
    return _in_blocks(count, size) * (1 if not is_ragged else 2 if size > 1 else 6)


def _common(*extents: ir.Shape) -> list[Scalar]:
    return [scalars.minimum(*sides) for sides in zip(*extents, strict=True)]


def _set_tiles(
    stage: RoutineStage, space: list[Scalar], most_rows: int, columns: int, cores: int
) -> None:
    tile = [1] * (len(space) - 1) + [columns]
    rows = math.prod(math.ceil(_typical(n) / size) for n, size in zip(space, tile, strict=True))
    most_rows = min(most_rows, math.ceil(rows / cores))
    tile[stage.row_axis] = _up_to(most_rows, space[stage.row_axis])
    stage.space, stage.tile = tuple(space), tuple(tile)


def _cut_rows(stage: RoutineStage, value: ir.Value, cores: int) -> None:
    """For the ops that work along the last axis."""
    if value.rank == 1:
        stage.result, stage.inputs = _as_row(stage.result), tuple(map(_as_row, stage.inputs))
        stage.scratch = stage.scratch and _as_row(stage.scratch)
    stage.row_axis = len(stage.result.extents) - 2
    source, size = stage.inputs[0], value.dtype.size
    space = _common(stage.result.extents, source.extents)
    length = scalars.minimum(source.extents[-1], value.inputs[0].shape[-1])
    if value.op is ops.gather:
        space[-1] = stage.result.extents[-1]
        space = _common(tuple(space), _index_extents(stage, value))
        columns = _up_to(_GATHERED_COLUMNS, space[-1])
        space[-1] *= scalars.greater(length, 0)
        stage.chunk = _up_to(_TILE_BYTES // size, length)
        row_bytes = _in_blocks(stage.chunk, size) * (not copies_each_element(value))
        most_rows = _TILE_BYTES // (row_bytes + _in_blocks(columns, 4) + _stored_row(columns, 4))
    elif value.op is ops.scatter:
        # A long row is shared out, if there are too few rows for the cores.
        sharers = max(cores // math.prod(map(_typical, space[:-1])), 1)
        share = max(math.ceil(_typical(space[-1]) / sharers), _FEWEST_SCATTERED_COLUMNS)
        columns = _up_to(min(_SCATTERED_BYTES // size, _in_blocks(share, 1)), space[-1])
        if not scalars.at_least(_HUGE, space[-1]):  # each tile goes through all the indices
            columns = _TILE_BYTES // size
        stage.chunk = _up_to(_ROW_BYTES // 8, stage.inputs[1].extents[-1])
        row_bytes = _stored_row(columns, size) + 2 * _in_blocks(stage.chunk, 4)
        most_rows = max(_SCATTERED_BYTES // row_bytes, 1)
    elif level := stage.level:
        space[-1], stage.chunk, most_rows = level.length, SORT_CHUNK, 1
        share = math.prod(map(_typical, space)) // (_MERGES_PER_CORE * cores)
        # A power of two, as the runs are, so that no task's part spans two pairs of them.
        columns = max(min(1 << (share // 2).bit_length(), 2 * level.run), SORT_CHUNK)
    else:
        space[-1], columns = scalars.minimum(space[-1], 1), 1
        if value.op is ops.sort_keys:
            stage.chunk = math.ceil(_up_to(SORT_CHUNK, length) / 32) * 32
            pitch = source.strides[-2]
            in_one_copy = scalars.at_least(pitch, length) and scalars.at_least(_HUGE, pitch)
            most_rows = SORT_CHUNK // stage.chunk if in_one_copy and not stage.scratch else 1
        else:
            stage.chunk = max(1 << (_up_to(_SCAN_CHUNK, length) - 1).bit_length(), 8)
            most_rows = _SCAN_CHUNK // stage.chunk
    _set_tiles(stage, space, most_rows, columns, cores)


def _index_extents(stage: RoutineStage, value: ir.Value) -> ir.Shape:
    *outer, words = stage.inputs[1].extents
    return (*outer, scalars.divide(words, ops.index_words(value)))


def _as_row(access: Access) -> Access:
    return replace(access, strides=(0, *access.strides), extents=(1, *access.extents))


def _merge_trailing_axes(stage: RoutineStage) -> None:
    """Makes the rows as long as memory allows. The index, of rank 1, is left alone."""

    def is_packed(access: Access) -> bool:
        width = stage.result.extents[-1]
        return len(access.extents) == 1 or access.extents[-1] == access.strides[-2] == width

    def merged(access: Access) -> Access:
        if len(access.extents) == 1:
            return access
        *outer, rows, columns = access.extents
        return replace(access, strides=(*access.strides[:-2], 1), extents=(*outer, rows * columns))

    while len(stage.result.extents) > stage.row_axis + 2 and all(
        map(is_packed, (stage.result, *stage.inputs))
    ):
        stage.result, stage.inputs = merged(stage.result), tuple(map(merged, stage.inputs))


def _rows_that_fit(columns: int, size: int) -> int:
    return _TILE_BYTES // _stored_row(columns, size)


def _cut_slices(stage: RoutineStage, value: ir.Value, cores: int) -> None:
    """For `index_select`, and for scans along an axis other than the last."""
    source, axis, size = stage.inputs[0], stage.row_axis, value.dtype.size
    space = _common(stage.result.extents, source.extents)
    if value.op is ops.index_select:
        columns = _up_to(_ROW_BYTES // size, space[-1])
        space[axis] = scalars.minimum(stage.result.extents[axis], *_index_extents(stage, value))
        space[axis] = scalars.minimum(space[axis], space[axis] * source.extents[axis])
        _set_tiles(stage, space, _rows_that_fit(columns, size), columns, cores)
        return
    # Only the columns of a scan can be shared out.
    share = math.ceil(_typical(space[-1]) * size / cores / _FULL_SPEED_BYTES) * _FULL_SPEED_BYTES
    columns = _up_to(min(share // size, _SCANNED_COLUMNS), space[-1])
    stage.chunk = _up_to(_rows_that_fit(columns, size), space[axis])
    space[axis] = scalars.minimum(space[axis], 1)
    _set_tiles(stage, space, 1, columns, cores)


def _share_updates(stage: RoutineStage, cores: int) -> None:
    """Along the row axis the tasks are owners: each reads all indices, and writes its own rows."""
    (rows, index, *_), axis, size = stage.inputs, stage.row_axis, stage.result.dtype.size
    space = _common(stage.result.extents, rows.extents)
    columns = _up_to(_ROW_BYTES // size, space[-1])
    in_place = isinstance(stage.statement, ir.StoreRows) or rows.lies_on(stage.result)
    copied = 0 if in_place else _typical(space[axis])
    updates = _typical(index.extents[0])
    is_cast = stage.inputs[-1].dtype.size < size  # then there are two tiles
    stage.chunk = min(_rows_that_fit(columns * (1 + is_cast), size), max(copied, updates))
    owners = updates // _UPDATES_PER_OWNER + copied * columns * size // _TILE_BYTES
    # The more often two divides their number, the more indices each can skip by their low bits.
    space[axis] = cores if owners >= cores else 1 << max(owners, 1).bit_length() - 1
    _set_tiles(stage, space, 1, columns, cores)
