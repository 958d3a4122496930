"""Python's own arithmetic raises where NumPy's and torch's gives NaN or infinity."""

from __future__ import annotations

import math
from collections.abc import Callable

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.tensors import checks, pointwise

_Test = Callable[[Value], Value]


def _is_infinite(x: Value) -> Value:
    return ops.eq(ops.abs(x), math.inf)


_OUTSIDE_DOMAIN: dict[str, _Test] = {
    "sqrt": lambda x: ops.lt(x, 0),
    "log1p": lambda x: ops.le(x, -1),
    "acosh": lambda x: ops.lt(x, 1),
    "atanh": lambda x: ops.ge(ops.abs(x), 1),
    **dict.fromkeys(("log", "log2", "log10"), lambda x: ops.le(x, 0)),
    **dict.fromkeys(("asin", "acos"), lambda x: ops.gt(ops.abs(x), 1)),
    **dict.fromkeys(("sin", "cos", "tan"), _is_infinite),
}
_TO_INTEGER = ("int", "floor", "ceil", "trunc")


def require_domain(function: str, operand: Value) -> None:
    """`function` is `int`, or one of `math`."""
    problem = f"Python's {function} cannot take this value"
    if function in _OUTSIDE_DOMAIN:
        is_outside = _OUTSIDE_DOMAIN[function](pointwise.cast(operand, F32))
        checks.require(ops.logical_not(is_outside), problem)
    elif function in _TO_INTEGER and operand.dtype.is_float:
        checks.require(ops.lt(ops.abs(pointwise.cast(operand, F32)), math.inf), problem)


def require_divisor(divisor: Value) -> None:
    checks.require(ops.ne(divisor, 0), "a Python number is divided by zero")
