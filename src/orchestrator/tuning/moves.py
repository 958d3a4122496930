"""The plans that a search starts from, and the steps that lead from one plan to the next."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeAlias

from orchestrator import limits
from orchestrator.phase import Choice
from orchestrator.tuning.plan import ModulePlan, Plan
from orchestrator.tuning.records import Survey

_VECTOR, _CUBE = "vector tile", "cube tiles"
_FRACTAL = 16
_VECTOR_STEPS = ((2, 1), (1, 2), (0.5, 1), (1, 0.5), (2, 0.5), (0.5, 2))
# Factors for M, K and N.
_CUBE_STEPS = (
    *((2, 1, 1), (1, 2, 1), (1, 1, 2), (0.5, 1, 1), (1, 0.5, 1), (1, 1, 0.5)),
    *((2, 1, 0.5), (0.5, 1, 2), (2, 0.5, 1), (1, 0.5, 2), (0.5, 2, 1), (1, 2, 0.5)),
)
_PANEL_STEPS = _CUBE_STEPS[:6]


def starting_plans(survey: Survey) -> list[Plan]:
    """DESIGN.md's plan with each part left to the generator, which is often far from it."""
    design = survey.basis.design
    free = Plan(modules=dict.fromkeys(design.modules, ModulePlan()))
    plans = [
        free,
        design.changed(design.modules, blocks={}),
        design.changed(design.modules, vector_tile=None),
        design.changed(design.modules, cube_tiles=None),
    ]
    sizes = {name: size for name, size in survey.extents.items() if size}
    return [plan.model_copy(update={"planned_for": sizes}) for plan in (*plans, design)] + plans


def _in_force(choices: Sequence[Choice], subject: str, modules: Sequence[str]) -> dict[str, Any]:
    """By module. Where one has several, the largest: the others are for leftovers."""
    found: dict[str, list[Any]] = {}
    for choice in choices:
        if choice.module in modules and _subject(choice) == subject:
            found.setdefault(choice.module, []).append(ast.literal_eval(choice.value))
    return {module: max(values, key=_volume) for module, values in found.items()}


def _subject(choice: Choice) -> str:
    return re.sub(r"^block of (an axis of )?", "block ", choice.subject)


def _volume(shape: Any) -> int:
    return shape if isinstance(shape, int) else math.prod(map(_volume, shape))


def _scaled(extent: int, factor: float, multiple: int = 1) -> int:
    return max(math.ceil(extent * factor / multiple), 1) * multiple


@dataclass(frozen=True)
class ScaleBlock:
    axis: str
    factor: float

    def made(self, plan: Plan, choices: Sequence[Choice]) -> Plan:
        return _with_block(plan, choices, self.axis, lambda block: _scaled(block, self.factor))


@dataclass(frozen=True)
class ShareOut:
    """The nearest block that gives each core the same number of trips."""

    axis: str
    extent: int
    cores: int

    def made(self, plan: Plan, choices: Sequence[Choice]) -> Plan:
        def even(block: int) -> int:
            trips = self.cores * max(round(self.extent / block / self.cores), 1)
            # A long block along a row should still start on a whole number of vector repeats.
            multiple = 128 if block > 512 else _FRACTAL if block > 2 * _FRACTAL else 1
            return _scaled(self.extent, 1 / trips, multiple)

        return _with_block(plan, choices, self.axis, even)


def _with_block(
    plan: Plan, choices: Sequence[Choice], axis: str, change: Callable[[int], int]
) -> Plan:
    """Modules share their loops, so all of them get the new block."""
    if blocks := _in_force(choices, f"block {axis}", list(plan.modules)):
        block = {axis: min(change(max(blocks.values())), limits.LARGEST_EXTENT)}
        for module, own in plan.modules.items():
            plan = plan.changed([module], blocks=dict(sorted((own.blocks | block).items())))
    return plan


@dataclass(frozen=True)
class ScaleVectorTile:
    modules: tuple[str, ...]
    rows: float
    columns: float

    def made(self, plan: Plan, choices: Sequence[Choice]) -> Plan:
        for module, tile in _in_force(choices, _VECTOR, self.modules).items():
            *outer, columns = tile
            if outer:
                # The last axis before the columns that a tile spans at all.
                at = max((at for at, n in enumerate(outer) if n > 1), default=len(outer) - 1)
                outer[at] = _scaled(outer[at], self.rows)
            multiple = math.gcd(columns, 32)
            tile = (*outer, _scaled(columns, self.columns, multiple))
            plan = plan.changed([module], vector_tile=tile)
        return plan


@dataclass(frozen=True)
class ScaleCubeTiles:
    modules: tuple[str, ...]
    factors: tuple[float, float, float]
    is_l1_only: bool

    def made(self, plan: Plan, choices: Sequence[Choice]) -> Plan:
        for module, tiles in _in_force(choices, _CUBE, self.modules).items():
            pairs = []
            for axis, (l0, l1), factor in zip("mkn", tiles, self.factors, strict=True):
                small = l0 if self.is_l1_only else _scaled(l0, factor, _FRACTAL)
                # A panel of K stays as deep when the steps through it change.
                large = _scaled(l1, factor if self.is_l1_only or axis != "k" else 1, small)
                pairs.append((small, large))
            plan = plan.changed([module], cube_tiles=tuple(pairs))
        return plan


Move: TypeAlias = ScaleBlock | ShareOut | ScaleVectorTile | ScaleCubeTiles


def moves_for(choices: Sequence[Choice], survey: Survey) -> list[Move]:
    """The kinds take turns, so that a small budget gets a taste of each."""
    owners: dict[str, tuple[str, ...]] = {}
    for choice in choices:
        subject = _subject(choice)
        owners[subject] = tuple(dict.fromkeys([*owners.get(subject, ()), choice.module]))
    vector, cube = owners.pop(_VECTOR, ()), owners.pop(_CUBE, ())
    axes = [subject.removeprefix("block ") for subject in owners if subject.startswith("block ")]
    blocks: list[Move] = [ScaleBlock(axis, factor) for factor in (2, 0.5) for axis in axes]
    for axis in axes:
        if extent := int(axis) if axis.isdecimal() else survey.extents.get(axis):
            blocks.append(ShareOut(axis, extent, survey.cores[bool(cube)]))
    blocks += [ScaleBlock(axis, factor) for factor in (4, 0.25) for axis in axes]
    kinds: list[Sequence[Move]] = [
        blocks,
        [ScaleVectorTile(group, *step) for group in _groups(vector) for step in _VECTOR_STEPS],
        [ScaleCubeTiles(group, step, False) for group in _groups(cube) for step in _CUBE_STEPS],
        [ScaleCubeTiles(group, step, True) for group in _groups(cube) for step in _PANEL_STEPS],
    ]
    return [move for turn in zip_longest(*kinds) for move in turn if move]


def _groups(modules: tuple[str, ...]) -> list[tuple[str, ...]]:
    """All together first, as fused modules share one tile."""
    return list(dict.fromkeys([modules, *((module,) for module in modules)])) if modules else []
