"""Chooses the two axes that a vector stage's tiles span, and extents that fit the chip."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import TypeAlias

from pypto.error import PassError
from pypto.graph import scalars
from pypto.tiling.planning.plan import Axis, VectorStage
from pypto.tiling.planning.slots import Need, slots_for

# An instruction has at most 255 repeats, and so rows.
MOST_ROWS = 255
MOST_COLUMNS = 1 << 16
_TABLES = 256
# Copies reach full speed from about 16 KiB, so smaller tiles are not worth another core.
_WORTHWHILE_ELEMENTS, _SMALL_TILE = 4096, 1024
_COLUMN_STEP, _NARROW = 64, 4
_INTERLEAVED_WEIGHT = 4
# Of UB, for what outlives a turn: running totals and tables.
_RESIDENT_SHARE = 12

Footprint: TypeAlias = Callable[[VectorStage], tuple[list[Need], int]]
"""The allocator's answer: the bytes of UB in each of a stage's turns, and outside its turns."""


def choose_vector_tiles(
    stage: VectorStage, cores: int, ub: int, footprint: Footprint
) -> str | None:
    """Returns a note if the user's tile had to change."""
    note = _follow_hint(stage, cores, ub, footprint)
    _use_hinted_room(stage, ub, footprint)
    return note


def _follow_hint(stage: VectorStage, cores: int, ub: int, footprint: Footprint) -> str | None:
    spanned, cut_by = _start_from_hint(stage)
    asked = [axis.tile for axis in spanned]
    wanted = fit(stage, ub, 0, footprint) * cut_by
    used = [axis.tile for axis in spanned]
    if not any(axis.hint for axis in spanned):
        _share_out(stage, cores)
        return None
    _hold_reduced_axis_whole(stage, ub, footprint)
    if wanted <= 1 or (used == asked and cut_by == 1):
        return None
    return f"vector tile {stage.hint} needs {wanted:.2f} times the UB that there is; using {used}"


def fitting_hint(stage: VectorStage, ub: int, footprint: Footprint) -> tuple[int, ...] | None:
    """The tile shape to ask for instead, if the stage's own does not fit."""
    spanned, cut_by = _start_from_hint(stage)
    if not any(axis.hint for axis in spanned) or _share(stage, ub, 0, footprint, 1) * cut_by <= 1:
        return None
    _follow_hint(stage, 1, ub, footprint)
    hint = list(stage.hint)
    for axis in (axis for axis in spanned if axis.hint and axis.tile != _within(axis, axis.hint)):
        room = axis.tile
        if room > (axis.hint or 0):  # held whole, which the new shape must say to have the effect
            for at in axis.hint_places[-1:]:
                hint[at] = room
            continue
        for at in reversed(axis.hint_places):
            hint[at] = max(min(hint[at], room), 1)
            room //= hint[at]
    return tuple(hint)


def _start_from_hint(stage: VectorStage) -> tuple[list[Axis], float]:
    """The axes that tiles span, and the factor by which instructions' limits have cut the hint."""
    _choose_axes(stage)
    spanned = [axis for axis in (stage.rows, stage.columns) if axis]
    for axis in spanned:
        axis.tile = _within(axis, axis.hint or MOST_COLUMNS)
    asked = math.prod(axis.tile for axis in spanned)
    if stage.columns:
        stage.columns.tile = min(stage.columns.tile, MOST_COLUMNS)
    if stage.rows and stage.rows.tile > MOST_ROWS:
        _resize(stage, stage.rows, MOST_ROWS)
    return spanned, asked / math.prod(axis.tile for axis in spanned)


def _use_hinted_room(stage: VectorStage, ub: int, footprint: Footprint) -> None:
    """A tile shape may be long on axes that the tiles do not span, or that the block lacks."""
    spanned = [axis for axis in (stage.columns, stage.rows) if axis]
    elements = math.prod(axis.tile for axis in spanned)
    if (
        len(spanned) < 2
        or elements >= _SMALL_TILE
        or (room := math.prod(stage.hint) // elements) < 2
    ):
        return
    for axis in spanned:
        before = axis.tile
        most = min(before * room, MOST_COLUMNS if axis is stage.columns else MOST_ROWS)
        if (whole := _within(axis, most + 1)) <= most:
            axis.tile = whole
        elif room > 1:
            _resize(stage, axis, most)
        room = max(room * before // axis.tile, 1)
    fit(stage, ub, 0, footprint)


def _hold_reduced_axis_whole(stage: VectorStage, ub: int, footprint: Footprint) -> None:
    """At the cost of the other axis, where cutting it up would mean reading it more than once."""
    axis = stage.reduced
    if not axis or axis.is_resident or stage.passes < 2 or not isinstance(axis.box, int):
        return
    if axis.box > {stage.rows: MOST_ROWS, stage.columns: MOST_COLUMNS}.get(axis, 0):
        return
    before = {each: each.tile for each in stage.axes}
    if other := stage.rows if axis is stage.columns else stage.columns:
        least = 1 if other is stage.rows else min(other.tile, _COLUMN_STEP)
        other.tile = max(other.tile * axis.tile // axis.box // least, 1) * least
    axis.tile = axis.box
    fit(stage, ub, 0, footprint)
    if not axis.is_resident:
        for each, tile in before.items():
            each.tile = tile


def fit(stage: VectorStage, ub: int, pinned: int, footprint: Footprint) -> float:
    """Shrinks the tiles until they fit beside `pinned` bytes. Returns the share they took before.

    Two turns should fit, so that they overlap. One is enough for a row that would otherwise be
    read once for each pass, and for the user's own tile if they asked for no overlap.
    """
    share = functools.partial(_share, stage, ub, pinned, footprint)
    is_hinted = any(axis.hint for axis in stage.axes)
    first = share(1) if is_hinted else 2
    if first > 1 or stage.double_buffer:
        while (taken := share(2)) > 1 and not (_is_one_whole_row(stage) and share(1) <= 1):
            _shrink(stage, 1 / taken)
    return first


def spare(stage: VectorStage, ub: int, footprint: Footprint) -> int:
    """The bytes that two of its turns leave."""
    needs, resident = footprint(stage)
    return ub - slots_for(needs, 0).total - resident - _TABLES if needs else ub


def _share(stage: VectorStage, ub: int, pinned: int, footprint: Footprint, turns: int) -> float:
    """How much of the room that there is so many turns take."""
    (needs, resident), resident_budget = footprint(stage), ub // _RESIDENT_SHARE
    room = max(ub - pinned - (resident_budget if turns == 1 else resident + _TABLES), 1)
    largest = max((need.whole for need in needs), default=0)
    taken = largest if turns == 1 else slots_for(needs, room).total
    return max(taken / room, (resident + _TABLES) / resident_budget)


def fit_together(stages: list[VectorStage], ub: int, pinned: int, footprint: Footprint) -> None:
    """Stages of one loop share their slots, which may leave less room than each has alone."""
    if len(stages) < 2:
        return
    found = {stage: footprint(stage) for stage in stages if stage.double_buffer}
    room = ub - pinned - _TABLES - max((resident for _, resident in found.values()), default=0)
    needs = {s: x for s, (x, _) in found.items() if x and slots_for(x, room).total <= room}
    while slots_for((need for each in needs.values() for need in each), room).total > room:
        stage = max(needs, key=lambda stage: max(needs[stage]))
        if _is_one_whole_row(stage):
            del needs[stage]
        else:
            _shrink(stage, 0.5)
            needs[stage], _ = footprint(stage)


def _is_one_whole_row(stage: VectorStage) -> bool:
    row = stage.columns
    is_whole = row is not None and row is stage.reduced and row.is_resident
    return is_whole and (not stage.rows or stage.rows.tile == 1)


def _within(axis: Axis, tile: int) -> int:
    return max(1, min([tile] + [n for n in (axis.box, axis.extent) if isinstance(n, int)]))


def _size(axis: Axis) -> float:
    return (axis.hint and _within(axis, axis.hint)) or _within(axis, 1 << 40)


def _choose_axes(stage: VectorStage) -> None:
    """Columns go where memory is packed, and rows where it is packed for the other accesses."""
    packed = dict.fromkeys(reversed(stage.axes), 0.0)
    stores = Counter(write.walk.region.storage for write in stage.writes)
    for walk in stage.walks:
        weight = math.prod(_within(axis, 1 << 20) for axis in walk.strides) * walk.dtype.size
        for axis, stride in walk.strides.items():
            # The words of 64-bit elements can only be stored together along the columns.
            is_interleaved = stride == 2 == stores[walk.region.storage] and len(walk.strides) > 1
            packed[axis] += weight * (_INTERLEAVED_WEIGHT if is_interleaved else stride == 1)
    if not packed:
        return
    stage.columns = max(packed, key=packed.__getitem__)
    others = [axis for axis in packed if axis is not stage.columns]
    stage.rows = max(
        others,
        key=lambda axis: (stage.transposes(axis), axis is stage.reduced, _size(axis)),
        default=None,
    )
    # An instruction would have a few lanes in use for each row.
    is_narrow = stage.columns is stage.reduced and scalars.at_least(_NARROW, stage.columns.box)
    if is_narrow and stage.rows and _size(stage.rows) >= _COLUMN_STEP:
        stage.rows, stage.columns = stage.columns, stage.rows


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
