"""The blocks and tiles that lie one step from a given one, for a search over schedules."""

from __future__ import annotations

import math
from collections.abc import Sequence

_FRACTAL = 16
_LONG_BLOCK, _LONG_BLOCK_STEP = 512, 128
"""A long block along a row should still start on a whole number of vector repeats."""

NEAR_FACTORS, FAR_FACTORS = (2, 0.5), (4, 0.25)
VECTOR_STEPS = ((2, 1), (1, 2), (0.5, 1), (1, 0.5), (2, 0.5), (0.5, 2))
"""Factors for the rows and the columns."""
CUBE_STEPS = (
    *((2, 1, 1), (1, 2, 1), (1, 1, 2), (0.5, 1, 1), (1, 0.5, 1), (1, 1, 0.5)),
    *((2, 1, 0.5), (0.5, 1, 2), (2, 0.5, 1), (1, 0.5, 2), (0.5, 2, 1), (1, 2, 0.5)),
)
"""Factors for M, K and N."""
PANEL_STEPS = CUBE_STEPS[:6]


def scaled(extent: int, factor: float, multiple: int = 1) -> int:
    return max(math.ceil(extent * factor / multiple), 1) * multiple


def evenly_shared(block: int, extent: int, cores: int) -> int:
    """The nearest block that gives each core the same number of trips."""
    trips = cores * max(round(extent / block / cores), 1)
    multiple = _LONG_BLOCK_STEP if block > _LONG_BLOCK else _FRACTAL if block > 2 * _FRACTAL else 1
    return scaled(extent, 1 / trips, multiple)


def scaled_vector_tile(tile: Sequence[int], rows: float, columns: float) -> tuple[int, ...]:
    *outer, last = tile
    if outer:
        # The last axis before the columns that a tile spans at all.
        at = max((at for at, n in enumerate(outer) if n > 1), default=len(outer) - 1)
        outer[at] = scaled(outer[at], rows)
    return (*outer, scaled(last, columns, math.gcd(last, 32)))


def scaled_cube_tiles(
    tiles: Sequence[Sequence[int]], factors: Sequence[float], is_l1_only: bool
) -> tuple[tuple[int, int], ...]:
    pairs = []
    for axis, (l0, l1), factor in zip("mkn", tiles, factors, strict=True):
        small = l0 if is_l1_only else scaled(l0, factor, _FRACTAL)
        # A panel of K stays as deep when the steps through it change.
        pairs.append((small, scaled(l1, factor if is_l1_only or axis != "k" else 1, small)))
    return tuple(pairs)
