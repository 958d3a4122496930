"""Special functions, from their series. Each works in float32 and rounds once."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.tensors.pointwise import in_float32

_EULER = 0.5772156649015329
_ROOT_PI = math.sqrt(math.pi)
_FAR = 8.5
"""From here on, a few terms of an asymptotic series are enough."""
_FAR_FOR_BESSEL = 12


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    *lower, highest = coefficients
    return functools.reduce(lambda y, c: y * x + c, reversed(lower), ops.full((), highest, F32))


def _zeta_less_one(power: int, terms: int = 1000) -> float:
    tail = (terms - 0.5) ** (1 - power) / (power - 1)
    return float(math.fsum(n**-power for n in range(2, terms)) + tail)


@functools.cache
def _log_gamma_at_two() -> list[float]:
    return [0, 1 - _EULER, *((-1) ** k * _zeta_less_one(k) / k for k in range(2, 14))]


def _log_gamma_of_positive(x: Value) -> Value:
    """Near 2 by its Taylor series, so that it is accurate at its zeros."""
    whole = ops.round(x)
    rest, factors = (
        x - whole,
        ops.where(ops.lt(whole, 2), ops.where(ops.lt(whole, 1), x * (x + 1), x), 1),
    )
    for step in range(2, int(_FAR)):
        factors = factors * ops.where(ops.gt(whole, step), rest + step, 1)
    logarithm = ops.log(factors)
    near = _polynomial(rest, _log_gamma_at_two()) + ops.where(
        ops.lt(whole, 2), -logarithm, logarithm
    )
    correction = _polynomial(1 / (x * x), [1 / 12, -1 / 360, 1 / 1260]) / x
    far = (x - 0.5) * (ops.log(x) - 1) + (correction + (math.log(2 * math.pi) - 1) / 2)
    return ops.where(ops.lt(x, _FAR), near, far)


@in_float32
def log_gamma(x: Value) -> Value:
    size = ops.abs(x)
    positive = _log_gamma_of_positive(size)
    sine = ops.sin(ops.abs(x - ops.round(x)) * math.pi)
    reflected = ops.log(math.pi / sine) - ops.log(size) - positive
    result = ops.where(ops.lt(x, -(2.0**-30)), reflected, positive)
    is_pole = ops.logical_and(ops.le(x, 0), ops.eq(x, ops.round(x)))
    return ops.where(is_pole, math.inf, result)


@in_float32
def digamma(x: Value) -> Value:
    is_negative, steps = ops.lt(x, 0), 6
    start = ops.where(is_negative, 1 - x, x)
    far = start + steps
    square = 1 / (far * far)
    result = ops.log(far) - 0.5 / far - square * _polynomial(square, [1 / 12, -1 / 120, 1 / 252])
    for step in reversed(range(steps)):
        result = result - 1 / (start + step if step else start)
    rest = x - ops.round(x)
    reflected = ops.where(ops.eq(rest, 0), math.nan, result - math.pi / ops.tan(rest * math.pi))
    return ops.where(is_negative, reflected, result)


@in_float32
def scaled_erfc(x: Value) -> Value:
    """`exp(x * x) * erfc(x)`. The square is split, as the exponential would magnify its error."""
    bounded = ops.maximum(x, -10)
    coarse = ops.round(bounded * 64) / 64
    growth = ops.exp((bounded - coarse) * (bounded + coarse)) * ops.erfc(bounded)
    series = _polynomial(-0.5 / (x * x), [1, 1, 3, 15, 105, 945])
    return ops.where(ops.lt(x, _FAR), ops.exp(coarse * coarse) * growth, series / _ROOT_PI / x)


def _inverse_erf(size: Value, complement: Value) -> Value:
    """Of `size` in [0, 1], which is `1 - complement`: Winitzki's estimate, then Newton's steps."""
    is_central, curve = ops.lt(size, 0.5), 0.147
    logarithm = ops.log(complement)
    squeezed = logarithm + ops.log1p(size)
    middle = squeezed * 0.5 + 2 / (math.pi * curve)
    outer = ops.sqrt(ops.sqrt(middle * middle - squeezed / curve) - middle)
    x = ops.where(
        is_central,
        _polynomial(size * size, [1, math.pi / 12, 7 * math.pi**2 / 480]) * size * (_ROOT_PI / 2),
        outer,
    )
    for _ in range(2):
        scaled, square = scaled_erfc(x), x * x
        central = (size - ops.erf(x)) * ops.exp(square)
        tail = (ops.log(scaled) - (square + logarithm)) * scaled
        x = x + ops.where(is_central, central, tail) * (_ROOT_PI / 2)
    return ops.where(ops.eq(complement, 0), math.inf, x)


@in_float32
def inverse_erf(y: Value) -> Value:
    return ops.copysign(_inverse_erf(ops.abs(y), 1 - ops.abs(y)), y)


@in_float32
def normal_quantile(p: Value) -> Value:
    centred = p * 2 - 1
    size = _inverse_erf(ops.abs(centred), ops.minimum(p, 1 - p) * 2)
    return ops.copysign(size * math.sqrt(2), centred)


def bessel_i(order: int, is_scaled: bool) -> Callable[[Value], Value]:
    """The modified function of the first kind, of order 0 or 1. Scaled, it lacks `exp(|x|)`."""

    @in_float32
    def function(x: Value) -> Value:
        size, quarter, near = ops.abs(x), x * x * 0.25, ops.full((), 1, F32)
        for k in range(22, 0, -1):
            near = near * quarter / (k * (k + order)) + 1
        near = near * size * 0.5 if order else near
        ratios = (((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, 9))
        series = _polynomial(1 / size, [*itertools.accumulate(ratios, operator.mul, initial=1.0)])
        far = series * ops.rsqrt(size * (2 * math.pi))
        if is_scaled:
            near = near * ops.exp(-size)
        else:
            half = ops.exp(size * 0.5)
            far = far * half * half
        result = ops.where(ops.lt(size, _FAR_FOR_BESSEL), near, far)
        return ops.copysign(result, x) if order else result

    return function
