"""Powers and cube roots."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pypto.graph.dtypes import F32, FLOATS, NUMBERS, Array
from pypto.graph.ir import Value
from pypto.graph.ops._floats import (
    MANTISSA_BITS,
    Approximation,
    bits_of,
    clamp,
    leading_half,
    leading_half_of_constant,
    nearest_whole,
    number,
    with_sign_of,
)
from pypto.graph.ops._iteration import iterate
from pypto.graph.ops.bitwise import bitwise_and
from pypto.graph.ops.casts import bitcast, cast
from pypto.graph.ops.elementwise import (
    Elementwise,
    abs,
    eq,
    exp,
    log,
    logical_or,
    lt,
    shift_left,
    shift_right,
    sqrt,
    where,
)
from pypto.graph.ops.exponentials import exp2_of_sum
from pypto.graph.ops.sources import constant_of, full

# Beyond this, the roundings of repeated multiplication add up to more than the general path's.
_LARGEST_MULTIPLIED_POWER = 8
_SLOPE = 2 / math.log(2)
_ROOT_HALF_BITS = int(np.array(math.sqrt(0.5), np.float32).view(np.int32))
_LOG2_BEYOND_SLOPE = Approximation(
    lambda t: _SLOPE * (math.atanh(math.sqrt(t)) / math.sqrt(t) - 1) / t, (0.0, 0.172**2), 3
)


def _multiply_out(x: Value, count: int) -> Value:
    if count < 2:
        return x if count else full((), 1, x.dtype)
    root = _multiply_out(x, count // 2)
    return root * root * x if count % 2 else root * root


def _precise_log2(x: Value) -> tuple[Value, Value]:
    """log2 of a positive finite x to about 30 bits, as a 12-bit head and the rest.

    With x = m * 2 ** n and s = (m - 1) / (m + 1), it is n + 2 atanh(s) / ln 2.
    """
    boost = where(lt(x, 2.0**-100), number(2.0**50), 1)
    bits = bits_of(x * boost)
    exponent = shift_right(bits - _ROOT_HALF_BITS, MANTISSA_BITS)
    excess = bitcast(bits - shift_left(exponent, MANTISSA_BITS), F32) - 1
    whole = cast(exponent, F32) - where(eq(boost, 1), number(0), 50)

    s = excess / (excess + 2)
    s_head, excess_head = leading_half(s), leading_half(excess)
    missed = excess - (s_head + s_head) - s_head * excess_head - s_head * (excess - excess_head)
    slope_head = leading_half_of_constant(_SLOPE)
    large = s_head * slope_head
    small = s_head * (_SLOPE - slope_head) + missed / (excess + 2) * _SLOPE
    small = small + s * s * s * _LOG2_BEYOND_SLOPE(s * s)
    head = leading_half(whole + large + small)
    return head, whole - head + large + small


def _is_ordinary(magnitude: Value) -> Value:
    """Not zero, infinity or NaN."""
    return lt(where(eq(magnitude, 0), math.inf, magnitude), math.inf)


def _float_power(x: Value, y: Value) -> Value:
    exponent = constant_of(y)
    if exponent in (0.5, -0.5):
        return sqrt(x) if exponent == 0.5 else 1 / sqrt(x)
    if exponent in range(-_LARGEST_MULTIPLIED_POWER, _LARGEST_MULTIPLIED_POWER + 1):
        assert exponent is not None
        count = int(math.fabs(exponent))
        if exponent >= -1:
            return _multiply_out(x, count) if exponent >= 0 else 1 / x
        # The whole power may overflow where its reciprocal is not yet zero.
        return 1 / _multiply_out(x, count // 2) / _multiply_out(x, count - count // 2)

    # Any larger exponent is even, and takes every base but 1 out of range.
    a, y = abs(x), clamp(y, -(2.0**40), 2.0**40)
    (head, rest), y_head = _precise_log2(a), leading_half(y)
    size = exp2_of_sum(y_head * head, (y - y_head) * head + y * rest)
    size = where(lt(x, 0), where(eq(nearest_whole(y), y), size, math.nan), size)
    size = where(_is_ordinary(a), size, exp(y * log(a)))
    is_odd = eq(abs(y - nearest_whole(y * 0.5) * 2), 1)
    return where(logical_or(eq(y, 0), eq(x, 1)), 1, where(is_odd, with_sign_of(x, size), size))


def _integer_power(x: Value, y: Value) -> Value:
    """Wraps on overflow. A negative exponent gives 0, unless the base is 1 or -1."""
    exponent = constant_of(y)
    if exponent is not None and exponent >= 0:
        return _multiply_out(x, int(exponent))

    def step(square: Value, bits: Value, product: Value) -> tuple[Value, Value, Value]:
        product = where(eq(bitwise_and(bits, 1), 0), product, product * square)
        return square * square, shift_right(bits, 1), product

    *_, result = iterate(
        step, 8 * x.dtype.size, (x, y, full((), 1, x.dtype)), lambda _, bits, __: lt(0, bits)
    )
    return where(lt(y, 0), where(eq(abs(x), 1), result, 0), result)


def _power_as_torch(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f":
        return np.power(x, y)
    return np.where((y < 0) & (np.abs(x) != 1), 0, np.power(x, np.where(y < 0, y & 1, y)))


def _cbrt(x: Value) -> Value:
    a = abs(x)
    boost = where(lt(a, 2.0**-100), number(2.0**16), 1)
    boosted = a * (boost * boost * boost)
    guess = exp(log(boosted) * (1 / 3))
    root = (guess + (boosted / (guess * guess) - guess) * (1 / 3)) / boost
    return where(_is_ordinary(a), with_sign_of(x, root), x)


pow = Elementwise(
    "pow",
    2,
    np.power,
    NUMBERS,
    expand=lambda x, y: _float_power(x, y) if x.dtype.is_float else _integer_power(x, y),
    meaning=_power_as_torch,
)
cbrt = Elementwise("cbrt", 1, np.cbrt, FLOATS, expand=_cbrt)
