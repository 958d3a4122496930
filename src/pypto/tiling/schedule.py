"""The schedule: all that may be chosen about a kernel without changing its math."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial

from pypto.graph import scalars
from pypto.graph.ir import CubeTiles
from pypto.graph.scalars import Scalar, Var
from pypto.source import Location

UNKNOWN_EXTENT = 1024
"""What an axis is planned for when nothing says how long it will be."""


@dataclass(frozen=True)
class Tiling:
    """What is pinned for one module. The scheduler chooses the rest, and what does not fit."""

    blocks: Mapping[str, int] = field(default_factory=dict)
    """By a dynamic axis's name, or a fixed axis's extent."""
    vector_tile: tuple[int, ...] | None = None
    cube_tiles: CubeTiles | None = None
    location: Location | None = field(default=None, compare=False)
    """Where that is written."""


@dataclass(frozen=True)
class Schedule:
    """Any one gives a right kernel at any size. The sizes only steer what is fast."""

    modules: tuple[Tiling, ...] = ()
    typical_extents: Mapping[str, int] = field(default_factory=dict)
    """The size to plan each dynamic axis for."""
    listed_cases: tuple[Mapping[str, int], ...] = ()
    """Other sizes that matter. A row of such a length may get a plan of its own."""
    axis_ranges: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    exact: bool = False
    """Forbids the rewrites that round differently from the graph."""

    def tiling(self, module: int | None) -> Tiling:
        return self.modules[module] if module is not None and self.modules else Tiling()

    def typical(self, extent: Scalar) -> int:
        """If it depends on a trip or on data, as `end - start` does, it is the longest such."""
        variables = sorted(scalars.variables_of(extent), key=lambda x: x.serial)
        values = {variable: self._largest(variable) for variable in variables}
        for variable in variables:
            if variable.name not in (*self.typical_extents, *self.axis_ranges):
                values = max(values, values | {variable: 0}, key=partial(scalars.evaluate, extent))
        return max(scalars.evaluate(extent, values), 1)

    def _largest(self, variable: Var) -> int:
        low, high = self.axis_ranges.get(variable.name, (1, UNKNOWN_EXTENT))
        if variable.name not in self.axis_ranges and variable.upper is not None:
            high = self.typical(variable.upper)
        return self.typical_extents.get(variable.name) or max(low, min(high, UNKNOWN_EXTENT))

    def beyond(self, plans: Sequence[Mapping[Scalar, int]]) -> Schedule:
        """For the listed cases that exceed a bound of each of these plans, if there are any."""

        def is_left(case: Mapping[str, int]) -> bool:
            size = replace(self, typical_extents={**self.typical_extents, **case}).typical
            return all(any(size(n) > most for n, most in plan.items()) for plan in plans)

        left = [*filter(is_left, self.listed_cases)]
        largest = {name: max(x.get(name, 0) for x in left) for case in left for name in case}
        return replace(self, typical_extents={**self.typical_extents, **largest})

    def to_json(self) -> str:
        stored = asdict(self)
        for module in stored["modules"]:
            del module["location"]
        return json.dumps(stored)

    @staticmethod
    def from_json(text: str) -> Schedule:
        stored = json.loads(text)
        modules = (
            Tiling(
                module["blocks"],
                (tile := module["vector_tile"]) and tuple(tile),
                (cube := module["cube_tiles"]) and CubeTiles(*map(tuple, cube.values())),
            )
            for module in stored.pop("modules")
        )
        ranges = {name: tuple(ends) for name, ends in stored.pop("axis_ranges").items()}
        cases = tuple(stored.pop("listed_cases"))
        return Schedule(tuple(modules), listed_cases=cases, axis_ranges=ranges, **stored)
