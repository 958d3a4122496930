"""The steps from a graph to a plan."""

from __future__ import annotations

from collections.abc import Callable

from pypto.chips import Chip
from pypto.graph import ir
from pypto.tiling import plan
from pypto.tiling.barriers import insert_barriers
from pypto.tiling.cube_tiles import choose_cube_tiles
from pypto.tiling.legalise import legalise
from pypto.tiling.prepare import prepare
from pypto.tiling.routine_tiles import choose_routine_tiles
from pypto.tiling.spread import spread_loops
from pypto.tiling.staging import form_stages
from pypto.tiling.vector_tiles import choose_vector_tiles


def make_plan(graph: ir.Graph, chip: Chip, fill: Callable[[plan.VectorStage], float]) -> plan.Plan:
    """`fill` is the allocator's answer to how much of the available UB a stage takes."""
    graph = prepare(legalise(graph))
    body = form_stages(graph)
    in_loops = {
        stage
        for item in plan.walk(body)
        if isinstance(item, plan.Repeat) and item.trips != 1
        for stage in plan.stages_in(item.body)
    }
    notes = []
    for stage in plan.stages_in(body):
        # In a loop, the other cores are likely to be busy with other iterations.
        groups = 1 if stage in in_loops else chip.cube_cores
        note = None
        if isinstance(stage, plan.VectorStage):
            note = choose_vector_tiles(stage, 2 * groups, fill)
        elif isinstance(stage, plan.CubeStage):
            note = choose_cube_tiles(stage, chip, groups)
        else:
            choose_routine_tiles(stage, 2 * groups)
        if note:
            where = stage.locations[-1]
            notes.append(f"{where.short}: {note}" if where else note)
    # Whether spreading a loop pays depends on how many tiles its stages have.
    body = insert_barriers(spread_loops(body, chip))
    return plan.Plan(graph, body, list(dict.fromkeys(notes)))
