"""The cube tile shapes of a blocked matmul."""

from __future__ import annotations

from pypto.chips import Chip
from pypto.graph.ir import CubeTiles, Value
from pypto.tiling.blocking.block_sizes import power_below, round_up, static_shape
from pypto.tiling.upstream import TILE_ALIGNMENT

FRACTAL = 16
PANELS = 256, 512
"""The most rows and columns to keep in L1."""


def cube_fault(chip: Chip, tiles: CubeTiles, size: int) -> str:
    """Why upstream would refuse them for elements of `size` bytes, if it would."""
    pairs = tiles.m, tiles.k, tiles.n
    if any(small < 1 or large < small or large % small for small, large in pairs):
        return "each L0 extent must be positive and divide its L1 extent"
    multiple = max(FRACTAL, TILE_ALIGNMENT // size)
    if tiles.m[0] % FRACTAL or tiles.k[0] % multiple or tiles.n[0] % multiple:
        return f"its extents must be multiples of {multiple}"
    (m, big_m), (k, big_k), (n, big_n) = pairs
    needs = {
        "L0A": (m * k * size, chip.l0a),
        "L0B": (k * n * size, chip.l0b),
        "L0C": (m * n * 4, chip.l0c),
        "L1": ((big_m + big_n) * big_k * size, round_up(chip.l1, 1024)),
    }
    for memory, (needed, held) in needs.items():
        if needed > held:
            return f"it needs {needed // 1024} KiB of {memory}, which holds {held // 1024} KiB"
    return ""


def cube_tiles_for(chip: Chip, product: Value, size: int) -> CubeTiles:
    """Half of L0A, L0B and L1 at most, so that the next operands load during a multiply."""
    multiple = max(FRACTAL, TILE_ALIGNMENT // size)
    depth = static_shape(product.inputs[0])[-1]
    rows, columns = static_shape(product)[-2:]
    rows, columns = round_up(rows, FRACTAL), round_up(columns, multiple)
    depth = round_up(depth, multiple)
    # Panels that span K serve several L0 tiles. Otherwise the accumulator should be large.
    is_shallow = depth * sum(PANELS) * size <= chip.l1 // 2
    n = min(columns, 128 if is_shallow else 256)
    m = min(rows, 128 if is_shallow or n > 128 else 256)
    k = min(depth, power_below(min(chip.l0a // m, chip.l0b // n) // 2 // size))
    if is_shallow:
        big_m, big_n = round_up(min(rows, PANELS[0]), m), round_up(min(columns, PANELS[1]), n)
        return CubeTiles((m, big_m), (k, round_up(depth, k)), (n, big_n))
    panels = power_below(chip.l1 // 2 // ((m + n) * k * size))
    return CubeTiles((m, m), (k, k * min(panels, -(-depth // k))), (n, n))
