"""The circular functions and their inverses."""

from __future__ import annotations

import math
from fractions import Fraction
from functools import cache

import numpy as np

from pypto.graph.dtypes import F32, FLOATS, I32
from pypto.graph.ir import Value
from pypto.graph.ops._floats import (
    SIGN_BIT,
    Approximation,
    bits_of,
    nearest_integer,
    nearest_whole,
    number,
    with_sign_of,
)
from pypto.graph.ops.arithmetic import signbit
from pypto.graph.ops.bitwise import bitwise_and
from pypto.graph.ops.casts import bitcast, cast
from pypto.graph.ops.elementwise import (
    Elementwise,
    abs,
    eq,
    gt,
    lt,
    maximum,
    minimum,
    shift_right,
    sqrt,
    where,
)

_SIN = Approximation.odd(math.sin, math.pi / 4, 3)
_COS = Approximation(lambda t: math.cos(math.sqrt(t)), (0.0, (math.pi / 4) ** 2), 4)
_ATAN = Approximation.odd(math.atan, 1.0, 9)

_DIGIT_BITS = 26
_DIGIT_PLACES = range(106, -25, -_DIGIT_BITS)
"""Every float32 above 1/2 is a sum of whole digits times 2 to these powers."""
_FINE_BITS = 28
_QUARTER_TURN = 1 << 30


@cache
def _turn() -> Fraction:
    """Two pi to 270 bits, from pi / 4 = 4 atan(1/5) - atan(1/239)."""
    fifth, small = (
        sum(Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(60))
        for n in (5, 239)
    )
    return Fraction(32 * fifth - 8 * small)


def _fraction_of_turn(digits: list[Value], magnification: int) -> Value:
    """The fractional part of 2 ** magnification * x / (2 pi), in units of 2 ** -32, give or take 4.

    Whole turns fall off the top of the wrapping int32 products.
    """
    wholes, parts = [], []
    for digit, place in zip(digits, _DIGIT_PLACES, strict=True):
        weight = Fraction(2) ** (place + magnification + 32) / _turn()
        wholes.append(cast(digit, I32) * round(weight))
        parts.append(digit * float(weight - round(weight)))
    return sum(wholes, nearest_integer(sum(parts[1:], parts[0])))


def _reduce_angle(x: Value) -> tuple[Value, Value]:
    """An angle within pi / 4, and an int32 whose top two bits count the quarter turns taken off.

    The turn is measured twice, coarsely and finely, for 58 bits in all: enough for the float32
    that lies closest to a multiple of pi / 2.
    """
    digits, rest = [], x * 2.0 ** -_DIGIT_PLACES[0]
    for _ in _DIGIT_PLACES:
        digits.append(nearest_whole(rest))
        rest = (rest - digits[-1]) * 2.0**_DIGIT_BITS
    coarse, fine = _fraction_of_turn(digits, 0), _fraction_of_turn(digits, _FINE_BITS)

    quarters = coarse + _QUARTER_TURN // 2
    within = coarse - bitwise_and(quarters, -_QUARTER_TURN)
    overlap = 32 - _FINE_BITS
    steps = shift_right(within - shift_right(fine, _FINE_BITS) + (1 << overlap - 1), overlap)
    angle = (cast(steps, F32) + cast(fine, F32) * 2.0**-32) * (math.tau / 2**_FINE_BITS)
    # x - x is NaN for an infinity.
    return where(lt(abs(x), 0.78), x, angle + (x - x)), quarters


def _sine_and_cosine(angle: Value) -> tuple[Value, Value]:
    square = angle * angle
    return angle * _SIN(square), _COS(square)


def _is_even(quarters: Value) -> Value:
    return eq(bitwise_and(quarters, _QUARTER_TURN), 0)


def _sine_of(angle: Value, quarters: Value) -> Value:
    size = where(_is_even(quarters), *_sine_and_cosine(angle))
    return bitcast(bits_of(size) + bitwise_and(quarters, SIGN_BIT), F32)


def _cos(x: Value) -> Value:
    angle, quarters = _reduce_angle(x)
    return _sine_of(angle, quarters + _QUARTER_TURN)


def _tan(x: Value) -> Value:
    angle, quarters = _reduce_angle(x)
    sine, cosine = _sine_and_cosine(angle)
    # Tiny angles are their own tangents, and Div may flush them to zero.
    tangent = where(lt(abs(angle), 2.0**-20), angle, sine / cosine)
    return where(_is_even(quarters), tangent, -cosine / sine)


def _first_quadrant(ratio: Value, steep: Value) -> Value:
    """The angle of a slope up to 1, or where `steep` of its reciprocal."""
    angle = ratio * _ATAN(ratio * ratio)
    return where(steep, math.pi / 2 - angle, angle)


def _atan_of_magnitude(a: Value) -> Value:
    steep = gt(a, 1)
    return _first_quadrant(where(steep, 1 / a, a), steep)


def _atan(x: Value) -> Value:
    return with_sign_of(x, _atan_of_magnitude(abs(x)))


def _atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    low, high = minimum(rise, run), maximum(rise, run)
    ratio = where(eq(low, high), where(eq(high, 0), number(0), 1), low / high)
    angle = _first_quadrant(ratio, gt(rise, run))
    return with_sign_of(y, where(signbit(x), math.pi - angle, angle))


sin = Elementwise("sin", 1, np.sin, FLOATS, expand=lambda x: _sine_of(*_reduce_angle(x)))
cos = Elementwise("cos", 1, np.cos, FLOATS, expand=_cos)
tan = Elementwise("tan", 1, np.tan, FLOATS, expand=_tan)
atan = Elementwise("atan", 1, np.arctan, FLOATS, expand=_atan)
atan2 = Elementwise("atan2", 2, np.arctan2, FLOATS, expand=_atan2)
asin = Elementwise(
    "asin", 1, np.arcsin, FLOATS, expand=lambda x: _atan(x / sqrt((1 - x) * (1 + x)))
)
acos = Elementwise(
    "acos", 1, np.arccos, FLOATS, expand=lambda x: _atan_of_magnitude(sqrt((1 - x) / (1 + x))) * 2
)
