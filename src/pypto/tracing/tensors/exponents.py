"""Takes floats apart into fraction and exponent, and puts them together."""

from __future__ import annotations

import math

from pypto.graph import ops
from pypto.graph.dtypes import F32, I16, I32
from pypto.graph.ir import Value
from pypto.tracing.tensors import pointwise

_LOWEST, _HIGHEST, _MANTISSA_BITS = -126, 127, 23
_EXPONENT_FIELD = 0xFF << _MANTISSA_BITS


def frexp(value: Value) -> list[Value]:
    x = pointwise.cast(value, F32)
    is_subnormal = ops.lt(ops.abs(x), 2.0**_LOWEST)
    bits = ops.bitcast(ops.where(is_subnormal, x * 2.0**_MANTISSA_BITS, x), I32)
    field = ops.bitwise_right_shift(ops.bitwise_and(bits, _EXPONENT_FIELD), _MANTISSA_BITS)
    exponent = ops.where(is_subnormal, field - _MANTISSA_BITS, field) + _LOWEST
    fraction = ops.bitwise_or(ops.bitwise_and(bits, ~_EXPONENT_FIELD), -_LOWEST << _MANTISSA_BITS)
    is_ordinary = ops.logical_and(ops.isfinite(x), ops.ne(x, 0))
    return [
        pointwise.cast(ops.where(is_ordinary, ops.bitcast(fraction, F32), x), value.dtype),
        ops.where(is_ordinary, exponent, 0),
    ]


@pointwise.in_float32
def ldexp(x: Value, exponent: Value) -> Value:
    """By three factors, since one power of two cannot span the floats. Only the last rounds."""
    steps, rest = [], pointwise.cast(exponent, F32)
    for _ in range(3):
        steps.append(ops.clip(rest, _LOWEST, _HIGHEST))
        rest = rest - steps[-1]
    for step in reversed(steps):
        x = pointwise.apply("mul", x, ops.exp2(step))
    return x


def next_after(start: Value, goal: Value) -> Value:
    """Neighbouring floats of one sign have neighbouring bit patterns."""
    words = I32 if start.dtype is F32 else I16
    is_outwards = ops.eq(ops.lt(start, goal), ops.gt(start, 0))
    step = ops.where(is_outwards, ops.full((), 1, words), -1)
    first = ops.where(ops.gt(goal, 0), ops.full((), 1, words), words.lowest + 1)
    bits = ops.where(ops.eq(start, 0), first, ops.bitcast(start, words) + step)
    result = ops.where(ops.eq(start, goal), goal, ops.bitcast(bits, start.dtype))
    return ops.where(ops.logical_or(ops.isnan(start), ops.isnan(goal)), math.nan, result)
