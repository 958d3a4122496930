"""Turns a schedule into a tree of loops and calls."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from orchestrator.generator import indexing
from orchestrator.generator.carried import Carried
from orchestrator.generator.dataflow import Dataflow
from orchestrator.generator.layout import Block, constant
from orchestrator.generator.memory import Memory, in_memory
from orchestrator.generator.program import (
    Body,
    Call,
    ReadElement,
    Tensor,
    check,
)
from orchestrator.generator.recorder import READS, RESHAPES, WRITES, Recorder
from orchestrator.generator.regions import (
    UNIT,
    Region,
    Scope,
    Span,
    folded_axis,
    sizes,
)
from orchestrator.generator.running import (
    LoopOp,
    element_at,
    row_at,
    set_aside,
)
from orchestrator.generator.schedule import Schedule, Work
from orchestrator.sliding import slide
from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.ir import Failure, Storage, Value


def emit(
    flow: Dataflow,
    plan: Schedule,
    sources: Mapping[Storage, tuple[Tensor, int | None]],
    outputs: Sequence[Tensor | Failure],
    memory: Memory,
) -> Body:
    """`sources` gives the tensor that each load reads, and for a scalar its place in that.

    An output that goes to a failure is a condition to check.
    """
    emitter = Emitter(flow, plan, sources, outputs, memory)
    for value in flow.values:
        emitter.emit(value)
    return emitter.body()


class Emitter:
    def __init__(
        self,
        flow: Dataflow,
        plan: Schedule,
        sources: Mapping[Storage, tuple[Tensor, int | None]],
        outputs: Sequence[Tensor | Failure],
        memory: Memory,
    ) -> None:
        self.flow, self.plan, self.sources = flow, plan, sources
        self.outputs, self.memory = outputs, memory
        self.stems = _stems(flow)
        self.recorder = Recorder(plan.root)
        self.calls, self.carried = self.recorder.calls, Carried(self.recorder)
        self.homes = {
            value: memory.declare(
                in_memory(f"{self.stems[value]}_workspace", value.shape, value.dtype)
            )
            for value in reversed(plan.stored)
        }
        self.blocks: dict[tuple[Value, Region], Block] = {}

    def emit(self, value: Value) -> None:
        self.recorder.stem = self.stems[value]
        if value in self.plan.recurrences:
            self._recur(value)
        for work in self.plan.computed.get(value, ()):
            self.recorder.moment, self.recorder.part = work.moment, self.flow.module[value]
            if work.cut_from is None:
                block = self._compute(value, work)
            else:
                block = self.calls.cut(self.blocks[value, work.cut_from], work.region)
            self._keep(value, work, block)
        for work in self.plan.read.get(value, ()):
            self.recorder.moment, self.recorder.part = work.moment, READS
            if work.cut_from is None:
                block = self._read(value, work.region)
            else:
                self.recorder.part = self.flow.module[value]
                block = self.calls.cut(self.blocks[value, work.cut_from], work.region)
            self._keep(value, work, block)

    def body(self) -> Body:
        pending = [self.plan.root]
        while pending:
            scope = pending.pop()
            pending += scope.loops.values()
            for lookup in scope.lookups:
                flat = (scalars.product(lookup.index.shape),)
                vector = self.memory.alias(self._home(lookup.index, scope)[0], flat)
                self.recorder.reads[scope].append(
                    ReadElement(lookup.variable, vector, lookup.offset)
                )
                if lookup.failure:
                    is_inside = scalars.logical_and(
                        scalars.greater_equal(lookup.position, 0),
                        scalars.less(lookup.position, lookup.extent),
                    )
                    self.recorder.reads[scope].append(check(is_inside, lookup.failure))
        return self.recorder.body(self.plan.root)

    def _recur(self, value: Value) -> None:
        loop, step, plan = self.plan.recurrences[value]
        loads = value.attrs["update"].loads
        sources = {
            load.attrs["buffer"].storage: self._home(whole, loop)[:2]
            for load, whole in zip(loads, (value, *value.inputs[1:]), strict=True)
        }
        history = self.memory.alias(self.homes[value], loads[0].shape)
        self.recorder.inserted[loop] += emit(step, plan, sources, [history], self.memory)

    def _keep(self, value: Value, work: Work, block: Block) -> None:
        self.blocks[value, work.region] = block
        if isinstance(block.data, Tensor) and value.name:
            # The name of a part says more than that of its whole.
            block.data.name = value.name if value.op is ops.view else block.data.name or value.name
        for destination in work.destinations:
            place = destination.target
            target = self.outputs[place] if isinstance(place, int) else self.homes[place]
            if place in self.plan.filled and value.op is not ops.full:
                self.recorder.waiting.update(list(work.moment.scope.outwards())[-1:])
            self.recorder.moment, self.recorder.part = work.moment, self.flow.module[value]
            dense = Block(self.calls.dense(block), block.region, sizes(block.region))
            if isinstance(target, Failure):
                dense.tensor.fallback, self.recorder.part = "holds", WRITES
                self.recorder.append(check(dense.tensor, target))
                continue
            self.recorder.part = RESHAPES
            moved = zip(work.region, destination.offsets, strict=True)
            offsets = [span.offset + at for span, at in moved]
            # An output leaves out the axes that flattening has emptied.
            layout: list[int | None] = list(range(value.rank)) or [None]
            while len(layout) > len(target.shape):
                layout.remove(_unit_axis(self.flow, destination.target, layout))
            source = self.calls.arranged(dense, layout)
            if source is not dense.data:
                source.fallback = f"{dense.tensor.name or self.recorder.stem}_{len(layout)}d"
            args = source, tuple(0 if at is None else offsets[at] for at in layout), target
            self.recorder.part = WRITES
            self.recorder.append(Call(None, "assemble", args))

    def _home(self, value: Value, scope: Scope) -> tuple[Tensor, int | None, str]:
        """The tensor that holds a value's elements, a scalar's place in it, and a name."""
        source = value
        while source not in self.homes and source.op in (ops.reshape, set_aside):
            source = source.inputs[0]
        if source in self.homes:
            tensor, place = self.homes[source], None
        else:
            tensor, place = self.sources[source.attrs["buffer"].storage]
        if tensor in self.memory.locals:
            self.recorder.waiting.update(list(scope.outwards())[-1:])
        return tensor, place, value.name or source.name or self.stems[value]

    def _read(self, value: Value, region: Region) -> Block:
        tensor, place, name = self._home(value, self.recorder.moment.scope)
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
        if op in (ops.view, ops.expand, row_at, element_at):
            return operands[0].within(region)
        if op is ops.permute:
            return calls.permute(operands[0], value.attrs["order"], region)
        if op in (ops.reshape, slide):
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
        if isinstance(op, LoopOp) or folded_axis(value) is not None:
            return self.carried.compute(value, work, operands)
        if op in indexing.OPS:
            return indexing.apply(calls, op, value.attrs, operands, region, value.dtype)
        raise FeError(f"PyPTO has no way to write {op.name}", value.location)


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
