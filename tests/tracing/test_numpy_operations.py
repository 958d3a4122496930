"""Each golden is traced once, and its graph must give what NumPy gives at two sizes."""

import numpy as np
import pytest
from tracing.golden_kit import Case, op_names

INPUTS = (
    "x: f32[B, N, 8], y: f32[B, N, 8], w: f32[8, 4], v: f32[8], h: f16[N, 8], b: bf16[N, 8], "
    "i: i32[B, N], l: i64[N], q: i8[N, 8], m: bool[B, N]"
)

ELEMENTWISE = """
x + y * 2 - v / 3, -x, +x, abs(x), 1 - x, 2 / x, x ** 2, x ** 3, 2 ** x, abs(x) ** 0.5
abs(x) ** -0.5, abs(x) ** y, x // 0.75, x % 0.75, i // 3, i % 3, i / 2, i ** 2, -i
np.exp(x), np.log(abs(x)), np.sqrt(abs(x)), np.tanh(x), np.sin(x), np.arctan2(x, y), np.square(h)
np.floor(x), np.ceil(x), np.rint(x), np.round(x), x.round(2), np.round(i), np.trunc(x), np.sign(x)
np.log1p(abs(x)), np.expm1(x), np.reciprocal(x), np.logaddexp(x, y), np.hypot(x, y), np.exp(i)
np.maximum(x, 0), np.minimum(x, v), np.fmax(np.log(x), y), np.sign(np.log(x)), np.heaviside(x, 0.5)
x > y, x <= 0, i == 2, i != l, m & (i > 1), m | ~m, m ^ (i > 1), np.logical_xor(i, m), q < 1000
np.logical_and(x, y), np.logical_not(i), m + m, m * m, i & 1, i << 2, q >> 1, ~i, m * 2.0
np.isnan(np.log(x)), np.isinf(x / 0), np.isfinite(i), np.nan_to_num(np.log(x) / (y > 0), posinf=9)
np.where(x > 0, x, 0), np.where(m[..., None], -np.inf, x), np.where(m, 1, 0), np.where(i, 0.5, l)
np.clip(x, -1, 1), x.clip(min=0), np.clip(x, None, v), np.clip(q, -7, 7), np.clip(i, 0.5, 2)
np.select([x > 1, x < -1], [y, -y], 0), np.isclose(x, x + 1e-9), np.polyval([1, 2, 3], x)
np.divide(x, y, out=np.zeros_like(x), where=y > 0), np.add(h, h, dtype=np.float32)
np.vectorize(math.erf)(x), np.vectorize(lambda t: math.exp(t) + 1, otypes=[np.float32])(x)
h + x, h * 2.5, h + q, q + q, i + l, q * 0.5, h * np.float32(2), x / np.sqrt(64), b + b, b * 2.0
b.astype(np.float32), x.astype(ml_dtypes.bfloat16), x.astype("float16"), x.astype(float)
(x * 9).astype(np.int32), x.astype(bool), m.astype(x.dtype), np.float32(h), np.asarray(h, "f4")
x.view(np.int32) >> 23, np.ascontiguousarray(x.T), np.array(x), x.copy(), np.copy(h)
"""

REDUCTIONS = """
x.sum(), x.sum(0), x.sum(-1, keepdims=True), np.sum(x, axis=(0, 2)), np.sum(h, dtype=np.float32)
x.max(), x.min(1), np.amax(x, (1, 2), keepdims=True), x.max(1, initial=1), q.max(0), h.sum(0)
x.mean(), x.mean(1), np.mean(h, -1), i.mean(0), m.mean(), x.var(1)
x.std(-1, ddof=1), x.var(1, ddof=1)
x.prod(-1), i.sum(1), m.sum(), q.sum(), m.any(), m.all(1), (x > 2).any((0, 1)), np.count_nonzero(i)
np.sum(x, 1, where=y > 0), np.mean(x, 2, where=v > 0), np.nansum(np.log(x)), np.ptp(x, 1)
np.linalg.norm(x), np.linalg.norm(x, axis=-1, keepdims=True), np.linalg.norm(x, 1, 1)
np.linalg.norm(v, np.inf), np.linalg.norm(v, 3), np.linalg.norm(w, "fro"), np.linalg.norm(w, 1)
x.argmax(), x.argmax(1), np.argmin(x, -1, keepdims=True), m.argmax(1), x.cumsum(1), np.cumsum(m)
np.cumprod(x, -1), np.sort(x), np.argsort(-x, axis=1)[:, :2], np.diff(x, axis=1), np.diff(i, 2)
np.nanmax(np.log(x), 1), np.nanmin(np.log(x), 0), np.median(x, 1), np.median(i), np.isin(i, [1, 2])
np.partition(x, 2), np.argpartition(x, -2)[..., -2:], np.searchsorted([-1, 0, 1], x), *divmod(i, 3)
np.searchsorted([1, 2], i, "right"), np.logaddexp.reduce(x, 1), np.maximum.accumulate(np.log(x), 2)
np.add.reduce(x), np.maximum.reduce(x, 2), np.add.accumulate(x, 1), np.average(x, 2, abs(v))
"""

PRODUCTS = """
x @ w, x @ y.swapaxes(1, 2), x.transpose(0, 2, 1) @ y, x @ v, v @ w, v @ v, h @ h.T, h @ w
np.matmul(h, h.T, dtype=np.float32), np.dot(x, w), x.dot(v), np.dot(h, x.transpose(0, 2, 1))
q.astype(np.int32) @ q.astype(np.int32).T, i @ i.T, np.outer(v, l), np.inner(x, v), np.vdot(x, y)
np.tensordot(x, w, 1), np.tensordot(x, y, ([0, 1], [0, 1])), np.multiply.outer(v, v), b @ b.T
np.einsum("bnk,kj->bnj", x, w), np.einsum("bnk,bmk->bnm", x, y), np.einsum("bnk,bmk->mbn", x, y)
np.einsum("...k,...k->...", x, y), np.einsum("bnk->kb", x), np.einsum("k,j", v, w[0]), np.trace(w)
np.einsum("bnk,kj,mk->bmj", x, w, h), np.einsum("ii->i", w[:4]), np.einsum("bnk,bnj->kj", x, y)
np.einsum("...nk,kj", x, w, optimize=True), np.diag(v), np.diag(v, -1), np.diagonal(w, -1)
"""

LAYOUT = """
x.T, x.transpose(), x.transpose((1, 0, 2)), np.swapaxes(x, 0, -1), np.moveaxis(x, 0, -1)
x.reshape(-1, 8), x.reshape(x.shape[0], -1), x.reshape(*x.shape[:2], 2, 4), x.ravel(), h.flatten()
x.reshape(int(np.prod(x.shape[:-1])), 8), x.reshape(math.prod(x.shape))
x[None], x[:, None, ..., None], np.expand_dims(x, (0, -1)), x[:, :1].squeeze(1), w[None].squeeze()
x[0], x[-1], x[:, 1:], x[:, :-1], x[..., 2:6], x[..., -3:], x[1, 2, 3], x[:, -2:, 1], x[..., 5:99]
x[..., ::2], x[..., 1::2], x[..., ::3], x[:, ::2], x[:, 1::3], x[::-1], x[..., 6:1:-2], x[..., 4:2]
x[:, : x.shape[1] // 2], x[:, x.shape[1] // 2 :], np.flip(x, (1, 2))
np.roll(x, 3, -1), np.roll(h, -1, 0)
*np.split(x, 2, axis=-1), *np.split(x, [1, 3], 1), *np.array_split(v, 3), *np.hsplit(h, 4)
np.concatenate([x, y], 1), np.concatenate((h, w.T)), np.stack([x, y], -1), np.vstack([v, h])
np.lib.stride_tricks.sliding_window_view(x, (3, 2), (1, 2)), np.fliplr(h), np.indices(h.shape)
np.hstack([h, h]), np.array([x.sum(), 2.0]), np.append(v, 1), np.column_stack([l, l])
np.repeat(x, 2, axis=1), h.repeat(3), np.tile(h, (2, 1, 3)), np.broadcast_to(v, x.shape)
np.pad(h, 1), np.pad(x, ((0, 0), (2, 0), (0, 1)), constant_values=-1), np.pad(h, 2, "reflect")
np.pad(h, (2, 0), "edge"), np.pad(h, 1, "wrap"), np.pad(h, (0, 2), "symmetric"), *np.meshgrid(v, l)
w[i], w[i - 4], x[..., l], w[l, l], x[:, [0, 2]], x[i, :, i], x[0, :, l], w[[True, False] * 4]
h[np.arange(len(l)), l], np.take(w, i, axis=1), np.take_along_axis(x, i[..., None], -1)
np.array([1.0, 2.5, 7.0, -1.0])[i], np.array([1, 5, 2, 9]).take(l), np.eye(4)[l], w[l[0]]
"""

MAKING = """
np.zeros(x.shape) + x, np.ones((len(x), 2), np.int32), np.full_like(h, 3), np.zeros_like(i, float)
np.full((2, x.shape[1]), -np.inf, np.float32), np.full(8, v), np.arange(x.shape[1])
np.arange(1, x.shape[1], 2), np.arange(x.shape[1], 0, -1), np.arange(0, 1, 0.25), np.arange(8.0)
np.arange(0, len(l), 1.0), np.ldexp(x, 3), h * np.arctan(len(l)), np.array_equal(x, y)
np.eye(x.shape[1]), np.eye(3, 5, 1, dtype=bool), np.tri(x.shape[1], k=-1), np.tril(x), np.triu(m, 1)
np.triu(np.ones((len(l), len(l)), bool), 1), np.linspace(0, 1, len(l)), np.linspace(-1, 1, 8) * x
x * np.array([1, -1] * 4, np.float32), x + [0, 1, 2, 3, 4, 5, 6, 7], w * np.array([[0.5]] * 8)
x / math.sqrt(x.shape[1]), x * x.shape[1] ** -0.5, h / np.sqrt(x.shape[1]), x / float(x.size)
i * x.shape[0], x * min(x.shape[1], 8), x / np.float32(len(x)), x * math.log(x.shape[1] + 1)
x / float(x.max()), x * x.sum().item(), h / max(float(x.std()), 1e-6), x / math.sqrt(abs(x).max())
"""

STATEMENTS = {
    "slice assignment": """
        out = np.empty_like(x)
        out[..., :4], out[..., 4:] = -x[..., 4:], x[..., :4]
        out[:, 0] = 7
        return out""",
    "interleaving": """
        out = np.zeros(x.shape, x.dtype)
        out[..., 0::2] = x[..., 1::2]
        out[..., 1::2] = -x[..., 0::2]
        out[:, 1::3] += 1
        out[:, ::-2, 1] = 5
        return out""",
    "views see writes": """
        z = x.copy()
        first, flat, turned = z[0], z.reshape(-1), z.T
        first += 1
        z[1][2] = v
        turned[3] *= 2
        flat[5] = 9
        return z, first, flat, turned""",
    "scalars do not alias": """
        total = x.sum()
        before, element = total, x[0, 0, 0]
        total += 1
        x *= 2
        return before, total, element, x""",
    "a reshape of a transposed array is a copy": """
        merged = (x + 1).transpose(1, 0, 2).reshape(-1, 8)
        merged += v
        return merged""",
    "in place keeps the dtype": """
        h += v
        np.exp(h, out=h)
        np.clip(x, 0, 1, out=y)
        return h, y""",
    "masked assignment": """
        x[m] = 0
        y[y > 1] = -np.inf
        h[:, v > 0] = 1
        return x, y, h""",
    "indexed assignment": """
        h[np.arange(len(l)), l] -= 1
        table = np.zeros((4, 8), np.float32)
        np.add.at(table, i, x)
        w[[1, 3]] = 0
        np.put_along_axis(y, np.argsort(y)[..., :2], 0, -1)
        return h, table, w, y""",
    "fixed loops and helpers": """
        def normalise(a, axis):
            return a / a.sum(axis, keepdims=True)
        p = np.exp(x)
        for step in np.arange(3):
            p = normalise(normalise(p, 1), 2) + int(step)
        return p, sum(row * 2 for row in w), np.stack([w[k] for k in range(2)])""",
    "from-imports and aliases": """
        from math import sqrt
        from numpy import arange, asarray, zeros as blank
        return asarray(x) / sqrt(len(x)) + blank(8, "f4"), arange(len(x))""",
    "asking about types": """
        assert isinstance(x, np.ndarray) and x.ndim == 3 and h.dtype == np.float16
        assert isinstance(x.shape[0], int) and np.issubdtype(i.dtype, np.integer)
        print(f"{x.shape} {x.max():.3f}")
        return np.maximum(h, np.finfo(h.dtype).eps), x.astype(np.result_type(x, h))""",
}


@pytest.mark.parametrize(
    "line",
    [
        line
        for group in (ELEMENTWISE, REDUCTIONS, PRODUCTS, LAYOUT, MAKING)
        for line in group.strip().splitlines()
    ],
)
def test_expressions(tmp_path, line):
    Case(tmp_path, INPUTS, line).check()


@pytest.mark.parametrize("name", STATEMENTS)
def test_statements(tmp_path, name):
    Case(tmp_path, INPUTS, STATEMENTS[name]).check()


def test_graphs_hold_nothing_needless(tmp_path):
    body = """
        unused = np.exp(x)
        shifted = x - x.max(-1, keepdims=True)
        return np.exp(shifted) / np.exp(shifted).sum(-1, keepdims=True).astype(np.float32)"""
    assert op_names(Case(tmp_path, INPUTS, body).check()) == ["amax", "sub", "exp", "sum", "div"]


def test_einsum_is_one_matmul_on_unmerged_axes(tmp_path):
    computation = Case(tmp_path, INPUTS, 'np.einsum("bnk,kj->bnj", x, w)').check()
    assert op_names(computation) == ["matmul"]


def test_filling_by_halves_is_one_concat(tmp_path):
    body = """
        out = np.empty_like(x)
        out[..., :4] = np.exp(x[..., 4:])
        out[..., 4:] = np.sin(y[..., :4])
        return out"""
    assert op_names(Case(tmp_path, INPUTS, body).check()) == [
        "view",
        "exp",
        "view",
        "sin",
        "concat",
    ]


def test_narrowing_casts_and_divisions_stay(tmp_path):
    body = "x.astype(ml_dtypes.bfloat16).astype(np.float32) / (y / np.float32(127))"
    assert op_names(Case(tmp_path, INPUTS, body).check()) == ["cast", "cast", "div", "div"]


def test_the_spec_decides_the_type_of_a_float64_result(tmp_path):
    from pypto.graph.dtypes import F16

    case = Case(tmp_path, "x: f16[N, 8]", "x * np.array([1 / np.sqrt(64)]), x.astype('f4')")
    computation = case.trace(output_dtypes=[F16, F16])
    assert [output.dtype.numpy for output in computation.outputs] == [np.float16, np.float32]
    assert computation.float64_line.line == 5
