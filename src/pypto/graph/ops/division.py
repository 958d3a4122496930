"""Whole quotients and remainders, exact for all operands. The chip can only divide floats.

Each estimates a quotient in float32, then takes the remainder in wrapping integer arithmetic,
where it is exact however rough the estimate. Integer division by zero gives 0, as in NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pypto.graph.dtypes import F32, I8, I16, I32, I64, NUMBERS, U8, U16, Array
from pypto.graph.ir import Operand, Value
from pypto.graph.ops._floats import (
    EXPONENT_BIAS,
    MANTISSA_BITS,
    bits_of,
    power_of_two,
    scale,
    with_sign_of,
)
from pypto.graph.ops._iteration import iterate
from pypto.graph.ops.arithmetic import round, trunc
from pypto.graph.ops.bitwise import bitwise_and
from pypto.graph.ops.casts import CastMode, bitcast, cast
from pypto.graph.ops.elementwise import (
    Elementwise,
    abs,
    div,
    eq,
    ge,
    gt,
    logical_and,
    lt,
    maximum,
    ne,
    shift_left,
    shift_right,
    sub,
    where,
)
from pypto.graph.ops.sources import constant_of


def _constant_exponent(divisor: Value) -> int | None:
    """`n` if the divisor is the constant `2 ** n`, with `n >= 0`."""
    number = constant_of(divisor)
    if number is None or not 1 <= number < math.inf:
        return None
    exponent = int(number).bit_length() - 1
    return exponent if number == 1 << exponent else None


def _estimate_quotient(dividend: Value, divisor: Value) -> Value:
    """Good to 22 bits. The dividend may already be a float."""
    return cast(cast(dividend, F32) / cast(divisor, F32), divisor.dtype, CastMode.CAST_RINT)


def _reduce(x: Value, modulus: Value) -> Value:
    """A number congruent to `x`, nearer zero."""
    return x - _estimate_quotient(x, modulus) * modulus


def _divide_signed(x: Value, y: Value) -> tuple[Value, Value]:
    quotient = _estimate_quotient(x, y)
    rest = x - quotient * y
    for _ in range(1 if x.dtype is I32 else 3):
        correction = _estimate_quotient(rest, y)
        quotient, rest = quotient + correction, rest - correction * y
    too_far = lt(cast(rest, F32) * cast(y, F32), 0)
    return where(too_far, quotient - 1, quotient), where(too_far, rest + y, rest)


def _divide_unsigned(x: Value, y: Value) -> tuple[Value, Value]:
    """Half the dividend fits the signed type, and leaves one bit of the quotient to find."""
    signed = I32 if x.dtype.size == 4 else I64
    half, _ = _divide_signed(bitcast(shift_right(x, 1), signed), bitcast(y, signed))
    quotient = where(lt(bitcast(y, signed), 0), 0, bitcast(shift_left(half, 1), x.dtype))
    rest = x - quotient * y
    short = ge(rest, y)
    return where(short, quotient + 1, quotient), where(short, rest - y, rest)


def _divide_integers(x: Value, y: Value) -> tuple[Value, Value]:
    """As Python's `divmod`."""
    if (exponent := _constant_exponent(y)) is not None:
        return shift_right(x, exponent), bitwise_and(x, (1 << exponent) - 1)
    quotient, rest = _divide_signed(x, y) if x.dtype.lowest else _divide_unsigned(x, y)
    return where(eq(y, 0), 0, quotient), where(eq(y, 0), 0, rest)


def _unpack(magnitude: Value) -> tuple[Value, Value]:
    """The integer significand and the biased exponent."""
    exponent = maximum(shift_right(bits_of(magnitude), MANTISSA_BITS), 1)
    return bits_of(magnitude) - shift_left(exponent - 1, MANTISSA_BITS), exponent


def _multiply_modulo(a: Value, b: Value, modulus: Value) -> Value:
    quotient = _estimate_quotient(cast(a, F32) * cast(b, F32), modulus)
    return _reduce(a * b - quotient * modulus, modulus)


def _fmod_floats(x: Value, y: Value) -> Value:
    """With x = a * 2 ** (e + gap) and y = m * 2 ** e, it is (a * 2 ** gap mod m) * 2 ** e."""
    if (exponent := _constant_exponent(y)) is not None:
        return with_sign_of(x, x - trunc(x * 2.0**-exponent) * y)
    (significand, x_exponent), (modulus, y_exponent) = _unpack(abs(x)), _unpack(abs(y))
    gap = x_exponent - y_exponent
    power = _reduce(cast(power_of_two(shift_right(gap, 4)), I32), modulus)
    for bit in (8, 4, 2, 1):
        other = where(eq(bitwise_and(gap, bit), 0), power, power + power)
        power = _multiply_modulo(power, other, modulus)
    rest = _multiply_modulo(significand, power, modulus)
    rest = rest + bitwise_and(shift_right(rest, 31), modulus)
    magnitude = scale(cast(rest, F32), y_exponent - (EXPONENT_BIAS + MANTISSA_BITS))
    result = where(lt(abs(x), abs(y)), x, with_sign_of(x, magnitude))
    return where(logical_and(lt(abs(x), math.inf), gt(abs(y), 0)), result, math.nan)


def _opposes(rest: Value, other: Value) -> Value:
    """Whether a remainder is not zero, and differs in sign from `other`."""
    return lt(where(lt(other, 0), -cast(rest, F32), cast(rest, F32)), 0)


def _fmod(x: Value, y: Value) -> Value:
    if x.dtype.is_float:
        return _fmod_floats(x, y)
    _, rest = _divide_integers(x, y)
    return where(_opposes(rest, x), rest - y, rest)


def _remainder(x: Value, y: Value) -> Value:
    if not x.dtype.is_float:
        return _divide_integers(x, y)[1]
    rest = _fmod_floats(x, y)
    return where(_opposes(rest, y), rest + y, rest)


def _floor_div(x: Value, y: Value) -> Value:
    if not x.dtype.is_float:
        return _divide_integers(x, y)[0]
    # Not floor(x / y), which is one too large where the division rounds up to a whole number.
    rest, ratio = _fmod_floats(x, y), x / y
    quotient = round((x - rest) / y)
    quotient = where(_opposes(rest, y), quotient - 1, quotient)
    return where(eq(y, 0), ratio, with_sign_of(ratio, abs(quotient)))


def _ceil_div(x: Value, y: Value) -> Value:
    if x.dtype.is_float:
        return -_floor_div(-x, y)
    quotient, rest = _divide_integers(x, y)
    return where(ne(rest, 0), quotient + 1, quotient)


def _ceil_divide(x: Array, y: Array) -> Any:
    return -(-x // y) if x.dtype.kind == "f" else x // y + (x % y != 0)


def _euclid(x: Value, y: Value, goes_on: Callable[[Value, Value], Value]) -> Sequence[Value]:
    """Steps with the nearest quotient gain a factor of 1 + sqrt(2) each, at worst.

    Once one side is zero, further steps change nothing.
    """
    steps = math.ceil(8 * x.dtype.size / math.log2(1 + math.sqrt(2))) + 2
    return iterate(lambda a, b: (b, _reduce(a, b)), steps, (x, y), goes_on)


def _has_no_zero(x: Value, y: Value) -> Value:
    return logical_and(ne(x, 0), ne(y, 0))


def _needs_long_steps(x: Value, y: Value) -> Value:
    x, y = abs(cast(x, F32)), abs(cast(y, F32))
    return logical_and(_has_no_zero(x, y), gt(maximum(x, y), 2.0**30))


def _gcd(x: Value, y: Value) -> Value:
    """Steps in 64 bits are far dearer, and are taken only until 32 hold the numbers."""
    if x.dtype is I64:
        x, y = _euclid(x, y, _needs_long_steps)
        return where(_has_no_zero(x, y), cast(_gcd(cast(x, I32), cast(y, I32)), I64), abs(x + y))
    a, b = _euclid(cast(x, I32), cast(y, I32), _has_no_zero)
    return cast(abs(a + b), x.dtype)


fmod = Elementwise("fmod", 2, np.fmod, NUMBERS, expand=_fmod)
remainder = Elementwise("remainder", 2, np.remainder, NUMBERS, expand=_remainder)
floor_div = Elementwise("floor_div", 2, np.floor_divide, NUMBERS, expand=_floor_div)
ceil_div = Elementwise("ceil_div", 2, _ceil_divide, NUMBERS, expand=_ceil_div)
gcd = Elementwise("gcd", 2, np.gcd, (I8, I16, I32, I64, U8, U16), expand=_gcd, widen=False)


def trunc_div(x: Operand, y: Operand) -> Value:
    """The quotient rounded toward zero."""
    x, y = floor_div.unify((x, y))
    return trunc(div(x, y)) if x.dtype.is_float else floor_div(sub(x, fmod(x, y)), y)
