"""Every pair of types in every mode, against rounding done in exact rationals."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from ops.harness import assert_same, cases, run, samples

from pypto.graph import ops
from pypto.graph.dtypes import ALL, BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from pypto.graph.ops import CastMode

TO_WHOLE = {
    CastMode.CAST_RINT: round,
    CastMode.CAST_ROUND: lambda x: math.floor(abs(x) + Fraction(1, 2)) * (-1 if x < 0 else 1),
    CastMode.CAST_FLOOR: math.floor,
    CastMode.CAST_CEIL: math.ceil,
    CastMode.CAST_TRUNC: math.trunc,
    CastMode.CAST_ODD: lambda x: x if x == int(x) else math.floor(x) | 1,
}


def to_float(x, dtype, mode):
    if x == 0 or not math.isfinite(x):
        return float(x)
    info = ml_dtypes.finfo(dtype.numpy)
    exponent = abs(x).bit_length() if isinstance(x, int) else math.frexp(x)[1]
    unit = Fraction(2) ** (max(exponent - 1, info.minexp) - info.nmant)
    size = abs(float(TO_WHOLE[mode](Fraction(x) / unit) * unit))
    outwards = CastMode.CAST_CEIL if x > 0 else CastMode.CAST_FLOOR
    if size > float(info.max):
        overflows = mode in (CastMode.CAST_RINT, CastMode.CAST_ROUND, outwards)
        size = math.inf if overflows else float(info.max)
    return math.copysign(size, x)


def to_integer(x, dtype, mode, saturate):
    if isinstance(x, float):
        x = 0 if math.isnan(x) else TO_WHOLE[mode](Fraction(min(max(x, -1e30), 1e30)))
        limits = dtype if dtype.size >= 4 else I32
        x = min(max(x, limits.lowest), limits.highest)
    return min(max(x, dtype.lowest), dtype.highest) if saturate else dtype.convert(x)


def expectation(x, source, target, mode, saturate):
    if target is BOOL:
        return x != 0
    if source is target is F32 and mode is not CastMode.CAST_NONE:
        return math.copysign(TO_WHOLE[mode](Fraction(x)), x) if math.isfinite(x) else x
    if mode is CastMode.CAST_NONE:
        mode = CastMode.CAST_RINT if target.is_float else CastMode.CAST_TRUNC
    if target is BF16:  # by way of float32, as in torch
        x = to_float(x, F32, mode)
    return to_float(x, target, mode) if target.is_float else to_integer(x, target, mode, saturate)


def variants(source, target):
    rounds = source.is_float or (target.is_float and source.size >= target.size)
    modes = [mode for mode in CastMode if mode is not CastMode.CAST_ODD] if rounds else []
    modes += [CastMode.CAST_ODD] * ((source, target) == (F32, F16))
    if target.size == 8 or target in (U16, U32, BOOL):
        modes = modes[:3]
    found = [(target, mode, False) for mode in modes or [CastMode.CAST_NONE]]
    return found + [(target, CastMode.CAST_ROUND, True)] * target.is_integer


@pytest.mark.parametrize(
    ("level", "source"), cases([F32, F16, I32], [BF16, I8, U8, I16, U16, U32, I64, U64, BOOL])
)
def test_casts(level, source):
    x = samples(source, 301)
    if source.size > 1:
        # Ties of each narrower float, and numbers about the limits of each integer type.
        ties = [(2**digits + odd) * 2**3 for digits in (8, 11, 24) for odd in (1, 3)]
        limits = [2**bits + off for bits in (7, 8, 15, 16, 31, 32, 63) for off in (-1, 0)]
        special = [source.convert(sign * n) for n in ties + limits for sign in (1, -1)]
        x[: len(special)] = np.array(special, source.numpy)
    casts = [variant for target in ALL for variant in variants(source, target)]
    results = run(level, lambda x: [ops.cast(x, *variant) for variant in casts], x)
    numbers = (x.astype(np.float64) if source.is_float else x).tolist()
    for variant, result in zip(casts, results, strict=True):
        expected = [expectation(number, source, *variant) for number in numbers]
        assert_same(result, np.array(expected, result.dtype), 0, [variant, x])
