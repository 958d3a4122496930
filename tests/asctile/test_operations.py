"""Each call of the language against NumPy. Several share a kernel, as compiling takes longest."""

import math

import ml_dtypes
import numpy as np
import pytest

import asctile as at
from pypto.error import PyptoWarning
from support.kernels import random
from support.tiles import check, computed, whole, write

X, Y = random(3, 20), random(3, 20, seed=1)
M = np.random.default_rng(0).integers(-50, 50, (3, 20), np.int32)
N = np.random.default_rng(1).integers(1, 9, (3, 20), np.int32) * np.int32([[1], [-1], [1]])


def test_functions_of_floats():
    x = np.abs(X) % 1.3 + 0.1
    names = "exp exp2 log log2 sqrt sin cos tan sinh cosh tanh floor ceil abs negative".split()  # noqa: SIM905
    check(
        lambda t: [*(getattr(t, name)() for name in names), at.rsqrt(t), at.erf(t), at.relu(t - 1)],
        x,
        expected=[
            *(getattr(np, name)(x) for name in names),
            *(x**-0.5, np.vectorize(math.erf)(x), np.maximum(x - 1, 0)),
        ],
    )


def test_operators_on_floats_take_scalars_on_either_side():
    check(
        lambda x, y: [x + y, 2 - x, x * -y, 3 / x, x // y, x**2, max(x, y, 0.5), at.minimum(1, x)],
        X,
        Y,
        expected=[
            *(X + Y, 2 - X, X * -Y, 3 / X, X / Y, X**2),
            *(np.maximum(np.maximum(X, Y), 0.5), np.minimum(1, X)),
        ],
    )


def test_integers_divide_toward_zero_and_shift_arithmetically():
    check(
        lambda m, n: [m / n, m // 4, m % n, m << 3, m >> 2, m & n, m | 5, m ^ n, ~m, abs(m)],
        M,
        N,
        expected=[
            *(np.trunc(M / N), np.trunc(M / 4), np.fmod(M, N), M << 3, M >> 2),
            *(M & N, M | 5, M ^ N, ~M, abs(M)),
        ],
        dtype=np.int32,
        tolerance=0,
    )


def test_every_comparison_with_nan_is_false():
    x, y = np.float32([1, 2, 3, np.nan, 0]), np.float32([2, 2, 2, 1, np.nan])
    known = ~np.isnan(x + y)
    check(
        lambda x, y: [x == y, x != y, x < y, x <= y, x > y, x >= y, (x < y) | ~(x < 3)],
        x,
        y,
        expected=[x == y, (x != y) & known, x < y, x <= y, x > y, x >= y, (x < y) | ~(x < 3)],
    )


def test_where_takes_scalar_branches():
    check(
        lambda x, y: [at.where(x > y, x, 0), at.where(x > 0, 1, 2.5), at.where(x > 0, y.max(), y)],
        X,
        Y,
        expected=[np.where(X > Y, X, 0), np.where(X > 0, 1, 2.5), np.where(X > 0, Y.max(), Y)],
    )


def test_promotion():
    found = {}

    def dtypes(half, single, short):
        found["ok"] = [(half * 2.5).dtype, (half + single).dtype, (short + half).dtype]
        found["ok"] += [(short + short.to(at.int32)).dtype, (half * single.sum()).dtype]
        for left, right in ((short, single), (short, short.to(at.uint16))):
            with pytest.raises(TypeError, match="no common dtype"):
                left + right
        return single

    with pytest.warns(PyptoWarning, match="0.5 takes the tile's dtype, int32, and becomes 0"):
        check(lambda m: m + 0.5, M, expected=M)
    computed(dtypes, X.astype(np.float16), X, M.astype(np.int16), like=X)
    assert found["ok"] == [at.float16, at.float32, at.float16, at.int32, at.float16]


def test_casts_round_as_asked_and_saturate():
    x, mode = np.float32([-2.5, -1.5, -0.4, 0.5, 1.5, 2.7, 300, -300]), at.RoundMode
    modes = [mode.Default, mode.NoRound, mode.Trunc, mode.Rint, mode.Floor, mode.Ceil, mode.Round]
    away = np.copysign(np.floor(np.abs(x) + 0.5), x)
    whole_numbers = [*[np.trunc(x)] * 3, np.rint(x), np.floor(x), np.ceil(x), away]
    check(
        lambda t: [*(at.cast(t, at.int8, m) for m in modes), t.to(at.float32, mode.Floor)],
        x,
        expected=[*np.clip(whole_numbers, -128, 127), np.floor(x)],
        tolerance=0,
    )


def test_reductions():
    x = random(4, 4, 4)
    check(
        lambda t: [
            *(t.sum(0), t.max(1), at.reduce_min(t, 2), t.prod(1)),
            t.sum(0, 2, keep_dims=True).reshape(4, 1).broadcast_to(4, 4),
            at.full([4, 4], sum(t) + max(t) - t.min()),
        ],
        x,
        expected=[
            *(x.sum(0), x.max(1), x.min(2), x.prod(1)),
            np.broadcast_to(x.sum((0, 2))[:, None], (4, 4)),
            np.full((4, 4), x.sum() + x.max() - x.min()),
        ],
    )


def test_softmax_and_norms():
    gamma, beta = Y[0], Y[1]
    mean, variance = X.mean(1, keepdims=True), X.var(1, keepdims=True)
    rstd = (variance + 1e-3) ** -0.5

    def norms(x, gamma, beta):
        y, mean, rstd = at.layer_norm(x, gamma, beta, 1e-3)
        variance = at.layer_norm(x, gamma, beta, 1e-3, output_rstd=False)[2]
        rows = [at.broadcast_to(t.expand_dims(1), x.shape) for t in (mean, rstd, variance)]
        return [at.softmax(x), at.rms_norm(x, gamma, 1e-3), y, *rows]

    expected = [
        np.exp(X) / np.exp(X).sum(1, keepdims=True),
        X / np.sqrt((X * X).mean(1, keepdims=True) + 1e-3) * gamma,
        (X - mean) * rstd * gamma + beta,
    ]
    check(norms, X, gamma, beta, expected=np.broadcast_arrays(*expected, mean, rstd, variance))


def test_shapes():
    x = random(2, 3, 4)

    def rearranged(t):
        flat = at.ravel(t)
        halves = at.copy(flat, [12], [12]), at.copy(flat, [0], [12]) * 2
        row, column = at.broadcast_tensors(at.copy(flat, [0], [4]), at.zeros([6, 1], at.float32))
        assert at.expand_dims(t, 0, 2).shape == (1, 2, 1, 3, 4) == t.reshape([1, 2, 1, -1, 4]).shape
        assert at.squeeze(t.expand_dims(1)).shape == t.shape
        tiles = t.T, at.transpose(t + 1, 2, 0, 1), at.concat(*halves), row + column
        return [tile.ravel() for tile in tiles]

    flat = x.ravel()
    expected = [x.swapaxes(1, 2), (x + 1).transpose(2, 0, 1), np.r_[flat[12:], flat[:12] * 2]]
    check(rearranged, x, expected=[*map(np.ravel, expected), np.tile(flat[:4], 6)], tolerance=0)


def test_masks():
    x = random(2, 96)

    def masked(t):
        with at.mask(count=5):
            zeroed, total = t + 1, t.sum()
        with at.mask(count=5, other=-1):
            filled = at.exp(t)
        with at.mask(bits=[0, 1 << 63 | 0b101], other=7):
            picked = t * 2
        return [zeroed, filled, picked, at.full_like(t, total), t + 1]

    first, lanes = np.arange(96) < 5, np.isin(np.arange(192) % 64, [0, 2, 63]).reshape(2, 96)
    expected = [
        np.where(first, x + 1, 0),
        np.where(first, np.exp(x), -1),
        np.where(lanes, x * 2, 7),
    ]
    check(masked, x, expected=[*expected, np.full_like(x, x[:, :5].sum()), x + 1])


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.int8])
def test_products_with_bias_transposes_and_reuse(dtype):
    a, b, bias = ((random(*shape) * 3).astype(dtype) for shape in [(19, 40), (19, 40), (19,)])
    wide = at.int32 if dtype is np.int8 else at.float32

    def products(a, b, bias):
        acc = at.zeros_acc([19, 19], wide, bias=bias.to("L1").to("BT"))
        at.matmul_acc(acc, a, b.T)
        alias = acc
        at.matmul_acc(alias, b, a.T)
        return [at.relu(a.to("L1").to("L0A") @ b.T), at.matmul(a, b.T, bias), acc]

    product = a.astype(float) @ b.astype(float).T
    expected = [np.maximum(product, 0), product + bias.astype(float)]
    check(products, a, b, bias, expected=[*expected, expected[1] + product.T], tolerance=1e-4)


@at.jit
def scalar_arithmetic(out, a: int, b: int, scale: float):
    integers = [a / b, a // b, a % b, a >> 1, a << 2, a & 7, a & -4, a ^ b, abs(a), ~a, a**2]
    integers += [min(a, b, 3), (a < b) & (b > 0), not a, at.cast(a * 100, at.int8), int(scale)]
    floats = [1.0 / b, a * scale, at.sqrt(b * b), float(a) / b, at.number(1.5, at.float16) + a]
    for row, value in enumerate(integers + floats):
        write(value, out, row)


@pytest.mark.parametrize(("a", "b"), [(13, 4), (-13, 4), (0, -5)])
def test_run_time_scalars(a, b):
    out = np.empty(21, np.float32)
    scalar_arithmetic[1](out, a, b, -2.75)
    quotient, clipped = int(a / b), np.clip(a * 100, -128, 127)
    integers = [quotient, quotient, a - quotient * b, a >> 1, a << 2, a & 7, a & -4, a ^ b, abs(a)]
    integers += [~a, a**2, min(a, b, 3), a < b and b > 0, not a, clipped, -2]
    np.testing.assert_allclose(out, [*integers, 1 / b, a * -2.75, abs(b), a / b, 1.5 + a], 1e-6)


def test_a_float_argument_is_exact_and_never_recompiles():
    @at.jit
    def scale(x, out, factor):
        write(whole(x, X.shape) * factor, out)

    sources, out = set(), np.empty_like(X)
    for factor in (0.1, -3e38, np.float32(-0.0), float("inf"), np.float64(1e-3)):
        scale[1](X, out, factor)
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(out, X * np.float32(factor))
        sources.add(id(scale.get_compiled()))
    assert len(sources) == 1
