"""The vector tile shape of a group of calls on blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

from pypto.chips import Chip
from pypto.graph import ir, ops
from pypto.graph.dtypes import BOOL, DataType
from pypto.graph.ir import Value
from pypto.tiling import upstream
from pypto.tiling.blocking.block_sizes import power_below, round_up, static_shape
from pypto.tiling.blocking.steps import Call, arguments_of

VectorTile: TypeAlias = tuple[int, ...]

STAGE_SHARE = 5 / 6
"""Of UB, for a stage's live tiles, and a second set of those that are copied while it works."""
TRANSPOSED_ROWS = 64
SHORT_COLUMN = 32
"""A reduced axis up to so long is held whole before the rows get their length."""


def blocks_of(call: Call) -> list[Value]:
    return [*arguments_of(call), *([call] if isinstance(call, Value) else [])]


def rank_of(call: Call) -> int:
    return max(block.rank for block in blocks_of(call))


def with_rank(tile: VectorTile, rank: int) -> VectorTile:
    """Blocks have no axes of extent 1, so a tile loses those first."""
    extents = list(tile)
    while len(extents) > rank:
        extents.pop(extents.index(1) if 1 in extents[:-1] else 0)
    return (1,) * (rank - len(extents)) + tuple(extents)


class LiveBytes:
    """Of the calls that share the chip. Many groups of them ask, for few sizes of block."""

    def __init__(self, calls: Sequence[Call], size: Callable[[DataType], int]) -> None:
        self.calls, self.size = calls, size
        self.per_element = cache(self._per_element)

    def _per_element(self, elements: int) -> int:
        """For each element of a tile, the most bytes that are alive at once or on their way."""

        def weight(blocks: set[Value]) -> int:
            large = (x for x in blocks if 2 * math.prod(static_shape(x)) > elements)
            return sum(self.size(block.dtype) for block in large)

        def does(call: Call, op: ops.Op) -> bool:
            return isinstance(call, Value) and call.op is op

        calls = [call for call in self.calls if not does(call, ops.matmul)] or self.calls
        used = {operand for call in calls for operand in arguments_of(call)}
        live = {call for call in calls if isinstance(call, Value) and call not in used}
        peak = stored = held = weight(live)
        for call in reversed(calls):
            dying, result = set(arguments_of(call)) - live, live & {call}
            held += weight(dying)
            # A result takes the place of an operand that dies, unless their widths differ.
            peak = max(peak, held if does(call, ops.cast) else held - weight(result))
            held -= weight(result)
            live -= result
            live |= dying
        work = {call for call in calls if not does(call, ops.load)}
        copied = max(stored, weight({x for call in work for x in blocks_of(call) if x not in work}))
        # Saturating takes both words of a 64-bit integer apart.
        splits = any(
            isinstance(x, ir.Value) and x.attrs.get("saturate") and x.inputs[0].dtype.size == 8
            for x in work
        )
        return min(max(min(2 * peak, peak + 2 * copied) * (1 + splits), 8), 128)


class VectorShapes:
    """`size` is the most bytes that an element of a dtype takes in any variant."""

    def __init__(self, calls: Sequence[Call], chip: Chip, size: Callable[[DataType], int]) -> None:
        self.calls, self.chip, self.size = calls, chip, size
        self.values = [call for call in calls if isinstance(call, Value)]
        dtypes = {block.dtype for call in calls for block in blocks_of(call)} - {BOOL}
        self.lanes = upstream.TILE_ALIGNMENT // min((dtype.size for dtype in dtypes), default=1)
        self.most = min(map(self._most_elements, calls))

    def _most_elements(self, call: Call) -> int:
        """Upstream's limit: a tile, two to four times over, must fit the unified buffer."""
        size = max(self.size(block.dtype) for block in blocks_of(call))
        op = call.op if isinstance(call, Value) else None
        if isinstance(op, ops.Reduction):
            return min(self.chip.ub_physical // 4, upstream.REDUCTION_TILE_BYTES) // size
        takes_two = len(arguments_of(call)) > 1 or op is None
        return self.chip.ub_physical // (4 if op is ops.expand else 3 if takes_two else 2) // size

    def fault(self, tile: VectorTile) -> str:
        """Why upstream would refuse it, if it would."""
        if min(tile) < 1:
            return "its extents must be positive"
        if tile[-1] % self.lanes:
            return f"its last extent must be a multiple of {self.lanes}, which is 32 bytes"
        if math.prod(tile) > self.most:
            return f"the unified buffer has room for {self.most} elements a tile"
        is_extreme = any(value.op in (ops.amax, ops.amin) for value in self.values)
        if is_extreme and math.prod(tile[-2:-1]) > upstream.MOST_REDUCED_ROWS:
            return f"amax and amin take at most {upstream.MOST_REDUCED_ROWS} rows a tile"
        return ""

    def first_guess(self, stage: LiveBytes) -> VectorTile:
        """The calls share the chip with the rest of `stage`. The allocator has the last word."""
        rank = rank_of(self.calls[0])
        shapes = (static_shape(x) for call in self.calls for x in blocks_of(call) if x.rank == rank)
        shape = max(shapes, key=lambda extents: (math.prod(extents), extents[-1]))
        budget = int(self.chip.ub_physical * STAGE_SHARE)
        room = min(budget // stage.per_element(math.prod(shape)), self.most)
        tile = [1] * (rank - 1) + [self.lanes]
        reductions = [value for value in self.values if isinstance(value.op, ops.Reduction)]
        kept_whole = [
            value.attrs["axis"]
            for value in self.values
            if isinstance(value.op, ops.Indexing | ops.Argsort)
            or (value in reductions and value.attrs["axis"] == rank - 1)
            or (value in reductions and shape[value.attrs["axis"]] <= SHORT_COLUMN)
        ]
        if any(value.op is ops.permute for value in self.values):
            tile[-2] = min(shape[-2], TRANSPOSED_ROWS)
        for axis in dict.fromkeys([*kept_whole, *reversed(range(rank))]):
            extent = round_up(shape[axis], self.lanes) if axis == rank - 1 else shape[axis]
            others = math.prod(tile) // tile[axis]
            if extent * others > (self.most if axis in kept_whole else room):
                extent = power_below(room // others)
            if axis == rank - 2 and reductions:
                extent = min(extent, power_below(upstream.MOST_REDUCED_ROWS))
            tile[axis] = max(extent, tile[axis])
        return tuple(tile)
