"""The road from a graph to Ascend C."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pypto.chips import Chip
from pypto.compiled import CompiledKernel, StageSummary
from pypto.graph import ir, scalars
from pypto.graph.printer import format_graph
from pypto.lower import place
from pypto.lower.builder import Code
from pypto.lower.cores import SideBuilder
from pypto.lower.emit import emit_kernel, entry_name
from pypto.lower.program import Memory, Statement
from pypto.lower.sync import insert_sync
from pypto.lower.vector_stage import OnChip, emit_preload, emit_vector_stage
from pypto.tiling.blocking.tile_shapes import Retyping
from pypto.tiling.passes import Watcher, ready_to_plan, unwatched
from pypto.tiling.planning import describe, plan
from pypto.tiling.planning.plan import Unit
from pypto.tiling.planning.planner import make_plan
from pypto.tiling.planning.slots import Need
from pypto.tiling.planning.workspace import lay_out
from pypto.tiling.schedule import Schedule
from pypto.tiling.scheduler import Scheduled, Scheduler


def schedule_graph(
    graph: ir.Graph,
    schedule: Schedule,
    chip: Chip,
    variants: Sequence[Retyping] = (),
    watch: Watcher = unwatched,
) -> Scheduled:
    """From whole tensors to loops over blocks, whose tiles fit in each of the `variants` too."""
    return Scheduler(schedule, chip, watch).run(graph, partial(_footprint, chip=chip), variants)


def compile_graph(graph: ir.Graph, chip: Chip, watch: Watcher = unwatched) -> CompiledKernel:
    kernel = make_plan(ready_to_plan(graph, chip, watch), chip, partial(_footprint, chip=chip))
    layout = lay_out(kernel, chip)
    builders = [SideBuilder(kernel, layout, chip, unit) for unit in _units(kernel)]
    sides = []
    for builder in builders:
        side = builder.build()
        placement = place.place(side.body, chip)
        sides.append((insert_sync(side, placement), placement))  # hazards are between addresses

    bodies = {stage: body for builder in builders for stage, body in builder.stage_bodies.items()}
    stores = (x for x in ir.walk(graph.body) if isinstance(x, ir.Store | ir.StoreRows))
    written = {ir.STATUS.storage, *(store.buffer.storage for store in stores)}
    return CompiledKernel(
        name=graph.name,
        entry=entry_name(graph),
        platform=chip.name,
        source=emit_kernel(graph, sides, chip),
        extents=graph.extents,
        blocks=layout.blocks,
        workspace_bytes=layout.nbytes,
        written=tuple(buffer.storage in written for buffer in graph.parameters.values()),
        stages=tuple(_summary(s, bodies[s]) for s in plan.stages_in(kernel.body) if s in bodies),
        notes=tuple(kernel.notes),
        levels={"graph.txt": format_graph(graph), "plan.txt": describe.format_plan(kernel)},
        failures=graph.failures,
        requirements=tuple(
            (condition, meaning)
            for builder in builders
            for condition, meaning in builder.code.requirements.items()
            if scalars.variables_of(condition) <= set(graph.extents)
        ),
    )


def _footprint(stage: plan.VectorStage, chip: Chip) -> tuple[list[Need], int]:
    lookups = (walk.rows.lookup for walk in stage.walks if walk.rows)
    code, on_chip = Code(chip, ir.failures_in([*lookups])), OnChip()
    with code.inside([]):  # the planner has counted what is preloaded
        emit_preload(code, plan.Preload(stage, 1), on_chip)
    emit_vector_stage(code, stage, on_chip)
    packing = place.pack(code.body)
    return [*packing.needs(Memory.UB).values()], packing.resident(Memory.UB)


def _units(kernel: plan.Plan) -> Sequence[Unit]:
    """Cube cores cannot hold a barrier among themselves alone, nor report a check."""
    units = {stage.unit for stage in plan.stages_in(kernel.body)}
    if Unit.CUBE not in units:
        return [Unit.VECTOR]
    needs_pair = any(isinstance(item, plan.Barrier | ir.Check) for item in plan.walk(kernel.body))
    return [Unit.CUBE, Unit.VECTOR] if needs_pair or Unit.VECTOR in units else [Unit.CUBE]


def _summary(stage: plan.Stage, body: list[Statement]) -> StageSummary:
    packing = place.pack(body)
    sizes = {where.name: packing.largest_turn(where) + packing.resident(where) for where in Memory}
    memory = {name: size for name, size in sizes.items() if size}
    lines = tuple(dict.fromkeys(location.short for location in stage.locations if location))
    return StageSummary(
        stage.unit.value, describe.describe(stage), lines, describe.tile_of(stage), memory
    )
