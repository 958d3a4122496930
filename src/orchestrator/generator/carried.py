"""Ops that go along an axis, with the accumulators that they carry round a loop over it."""

from __future__ import annotations

from orchestrator.generator import indexing
from orchestrator.generator.layout import Block, constant, layout_for
from orchestrator.generator.program import (
    Constant,
    Move,
    Tensor,
)
from orchestrator.generator.recorder import Recorder
from orchestrator.generator.regions import (
    Scope,
    Span,
    folded_axis,
    is_contraction,
    sizes,
)
from orchestrator.generator.running import (
    decay,
    leaders,
    rescaled,
    running_max,
    running_scans,
    swept,
)
from orchestrator.generator.schedule import Moment, Work
from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value

FLOAT32_LOWEST = -3.4028234663852886e38
_SCANS: dict[ops.Op, ops.Scan] = {running: scan for scan, running in running_scans.items()}


class Carried:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder, self.calls = recorder, recorder.calls
        self.totals: dict[object, tuple[Block, Block]] = {}

    def compute(self, value: Value, work: Work, operands: list[Block]) -> Block:
        special = {
            running_max: self._running_max,
            decay: self._running_max,
            leaders: self._leaders,
            swept: self._sweep,
            **dict.fromkeys(_SCANS, self._running_scan),
        }
        return special.get(value.op, self._fold)(value, work, operands)

    def _total(self, loop: Scope, like: Block, start: Tensor | Constant, name: str) -> Block:
        """An accumulator for blocks like `like`, as it stands when a trip begins."""
        shape, valid = like.box(layout_for(like.extents, [like]))
        total = Tensor(shape, valid, like.dtype, name)
        self.recorder.starts[loop][total] = start
        return Block(total, like.region, like.extents)

    def _carry(self, loop: Scope, total: Block, updated: Block) -> None:
        tensor = self.calls.stretched(updated, total.extents, layout_for(total.extents, [total]))
        self.recorder.moves[loop].append(Move(total.tensor, tensor))

    def _accumulate(
        self, loop: Scope, op: ops.Reduction, part: Block, factor: Block | None = None
    ) -> tuple[Block, Block]:
        """The total before and after `part`. Each is made once, however many values use it."""
        key = loop, op, part.data, part.extents, factor
        if key not in self.totals:
            start = Constant(op.identity(part.dtype), part.dtype)
            total = before = self._total(loop, part, start, "")
            total.tensor.fallback = (
                part.tensor.fallback if isinstance(part.data, Tensor) else self.recorder.stem
            )
            if factor:
                before = self.calls.elementwise("mul", [total, factor], part.dtype)
            updated = self.calls.elementwise(op.combine.name, [before, part], part.dtype)
            self.recorder.moves[loop].append(Move(total.tensor, updated.tensor))
            self.totals[key] = total, updated
        total, updated = self.totals[key]
        return total.within(part.region), updated.within(part.region)

    def _fold(self, value: Value, work: Work, operands: list[Block]) -> Block:
        axis, region, loop = folded_axis(value), work.region, work.loop
        assert axis is not None
        if loop:
            self.recorder.moment = Moment(loop, 0)
        op = value.op if isinstance(value.op, ops.Reduction) else None
        op = op or value.attrs.get("reduction", ops.sum)
        if is_contraction(value):
            dtype = F32 if loop and value.dtype.is_float else value.dtype
            part = self.calls.matmul(
                operands[0], operands[1], dtype, region, self.recorder.producers.get
            )
        else:
            part = self.calls.reduce(op.name, operands[0], axis, region)
        if not loop:
            return part
        factor = None
        if value.op is rescaled:
            factor = operands[-1].within(region)
            part = Block(self.calls.dense(part), region, sizes(region))
        total, _ = self._accumulate(loop, op, part, factor)
        self.recorder.moment = work.moment
        return self.calls.cast(total, value.dtype)

    def _running_max(self, value: Value, work: Work, operands: list[Block]) -> Block:
        assert work.loop is not None
        axis, region, calls = value.attrs["axis"], work.region, self.calls
        peak = calls.reduce("amax", operands[0], axis, region)
        before, after = self._accumulate(work.loop, ops.amax, peak)
        # Until a row has met a finite score, subtracting its maximum would give NaN.
        shift = calls.elementwise("maximum", [after, constant(FLOAT32_LOWEST, F32, region)], F32)
        stem = value.inputs[0].name or "row"
        before.tensor.name = before.tensor.name or f"{stem}_max"
        shift.tensor.name = "shift"
        if value.op is running_max:
            return shift
        factor = calls.elementwise("exp", [calls.elementwise("sub", [before, shift], F32)], F32)
        factor.tensor.name = "rescale"
        return factor

    def _running_scan(self, value: Value, work: Work, operands: list[Block]) -> Block:
        assert work.loop is not None
        scan, axis, region = _SCANS[value.op], value.attrs["axis"], work.region
        dense = Block(self.calls.dense(operands[0]), region, sizes(region))
        part = self.calls.reduce(scan.reduction.name, dense, axis, region)
        before, _ = self._accumulate(work.loop, scan.reduction, part)
        within = indexing.apply(self.calls, scan, value.attrs, [dense], region, value.dtype)
        return self.calls.elementwise(scan.reduction.combine.name, [within, before], value.dtype)

    def _leaders(self, value: Value, work: Work, operands: list[Block]) -> Block:
        rest, first = operands
        axis, region, loop, calls = value.attrs["axis"], work.region, work.loop, self.calls
        assert loop is not None
        count = region[axis].size
        self.recorder.moment = Moment(work.moment.scope, loop.time)
        totals = []
        for start, name in ((first, "keys"), (indexing.places(calls, region, axis, 0), "places")):
            block = Block(calls.dense(start), region, sizes(region))
            tensor = calls.arranged(block, layout_for(block.extents, [block]))
            totals.append(self._total(loop, block, tensor, f"leading_{name}"))
        self.recorder.moment = Moment(loop, 0)
        challengers = rest, indexing.places(calls, rest.region, axis, count)
        span = Span(0, count + loop.block, count + loop.span.valid)
        both = (*region[:axis], span, *region[axis + 1 :])
        joined = [calls.concat(pair, axis, both) for pair in zip(totals, challengers, strict=True)]
        order = indexing.apply(calls, ops.argsort, value.attrs, joined[:1], region, value.dtype)
        for total, block in zip(totals, joined, strict=True):
            best = indexing.apply(
                calls, ops.gather, value.attrs, [block, order], region, block.dtype
            )
            self._carry(loop, total, best)
        self.recorder.moment = work.moment
        return totals[1]

    def _sweep(self, value: Value, work: Work, operands: list[Block]) -> Block:
        op, region, loop, calls = value.attrs["op"], work.region, work.loop, self.calls
        is_update = op in (ops.scatter, ops.index_update)
        result = operands[-1] if is_update else constant(0, value.dtype, region)
        if loop:
            self.recorder.moment = Moment(work.moment.scope, loop.time)
            start = calls.dense(result) if is_update else Constant(0, value.dtype)
            like = Block(start, region, sizes(region))
            if isinstance(start, Tensor):
                start = calls.arranged(like, layout_for(like.extents, [like]))
            total = result = self._total(loop, like, start, "")
            total.tensor.fallback = self.recorder.stem
            self.recorder.moment = Moment(loop, 0)
        if is_update:
            result = indexing.update_block(calls, op, value.attrs, result, *operands[:2])
        else:
            result = indexing.look_up_block(calls, op, value.attrs, result, *operands)
        if not loop:
            return result
        self._carry(loop, total, result)
        self.recorder.moment = work.moment
        return total
