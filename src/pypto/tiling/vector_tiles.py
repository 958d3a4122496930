"""Chooses the two axes that a vector stage's tiles span, and extents that fit the chip."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from pypto.error import PassError
from pypto.graph import scalars
from pypto.tiling.plan import Axis, VectorStage

# An instruction has at most 255 repeats, and so rows.
MOST_ROWS = 255
MOST_COLUMNS = 1 << 16
_TABLES = 256
# Copies reach full speed from about 16 KiB, so smaller tiles are not worth another core.
_WORTHWHILE_ELEMENTS = 4096
_COLUMN_STEP = 64
# Of UB, for what outlives a turn: running totals and tables.
_RESIDENT_SHARE = 12

Footprint: TypeAlias = Callable[[VectorStage], tuple[int, int]]
"""The allocator's answer: the bytes of UB in a stage's largest turn, and outside its turns."""


def choose_vector_tiles(
    stage: VectorStage, cores: int, ub: int, footprint: Footprint
) -> str | None:
    """Returns a note if the user's tile had to change."""
    _choose_axes(stage)
    spanned = [axis for axis in (stage.rows, stage.columns) if axis]
    for axis in spanned:
        axis.tile = _within(axis, axis.wish or MOST_COLUMNS)
    asked = math.prod(axis.tile for axis in spanned)
    if stage.columns:
        stage.columns.tile = min(stage.columns.tile, MOST_COLUMNS)
    if stage.rows and stage.rows.tile > MOST_ROWS:
        _resize(stage, stage.rows, MOST_ROWS)
    allowed = math.prod(axis.tile for axis in spanned)
    wanted = fit(stage, ub, 0, footprint) * asked / allowed
    used = [axis.tile for axis in spanned]
    if not any(axis.wish for axis in spanned):
        _share_out(stage, cores)
        return None
    _widen_to_whole_rows(stage, ub, footprint)
    if wanted <= 1:
        return None
    return f"vector tile {stage.wish} needs {wanted:.2f} times the UB that there is; using {used}"


def _widen_to_whole_rows(stage: VectorStage, ub: int, footprint: Footprint) -> None:
    """Trades rows for columns where a row that is cut up would have to be read more than once."""
    rows, columns = stage.rows, stage.columns
    if not columns or columns is not stage.reduced or columns.is_resident or stage.passes < 2:
        return
    if not isinstance(columns.box, int) or columns.box > MOST_COLUMNS:
        return
    before = {axis: axis.tile for axis in stage.axes}
    if rows:
        rows.tile = max(rows.tile * columns.tile // columns.box, 1)
    columns.tile = columns.box
    fit(stage, ub, 0, footprint)
    if not columns.is_resident:
        for axis, tile in before.items():
            axis.tile = tile


def fit(stage: VectorStage, ub: int, pinned: int, footprint: Footprint) -> float:
    """Shrinks the tiles until they fit beside `pinned` bytes. Returns the share they took before.

    Two turns should fit, so that they overlap. One is enough for the user's own tile, and for a
    row that would otherwise be read once for each pass.
    """
    resident_budget = ub // _RESIDENT_SHARE

    def share(turns: int) -> float:
        turn, resident = footprint(stage)
        room = ub - pinned - (resident_budget if turns == 1 else resident + _TABLES)
        return max(turns * turn / max(room, 1), (resident + _TABLES) / resident_budget)

    def is_one_whole_row() -> bool:
        row = stage.columns
        return bool(
            row
            and row is stage.reduced
            and row.is_resident
            and (not stage.rows or stage.rows.tile == 1)
        )

    is_wished = any(axis.wish for axis in stage.axes)
    first = share(1) if is_wished else 2
    if first > 1:
        while (taken := share(2)) > 1 and not (is_one_whole_row() and share(1) <= 1):
            _shrink(stage, 1 / taken)
    return first


def _within(axis: Axis, tile: int) -> int:
    return max(1, min([tile] + [n for n in (axis.box, axis.extent) if isinstance(n, int)]))


def _size(axis: Axis) -> float:
    return (axis.wish and _within(axis, axis.wish)) or _within(axis, 1 << 40)


def _choose_axes(stage: VectorStage) -> None:
    """Columns go where memory is packed, and rows where it is packed for the other accesses."""
    packed = dict.fromkeys(reversed(stage.axes), 0.0)
    for walk in stage.walks:
        weight = math.prod(_within(axis, 1 << 20) for axis in walk.strides) * walk.dtype.size
        for axis in (axis for axis, stride in walk.strides.items() if stride == 1):
            packed[axis] += weight
    if not packed:
        return
    stage.columns = max(packed, key=packed.__getitem__)
    others = [axis for axis in packed if axis is not stage.columns]
    stage.rows = max(
        others,
        key=lambda axis: (stage.transposes(axis), axis is stage.reduced, _size(axis)),
        default=None,
    )


def _shrink(stage: VectorStage, factor: float) -> None:
    """Keeps rows whole for as long as it can, unless they are what is reduced or transposed."""
    rows, columns = stage.rows, stage.columns
    if columns is None or (columns.tile <= 8 and (rows is None or rows.tile == 1)):
        raise PassError(
            "the smallest tile of this computation does not fit UB", stage.locations[-1]
        )
    axis = rows if rows and rows.tile > 1 else columns
    if rows and axis is rows and (rows is stage.reduced or stage.transposes(rows)):
        wide = max(_COLUMN_STEP, 0 if rows is stage.reduced and rows.is_resident else rows.tile)
        axis = columns if columns.tile > wide else rows
        factor = max(factor, 0.5)
    _resize(stage, axis, min(int(axis.tile * factor), axis.tile - 1))


def _resize(stage: VectorStage, axis: Axis, most: int) -> None:
    """The tile extent up to `most` that leaves the tiles most even."""
    if axis is stage.rows:
        step = 16 if most >= 16 and stage.transposes(axis) else 1
    else:
        step = _COLUMN_STEP if most >= _COLUMN_STEP else 8
    axis.tile = max(most // step, 1) * step
    if isinstance(axis.extent, int) and axis.extent:
        tiles = math.ceil(axis.extent / axis.tile)
        axis.tile = min(axis.tile, math.ceil(axis.extent / tiles / step) * step)


def _share_out(stage: VectorStage, cores: int) -> None:
    """Halves the tiles while that gives work to idle cores."""
    while scalars.at_least(cores // 2, stage.tasks):
        spanned = [axis for axis in (stage.rows, stage.columns) if axis]
        free = [axis for axis in spanned if axis is not stage.reduced and axis.tile > 1]
        if not free or math.prod(axis.tile for axis in spanned) < 2 * _WORTHWHILE_ELEMENTS:
            return
        before = free[0].tile
        _resize(stage, free[0], math.ceil(before / 2))
        if free[0].tile >= before:
            free[0].tile = before
            return
