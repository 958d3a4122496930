"""Ops that go along an axis, with the accumulators that they carry round a loop over it."""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tiling.blocking import arithmetic, indexing, layout
from pypto.tiling.blocking.arithmetic import apply
from pypto.tiling.blocking.layout import Block
from pypto.tiling.blocking.placement import Moment, Work
from pypto.tiling.blocking.recorder import MomentRecorder
from pypto.tiling.blocking.regions import Nest


class Accumulators:
    def __init__(self, recorder: MomentRecorder) -> None:
        self.recorder = recorder
        self.totals: dict[object, tuple[Block, Block]] = {}

    def compute(self, value: Value, work: Work, operands: list[Block]) -> Block:
        if value.op is ops.running_scan:
            return self._running_scan(ops.plain_form(value), work, operands[0])
        if isinstance(value.op, ops.RunningMax):
            return self._running_max(value, work, operands[0])
        return self._fold(value, work, operands)

    def _accumulate(
        self, loop: Nest, op: ops.Reduction, part: Block, factor: Block | None = None
    ) -> tuple[Block, Block]:
        """The total before and after `part`. Each is made once, however many values use it."""
        key = loop, op, part.data, part.extents, factor
        if key not in self.totals:
            label = part.data.hints.label if isinstance(part.data, Value) else self.recorder.stem
            box = part.box(layout.order_for(part.extents, [part]))
            total = replace(part, data=self.recorder.accumulator(loop, op, part.dtype, box, label))
            updated = apply(op.combine, apply(ops.mul, total, factor) if factor else total, part)
            self.recorder.carry(loop, total.value, updated.value)
            self.totals[key] = total, updated
        total, updated = self.totals[key]
        return total.within(part.region), updated.within(part.region)

    def _fold(self, value: Value, work: Work, operands: list[Block]) -> Block:
        axis, region, loop = ops.folded_axis(value), work.region, work.loop
        assert axis is not None
        op = value.attrs.get("plain", value.op)
        with self.recorder.at(Moment(loop, 0) if loop else work.moment, self.recorder.part):
            if op is ops.matmul:
                op, dtype = ops.sum, F32 if loop and value.dtype.is_float else value.dtype
                part = arithmetic.matmul(operands[:2], dtype, region)
            else:
                part = arithmetic.reduce(op, operands[0], axis, region)
            if not loop:
                return part
            factor = (
                operands[-1].within(region) if value.op is ops.rescaled and op is ops.sum else None
            )
            total, _ = self._accumulate(
                loop, op, layout.filled_out(part) if factor else part, factor
            )
        return arithmetic.cast(total, value.dtype)

    def _running_max(self, value: Value, work: Work, scores: Block) -> Block:
        assert work.loop is not None
        peak = arithmetic.reduce(ops.amax, scores, value.attrs["axis"], work.region)
        before, after = self._accumulate(work.loop, ops.amax, peak)
        # Until a row has met a finite score, subtracting its maximum would give NaN.
        shift = apply(ops.maximum, after, layout.constant(ops.LOWEST_FLOAT32, F32, work.region))
        before.value.name = before.value.name or f"{value.inputs[0].name or 'row'}_max"
        shift.value.name = "shift"
        if value.op is ops.running_max:
            return shift
        factor = apply(ops.exp, apply(ops.sub, before, shift))
        factor.value.name = "rescale"
        return factor

    def _running_scan(self, scan: Value, work: Work, operand: Block) -> Block:
        assert work.loop is not None and isinstance(scan.op, ops.Scan)
        reduction, operand = scan.op.reduction, layout.filled_out(operand)
        part = arithmetic.reduce(reduction, operand, scan.attrs["axis"], work.region)
        before, _ = self._accumulate(work.loop, reduction, part)
        return apply(reduction.combine, indexing.on_blocks(scan, [operand], work.region), before)
