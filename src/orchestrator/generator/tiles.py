"""Tile shapes: DESIGN.md's where they keep upstream's limits, and otherwise our own."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

from orchestrator.generator.blocks import power_below
from orchestrator.generator.program import Call, Tensor
from orchestrator.phase import Choice, Module
from pypto.chips import Chip
from pypto.graph.dtypes import BOOL, DataType
from pypto.graph.ir import CubeTiles

VectorTile: TypeAlias = tuple[int, ...]

ALIGNMENT = 32
FRACTAL = 16
STAGE_BYTES = 160 * 1024
"""For a stage's live tiles, and a second set of those that are copied while it works."""
REDUCTION_BYTES = 64 * 1024
MOST_REDUCED_ROWS = 255
PANELS = 256, 512
"""The most rows and columns to keep in L1."""
_REDUCTIONS = ("sum", "prod", "amax", "amin")
_ALONG_AXIS = {
    "gather": 1,
    "scatter": 1,
    "index_select": 1,
    "index_add": 1,
    "argsort": 1,
    "topk": 2,
}


def tensors_of(call: Call) -> list[Tensor]:
    """The blocks that a call touches, without the whole tensor of a view or a store."""
    if call.function == "assemble":
        return call.operands[:1]
    return [*([] if call.unit == "memory" else call.operands), *filter(None, [call.result])]


def rank_of(call: Call) -> int:
    return max(len(tensor.shape) for tensor in tensors_of(call))


def _extents(tensor: Tensor) -> tuple[int, ...]:
    return cast("tuple[int, ...]", tensor.shape)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def format_cube(tiles: CubeTiles) -> str:
    return ", ".join(str(list(pair)) for pair in (tiles.m, tiles.k, tiles.n))


class Tiler:
    """`size` is the most bytes that an element of a dtype takes in any variant."""

    def __init__(self, chip: Chip, size: Callable[[DataType], int]) -> None:
        self.chip, self.size = chip, size
        self.choices: list[Choice] = []

    def for_copy(self, call: Call) -> VectorTile:
        return self._own_vector([call], [call])

    def vector(self, calls: Sequence[Call], stage: Sequence[Call], module: Module) -> VectorTile:
        """One tile for calls of one rank. They share the chip with the rest of `stage`."""
        wish, reason = module.tiling.vector_tile, "DESIGN.md gives none"
        if wish is not None:
            tile = with_rank(wish, rank_of(calls[0]))
            reason = self._vector_fault(tile, calls)
            if not reason:
                remark = "" if tile == wish else f"{wish}, for blocks of rank {len(tile)}"
                self.choices.append(Choice(module.name, "vector tile", str(tile), True, remark))
                return tile
            reason = f"{wish} does not fit: {reason}"
        tile = self._own_vector(calls, stage)
        self.choices.append(Choice(module.name, "vector tile", str(tile), False, reason))
        return tile

    def cube(self, call: Call, module: Module) -> CubeTiles:
        wish, reason = module.tiling.cube_tiles, "DESIGN.md gives none"
        size = self.size(call.operands[0].dtype)
        if wish is not None:
            reason = self._cube_fault(wish, size)
            if not reason:
                self.choices.append(Choice(module.name, "cube tiles", format_cube(wish), True))
                return wish
            reason = f"{format_cube(wish)} does not fit: {reason}"
        tiles = self._own_cube(call, size)
        self.choices.append(Choice(module.name, "cube tiles", format_cube(tiles), False, reason))
        return tiles

    def _lanes(self, calls: Sequence[Call]) -> int:
        """The elements in 32 bytes of the narrowest type."""
        dtypes = [tensor.dtype for call in calls for tensor in tensors_of(call)]
        return ALIGNMENT // min((dtype.size for dtype in dtypes if dtype is not BOOL), default=1)

    def _most_elements(self, calls: Sequence[Call]) -> int:
        """Upstream's limit: a tile, two to four times over, must fit the unified buffer."""
        limits = []
        for call in calls:
            size = max(self.size(tensor.dtype) for tensor in tensors_of(call))
            is_reduction = call.function in _REDUCTIONS
            copies = 4 if is_reduction or call.function == "expand_clone" else 2
            copies = max(copies, min(len(call.operands), 2) + 1)
            limits.append(self.chip.ub_physical // copies // size)
            if is_reduction:
                limits.append(REDUCTION_BYTES // size)
        return min(limits)

    def _vector_fault(self, tile: VectorTile, calls: Sequence[Call]) -> str:
        if min(tile) < 1:
            return "its extents must be positive"
        if tile[-1] % (lanes := self._lanes(calls)):
            return f"its last extent must be a multiple of {lanes}, which is 32 bytes"
        if math.prod(tile) > (most := self._most_elements(calls)):
            return f"the unified buffer has room for {most} elements a tile"
        is_extreme = any(call.function in ("amax", "amin") for call in calls)
        if is_extreme and math.prod(tile[-2:-1]) > MOST_REDUCED_ROWS:
            return f"amax and amin take at most {MOST_REDUCED_ROWS} rows a tile"
        return ""

    def _own_vector(self, calls: Sequence[Call], stage: Sequence[Call]) -> VectorTile:
        rank, lanes = rank_of(calls[0]), self._lanes(calls)
        shapes = (_extents(x) for call in calls for x in tensors_of(call) if len(x.shape) == rank)
        shape = max(shapes, key=lambda extents: (math.prod(extents), extents[-1]))
        most = self._most_elements(calls)
        room = min(STAGE_BYTES // self._live_bytes(stage, math.prod(shape)), most)
        tile = [1] * (rank - 1) + [lanes]
        kept_whole = [
            call.args[_ALONG_AXIS.get(call.function, 1)] % rank
            for call in calls
            if call.function in _ALONG_AXIS or (call.function in _REDUCTIONS and call.args[1] == -1)
        ]
        if any(call.function in ("transpose", "permute") for call in calls):
            tile[-2] = min(shape[-2], 4 * FRACTAL)
        for axis in dict.fromkeys([*kept_whole, *reversed(range(rank))]):
            extent = _round_up(shape[axis], lanes) if axis == rank - 1 else shape[axis]
            others = math.prod(tile) // tile[axis]
            if extent * others > (most if axis in kept_whole else room):
                extent = power_below(room // others)
            if axis == rank - 2 and any(call.function in _REDUCTIONS for call in calls):
                extent = min(extent, power_below(MOST_REDUCED_ROWS))
            tile[axis] = max(extent, tile[axis])
        return tuple(tile)

    def _live_bytes(self, calls: Sequence[Call], elements: int) -> int:
        """For each element of a tile, the most bytes that are alive at once or on their way."""

        def weight(tensors: set[Tensor]) -> int:
            large = (x for x in tensors if 2 * math.prod(_extents(x)) > elements)
            return sum(self.size(tensor.dtype) for tensor in large)

        calls = [call for call in calls if call.unit != "cube"] or calls
        used = {operand for call in calls for operand in call.operands}
        live = {call.result for call in calls if call.result and call.result not in used}
        peak = stored = weight(live)
        for call in reversed(calls):
            # A result takes the place of an operand that dies, unless their widths differ.
            operands = set(tensors_of(call)) - {call.result}
            peak = max(peak, weight(live | operands if call.function == "cast" else live))
            live = live - {call.result} | operands
            peak = max(peak, weight(live))
        work = [call for call in calls if call.unit != "memory"]
        loaded = {x for call in work for x in tensors_of(call)} - {call.result for call in work}
        copied = max(stored, weight(loaded))
        # Saturating takes both words of a 64-bit integer apart.
        splits = any("satmode" in x.keywords and x.operands[0].dtype.size == 8 for x in work)
        return min(max(min(2 * peak, peak + 2 * copied) * (1 + splits), 8), 128)

    def _cube_fault(self, tiles: CubeTiles, size: int) -> str:
        pairs = tiles.m, tiles.k, tiles.n
        if any(small < 1 or large < small or large % small for small, large in pairs):
            return "each L0 extent must be positive and divide its L1 extent"
        multiple = max(FRACTAL, ALIGNMENT // size)
        if tiles.m[0] % FRACTAL or tiles.k[0] % multiple or tiles.n[0] % multiple:
            return f"its extents must be multiples of {multiple}"
        (m, big_m), (k, big_k), (n, big_n) = pairs
        needs = {
            "L0A": (m * k * size, self.chip.l0a),
            "L0B": (k * n * size, self.chip.l0b),
            "L0C": (m * n * 4, self.chip.l0c),
            "L1": ((big_m + big_n) * big_k * size, _round_up(self.chip.l1, 1024)),
        }
        for memory, (needed, held) in needs.items():
            if needed > held:
                return f"it needs {needed // 1024} KiB of {memory}, which holds {held // 1024} KiB"
        return ""

    def _own_cube(self, call: Call, size: int) -> CubeTiles:
        """Half of L0A, L0B and L1 at most, so that the next operands load during a multiply."""
        assert call.result is not None
        multiple = max(FRACTAL, ALIGNMENT // size)
        depth = _extents(call.operands[0])[-2 if call.keywords.get("a_trans") else -1]
        rows, columns = _extents(call.result)[-2:]
        rows, columns = _round_up(rows, FRACTAL), _round_up(columns, multiple)
        depth = _round_up(depth, multiple)
        # Panels that span K serve several L0 tiles. Otherwise the accumulator should be large.
        is_shallow = depth * sum(PANELS) * size <= self.chip.l1 // 2
        n = min(columns, 128 if is_shallow else 256)
        m = min(rows, 128 if is_shallow or n > 128 else 256)
        k = min(depth, power_below(min(self.chip.l0a // m, self.chip.l0b // n) // 2 // size))
        if is_shallow:
            big_m, big_n = _round_up(min(rows, PANELS[0]), m), _round_up(min(columns, PANELS[1]), n)
            return CubeTiles((m, big_m), (k, _round_up(depth, k)), (n, big_n))
        panels = power_below(self.chip.l1 // 2 // ((m + n) * k * size))
        return CubeTiles((m, m), (k, k * min(panels, -(-depth // k))), (n, n))


def with_rank(tile: VectorTile, rank: int) -> VectorTile:
    """Blocks have no axes of extent 1, so a tile loses those first."""
    extents = list(tile)
    while len(extents) > rank:
        extents.pop(extents.index(1) if 1 in extents[:-1] else 0)
    return (1,) * (rank - len(extents)) + tuple(extents)
