"""Exponentials, logarithms, the hyperbolic functions and the error function.

All are built on the chip's Exp and Ln, with a polynomial wherever those would cancel.
"""

from __future__ import annotations

import math

import numpy as np

from pypto.graph.dtypes import F32, FLOATS
from pypto.graph.ir import Value
from pypto.graph.ops._floats import (
    Approximation,
    clamp,
    leading_half,
    leading_half_of_constant,
    nearest_integer,
    power_of_two,
    scale,
    with_sign_of,
)
from pypto.graph.ops.casts import cast
from pypto.graph.ops.elementwise import Elementwise, abs, eq, exp, log, lt, minimum, sqrt, where

_LN2 = math.log(2)


def _scaled_erfc(s: float) -> float:
    """The g for which erfc(x) = exp(-x * x) * (1 + s * g(s)) / (1 + 2 x), with s = x / (x + 2)."""
    x = 2 * s / (1 - s)
    return (math.erfc(x) * math.exp(x * x) * (1 + 2 * x) - 1) / s


_EXPM1 = Approximation(lambda x: (math.expm1(x) / x - 1) / x, (-0.5, 0.5), 5)
_TANH = Approximation.odd(math.tanh, 0.625, 5)
_SINH = Approximation.odd(math.sinh, 1.0, 4)
_ERF = Approximation.odd(math.erf, 1.0, 6)
_LOG_ERFC = Approximation(lambda x: math.log(math.erfc(x)), (1.0, 4.0), 8, centre=1.5)
_LOG_ERFC_RATIO = Approximation(
    lambda x: math.log(math.erfc(x)) / x, (0.0, 4.0), 7, weight=lambda x: x * math.erfc(x) ** 0.7
)
"""It keeps falling beyond the interval, so it needs no bound."""
_ERFC = Approximation(_scaled_erfc, (0.0, 0.84), 9, centre=0.375)


def exp2_of_sum(large: Value, small: Value | None = None) -> Value:
    """2 ** (large + small), without rounding the sum. Exact for whole numbers."""
    large = clamp(large, -160, 160)
    whole = nearest_integer(large)
    fraction = large - cast(whole, F32)
    if small is not None:
        fraction = fraction + clamp(small, -1, 1)
    return scale(exp(fraction * _LN2), whole)


def _expm1(x: Value) -> Value:
    return where(lt(abs(x), 0.5), x * (1 + x * _EXPM1(x)), exp(x) - 1)


def _log_in_parts(x: Value) -> tuple[Value, Value]:
    """`n` and `ln m`, where x = m * 2 ** n and m is near 1."""
    exponent = nearest_integer(clamp(log(x) * (-1 / _LN2), -126, 126))
    return cast(-exponent, F32), log(x * power_of_two(exponent))


def _log2(x: Value) -> Value:
    exponent, rest = _log_in_parts(x)
    return exponent + rest * (1 / _LN2)


def _log10(x: Value) -> Value:
    exponent, rest = _log_in_parts(x)
    head = leading_half_of_constant(math.log10(2))
    return exponent * head + (exponent * (math.log10(2) - head) + rest * math.log10(math.e))


def _log1p(x: Value) -> Value:
    """The ratio of x to what `1 + x` kept of it undoes the rounding of that sum."""
    bounded = minimum(x, 2.0**24)
    kept = (bounded + 1) - 1
    return where(eq(kept, 0), x, log(x + 1) * (bounded / kept))


def _tanh(x: Value) -> Value:
    square = x * x
    return where(lt(square, 0.625**2), x * _TANH(square), 1 - 2 / (exp(x + x) + 1))


def _half_exponentials(x: Value) -> tuple[Value, Value]:
    """exp(x) / 2 and exp(-x) / 2, which are finite a little beyond where exp(x) is."""
    up, down = exp(x * 0.5), exp(x * -0.5)
    return up * 0.5 * up, down * 0.5 * down


def _sinh(x: Value) -> Value:
    square = x * x
    up, down = _half_exponentials(x)
    return where(lt(square, 1), x * _SINH(square), up - down)


def _cosh(x: Value) -> Value:
    up, down = _half_exponentials(x)
    return up + down


def _asinh(x: Value) -> Value:
    a = abs(x)
    moderate = _log1p(a + a * a / (1 + sqrt(1 + a * a)))
    return with_sign_of(x, where(lt(a, 2.0**20), moderate, log(a) + _LN2))


def _acosh(x: Value) -> Value:
    excess = x - 1
    return where(lt(x, 2.0**20), _log1p(excess + sqrt(excess) * sqrt(x + 1)), log(x) + _LN2)


def _atanh(x: Value) -> Value:
    a = abs(x)
    return with_sign_of(x, _log1p((a + a) / (1 - a)) * 0.5)


def _erf(x: Value) -> Value:
    a = minimum(abs(x), 4)
    return where(lt(a, 1), x * _ERF(x * x), with_sign_of(x, 1 - exp(_LOG_ERFC(a))))


def one_plus_erf(x: Value) -> Value:
    """As in GELU. Near zero the sum hides what `erf` alone needs a second polynomial for."""
    a = abs(x)
    tail = exp(a * _LOG_ERFC_RATIO(a))
    return where(lt(x, 0), tail, 2 - tail)


def _erfc(x: Value) -> Value:
    a = minimum(abs(x), 10.4)
    s, head = a / (a + 2), leading_half(a)
    # Rounding a * a would cost a hundred units in the last place at the far end.
    tail = (1 + s * _ERFC(s)) / (1 + (a + a)) * exp((head - a) * (head + a)) * exp(-head * head)
    return where(lt(x, 0), 2 - tail, tail)


exp2 = Elementwise("exp2", 1, np.exp2, FLOATS, expand=exp2_of_sum)
expm1 = Elementwise("expm1", 1, np.expm1, FLOATS, expand=_expm1)
log2 = Elementwise("log2", 1, np.log2, FLOATS, expand=_log2)
log10 = Elementwise("log10", 1, np.log10, FLOATS, expand=_log10)
log1p = Elementwise("log1p", 1, np.log1p, FLOATS, expand=_log1p)
sigmoid = Elementwise(
    "sigmoid", 1, lambda x: 1 / (1 + np.exp(-x)), FLOATS, expand=lambda x: 1 / (1 + exp(-x))
)
sinh = Elementwise("sinh", 1, np.sinh, FLOATS, expand=_sinh)
cosh = Elementwise("cosh", 1, np.cosh, FLOATS, expand=_cosh)
tanh = Elementwise("tanh", 1, np.tanh, FLOATS, expand=_tanh)
asinh = Elementwise("asinh", 1, np.arcsinh, FLOATS, expand=_asinh)
acosh = Elementwise("acosh", 1, np.arccosh, FLOATS, expand=_acosh)
atanh = Elementwise("atanh", 1, np.arctanh, FLOATS, expand=_atanh)
erf = Elementwise("erf", 1, np.vectorize(math.erf, otypes=[float]), FLOATS, expand=_erf)
erfc = Elementwise("erfc", 1, np.vectorize(math.erfc, otypes=[float]), FLOATS, expand=_erfc)
