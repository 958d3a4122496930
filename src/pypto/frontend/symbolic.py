"""Integers that are only known when the kernel runs, and typed constants."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, TypeAlias

from pypto.frontend.capture import active_capture
from pypto.graph import scalars
from pypto.graph.dtypes import DataType, Number
from pypto.graph.scalars import Expr, Scalar, Var

SymInt: TypeAlias = "int | SymbolicScalar"
Method: TypeAlias = "Callable[[SymbolicScalar, SymInt], SymbolicScalar]"

_POLYNOMIAL = (operator.add, operator.sub, operator.mul, operator.neg)


def is_scalar(value: object) -> bool:
    return isinstance(value, SymbolicScalar | Integral)


def to_scalar(value: object) -> Scalar:
    if isinstance(value, SymbolicScalar):
        return value.expr
    if isinstance(value, Integral):
        return int(value)
    raise TypeError(f"expected an int or a SymbolicScalar, got {value!r}")


def from_scalar(scalar: Scalar) -> SymInt:
    return SymbolicScalar(scalar) if isinstance(scalar, Expr) else scalar


def _dividing(function: Callable[[Scalar, Scalar], Scalar]) -> Callable[[Scalar, Scalar], Scalar]:
    def checked(a: Scalar, b: Scalar) -> Scalar:
        if b == 0:
            raise ValueError("division by zero")
        return function(a, b)

    return checked


def _derived(function: Callable[..., Scalar], *operands: SymInt) -> SymbolicScalar:
    values = [to_scalar(operand) for operand in operands]
    result = SymbolicScalar(function(*values))
    needed_proof = function not in _POLYNOMIAL and any(isinstance(v, Expr) for v in values)
    result.stays_symbolic = needed_proof or any(
        isinstance(operand, SymbolicScalar) and operand.stays_symbolic for operand in operands
    )
    return result


def _forward(function: Callable[[Scalar, Scalar], Scalar], reflected: bool = False) -> Method:
    def method(self: SymbolicScalar, other: SymInt) -> SymbolicScalar:
        if isinstance(other, float):
            raise TypeError(f"a SymbolicScalar is an integer and cannot be combined with {other}")
        if not is_scalar(other):
            return NotImplemented  # type: ignore[no-any-return]
        return _derived(function, other, self) if reflected else _derived(function, self, other)

    return method


def _both_ways(function: Callable[[Scalar, Scalar], Scalar]) -> tuple[Method, Method]:
    return _forward(function), _forward(function, reflected=True)


class SymbolicScalar:
    """A 64-bit integer expression. Division truncates, and `&`, `|` and `~` are logical."""

    __array_ufunc__ = None  # so that a NumPy integer on the left defers to us
    stays_symbolic = False
    """A constant becomes an int when it is assigned, unless upstream would not know that it is one:
    a program may go on to call a scalar's methods on it."""

    def __init__(self, value: Scalar | str | SymbolicScalar = 0, known: int | None = None) -> None:
        if isinstance(value, str):
            value = Var(value) if known is None else known
        self._expr = value if isinstance(value, Expr) else to_scalar(value)

    @property
    def expr(self) -> Scalar:
        capture = active_capture()
        return capture.resolve(self._expr) if capture else self._expr

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __floordiv__, __rfloordiv__ = _both_ways(_dividing(scalars.divide))
    __truediv__, __rtruediv__ = __floordiv__, __rfloordiv__
    __mod__, __rmod__ = _both_ways(_dividing(scalars.modulo))
    __and__, __rand__ = _both_ways(scalars.logical_and)
    __or__, __ror__ = _both_ways(scalars.logical_or)
    __lt__, __gt__ = _both_ways(scalars.less)
    __le__, __ge__ = _both_ways(scalars.less_equal)
    __eq__ = _forward(scalars.equal)  # type: ignore[assignment]
    __ne__ = _forward(scalars.not_equal)  # type: ignore[assignment]

    def __hash__(self) -> int:
        return hash(self._expr)

    def __neg__(self) -> SymbolicScalar:
        return _derived(operator.neg, self)

    def __pos__(self) -> SymbolicScalar:
        return self

    def __abs__(self) -> SymbolicScalar:
        return self.max(-self)

    def __invert__(self) -> SymbolicScalar:
        return _derived(scalars.logical_not, self)

    def min(self, other: SymInt) -> SymbolicScalar:
        return min(self, other)

    def max(self, other: SymInt) -> SymbolicScalar:
        return max(self, other)

    def concrete(self) -> int:
        if isinstance(value := self.expr, Expr):
            raise ValueError(
                f"{value} is not known until the kernel runs, so it cannot size a range or a "
                "shape, or index a list; loop over it with pypto.loop"
            )
        return value

    __int__ = __index__ = concrete

    def __bool__(self) -> bool:
        value, capture = self.expr, active_capture()
        if capture and capture.paths:
            return capture.paths[-1].answer(scalars.truth(value))
        if isinstance(value, Expr):
            raise ValueError(
                f"{value} is not known until the kernel runs. Test it with an `if` statement in a "
                "function whose source is in a file, or inside a loop under "
                "pypto.function; for repetition use pypto.loop"
            )
        return bool(value)

    def is_concrete(self) -> bool:
        return not isinstance(self.expr, Expr)

    is_immediate = is_concrete

    def is_symbol(self) -> bool:
        return isinstance(self.expr, Var)

    def is_expression(self) -> bool:
        return not self.is_concrete() and not self.is_symbol()

    def simplify(self) -> SymbolicScalar:
        return self

    def as_variable(self) -> None:
        """A hint that upstream needs. It changes no value."""

    def __repr__(self) -> str:
        return str(self._expr)


def min(a: SymInt, b: SymInt) -> SymbolicScalar:
    return _derived(scalars.minimum, a, b)


def max(a: SymInt, b: SymInt) -> SymbolicScalar:
    return _derived(scalars.maximum, a, b)


def ceildiv(a: Any, b: Any) -> Any:
    return (a + b - 1) // b


def dynamic(name: str) -> SymbolicScalar:
    """Marks dynamic axes of one extent in annotations, and is that extent inside the kernel."""
    return SymbolicScalar(name)


@dataclass(frozen=True)
class Element:
    """A constant with a dtype."""

    dtype: DataType
    value: Number
