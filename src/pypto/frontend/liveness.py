"""Which writes of locals and cells each read may see, and which loops they cross on the way.

A loop's first trip is analysed apart from the rest, so a value that is set under `is_loop_begin`
is known not to come from further out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pypto.frontend.capture import Capture
from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var

Place: TypeAlias = ir.Storage | ir.Cell
Guard: TypeAlias = frozenset[Scalar]
"""Conditions that all hold."""
Accesses: TypeAlias = dict[Place, dict[ir.Statement, Guard]]

_ALWAYS: Guard = frozenset()


def place_read(statement: ir.Statement) -> Place | None:
    match statement:
        case ir.Value(attrs={"buffer": ir.Buffer(storage)}):
            return storage
        case ir.ReadElement(buffer=buffer):
            return buffer.storage
    return statement.cell if isinstance(statement, ir.GetCell) else None


def place_written(statement: ir.Statement) -> Place | None:
    if isinstance(statement, ir.Store | ir.StoreRows):
        return statement.buffer.storage
    if isinstance(statement, ir.Check):
        return ir.STATUS.storage
    return statement.cell if isinstance(statement, ir.SetCell) else None


def is_argument(place: Place | None) -> bool:
    return isinstance(place, ir.Storage) and place.is_argument


def variable_set(statement: ir.Statement) -> Var | None:
    if isinstance(statement, ir.ReadElement | ir.GetCell):
        return statement.variable
    return statement.index if isinstance(statement, ir.Loop) else None


def variables_in(thing: Any) -> Iterator[Var]:
    """The variables in a scalar, or in the fields of a statement apart from its blocks."""
    match thing:
        case Expr():
            yield from thing.variables
        case tuple():
            for item in thing:
                yield from variables_in(item)
        case ir.Buffer():
            yield from variables_in((thing.shape, thing.byte_offset, thing.storage.nbytes))


def variables_used(statement: ir.Statement) -> Iterator[Var]:
    attrs = statement.attrs if isinstance(statement, ir.Value) else {}
    return variables_in((*vars(statement).values(), *attrs.values()))


def _possible(guard: Guard) -> bool:
    return not any(scalars.logical_not(condition) in guard for condition in guard)


@dataclass
class _Effects:
    """What a run of statements does, as seen from outside."""

    reads: Accesses = field(default_factory=dict)
    """Those that may see an earlier write."""
    writes: Accesses = field(default_factory=dict)
    """Those that may last to the end."""
    replaced: dict[Place, Guard] = field(default_factory=dict)
    """When a place is sure to be overwritten."""

    def mapped(self, change: Callable[[Guard], Guard]) -> _Effects:
        reads, writes = (
            {place: {s: change(g) for s, g in group.items()} for place, group in side.items()}
            for side in (self.reads, self.writes)
        )
        return _Effects(reads, writes, {p: change(g) for p, g in self.replaced.items()})

    def include(self, reads: Accesses, writes: Accesses) -> None:
        for ours, theirs in ((self.reads, reads), (self.writes, writes)):
            for place, group in theirs.items():
                known = ours.setdefault(place, {})
                for statement, guard in group.items():
                    known[statement] = known.get(statement, guard) & guard


def _surviving(accesses: dict[ir.Statement, Guard], cut: Guard | None) -> dict[ir.Statement, Guard]:
    """The accesses that get past an overwrite which happens when `cut` holds."""
    if cut is None:
        return accesses
    return {
        statement: guard | {scalars.logical_not(c) for c in cut - guard if len(cut - guard) == 1}
        for statement, guard in accesses.items()
        if not cut <= guard
    }


class Liveness:
    """Nothing that a place holds outlives a trip through a loop in which it was born."""

    def __init__(self, body: ir.Block, capture: Capture) -> None:
        self._homes, self._births = capture.homes, capture.births
        self.sources: dict[ir.Statement, set[ir.Statement]] = defaultdict(set)
        self.carried_by: dict[ir.Statement, set[ir.Loop]] = defaultdict(set)
        self._block(body, {})

    def _connect(self, writes: Accesses, reads: Accesses, loop: ir.Loop | None = None) -> None:
        for place, group in reads.items():
            for read, read_guard in group.items():
                for write, write_guard in writes.get(place, {}).items():
                    if _possible(read_guard | write_guard):
                        self.sources[read].add(write)
                        self.carried_by[read] |= {loop} if loop else set()

    def _block(self, block: ir.Block, trips: Mapping[Var, Scalar]) -> _Effects:
        total = _Effects()
        for statement in block:
            step = self._statement(statement, trips)
            self._connect(total.writes, step.reads)
            reads = {p: _surviving(g, total.replaced.get(p)) for p, g in step.reads.items()}
            for place, guard in step.replaced.items():
                total.writes[place] = _surviving(total.writes.get(place, {}), guard)
                total.replaced[place] = min(total.replaced.get(place, guard), guard, key=len)
            total.include(reads, step.writes)
        return total

    def _statement(self, statement: ir.Statement, trips: Mapping[Var, Scalar]) -> _Effects:
        if isinstance(statement, ir.Loop):
            return self._loop(statement, trips)
        if isinstance(statement, ir.Branch):
            return self._branch(statement, trips)
        effects = _Effects()
        if (place := place_read(statement)) and not is_argument(place):
            effects.reads[place] = {statement: _ALWAYS}
        if (place := place_written(statement)) and not is_argument(place):
            effects.writes[place] = {statement: _ALWAYS}
            if isinstance(place, ir.Cell) or place in self._homes or _fills(statement):
                effects.replaced[place] = _ALWAYS
        return effects

    def _branch(self, branch: ir.Branch, trips: Mapping[Var, Scalar]) -> _Effects:
        known = scalars.substitute(branch.condition, trips)
        if not isinstance(known, Expr):
            return self._block(branch.if_true if known else branch.if_false, trips)
        yes, no = self._block(branch.if_true, trips), self._block(branch.if_false, trips)
        total = _Effects()
        for arm, condition in (
            (yes, branch.condition),
            (no, scalars.logical_not(branch.condition)),
        ):
            guarded = arm.mapped(frozenset([condition]).union)
            total.include(guarded.reads, guarded.writes)
            total.replaced |= guarded.replaced
        for place in yes.replaced.keys() & no.replaced.keys():
            total.replaced[place] = yes.replaced[place] | no.replaced[place]
        return total

    def _loop(self, loop: ir.Loop, trips: Mapping[Var, Scalar]) -> _Effects:
        inner = list(ir.walk(loop.body))
        varying = {loop.index, *filter(lambda v: v is not None, map(variable_set, inner))}

        def steady(guard: Guard) -> Guard:
            return frozenset(c for c in guard if scalars.variables_of(c).isdisjoint(varying))

        def trip(index: Scalar) -> _Effects:
            effects = self._block(loop.body, {**trips, loop.index: index})
            effects.replaced = {p: g for p, g in effects.replaced.items() if steady(g) == g}
            for place in list(effects.reads):
                if any(scope.block is loop.body for scope in self._births[place].chain()):
                    del effects.reads[place]
            return effects.mapped(steady)

        first = later = trip(0)
        if any(isinstance(s, ir.Branch) and loop.index in variables_used(s) for s in inner):
            later = trip(Var(loop.index.name, 1, loop.index.upper))
        self._connect(first.writes, later.reads, loop)
        self._connect(later.writes, later.reads, loop)
        total = _Effects(replaced=first.replaced)
        total.include(first.reads, first.writes)
        reads = {p: _surviving(g, first.replaced.get(p)) for p, g in later.reads.items()}
        total.include(reads, later.writes)
        runs = scalars.greater(loop.trips, 0)
        return total.mapped(frozenset([runs]).union) if isinstance(runs, Expr) else total


def _fills(statement: ir.Statement) -> bool:
    return isinstance(statement, ir.Store) and statement.value.valid == statement.buffer.shape
