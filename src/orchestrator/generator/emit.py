"""Turns a schedule into a tree of loops and calls."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from orchestrator.generator import indexing
from orchestrator.generator.calls import Block, Calls, constant, layout_for
from orchestrator.generator.dataflow import Dataflow
from orchestrator.generator.memory import Memory, declaration, in_memory
from orchestrator.generator.program import (
    Body,
    Call,
    Constant,
    Loop,
    Move,
    OnFirstTrip,
    ReadElement,
    Step,
    Tensor,
)
from orchestrator.generator.regions import (
    UNIT,
    Region,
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
    row_at,
    running_max,
    running_scans,
    swept,
)
from orchestrator.generator.schedule import Moment, Schedule, Work
from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Storage, Value

READS, WRITES = -1, math.inf
"""Layer I's part of a moment comes before and after the modules' steps."""

FLOAT32_LOWEST = -3.4028234663852886e38
_NOUNS = {
    "amax": "max",
    "amin": "min",
    "matmul": "product",
    "mul": "product",
    "add": "sum",
    "sub": "difference",
    "div": "ratio",
    "expand_clone": "expanded",
    "reshape": "reshaped",
    "transpose": "t",
}
_SCANS: dict[ops.Op, ops.Scan] = {running: scan for scan, running in running_scans.items()}


def emit(
    flow: Dataflow,
    plan: Schedule,
    sources: Mapping[Storage, tuple[Tensor, int | None]],
    outputs: Sequence[Tensor],
    memory: Memory,
) -> Body:
    """`sources` gives the tensor that each load reads, and for a scalar its place in that."""
    emitter = Emitter(flow, plan, sources, outputs, memory)
    for value in flow.values:
        emitter.emit(value)
    return emitter.body(plan.root)


class Emitter:
    def __init__(
        self,
        flow: Dataflow,
        plan: Schedule,
        sources: Mapping[Storage, tuple[Tensor, int | None]],
        outputs: Sequence[Tensor],
        memory: Memory,
    ) -> None:
        self.flow, self.plan, self.sources = flow, plan, sources
        self.outputs, self.memory = outputs, memory
        self.stems = _stems(flow)
        self.calls = Calls(self._record)
        self.homes = {
            value: memory.declare(
                in_memory(f"{self.stems[value]}_workspace", value.shape, value.dtype)
            )
            for value in reversed(plan.stored)
        }
        self.blocks: dict[tuple[Value, Region], Block] = {}
        self.moments: dict[Moment, list[tuple[float, Call]]] = defaultdict(list)
        self.known: dict[object, Tensor] = {}
        self.producers: dict[Tensor, Call] = {}
        self.starts: dict[Scope, dict[Tensor, Tensor | Constant]] = defaultdict(dict)
        self.moves: dict[Scope, list[Move]] = defaultdict(list)
        self.totals: dict[object, tuple[Block, Block]] = {}
        self.waiting: set[Scope] = set()
        self.moment, self.part, self.stem = Moment(plan.root, 0), float(READS), ""

    def emit(self, value: Value) -> None:
        self.stem = self.stems[value]
        for work in self.plan.computed.get(value, ()):
            self.moment, self.part = work.moment, self.flow.module[value]
            if work.cut_from is None:
                block = self._compute(value, work)
            else:
                block = self.calls.cut(self.blocks[value, work.cut_from], work.region)
            self._keep(value, work, block)
        for work in self.plan.read.get(value, ()):
            self.moment, self.part = work.moment, READS
            if work.cut_from is None:
                block = self._read(value, work.region)
            else:
                self.part = self.flow.module[value]
                block = self.calls.cut(self.blocks[value, work.cut_from], work.region)
            self._keep(value, work, block)

    def body(self, scope: Scope) -> Body:
        body: Body = [
            ReadElement(
                x.variable,
                self.memory.alias(self._home(x.index, scope)[0], x.index.shape),
                x.offset,
            )
            for x in scope.lookups
        ]
        times = [moment.time for moment in self.moments if moment.scope is scope]
        for time in sorted({*times, *(loop.time for loop in scope.loops.values())}, reverse=True):
            recorded = sorted(self.moments.get(Moment(scope, time), ()), key=lambda x: x[0])
            for part, group in groupby(recorded, key=lambda x: x[0]):
                calls = [call for _, call in group]
                body += calls if part in (READS, WRITES) else [Step(int(part), calls)]
            for loop in scope.loops.values():
                if loop.time == time:
                    body += self._loop(loop)
        return body + list(self.moves[scope])

    def _loop(self, scope: Scope) -> Body:
        starts: Body = []
        for total, start in self.starts[scope].items():
            if isinstance(start, Constant):
                keywords = {} if total.valid == total.shape else {"valid_shape": total.valid}
                filled = replace(total, name="", fallback=f"{total.name}_start")
                starts.append(Call(filled, "full", (total.shape, start, total.dtype), keywords))
                start = filled
            starts.append(Move(total, start))
        before: Body = [declaration(total) for total in self.starts[scope]]
        body = self.body(scope)
        if starts and scalars.at_least(scope.trips, 1):
            body.insert(0, OnFirstTrip(scope, starts))
        else:
            before += starts
        return [*before, Loop(scope, body, scope in self.waiting)]

    def _record(self, call: Call) -> Tensor:
        assert call.result is not None
        args = tuple(map(_key, call.args))
        key = self.moment, self.part, call.function, args, tuple(call.keywords.items())
        if key not in self.known:
            call.result.fallback = _fallback(call, self.stem)
            self.known[key], self.producers[call.result] = call.result, call
            self.moments[self.moment].append((self.part, call))
        return self.known[key]

    def _keep(self, value: Value, work: Work, block: Block) -> None:
        self.blocks[value, work.region] = block
        if isinstance(block.data, Tensor) and not block.data.name:
            block.data.name = value.name
        for destination in work.destinations:
            place = destination.target
            target = self.outputs[place] if isinstance(place, int) else self.homes[place]
            self.moment, self.part = work.moment, self.flow.module[value]
            dense = Block(self.calls.dense(block), block.region, sizes(block.region))
            self.part = WRITES
            moved = zip(work.region, destination.offsets, strict=True)
            offsets = [span.offset + at for span, at in moved]
            # An output leaves out the axes that flattening has emptied.
            layout: list[int | None] = list(range(value.rank)) or [None]
            while len(layout) > len(target.shape):
                layout.remove(_unit_axis(self.flow, destination.target, layout))
            source = self.calls.arranged(dense, layout)
            if source is not dense.data:
                source.fallback = f"{dense.tensor.name or self.stem}_{len(layout)}d"
            args = source, tuple(0 if at is None else offsets[at] for at in layout), target
            self.moments[self.moment].append((WRITES, Call(None, "assemble", args)))

    def _home(self, value: Value, scope: Scope) -> tuple[Tensor, int | None, str]:
        """The tensor that holds a value's elements, a scalar's place in it, and a name."""
        source = value
        while source not in self.homes and source.op is ops.reshape:
            source = source.inputs[0]
        if source in self.homes:
            tensor, place = self.homes[source], None
        else:
            tensor, place = self.sources[source.attrs["buffer"].storage]
        if tensor in self.memory.locals:
            self.waiting.update(list(scope.outwards())[-1:])
        return tensor, place, value.name or source.name or self.stems[value]

    def _read(self, value: Value, region: Region) -> Block:
        tensor, place, name = self._home(value, self.moment.scope)
        if place is None:
            block = self.memory.view(self.calls, tensor, value.shape, region)
        else:
            block = self.memory.view(self.calls, tensor, tensor.shape, (UNIT, Span(place, 1, 1)))
            block = Block(block.data, region, sizes(region))
        block.tensor.name = block.tensor.name or name
        return block

    def _compute(self, value: Value, work: Work) -> Block:
        op, region, calls = value.op, work.region, self.calls
        operands = [
            self.blocks[operand, part]
            for operand, part in zip(value.inputs, work.operands, strict=True)
            if part is not None
        ]
        if op is ops.full:
            return constant(value.attrs["fill"], value.dtype, region)
        if op is ops.iota:
            return calls.iota(region)
        if op in (ops.view, ops.expand, row_at):
            return operands[0].within(region)
        if op is ops.permute:
            return calls.permute(operands[0], value.attrs["order"], region)
        if op is ops.reshape:
            return calls.reshape(operands[0], region)
        if op is ops.concat:
            return calls.concat(operands, value.attrs["axis"], region)
        if op is ops.cast:
            return calls.cast(
                operands[0], value.dtype, value.attrs["mode"], value.attrs["saturate"]
            )
        if op is ops.bitcast:
            return calls.bitcast(operands[0], value.dtype)
        if isinstance(op, ops.Elementwise) or op is ops.where:
            return calls.elementwise(op.name, [x.within(region) for x in operands], value.dtype)
        if op in (running_max, decay):
            return self._running_max(value, work, operands[0])
        if op in _SCANS:
            return self._running_scan(value, work, operands[0])
        if op is leaders:
            return self._leaders(value, work, *operands)
        if op is swept:
            return self._sweep(value, work, operands)
        if folded_axis(value) is not None:
            return self._fold(value, work, operands)
        if op in indexing.OPS:
            return indexing.apply(calls, op, value.attrs, operands, region, value.dtype)
        raise FeError(f"PyPTO has no way to write {op.name}", value.location)

    # Values that are carried round a loop

    def _total(self, loop: Scope, like: Block, start: Tensor | Constant, name: str) -> Block:
        """An accumulator for blocks like `like`, as it stands when a trip begins."""
        shape, valid = like.box(layout_for(like.extents, [like]))
        total = Tensor(shape, valid, like.dtype, name)
        self.starts[loop][total] = start
        return Block(total, like.region, like.extents)

    def _carry(self, loop: Scope, total: Block, updated: Block) -> None:
        tensor = self.calls.stretched(updated, total.extents, layout_for(total.extents, [total]))
        self.moves[loop].append(Move(total.tensor, tensor))

    def _accumulate(
        self, loop: Scope, op: ops.Reduction, part: Block, factor: Block | None = None
    ) -> tuple[Block, Block]:
        """The total before and after `part`. Each is made once, however many values use it."""
        key = loop, op, part.data, part.extents, factor
        if key not in self.totals:
            start = Constant(op.identity(part.dtype), part.dtype)
            total = before = self._total(loop, part, start, "")
            total.tensor.fallback = (
                part.tensor.fallback if isinstance(part.data, Tensor) else self.stem
            )
            if factor:
                before = self.calls.elementwise("mul", [total, factor], part.dtype)
            updated = self.calls.elementwise(op.combine.name, [before, part], part.dtype)
            self.moves[loop].append(Move(total.tensor, updated.tensor))
            self.totals[key] = total, updated
        total, updated = self.totals[key]
        return total.within(part.region), updated.within(part.region)

    def _fold(self, value: Value, work: Work, operands: list[Block]) -> Block:
        axis, region, loop = folded_axis(value), work.region, work.loop
        assert axis is not None
        if loop:
            self.moment = Moment(loop, 0)
        op = (
            value.op
            if isinstance(value.op, ops.Reduction)
            else value.attrs.get("reduction", ops.sum)
        )
        if is_contraction(value):
            dtype = F32 if loop and value.dtype.is_float else value.dtype
            part = self.calls.matmul(operands[0], operands[1], dtype, region, self.producers.get)
        else:
            part = self.calls.reduce(op.name, operands[0], axis, region)
        if not loop:
            return part
        factor = None
        if value.op is rescaled:
            factor = operands[-1].within(region)
            part = Block(self.calls.dense(part), region, sizes(region))
        total, _ = self._accumulate(loop, op, part, factor)
        self.moment = work.moment
        return self.calls.cast(total, value.dtype)

    def _running_max(self, value: Value, work: Work, scores: Block) -> Block:
        assert work.loop is not None
        axis, region, calls = value.attrs["axis"], work.region, self.calls
        peak = calls.reduce("amax", scores, axis, region)
        before, after = self._accumulate(work.loop, ops.amax, peak)
        # Until a row has met a finite score, subtracting its maximum would give NaN.
        shift = calls.elementwise("maximum", [after, constant(FLOAT32_LOWEST, F32, region)], F32)
        stem = self.stems[value.inputs[0]]
        before.tensor.name = before.tensor.name or f"{stem}_max"
        shift.tensor.name = "shift"
        if value.op is running_max:
            return shift
        factor = calls.elementwise("exp", [calls.elementwise("sub", [before, shift], F32)], F32)
        factor.tensor.name = "rescale"
        return factor

    def _running_scan(self, value: Value, work: Work, operand: Block) -> Block:
        assert work.loop is not None
        scan, axis, region = _SCANS[value.op], value.attrs["axis"], work.region
        dense = Block(self.calls.dense(operand), region, sizes(region))
        part = self.calls.reduce(scan.reduction.name, dense, axis, region)
        before, _ = self._accumulate(work.loop, scan.reduction, part)
        within = indexing.apply(self.calls, scan, value.attrs, [dense], region, value.dtype)
        return self.calls.elementwise(scan.reduction.combine.name, [within, before], value.dtype)

    def _leaders(self, value: Value, work: Work, rest: Block, first: Block) -> Block:
        axis, region, loop, calls = value.attrs["axis"], work.region, work.loop, self.calls
        assert loop is not None
        count = region[axis].size
        self.moment = Moment(work.moment.scope, loop.time)
        totals = []
        for start, name in ((first, "keys"), (indexing.places(calls, region, axis, 0), "places")):
            block = Block(calls.dense(start), region, sizes(region))
            tensor = calls.arranged(block, layout_for(block.extents, [block]))
            totals.append(self._total(loop, block, tensor, f"leading_{name}"))
        self.moment = Moment(loop, 0)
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
        self.moment = work.moment
        return totals[1]

    def _sweep(self, value: Value, work: Work, operands: list[Block]) -> Block:
        op, region, loop, calls = value.attrs["op"], work.region, work.loop, self.calls
        is_update = op in (ops.scatter, ops.index_update)
        result = operands[-1] if is_update else constant(0, value.dtype, region)
        if loop:
            self.moment = Moment(work.moment.scope, loop.time)
            start = calls.dense(result) if is_update else Constant(0, value.dtype)
            like = Block(start, region, sizes(region))
            if isinstance(start, Tensor):
                start = calls.arranged(like, layout_for(like.extents, [like]))
            total = result = self._total(loop, like, start, "")
            total.tensor.fallback = self.stem
            self.moment = Moment(loop, 0)
        if is_update:
            result = indexing.update_block(calls, op, value.attrs, result, *operands[:2])
        else:
            result = indexing.look_up_block(calls, op, value.attrs, result, *operands)
        if not loop:
            return result
        self._carry(loop, total, result)
        self.moment = work.moment
        return total


def _key(arg: object) -> object:
    if isinstance(arg, Call):
        return tuple(map(_key, arg.args))
    if isinstance(arg, Constant) and isinstance(arg.number, float):
        return arg.number.hex(), arg.dtype  # tells 0.0 from -0.0, and NaN equals itself
    return arg


def _fallback(call: Call, stem: str) -> str:
    """`x_f32` and `x_sum` say more than the name of what they go into."""
    assert call.result is not None
    named = call.operands[0].name if len(call.operands) == 1 else ""
    if call.function == "cast":
        is_narrowing = call.result.dtype.size < call.operands[0].dtype.size
        return f"{named or stem}_{'narrow' if is_narrowing else 'wide'}"
    return f"{named or stem}_{_NOUNS.get(call.function, call.function)}"


def _unit_axis(flow: Dataflow, target: int | Value, layout: Sequence[int | None]) -> int:
    shape = flow.outputs[target].shape if isinstance(target, int) else target.shape
    return next(at for at in layout if at is not None and shape[at] == 1)


def _stems(flow: Dataflow) -> dict[Value, str]:
    """For each value its own name, or that of a named value which it goes into."""
    stems: dict[Value, str] = {}
    for value in reversed(flow.values):
        stems[value] = value.name or stems.get(value, "result")
        for operand in value.inputs:
            stems[operand] = stems[value]
    return stems
