"""Loads once, ahead of the loops, what every tile of a vector stage would load alike."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Item, Step, VectorStage

_GRAIN = 256


@dataclass
class _Level:
    """A place to preload at: just ahead of `item`, which changes `variables` and `storages`."""

    body: list[Item]
    item: Item
    variables: set[Var]
    storages: set[ir.Storage]
    trips: list[Scalar]


def preload_invariants(body: list[Item], cores: int, budget: int) -> int:
    """Edits `body`. Returns the bytes of UB taken, at most `budget`."""
    taken = 0

    def visit(block: list[Item], levels: list[_Level], in_loop: bool) -> None:
        nonlocal taken
        for item in list(block):
            if isinstance(item, VectorStage):
                alone = (
                    [] if in_loop or scalars.at_least(cores, item.tasks) else [_level(block, item)]
                )
                taken += _preload(item, levels or alone, budget - taken)
            is_loop = isinstance(item, plan.Repeat | plan.Spread | plan.Pipeline)
            is_loop &= not (isinstance(item, plan.Spread) and item.is_chain)
            inner = [*levels, _level(block, item)] if is_loop else []
            for nested in plan.bodies_of(item):
                visit(nested, inner, in_loop or is_loop)

    visit(body, [], in_loop=False)
    return taken


def _level(body: list[Item], item: Item) -> _Level:
    trips = [item.trips] if isinstance(item, plan.Repeat | plan.Pipeline) else []
    outer = item.tasks if isinstance(item, plan.Pipeline) else item
    if isinstance(outer, plan.Spread | plan.Tasks):
        trips = [count for _, count in outer.loops]
    return _Level(body, item, plan.variables_set_in([item]), plan.written_in([item]), trips)


def _preload(stage: VectorStage, levels: list[_Level], budget: int) -> int:
    for depth, level in enumerate(levels):
        trips = [count for inner in levels[depth:] for count in inner.trips]
        if scalars.variables_of(*trips) & level.variables or (trips and set(trips) == {1}):
            continue
        frontier = _frontier(stage, level)
        size = sum(_nbytes(step) for step in frontier)
        if frontier and size <= budget:
            stage.invariants = frontier
            # A loop that never runs must not read.
            runs = scalars.logical_and(*(scalars.greater(count, 0) for count in trips))
            level.body.insert(level.body.index(level.item), plan.Preload(stage, runs))
            return size
    return 0


def _frontier(stage: VectorStage, level: _Level) -> list[Step]:
    """The invariant values that the rest of the stage uses."""
    invariant: set[Step] = set()
    for step in stage.steps:
        needs = [axis.extent for axis in step.axes]
        if isinstance(step, plan.Read):
            walk = step.walk
            if walk.rows or walk.region.storage in level.storages:
                continue
            needs += [walk.offset, walk.present, *walk.strides.values(), *walk.extents.values()]
        elif isinstance(step, plan.Constant) and isinstance(step.fill, Expr):
            needs.append(step.fill)
        elif isinstance(step, plan.Reduce | plan.Position):
            continue
        is_fixed = not scalars.variables_of(*needs) & level.variables
        if is_fixed and stage.is_in_one_tile(step) and invariant.issuperset(step.inputs):
            invariant.add(step)
    used = {x for step in stage.steps if step not in invariant for x in step.inputs}
    used |= {write.step for write in stage.writes}
    return [
        step
        for step in stage.steps
        if step in invariant & used
        if any(isinstance(x, plan.Read) for x in plan.ancestors(stage, [step]))
    ]


def _nbytes(step: Step) -> int:
    """At most: rows are padded to 32 elements at most."""
    count = math.prod(math.ceil(axis.tile / 32) * 32 for axis in step.axes)
    return math.ceil(count * step.dtype.size / _GRAIN) * _GRAIN
