"""Every elementwise op against torch in float64, or against Python's integers."""

import math
import operator

import numpy as np
import pytest
import torch
from ops.harness import CHIPS, LEVELS, assert_same, cases, run, samples

from pypto.graph import ops
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64

SHAPE = (23, 131)
EXACT = 0.5001


def ceil_divide(x, y):
    return -torch.floor_divide(-x, y)


def as_torch(names, ulps):
    return {name: (getattr(torch, name), ulps) for name in names.split()}


# name: (expectation, float32 units in the last place)
FLOAT_OPS = {
    **as_torch("add sub mul div neg abs sqrt", EXACT),
    **as_torch("floor ceil trunc round sign relu", 0),
    **as_torch("maximum minimum copysign signbit", 0),
    **as_torch("eq ne lt le gt ge isnan isfinite", 0),
    **as_torch("logical_and logical_or logical_not", 0),
    **as_torch("exp log reciprocal rsqrt hypot", 2),
    **as_torch("exp2 expm1 log2 log10 log1p pow", 3),
    **as_torch("sigmoid sinh cosh tanh erf", 4),
    **as_torch("asinh acosh atanh sin cos", 4),
    **as_torch("asin acos atan atan2", 4),
    **as_torch("tan erfc", 6),
    "cbrt": (lambda x: x.abs().pow(1 / 3).copysign(x), 1),
    "fmod": (torch.fmod, 0),
    "remainder": (torch.remainder, EXACT),
    "floor_div": (torch.floor_divide, 2),
    "ceil_div": (ceil_divide, 2),
}
# Which zero these give for (0, -0) is up to the hardware, in torch too.
ANY_ZERO = ("maximum", "minimum", "relu")


def integer_power(x, y):
    return pow(x, y, 1 << 64) if y >= 0 else x ** (y % 2) * (abs(x) == 1)


INTEGER_OPS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(["floor", "ceil", "trunc", "round"], lambda x: x),
    "maximum": max,
    "minimum": min,
    "relu": lambda x: max(x, 0),
    "sign": lambda x: (x > 0) - (x < 0),
    "signbit": lambda x: x < 0,
    "isnan": lambda x: False,
    "isfinite": lambda x: True,
    "logical_and": lambda x, y: bool(x and y),
    "logical_or": lambda x, y: bool(x or y),
    "logical_not": operator.not_,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "bitwise_not": operator.invert,
    "bitwise_left_shift": lambda x, y: x << y if 0 <= y < 64 else 0,
    "bitwise_right_shift": lambda x, y: x >> (y if 0 <= y < 64 else 64),
    "floor_div": operator.floordiv,
    "ceil_div": lambda x, y: -(-x // y),
    "remainder": operator.mod,
    "fmod": lambda x, y: abs(x) % abs(y) * (-1 if x < 0 else 1),
    "gcd": math.gcd,
    "pow": integer_power,
}
DIVISIONS = ("floor_div", "ceil_div", "remainder", "fmod")


def apply_all(level, names, arrays):
    records = [ops.TABLE[name] for name in names]
    results = run(level, lambda *xs: [op(*xs[: op.arity]) for op in records], *arrays)
    return zip(records, results, strict=True)


def exactly(function, *arrays):
    return function(*(torch.from_numpy(x.astype(np.float64)) for x in arrays)).numpy()


def by_python(function, dtype, *arrays):
    rows = zip(*(x.ravel().tolist() for x in arrays), strict=True)
    numbers = [dtype.convert(function(*row)) for row in rows]
    return np.array(numbers, dtype.numpy).reshape(arrays[0].shape)


def is_normal(x):
    return (x == 0) | ~(abs(x.astype(np.float64)) < 2.0**-126)


def test_every_op_has_an_expectation():
    records = [op for op in ops.TABLE.values() if isinstance(op, ops.Elementwise)]
    assert {op.name for op in records if F32 in op.dtypes} == set(FLOAT_OPS)
    assert {op.name for op in records if I32 in op.dtypes} == set(INTEGER_OPS)


@pytest.mark.parametrize(("level", "dtype"), cases([F32, F16], [BF16]))
def test_floats(level, dtype):
    arrays = [samples(dtype, math.prod(SHAPE), seed).reshape(SHAPE) for seed in (1, 2)]
    for op, result in apply_all(level, FLOAT_OPS, arrays):
        function, ulps = FLOAT_OPS[op.name]
        operands = arrays[: op.arity]
        expected = exactly(function, *operands)
        checked = np.ones(SHAPE, bool)
        if level in CHIPS[1:] or op is ops.sigmoid:
            # The 950 flushes subnormals; so does torch's float32 sigmoid.
            checked = np.all([is_normal(x) for x in (*operands, expected)], axis=0)
        ulps = ulps if dtype is F32 else min(ulps, 0.51)
        assert_same(result, expected, ulps, [op, *operands], checked, op.name not in ANY_ZERO)


@pytest.mark.parametrize(("level", "dtype"), cases([I32, I8], [I16, U8, U16, U32, I64, U64]))
def test_integers(level, dtype):
    x, y = (samples(dtype, 7 * 131, seed).reshape(7, 131) for seed in (3, 4))
    names = [name for name in INTEGER_OPS if dtype in ops.TABLE[name].dtypes]
    check_integers(level, names, dtype, x, y)


@pytest.mark.parametrize("level", CHIPS)
def test_64_bit_integers_on_chip(level):
    x, y = (samples(I64, 3 * 67, seed).reshape(3, 67) for seed in (3, 4))
    names = ["add", "sub", "mul", "lt", "maximum", "floor_div", "gcd", "pow"]
    check_integers(level, names, I64, x, y)


def check_integers(level, names, dtype, x, y):
    for op, result in apply_all(level, names, [x, y]):
        by_zero = (y == 0) & (op.name in DIVISIONS)
        operands = [x * ~by_zero, y + by_zero][: op.arity]  # which gives 0, as 0 by 1 does
        expected = by_python(INTEGER_OPS[op.name], op.result or dtype, *operands)
        assert_same(result, expected, 0, [op, x, y])


@pytest.mark.parametrize("level", LEVELS)
def test_booleans(level):
    a, b, c = (samples(BOOL, 5 * 77, seed).reshape(5, 77) for seed in range(3))
    x = samples(BF16, 77)

    def program(a, b, c, x):
        mixed = ops.logical_or(ops.logical_and(a, ops.gt(x, 0)), ops.logical_not(b))
        return [
            mixed,
            ops.bitwise_xor(a, b),
            ops.lt(a, b),
            ops.where(a, b, c),
            ops.where(mixed, x, -2),
            ops.transpose(mixed, 0, 1),
            ops.concat([a, c], 0),
            ops.cast(mixed, I8),
            ops.sum(ops.cast(a, I64), 1),
        ]

    mixed = (a & (x.astype(np.float32) > 0)) | ~b
    expected = [mixed, a ^ b, a < b, np.where(a, b, c), np.where(mixed, x.astype(np.float32), -2)]
    expected += [mixed.T, np.concatenate([a, c]), mixed, a.sum(1, keepdims=True)]
    for number, pair in enumerate(zip(run(level, program, a, b, c, x), expected, strict=True)):
        assert_same(*pair, context=[number])


@pytest.mark.parametrize("level", LEVELS)
def test_constant_operands(level):
    x, n = samples(F32, 999), samples(I32, 999)
    x[~is_normal(x)] = 1
    exponents, divisors = (0, 1, 2, 3, 8, -1, -2, 0.5, -0.5, 2.5, 11), (1, 2, 128, 7, -4)

    def program(x, n):
        return [
            *(ops.pow(x, exponent) for exponent in exponents),
            *(ops.fmod(x, 4.0), ops.pow(10000.0, x), ops.round_to(x * 0 + 2.665, 2)),
            *(op(n, divisor) for divisor in divisors for op in (ops.floor_div, ops.remainder)),
            *(ops.trunc_div(n, 7), ops.pow(n, 5), ops.bitwise_left_shift(n, 32)),
        ]

    results = iter(run(level, program, x, n))
    for exponent in exponents:
        expected = exactly(lambda t, e=exponent: torch.pow(t, e), x)
        checked = is_normal(expected) & is_normal(exactly(torch.reciprocal, expected))
        assert_same(next(results), expected, 6, [exponent, x], checked)
    assert_same(next(results), exactly(lambda t: torch.fmod(t, 4), x))
    expected = exactly(lambda t: 10000**t, x)
    assert_same(next(results), expected, 3, where=is_normal(expected))
    assert_same(next(results), torch.round(torch.tensor(x) * 0 + 2.665, decimals=2).numpy())
    for divisor in divisors:
        assert_same(next(results), n // divisor)
        assert_same(next(results), n % divisor)
    assert_same(next(results), np.trunc(n / 7))
    assert_same(next(results), n**5)
    assert_same(next(results), n * 0)


@pytest.mark.parametrize("level", LEVELS)
def test_hard_operands(level):
    rng = np.random.default_rng(5)
    near_multiples_of_pi = (np.arange(1, 1000) * 7919 * (np.pi / 2)).astype(np.float32)
    # The float32 closest to a multiple of pi / 2.
    angles = np.append(near_multiples_of_pi, np.float32(16367173 * 2.0**72))
    bases = (1 + rng.uniform(-0.3, 0.45, 1000) * rng.choice([1, 1e-2, 1e-5], 1000)).astype("f4")
    exponents = (rng.uniform(-120, 120, 1000) / np.log2(bases.astype("f8") + 1e-9)).astype(
        np.float32
    )
    whole = np.arange(-100, 101, dtype=np.float32)
    # Consecutive Pell numbers take Euclid's algorithm the most steps.
    pell = [1, 2]
    while 2 * pell[-1] + pell[-2] < 2**31:
        pell.append(2 * pell[-1] + pell[-2])
    pell = np.array(pell, np.int32)

    def program(angles, bases, exponents, whole, smaller, larger):
        return [
            *(ops.sin(angles), ops.cos(angles), ops.pow(bases, exponents)),
            *(ops.log2(ops.exp2(whole)), ops.cbrt(whole * whole * whole), ops.pow(2.0, whole)),
            ops.gcd(smaller, larger),
        ]

    results = iter(run(level, program, angles, bases, exponents, whole, pell[:-1], pell[1:]))
    assert_same(next(results), exactly(torch.sin, angles), 4, [angles])
    assert_same(next(results), exactly(torch.cos, angles), 4, [angles])
    assert_same(next(results), exactly(torch.pow, bases, exponents), 6, [bases, exponents])
    assert_same(next(results), whole)
    assert_same(next(results), whole)
    assert_same(next(results), 2.0 ** whole.astype(np.float64))
    assert_same(next(results), np.ones(len(pell) - 1))
