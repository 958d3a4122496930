"""Products of many floats that overflow only where the true product does.

The chip multiplies neighbours first, and a run of them may leave float32's range although no
running product does. So powers of two are taken out of the factors, and summed apart.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from pypto.graph import scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Value
from pypto.graph.ops import reductions, statistics
from pypto.graph.ops._floats import EXPONENT_BIAS, MANTISSA_BITS, bits_of, clamp, number
from pypto.graph.ops.arrangement import fillpad, narrow
from pypto.graph.ops.bitwise import bitwise_and, bitwise_left_shift, bitwise_right_shift
from pypto.graph.ops.casts import bitcast, cast
from pypto.graph.ops.elementwise import abs, eq, log, lt, mul, where

__all__ = ["SHORT_PRODUCT", "by_significands", "product_in_range"]

SHORT_PRODUCT = 120
"""So many significands, each below 2, cannot overflow in any order."""
_FRACTION_BITS = 30
_FARTHEST = 3 * (EXPONENT_BIAS - 1)
"""An exponent that takes any product of significands out of range."""

_prod = reductions.Reduction("prod_of_significands", mul, reductions.prod.identity)
_cumprod = statistics.Scan("cumprod_of_significands", _prod)


def _split(x: Value, axis: int) -> tuple[Value, Value]:
    """Significands and exponents. Zero, infinity and NaN stay as they are."""
    is_ordinary = lt(where(eq(x, 0), math.inf, abs(x)), math.inf)
    is_tiny = lt(abs(x), 2.0**-100)
    bits = bits_of(where(is_ordinary, where(is_tiny, x * 2.0**50, x), 1))
    exponent = bitwise_and(bitwise_right_shift(bits, MANTISSA_BITS), 0xFF) - EXPONENT_BIAS

    def significand(exponent: Value) -> Value:
        return bitcast(bits - bitwise_left_shift(exponent, MANTISSA_BITS), F32)

    if not scalars.at_least(SHORT_PRODUCT, x.shape[axis]):
        # Halves a factor whenever the running product would pass 2. The sum may wrap round.
        unit = 1 << _FRACTION_BITS
        fraction = cast(log(abs(significand(exponent))) * (unit / math.log(2)), I32)
        before = bitwise_and(statistics.cumsum(fraction, axis) - fraction, unit - 1)
        exponent = exponent + bitwise_right_shift(before + fraction, _FRACTION_BITS)
    power = cast(exponent, F32) - where(is_tiny, number(50), 0)
    return where(is_ordinary, significand(exponent), x), power


def _scaled(x: Value, exponent: Value) -> Value:
    """In three steps, none of which can undo another."""
    exponent = cast(clamp(exponent, -_FARTHEST, _FARTHEST), I32)
    for _ in range(3):
        step = clamp(exponent, 1 - EXPONENT_BIAS, EXPONENT_BIAS - 1)
        x = x * bitcast(bitwise_left_shift(step + EXPONENT_BIAS, MANTISSA_BITS), F32)
        exponent = exponent - step
    return x


def by_significands(value: Value, multiply: Callable[[Value, int], Value]) -> Value:
    """The `prod` or `cumprod` `value`. `multiply` must only keep the factors' neighbourhoods."""
    axis = value.attrs["axis"]
    significands, exponents = _split(cast(value.inputs[0], F32), axis)
    total = statistics.cumsum if value.op is statistics.cumprod else reductions.sum
    return cast(_scaled(multiply(significands, axis), total(exponents, axis)), value.dtype)


def _last_of_running_product(x: Value, axis: int) -> Value:
    """A reduction takes every 64th factor together, which a scan does not."""
    running = _cumprod(fillpad(x, 1), axis)
    return narrow(running, axis, x.shape[axis] - 1, 1)


def product_in_range(value: Value) -> Value:
    """The `prod` or `cumprod` `value`, by ops that the chip may do in any order."""
    if value.op is statistics.cumprod:
        return by_significands(value, _cumprod)
    is_short = scalars.at_least(SHORT_PRODUCT, value.inputs[0].shape[value.attrs["axis"]])
    return by_significands(value, _prod if is_short else _last_of_running_product)
