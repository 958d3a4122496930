"""Sends a result that would be stored in crumbs through the workspace, and a copy stage.

Tiles span two axes, and a store waits for each row that shares a block with another. A plain copy
can join axes that the stage's operands keep apart, and so stores long runs.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import cast

from pypto.graph import ir
from pypto.tiling.planning import access, plan
from pypto.tiling.planning.plan import Axis, Item, VectorStage, Walk, Write
from pypto.tiling.planning.vector_stage import join_axes

_BLOCK, _SHORTEST_BURST = 32, 64
_FEWEST_CRUMBS = 64
"""For each core. Fewer take less time than the copy stage and its barriers."""


def relay_crumbs(
    body: list[Item], choose_tiles: Callable[[VectorStage, int], object], cores: int
) -> list[Item]:
    result: list[Item] = []
    for item in body:
        for nested in plan.bodies_of(item):
            nested[:] = relay_crumbs(
                nested, choose_tiles, 1 if isinstance(item, plan.Spread) else cores
            )
        result += _relayed(item, choose_tiles, cores) if isinstance(item, VectorStage) else [item]
    return result


def _relayed(
    stage: VectorStage, choose_tiles: Callable[[VectorStage, int], object], cores: int
) -> Iterator[Item]:
    copies = []
    for write in stage.writes:
        if write.combine or write.margin or not _is_in_crumbs(stage, write.walk, cores):
            continue
        relay = _relay_for(stage, write)
        choose_tiles(copy := _copy_stage(write, relay), cores)
        if not _is_in_crumbs(copy, copy.writes[0].walk, cores):
            yield ir.Declare(relay.region.storage, write.location)
            write.walk = relay
            copies.append(copy)
    yield from (stage, *copies)


def _is_in_crumbs(stage: VectorStage, walk: Walk, cores: int) -> bool:
    packed = next((axis for axis, stride in walk.strides.items() if stride == 1), None)
    if (
        not packed
        or len(walk.strides) < 2
        or not all(isinstance(axis.box, int) for axis in walk.strides)
    ):
        return False
    spanned = [x for x in (stage.columns, stage.rows) if x in walk.strides and x.tile > 1]
    run = packed.tile if packed in spanned else 1
    is_closed_up = run == packed.box and any(
        walk.strides[x] == run for x in spanned if x is not packed
    )
    nbytes, bursts = run * walk.dtype.size, math.prod(map(_box, walk.strides)) // run
    is_short = nbytes < _SHORTEST_BURST and nbytes % _BLOCK != 0
    sharers = min(cores, math.prod(-(-_box(axis) // axis.tile) for axis in walk.strides))
    return is_short and not is_closed_up and bursts >= _FEWEST_CRUMBS * sharers


def _relay_for(stage: VectorStage, write: Write) -> Walk:
    """In the result's order, but packed along the tiles, whose rows start on blocks."""
    walk = write.walk
    last = next((x for x in (stage.columns, stage.rows) if x in walk.strides), None)
    axes = sorted(walk.strides, key=lambda axis: axis is last)
    grain = _BLOCK // walk.dtype.size
    shape = (*map(_box, axes[:-1]), -(-_box(axes[-1]) // grain) * grain)
    storage = ir.Storage(f"{write.step.name}_relay", math.prod(shape) * walk.dtype.size)
    strides = dict(zip(axes, ir.row_major_strides(shape), strict=True))
    return Walk(access.whole(storage), walk.dtype, 0, strides, dict(walk.extents), walk.present)


def _copy_stage(write: Write, relay: Walk) -> VectorStage:
    own = {axis: Axis(axis.box, extent) for axis, extent in write.walk.extents.items()}

    def moved(walk: Walk) -> Walk:
        strides, extents = (
            {own[axis]: n for axis, n in part.items()} for part in (walk.strides, walk.extents)
        )
        return replace(walk, strides=strides, extents=extents)

    step = write.step
    read = plan.Read(
        step.name, relay.dtype, frozenset(own.values()), (), step.location, moved(relay)
    )
    stage = VectorStage(
        [*own.values()], None, [read], [Write(read, moved(write.walk), write.location)]
    )
    join_axes(stage)
    return stage


def _box(axis: Axis) -> int:
    return cast(int, axis.box)
