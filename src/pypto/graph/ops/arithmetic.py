"""Signs, rounding, classes of floats, and simple algebraic functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pypto.graph.dtypes import ALL, BOOL, F32, FLOATS, NUMBERS
from pypto.graph.ir import Operand, Value
from pypto.graph.ops._floats import bits_of, number, with_sign_of
from pypto.graph.ops.casts import CastMode, cast
from pypto.graph.ops.elementwise import (
    Elementwise,
    abs,
    eq,
    gt,
    logical_or,
    lt,
    maximum,
    minimum,
    ne,
    sqrt,
    where,
)
from pypto.graph.ops.sources import full


def _rounding(name: str, reference: Callable[..., Any], mode: CastMode) -> Elementwise:
    return Elementwise(
        name,
        1,
        reference,
        NUMBERS,
        expand=lambda x: cast(x, F32, mode) if x.dtype.is_float else x,
        meaning=lambda x: reference(x) if x.dtype.kind == "f" else x,
    )


def _sign(x: Value) -> Value:
    if x.dtype.is_float:
        return where(lt(x, 0), -1, where(gt(x, 0), number(1), 0))
    return minimum(maximum(x, -1) if x.dtype.lowest else x, 1)


def _isfinite(x: Value) -> Value:
    return lt(abs(x), math.inf) if x.dtype.is_float else full((), True, BOOL)


def _hypot(x: Value, y: Value) -> Value:
    x, y = abs(x), abs(y)
    larger = maximum(x, y)
    # A power of two that keeps the squares in range without rounding anything.
    factor = where(gt(larger, 2.0**50), 2.0**-100, where(lt(larger, 2.0**-50), 2.0**100, number(1)))
    a, b = x * factor, y * factor
    length = sqrt(a * a + b * b) / factor
    return where(logical_or(eq(x, math.inf), eq(y, math.inf)), math.inf, length)


floor = _rounding("floor", np.floor, CastMode.CAST_FLOOR)
ceil = _rounding("ceil", np.ceil, CastMode.CAST_CEIL)
trunc = _rounding("trunc", np.trunc, CastMode.CAST_TRUNC)
round = _rounding("round", np.rint, CastMode.CAST_RINT)

# The chip's Reciprocal and Rsqrt are rough approximations.
reciprocal = Elementwise(
    "reciprocal", 1, np.reciprocal, FLOATS, expand=lambda x: 1 / x, widen=False
)
rsqrt = Elementwise("rsqrt", 1, lambda x: 1 / np.sqrt(x), FLOATS, expand=lambda x: 1 / sqrt(x))
relu = Elementwise(
    "relu", 1, lambda x: np.maximum(x, 0), NUMBERS, expand=lambda x: maximum(x, 0), widen=False
)
hypot = Elementwise("hypot", 2, np.hypot, FLOATS, expand=_hypot)

sign = Elementwise(
    "sign", 1, np.sign, NUMBERS, expand=_sign, meaning=lambda x: (x > 0).astype(np.int8) - (x < 0)
)
signbit = Elementwise(
    "signbit",
    1,
    np.signbit,
    NUMBERS,
    result=BOOL,
    expand=lambda x: lt(bits_of(x) if x.dtype.is_float else x, 0),
)
copysign = Elementwise(
    "copysign", 2, np.copysign, FLOATS, expand=lambda x, y: with_sign_of(y, abs(x))
)
isnan = Elementwise("isnan", 1, np.isnan, ALL, result=BOOL, expand=lambda x: ne(x, x), widen=False)
isfinite = Elementwise("isfinite", 1, np.isfinite, ALL, result=BOOL, expand=_isfinite, widen=False)


def isinf(x: Value) -> Value:
    return eq(abs(x), math.inf) if x.dtype.is_float else full(x.shape, False, BOOL, x.valid)


def clip(x: Value, low: Operand | None, high: Operand | None) -> Value:
    """`high` wins where the bounds cross."""
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def round_to(x: Value, decimals: int) -> Value:
    """Rounds to a number of decimal places, ties to even, computing in float32 as torch does."""
    if decimals == 0 or (decimals > 0 and x.dtype.is_integer):
        return round(x)
    wide, unit = cast(x, F32), 10.0 ** math.fabs(decimals)
    return cast(round(wide * unit) / unit if decimals > 0 else round(wide / unit) * unit, x.dtype)
