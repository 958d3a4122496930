"""Cuts a graph at its loops, into straight-line graphs that hand tensors on through memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Buffer, Graph, Storage, Value
from pypto.graph.rewriter import without_dead_values
from pypto.source import Location
from pypto.tiling.blocking.memory import new_local


@dataclass
class CutLoop:
    before: Graph
    """Stores what the loop needs in memory."""
    body: ops.LoopBody
    memory: dict[Value, Buffer]
    """Where the sources lie that the prelude reads."""
    trip: Graph
    carried: set[Storage]
    location: Location | None


@dataclass
class CutGraph:
    loops: list[CutLoop]
    rest: Graph
    locals: list[Storage]


def cut_at_loops(graph: Graph, carried: Collection[Storage] = ()) -> CutGraph:
    """`graph` gives a new value to each of `carried`, so a loop may work on those in place."""
    cutter, results = _Cutter(graph, carried), defaultdict(list)
    for value in (value for value in graph.values if value.op is ops.loop):
        results[value.attrs["body"]].append(value)
    if not results:
        return CutGraph([], graph, [])
    loops = [cutter.cut(body, values) for body, values in results.items()]
    effects = [x for x in graph.body if not isinstance(x, Value) and not cutter.is_done(x)]
    return CutGraph(loops, cutter.straight(graph.values, effects, cutter.homes), cutter.locals)


class _Cutter:
    def __init__(self, graph: Graph, carried: Collection[Storage]) -> None:
        self.graph, self.carried = graph, carried
        self.homes: dict[Value, Buffer] = {}
        self.locals: list[Storage] = []
        self.stores: list[ir.Statement] = []
        self.readers: dict[Value, list[object]] = defaultdict(list)
        for statement in graph.body:
            body = statement.attrs.get("body") if isinstance(statement, Value) else None
            for at, operand in enumerate(ir.operands_of(statement)):
                self.readers[operand].append((body or statement, at))

    def cut(self, body: ops.LoopBody, results: Sequence[Value]) -> CutLoop:
        first, known, self.stores = results[0], dict(self.homes), []
        wanted = {x.attrs["carried"]: x for x in results if x.attrs["carried"] is not None}
        needed, operands = (
            body.needed_for(wanted),
            dict(zip(body.sources, first.inputs, strict=True)),
        )
        states = {
            body.sources[at]: self._state(first.inputs[at], body.carried[at].name)
            for at in body.carried
            if body.sources[at] in needed
        }
        reads = (step.tensor for step in body.prelude if isinstance(step, ops.ScalarRead))
        memory = {x: states.get(x) or self._in_memory(operands[x]) for x in reads}
        sunk: dict[Value, Value] = {}
        copies = {
            x: _load(operands[x], states[x]) if x in states else self._sunk(operands[x], sunk)
            for x in body.sources
            if x in needed
        }
        values = [*dict.fromkeys([*sunk.values(), *copies.values()])]
        for value in (value for value in body.values if value in needed):
            copies[value] = replace(value, inputs=tuple(copies[x] for x in value.inputs))
            values.append(copies[value])
        for value in values:
            value.hints = first.hints
        effects: ir.Block = [ir.Check(copies[value], failure) for value, failure in body.checks]
        for at, value in body.carried.items():
            if state := states.get(body.sources[at]):
                effects.append(replace(_store(copies[value], state), is_update=True))
        before = self.straight(self.graph.values, self.stores, known)
        self.homes |= {result: states[body.sources[at]] for at, result in wanted.items()}
        trip, carried = self.straight(values, effects, {}), {x.storage for x in states.values()}
        return CutLoop(before, body, memory, trip, carried, first.location)

    def straight(
        self,
        values: Iterable[Value],
        effects: Sequence[ir.Statement],
        homes: Mapping[Value, Buffer],
    ) -> Graph:
        copies: dict[Value, Value] = {}
        for x in values:
            inputs = tuple(copies[operand] for operand in x.inputs)
            copies[x] = _load(x, homes[x]) if x in homes else replace(x, inputs=inputs)
        effects = [ir.with_operands(x, [copies[y] for y in ir.operands_of(x)]) for x in effects]
        body = without_dead_values([*copies.values(), *effects])
        body.sort(key=lambda statement: bool(ir.operands_of(statement)))
        buffers = [x.attrs["buffer"] for x in body if isinstance(x, Value) and x.op is ops.load]
        buffers += [x.buffer for x in body if isinstance(x, ir.Store)]
        outer = {buffer.storage for buffer in self.graph.parameters.values()}
        own = {
            x.storage: replace(x, shape=x.shape or (1,)) for x in buffers if x.storage not in outer
        }
        named = {f"local {id(storage)}": buffer for storage, buffer in own.items()}
        return replace(self.graph, parameters=self.graph.parameters | named, body=body)

    def is_done(self, effect: ir.Statement) -> bool:
        """A loop makes its own checks, and has left in place what it worked on there."""
        (operand,) = ir.operands_of(effect)
        if isinstance(effect, ir.Store):
            return operand in self.homes and self.homes[operand].storage is effect.buffer.storage
        return operand.op is ops.loop and operand.attrs["carried"] is None

    def _state(self, initial: Value, name: str) -> Buffer:
        """The loop takes over memory whose old contents nothing else reads."""
        buffer = self.homes.get(initial) if initial.op is ops.loop else None
        if initial.op is ops.load and initial.attrs["buffer"].storage in self.carried:
            buffer = initial.attrs["buffer"]
        if buffer and len(set(self.readers[initial])) == 1:
            return buffer
        return self._stored(initial, name or initial.name or "state")

    def _stored(self, value: Value, name: str) -> Buffer:
        local = new_local(f"{name}_workspace", value.shape, value.dtype)
        self.locals.append(local.storage)
        self.stores.append(_store(value, local))
        return local

    def _in_memory(self, value: Value) -> Buffer:
        while value.op is ops.reshape and value not in self.homes:
            (value,) = value.inputs
        if value.op is ops.load:
            buffer: Buffer = value.attrs["buffer"]
            return buffer
        if value not in self.homes:
            self.homes[value] = self._stored(value, value.name or "operand")
        return self.homes[value]

    def _sunk(self, value: Value, sunk: dict[Value, Value]) -> Value:
        """A trip mostly takes a small part of a tensor, so it casts and rearranges only that."""
        if value not in sunk:
            is_plain = value.op is ops.reshape and _wide(value) == _wide(value.inputs[0])
            is_cheap = is_plain or value.op in (ops.cast, ops.view, ops.permute, ops.expand)
            if value not in self.homes and (is_cheap or not value.inputs):
                copy = replace(value, inputs=tuple(self._sunk(x, sunk) for x in value.inputs))
            else:
                copy = _load(value, self._in_memory(value))
            sunk[value] = copy
        return sunk[value]


def _wide(value: Value) -> list[scalars.Scalar]:
    return [extent for extent in value.shape if extent != 1]


def _load(like: Value, buffer: Buffer) -> Value:
    attrs = {"buffer": replace(buffer, shape=like.shape), "offsets": (0,) * like.rank}
    return replace(like, op=ops.load, inputs=(), attrs=attrs)


def _store(value: Value, buffer: Buffer) -> ir.Store:
    return ir.Store(value, replace(buffer, shape=value.shape), (0,) * value.rank)
