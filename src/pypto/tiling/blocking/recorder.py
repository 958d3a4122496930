"""Files each statement under the moment that it belongs to, and puts the moments in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder, S
from pypto.graph.dtypes import DataType, Number
from pypto.graph.ir import Buffer, Shape, Value
from pypto.graph.rewriter import identity_of
from pypto.tiling.blocking.placement import Moment
from pypto.tiling.blocking.regions import Nest

LOOKUPS, READS, RESHAPES, WRITES = -2, -1, 1 << 30, 1 << 31
"""The parts of a moment that come before and after the modules' math."""
FIRST, LAST = 1 << 40, -1
"""Times at which a scope begins, and ends."""

_NOUNS: dict[ops.Op, str] = {
    ops.amax: "max",
    ops.amin: "min",
    ops.matmul: "product",
    ops.mul: "product",
    ops.add: "sum",
    ops.sub: "difference",
    ops.div: "ratio",
    ops.expand: "expanded",
    ops.reshape: "reshaped",
    ops.permute: "t",
    ops.iota: "arange",
    ops.load: "view",
}


def relabel(value: Value, label: str) -> None:
    value.hints = replace(value.hints, label=label)


class MomentRecorder(Builder):
    """Records at `moment`, in `part` of it: a module's position, or one of the parts above."""

    def __init__(self, root: Nest) -> None:
        super().__init__()
        self.moment, self.part = Moment(root, 0), READS
        self.stem = ""
        """What results are named after, for want of better."""
        self.recorded: dict[Moment, list[tuple[int, ir.Statement]]] = defaultdict(list)
        self.known: dict[Hashable, Value] = {}
        self.starts: dict[Nest, dict[Value, Number]] = defaultdict(dict)
        """The accumulators of each loop, and what they hold at first."""
        self.inserted: dict[Nest, ir.Block] = defaultdict(list)
        """The steps of recurrences, which have recorders of their own."""
        self.waiting: set[Nest] = set()

    def add(self, statement: S) -> S:
        operands = [*map(self._as_it_is_now, ir.operands_of(statement))]
        own = ir.with_operands(statement, operands)
        if isinstance(own, Value | ir.Check):
            module = self.part if 0 <= self.part < RESHAPES else None
            own.hints = ir.Hints(module=module, is_implied=own.hints.is_implied)
        if isinstance(own, Value):
            key = self.moment, self.part, identity_of(own), own.hints.is_implied
            if self.known.setdefault(key, own) is not own:
                return cast(S, self.known[key])
            relabel(own, _label(own, ir.operands_of(statement), self.stem))
        self.recorded[self.moment].append((self.part, own))
        return cast(S, own)

    def _as_it_is_now(self, operand: Value) -> Value:
        """Each moment that uses an accumulator loads it anew."""
        is_total = operand.op is ops.load and operand.attrs["buffer"].storage.is_accumulator
        return self.add(operand) if is_total else operand

    @contextmanager
    def at(self, moment: Moment, part: int) -> Iterator[None]:
        before = self.moment, self.part
        self.moment, self.part = moment, part
        yield
        self.moment, self.part = before

    def accumulator(
        self, loop: Nest, op: ops.Reduction, dtype: DataType, box: tuple[Shape, Shape], label: str
    ) -> Value:
        """What a new local holds, at whatever moment it is used."""
        storage = ir.Storage("", scalars.product(box[0]) * dtype.size, is_accumulator=True)
        attrs = {"buffer": Buffer(storage, box[0], dtype), "offsets": (0,) * len(box[0])}
        total = Value(
            ops.load, (), attrs, dtype, *box, hints=ir.Hints(label=label, is_implied=True)
        )
        self.starts[loop][total] = op.identity(dtype)
        return total

    def carry(self, loop: Nest, total: Value, updated: Value) -> None:
        with self.at(Moment(loop, LAST), WRITES):
            self.store(updated, total.attrs["buffer"])

    def block_of(self, scope: Nest) -> ir.Block:
        block: ir.Block = []
        loops = defaultdict(list)
        for loop in scope.loops.values():
            loops[loop.time].append(loop)
        times = {moment.time for moment in self.recorded if moment.scope is scope}
        for time in sorted({FIRST, *times, *loops}, reverse=True):
            in_order = sorted(self.recorded[Moment(scope, time)], key=lambda entry: entry[0])
            block += [statement for _, statement in in_order]
            block += self.inserted[scope] if time == FIRST else []
            for loop in loops[time]:
                block += self._loop(loop)
        return block

    def _loop(self, scope: Nest) -> ir.Block:
        before: ir.Block = []
        with Builder() as starts:
            for total, start in self.starts[scope].items():
                buffer = total.attrs["buffer"]
                buffer.storage.name = total.name or total.hints.label
                before.append(ir.Declare(buffer.storage))
                starts.store(ops.full(total.shape, start, total.dtype, total.valid), buffer)
        body = self.block_of(scope)
        if starts.body and scalars.at_least(scope.trips, 1) and not scope.is_unrolled:
            body.insert(0, ir.Branch(scalars.equal(scope.index, 0), starts.body))
        else:
            before += starts.body
        valid, waits = scope.span.valid, scope.carried or scope in self.waiting
        blocks = ir.Blocks(scope.extent, scope.block, valid, scope.stride, waits, scope.is_unrolled)
        return [*before, ir.Loop(scope.index, scope.trips, body, blocks=blocks)]


def _label(value: Value, operands: tuple[Value, ...], stem: str) -> str:
    """`x_wide` and `x_sum` say more than the name of what they go into."""
    tensors = [operand for operand in operands if operand.rank]
    named = tensors[0].name if len(tensors) == 1 else ""
    if value.op is ops.cast:
        return f"{named or stem}_{'narrow' if value.dtype.size < tensors[0].dtype.size else 'wide'}"
    return f"{named or stem}_{_NOUNS.get(value.op, value.op.name)}"
