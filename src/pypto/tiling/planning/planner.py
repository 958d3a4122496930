"""The steps from a graph to a plan."""

from __future__ import annotations

import math
from collections.abc import Iterator

from pypto.chips import Chip
from pypto.graph import ir
from pypto.tiling.planning import pinning, plan, vector_tiles
from pypto.tiling.planning.barriers import insert_barriers
from pypto.tiling.planning.cube_tiles import choose_cube_tiles
from pypto.tiling.planning.invariants import preload_invariants
from pypto.tiling.planning.overlap import overlap_trips
from pypto.tiling.planning.pipeline import pipeline_group
from pypto.tiling.planning.plan import Item, Team
from pypto.tiling.planning.relays import relay_crumbs
from pypto.tiling.planning.routine_tiles import choose_routine_tiles
from pypto.tiling.planning.split_stages import share_reductions
from pypto.tiling.planning.spread import spread_loops
from pypto.tiling.planning.stage_order import order_stages
from pypto.tiling.planning.staging import form_stages
from pypto.tiling.planning.vector_tiles import Footprint

# Of UB, for carried and invariant values. A routine's turn cannot shrink to fit what is left.
_PINNED_SHARE, _PINNED_SHARE_BESIDE_ROUTINES = 0.4, 0.36
_GRAIN, _SMALL, _MINOR = 256, 16 * 1024, 8


def make_plan(graph: ir.Graph, chip: Chip, footprint: Footprint) -> plan.Plan:
    """`graph` is legal and prepared."""
    body = form_stages(graph)
    notes = _choose_tiles(body, chip, footprint)
    body = spread_loops(body, chip)  # whether that pays depends on how many tiles there are

    def choose(stage: plan.VectorStage, cores: int = chip.vector_cores) -> None:
        vector_tiles.choose_vector_tiles(stage, cores, chip.ub, footprint)

    body = relay_crumbs(
        share_reductions(body, chip.vector_cores, choose), choose, chip.vector_cores
    )
    for group in _spreads(body, Team.GROUP):
        pipeline_group(group, plan.written_in(body), chip.cube_cores)
    body = order_stages(body)
    kept = _pin(body, chip, footprint)
    return plan.Plan(graph, insert_barriers(overlap_trips(body), set(kept), graph), kept, notes)


def fitting_hints(
    graph: ir.Graph, chip: Chip, footprint: Footprint
) -> dict[plan.VectorStage, tuple[int, ...] | None]:
    """For each stage whose tile shape the allocator cannot place, one that it can."""
    stages = _vector_stages(form_stages(graph))
    return {stage: vector_tiles.fitting_hint(stage, chip.ub, footprint) for stage in stages}


def _spreads(body: list[Item], *scopes: Team) -> list[plan.Spread]:
    return [x for x in plan.walk(body) if isinstance(x, plan.Spread) and x.scope in scopes]


def _vector_stages(body: list[Item]) -> list[plan.VectorStage]:
    return [item for item in plan.walk(body) if isinstance(item, plan.VectorStage)]


def _elements(stage: plan.VectorStage) -> int:
    return math.prod(axis.box if isinstance(axis.box, int) else axis.tile for axis in stage.axes)


def _outermost(body: list[Item]) -> Iterator[Item]:
    """The items that are in no loop."""
    for item in body:
        yield from (
            _outermost(item.if_true + item.if_false) if isinstance(item, plan.Fork) else [item]
        )


def _choose_tiles(body: list[Item], chip: Chip, footprint: Footprint) -> list[str]:
    loops = (item for item in plan.walk(body) if isinstance(item, plan.Repeat) and item.trips != 1)
    in_loops = {stage for loop in loops for stage in plan.stages_in(loop.body)}
    notes = []
    for stage in plan.stages_in(body):
        # In a loop, the other cores are likely to be busy with other iterations.
        groups = 1 if stage in in_loops else chip.cube_cores
        note = None
        if isinstance(stage, plan.VectorStage):
            note = vector_tiles.choose_vector_tiles(stage, 2 * groups, chip.ub, footprint)
        elif isinstance(stage, plan.CubeStage):
            note = choose_cube_tiles(stage, chip, groups)
        elif isinstance(stage, plan.RoutineStage):
            choose_routine_tiles(stage, 2 * groups)
        if note:
            where = stage.locations[-1]
            notes.append(f"{where.short}: {note}" if where else note)
    return list(dict.fromkeys(notes))


def _pin(body: list[Item], chip: Chip, footprint: Footprint) -> dict[ir.Storage, plan.Pinned]:
    """Gives part of UB to invariant and carried values, and fits the tiles in what is left."""
    copies = plan.copies_in(body)

    def split_stages() -> None:
        for group in _spreads(body, Team.GROUP):
            for stage in _vector_stages(group.body):
                pinning.split_between_pair(stage)

    def keep(budget: int) -> tuple[dict[ir.Storage, plan.Pinned], int]:
        kept, most = {}, 0
        for spread in _spreads(body, Team.GROUP, Team.CORE):
            taken, main = 0, max(_vector_stages(spread.body), key=_elements, default=None)
            spare = max(vector_tiles.spare(main, chip.ub, footprint), _SMALL) if main else budget
            for storage, layout in pinning.storages_to_keep(spread).items():
                size = layout.nbytes * copies.get(storage, 1) + _GRAIN
                # Smaller tiles for the main work would cost more than a minor value's trips to L2.
                is_minor = main and _MINOR * layout.count <= _elements(main)
                if taken + size <= (min(budget, spare) if is_minor else budget):
                    kept[storage], taken = layout, taken + size
            most = max(most, taken)
        return kept, most

    split_stages()
    has_routines = any(isinstance(stage, plan.RoutineStage) for stage in plan.stages_in(body))
    budget = int(chip.ub * (_PINNED_SHARE_BESIDE_ROUTINES if has_routines else _PINNED_SHARE))
    preloaded = preload_invariants(body, chip.vector_cores, budget)
    _, carried = keep(budget - preloaded)
    for stage in _vector_stages(body) if preloaded + carried else []:
        vector_tiles.fit(stage, chip.ub, preloaded + carried, footprint)
    for item in _outermost(body):
        vector_tiles.fit_together(_vector_stages([item]), chip.ub, preloaded + carried, footprint)
    # Smaller tiles may no longer divide the halves, or start on blocks.
    split_stages()
    return keep(carried)[0]
