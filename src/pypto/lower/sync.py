"""Turns the hazards between a core's pipes into flags and barriers.

A flag is set and awaited right before the instruction that needs it, so it is balanced under any
control flow. Overlap between turns comes from the rings, whose flags the printer adds: a turn
starts when the last pipe has left its slot, so this pass orders all of a turn before that pipe.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import pairwise, permutations
from typing import NamedTuple, TypeAlias

from pypto.graph import scalars
from pypto.lower import program
from pypto.lower.place import Addresses
from pypto.lower.program import ApiCall, Global, Memory, Pipe, Ring, Statement
from pypto.tiling.planning.hazards import Pending, settle_loop
from pypto.tiling.planning.plan import Unit

_CUBE_PAIRS = (
    (Pipe.MTE2, Pipe.MTE1),
    (Pipe.MTE1, Pipe.M),
    (Pipe.M, Pipe.FIX),
    (Pipe.MTE2, Pipe.M),
    (Pipe.MTE1, Pipe.FIX),
)
_EVENTS = {
    Unit.VECTOR: tuple(permutations((Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3), 2)),
    Unit.CUBE: _CUBE_PAIRS + tuple((b, a) for a, b in _CUBE_PAIRS),
}


class Bytes(NamedTuple):
    """A range of a ring's current slot or of the resident area; without a memory, all the slot."""

    ring: Ring | None
    memory: Memory | None
    start: int = 0
    end: int = 0

    def meets(self, other: Bytes) -> bool:
        if self.ring is not other.ring:
            return False
        if self.ring and None in (self.memory, other.memory):
            return True
        return self.memory is other.memory and self.start < other.end and other.start < self.end


# Hazards in global memory are found between stages, and arrive here as fences.
_GLOBAL = Bytes(None, None)

State: TypeAlias = Pending[Bytes, Pipe]
Access: TypeAlias = tuple[Bytes, bool]


def flag(kind: str, source: Pipe, target: Pipe, number: str) -> ApiCall:
    name = f"{kind}Flag<HardEvent::{source.name}_{target.name}>"
    return ApiCall(source if kind == "Set" else target, name, (number,), (), ())


def insert_sync(side: program.Side, placement: Addresses) -> program.Side:
    return replace(side, body=_Synchroniser(side.unit, placement).block(side.body, Pending())[0])


@cache
def _route(unit: Unit, source: Pipe, target: Pipe) -> list[Pipe] | None:
    """Not every two pipes of a cube core have a flag, but most have one with a third."""
    routes = [[source, target], *([source, between, target] for between in Pipe)]
    return next((r for r in routes if all(step in _EVENTS[unit] for step in pairwise(r))), None)


class _Synchroniser:
    def __init__(self, unit: Unit, placement: Addresses) -> None:
        self.unit, self.addresses = unit, placement.addresses
        self.settled: dict[object, tuple[list[Statement], State]] = {}

    def block(self, body: list[Statement], state: State) -> tuple[list[Statement], State]:
        out: list[Statement] = []
        for statement in body:
            if isinstance(statement, ApiCall):
                self._instruction(statement, state, out)
            elif isinstance(statement, program.Fence):
                self._fence(statement, state, out)
            elif isinstance(statement, program.Turn):
                state = self._turn(statement, state, out)
            elif isinstance(statement, program.For | program.If):
                self._clear_way_into(statement, state, out)
                state = self._region(statement, state, out)
            else:
                out.append(statement)
        return out, state

    def _accesses(self, instruction: ApiCall) -> Iterator[Access]:
        for tile, is_written in program.tiles_of(instruction):
            start = self.addresses[tile.root]
            yield Bytes(tile.ring, tile.memory, start, start + tile.root.nbytes), is_written

    def _instruction(self, instruction: ApiCall, state: State, out: list[Statement]) -> None:
        self._clear_way(instruction, state, out)
        out.append(instruction)
        if instruction.drains:
            state.accesses.clear()
        for place, is_written in self._accesses(instruction):
            state.record(place, instruction.pipe, is_written)
        for operands, is_written in ((instruction.reads, False), (instruction.writes, True)):
            if instruction.pipe is not Pipe.S and any(isinstance(x, Global) for x in operands):
                state.record(_GLOBAL, instruction.pipe, is_written)

    def _clear_way(
        self, instruction: ApiCall, state: State, out: list[Statement], own_pipe: bool = True
    ) -> None:
        accesses, pipe = list(self._accesses(instruction)), instruction.pipe
        in_order = instruction.keeps_order or pipe is Pipe.S or not own_pipe

        def conflicts(earlier: Bytes, by: Pipe, was_written: bool) -> bool:
            return not (by is pipe and in_order) and any(
                (was_written or is_written) and place.meets(earlier)
                for place, is_written in accesses
            )

        while accesses and (sources := list(state.unordered(pipe, conflicts))):
            self._order(next((s for s in sources if s is not pipe), pipe), pipe, state, out)

    def _clear_way_into(self, region: Statement, state: State, out: list[Statement]) -> None:
        """What a loop or branch needs of earlier work is settled once, ahead of it."""
        if any(place != _GLOBAL for place, _, _ in state.accesses):
            instructions = (x for x in program.walk([region]) if isinstance(x, ApiCall))
            # A loop whose trips depend on each other will have a barrier of its own.
            own_pipe = not isinstance(region, program.For) or region.is_disjoint
            first = next((x for x in instructions if x.reads or x.writes), None)
            for instruction in (first, *instructions) if first else ():
                if first and instruction.pipe is first.pipe:
                    self._clear_way(instruction, state, out, own_pipe)

    def _fence(self, fence: program.Fence, state: State, out: list[Statement]) -> None:
        stores = fence.pipe in (Pipe.MTE3, Pipe.FIX)

        def conflicts(place: Bytes, _: Pipe, was_written: bool) -> bool:
            return place == _GLOBAL and (not fence.reads_only if was_written else stores)

        while source := next(state.unordered(fence.pipe, conflicts), None):
            self._order(source, fence.pipe, state, out)

    def _turn(self, turn: program.Turn, state: State, out: list[Statement]) -> State:
        ring = turn.ring
        state.accesses[Bytes(ring, None), ring.first, True] = frozenset([ring.first])
        if turn.scratch:  # the turn before may still be at work there
            state.record(
                Bytes(ring, Memory.UB, turn.scratch.start, turn.scratch.stop), Pipe.V, True
            )
        body, state = self.block(turn.body, state)

        def is_unfinished(place: Bytes, by: Pipe, _: bool) -> bool:
            return place.ring is ring and by is not ring.last

        while source := next(state.unordered(ring.last, is_unfinished), None):
            self._order(source, ring.last, state, body)
        out.append(replace(turn, body=body))
        return state.rewrite(lambda place: None if place.ring is ring else place)

    def _region(
        self, region: program.For | program.If, state: State, out: list[Statement]
    ) -> State:
        if isinstance(region, program.If):
            if_true, after_true = self.block(region.if_true, state.copy())
            if_false, after_false = self.block(region.if_false, state)
            out.append(program.If(region.condition, if_true, if_false))
            return after_true.either(after_false)
        # Remembered, or each level of nesting would double the work.
        key = region, frozenset(state.accesses.items())
        if key not in self.settled:
            self.settled[key] = settle_loop(
                state,
                lambda entry: self.block(region.body, entry),
                lambda place: None if region.is_disjoint else place,
            )
        body, after = self.settled[key]
        out.append(replace(region, body=body))
        return (
            after.copy() if scalars.at_least(region.stop - 1, region.start) else state.either(after)
        )

    def _order(self, source: Pipe, target: Pipe, state: State, out: list[Statement]) -> None:
        route = _route(self.unit, source, target)
        if source is target:
            out.append(ApiCall(target, f"PipeBarrier<PIPE_{target.name}>", (), (), ()))
            state.order(source, target)
        elif route is None:
            out.append(ApiCall(Pipe.S, "PipeBarrier<PIPE_ALL>", (), (), ()))
            state.accesses.clear()
        else:
            for before, after in pairwise(route):
                out += [flag(kind, before, after, "EVENT_ID0") for kind in ("Set", "Wait")]
                # The scalar pipe issues all the others.
                state.order(before, *(Pipe if after is Pipe.S else [after]))
