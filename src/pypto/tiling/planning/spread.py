"""Deals the iterations of independent outer loops out to cores or core groups."""

from __future__ import annotations

from dataclasses import replace

from pypto.chips import Chip
from pypto.graph import ir, scalars
from pypto.tiling.planning import plan
from pypto.tiling.planning.dependence import separate_storages
from pypto.tiling.planning.plan import Item, Team, Unit
from pypto.tiling.planning.split_stages import count_shares

_FEW_TASKS = 4


def spread_loops(body: list[Item], chip: Chip) -> list[Item]:
    declarations: dict[ir.Cell, ir.SetCell] = {}
    for item in plan.walk(body):
        if isinstance(item, ir.SetCell):
            declarations.setdefault(item.cell, item)

    def keeps_its_scalars(loop: plan.Repeat) -> bool:
        sets = [item for item in plan.walk(loop.body) if isinstance(item, ir.SetCell)]
        return all(declarations[item.cell] in sets for item in sets)

    def is_independent(loop: plan.Repeat) -> bool:
        private = set(plan.declared_in(loop.body))
        return keeps_its_scalars(loop) and all(
            separate or storage in private
            for storage, separate in separate_storages(loop.index, loop.body).items()
        )

    def nest(loop: plan.Repeat) -> plan.Spread:
        spread = plan.Spread([(loop.index, loop.trips)], _scope(loop), loop.body, loop.location)
        while True:
            *preamble, inner = spread.body
            if not isinstance(inner, plan.Repeat) or not is_independent(inner):
                return spread
            known_late = plan.variables_set_in([replace(spread, body=preamble)])
            if scalars.variables_of(inner.trips) & known_late or not all(
                isinstance(item, plan.ScalarItem) for item in preamble
            ):
                return spread
            spread.loops.append((inner.index, inner.trips))
            spread.body = preamble + inner.body

    def visit(item: Item) -> Item:
        if isinstance(item, plan.Fork):
            arms = [*map(visit, item.if_true)], [*map(visit, item.if_false)]
            return plan.Fork(item.condition, *arms, item.location)
        if not isinstance(item, plan.Repeat) or not plan.stages_in(item.body):
            return item
        if item.is_parallel:
            return plan.Spread([(item.index, item.trips)], _scope(item), item.body, item.location)
        if is_independent(item) and _pays(spread := nest(item), chip):
            return spread
        loop = replace(item, body=[*map(visit, item.body)])
        if keeps_its_scalars(item) and _is_small(loop, chip):
            return plan.Spread([], _scope(item), [item], item.location)
        return loop

    return [*map(visit, body)]


def _scope(loop: plan.Repeat) -> Team:
    units = {stage.unit for stage in plan.stages_in(loop.body)}
    return Team.GROUP if Unit.CUBE in units else Team.CORE


def _is_small(loop: plan.Repeat, chip: Chip) -> bool:
    """Whether one group, with its cheap barriers, would do as well as the whole chip."""
    spreads = (item for item in plan.walk(loop.body) if isinstance(item, plan.Spread))
    tasks = [*(spread.tasks for spread in spreads), *_tasks_of_stages(loop.body, chip)]
    return all(scalars.at_least(_FEW_TASKS, count) for count in tasks)


def _tasks_of_stages(body: list[Item], chip: Chip) -> list[scalars.Scalar]:
    """As many as each could have, given the whole chip."""
    return [x.tasks * count_shares(x, chip.vector_cores) for x in plan.stages_in(body)]


def _pays(spread: plan.Spread, chip: Chip) -> bool:
    """A few long iterations do better with each of their stages split over all cores."""
    members = chip.cube_cores if spread.scope is Team.GROUP else chip.vector_cores
    trips = spread.tasks
    if not isinstance(trips, int) or 2 * trips >= members:
        return True
    return trips > 1 and all(
        scalars.at_least(trips, n) for n in _tasks_of_stages(spread.body, chip)
    )
