"""A plan: all that may be chosen about an operator's kernel without changing its math."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, replace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orchestrator.base import limits
from orchestrator.printing.phase import Module, Phase
from pypto.graph.ir import CubeTiles
from pypto.tiling.schedule import Tiling

Extent = Annotated[int, Field(ge=1, le=limits.LARGEST_EXTENT)]
Pair = tuple[Extent, Extent]


class ModulePlan(BaseModel):
    """What is absent is left to the generator."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    blocks: dict[str, Extent] = {}
    """By the axis's name or, for a fixed axis, its extent."""
    vector_tile: Annotated[tuple[Extent, ...], Field(min_length=1)] | None = None
    cube_tiles: tuple[Pair, Pair, Pair] | None = None
    """The L0 and L1 extents for M, K and N."""


class Pins(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    modules: dict[str, ModulePlan]
    """By name. Each takes the place of what DESIGN.md asks for that module."""
    planned_for: dict[str, Extent] = {}
    """The sizes that steer the generator's own choices, in place of the largest listed ones."""

    @staticmethod
    def of_design(modules: Iterable[Module]) -> Pins:
        return Pins(modules={module.name: _asked(module.tiling) for module in modules})

    @property
    def key(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def changed(self, names: Iterable[str], **fields: object) -> Pins:
        update = {name: self.modules[name].model_copy(update=fields) for name in names}
        return self.model_copy(update={"modules": self.modules | update})

    def applied_to(self, phase: Phase) -> Phase:
        def tiled(module: Module) -> Module:
            own = self.modules.get(module.name, ModulePlan())
            cube = CubeTiles(*own.cube_tiles) if own.cube_tiles else None
            return replace(module, tiling=Tiling(own.blocks, own.vector_tile, cube))

        return replace(
            phase,
            modules=tuple(map(tiled, phase.modules)),
            typical_extents=phase.typical_extents | self.planned_for,
            variants=tuple(map(self.applied_to, phase.variants)),
        )


def _asked(tiling: Tiling) -> ModulePlan:
    """Less any shape that is no shape at all, which the generator would pass over too."""
    cube = tiling.cube_tiles and astuple(tiling.cube_tiles)
    fields: dict[str, Any] = {"blocks": dict(sorted(tiling.blocks.items()))}
    fields |= {"vector_tile": tiling.vector_tile, "cube_tiles": cube}
    try:
        return ModulePlan(**fields)
    except ValidationError as error:
        faulty = {problem["loc"][0] for problem in error.errors()}
        return ModulePlan(**{name: x for name, x in fields.items() if name not in faulty})
