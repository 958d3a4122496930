"""Pieces that the float32 expansions are built from."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Operand, Value
from pypto.graph.ops.bitwise import bitwise_and, bitwise_or
from pypto.graph.ops.casts import CastMode, bitcast, cast
from pypto.graph.ops.elementwise import maximum, minimum, shift_left, shift_right
from pypto.graph.ops.sources import full

SIGN_BIT = -(1 << 31)
MANTISSA_BITS = 23
EXPONENT_BIAS = 127


class Approximation:
    """The polynomial that meets `function` at the Chebyshev points of an interval.

    It is evaluated in powers of `x - centre`: a centre inside the interval limits cancellation.
    With a `weight` for the error at each x, it is the least-squares fit instead.
    """

    def __init__(
        self,
        function: Callable[[float], float],
        interval: tuple[float, float],
        degree: int,
        centre: float = 0.0,
        weight: Callable[[float], float] | None = None,
    ) -> None:
        self.function, self.interval, self.degree, self.centre = function, interval, degree, centre
        self.weight = weight

    @classmethod
    def odd(cls, function: Callable[[float], float], limit: float, degree: int) -> Approximation:
        """Of `function(x) / x` in terms of `x * x`, for x up to `limit`."""
        return cls(lambda t: function(math.sqrt(t)) / math.sqrt(t), (0.0, limit**2), degree)

    @cached_property
    def coefficients(self) -> list[float]:
        shifted = np.vectorize(lambda x: self.function(x + self.centre))
        domain = [end - self.centre for end in self.interval]
        series = Chebyshev.interpolate(shifted, self.degree, domain)
        if self.weight:
            points = np.linspace(domain[0], domain[1], 400)[1:]
            weights = [self.weight(x + self.centre) for x in points]
            series = Chebyshev.fit(points, shifted(points), self.degree, w=weights)
        return [float(term) for term in series.convert(kind=Polynomial).coef]

    def __call__(self, x: Value) -> Value:
        if self.centre:
            x = x - self.centre
        constant, *middle, top = self.coefficients
        result = x * top
        for coefficient in reversed(middle):
            result = (result + coefficient) * x
        return result + constant


def number(x: float) -> Value:
    return full((), x, F32)


def bits_of(x: Value) -> Value:
    return bitcast(x, I32)


def clamp(x: Value, low: Operand, high: Operand) -> Value:
    return minimum(maximum(x, low), high)


def nearest_whole(x: Value) -> Value:
    return cast(x, F32, CastMode.CAST_RINT)


def nearest_integer(x: Value) -> Value:
    return cast(x, I32, CastMode.CAST_RINT)


def with_sign_of(x: Value, magnitude: Value) -> Value:
    return bitcast(bitwise_or(bits_of(magnitude), bitwise_and(bits_of(x), SIGN_BIT)), F32)


def leading_half(x: Value) -> Value:
    """The top 12 significant bits: a product of two such halves is exact."""
    return bitcast(bitwise_and(bits_of(x), -(1 << 12)), F32)


def leading_half_of_constant(x: float) -> float:
    return float((np.array(x, np.float32).view(np.int32) & -(1 << 12)).view(np.float32))


def power_of_two(exponent: Value) -> Value:
    """For int32 exponents from -126 to 127."""
    return bitcast(shift_left(exponent + EXPONENT_BIAS, MANTISSA_BITS), F32)


def scale(x: Value, exponent: Value) -> Value:
    """`x * 2 ** exponent`, in two steps so that it reaches subnormals and infinity."""
    half = shift_right(exponent, 1)
    return x * power_of_two(half) * power_of_two(exponent - half)
