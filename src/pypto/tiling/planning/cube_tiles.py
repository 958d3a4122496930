"""Chooses a matmul's L0 and L1 tiles."""

from __future__ import annotations

import math

from pypto.chips import Chip
from pypto.graph import ops, scalars
from pypto.graph.ir import CubeTiles
from pypto.graph.scalars import Scalar
from pypto.tiling.planning.plan import CubeStage

_DEFAULT = CubeTiles(m=(128, 128), k=(64, 256), n=(256, 256))
_ACCUMULATOR_SIZE = 4
# A load into L0 moves at most 255 fractals along an axis.
_MOST_L0 = 1024


def choose_cube_tiles(stage: CubeStage, chip: Chip, cores: int) -> str | None:
    """Returns a note if the user's tiles had to change."""
    hint = stage.value.hints.cube_tiles
    size = stage.left.dtype.size
    step = ops.MX_PAIR if stage.scales else 32 if size == 1 else 16
    # Scales are a sixteenth of their elements at most, and their two panels are rounded up.
    l1 = (chip.l1 - 2048) * 16 // 17 if stage.scales else chip.l1
    wanted, hint = hint or _DEFAULT, None if stage.addends else hint
    lefts = max(map(len, stage.by_right_operand))
    left, right = (operand.shape for operand in stage.value.inputs[:2])
    m, k, n = (
        [_trimmed(tile, step, box, extent) for tile in (min(pair[0], _MOST_L0), pair[1])]
        for pair, box, extent in (
            (wanted.m, left[-2], stage.m),
            (wanted.k, left[-1], stage.k),
            (wanted.n, right[-1], stage.n),
        )
    )

    def halve(pair: list[int], level: int) -> None:
        pair[level] = math.ceil(pair[level] / 2 / step) * step

    def settle() -> CubeTiles:
        # Several accumulators can share a pair of L1 panels only if those span all of K.
        for pair in (m, k, n):
            pair[1] = math.ceil(pair[1] / pair[0]) * pair[0]
        spans_k = scalars.at_least(k[1], stage.k) and not stage.addends
        outer_m, outer_n = (pair[1] if spans_k else pair[0] for pair in (m, n))
        return CubeTiles((m[0], outer_m), (k[0], k[1]), (n[0], outer_n))

    asked = settle()
    if stage.addends:  # the tiles may have been meant for several accumulators in turn
        n[0] = min(n[1], max(n[0], _DEFAULT.n[0]))
    # The user's tiles may fill a memory. Ours leave half of it, to be filled meanwhile.
    slots = 1 if hint else 2
    while m[0] * n[0] * _ACCUMULATOR_SIZE > chip.l0c:
        halve(max(m, n), 0)
    while max(m[0] / chip.l0a, n[0] / chip.l0b) * k[0] * size * slots > 1:
        halve(k if k[0] > step else max(m, n), 0)
    stage.tiles = settle()
    while (lefts * stage.tiles.m[1] + stage.tiles.n[1]) * k[1] * size * slots > l1:
        pair = max((m, k, n), key=lambda pair: pair[1] // pair[0])
        if pair[1] == pair[0]:
            halve(pair := k if k[0] > step else max(m, n), 0)
        pair[1] = max(pair[1] // pair[0] // 2, 1) * pair[0]
        stage.tiles = settle()
    while not hint and scalars.at_least(cores // 2, stage.tasks) and max(m[0], n[0]) > 64:
        pair = max(m, n)
        halve(pair, 0)
        pair[1] = pair[0]
        stage.tiles = settle()
    if not hint or stage.tiles == asked:
        return None
    return f"cube tiles {hint} do not fit L0 and L1; using {stage.tiles}"


def _trimmed(tile: int, step: int, *extents: Scalar) -> int:
    needed = min([tile] + [extent for extent in extents if isinstance(extent, int)])
    return max(math.ceil(needed / step), 1) * step
