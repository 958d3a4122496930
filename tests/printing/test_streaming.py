"""What is streamed rather than stored, and that online softmax keeps the golden's answers."""

import re

import numpy as np
import pytest
from printing.kit import Operator, workspace_extents

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SOFTMAX = "e = np.exp(x - x.max({0}, keepdims=True))\nreturn e / e.sum({0}, keepdims=True)"
ATTENTION = """
scores = q.astype(np.float32) @ k.astype(np.float32).swapaxes(-1, -2) / math.sqrt(8)
scores = np.where(mask, scores, -np.inf)
peak = scores.max(-1, keepdims=True)
weights = np.exp(scores - peak)
total = weights.sum(-1, keepdims=True)
probs = weights / total
{}
"""
PLAIN = "return probs @ v.astype(np.float32)"
SIZES = {"B": 2, "M": 7, "N": 13}
BLOCKS = {"B": 1, "M": 4, "N": 4}


def attention(folder, ending=PLAIN, dtype="f32", **options):
    inputs = f"q: {dtype}[B, M, 8], k: {dtype}[B, N, 8], v: {dtype}[B, N, 8], mask: bool[M, N]"
    return Operator(folder, inputs, ATTENTION.format(ending)).build(blocks=BLOCKS, **options)


def masks():
    rows, columns = np.indices((7, 13))
    return {
        "left padded": columns >= 9,
        "sliding window": abs(columns - 2 * rows) <= 1,
        "empty rows": (rows > 1) & (columns % 5 == 0),
    }


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("q: f16[B, 4, 8], d: f16[B, N, 8]", "(q @ d.swapaxes(1, 2)).max(-1).sum(-1)"),
        ("x: f32[M, N]", SOFTMAX.format(1)),
        ("x: f32[N, M]", SOFTMAX.format(0)),
        ("x: f32[M, N]", "(x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)"),
        ("x: f32[B, N, 8], u: f32[8, 16], w: f32[16, 8]", "np.tanh(x @ u) @ w + x"),
        ("x: f32[B, N, 8]", "np.concatenate([-x[..., 4:], x[..., :4]], -1) * x"),
        ("x: f32[B, N, 8], w: f32[8, 8]", "(np.exp(x).reshape(-1, 8) @ w).reshape(x.shape) + x"),
    ],
)
@pytest.mark.parametrize("blocks", [BLOCKS, None])
def test_the_workspace_does_not_grow(tmp_path, inputs, body, blocks):
    operator = Operator(tmp_path, inputs, body)
    operator.build(blocks=blocks, typical_extents={"M": 1 << 20}).agrees(SIZES)
    assert workspace_extents(operator, SIZES) == set()


def test_what_would_be_recomputed_for_each_block_is_stored(tmp_path):
    operator = Operator(tmp_path, "x: f32[M, 8], y: f32[N, 8], w: f32[8, 8]", "x @ (y @ w).T")
    operator.build(blocks=BLOCKS).agrees(SIZES)
    assert workspace_extents(operator, SIZES) == {SIZES["N"]}


def test_attention_goes_over_the_keys_once(tmp_path):
    operator = attention(tmp_path)
    assert operator.source.count("pypto.matmul(") == 2
    assert operator.source.count("pypto.loop(") == 3
    assert workspace_extents(operator, SIZES) == set()
    assert operator.implementation.relaxations == ()


def test_attention_over_a_long_static_axis_is_streamed_too(tmp_path):
    inputs = "q: f32[B, 8], k: f32[1500, 8], v: f32[1500, 8], mask: bool[1500]"
    operator = Operator(tmp_path, inputs, ATTENTION.format(PLAIN)).build().agrees({"B": 3})
    assert ", 1500]" not in operator.source.split("# Layer I")[0]


@pytest.mark.parametrize(
    "ending",
    [
        PLAIN,
        "return weights @ v, peak + np.log(total)",
        "return np.where(mask, probs, 0) @ v",
        "return (probs * k[:, None, :, 0]) @ v, probs",
        "safe = np.where(mask, weights, 0)\nreturn safe @ v / safe.sum(-1)[..., None].clip(1)",
    ],
)
def test_wholly_masked_blocks_and_rows(tmp_path, ending):
    operator = attention(tmp_path, ending)
    for mask in masks().values():
        operator.agrees(SIZES, mask=mask)


def test_scores_that_grow_by_much_from_block_to_block(tmp_path):
    keys = np.ones((2, 13, 8), "f4") * np.linspace(-200, 200, 13, dtype="f4")[:, None]
    attention(tmp_path).agrees(SIZES, k=keys, mask=np.ones((7, 13), bool), error=1e-3)


def test_probabilities_are_narrowed_only_where_allowed(tmp_path):
    mask, ending = masks()["sliding window"], "return (probs @ v.astype('f4')).astype(v.dtype)"
    fast = attention(tmp_path, ending, "f16").agrees(SIZES, mask=mask, error=1e-3)
    exact = attention(tmp_path, ending, "f16", exact=True).agrees(SIZES, mask=mask)
    wide = attention(tmp_path, "return probs @ v.astype('f4')", "f16", exact=True)
    assert wide.agrees(SIZES, mask=mask).implementation.relaxations == ()
    assert "rounded" in fast.implementation.relaxations[0]
    assert fast.implementation.relaxations[0] in fast.source
    assert exact.implementation.relaxations == ()


@pytest.mark.parametrize(
    "body",
    [
        "F.scaled_dot_product_attention(q, k, v, is_causal=True)",
        "torch.softmax(q @ k.transpose(-1, -2) * 0.35, -1) @ v",
        "torch.softmax((q.float() * 0.35) @ k.float().mT, -1).to(v.dtype) @ v",
    ],
)
def test_torch_attention(tmp_path, body):
    pytest.importorskip("torch")
    inputs = "q: f16[B, 2, N, 8], k: f16[B, 2, N, 8], v: f16[B, 2, N, 8]"
    operator = Operator(tmp_path, inputs, body, "torch").build(blocks=BLOCKS).agrees(SIZES)
    assert operator.source.count("pypto.matmul(") == 2
    assert workspace_extents(operator, SIZES) == set()


def test_rows_that_fit_a_block_get_plans_of_their_own(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", SOFTMAX.format(1))
    operator.build(typical_extents={"B": 512, "N": 1000}, axis_ranges={"N": (1, 2000)})
    assert all(f"if N <= {length}:" in operator.source for length in (64, 1024, 2048))
    operator.agrees(*({"B": 3, "N": n} for n in (1, 64, 65, 1024, 1025, 2048, 2049)))


def test_listed_rows_that_would_half_fill_a_block_get_a_shorter_one(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", SOFTMAX.format(1))
    listed = tuple({"N": n} for n in (500, 3000, 4096, 100_000))
    operator.build(typical_extents={"N": 100_000}, listed_cases=listed)
    assert re.findall(r"if N <= (\d+):", operator.source) == ["512", "4096", "32768"]
    operator.agrees(*({"B": 2, "N": n} for n in (512, 513, 4097, 32769)))


def test_few_long_rows_are_shared_among_the_cores(tmp_path):
    operator = Operator(tmp_path, "x: f32[N, 512]", "x.sum(0), (x * x).max(0)")
    operator.build(typical_extents={"N": 1 << 16}).agrees({"N": 1}, {"N": 3200})
    assert operator.source.count("pypto.loop(48,") == 1
    assert workspace_extents(operator, {"N": 5}) == set()


def test_axes_that_nothing_tells_apart_share_one_loop(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N, 3], y: f32[B, N, 3]", "x * y").build().agrees(SIZES)
    assert operator.source.count("pypto.loop(") == 1
    assert "B * N * 3" in operator.source


def test_few_long_rows_get_a_plan_that_shares_each_row(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", SOFTMAX.format(1))
    listed = {"B": 1024, "N": 4096}, {"B": 2, "N": 150_000}
    operator.build(typical_extents={"B": 1024, "N": 150_000}, listed_cases=listed)
    assert "if B <= 96:" in operator.source and "_partials" in operator.source
    operator.agrees({"B": 2, "N": 40_000}, {"B": 97, "N": 32_769})
