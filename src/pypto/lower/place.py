"""Gives each tile an address. Tiles whose lifetimes do not meet share bytes.

A memory holds its ring's slots from address 0, then their scratch area (see `tiling/slots.py`), and
last the tiles made outside any turn.

A repeat reads half of UB's bank groups for each operand. So two tiles that an instruction reads
together start an odd number of repeats apart, or it would take twice as long.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

import networkx

from pypto.chips import Chip
from pypto.error import InternalError
from pypto.lower import program
from pypto.lower.program import REPEAT, Memory, Pipe, Ring, Statement, Tile, Turn
from pypto.tiling.planning.slots import Need, slots_for

Pool: TypeAlias = tuple[Memory, Turn | None]
Lifetimes: TypeAlias = dict[Tile, tuple[int, int]]

_BANK_ROW, _SHORTEST_STAGGERED = 2 * REPEAT, 16 * REPEAT


@dataclass
class Packing:
    """The root tiles of one pool, packed all together and in two parts."""

    whole: dict[Tile, int]
    copied: dict[Tile, int]
    scratch: dict[Tile, int]

    @property
    def need(self) -> Need:
        return Need(*map(_size, (self.whole, self.copied, self.scratch)))


@dataclass
class Packings:
    pools: dict[Pool, Packing]

    def needs(self, memory: Memory) -> dict[Turn, Need]:
        return {t: x.need for (where, t), x in self.pools.items() if where is memory and t}

    def largest_turn(self, memory: Memory) -> int:
        return max((need.whole for need in self.needs(memory).values()), default=0)

    def resident(self, memory: Memory) -> int:
        return _size(self.pools[memory, None].whole) if (memory, None) in self.pools else 0


@dataclass
class Addresses:
    addresses: dict[Tile, int] = field(default_factory=dict)
    """By root tile, in the first slot."""
    strides: dict[Tile, int] = field(default_factory=dict)
    """How far a root tile moves from one turn to the next."""
    depths: dict[Ring, int] = field(default_factory=dict)


def place(body: list[Statement], chip: Chip) -> Addresses:
    """Marks the turns that cannot overlap or use scratch, and drains a ring where slots change."""
    packings, placement = pack(body), Addresses()
    # L0A and L0B share their turns, so all are marked before any is placed.
    for placer in [_Allocator(memory, chip, packings, placement) for memory in Memory]:
        placer.run(body)
    for turn in _turns(body):
        depth = placement.depths.get(turn.ring, 1)
        placement.depths[turn.ring] = max(depth, 1 if turn.takes_all else 2)
    return placement


class _Allocator:
    def __init__(
        self, memory: Memory, chip: Chip, packings: Packings, placement: Addresses
    ) -> None:
        self.memory, self.pools, self.placement = memory, packings.pools, placement
        self.needs = packings.needs(memory)
        self.room: int = getattr(chip, memory.value) - packings.resident(memory)
        self.top = 0
        for turn, need in self.needs.items():
            if need.whole > self.room:
                raise InternalError(
                    f"a tile needs {need.whole} bytes of {self.memory.name}, which has {self.room}"
                )
            turn.takes_all |= not self._overlap([turn])

    def run(self, body: list[Statement]) -> None:
        if self.needs:
            self._block(body, is_in_use=False)
        if resident := self.pools.get((self.memory, None)):
            self._put(resident.whole, self.top)

    def _overlap(self, turns: list[Turn]) -> bool:
        needs = (self.needs[turn] for turn in turns if not turn.takes_all)
        return slots_for(needs, self.room).total <= self.room

    def _own_turns(self, body: list[Statement]) -> list[Turn]:
        return [turn for turn in _turns(body) if turn in self.needs]

    def _block(self, body: list[Statement], is_in_use: bool) -> None:
        """If no slots suit all of `body`, each of its outermost loops gets its own."""
        if self._overlap(turns := self._own_turns(body)):
            body[:0] = self._share_slots(turns, is_in_use)
            return
        statements, body[:] = list(body), []
        for statement in statements:
            turns = self._own_turns([statement])
            if isinstance(statement, program.If):
                for arm in program.bodies_of(statement):
                    self._block(arm, is_in_use)
            else:
                for turn in sorted(turns, key=self.needs.__getitem__, reverse=True):
                    turn.takes_all |= not self._overlap(turns)
                body += self._share_slots(turns, is_in_use)
            body.append(statement)
            is_in_use |= bool(turns)

    def _share_slots(self, turns: list[Turn], is_in_use: bool) -> list[Turn]:
        """If other slots are in use, returns an empty turn that waits for both."""
        slots = slots_for((self.needs[turn] for turn in turns if not turn.takes_all), self.room)
        for turn in turns:
            packing = self.pools[self.memory, turn]
            if turn.takes_all:
                self._put(packing.whole, 0)
            elif self.needs[turn].whole <= slots.size:
                self._put(packing.whole, 0, slots.size)
            else:
                turn.scratch = range(2 * slots.size, slots.total)
                self._put(packing.copied, 0, slots.size)
                self._put(packing.scratch, turn.scratch.start)
            self.top = max(self.top, slots.total, self.needs[turn].whole)
        return [Turn(turns[0].ring, [], takes_all=True)] if turns and is_in_use else []

    def _put(self, offsets: dict[Tile, int], start: int, stride: int = 0) -> None:
        for tile, offset in offsets.items():
            self.placement.addresses[tile], self.placement.strides[tile] = start + offset, stride


def _turns(body: list[Statement]) -> list[Turn]:
    return [statement for statement in program.walk(body) if isinstance(statement, Turn)]


def pack(body: list[Statement]) -> Packings:
    copied = {
        tile.root
        for statement in program.walk(body)
        if isinstance(statement, program.ApiCall) and statement.pipe is not Pipe.V
        for tile, _ in program.tiles_of(statement)
    }
    pools: dict[Pool, Lifetimes] = defaultdict(dict)
    halves = _bank_halves(body)
    for tile, span in _lifetimes(body).items():
        pools[tile.memory, tile.turn][tile] = span

    def packing(spans: Lifetimes) -> Packing:
        slot = {t: span for t, span in spans.items() if t in copied or t.memory is not Memory.UB}
        scratch = {tile: span for tile, span in spans.items() if tile not in slot}
        return Packing(*(_first_fit(part, halves) for part in (spans, slot, scratch)))

    return Packings({pool: packing(spans) for pool, spans in pools.items()})


def _bank_halves(body: list[Statement]) -> dict[Tile, int]:
    """0 or 1 for the long tiles, differing for as many of the pairs read together as it can."""
    pairs: Counter[tuple[Tile, Tile]] = Counter()
    for call in program.walk(body):
        if isinstance(call, program.ApiCall) and call.pipe is Pipe.V:
            read = (x.tile.root for x in call.reads if isinstance(x, program.Local))
            long = [*dict.fromkeys(x for x in read if x.nbytes >= _BANK_ROW)]
            if len(long) == 2 and max(x.nbytes for x in long) >= _SHORTEST_STAGGERED:
                pairs[long[0], long[1]] += 1
    graph: networkx.Graph[Tile] = networkx.Graph()
    graph.add_weighted_edges_from((*pair, count) for pair, count in pairs.items())
    tree, halves = networkx.maximum_spanning_tree(graph), dict[Tile, int]()
    for tile in graph:
        if tile not in halves:
            distances = networkx.single_source_shortest_path_length(tree, tile)
            halves |= {other: distance % 2 for other, distance in distances.items()}
    return halves


def _first_fit(spans: Lifetimes, halves: dict[Tile, int]) -> dict[Tile, int]:
    """In order of definition."""
    offsets: dict[Tile, int] = {}
    taken: list[tuple[int, int, int]] = []

    def from_(offset: int, tile: Tile) -> int:
        return offset + (halves[tile] * REPEAT - offset) % _BANK_ROW if tile in halves else offset

    for tile, (first, last) in spans.items():
        taken = sorted(span for span in taken if span[2] >= first)
        offset = from_(0, tile)
        for start, end, _ in taken:
            if start - offset >= tile.nbytes:
                break
            offset = from_(max(offset, end), tile)
        offsets[tile] = offset
        taken.append((offset, offset + tile.nbytes, last))
    return offsets


def _size(offsets: dict[Tile, int]) -> int:
    end = max((offset + tile.nbytes for tile, offset in offsets.items()), default=0)
    return end + -end % _BANK_ROW


def _lifetimes(body: list[Statement]) -> Lifetimes:
    """A tile that a loop uses but did not define lives to the end of that loop."""
    spans: Lifetimes = {}
    clock = 0

    def visit(block: list[Statement]) -> set[Tile]:
        nonlocal clock
        used: set[Tile] = set()
        for statement in block:
            clock = entered = clock + 1
            touched: set[Tile] = set()
            if isinstance(statement, program.Define):
                spans.setdefault(statement.tile.root, (clock, clock))
            elif isinstance(statement, program.ApiCall):
                touched = {tile.root for tile, _ in program.tiles_of(statement)}
            for nested in program.bodies_of(statement):
                touched |= visit(nested)
            if isinstance(statement, program.ApiCall | program.For):
                spans.update(
                    {
                        t: (spans[t][0], clock)
                        for t in touched & spans.keys()
                        if spans[t][0] < entered
                    }
                )
            used |= touched
        return used

    visit(body)
    return spans
