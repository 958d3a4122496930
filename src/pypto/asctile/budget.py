"""Whether the tiles that a kernel holds at once fit UB.

The compiler could cut them smaller, but whoever writes tiles chooses their sizes, and must be told.
Only what the user names is counted, from where it is made to its last use.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pypto.asctile.capture import Allocation
from pypto.asctile.errors import TileError, warn
from pypto.asctile.padding import padded
from pypto.asctile.types import TensorLocation
from pypto.chips import Chip
from pypto.frontend.liveness import place_read, place_written
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import BOOL, DataType
from pypto.source import Location

_BLOCK_BYTES = 32
_LISTED = 4


@dataclass(frozen=True)
class _Size:
    shape: tuple[int, ...] = (0,)
    dtype: DataType = BOOL
    copies: int = 1

    @classmethod
    def of(cls, value: ir.Value, copies: int = 1) -> _Size:
        return cls(tuple(scalars.evaluate(x, {}) for x in value.shape), value.dtype, copies)

    @property
    def nbytes(self) -> int:
        count = math.prod(self.shape)
        size = -(-count // 8) if self.dtype is BOOL else count * self.dtype.size
        return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES * self.copies

    def cut(self, extent: int, to: int) -> _Size:
        """With the first axis that is `extent` long made shorter."""
        if extent not in self.shape:
            return self
        axis = self.shape.index(extent)
        return replace(self, shape=(*self.shape[:axis], to, *self.shape[axis + 1 :]))


@dataclass(eq=False)
class _LiveTile:
    name: str
    size: _Size
    location: Location | None
    first: int
    last: int
    is_in_ub: bool

    @property
    def nbytes(self) -> int:
        return self.size.nbytes


def _lifetimes(body: ir.Block, allocations: Mapping[ir.Value, Allocation]) -> list[_LiveTile]:
    order = list(ir.walk(body))
    loops = [
        (at, at + sum(1 for _ in ir.walk(loop.body)) + 1)
        for at, loop in enumerate(order)
        if isinstance(loop, ir.Loop)
    ]
    tiles: dict[object, _LiveTile] = {}
    holders: dict[ir.Value, set[_LiveTile]] = {}
    undecided: set[_LiveTile] = set()

    def use(tile: _LiveTile, here: int) -> None:
        ends = (end for start, end in loops if tile.first < start < here < end)
        tile.last = max(tile.last, here, *ends)

    for here, statement in enumerate(order):
        sources = {tile for x in ir.operands_of(statement) for tile in holders[x]}
        if isinstance(statement, ir.Declare):
            storage = statement.storage
            tiles[storage] = _LiveTile(storage.name, _Size(), statement.location, here, here, False)
        if home := tiles.get(place_read(statement) or place_written(statement)):
            if isinstance(statement, ir.Store):  # a carried tile is computed where it is kept
                home.is_in_ub |= any(tile.is_in_ub or tile in undecided for tile in sources)
                home.size = _Size.of(statement.value)
                if statement.value in tiles:
                    tiles[statement.value].size = _Size()
            sources.add(home)
        op = getattr(statement, "op", None)
        for tile in sources:
            use(tile, here)
            is_for_cube = op in (padded, ops.matmul) or isinstance(op, ops.Movement)
            tile.is_in_ub |= tile in undecided and not is_for_cube
        if not isinstance(statement, ir.Value):
            continue
        holders[statement] = set() if op is ops.matmul else sources
        if allocation := allocations.get(statement):
            size, is_in_ub = (
                _Size.of(statement, allocation.copies),
                allocation.memory is TensorLocation.UB,
            )
            tile = tiles[statement] = _LiveTile(
                statement.name, size, statement.location, here, here, is_in_ub
            )
            holders[statement] = {tile}
            undecided |= {tile} if allocation.memory is TensorLocation.Auto else set()
    return [tile for tile in tiles.values() if tile.is_in_ub and tile.nbytes]


def _peak(tiles: Sequence[_LiveTile], capacity: int) -> tuple[int, list[_LiveTile]]:
    """A result gets room of its own if there is any, else that of an operand which it outlives."""
    live: list[_LiveTile] = []
    peak, crowd = 0, live
    for tile in tiles:
        live = [*(other for other in live if other.last >= tile.first), tile]
        need = sum(other.nbytes for other in live)
        if need > capacity:
            need -= min(tile.nbytes, sum(x.nbytes for x in live[:-1] if x.last == tile.first))
        if need > peak:
            peak, crowd = need, live
    return peak, crowd


def _size_that_fits(tiles: Sequence[_LiveTile], largest: _Size, capacity: int) -> _Size | None:
    """Shortens one extent of the largest tile, and the same extent of every other."""
    for extent in largest.shape:

        def overflows(to: int, extent: int = extent) -> bool:
            smaller = [replace(tile, size=tile.size.cut(extent, to)) for tile in tiles]
            return _peak(smaller, capacity)[0] > capacity

        if most := bisect.bisect_left(range(1, extent), True, key=overflows):
            # Whole blocks suit every dtype, and the cube.
            return largest.cut(extent, most - most % _BLOCK_BYTES or 1 << most.bit_length() - 1)
    return None


def check_ub(body: ir.Block, allocations: Mapping[ir.Value, Allocation], chip: Chip) -> None:
    capacity = chip.ub_physical if chip.arch == 2201 else chip.ub
    tiles = _lifetimes(body, allocations)
    peak, crowd = _peak(tiles, capacity)
    if peak > capacity:
        largest = sorted(crowd, key=lambda tile: -tile.nbytes)[:_LISTED]
        lines = [
            f"  {t.nbytes} bytes: {t.location}: {t.location.text}" for t in largest if t.location
        ]
        size = largest[0].size
        fitting = _size_that_fits(tiles, size, chip.ub)
        advice = (
            f"{list(fitting.shape)} in place of {list(size.shape)} would fit. " if fitting else ""
        )
        raise TileError(
            f"UB overflow: {capacity} bytes are available on {chip.name}, and {peak} bytes are "
            f"used. {advice}Use smaller tiles, or a smaller unroll_factor, which multiplies those "
            "that are copied in. The largest:\n" + "\n".join(lines)
        )
    if peak > chip.ub:
        warn(
            f"these tiles take {peak} bytes ({peak / 1024:.0f} KiB) of UB, but on {chip.name} all "
            f"above {chip.ub} is the library's scratch area; the compiler keeps them out of it",
            crowd[-1].location,
        )
