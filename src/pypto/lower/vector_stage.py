"""Emits a vector stage: its tile loops, and for each tile the loads, the arithmetic and the stores.

When the reduced axis fits a tile, each tile is one turn. Otherwise the stage makes one pass along
that axis for each reduction that waits for another, and a last one for the results that have the
axis. A pass loads and computes afresh what it needs; values without the axis stay on chip.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.scalars import Scalar
from pypto.lower import copies, cpp, diagonals, pinned, reduce, vector
from pypto.lower.builder import Code
from pypto.lower.pointwise import POINT, Geometry, Held, Operand, Selector, Spanned, Splat
from pypto.lower.program import Global, Pipe, Tile
from pypto.lower.routines import lookups
from pypto.lower.tile_shape import TileShape, fixed_shape, tile_shape
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Axis, Step

_ATOMICS: dict[ops.Op, str] = {ops.add: "Add", ops.maximum: "Max", ops.minimum: "Min"}


@dataclass
class OnChip:
    """What stays in UB from one stage to the next."""

    homes: dict[ir.Storage, pinned.PinnedStorage] = field(default_factory=dict)
    preloaded: dict[Step, Operand] = field(default_factory=dict)


def emit_preload(code: Code, preload: plan.Preload, on_chip: OnChip) -> None:
    stage, wanted = preload.stage, preload.stage.preloaded
    axes = {axis for step in wanted for axis in step.axes}
    starts: dict[Axis, Scalar] = {axis: 0 for axis in stage.axes if axis in axes}
    tile = _Tile(code, stage, fixed_shape(stage), on_chip, starts)
    lasting = [tile.selector.new(step.name, step.dtype, tile.span(step.axes)) for step in wanted]
    with code.when(preload.condition, bool(wanted)), code.turn():
        tile.evaluate(plan.ancestors(stage, wanted), results=wanted)
        for at, (step, held) in enumerate(zip(wanted, lasting, strict=True)):
            source = tile.selector.stretch(tile.values[step], held.span)
            if held.span == POINT and step.dtype.size in (2, 4):
                source = replace(source, at=vector.spread(code, source.at, 8, 1))
                lasting[at] = replace(held, fills_block=True)
            vector.move(code, held.matrix.at, source.at, source.rows * source.pitch)
    on_chip.preloaded.update(zip(wanted, lasting, strict=True))


def emit_vector_stage(code: Code, stage: plan.VectorStage, on_chip: OnChip) -> None:
    for axis in stage.axes:
        code.named("valid", axis.extent)
    known = {step: on_chip.preloaded[step] for step in stage.preloaded}
    shape = tile_shape(code, stage, on_chip.homes)
    stage = diagonals.with_diagonals(stage, shape)
    with _tile_loops(code, stage, shape) as starts:
        reduced = stage.reduced
        if reduced and not (reduced.is_resident and reduced in (shape.rows, shape.columns)):
            _emit_passes(_Tile(code, stage, shape, on_chip, starts, known), reduced)
            return
        starts |= {reduced: 0} if reduced else {}
        tile = _Tile(code, stage, shape, on_chip, starts, known)
        with code.turn():
            tile.run([write.step for write in stage.writes], stage.writes)


@contextmanager
def _tile_loops(
    code: Code, stage: plan.VectorStage, shape: TileShape
) -> Iterator[dict[Axis, Scalar]]:
    """Yields where each of this core's tiles starts, along the parallel axes."""
    parallel = sorted(stage.parallel, key=lambda axis: (axis is stage.columns, axis is stage.rows))
    counts = {axis: stage.tiles_along(axis, shape.extent(axis)) for axis in parallel}
    firsts: dict[Axis, Scalar] = dict.fromkeys(parallel, 0)
    team = code.worker, code.workers
    if split := stage.split:
        each = scalars.divide(split.box, 2 * split.tile)
        firsts[split] = code.worker * each
        counts[split] = scalars.minimum(counts[split] - firsts[split], each)
        code.worker, code.workers = 0, 1
    with code.deal([*counts.values()], [_name(stage, axis) for axis in parallel]) as point:
        yield {
            axis: (firsts[axis] + at) * shape.extent(axis)
            for axis, at in zip(parallel, point, strict=True)
        }
    code.worker, code.workers = team


def _name(stage: plan.VectorStage, axis: Axis) -> str:
    return "row_tile" if axis is stage.rows else "column_tile" if axis is stage.columns else "outer"


def _emit_passes(outer: _Tile, axis: Axis) -> None:
    code, stage, level = outer.code, outer.stage, outer.stage.levels

    def one_pass(wanted: Sequence[Step], work: Callable[[_Tile], None]) -> None:
        needed = plan.ancestors(stage, wanted, known=outer.values)
        outer.evaluate([step for step in needed if axis not in step.axes])
        with code.loop("step", stage.tiles_along(axis)) as index:
            inner = replace(
                outer, starts=outer.starts | {axis: index * axis.tile}, values=dict(outer.values)
            )
            with code.turn():
                work(inner)

    for number in range(1, max(level.values()) + 1):
        totals = {
            step: outer.identity(step)
            for step in stage.steps
            if isinstance(step, plan.Reduce) and level[step] == number
        }
        one_pass([step.inputs[0] for step in totals], lambda tile: tile.accumulate(totals))  # noqa: B023
        outer.values.update(totals.items())
    along = [write for write in stage.writes if axis in write.walk.strides]
    if along:
        wanted = [write.step for write in along]
        one_pass(wanted, lambda tile: tile.run(wanted, along))
    if rest := [write for write in stage.writes if write not in along]:
        last = replace(outer, values=dict(outer.values))
        with code.turn():
            last.run([write.step for write in rest], rest)


@dataclass
class _Tile:
    """The values of a stage at one position. Those that it is handed are never overwritten."""

    code: Code
    stage: plan.VectorStage
    shape: TileShape
    on_chip: OnChip
    starts: dict[Axis, Scalar]
    values: dict[Step, Operand] = field(default_factory=dict)

    def __post_init__(self) -> None:
        shape = self.shape
        self.rows, self.columns = shape.rows, shape.columns
        self.readers_left: Counter[Tile] = Counter()
        rows, columns = self._in_use("rows", self.rows), self._in_use("columns", self.columns)
        geometry = Geometry(
            shape.most_rows,
            self.columns.tile if self.columns else 1,
            shape.grain,
            rows,
            columns,
            shape.full_rows,
            shape.packed_pitch(self.code, columns),
        )
        self.selector = Selector(self.code, geometry, self._is_spent)

    def _in_use(self, name: str, axis: Axis | None) -> Scalar:
        if axis is None or axis not in self.starts:
            return 1
        return scalars.maximum(self.code.named(name, self._count(axis, axis.extent)), 1)

    def _count(self, axis: Axis, extent: Scalar) -> Scalar:
        """How much of this tile lies below `extent`."""
        return scalars.clamp(extent - self.starts[axis], 0, self.shape.extent(axis))

    def span(self, axes: Container[Axis | None]) -> Spanned:
        return Spanned(self.rows in axes, self.columns in axes)

    def _is_spent(self, tile: Tile) -> bool:
        return self.readers_left.get(tile) == 0

    def run(self, wanted: Sequence[Step], writes: Sequence[plan.Write]) -> None:
        self.evaluate(plan.ancestors(self.stage, wanted, self.values), results=wanted)
        matrices = {}
        for write in writes:
            self.code.location = write.location
            span = self.span(write.walk.strides)
            matrices[write] = self.selector.stretch(self.values[write.step], span)
        for write, *others in self._interleaved(writes):
            self.code.location = write.location
            # Of the tiles that differ only along axes that the result lacks, the first writes it.
            lacking = (axis for axis in self.stage.parallel if axis not in write.walk.strides)
            with self.code.when(*(scalars.equal(self.starts[axis], 0) for axis in lacking)):
                if others:
                    sources = [matrices[x] for x in (write, *others)]
                    copies.store_interleaved(self.code, sources, self._patch(write.walk))
                else:
                    self._store(write, matrices[write])

    def _interleaved(self, writes: Sequence[plan.Write]) -> Iterator[list[plan.Write]]:
        """Groups the writes that fill a run together, as the two words of an int64 do."""
        left = list(writes)
        while left:
            group, patch = [left[0]], self._patch(left[0].walk)
            ways, is_plain = patch.column_stride, patch.at.storage not in self.on_chip.homes
            if is_plain and isinstance(ways, int) and 1 < ways <= copies.MOST_INTERLEAVED:
                by_patch = {self._patch(x.walk): x for x in left if not x.combine}
                wanted = [replace(patch, at=patch.at[number]) for number in range(ways)]
                if all(each in by_patch for each in wanted):
                    group = [by_patch[each] for each in wanted]
            left = [write for write in left if write not in group]
            yield group

    def _store(self, write: plan.Write, matrix: vector.Matrix) -> None:
        code, patch = self.code, self._patch(write.walk)
        if home := self.on_chip.homes.get(patch.at.storage):
            pinned.store(code, matrix, home, patch)
            return
        if write.combine:
            code.call(Pipe.S, f"SetAtomic{_ATOMICS[write.combine]}<{cpp.type_name(matrix.dtype)}>")
        copies.store(code, matrix, patch, write.margin)
        if write.combine:
            code.call(Pipe.S, "SetAtomicNone")

    def identity(self, step: plan.Reduce) -> Held:
        assert isinstance(step.value.op, ops.Reduction)
        self.code.location = step.location
        total = self.selector.new(step.name, step.dtype, self.span(step.axes))
        count = self.selector.geometry.count(total.span)
        vector.fill(self.code, total.matrix.at, step.value.op.identity(step.dtype), count)
        return total

    def accumulate(self, totals: dict[plan.Reduce, Held]) -> None:
        axis = self.stage.reduced
        assert axis
        inputs = [step.inputs[0] for step in totals]
        is_spanned = axis in (self.rows, self.columns)
        wanted: Sequence[Step] = [*totals] if is_spanned else inputs
        self.evaluate(plan.ancestors(self.stage, wanted, self.values), results=wanted)
        for (step, total), source in zip(totals.items(), wanted, strict=True):
            assert isinstance(step.value.op, ops.Reduction)
            self.code.location = step.location
            part = self.selector.stretch(self.values[source], total.span).at
            call, into = reduce.combiner(step.value.op), total.matrix.at
            with self.code.when(is_spanned or scalars.less(self.starts[axis], step.count)):
                count = self.selector.geometry.count(total.span)
                vector.apply(self.code, call, into, into, part, count=count)

    def evaluate(self, steps: Sequence[Step], results: Sequence[Step] | None = None) -> None:
        """All loads go first, so that they overlap the turn before. Without `results`, all are."""
        self.readers_left.clear()  # what an earlier call made is inherited, like the rest
        readers = Counter(x for step in steps for x in step.inputs)
        readers.update(steps if results is None else results)
        taking = {
            x: self._start_taking(x) for x in steps if isinstance(x, plan.Read) and x.walk.rows
        }
        for step in sorted(steps, key=lambda step: not self._is_load(step)):
            self.code.location = step.location
            inherited = set()
            for operand in (self.values[x] for x in step.inputs):
                if isinstance(operand, Held):
                    root = operand.matrix.at.tile.root
                    if root in self.readers_left:
                        self.readers_left[root] -= 1
                    else:
                        inherited.add(root)
            result = self.values[step] = taking[step]() if step in taking else self._evaluate(step)
            if isinstance(result, Held) and result.matrix.at.tile.root not in inherited:
                self.readers_left[result.matrix.at.tile.root] += readers[step]

    def _is_load(self, step: Step) -> bool:
        return isinstance(step, plan.Read) and step.walk.region.storage not in self.on_chip.homes

    def _start_taking(self, step: plan.Read) -> Callable[[], Operand]:
        assert step.walk.rows
        self.code.location = step.location
        result = self.selector.new(step.name, step.dtype, self.span(step.axes))
        take = lookups.start_taking(
            self.code, result.matrix, self._patch(step.walk), step.walk.rows
        )

        def finish() -> Operand:
            take()
            return result

        return finish

    def _evaluate(self, step: Step) -> Operand:
        span = self.span(step.axes)
        if isinstance(step, plan.Constant):
            return Splat(step.fill, step.dtype)
        if isinstance(step, plan.Compute):
            return self.selector.compute(
                step.name, step.value, [self.values[x] for x in step.inputs]
            )
        if isinstance(step, plan.Position):
            start = step.origin + sum(self.starts[axis] for axis in step.axes)
            if not (span.rows or span.columns):
                return Splat(start, step.dtype)
            _, pitch = self.selector.geometry.shape(span)
            return Held(
                vector.Matrix(vector.iota(self.code, step.name, pitch, start), 1, pitch), span
            )
        if isinstance(step, plan.Reduce):
            return self._reduce(step, span)
        if isinstance(step, diagonals.Diagonal):
            return self._hide(step, span)
        assert isinstance(step, plan.Read)
        result = self.selector.new(step.name, step.dtype, span)
        if home := self.on_chip.homes.get(step.walk.region.storage):
            pinned.load(self.code, result.matrix, home, self._patch(step.walk))
        else:
            copies.load(self.code, result.matrix, self._patch(step.walk))
        return result

    def _hide(self, step: diagonals.Diagonal, span: Spanned) -> Held:
        (data, fill), geometry = (self.values[x] for x in step.inputs), self.selector.geometry
        source = self.selector.stretch(data, span).at
        result = self.selector.new(step.name, step.dtype, span, over=[data])
        if result.matrix.at.tile.root is not source.tile.root:
            vector.move(self.code, result.matrix.at, source, geometry.count(span))
        assert self.columns
        edge = (
            step.edge + (self.starts[step.across] if step.across else 0) - self.starts[self.columns]
        )
        used, slope = (
            (geometry.rows_in(span), geometry.columns),
            step.across and step.across is self.rows,
        )
        block = self.selector.strided(fill, span).at.reinterpret(F32)
        diagonals.hide(
            self.code, result.matrix, block, used, edge, int(bool(slope)), step.hides_tail
        )
        return result

    def _reduce(self, step: plan.Reduce, span: Spanned) -> Held:
        axis, reduction = self.stage.reduced, step.value.op
        assert axis and isinstance(reduction, ops.Reduction)
        operand, source_span = self.values[step.inputs[0]], span | self.span([axis])
        source = self.selector.stretch(operand, source_span)
        result = self.selector.new(step.name, step.dtype, span)
        count, into = self._count(axis, step.count), result.matrix.at
        if axis is self.rows and span.columns:
            is_own = operand.span != source_span or self._is_spent(source.at.tile.root)
            reduce.reduce_rows(self.code, reduction, into, source, count, is_own)
        else:
            rows = self.selector.geometry.rows_in(source_span)
            reduce.reduce_columns(self.code, reduction, into, source, rows, count)
        return result

    def _patch(self, walk: plan.Walk) -> copies.Patch:
        offset = walk.offset + sum(self.starts[a] * stride for a, stride in walk.strides.items())
        inside = (
            scalars.less(self.starts[axis], extent)
            for axis, extent in walk.extents.items()
            if axis not in (self.rows, self.columns)
        )
        spans = [
            (self._count(axis, walk.extents[axis]), walk.strides[axis])
            for axis in (self.columns, self.rows)
            if axis and axis in walk.strides
        ]
        (columns, column_stride), (rows, row_stride), *_ = [*spans, (1, 0), (1, 0)]
        at = Global(walk.region.storage, walk.dtype, offset)
        present = scalars.logical_and(walk.present, *inside)
        return copies.Patch(at, columns, column_stride, rows, row_stride, present)
