"""The passes from a graph over whole tensors to one with loops over blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from pypto.chips import Chip
from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Buffer, Graph, Shape, Storage, Value
from pypto.graph.rewriter import rewritten, without_dead_values
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.block_sizes import BlockSizes
from pypto.tiling.blocking.coverage import covered_failures
from pypto.tiling.blocking.emit import emit_blocks
from pypto.tiling.blocking.loops import CutLoop, CutStep, Straight, cut_at_loops, writes_early
from pypto.tiling.blocking.placement import Placement, place_blocks
from pypto.tiling.blocking.special_sizes import few_row_plans, resident_plans, short_extents
from pypto.tiling.blocking.tile_shapes import Retyping, TileChoice, choose_tile_shapes
from pypto.tiling.blocking.updates import redirect_stores, set_updates_apart
from pypto.tiling.passes import Watcher
from pypto.tiling.planning.vector_tiles import Footprint
from pypto.tiling.rewrites.decoded_operands import decode_once
from pypto.tiling.rewrites.degenerate_sizes import split_on_size
from pypto.tiling.rewrites.dynamic_axes import block_whole_axes
from pypto.tiling.rewrites.flatten import flatten
from pypto.tiling.rewrites.histograms import share_histograms
from pypto.tiling.rewrites.interleaved_operands import multiply_by_fields
from pypto.tiling.rewrites.long_products import products_in_range
from pypto.tiling.rewrites.long_scans import split_long_scans
from pypto.tiling.rewrites.lookups import rearrange_lookups, transpose_once
from pypto.tiling.rewrites.matmul_operands import direct_operands
from pypto.tiling.rewrites.matmul_rows import group_rows
from pypto.tiling.rewrites.mixed_products import products_in_bfloat16
from pypto.tiling.rewrites.narrow_joins import join_by_transposing
from pypto.tiling.rewrites.online_softmax import OnlineSoftmax
from pypto.tiling.rewrites.pages import read_pages_in_place
from pypto.tiling.rewrites.recomputed_scores import recompute_scores
from pypto.tiling.rewrites.shared_heads import share_repeated_operands
from pypto.tiling.rewrites.short_scatters import mask_short_scatters
from pypto.tiling.rewrites.simplify import simplify
from pypto.tiling.rewrites.softmax_precision import UNROUNDED, widen_softmax
from pypto.tiling.rewrites.sorting import reshape_sorts
from pypto.tiling.rewrites.split_products import split_products
from pypto.tiling.rewrites.split_reductions import split_reductions
from pypto.tiling.rewrites.tables import tables_in_memory
from pypto.tiling.rewrites.transposes import delay_transposes
from pypto.tiling.rewrites.unpacking import unpack_in_long_rows
from pypto.tiling.schedule import Schedule

_ROW_FITS = "A whole row fits one block, and is read once."
_FEW_ROWS = "One block holds all rows, so all cores share each product."


@dataclass
class Scheduled:
    graph: Graph
    """An output may have another shape than before, with the same elements."""
    relaxations: list[str] = field(default_factory=list)
    """The rewrites that round differently from the graph as it came."""
    choices: list[TileChoice] = field(default_factory=list)


class Scheduler:
    def __init__(self, schedule: Schedule, chip: Chip, watch: Watcher) -> None:
        self.schedule, self.chip, self.watch = schedule, chip, watch
        self.relaxations: list[str] = []
        self.buffers: dict[Storage, Buffer] = {}
        self.workspace: list[Storage] = []
        self.cells: dict[Storage, ir.Cell] = {}
        self.results: dict[Storage, DataType] = {}

    def run(self, graph: Graph, footprint: Footprint, variants: Sequence[Retyping]) -> Scheduled:
        stores = (x for x in graph.body if isinstance(x, ir.Store))
        self.results = {store.buffer.storage: store.value.dtype for store in stores}
        body, buffers = self._kernel(graph)
        parameters = {name: buffers[x.storage] for name, x in graph.parameters.items()}
        body = without_dead_values(body)
        failures = ir.failures_in(body)
        parameters |= {ir.status_name(parameters): ir.STATUS} if failures else {}
        blocked = Graph(graph.name, parameters, graph.extents, body, failures)
        choices = choose_tile_shapes(blocked, self.schedule, self.chip, footprint, variants)
        return Scheduled(self._after("blocking", blocked), self.relaxations, choices)

    def _kernel(self, graph: Graph) -> tuple[ir.Block, dict[Storage, Buffer]]:
        """No argument changes unless every check passes. To work in place, it checks first."""
        stores = [x for x in graph.body if isinstance(x, ir.Store)]
        updated = {store.buffer.storage for store in stores if store.is_update}
        if not updated or not writes_early(graph, updated):
            return self._sequence(graph, None)
        checks = without_dead_values([x for x in graph.body if x not in stores])
        trial, _ = self._sequence(replace(graph, body=checks), ())
        body, buffers = self._sequence(graph, updated)
        return (trial + _if_checks_pass(body) if ir.failures_in(trial) else body), buffers

    def _sequence(
        self, graph: Graph, carried: Collection[Storage] | None
    ) -> tuple[ir.Block, dict[Storage, Buffer]]:
        """Its block and outputs. It works on `carried` in place, and writes all else last."""
        parts = cut_at_loops(tables_in_memory(graph), carried or (), self.cells)
        body, buffers = list[ir.Statement](), dict[Storage, Buffer]()
        block = body
        for part in parts:
            if isinstance(part, Straight):
                is_last = carried is None and part is parts[-1]
                work, buffers, written = self._straight(part, is_last)
                is_guarded = is_last and written and ir.failures_in(body + work)
                block += work + (_if_checks_pass(written) if is_guarded else written)
                block += self._cell_updates(part.graph)
            elif isinstance(part, CutLoop):
                block += self._loop(part)
            else:
                block = self._step(part, block)
        return body, buffers

    def _loop(self, loop: CutLoop) -> ir.Block:
        body, (block, _) = loop.body, self._sequence(loop.trip, loop.carried)
        if body.trips == 1 and not any(body.index in ops.variables_in(x) for x in body.values):
            return block
        if proceed := self.cells[loop.proceed] if loop.proceed else None:
            # A trip that fails never comes to set it again.
            reads = (x for x in block if isinstance(x, ir.GetCell) and x.cell is proceed)
            block.insert(block.index(next(reads)) + 1, ir.SetCell(proceed, 0))
        blocks = ir.Blocks(body.trips, 1, 1, 1, waits=True, is_unrolled=False, name=body.index.name)
        return [ir.Loop(body.index, body.trips, block, loop.location, False, proceed, blocks)]

    def _step(self, part: CutStep, block: ir.Block) -> ir.Block:
        """Adds it to `block`, and gives the block that goes on after it."""
        step, memory = part.step, part.memory
        if isinstance(step, ops.Proviso):
            block += [ir.Check(step.condition, step.failure)] if step.failure else []
            block.append(branch := ir.Branch(step.condition, []))
            return branch.if_true
        assert memory
        if cell := self.cells.get(memory.storage):
            block.append(ir.GetCell(step.variable, cell))
        else:
            block.append(ir.ReadElement(step.variable, memory, (step.offset,), part.location))
        return block

    def _cell_updates(self, graph: Graph) -> ir.Block:
        stores = (x for x in graph.body if isinstance(x, ir.Store))
        cells = ((self.cells.get(x.buffer.storage), x.value) for x in stores)
        return [ir.SetCell(cell, value.attrs["fill"]) for cell, value in cells if cell]

    def _straight(
        self, part: Straight, waits_for_checks: bool
    ) -> tuple[ir.Block, dict[Storage, Buffer], ir.Block]:
        """Its work, the shapes of its outputs, and its writes to arguments or carried tensors."""
        self.workspace = list(part.locals)
        body = [
            x
            for x in part.graph.body
            if not (isinstance(x, ir.Store) and x.buffer.storage in self.cells)
        ]
        graph = replace(part.graph, body=without_dead_values(body))
        updates = set_updates_apart(
            graph, max((x.hints.module or 0 for x in graph.values), default=0)
        )
        rest = self._with_needed_checks(updates.rest)
        self.buffers = {buffer.storage: buffer for buffer in rest.parameters.values()}
        self.workspace += updates.staged
        for store in (x for x in rest.body if isinstance(x, ir.Store)):
            declared = self.buffers[store.buffer.storage]
            shape = _output_shape(store.value.shape, declared.shape)
            self.buffers[declared.storage] = replace(declared, shape=shape)
        buffers, body, written = dict(self.buffers), self._blocked(rest), list[ir.Statement]()
        for staged, write in () if waits_for_checks else updates.direct.items():
            if redirect_stores(body, staged, write):
                self.workspace.remove(staged)
                updates.writes[:] = [x for x in updates.writes if x is not write]
        for write in updates.writes:
            stores = (x for x in write.body if isinstance(x, ir.Store))
            self.buffers |= {store.buffer.storage: store.buffer for store in stores}
            written += self._blocked(write)
        return [*map(ir.Declare, self.workspace), *body], buffers, written

    def _after(self, name: str, graph: Graph) -> Graph:
        self.watch(name, graph)
        return graph

    def _with_needed_checks(self, graph: Graph) -> Graph:
        """The rewritten graph, less the checks of indices that a lookup makes anyway."""
        checks = [x for x in graph.body if isinstance(x, ir.Check)]
        rest, kept = [x for x in graph.body if not isinstance(x, ir.Check)], list[ir.Check]()
        while True:
            prepared = self._rewritten(replace(graph, body=without_dead_values([*rest, *kept])))
            made = covered_failures(prepared) | {check.failure for check in kept}
            if not (missing := [check for check in checks if check.failure not in made]):
                return prepared
            kept += missing

    def _rewritten(self, graph: Graph) -> Graph:
        schedule = self.schedule
        pinned = {name for tiling in schedule.modules for name in tiling.blocks}
        fixed = [axis for axis in graph.extents if axis.name in pinned]
        keeps_layout = any(tiling.vector_tile for tiling in schedule.modules)
        passes: list[tuple[str, Callable[[Graph], Graph]]] = [
            ("simplify", simplify),
            ("long products", products_in_range),
            ("unpacking", unpack_in_long_rows),
            ("lookups", rearrange_lookups),
        ]
        if any(value.op is ops.matmul for value in graph.values):
            passes += [
                ("fields", multiply_by_fields),
                ("pages", read_pages_in_place),
                ("shared heads", share_repeated_operands),
                ("matmul operands", direct_operands),
                ("matmul rows", partial(group_rows, fixed=fixed)),
                ("simplify", simplify),
            ]
        if not keeps_layout:
            passes += [("transposes", partial(delay_transposes, schedule=schedule))]
        passes += [
            ("output shapes", _without_last_reshapes),
            ("flatten", partial(flatten, fixed=fixed, keep_rows=keeps_layout)),
            ("long scans", partial(split_long_scans, schedule=schedule)),
            ("narrow joins", join_by_transposing),
            ("histograms", partial(share_histograms, cores=self.chip.vector_cores)),
            ("short scatters", partial(mask_short_scatters, schedule=schedule)),
            ("sorting", partial(reshape_sorts, schedule=schedule)),
            ("simplify", simplify),
        ]
        for name, run in passes:
            graph = self._after(name, run(graph))
        return graph

    def _blocked(self, graph: Graph) -> ir.Block:
        if not (versions := split_on_size(graph)):
            return self._plans(graph)
        condition, special, usual = versions
        body = self._plans(usual)
        placed = self._placed(special, {}, self.schedule)
        apart = emit_blocks(*placed, self.buffers, self.workspace)
        return _choice(
            condition, apart, body, "special", "The golden takes a shortcut at this size."
        )

    def _plans(self, graph: Graph) -> ir.Block:
        """The plan for any size, after any for rows that fit a block."""
        if not self.schedule.exact and (widened := widen_softmax(graph)) is not graph:
            graph = self._after("softmax precision", widened)
            self.relaxations.append(UNROUNDED)
        if (recomputing := recompute_scores(graph)) is not graph:
            graph = self._after("recomputed scores", recomputing)
        streamed = self._placed(graph, {}, self.schedule)
        plans = resident_plans(self.schedule, graph, streamed[1].root)
        body = emit_blocks(*streamed, self.buffers, self.workspace)
        if plans and not _is_split(streamed[0]):
            body = self._with_split_plan(graph, self.schedule.beyond(plans), body)
        for bounds in reversed(plans or few_row_plans(self.schedule, graph, streamed[1].root)):
            fits = scalars.logical_and(*(scalars.less_equal(*bound) for bound in bounds.items()))
            if fits != 0:
                placed = self._placed(graph, bounds, self.schedule)
                resident = emit_blocks(*placed, self.buffers, self.workspace)
                name = f"rows_of_{max(bounds.values())}" if plans else "few_rows"
                body = _choice(fits, resident, body, name, _ROW_FITS if plans else _FEW_ROWS)
        return body

    def _with_split_plan(self, graph: Graph, long_rows: Schedule, otherwise: ir.Block) -> ir.Block:
        """Where the listed long rows are too few for the cores, these share each row."""
        fewer = [x for x in graph.extents if long_rows.typical(x) < self.schedule.typical(x)]
        if not fewer or not _is_split((placed := self._placed(graph, {}, long_rows))[0]):
            return otherwise
        limits = {x: max(long_rows.typical(x), 2 * self.chip.vector_cores) for x in fewer}
        are_few = scalars.logical_and(*(scalars.less_equal(*limit) for limit in limits.items()))
        split = emit_blocks(*placed, self.buffers, self.workspace)
        return _choice(are_few, split, otherwise, "shared", "Rows are few, so cores share each.")

    def _placed(
        self, graph: Graph, bounds: Mapping[Scalar, int], schedule: Schedule
    ) -> tuple[Graph, Placement]:
        bounds = {**bounds, **short_extents(schedule, graph)}
        sizes_for = partial(BlockSizes, schedule=schedule, chip=self.chip, bounds=bounds)
        online = OnlineSoftmax(schedule.exact, self.results, frozenset(bounds))
        graph = self._after("split reductions", split_reductions(graph, sizes_for))
        graph = decode_once(graph, sizes_for)
        graph = self._after("online softmax", online.apply(graph))
        graph = self._after("mixed products", products_in_bfloat16(graph))
        graph = self._after("split products", split_products(graph, sizes_for))
        graph = self._after("transposed tables", transpose_once(graph))
        graph = self._after("dynamic axes", block_whole_axes(graph, schedule, bounds))
        self.relaxations += online.relaxations
        return graph, place_blocks(graph, sizes_for(graph))


def _choice(
    condition: Scalar, plan: ir.Block, otherwise: ir.Block, name: str, why: str
) -> ir.Block:
    return plan if condition == 1 else [ir.Branch(condition, plan, otherwise, plan=(name, why))]


def _is_split(graph: Graph) -> bool:
    return any(value.op is ops.partials for value in graph.values)


def _without_last_reshapes(graph: Graph) -> Graph:
    """An output is handed over in the shape that suits the kernel."""

    def source(result: Value) -> Value:
        regroups = result.op is ops.reshape and ops.wide_extents(result.shape) != ops.wide_extents(
            result.inputs[0].shape
        )
        return result.inputs[0] if regroups else result

    body = [
        x if isinstance(x, Value) else ir.with_operands(x, [*map(source, ir.operands_of(x))])
        for x in graph.body
    ]
    return rewritten(replace(graph, body=body), lambda value: value)


def _output_shape(made: Shape, declared: Shape) -> Shape:
    return made if made == declared else ops.wide_extents(made) or (1,)


def _if_checks_pass(body: ir.Block) -> ir.Block:
    with Builder() as builder:
        builder.branch(scalars.equal(builder.read_element(ir.STATUS, (0,)), 0)).if_true = body
    return builder.body
