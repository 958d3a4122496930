"""Integer expressions, kept as polynomials so that equal ones compare equal.

A constant is always a plain `int`. Division truncates, as in C; by zero it gives an unspecified
number. A condition is 0 or 1. `==` compares structure; `equal` and its kin build conditions.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, reduce
from typing import Any, ClassVar, TypeAlias

Scalar: TypeAlias = "int | Expr"
Monomial: TypeAlias = "tuple[Atom, ...]"
Terms: TypeAlias = "tuple[tuple[Monomial, int], ...]"

_PROOF_DEPTH = 10
_serials = itertools.count()


class Expr:
    """A sum of products of atoms."""

    __slots__ = ("_hash", "key", "terms", "variables")
    key: tuple[Any, ...]
    terms: Terms
    variables: frozenset[Var]
    spell: ClassVar[Callable[[Expr], str]]
    """Set by `notation`, which this package always loads."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self.key = (2, tuple((_monomial_key(atoms), factor) for atoms, factor in terms))
        self.variables = frozenset().union(*(a.variables for atoms, _ in terms for a in atoms))
        self._hash = hash(terms)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr) and self._hash == other._hash and self.key == other.key
        )

    def __bool__(self) -> bool:
        raise TypeError(f"{self} is not known until the kernel runs")

    def __add__(self, other: Scalar) -> Scalar:
        return self if other == 0 else _sum(self, other)

    __radd__ = __add__

    def __mul__(self, other: Scalar) -> Scalar:
        return self if other == 1 else _product(self, other)

    __rmul__ = __mul__

    def __neg__(self) -> Scalar:
        return self * -1

    def __sub__(self, other: Scalar) -> Scalar:
        return self + -other

    def __rsub__(self, other: Scalar) -> Scalar:
        return -self + other

    def __repr__(self) -> str:
        return Expr.spell(self)


class Atom(Expr):
    __slots__ = ()


class Var(Atom):
    """A value that is set once. Its inclusive bounds hold wherever it is in scope."""

    __slots__ = ("lower", "name", "serial", "upper")

    def __init__(self, name: str, lower: Scalar | None = None, upper: Scalar | None = None) -> None:
        self.name, self.lower, self.upper = name, lower, upper
        self.serial = next(_serials)
        self.key = (0, self.serial)
        self._hash = hash(self.key)
        self.terms = (((self,), 1),)
        self.variables = frozenset([self])


class Call(Atom):
    """What a polynomial cannot say; `function` is a key of `FUNCTIONS`."""

    __slots__ = ("args", "function")

    def __init__(self, function: str, *args: Scalar) -> None:
        self.function, self.args = function, args
        self.key = (1, function, tuple(map(_scalar_key, args)))
        self._hash = hash((function, args))
        self.terms = (((self,), 1),)
        self.variables = variables_of(*args)


def _atom_key(atom: Atom) -> tuple[Any, ...]:
    return atom.key


def _monomial_key(atoms: Monomial) -> tuple[Any, ...]:
    return (not atoms, tuple(atom.key for atom in atoms))


def _scalar_key(scalar: Scalar) -> tuple[Any, ...]:
    return scalar.key if isinstance(scalar, Expr) else (3, scalar)


def _collect(terms: Iterable[tuple[Monomial, int]]) -> Scalar:
    sums: dict[Monomial, int] = {}
    for atoms, factor in terms:
        sums[atoms] = sums.get(atoms, 0) + factor
    kept = sorted(((a, f) for a, f in sums.items() if f), key=lambda term: _monomial_key(term[0]))
    if not kept:
        return 0
    atoms, factor = kept[0]
    if not atoms:
        return factor
    if len(kept) == 1 and len(atoms) == 1 and factor == 1:
        return atoms[0]
    return Expr(tuple(kept))


# Dependence tests meet the same few offsets again and again, so results are remembered.
@lru_cache(maxsize=1 << 16)
def _sum(first: Expr, second: Scalar) -> Scalar:
    return _collect(first.terms + terms_of(second))


@lru_cache(maxsize=1 << 16)
def _product(first: Expr, second: Scalar) -> Scalar:
    return _collect(
        (tuple(sorted(left + right, key=_atom_key)), a * b)
        for left, a in first.terms
        for right, b in terms_of(second)
    )


def terms_of(scalar: Scalar) -> Terms:
    return scalar.terms if isinstance(scalar, Expr) else (((), int(scalar)),)


def variables_of(*scalars: Scalar) -> frozenset[Var]:
    return frozenset().union(*(s.variables for s in scalars if isinstance(s, Expr)))


def partition(scalar: Scalar, variables: Iterable[Var]) -> tuple[Scalar, Scalar]:
    """The terms that mention one of `variables`, and the rest."""
    wanted = frozenset(variables)
    part = _collect(term for term in terms_of(scalar) if variables_of(*term[0]) & wanted)
    return part, scalar - part


def product(factors: Iterable[Scalar]) -> Scalar:
    result: Scalar = 1
    for factor in factors:
        result = result * factor
    return result


def dot(left: Iterable[Scalar], right: Iterable[Scalar]) -> Scalar:
    return _collect(term for a, b in zip(left, right, strict=True) for term in terms_of(a * b))


# Proofs


@lru_cache(maxsize=1 << 17)
def at_least(a: Scalar, b: Scalar) -> bool:
    """Whether `a >= b` is certain. False means "not proved"."""
    return _non_negative(a - b, _PROOF_DEPTH)


@lru_cache(maxsize=1 << 16)
def _non_negative(scalar: Scalar, depth: int) -> bool:
    """Replaces the innermost atom by its bounds until only a constant is left."""
    if not isinstance(scalar, Expr):
        return scalar >= 0
    if depth == 0:
        return False

    def holds(candidate: Scalar) -> bool:
        return _non_negative(candidate, depth - 1)

    if not isinstance(scalar, Atom) and all(
        factor > 0 and all(map(holds, atoms)) for atoms, factor in scalar.terms
    ):
        return True
    atom = max((atom for atoms, _ in scalar.terms for atom in atoms), key=_innermost)
    if any(atoms.count(atom) > 1 for atoms, _ in scalar.terms):
        return False
    slope = _collect(
        (tuple(a for a in atoms if a != atom), factor)
        for atoms, factor in scalar.terms
        if atom in atoms
    )
    rising = holds(slope)
    if not rising and not holds(-slope):
        return False
    rest = scalar - slope * atom
    if isinstance(atom, Var):
        bound = atom.lower if rising else atom.upper
        return bound is not None and holds(slope * bound + rest)
    assert isinstance(atom, Call)
    if atom.function in ("min", "max"):
        quantifier = all if (atom.function == "min") == rising else any
        return quantifier(holds(slope * arg + rest) for arg in atom.args)
    if atom.function not in ("div", "mod"):
        return holds(rest if rising else slope + rest)
    a, b = atom.args
    if not holds(a) or not holds(b):
        return False
    if rising and holds(rest):
        return True
    if atom.function == "mod":
        return not rising and any(holds(slope * top + rest) for top in (a, maximum(b - 1, 0)))
    if isinstance(b, int):  # a - b < b * (a / b) <= a, and the whole is an integer
        return holds(slope * (a - b + 1 if rising else a) + b * rest + b - 1)
    return not rising and holds(slope * a + rest)


def _innermost(atom: Atom) -> tuple[Any, ...]:
    return max(v.serial for v in atom.variables), isinstance(atom, Call), _height(atom), atom.key


@lru_cache(maxsize=1 << 12)
def _height(scalar: Scalar) -> int:
    if isinstance(scalar, Call):
        return 1 + max(map(_height, scalar.args))
    if isinstance(scalar, Var) or not isinstance(scalar, Expr):
        return 0
    return max(_height(atom) for atoms, _ in scalar.terms for atom in atoms)


# Operations beyond + - *


def _exact_quotient(a: Scalar, b: Scalar) -> Scalar | None:
    if len(terms_of(b)) > 1:
        return 1 if a == b else None
    ((divisors, by),) = terms_of(b)
    quotient = []
    for atoms, factor in terms_of(a):
        left = list(atoms)
        for atom in divisors:
            if atom not in left:
                return None
            left.remove(atom)
        if factor % by:
            return None
        quotient.append((tuple(left), factor // by))
    return _collect(quotient)


def divide(a: Scalar, b: Scalar) -> Scalar:
    if b == 0 or a == 0:
        return 0
    if not isinstance(a, Expr) and not isinstance(b, Expr):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    if (exact := _exact_quotient(a, b)) is not None:
        return exact
    if at_least(a, 0) and at_least(b - 1, a):
        return 0
    if isinstance(b, int) and b > 0:
        whole = _collect((atoms, f // b) for atoms, f in terms_of(a) if atoms and f % b == 0)
        if whole != 0 and at_least(whole, 0) and at_least(a - whole * b, 0):
            return whole + divide(a - whole * b, b)
    return Call("div", a, b)


def modulo(a: Scalar, b: Scalar) -> Scalar:
    quotient = divide(a, b)
    return Call("mod", a, b) if quotient == Call("div", a, b) else a - quotient * b


def ceil_divide(a: Scalar, b: Scalar) -> Scalar:
    return divide(a + b - 1, b)


def round_up(a: Scalar, multiple: int) -> Scalar:
    return ceil_divide(a, multiple) * multiple


def _extreme(function: str, scalars: Iterable[Scalar]) -> Scalar:
    def beats(a: Scalar, b: Scalar) -> bool:
        return at_least(a, b) if function == "max" else at_least(b, a)

    kept: list[Scalar] = []
    for scalar in scalars:
        nested = isinstance(scalar, Call) and scalar.function == function
        for arg in scalar.args if isinstance(scalar, Call) and nested else (scalar,):
            if not any(beats(other, arg) for other in kept):
                kept = [other for other in kept if not beats(arg, other)] + [arg]
    return kept[0] if len(kept) == 1 else Call(function, *sorted(kept, key=_scalar_key))


def minimum(*scalars: Scalar) -> Scalar:
    return _extreme("min", scalars)


def maximum(*scalars: Scalar) -> Scalar:
    return _extreme("max", scalars)


def clamp(scalar: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return maximum(minimum(scalar, high), low)


# Conditions

CONDITIONS = ("ge0", "eq0", "ne0", "and", "or")


def greater_equal(a: Scalar, b: Scalar) -> Scalar:
    if at_least(a, b):
        return 1
    return 0 if at_least(b - 1, a) else Call("ge0", a - b)


def less_equal(a: Scalar, b: Scalar) -> Scalar:
    return greater_equal(b, a)


def greater(a: Scalar, b: Scalar) -> Scalar:
    return greater_equal(a, b + 1)


def less(a: Scalar, b: Scalar) -> Scalar:
    return greater_equal(b, a + 1)


def equal(a: Scalar, b: Scalar) -> Scalar:
    difference = a - b
    if at_least(difference, 1) or at_least(-1, difference):
        return 0
    if at_least(difference, 0) and at_least(0, difference):
        return 1
    return Call("eq0", difference if terms_of(difference)[0][1] > 0 else -difference)


def not_equal(a: Scalar, b: Scalar) -> Scalar:
    return logical_not(equal(a, b))


def truth(scalar: Scalar) -> Scalar:
    """1 where `scalar` is not zero."""
    if isinstance(scalar, Call) and scalar.function in CONDITIONS:
        return scalar
    return not_equal(scalar, 0)


def logical_not(scalar: Scalar) -> Scalar:
    if isinstance(scalar, Call) and scalar.function == "ge0":
        return less(scalar.args[0], 0)
    if isinstance(scalar, Call) and scalar.function in ("eq0", "ne0"):
        return Call("ne0" if scalar.function == "eq0" else "eq0", *scalar.args)
    return equal(scalar, 0)


def _connect(function: str, decisive: int, scalars: Iterable[Scalar]) -> Scalar:
    conditions = list(dict.fromkeys(map(truth, scalars)))
    if decisive in conditions:
        return decisive
    unknown = [condition for condition in conditions if isinstance(condition, Expr)]
    if len(unknown) > 1:
        return Call(function, *unknown)
    return unknown[0] if unknown else 1 - decisive


def logical_and(*scalars: Scalar) -> Scalar:
    return _connect("and", 0, scalars)


def logical_or(*scalars: Scalar) -> Scalar:
    return _connect("or", 1, scalars)


def select(condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
    return if_false + truth(condition) * (if_true - if_false)


FUNCTIONS: dict[str, Callable[..., Scalar]] = {
    "div": divide,
    "mod": modulo,
    "min": minimum,
    "max": maximum,
    "ge0": lambda a: greater_equal(a, 0),
    "eq0": lambda a: equal(a, 0),
    "ne0": lambda a: not_equal(a, 0),
    "and": logical_and,
    "or": logical_or,
}

_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    "div": divide,
    "mod": lambda a, b: a - divide(a, b) * b,
    "min": min,
    "max": max,
    "ge0": lambda a: a >= 0,
    "eq0": lambda a: a == 0,
    "ne0": lambda a: a != 0,
    "and": lambda *args: all(args),
    "or": lambda *args: any(args),
}


def substitute(scalar: Scalar, values: Mapping[Var, Scalar]) -> Scalar:
    if not isinstance(scalar, Expr) or scalar.variables.isdisjoint(values):
        return scalar
    if isinstance(scalar, Var):
        return values[scalar]
    if isinstance(scalar, Call):
        return FUNCTIONS[scalar.function](*(substitute(arg, values) for arg in scalar.args))
    terms = (f * product(substitute(atom, values) for atom in atoms) for atoms, f in scalar.terms)
    return reduce(lambda a, b: a + b, terms)


def evaluate(scalar: Scalar, values: Mapping[Var, int]) -> int:
    if not isinstance(scalar, Expr):
        return scalar
    if isinstance(scalar, Var):
        return values[scalar]
    if isinstance(scalar, Call):
        return int(_ON_INTEGERS[scalar.function](*(evaluate(a, values) for a in scalar.args)))
    return sum(f * math.prod(evaluate(a, values) for a in atoms) for atoms, f in scalar.terms)
