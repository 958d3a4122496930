"""Double-float arithmetic: a number as the sum of two float32s, good for about 46 bits.

A low part may be NaN where the high part is infinite or huge. `finite_low` drops it there.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from pypto.graph import ops
from pypto.graph.dtypes import BF16, F16, F32, I64, DataType
from pypto.graph.ir import Value

_SPLITTER = 2.0**12 + 1
_NOISE = 2.0**-44
"""Relative differences up to this are the pair's own rounding, as in `30 * 0.1 - 3`."""
_EXP_TERMS, _EXP_TERMS_IN_PAIRS = 12, 6


@dataclass(frozen=True)
class Pair:
    high: Value
    low: Value | None = None
    """None stands for zero."""


def constant(number: float) -> Pair:
    high = F32.convert(number)
    low = F32.convert(number - high) if math.isfinite(high) else 0
    return Pair(ops.full((), high, F32), ops.full((), low, F32) if low else None)


def from_integer(value: Value) -> Pair:
    high = ops.cast(value, F32)
    if value.dtype.size == 8:
        return Pair(high, ops.cast(ops.cast(value - ops.cast(high, value.dtype), I64), F32))
    last_byte = ops.bitwise_and(value, 255)
    return Pair(high, ops.cast(value - last_byte, F32) - high + ops.cast(last_byte, F32))


def to_integer(x: Pair, dtype: DataType) -> Value:
    whole = trunc(x)
    if dtype.size < 4 or whole.low is None:
        return ops.cast(whole.high, dtype)
    # The float32 nearest to the largest integer lies beyond it.
    top = ops.minimum(whole.high, float(dtype.highest + 1) * (1 - 2.0**-24))
    rest = ops.cast(whole.high - top + whole.low, dtype if dtype.lowest else I64)
    return ops.cast(top, dtype) + ops.cast(rest, dtype)


def _total(*terms: Value | None) -> Value | None:
    present = [term for term in terms if term is not None]
    return sum(present[1:], present[0]) if present else None


def _is_finite(value: Value) -> Value:
    return ops.lt(ops.abs(value), math.inf)


def finite_low(x: Pair) -> Value | None:
    return x.low and ops.where(_is_finite(x.low), x.low, 0)


def normalised(x: Pair) -> Pair:
    """With the nearest float32 as its high part."""
    if (low := finite_low(x)) is None:
        return x
    high = x.high + low
    return Pair(high, low - (high - x.high))


def neg(x: Pair) -> Pair:
    return Pair(-x.high, x.low and -x.low)


def add(a: Pair, b: Pair) -> Pair:
    for zero, other in ((a, b), (b, a)):
        if ops.constant_of(zero.high) == 0 and zero.high.shape in ((), other.high.shape):
            return other
    high = a.high + b.high
    from_b = high - a.high
    error = (a.high - (high - from_b)) + (b.high - from_b)
    exact = Pair(high, _total(error, a.low, b.low))
    return normalised(exact) if a.low or b.low else exact


def sub(a: Pair, b: Pair) -> Pair:
    return add(a, neg(b))


def _is_power_of_two(value: Value) -> bool:
    number = ops.constant_of(value)
    return number is not None and math.fabs(math.frexp(number)[0]) in (0, 0.5)


def _is_short(value: Value) -> bool:
    """Whether it has 12 significant bits at most."""
    while isinstance(value.op, ops.Movement) and len(value.inputs) == 1:
        value = value.inputs[0]
    if (number := ops.constant_of(value)) is not None:
        return (math.frexp(number)[0] * 2**12).is_integer()
    source = value.inputs[0].dtype if value.op is ops.cast else F32
    return source in (F16, BF16) or source.size == 1


def _halves(value: Value) -> list[Value]:
    """Veltkamp's split, into parts whose products are exact."""
    if _is_short(value):
        return [value]
    scaled = value * _SPLITTER
    top = scaled - (scaled - value)
    return [top, value - top]


def _product(a: Value, b: Value) -> Pair:
    high = a * b
    if _is_power_of_two(a) or _is_power_of_two(b) or (_is_short(a) and _is_short(b)):
        return Pair(high)
    first, *others = [x * y for x in _halves(a) for y in _halves(b)]
    return Pair(high, _total(first - high, *others))


def mul(a: Pair, b: Pair) -> Pair:
    product = _product(a.high, b.high)
    return Pair(
        product.high, _total(product.low, b.low and a.high * b.low, a.low and a.low * b.high)
    )


def _residue(x: Pair, close: Pair) -> Value:
    """`x - close`, where the high parts nearly cancel."""
    residue = _total(x.high - close.high, close.low and -close.low, x.low)
    assert residue is not None
    return residue


def div(a: Pair, b: Pair) -> Pair:
    high = a.high / b.high
    if _is_power_of_two(b.high) and b.low is None:
        return Pair(high, a.low and a.low / b.high)
    return Pair(high, _residue(a, mul(Pair(high), b)) / b.high)


def sqrt(x: Pair) -> Pair:
    high = ops.sqrt(x.high)
    return Pair(high, _residue(x, _product(high, high)) / (high * 2))


def exp(x: Pair) -> Pair:
    """By Taylor's series, once the powers of two are taken out. Its late terms need no pairs."""
    twos = ops.round(x.high * math.log2(math.e))
    rest = sub(x, mul(Pair(twos), constant(math.log(2))))
    series = constant(1 / math.factorial(_EXP_TERMS))
    for power in reversed(range(_EXP_TERMS)):
        term = constant(1 / math.factorial(power))
        if power >= _EXP_TERMS_IN_PAIRS:
            series = Pair(series.high * rest.high + term.high)
        else:
            step = mul(series, rest)
            high = term.high + step.high
            series = Pair(high, _total(step.high - (high - term.high), step.low, term.low))
    scale = ops.exp2(twos)
    return _near(ops.exp(x.high), Pair(series.high * scale, series.low and series.low * scale))


def _near(plain: Value, x: Pair) -> Pair:
    """`x`, except that it is `plain` wherever the longer way gives no number."""
    return normalised(Pair(plain, _residue(x, Pair(plain))))


def log(x: Pair) -> Pair:
    """One step of Newton's method."""
    high = ops.log(x.high)
    return Pair(high, _residue(mul(x, exp(Pair(-high))), constant(1)))


def power(base: Pair, exponent: Pair) -> Pair:
    number = ops.constant_of(base.high)
    if number is not None and 0 < number < math.inf:
        logarithm = constant(math.log(number + ((base.low and ops.constant_of(base.low)) or 0)))
    else:
        logarithm = log(base)
    return _near(ops.pow(base.high, exponent.high), exp(mul(logarithm, exponent)))


def summed(x: Pair, axis: int, fold: Callable[[Value, int], Value] = ops.sum) -> Pair:
    """Rounded to a grid that holds every partial sum, the elements add up exactly in any order."""
    grid = ops.sum(ops.abs(x.high), axis) * 4
    coarse = ops.where(ops.lt(grid, math.inf), (grid + x.high) - grid, 0)
    fine = _total(x.high - coarse, finite_low(x))
    assert fine is not None
    return add(Pair(fold(coarse, axis)), Pair(fold(fine, axis)))


def extreme(x: Pair, axis: int, fold: ops.Reduction) -> Pair:
    x = normalised(x)
    high = fold(x.high, axis)
    ties = x.low and ops.where(ops.eq(x.high, high), x.low, fold.identity(F32))
    return Pair(high, ties and fold(ties, axis))


def select(condition: Value, a: Pair, b: Pair) -> Pair:
    high = ops.where(condition, a.high, b.high)
    if a.low is None and b.low is None:
        return Pair(high)
    return Pair(high, ops.where(condition, a.low or 0, b.low or 0))


def pick(a: Pair, b: Pair, choose: ops.Elementwise, prefers_first: ops.Elementwise) -> Pair:
    return Pair(choose(a.high, b.high), select(compare(prefers_first, a, b), a, b).low)


def absolute(x: Pair) -> Pair:
    return Pair(ops.abs(x.high), x.low and ops.where(ops.lt(x.high, 0), -x.low, x.low))


def _without_noise(difference: Value, size: Value) -> Value:
    noise = ops.minimum(ops.abs(size) * _NOISE, 0.25)
    return ops.where(ops.gt(ops.abs(difference), noise), difference, 0)


def compare(comparison: ops.Elementwise, a: Pair, b: Pair) -> Value:
    difference = _residue(a, b)
    is_known = _is_finite(difference)
    left = ops.where(is_known, _without_noise(difference, a.high), a.high)
    return comparison(left, ops.where(is_known, 0, b.high))


def _rounded(x: Pair, rule: ops.Elementwise, step: Callable[[Value, Value], Value]) -> Pair:
    """`step` gives what to add to the rounded high part, from the two parts."""
    x = normalised(x)
    if x.low is None:
        return Pair(rule(x.high))
    return add(Pair(rule(x.high)), Pair(step(x.high, _without_noise(x.low, x.high))))


def _if_whole(high: Value, step: Value) -> Value:
    return ops.where(ops.eq(ops.floor(high), high), step, 0)


def floor(x: Pair) -> Pair:
    return _rounded(x, ops.floor, lambda high, low: _if_whole(high, ops.floor(low)))


def ceil(x: Pair) -> Pair:
    return _rounded(x, ops.ceil, lambda high, low: _if_whole(high, ops.ceil(low)))


def trunc(x: Pair) -> Pair:
    def step(high: Value, low: Value) -> Value:
        return _if_whole(high, ops.where(ops.gt(high, 0), ops.floor(low), ops.ceil(low)))

    return _rounded(x, ops.trunc, step)


def nearest(x: Pair) -> Pair:
    def step(high: Value, low: Value) -> Value:
        rest = high - ops.round(high)
        is_past_half = ops.logical_and(ops.eq(ops.abs(rest), 0.5), ops.gt(rest * low, 0))
        return ops.where(is_past_half, rest * 2, ops.round(low))

    return _rounded(x, ops.round, step)


def modulo(a: Pair, b: Pair, whole: Callable[[Pair], Pair], plain: ops.Elementwise) -> Pair:
    rest = sub(a, mul(whole(div(a, b)), b))
    rest = select(ops.eq(_without_noise(rest.high, a.high), 0), constant(0), rest)
    is_ordinary = ops.logical_and(_is_finite(a.high / b.high), _is_finite(b.high))
    return select(is_ordinary, rest, Pair(plain(a.high, b.high)))


def within_a_turn(angle: Pair) -> Value:
    turns = mul(angle, constant(1 / math.tau))
    fraction = _total(turns.high - ops.round(turns.high), finite_low(turns))
    assert fraction is not None
    return fraction * math.tau
