"""Gives each tile an address. Tiles whose lifetimes do not meet share bytes.

A memory holds its ring's slots from address 0, and after them the tiles made outside any turn.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import TypeAlias

from pypto.chips import Chip
from pypto.error import InternalError
from pypto.lower import program
from pypto.lower.program import Memory, Ring, Statement, Tile, Turn

Pool: TypeAlias = tuple[Memory, Turn | None]


@dataclass
class Packing:
    offsets: dict[Tile, int]
    """By root tile, within its pool."""
    sizes: dict[Pool, int]

    def largest_turn(self, memory: Memory) -> int:
        return max(
            (n for (where, turn), n in self.sizes.items() if where is memory and turn), default=0
        )

    def resident(self, memory: Memory) -> int:
        return self.sizes.get((memory, None), 0)


@dataclass
class Placement:
    offsets: dict[Tile, int]
    slot_bytes: dict[Memory, int]
    resident_starts: dict[Memory, int]
    depths: dict[Ring, int]

    def stride(self, tile: Tile) -> int:
        """How far the tile moves from one turn to the next."""
        return self.slot_bytes[tile.memory] if tile.turn and not tile.turn.takes_all else 0

    def address(self, tile: Tile) -> int:
        """In the first slot."""
        return self.offsets[tile.root] + (0 if tile.turn else self.resident_starts[tile.memory])


def place(body: list[Statement], chip: Chip) -> Placement:
    """Marks the turns that are too large for half of their memory."""
    packing = pack(body)
    room = {memory: getattr(chip, memory.value) - packing.resident(memory) for memory in Memory}
    for (memory, turn), size in packing.sizes.items():
        if turn and size > room[memory]:
            raise InternalError(
                f"a tile needs {size} bytes of {memory.name}, which has {room[memory]}"
            )
        if turn and 2 * size > room[memory]:
            turn.takes_all = True
    slots = dict.fromkeys(Memory, 0)
    for (memory, turn), size in packing.sizes.items():
        if turn and not turn.takes_all:
            slots[memory] = max(slots[memory], size)
    starts = {memory: max(2 * slots[memory], packing.largest_turn(memory)) for memory in Memory}
    depths: dict[Ring, int] = {}
    for turn in (statement for statement in program.walk(body) if isinstance(statement, Turn)):
        depths[turn.ring] = max(depths.get(turn.ring, 1), 1 if turn.takes_all else 2)
    return Placement(packing.offsets, slots, starts, depths)


def pack(body: list[Statement]) -> Packing:
    """First fit, in order of definition."""
    offsets: dict[Tile, int] = {}
    sizes: dict[Pool, int] = {}
    live: dict[Pool, list[tuple[int, int, int]]] = defaultdict(list)
    for tile, (first, last) in _lifetimes(body).items():
        pool = tile.memory, tile.turn
        taken = live[pool] = sorted(span for span in live[pool] if span[2] >= first)
        offset = 0
        for start, end, _ in taken:
            if start - offset >= tile.nbytes:
                break
            offset = end
        offsets[tile] = offset
        taken.append((offset, offset + tile.nbytes, last))
        sizes[pool] = max(sizes.get(pool, 0), offset + tile.nbytes)
    return Packing(offsets, sizes)


def _lifetimes(body: list[Statement]) -> dict[Tile, tuple[int, int]]:
    """A tile that a loop uses but did not define lives to the end of that loop."""
    spans: dict[Tile, tuple[int, int]] = {}
    clock = 0

    def visit(block: list[Statement]) -> set[Tile]:
        nonlocal clock
        used: set[Tile] = set()
        for statement in block:
            clock = entered = clock + 1
            touched: set[Tile] = set()
            if isinstance(statement, program.Define):
                spans.setdefault(statement.tile.root, (clock, clock))
            elif isinstance(statement, program.Instruction):
                touched = {tile.root for tile, _ in program.tiles_of(statement)}
            for nested in program.bodies_of(statement):
                touched |= visit(nested)
            if isinstance(statement, program.Instruction | program.For):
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
