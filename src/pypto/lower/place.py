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
from pypto.lower.program import Memory, Ring, Statement, Tile

Pool: TypeAlias = tuple[Memory, Ring | None]

# Of UB, for what outlives a turn: running totals and tables.
_RESIDENT_SHARE = 12


@dataclass
class Packing:
    offsets: dict[Tile, int]
    """By root tile, within its pool."""
    sizes: dict[Pool, int]


@dataclass
class Placement:
    packing: Packing
    depths: dict[Ring, int]

    def slot_bytes(self, tile: Tile) -> int:
        """How far the tile moves from one turn to the next."""
        is_rotated = tile.ring and self.depths[tile.ring] > 1
        return self.packing.sizes[tile.memory, tile.ring] if is_rotated else 0

    def address(self, tile: Tile) -> int:
        """In the first slot."""
        offset = self.packing.offsets[tile.root]
        return offset if tile.ring else offset + self._ring_bytes(tile.memory)

    def _ring_bytes(self, memory: Memory) -> int:
        sizes = self.packing.sizes.items()
        return sum(
            size * self.depths[ring] for (where, ring), size in sizes if where is memory and ring
        )

    def used(self, memory: Memory) -> int:
        return self._ring_bytes(memory) + self.packing.sizes.get((memory, None), 0)


def slot_budget(chip: Chip) -> int:
    """The bytes of UB that one turn may take and still be double-buffered."""
    return (chip.ub - resident_budget(chip)) // 2 // program.REPEAT * program.REPEAT


def resident_budget(chip: Chip) -> int:
    return chip.ub // _RESIDENT_SHARE


def ub_fill(body: list[Statement], chip: Chip) -> float:
    """The share that `body` takes of the tighter of UB's two budgets."""
    sizes = pack(body).sizes
    turn, resident = (sizes.get((Memory.UB, ring), 0) for ring in (Ring.UB, None))
    # Another stage may want the table of indices.
    return max(turn / slot_budget(chip), (resident + program.REPEAT) / resident_budget(chip))


def place(body: list[Statement], chip: Chip) -> Placement:
    """Rings get two slots where the memory has room for them."""
    turns = (
        statement.ring for statement in program.walk(body) if isinstance(statement, program.Turn)
    )
    placement = Placement(pack(body), dict.fromkeys(turns, 2))
    for memory, ring in placement.packing.sizes:
        if ring and placement.used(memory) > getattr(chip, memory.value):
            placement.depths[ring] = 1
    for memory in Memory:
        if placement.used(memory) > getattr(chip, memory.value):
            raise InternalError(
                f"the chosen tiles take {placement.used(memory)} bytes of {memory.name}"
            )
    return placement


def pack(body: list[Statement]) -> Packing:
    """First fit, in order of definition."""
    offsets: dict[Tile, int] = {}
    sizes: dict[Pool, int] = {}
    live: dict[Pool, list[tuple[int, int, int]]] = defaultdict(list)
    for tile, (first, last) in _lifetimes(body).items():
        pool = tile.memory, tile.ring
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
