"""Splits a long reduction over the cores, when its stage has too few tiles to occupy them.

For each level of reductions, every core reduces a share of the axis, and a small stage reduces the
shares. What remains of the stage reads those totals, and so is parallel along the axis too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import access, plan
from pypto.tiling.planning.plan import Axis, Item, Reduce, Step, VectorStage, Walk

# With less of either, the barriers cost more than the cores gain.
_FEWEST_SHARES = 4
_FEWEST_ELEMENTS = 1 << 14
_LEAST_TILE_COST = 1 << 13
"""However small a tile is, waiting for it takes as long as working on so many elements."""


def count_shares(stage: plan.Stage, cores: int) -> int:
    """1 if the stage is better left whole."""
    if not isinstance(stage, VectorStage) or not stage.reduced or stage.reduced.is_resident:
        return 1
    if not all(isinstance(axis.box, int) for axis in stage.axes):
        return 1
    tasks = math.prod(math.ceil(_box(axis) / axis.tile) for axis in stage.parallel)
    elements = _box(stage.reduced) * math.prod(axis.tile for axis in stage.parallel)
    tiles = math.ceil(_box(stage.reduced) / stage.reduced.tile)
    work = max(elements, tiles * _LEAST_TILE_COST)
    shares = min(cores // max(tasks, 1), tiles, work // _FEWEST_ELEMENTS)
    return shares if shares >= _FEWEST_SHARES else 1


def share_reductions(
    body: list[Item], cores: int, choose_tiles: Callable[[VectorStage], object]
) -> list[Item]:
    """Spread loops stay as they are: their other cores are busy."""
    result: list[Item] = []
    for item in body:
        if isinstance(item, VectorStage) and count_shares(item, cores) > 1:
            items = list(_Splitter(item, cores).items())
            for stage in plan.walk(items):
                if isinstance(stage, VectorStage):
                    choose_tiles(stage)
            result += items
            continue
        for nested in () if isinstance(item, plan.Spread) else plan.bodies_of(item):
            nested[:] = share_reductions(nested, cores, choose_tiles)
        result.append(item)
    return result


def _box(axis: Axis) -> int:
    assert isinstance(axis.box, int)
    return axis.box


class _Splitter:
    def __init__(self, stage: VectorStage, cores: int) -> None:
        assert stage.reduced
        self.stage, self.axis = stage, stage.reduced
        tiles = math.ceil(_box(self.axis) / self.axis.tile)
        # Each core takes all of the stage's tasks, for a share that is so much the shorter.
        self.length = math.ceil(tiles / cores) * self.axis.tile
        self.shares = math.ceil(_box(self.axis) / self.length)
        self.totals: dict[Step, Step] = {}

    def items(self) -> Iterator[Item]:
        stage, levels = self.stage, self.stage.levels
        for level in range(1, max(levels.values()) + 1):
            steps = [x for x in stage.steps if isinstance(x, Reduce) and levels[x] == level]
            yield from self._reduce(steps)
        along = [write for write in stage.writes if self.axis in write.walk.strides]
        rest = [write for write in stage.writes if write not in along]
        for writes, axes in ((along, stage.axes), (rest, stage.parallel)):
            if writes:
                yield self._stage(writes, axes, None)

    def _reduce(self, steps: Sequence[Reduce]) -> Iterator[Item]:
        share, across = Var("share", 0, self.shares - 1), Axis(self.shares, self.shares)
        partial_writes, total_writes, totals = [], [], {}
        for step in steps:
            # The columns stay packed.
            axes = [axis for axis in self.stage.axes if axis in step.axes]
            axes.sort(key=lambda axis: axis is self.stage.columns)
            partials = _temporary(f"{step.name}_shares", step, [across, *axes])
            total = _temporary(step.name, step, axes)
            for walk in (partials, total):
                yield ir.Declare(walk.region.storage, step.location)
            partial_writes.append(plan.Write(step, _at(partials, across, share), step.location))
            inputs = (_read(step, partials),)
            reduced = replace(step, inputs=inputs, count=self.shares)
            total_writes.append(plan.Write(reduced, total, step.location))
            totals[step] = _read(step, total)

        part = self._stage(partial_writes, self.stage.axes, self.axis, share * self.length)
        yield plan.Spread([(share, self.shares)], plan.Team.CORE, [part], steps[0].location)
        last = self._stage(total_writes, [across, *self.stage.parallel], across)
        for axis in last.axes:
            axis.hint = None
        yield last
        self.totals.update(totals.items())

    def _stage(
        self,
        writes: Sequence[plan.Write],
        axes: Sequence[Axis],
        reduced: Axis | None,
        start: Scalar | None = None,
    ) -> VectorStage:
        """What `writes` need, on axes of its own. With `start`, for the share that begins there."""

        def seen(axis: Axis, extent: Scalar) -> Scalar:
            if start is None or axis is not self.axis:
                return extent
            return scalars.clamp(extent - start, 0, self.length)

        own = {axis: Axis(axis.box, seen(axis, axis.extent), axis.hint) for axis in axes}
        if start is not None:
            own[self.axis].box = self.length
        origin = 0 if start is None else start

        def moved(walk: Walk) -> Walk:
            return replace(
                walk,
                offset=walk.offset + origin * walk.strides.get(self.axis, 0),
                strides={own[axis]: stride for axis, stride in walk.strides.items()},
                extents={own[axis]: seen(axis, extent) for axis, extent in walk.extents.items()},
            )

        copies: dict[Step, Step] = {}

        def copy(original: Step) -> Step:
            if original not in copies:
                step = self.totals.get(original, original)
                inputs = tuple(map(copy, step.inputs))
                new = replace(step, axes=frozenset(own[axis] for axis in step.axes), inputs=inputs)
                if isinstance(new, plan.Read):
                    new.walk = moved(new.walk)
                elif isinstance(new, Reduce) and reduced:
                    new.count = seen(reduced, new.count)
                elif isinstance(new, plan.Position) and self.axis in step.axes:
                    new.origin = origin
                copies[original] = new
            return copies[original]

        # In the stage's order first, which keeps tiles short-lived and the recursion shallow.
        for step in plan.ancestors(self.stage, [x.step for x in writes], self.totals):
            copy(step)
        writes = [replace(x, step=copy(x.step), walk=moved(x.walk)) for x in writes]
        return VectorStage(
            [*own.values()],
            reduced and own[reduced],
            [*copies.values()],
            writes,
            hint=self.stage.hint,
            double_buffer=self.stage.double_buffer,
        )


def _temporary(name: str, step: Step, axes: Sequence[Axis]) -> Walk:
    shape = tuple(axis.box for axis in axes)
    storage = ir.Storage(name, scalars.product(shape) * step.dtype.size)
    strides = dict(zip(axes, ir.row_major_strides(shape), strict=True))
    return Walk(access.whole(storage), step.dtype, 0, strides, {x: x.extent for x in axes}, 1)


def _at(walk: Walk, axis: Axis, index: Scalar) -> Walk:
    strides, extents = dict(walk.strides), dict(walk.extents)
    del extents[axis]
    return replace(walk, offset=index * strides.pop(axis), strides=strides, extents=extents)


def _read(step: Step, walk: Walk) -> plan.Read:
    return plan.Read(step.name, step.dtype, frozenset(walk.strides), (), step.location, walk)
