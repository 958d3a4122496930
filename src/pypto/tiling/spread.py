"""Deals the iterations of independent outer loops out to cores or core groups."""

from __future__ import annotations

from dataclasses import replace

from pypto.chips import Chip
from pypto.graph import ir, scalars
from pypto.tiling import plan
from pypto.tiling.dependence import separate_storages
from pypto.tiling.plan import Item, Scope, Unit


def spread_loops(body: list[Item], chip: Chip) -> list[Item]:
    declarations: dict[ir.Cell, ir.SetCell] = {}
    for item in plan.walk(body):
        if isinstance(item, ir.SetCell):
            declarations.setdefault(item.cell, item)

    def is_independent(loop: plan.Repeat) -> bool:
        sets = [item for item in plan.walk(loop.body) if isinstance(item, ir.SetCell)]
        private = set(plan.declared_in(loop.body))
        return all(declarations[item.cell] in sets for item in sets) and all(
            separate or storage in private
            for storage, separate in separate_storages(loop.index, loop.body).items()
        )

    def nest(loop: plan.Repeat) -> plan.Spread:
        units = {stage.unit for stage in plan.stages_in(loop.body)}
        scope = Scope.GROUP if Unit.CUBE in units else Scope.CORE
        spread = plan.Spread([(loop.index, loop.trips)], scope, loop.body, loop.location)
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
        if is_independent(item) and _pays(spread := nest(item), chip):
            return spread
        return replace(item, body=[*map(visit, item.body)])

    return [*map(visit, body)]


def _pays(spread: plan.Spread, chip: Chip) -> bool:
    """A few long iterations do better with each of their stages split over all cores."""
    members = chip.cube_cores if spread.scope is Scope.GROUP else chip.vector_cores
    trips = spread.tasks
    if not isinstance(trips, int) or 2 * trips >= members:
        return True
    return trips > 1 and all(scalars.at_least(trips, s.tasks) for s in plan.stages_in(spread.body))
