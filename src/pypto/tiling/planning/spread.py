"""Deals the iterations of independent outer loops out to cores or core groups."""

from __future__ import annotations

from dataclasses import replace

from networkx.utils import UnionFind

from pypto.chips import Chip
from pypto.graph import ir, scalars
from pypto.tiling.planning import plan
from pypto.tiling.planning.dependence import separate_storages
from pypto.tiling.planning.guards import core_of, is_scalar, with_core
from pypto.tiling.planning.plan import Item, Team, Unit
from pypto.tiling.planning.split_stages import count_shares

_FEW_TASKS, _LONG_DEPTH = 4, 256
_BARRIER_TASKS = 2
"""A barrier of all cores takes about as long as so many tiles."""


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
            *preamble, inner = core_of(spread.body)
            if not isinstance(inner, plan.Repeat) or not is_independent(inner):
                return spread
            outside = with_core(spread.body, preamble)
            known_late = plan.variables_set_in([replace(spread, body=outside)])
            if scalars.variables_of(inner.trips) & known_late or not all(map(is_scalar, preamble)):
                return spread
            spread.loops.append((inner.index, inner.trips))
            spread.body = with_core(spread.body, preamble + inner.body)

    def visit(item: Item) -> list[Item]:
        if isinstance(item, plan.Fork):
            return [
                replace(item, if_true=visit_all(item.if_true), if_false=visit_all(item.if_false))
            ]
        if not isinstance(item, plan.Repeat) or not plan.stages_in(item.body):
            return [item]
        if item.is_parallel:
            return [plan.Spread([(item.index, item.trips)], _scope(item), item.body, item.location)]
        if is_independent(item):
            spreads = [nest(item)]
            if len(parts := _distributed(item)) > 1:
                apart = [*map(nest, parts)]
                is_deeper = any(len(x.loops) > len(spreads[0].loops) for x in apart)
                leaves_idle = scalars.at_least(_members(spreads[0], chip) // 2, spreads[0].tasks)
                spreads = apart if is_deeper or leaves_idle else spreads
            if any(_pays(spread, chip) for spread in spreads):
                return [*spreads]
        loop = replace(item, body=visit_all(item.body))
        if keeps_its_scalars(item) and _is_small(loop, chip):
            return [plan.Spread([], _scope(item), [item], item.location)]
        return [loop]

    def visit_all(items: list[Item]) -> list[Item]:
        return [new for item in items for new in visit(item)]

    return visit_all(body)


def _distributed(loop: plan.Repeat) -> list[plan.Repeat]:
    """A loop of its own for each part of the work that shares no memory with the others."""
    core, written = core_of(loop.body), plan.written_in(loop.body)
    reads = (x for x in plan.walk(loop.body) if isinstance(x, ir.ReadElement | ir.SetCell))
    if any(isinstance(x, ir.SetCell) or x.buffer.storage in written for x in reads):
        return [loop]
    parts: UnionFind[object] = UnionFind()
    work = [item for item in core if not is_scalar(item)]
    for item in work:
        effects = (effect for inner in plan.walk([item]) for effect in plan.effects_of(inner))
        parts.union(item, *(region.storage for region, _ in effects if region.storage in written))

    def belongs(item: Item, part: object) -> bool:
        if isinstance(item, ir.Declare):
            return parts[item.storage] is part
        return is_scalar(item) or parts[item] is part

    outer = plan.declared_in(with_core(loop.body, []))
    cores = (
        [x for x in core if belongs(x, part)] for part in dict.fromkeys(parts[x] for x in work)
    )
    return [loop] if outer else [replace(loop, body=with_core(loop.body, x)) for x in cores]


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


def _members(spread: plan.Spread, chip: Chip) -> int:
    return chip.cube_cores if spread.scope is Team.GROUP else chip.vector_cores


def _pays(spread: plan.Spread, chip: Chip) -> bool:
    """A few long iterations do better with each of their stages split over all cores."""
    members, trips = _members(spread, chip), spread.tasks
    if not isinstance(trips, int) or 2 * trips >= members or _waits_for_cube(spread.body, trips):
        return True
    tasks = _tasks_of_stages(spread.body, chip)
    most = trips * (1 + _BARRIER_TASKS * (len(tasks) > 1))
    return trips > 1 and all(scalars.at_least(most, n) for n in tasks)


def _waits_for_cube(body: list[Item], trips: int) -> bool:
    """Whether a trip is long products, which few cores could share, and work on their results."""
    stages = plan.stages_in(body)
    products = [x for x in stages if isinstance(x, plan.CubeStage)]

    def is_narrow(product: plan.CubeStage) -> bool:
        *batch, m, n = product.value.shape
        tiles = map(scalars.ceil_divide, (m, n), (product.tiles.m[1], product.tiles.n[1]))
        are_few = scalars.at_least(trips - 1, scalars.product([*batch, *tiles]))
        return are_few and scalars.at_least(product.k, _LONG_DEPTH)

    if not (products and all(map(is_narrow, products))):
        return False
    results = sum(scalars.product(x.value.shape) for x in products)
    return all(
        isinstance(x, plan.VectorStage)
        and scalars.at_least(results, scalars.product(axis.box for axis in x.axes))
        for x in stages
        if x not in products
    )
