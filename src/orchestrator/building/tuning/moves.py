"""The plans that a search starts from, and the steps that lead from one plan to the next."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, TypeAlias

from orchestrator.base import limits
from orchestrator.building.tuning.plan import ModulePlan, Pins
from orchestrator.building.tuning.records import Survey
from orchestrator.printing.phase import Choice
from pypto.tiling import neighbours
from pypto.tiling.neighbours import CUBE_STEPS, FAR_FACTORS, NEAR_FACTORS, PANEL_STEPS, VECTOR_STEPS

_VECTOR, _CUBE = "vector tile", "cube tiles"


def starting_plans(survey: Survey) -> list[Pins]:
    """DESIGN.md's plan with each part left to the generator, which is often far from it."""
    design = survey.basis.design
    free = Pins(modules=dict.fromkeys(design.modules, ModulePlan()))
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


@dataclass(frozen=True)
class ScaleBlock:
    axis: str
    factor: float

    def made(self, plan: Pins, choices: Sequence[Choice]) -> Pins:
        return _with_block(plan, choices, self.axis, partial(neighbours.scaled, factor=self.factor))


@dataclass(frozen=True)
class ShareOut:
    axis: str
    extent: int
    cores: int

    def made(self, plan: Pins, choices: Sequence[Choice]) -> Pins:
        even = partial(neighbours.evenly_shared, extent=self.extent, cores=self.cores)
        return _with_block(plan, choices, self.axis, even)


def _with_block(
    plan: Pins, choices: Sequence[Choice], axis: str, change: Callable[[int], int]
) -> Pins:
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

    def made(self, plan: Pins, choices: Sequence[Choice]) -> Pins:
        for module, tile in _in_force(choices, _VECTOR, self.modules).items():
            plan = plan.changed(
                [module], vector_tile=neighbours.scaled_vector_tile(tile, self.rows, self.columns)
            )
        return plan


@dataclass(frozen=True)
class ScaleCubeTiles:
    modules: tuple[str, ...]
    factors: tuple[float, float, float]
    is_l1_only: bool

    def made(self, plan: Pins, choices: Sequence[Choice]) -> Pins:
        for module, tiles in _in_force(choices, _CUBE, self.modules).items():
            pairs = neighbours.scaled_cube_tiles(tiles, self.factors, self.is_l1_only)
            plan = plan.changed([module], cube_tiles=pairs)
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
    blocks: list[Move] = [ScaleBlock(axis, factor) for factor in NEAR_FACTORS for axis in axes]
    for axis in axes:
        if extent := int(axis) if axis.isdecimal() else survey.extents.get(axis):
            blocks.append(ShareOut(axis, extent, survey.cores[bool(cube)]))
    blocks += [ScaleBlock(axis, factor) for factor in FAR_FACTORS for axis in axes]
    kinds: list[Sequence[Move]] = [
        blocks,
        [ScaleVectorTile(group, *step) for group in _groups(vector) for step in VECTOR_STEPS],
        [ScaleCubeTiles(group, step, False) for group in _groups(cube) for step in CUBE_STEPS],
        [ScaleCubeTiles(group, step, True) for group in _groups(cube) for step in PANEL_STEPS],
    ]
    return [move for turn in zip_longest(*kinds) for move in turn if move]


def _groups(modules: tuple[str, ...]) -> list[tuple[str, ...]]:
    """All together first, as fused modules share one tile."""
    return list(dict.fromkeys([modules, *((module,) for module in modules)])) if modules else []
