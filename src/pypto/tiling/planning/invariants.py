"""Loads once, ahead of the loops, what every tile of a vector stage would load alike."""

from __future__ import annotations

import math
from dataclasses import dataclass

from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Item, Step, VectorStage

_GRAIN = 256
_MANY, _MOST_FOR_A_TRIP = 4, 16 * 1024
"""The tiles, and the bytes, for which it pays to preload again in each trip of a core's loop."""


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

    def visit(block: list[Item], levels: list[_Level], in_loop: bool, team: plan.Team) -> None:
        nonlocal taken
        for item in list(block):
            if isinstance(item, VectorStage):
                own = [_level(block, item)]
                alone = [] if in_loop or scalars.at_least(cores, item.tasks) else own
                size = _preload(item, levels or alone, budget - taken)
                if not size and team is plan.Team.CORE and scalars.at_least(item.tasks, _MANY):
                    size = _preload(item, own, min(budget, _MOST_FOR_A_TRIP) - taken)
                taken += size
            is_loop = isinstance(item, plan.Repeat | plan.Spread | plan.Pipeline)
            is_loop &= not (isinstance(item, plan.Spread) and item.is_chain)
            inner = [*levels, _level(block, item)] if is_loop else []
            scope = item.scope if isinstance(item, plan.Spread) else team
            for nested in plan.bodies_of(item):
                visit(nested, inner, in_loop or is_loop, scope)

    visit(body, [], False, plan.Team.CHIP)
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
