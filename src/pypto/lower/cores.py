"""Walks the plan once for each kind of core. Both repeat the scalar control flow that they need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from itertools import groupby

from pypto.chips import Chip
from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.lower import pinned, program, status
from pypto.lower.builder import Code, Cursor, Share
from pypto.lower.cube_stage import emit_cube_stage
from pypto.lower.program import ApiCall, Fence, Global, Pipe
from pypto.lower.routines import emit_routine
from pypto.lower.vector_stage import OnChip, emit_preload, emit_vector_stage
from pypto.tiling.planning import access, plan, streaming
from pypto.tiling.planning.describe import describe
from pypto.tiling.planning.overlap import work_in
from pypto.tiling.planning.plan import Item, Team, Unit
from pypto.tiling.planning.workspace import Layout

_STORE_PIPE = {Unit.VECTOR: Pipe.MTE3, Unit.CUBE: Pipe.FIX}
_FLAG_ID = {(Unit.VECTOR, Unit.CUBE): 0, (Unit.CUBE, Unit.VECTOR): 1, (Unit.VECTOR, Unit.VECTOR): 2}
# From here up, between each two phases of a pipeline: "data ready", then "buffer free".
_FIRST_PIPELINE_FLAG = 3


class SideBuilder:
    def __init__(self, kernel: plan.Plan, layout: Layout, chip: Chip, unit: Unit) -> None:
        self.kernel, self.layout, self.unit = kernel, layout, unit
        self.code = Code(chip, kernel.graph.failures)
        self.scope = Team.CHIP
        self.is_mixed = layout.vector_cores_per_block == 2
        self.core, self.blocks, self.half = Var("core", 0), Var("blocks", 1), Var("sub_block", 0, 1)
        self.workspace = dict(layout.offsets)
        self.written, self.copies = plan.written_in(kernel.body), plan.copies_in(kernel.body)
        self.on_chip = OnChip()
        self.whole_plans = {*_outside_loops(kernel.body)}
        """Branches whose arms run once at most, and need not pay for each other's tables."""
        self.dealt: dict[Item, ir.Cell] = {}
        self.stage_bodies: dict[plan.Stage, list[program.Statement]] = {}

    def build(self) -> program.Side:
        per_block = self.layout.vector_cores_per_block if self.unit is Unit.VECTOR else 1
        self.code.worker, self.code.workers = self.core, self.blocks * per_block
        self._keep_streams_out_of_l2()
        for _, items in groupby(self.kernel.body, lambda item: isinstance(item, plan.Barrier)):
            between_barriers = list(items)
            self.code.written = plan.written_in(between_barriers)
            self._block(between_barriers)
        status.report(self.code)
        builtins = {
            self.core: "GetBlockIdx()",
            self.blocks: "GetBlockNum()",
            self.half: "GetSubBlockIdx()",
        }
        return program.Side(
            self.unit, self.code.prologue + self.code.body, builtins, self.workspace
        )

    def _keep_streams_out_of_l2(self) -> None:
        graph, code = self.kernel.graph, self.code
        is_crowded = streaming.crowd_l2(graph, code.chip.l2)
        if self.unit is Unit.CUBE or is_crowded == 0:
            return
        streams = streaming.read_once(self.kernel.body)
        with code.when(is_crowded, bool(streams)):
            for storage, dtype in streams:
                at, mode = Global(storage, dtype, 0), "CacheMode::CACHE_MODE_DISABLE"
                code.add(ApiCall(Pipe.S, ".SetL2CacheHint", (at, mode), (), ()))

    def _matters(self, item: Item) -> bool:
        if isinstance(item, plan.Spread) and item.scope is Team.CORE:
            return self.unit is Unit.VECTOR
        return any(
            isinstance(inner, ir.SetCell)
            or (isinstance(inner, ir.Check) and self.unit is Unit.VECTOR)
            or (isinstance(inner, plan.Barrier) and self._takes_part_in(inner))
            or (isinstance(inner, plan.Stage) and inner.unit is self.unit)
            for inner in plan.walk([item])
        )

    def _takes_part_in(self, barrier: plan.Barrier) -> bool:
        return self.scope is Team.CHIP or self.unit in (barrier.source, barrier.target)

    def _block(self, body: list[Item]) -> None:
        code = self.code
        for item in body:
            if isinstance(item, ir.SetCell | ir.GetCell):
                code.add(item)
            elif isinstance(item, ir.ReadElement):
                self._read_element(item)
            elif isinstance(item, plan.Barrier):
                self._barrier(item)
            elif isinstance(item, ir.Declare):
                self._declare(item.storage)
            elif not self._matters(item):
                continue
            elif isinstance(item, ir.Check):
                assert not isinstance(item.condition, ir.Value), "legalisation made it a store"
                status.check(code, item.condition, item.failure)
            elif isinstance(item, plan.Pipeline):
                self._pipeline(item)
            elif isinstance(item, plan.Repeat):
                loop = program.For(item.index, 0, item.trips, 1, [], proceed=item.proceed)
                if item.overlaps is not None:
                    self._start_dealing(item)
                code.add(loop)
                with code.inside(loop.body):
                    self._block(item.body)
            elif isinstance(item, plan.Fork):
                for outcome in code.cases(item.condition):
                    with code.own_tables() if item in self.whole_plans else nullcontext():
                        self._block(item.if_true if outcome else item.if_false)
            elif isinstance(item, plan.Spread):
                self._spread(item)
            else:
                self._stage(item)

    def _start_dealing(self, loop: plan.Repeat) -> None:
        for item in filter(self._matters, work_in(loop.body)):
            if isinstance(item, plan.Spread | plan.CubeStage | plan.VectorStage):
                self.dealt[item] = ir.Cell("dealt")
                self.code.add(ir.SetCell(self.dealt[item], 0))

    def _next_in_turn(self, item: plan.Spread | plan.Stage) -> Scalar:
        """This core's place, if the first task goes to the core after that of the last one."""
        code, cell = self.code, self.dealt.get(item)
        first: Scalar = scalars.modulo(self.layout.tasks_before.get(item, 0), code.workers)
        if cell:
            code.add(ir.GetCell(first := Var("first_core", 0), cell))
            following = first + scalars.maximum(item.tasks, 0)
            code.add(ir.SetCell(cell, scalars.modulo(following, code.workers)))
        elif item not in self.layout.tasks_before:
            return code.worker
        turn = scalars.modulo(code.worker + code.workers - first, code.workers)
        return code.let("turn", turn, 0, code.workers - 1)

    def _declare(self, storage: ir.Storage) -> None:
        layout = self.kernel.kept.get(storage)
        if layout and self.unit is Unit.VECTOR:
            count = layout.nbytes // layout.dtype.size * self.copies.get(storage, 1)
            at = self.code.tile(f"{storage.name}_kept", layout.dtype, count)
            self.on_chip.homes[storage] = pinned.PinnedStorage(
                at, layout, self.code.worker * layout.count
            )

    def _pipeline(self, pipeline: plan.Pipeline) -> None:
        """Each of this side's phases runs two trips behind its one before."""
        code, index, trips = self.code, pipeline.index, pipeline.trips
        last = len(pipeline.phases) - 1
        own = [
            n
            for n, phase in enumerate(pipeline.phases)
            if plan.stages_in(phase)[0].unit is self.unit
        ]
        tasks = pipeline.tasks
        places = {number: self._first_place(tasks) for number in own}
        with code.loop("beat", trips + own[-1] - own[0]) as beat:
            for number in own:
                trip = beat - (number - own[0])
                before, after = (_FIRST_PIPELINE_FLAG + 2 * n for n in (number - 1, number))
                with code.when(scalars.greater_equal(trip, 0), scalars.less(trip, trips)):
                    code.add(program.Let(index.name, trip, index))
                    place = [cursor.get() for cursor in places[number]]
                    self._start_trip(pipeline, place)
                    if number > 0:
                        self._wait(before)
                    with code.when(number < last, scalars.greater_equal(index, 2)):
                        self._wait(after + 1)
                    self._block(pipeline.phases[number])
                    if number < last:
                        self._signal(after)
                    with code.when(number > 0, scalars.less(index + 2, trips)):
                        self._signal(before + 1)
                    if tasks and tasks.inner:
                        self._move_on(tasks.inner, places[number], place)

    def _first_place(self, tasks: plan.Tasks | None) -> list[Cursor]:
        """A phase's turn, and its trip of that task's inner loop."""
        return [Cursor(self.code, name, 0) for name in ("turn", "trip") if tasks and tasks.inner]

    def _move_on(self, inner: plan.InnerLoop, cursors: list[Cursor], place: list[Var]) -> None:
        self.code.add(ir.GetCell(count := Var("trips", 1), inner.count))
        goes_on = scalars.less(place[1] + 1, count)
        cursors[0].set(place[0] + 1 - goes_on)
        cursors[1].set((place[1] + 1) * goes_on)

    def _start_trip(self, pipeline: plan.Pipeline, place: list[Var]) -> None:
        tasks, turn = pipeline.tasks, place[0] if place else pipeline.index
        inner = tasks.inner if tasks else None
        for storage, count in pipeline.copies.items():
            layout = self.kernel.kept.get(storage)
            size = layout.nbytes if layout else self.layout.sizes[storage]
            beat = turn if inner and storage in inner.lasting else pipeline.index
            self.code.shifts[storage] = scalars.modulo(beat, count) * size
        if tasks:
            self._start_task(tasks, turn)
        if inner:
            self.code.add(program.Let(inner.index.name, place[1], inner.index))

    def _start_task(self, tasks: plan.Tasks, turn: Scalar) -> None:
        task = self.code.let("task", self.share.task(turn), 0, self.share.tasks - 1)
        self._set_indices(tasks.loops, self.code.point(task, *_grid(tasks.loops)))
        if tasks.inner:
            self.code.add(ir.SetCell(tasks.inner.count, 1))

    def _trips_of(self, tasks: plan.Tasks) -> Scalar:
        """Of the pipeline that runs this group's share."""
        code, turns = self.code, self.share.turns
        if not tasks.inner:
            return turns
        code.add(ir.SetCell(tasks.inner.count, 1))
        total = Cursor(code, "steps", 0)
        with code.loop("turn", code.named("turns", turns)) as turn:
            self._start_task(tasks, turn)
            self._block(tasks.inner.counting)
            code.add(ir.GetCell(count := Var("trips", 1), tasks.inner.count))
            total.set(total.get() + count)
        return total.get()

    def _stage(self, stage: plan.Stage) -> None:
        code = self.code
        code.add(program.Comment(f"Stage: {describe(stage)}"))
        first, worker = len(code.block), code.worker
        code.worker = self._next_in_turn(stage)
        code.deals_runs = self.scope is Team.CHIP and stage.unit is Unit.VECTOR
        if isinstance(stage, plan.VectorStage):
            code.double_buffer = stage.double_buffer
            emit_vector_stage(code, stage, self.on_chip)
        elif isinstance(stage, plan.Preload):
            emit_preload(code, stage, self.on_chip)
        elif isinstance(stage, plan.CubeStage):
            code.double_buffer = stage.value.hints.double_buffer
            emit_cube_stage(code, stage)
        else:
            code.location = stage.statement.location
            emit_routine(code, stage)
        code.double_buffer, code.worker = True, worker
        self.stage_bodies[stage] = code.block[first:]

    def _spread(self, spread: plan.Spread) -> None:
        code = self.code
        outer = code.worker, code.workers
        in_pairs = spread.scope is Team.GROUP and self.unit is Unit.VECTOR
        if in_pairs:
            code.worker, code.workers = (
                code.named("group", scalars.divide(self.core, 2)),
                self.blocks,
            )
        for storage in self.workspace.keys() & plan.declared_in(spread.body):
            self.workspace[storage] += code.worker * self.layout.slot_bytes[spread]
        code.worker = self._next_in_turn(spread)
        is_uneven = spread.is_uneven and spread not in self.dealt
        code.deals_runs = spread.scope is Team.CORE and not spread.is_steered
        with ExitStack() as trip:
            if pipeline := spread.pipeline:
                self.share = Share(code.worker, code.workers, spread.tasks, is_uneven)
                assert isinstance(pipeline.trips, Var) and pipeline.tasks
                trips = self._trips_of(pipeline.tasks)
                code.add(program.Let(pipeline.trips.name, trips, pipeline.trips))
                trip.enter_context(code.when(scalars.greater(pipeline.trips, 0)))
            else:
                point = trip.enter_context(code.deal(*_grid(spread.loops), is_uneven))
                self._set_indices(spread.loops, point)
            self.scope = spread.scope
            code.worker, code.workers = (self.half, 2) if in_pairs else (0, 1)
            self._block(spread.body)
        self.scope = Team.CHIP
        code.worker, code.workers = outer

    def _set_indices(self, loops: Sequence[tuple[Var, Scalar]], point: Sequence[Scalar]) -> None:
        for (index, _), value in zip(loops, point, strict=True):
            self.code.add(program.Let(index.name, value, index))

    def _read_element(self, read: ir.ReadElement) -> None:
        found = access.box_access(read.buffer, read.indices, (1,) * len(read.indices))
        at = Global(found.storage, found.dtype, found.offset)
        if found.storage in self.written or read.buffer is ir.STATUS:
            # The scalar unit's cache does not see what copies have written.
            self._scalar_call("DataCacheCleanAndInvalid", at)
        args = (at[-at.offset], at.offset)
        self.code.add(ApiCall(Pipe.S, ".GetValue", args, (at,), (), read.location, read.variable))

    def _barrier(self, barrier: plan.Barrier) -> None:
        code, own = self.code, _STORE_PIPE[self.unit]
        sends, receives = barrier.source is self.unit, barrier.target is self.unit
        if barrier.before_status_read:
            status.report(code)
        if self.scope is Team.CHIP:
            name = "SyncAll<false>" if self.is_mixed else "SyncAll"
            code.add(ApiCall(Pipe.S, name, (), (), (), drains=True))
        elif sends and receives and (self.scope is Team.CORE or self.unit is Unit.CUBE):
            for pipe in (Pipe.S,) if barrier.before_scalar_read else (Pipe.MTE2, own):
                code.add(Fence(pipe))
        elif sends or receives:
            flag = _FLAG_ID[barrier.source, barrier.target]
            mode = 1 if sends and receives else 2
            if sends:
                self._signal(flag, mode)
            if receives:
                self._wait(flag, mode)

    def _signal(self, flag: int, mode: int = 2) -> None:
        pipe = _STORE_PIPE[self.unit]
        self.code.add(Fence(pipe, reads_only=True))
        self._scalar_call(f"CrossCoreSetFlag<{mode}, PIPE_{pipe.name}>", flag)

    def _wait(self, flag: int, mode: int = 2) -> None:
        self._scalar_call("CrossCoreWaitFlag<1>" if mode == 1 else "CrossCoreWaitFlag", flag)

    def _scalar_call(self, name: str, argument: Global | Scalar) -> None:
        self.code.add(ApiCall(Pipe.S, name, (argument,), (), ()))


def _grid(loops: Sequence[tuple[Var, Scalar]]) -> tuple[list[Scalar], list[str]]:
    return [trips for _, trips in loops], [index.name for index, _ in loops]


def _outside_loops(body: list[Item]) -> Iterator[plan.Fork]:
    for fork in (x for x in body if isinstance(x, plan.Fork) and not isinstance(x.condition, int)):
        yield from (fork, *_outside_loops(fork.if_true + fork.if_false))
