"""Works out the dynamic axes from the shapes of the arguments."""

from __future__ import annotations

from dataclasses import dataclass, field

from orchestrator.generator.variants import tensor_parameters
from orchestrator.phase import Phase
from pypto.graph import scalars
from pypto.graph.scalars import Expr, Scalar, Var


@dataclass
class Extents:
    formulas: dict[Var, Scalar] = field(default_factory=dict)
    """Each axis, from the measures and the axes before it."""
    measures: dict[Var, tuple[str, int]] = field(default_factory=dict)
    """Variables that stand for one extent of one parameter."""
    nominal: set[Var] = field(default_factory=set)
    """Axes that no shape tells apart, such as B and S in `B * S`: any split will do."""


def solve_extents(phase: Phase) -> Extents:
    found = Extents()
    known = [
        (name, axis, extent)
        for name, value in tensor_parameters(phase).items()
        for axis, extent in enumerate(value.shape)
        if isinstance(extent, Expr)
    ]
    known.sort(key=lambda entry: not isinstance(entry[2], Var))
    while True:
        unsolved = [(entry, entry[2].variables - found.formulas.keys()) for entry in known]
        if any(
            len(unknown) == 1 and _solve(found, *entry, *unknown) for entry, unknown in unsolved
        ):
            continue
        tangled = next((unknown for _, unknown in unsolved if len(unknown) > 1), None)
        if tangled is None:
            return found
        found.nominal |= tangled
        found.formulas[min(tangled, key=lambda axis: axis.name)] = 1


def _solve(found: Extents, name: str, position: int, extent: Scalar, axis: Var) -> bool:
    """Solves `extent == slope * axis + rest`."""
    rest = scalars.substitute(extent, {axis: 0})
    slope = scalars.substitute(extent, {axis: 1}) - rest
    if slope * axis + rest != extent:
        return False
    measure = Var(f"{name}.shape[{position}]", 0)
    found.measures[measure] = name, position
    divisor = slope if isinstance(slope, int) else scalars.maximum(slope, 1)
    found.formulas[axis] = scalars.divide(measure - rest, divisor)
    return True
