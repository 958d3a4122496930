"""Cuts a graph at its loops and steps, into straight-line graphs that meet in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Buffer, Graph, Storage, Value
from pypto.graph.rewriter import without_dead_values
from pypto.source import Location
from pypto.tiling.blocking.memory import new_local
from pypto.tiling.blocking.updates import unshaped

_REARRANGING = (ops.cast, ops.view, ops.permute, ops.expand)
_DEEPEST_REPEATED = 16


@dataclass
class Straight:
    graph: Graph
    locals: list[Storage] = field(default_factory=list)
    """Those that it is the first to write."""


@dataclass
class CutStep:
    step: ops.ScalarRead | ops.Proviso
    memory: Buffer | None
    """Where the tensor lies that it reads."""
    location: Location | None


@dataclass
class CutLoop:
    body: ops.LoopBody
    trip: Graph
    carried: set[Storage]
    proceed: Storage | None
    location: Location | None


Part = Straight | CutStep | CutLoop


def cut_at_loops(
    graph: Graph, carried: Collection[Storage], cells: dict[Storage, ir.Cell]
) -> list[Part]:
    """The last part is straight. `cells` gains the locals that hold a counter.

    `graph` gives a new value to each of `carried`, so a loop may work on those in place.
    """
    cutter = _Cutter(graph, carried, cells)
    return cutter.run() if cutter.pending else [Straight(graph)]


def writes_early(graph: Graph, arguments: Collection[Storage]) -> bool:
    """Whether it would write to these before its last part, if it might work on them in place."""
    *earlier, _ = cut_at_loops(graph, arguments, {})
    graphs = (
        x.trip if isinstance(x, CutLoop) else x.graph for x in earlier if not isinstance(x, CutStep)
    )
    stores = (x for graph in graphs for x in graph.body if isinstance(x, ir.Store))
    return any(store.buffer.storage in arguments for store in stores)


class _Cutter:
    def __init__(
        self, graph: Graph, carried: Collection[Storage], cells: dict[Storage, ir.Cell]
    ) -> None:
        self.graph, self.carried, self.cells = graph, carried, cells
        self.values = graph.values
        self.effects = [x for x in graph.body if not isinstance(x, Value)]
        self.homes: dict[Value, Buffer] = {}
        self.locals: list[Storage] = []
        self.stores: list[ir.Statement] = []
        groups: dict[object, list[Value]] = defaultdict(list)
        read_again = {*filter(None, map(self._read_again, self.effects))}
        for value in self.values:
            if value.op in (ops.loop, ops.step) or value in read_again:
                groups[value.attrs.get("body", value)].append(value)
        self.pending = [*groups.values()]

    def run(self) -> list[Part]:
        parts: list[Part] = []
        while self.pending:
            results, known = self.pending.pop(0), dict(self.homes)
            self.stores, self.locals = [], []
            first, cuts = results[0], list[Part]()
            if first.op in (ops.loop, ops.step):
                cuts.append(self._loop(results) if first.op is ops.loop else self._step(first))
            elif buffer := self._taken_over(first, (), becomes_home=True):
                self.homes[first] = buffer
            if self.stores:
                parts.append(Straight(self._straight(self.stores, known), self.locals))
            parts += cuts
        effects = [effect for effect in self.effects if not self._is_done(effect)]
        return [*parts, Straight(self._straight(effects, self.homes))]

    def _read_again(self, effect: ir.Statement) -> Value | None:
        """What an update writes, if it changes a part of the tensor and the result is used."""
        if not isinstance(effect, ir.Store) or effect.buffer.storage not in self.carried:
            return None
        others = (x for other in self.effects if other is not effect for x in ir.operands_of(other))
        final = unshaped(effect.value)
        return final if _updated_by(final) and final in ir.ancestors(others, ()) else None

    def _step(self, value: Value) -> CutStep:
        memory = self._in_memory(value.inputs[0]) if value.inputs else None
        if memory:
            memory = replace(memory, shape=(scalars.product(value.inputs[0].shape),))
        return CutStep(value.attrs["step"], memory, value.location)

    def _loop(self, results: Sequence[Value]) -> CutLoop:
        first = results[0]
        body: ops.LoopBody = first.attrs["body"]
        wanted = {x.attrs["carried"]: x for x in results if x.attrs["carried"] is not None}
        needed = body.needed_for(wanted)
        changing = [at for at in body.carried if body.sources[at] in needed or at in wanted]
        sunk: dict[Value, Value] = {}
        depth = _DEEPEST_REPEATED if body.trips == 1 else 0
        copies = {
            source: self._sunk(operand, sunk, depth)
            for at, (source, operand) in enumerate(zip(body.sources, first.inputs, strict=True))
            if source in needed and at not in changing
        }
        states: dict[int, Buffer] = {}
        for at in changing:
            others = [first.inputs[later] for later in changing if later > at]
            others += [value for value, copy in sunk.items() if copy.op is ops.load]
            name = body.sources[at].name or body.carried[at].name or "state"
            initial, is_counter = first.inputs[at], at in body.counters
            state = (
                self._counter(initial, name) if is_counter else self._taken_over(initial, others)
            )
            states[at] = state or self._stored(initial, name, self._output_for(wanted.get(at)))
            copies[body.sources[at]] = _load(initial, states[at])
        values = [*dict.fromkeys([*sunk.values(), *copies.values()])]
        for value in (value for value in body.values if value in needed):
            copies[value] = replace(value, inputs=tuple(copies[x] for x in value.inputs))
            values.append(copies[value])
        for value in values:
            value.hints = first.hints
        effects: ir.Block = [ir.Check(copies[value], failure) for value, failure in body.checks]
        effects += [_update(copies[body.carried[at]], state) for at, state in states.items()]
        self.homes |= {result: states[at] for at, result in wanted.items()}
        proceed = None if body.proceed is None else states[body.proceed].storage
        trip, carried = self._graph([*values, *effects]), {x.storage for x in states.values()}
        return CutLoop(body, trip, carried, proceed, first.location)

    def _straight(self, effects: Sequence[ir.Statement], homes: Mapping[Value, Buffer]) -> Graph:
        roots = [operand for effect in effects for operand in ir.operands_of(effect)]
        needed, copies = ir.ancestors(roots, homes), dict[Value, Value]()
        for x in (value for value in self.values if value in needed):
            inputs = () if x in homes else tuple(copies[operand] for operand in x.inputs)
            copies[x] = _load(x, homes[x]) if x in homes else replace(x, inputs=inputs)
        effects = [ir.with_operands(x, [copies[y] for y in ir.operands_of(x)]) for x in effects]
        body = without_dead_values([*copies.values(), *effects])
        return self._graph(sorted(body, key=lambda statement: bool(ir.operands_of(statement))))

    def _graph(self, body: ir.Block) -> Graph:
        buffers = [x.attrs["buffer"] for x in body if isinstance(x, Value) and x.op is ops.load]
        buffers += [x.buffer for x in body if isinstance(x, ir.Store)]
        outer = {buffer.storage for buffer in self.graph.parameters.values()}
        own = {
            x.storage: replace(x, shape=x.shape or (1,)) for x in buffers if x.storage not in outer
        }
        named = {f"local {id(storage)}": buffer for storage, buffer in own.items()}
        return replace(self.graph, parameters=self.graph.parameters | named, body=body)

    def _is_done(self, effect: ir.Statement) -> bool:
        """A loop makes its own checks, and has left in place what it worked on there."""
        (operand,) = ir.operands_of(effect)
        if isinstance(effect, ir.Store):
            home = self.homes.get(unshaped(operand))
            return home is not None and home.storage is effect.buffer.storage
        return operand.op is ops.loop and operand.attrs["carried"] is None

    def _counter(self, initial: Value, name: str) -> Buffer:
        local = new_local(name, (), initial.dtype)
        self.cells[local.storage] = ir.Cell(name)
        self.stores.append(_store(initial, local))
        return local

    def _memory_of(self, value: Value) -> Buffer | None:
        return self.homes.get(value) or (value.attrs["buffer"] if value.op is ops.load else None)

    def _taken_over(
        self, initial: Value, others: Iterable[Value], *, becomes_home: bool = False
    ) -> Buffer | None:
        """The memory that `initial` is, or is an update of, if nothing needs its old contents."""
        base = initial
        while (buffer := self._memory_of(base)) is None:
            if (earlier := _updated_by(base)) is None:
                return None
            base = earlier
        is_ours = buffer.storage in self.carried or base in self.homes
        if not is_ours or scalars.product(base.shape) != scalars.product(initial.shape):
            return None
        later = [*others, *(x for results in self.pending for x in results[0].inputs)]
        later += [operand for effect in self.effects for operand in ir.operands_of(effect)]
        loops = {value for value in self.values if value.op is ops.loop}
        needed = ir.ancestors(later, {*self.homes, *loops, *[initial] * becomes_home})
        homes = map(self._memory_of, needed)
        if any(home and home.storage is buffer.storage for home in homes):
            return None
        self.stores += [_update(initial, buffer)] * (unshaped(initial) is not base)
        return buffer

    def _output_for(self, result: Value | None) -> Buffer | None:
        """An output that is nothing but a loop's result can be its state from the start."""
        stores = (x for x in self.effects if isinstance(x, ir.Store) and not x.is_update)
        return next((x.buffer for x in stores if unshaped(x.value) is result), None)

    def _stored(self, value: Value, name: str, buffer: Buffer | None = None) -> Buffer:
        if buffer is None:
            buffer = new_local(f"{name}_workspace", value.shape, value.dtype)
            self.locals.append(buffer.storage)
        self.stores.append(_store(value, buffer))
        return buffer

    def _in_memory(self, value: Value) -> Buffer:
        while value.op is ops.reshape and value not in self.homes:
            (value,) = value.inputs
        if (buffer := self._memory_of(value)) is None:
            buffer = self.homes[value] = self._stored(value, value.name or "operand")
        return buffer

    def _sunk(self, value: Value, sunk: dict[Value, Value], depth: int) -> Value:
        """A trip mostly takes a small part of a tensor, so it casts and rearranges only that.

        An arm, which runs once, also works out elementwise ops, as far back as `depth`.
        """
        if value not in sunk:
            is_plain = value.op is ops.reshape and ops.wide_extents(
                value.shape
            ) == ops.wide_extents(value.inputs[0].shape)
            is_cheap = is_plain or value.op in _REARRANGING or not value.inputs
            is_cheap |= depth > 0 and isinstance(value.op, ops.Pointwise)
            if value not in self.homes and is_cheap and value.op not in (ops.load, ops.loop):
                inputs = tuple(self._sunk(x, sunk, depth - 1) for x in value.inputs)
                copy = replace(value, inputs=inputs)
            else:
                copy = _load(value, self._in_memory(value))
            sunk[value] = copy
        return sunk[value]


def _updated_by(value: Value) -> Value | None:
    """The tensor, if any, that a write has turned into `value`."""
    if value.op in (ops.reshape, ops.index_update):
        return value.inputs[0]
    pending = [value]
    while pending:
        part = pending.pop()
        if part.op is ops.view and part is not value and part.inputs[0].shape == value.shape:
            return part.inputs[0]
        pending += part.inputs if part.op is ops.concat else ()
    return None


def _load(like: Value, buffer: Buffer) -> Value:
    attrs = {"buffer": replace(buffer, shape=like.shape), "offsets": (0,) * like.rank}
    return replace(like, op=ops.load, inputs=(), attrs=attrs)


def _store(value: Value, buffer: Buffer) -> ir.Store:
    return ir.Store(value, replace(buffer, shape=value.shape), (0,) * value.rank)


def _update(value: Value, buffer: Buffer) -> ir.Store:
    return replace(_store(value, buffer), is_update=True)
