"""Goldens of every kind, with blocks small enough that every loop has several trips and a tail."""

import numpy as np
import pytest
from printing.kit import Operator

import pypto
from pypto.graph import ops

BLOCKS = {"B": 2, "N": 4, "M": 3}
SIZES = {"B": 3, "N": 9, "M": 7}, {"B": 1, "N": 1, "M": 1}, {"B": 4, "N": 8, "M": 6}
EMPTY = {"B": 0, "N": 5, "M": 4}, {"B": 3, "N": 0, "M": 4}

WITH_EMPTY_AXES = [
    ("x: f32[B, N], y: f32[N]", "np.tanh(x) * y - 2 / (1 + x * x)"),
    ("x: f32[B, N]", "x.sum(0), x.sum(1), x.sum()"),
    ("x: f16[B, N, 8]", "x.astype('f4').sum(1).astype('f2')"),
    ("x: f32[B, N], w: f32[N, M]", "x @ w"),
    ("x: i8[B, N], w: i8[N, M]", "x.astype('i4') @ w.astype('i4')"),
    ("x: f32[N, 8]", "(x @ x.T).sum(0)"),
    ("x: f32[B, N, 6]", "(x + 1).reshape(-1, 3) * 2"),
    ("x: f32[B, N, M]", "(x * 2).transpose(2, 0, 1).reshape(x.shape[2], -1) + 1"),
    ("x: f32[B, N], y: f32[B, M]", "np.concatenate([x * 2, y], 1).sum(1), np.hstack([x, y])"),
    ("x: f32[B, 2, N, 3, M, 2]", "(x + 1).transpose(5, 3, 1, 0, 4, 2).sum(2)"),
    ("x: bool[B, N], y: i32[B, N]", "np.where(x & (y > 1), y, -y), x.any(1), (y % 2 == 0).sum(0)"),
    ("x: f32[B, N]", "x, np.ones_like(x), x.T, np.float32(x.shape[1])"),
    ("x: f32[], y: f32[B]", "x * 2, x + y"),
    ("x: f32[B, N]", "np.cumsum(x, 1), np.cumsum(x, 0)"),
    ("x: i32[B, N]", "(x * 1000003).astype(np.int8), x.astype(np.int64) << 33"),
    ("x: f32[N, N]", "np.tril(x) + np.eye(x.shape[0], dtype='f4')"),
    ("x: f32[B, 2 * N], y: f32[N]", "x[:, : y.shape[0]] * x[:, y.shape[0] :] + y"),
    ("x: f32[B * N, 4], y: f32[B, N]", "x.reshape(*y.shape, 4) * y[..., None]"),
]
WITHOUT = [
    ("x: f32[B, N]", "x[:, 1:] - x[:, :-1], x[-1], x[:, ::-1], x[::2]"),
    ("x: f32[B, N]", "(x - x.mean(0)) / np.sqrt(x.var(1, keepdims=True) + 1)"),
    ("x: f32[B, N]", "x.argmax(1), x.argmin(0), x.min()"),
    ("x: f32[B, N]", "np.sort(x, 1), np.argsort(x, 0, kind='stable')"),
    (
        "x: f32[N, M]",
        "for n in range(12):\n    x = abs(x) / abs(x).sum(n % 2, keepdims=True)\nreturn x",
    ),
]
TORCH = [
    ("x: f32[B, N + 3], t: i64[B]", "F.cross_entropy(x, t)"),
    ("table: f16[M + 3, 8], ids: i64[B, N]", "F.layer_norm(F.embedding(ids, table).float(), (8,))"),
    ("x: f32[B, N + 3]", "torch.topk(x, 3)"),
    ("x: f32[M + 3, 4], i: i64[N], y: f32[N, 4]", "x.index_add(0, i, y)"),
    ("x: f32[B, M + 3], i: i64[B, N], y: f32[B, N]", "x.scatter_add(1, i, y), x.gather(1, i)"),
    ("x: bf16[B, N, 8], w: bf16[M, 8], b: bf16[M]", "F.gelu(F.linear(x, w, b))"),
    ("x: f32[B, N]", "F.log_softmax(x, 0), torch.logsumexp(x, 1), F.pad(x, (1, 2))"),
    ("x: f16[B, N, 2, 8]", "torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)"),
]


@pytest.mark.parametrize(("inputs", "body"), WITH_EMPTY_AXES)
def test_any_extent(tmp_path, inputs, body):
    Operator(tmp_path, inputs, body).build(blocks=BLOCKS).agrees(*SIZES, *EMPTY)


@pytest.mark.parametrize(("inputs", "body"), WITHOUT)
@pytest.mark.parametrize("blocks", [BLOCKS, None])
def test_extents_from_one(tmp_path, inputs, body, blocks):
    Operator(tmp_path, inputs, body, lowest=1).build(blocks=blocks).agrees(*SIZES)


@pytest.mark.parametrize(("inputs", "body"), TORCH)
def test_torch(tmp_path, inputs, body):
    pytest.importorskip("torch")
    Operator(tmp_path, inputs, body, "torch", lowest=1).build(blocks=BLOCKS).agrees(*SIZES)


def test_every_elementwise_op_has_its_name_in_the_language():
    names = [name for name, op in ops.TABLE.items() if isinstance(op, ops.Elementwise)]
    assert "tanh" in names
    assert [name for name in names if not hasattr(pypto, name)] == []


def test_rows_longer_than_a_sorted_block(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N + 4]", "np.argsort(x, 1, kind='stable')[:, :4]")
    ties = np.random.default_rng(0).integers(0, 50, (1, 4100)).astype("f4")
    operator.build().agrees({"B": 1, "N": 4096}, x=ties)


def test_top_few_of_rows_longer_than_a_sorted_block(tmp_path):
    pytest.importorskip("torch")
    operator = Operator(tmp_path, "x: f32[B, N + 4]", "torch.topk(x, 4)", "torch", lowest=1)
    operator.build().agrees({"B": 2, "N": 9000})


def test_a_long_chain_needs_no_deep_recursion(tmp_path):
    body = "for _ in range(700):\n    x = np.maximum(x * 0.5, -1) + 0.25\nreturn x"
    Operator(tmp_path, "x: f32[B, 8]", body).build().agrees({"B": 3})


@pytest.mark.parametrize(("inputs", "body"), [WITH_EMPTY_AXES[n] for n in (1, 3, 8)])
def test_on_the_model(tmp_path, inputs, body):
    Operator(tmp_path, inputs, body).build(blocks=BLOCKS, on_model=True).agrees(*SIZES, *EMPTY)
