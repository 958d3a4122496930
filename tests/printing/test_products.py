"""What a matmul's operands and rows are made of."""

import numpy as np
import pytest
from printing.kit import Operator, workspace_extents

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

GROUPED = """
batch, length, heads, width = q.shape
rows = q.transpose(0, 2, 1, 3).reshape(batch, 2, -1, width)
scores = (rows @ k.transpose(0, 2, 3, 1)).reshape(batch, heads, length, -1) * 0.25
is_hidden = np.arange(k.shape[1]) >= 3 * np.arange(length)[:, None]
scores = np.where(is_hidden, -np.inf, scores)
peak = scores.max(-1, keepdims=True)
weights = np.exp(scores - peak)
weights = np.where(peak == -np.inf, np.zeros_like(weights), weights / weights.sum(-1)[..., None])
mixed = weights.reshape(batch, 2, -1, k.shape[1]) @ k.transpose(0, 2, 1, 3)
return mixed.reshape(batch, heads, length, width).transpose(0, 2, 1, 3)
"""


def products(operator):
    """The shape of each matmul's result, as the comment after it gives it."""
    calls = operator.source.split("pypto.matmul(")[1:]
    return [call.partition("# ")[2].partition("\n")[0] for call in calls]


@pytest.mark.parametrize(("length", "rows"), [("M", 4), ("4", 16), ("1", 4)])
def test_heads_that_share_their_keys_are_streamed(tmp_path, length, rows):
    operator = Operator(
        tmp_path, f"q: f16[B, {length}, 8, 16], k: f16[B, N, 2, 16]", GROUPED, lowest=1
    )
    sizes = {"B": 2, "M": 6, "N": 13}
    operator.build(blocks={"B": 1, "M": 4, "N": 8}).agrees(sizes)
    assert products(operator) == [f"[{rows}, 8]", f"[{rows}, 16]"]
    assert workspace_extents(operator, sizes) == set()
    assert operator.source.count("pypto.amax(") == 1


def test_an_exact_build_keeps_every_rounding(tmp_path):
    operator = Operator(tmp_path, "q: f16[1, 4, 8, 16], k: f16[1, 9, 2, 16]", GROUPED)
    assert "not rounded" in operator.build().agrees().implementation.relaxations[0]
    assert operator.build(exact=True).agrees().implementation.relaxations == ()


@pytest.mark.parametrize(
    ("inputs", "body", "shapes"),
    [
        ("x: f32[B, 1, 8], w: f32[8, 8]", "np.tanh(x @ w) * x", ["[128, 8]"]),
        ("x: f32[B, 4, 8], w: f32[8, 8]", "x @ w * w[:4] + x[:, :1]", ["[128, 8]"]),
        ("x: f32[5, 3, 8], w: f32[8, 8]", "(x @ w * w[:3]).sum(-1)", ["[15, 8]"]),
        ("x: f32[6, 2, 3, 8], w: f32[3, 8, 4]", "np.einsum('abhk,hkn->abhn', x, w)", ["[12, 4]"]),
    ],
)
def test_few_rows_are_joined_by_the_axes_that_share_a_weight(tmp_path, inputs, body, shapes):
    operator = Operator(tmp_path, inputs, body).build(typical_extents={"B": 1 << 14})
    assert products(operator.agrees({"B": 130})) == shapes


def test_concatenated_operands_are_multiplied_piece_by_piece(tmp_path):
    inputs = "a: f16[M, 32], b: f16[M, 16], c: f16[N, 32], d: f16[N, 16]"
    operator = Operator(tmp_path, inputs, "np.hstack([a, b]) @ np.hstack([c, d]).T")
    operator.build().agrees({"M": 5, "N": 7})
    assert len(products(operator)) == 2
    assert "concat" not in operator.source


def test_int8_operands_stay_int8_through_a_float_matmul(tmp_path):
    operator = Operator(
        tmp_path, "x: i8[B, 2048], w: i8[2048, 8]", "x.astype('f8') @ w.astype('f8')"
    )
    x, w = np.full((2, 2048), 127, "i1"), np.full((2048, 8), -127, "i1")
    (found,) = operator.build(on_model=True).run({"x": x, "w": w})
    assert (found == -127 * 127 * 2048).all()
    assert "pypto.matmul(x, w, pypto.DT_INT32)" in operator.source


def test_a_sum_that_could_overflow_int32_stays_in_floats(tmp_path):
    operator = Operator(tmp_path, "x: i8[2, N], w: i8[N, 2]", "x.astype('f4') @ w.astype('f4')")
    x = np.full((2, 1 << 17), -128, "i1")
    (found,) = operator.build().run({"x": x, "w": x.T})
    assert (found == 2.0**31).all()


def test_an_int8_weight_takes_the_16_bit_type_of_the_other_operand(tmp_path):
    operator = Operator(tmp_path, "x: f16[B, 8], w: i8[8, 8]", "x.astype('f4') @ w.astype('f4')")
    operator.build().agrees({"B": 3})
    assert "pypto.cast(x" not in operator.source
