"""Works out the dynamic axes from the shapes of the arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from pypto.graph import scalars
from pypto.graph.ir import Shape
from pypto.graph.scalars import Expr, Scalar, Var


@dataclass
class Extents:
    formulas: dict[Var, Scalar] = field(default_factory=dict)
    """Each axis, from the measures and the axes before it."""
    measures: dict[Var, tuple[str, int]] = field(default_factory=dict)
    """Variables that stand for one extent of one parameter."""
    nominal: set[Var] = field(default_factory=set)
    """Axes that no shape tells apart, such as B and S in `B * S`: any split will do."""

    def measure(self, parameter: str, axis: int) -> Var:
        variable = Var(f"{parameter}.shape[{axis}]", 0)
        self.measures[variable] = parameter, axis
        return variable


def solve_extents(shapes: Mapping[str, Shape]) -> Extents:
    found = Extents()
    known = [
        (name, axis, extent)
        for name, shape in shapes.items()
        for axis, extent in enumerate(shape)
        if isinstance(extent, Expr)
    ]
    known.sort(key=lambda entry: not isinstance(entry[2], Var))
    while True:
        unsolved = [(entry, entry[2].variables - found.formulas.keys()) for entry in known]
        if any(
            len(unknown) == 1 and _solve(found, *entry, *unknown) for entry, unknown in unsolved
        ):
            continue
        tangled = next((x for x in unsolved if len(x[1]) > 1), None)
        if tangled is None:
            return found
        (name, position, _), unknown = tangled
        found.nominal |= unknown
        first = min(unknown, key=lambda axis: axis.name)
        found.formulas[first] = scalars.minimum(found.measure(name, position), 1)


def _solve(found: Extents, name: str, position: int, extent: Scalar, axis: Var) -> bool:
    """Solves `extent == slope * axis + rest`."""
    rest = scalars.substitute(extent, {axis: 0})
    slope = scalars.substitute(extent, {axis: 1}) - rest
    if slope * axis + rest != extent:
        return False
    divisor = slope if isinstance(slope, int) else scalars.maximum(slope, 1)
    found.formulas[axis] = scalars.divide(found.measure(name, position) - rest, divisor)
    return True
