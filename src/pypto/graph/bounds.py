"""Bounds a scalar by what is known earlier, such as at launch."""

from __future__ import annotations

from pypto.graph import scalars
from pypto.graph.scalars import Call, Scalar, Var


def upper_bound(scalar: Scalar, known: frozenset[Var]) -> Scalar | None:
    """A bound in terms of `known` alone, if a simple one can be proved."""

    def guess(part: Scalar) -> Scalar:
        if scalars.variables_of(part) <= known:
            return part
        if isinstance(part, Var):
            return part if part.upper is None else guess(part.upper)
        if isinstance(part, Call):
            args = [guess(arg) for arg in part.args]
            if part.function == "min":
                args = [arg for arg in args if scalars.variables_of(arg) <= known] or args
            return scalars.FUNCTIONS[part.function](*args)
        terms = scalars.terms_of(part)
        rising = [(a, f) for a, f in terms if f > 0 or scalars.variables_of(*a) <= known]
        return sum(factor * scalars.product(map(guess, atoms)) for atoms, factor in rising)

    bound = guess(scalar)
    return (
        bound if scalars.variables_of(bound) <= known and scalars.at_least(bound, scalar) else None
    )
