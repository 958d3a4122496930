"""Rewrites and plans that save work: each gives the golden's result, and does save it."""

import math
import re

import numpy as np
import pytest
from printing.kit import Operator, integers, plan_of, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ATTENTION = """
i, j = torch.arange(q.shape[-2])[:, None], torch.arange(k.shape[-2])
scores = q.float() @ k.float().transpose(-1, -2) * 0.25
return ({scores}).softmax(-1) @ k.float()
"""


@pytest.mark.parametrize(
    ("scores", "is_skipped"),
    [
        ("scores.masked_fill(j > i, -torch.inf)", True),
        ("torch.where(j - 5 < i, scores, -torch.inf)", True),
        ("scores.masked_fill((i < j) | (i - j > 70), -torch.inf)", True),
        ("scores.masked_fill(torch.ones(600, 600).tril(-2) == 0, -torch.inf)", True),
        ("scores + torch.full((600, 600), -torch.inf).triu(1)", True),
        ("scores.masked_fill(j < i, -torch.inf)", False),
        ("scores.masked_fill((j > i) & (j < 500), -torch.inf)", False),
        ("scores.masked_fill(j > i, -1.0)", False),
    ],
)
def test_only_what_a_mask_hides_for_good_is_skipped(tmp_path, scores, is_skipped):
    operator = Operator(
        tmp_path, "q: f32[600, 8], k: f32[600, 8]", ATTENTION.format(scores=scores), "torch"
    )
    relaxations = operator.build().agrees().implementation.relaxations
    assert any("mask hides" in each for each in relaxations) == is_skipped


@pytest.mark.parametrize(
    ("results", "is_narrowed"),
    [
        ("y", False),
        ("y.half()", True),
        ("y.half().float()", True),
        ("y, q > 0", False),
        ("y, q + q", False),
        ("y.half(), scores.logsumexp(-1)", True),
    ],
)
def test_probabilities_are_narrowed_only_where_no_result_shows_it(tmp_path, results, is_narrowed):
    body = ATTENTION.format(scores="scores").replace("return ", "y = ") + f"return {results}"
    operator = Operator(tmp_path, "q: f16[40, 16], k: f16[1100, 16]", body, "torch").build()
    relaxations = operator.implementation.relaxations
    assert any("rounded to the dtype" in x for x in relaxations) == is_narrowed
    operator.agrees(error=1e-3 if is_narrowed else 2e-6)


def test_causal_attention_multiplies_little_more_than_half(tmp_path):
    masked = "scores.masked_fill(j > i + (k.shape[-2] - q.shape[-2]), -torch.inf)"
    sizes = {"H": 1, "S": 70, "T": 33}, {"H": 30, "S": 9, "T": 300}, {"H": 1, "S": 1500, "T": 1500}
    inputs = "q: f32[H, S, 16], k: f32[H, T, 16]"
    launch, _ = run(tmp_path, inputs, ATTENTION.format(scores=masked), *sizes)
    assert launch.gm_bytes_written < 0.62 * 2 * 4 * 1500**2


def test_a_group_overlaps_its_own_trips_and_hides_the_head_of_a_row(tmp_path):
    body = ATTENTION.format(scores="scores.masked_fill(j < i - 3, -torch.inf)")
    _, operator = run(tmp_path, "q: f32[53, 40, 16], k: f32[53, 290, 16]", body)
    assert "pipelined: for turn" in plan_of(operator)


def test_heads_that_share_keys_are_taken_in_the_order_of_memory(tmp_path):
    body = """
rows = q.permute(0, 2, 1, 3).reshape(2, 128 * 3, 16)
scores = (rows @ k.transpose(1, 2)).reshape(2, 128, 3, -1)
scores = scores.masked_fill(torch.arange(40) > 37 + torch.arange(3)[:, None], -torch.inf)
return (scores.softmax(-1).reshape(2, -1, 40) @ k).reshape(2, 128, 3, 16).permute(0, 2, 1, 3)
"""
    _, operator = run(tmp_path, "q: f32[2, 3, 128, 16], k: f32[2, 40, 16]", body)
    assert "permute" not in operator.source and "transpose" not in operator.source


def test_a_reduction_over_many_odd_axes_reads_its_operand_once(tmp_path):
    launch, _ = run(tmp_path, "x: f32[7, 11, 13, 17, 19]", "x.abs().sum()")
    assert launch.blocks > 8 and launch.gm_bytes_read < 1.05 * 4 * 7 * 11 * 13 * 17 * 19


def test_a_group_s_statistics_are_not_worked_out_for_each_channel(tmp_path):
    launch, _ = run(tmp_path, "x: f32[1, 16, 130, 130], g: f32[16]", "F.group_norm(x, 2, g, g)")
    assert launch.gm_bytes_read < 3.2 * 4 * 16 * 130 * 130


def test_the_halves_of_a_rotation_are_not_joined_in_the_workspace(tmp_path):
    body = "x * 2 + torch.cat([-x[..., 32:], x[..., :32]], -1)"
    launch, _ = run(tmp_path, "x: f32[900, 64]", body)
    assert launch.gm_bytes_written == 900 * 64 * 4


def test_products_that_are_concatenated_run_side_by_side(tmp_path):
    ends = "enumerate([(0, 70), (70, 140), (140, 333)])"
    body = f"torch.cat([x[a:b] @ w[n] + 1 for n, (a, b) in {ends}])"
    launch, _ = run(tmp_path, "x: f16[333, 32], w: f16[3, 32, 520]", body)
    assert "SyncAll" not in launch.source


def test_a_long_depth_is_shared_by_the_cores(tmp_path):
    launch, _ = run(tmp_path, "x: f16[3, 4096], w: f16[4096, 100]", "x @ w")
    assert launch.blocks >= 8


def test_a_depth_in_pieces_keeps_the_cores_busy_after_a_norm(tmp_path):
    body = "return (x * x.square().mean(-1, keepdim=True).rsqrt()) @ w"
    launch, _ = run(tmp_path, "x: f32[1, 768], w: f32[768, 1024]", body)
    assert launch.blocks >= 8


def test_bfloat16_weights_meet_float32_without_loss(tmp_path):
    x = np.random.default_rng(0).normal(size=(5, 40)).astype(np.float32)
    x[0, :4], x[1, 0], x[2, 1], x[3] = (1, 0, 1e-30, 3e38), np.inf, np.nan, 1.5
    operator = Operator(tmp_path, "x: f32[5, 40], w: bf16[40, 512]", "x @ w.float()", "torch")
    w = operator.arguments({})["w"]
    w[0], w[2, 7], w[3] = 1, np.inf, 2.0**-128
    launch, operator = run(
        tmp_path, "x: f32[5, 40], w: bf16[40, 512]", "x @ w.float()", error=2e-6, x=x, w=w
    )
    assert (
        launch.gm_bytes_written < 5 * 512 * 4 + 2000 and plan_of(operator).count("cube stage") == 1
    )


@pytest.mark.parametrize("size", [(50, 90), (7, 5), (9, 64)])
def test_interpolation_looks_up_one_axis_at_a_time(tmp_path, size):
    body = f"F.interpolate(x, {size}, mode='bilinear')"
    operator = Operator(tmp_path, "x: f16[2, 3, 20, 30]", body, "torch")
    assert "pypto.gather(" not in operator.build(on_model=size[0] > 9).agrees().source


def test_a_gather_down_the_rows_transposes_its_table_once(tmp_path):
    inputs, index = "x: f32[300, 260], i: i64[280, 260]", integers((280, 260), 300)
    launch, _ = run(tmp_path, inputs, "x.gather(0, i)", i=index)
    assert launch.gm_bytes_written < 4.5 * 4 * 300 * 260


@pytest.mark.parametrize("dtype", ["f32", "f16", "i8"])
def test_cores_share_a_long_scattered_row_and_the_last_update_wins(tmp_path, dtype):
    inputs = f"x: {dtype}[9000], i: i64[5000], u: {dtype}[5000]"
    launch, operator = run(tmp_path, inputs, "x.scatter(0, i, u)", i=integers(5000, 9000))
    assert launch.blocks > 4
    with pytest.raises(IndexError):
        operator.run(operator.arguments({}) | {"i": integers(5000, 9100)})


@pytest.mark.parametrize(("shape", "bins"), [("[5000]", 3), ("[300, 2100]", 40), ("[300, 24]", 40)])
def test_segment_sums(tmp_path, shape, bins):
    count, body = (
        int(shape[1:-1].split(",")[0]),
        f"torch.zeros({bins}, *x.shape[1:]).index_add(0, i, x.float())",
    )
    _, operator = run(
        tmp_path, f"x: f16{shape}, i: i32[{count}]", body, i=integers(count, bins, np.int32)
    )
    with pytest.raises(IndexError):
        operator.run(operator.arguments({}) | {"i": integers(count, bins + 1, np.int32)})


@pytest.mark.parametrize("side", ["left", "right"])
def test_many_edges_are_searched_by_halves(tmp_path, side):
    edges = np.sort(integers(200, 90, np.float32))
    x = np.append(integers(97, 95, np.float32) - 2, np.float32([np.nan, np.inf, -np.inf]))
    body = f"np.searchsorted(e, x, side='{side}')"
    Operator(tmp_path, "e: f32[200], x: f32[100]", body).build().agrees(e=edges, x=x)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        (
            "x: f16[2, 17, 9, 11], w: f16[5, 17, 2, 3]",
            "F.conv2d(x, w, None, (1, 2), (2, 1), (2, 1))",
        ),
        ("x: f32[1, 16, 5, 6, 7], w: f32[3, 16, 3, 2, 3]", "F.conv3d(x, w, None, 1, 1, (2, 1, 2))"),
        (
            "x: f16[2, 16, 4, 24, 25], g: f16[2, 6, 3, 24, 25]",
            "torch.nn.grad.conv3d_weight(x, (6, 16, 2, 3, 3), g, padding=(0, 1, 1))",
        ),
    ],
)
def test_a_convolution_writes_out_only_the_taps_along_a_row(tmp_path, inputs, body):
    run(tmp_path, inputs, body)


def test_gelu_keeps_its_tails(tmp_path):
    x = np.float32([*np.linspace(-9, 9, 3993), 0, 1e-30, -1e4, 1e4, -1e37, 1e37, np.nan])
    operator = Operator(tmp_path, "x: f32[4000]", "F.gelu(x)", "torch").build(on_model=True)
    (found,), exact = operator.run({"x": x}), [n * math.erfc(-n / 2**0.5) / 2 for n in x.tolist()]
    np.testing.assert_allclose(found, exact, rtol=4e-7, atol=2e-7)


@pytest.mark.parametrize("weights", ["w", "w.T"])
def test_packed_weights_are_not_interleaved(tmp_path, weights):
    body = f"""
w = (torch.stack([p & 15, p >> 4], -1).flatten(1).half() - 8) * s
return (x.float() @ {weights}.float()).half()
"""
    launch, _ = run(tmp_path, "x: f16[3, 256], p: u8[256, 128], s: f16[256]", body)
    assert launch.gm_bytes_written < 1.3 * 2 * 256 * 256


def test_one_pipeline_runs_through_sequences_of_any_length(tmp_path):
    body = """
out = torch.zeros_like(q)
for b in range(q.shape[0]):
    n = int(lengths[b])
    if n > 0:
        out[b] = (q[b] @ k[:n].T).softmax(-1) @ k[:n]
return out
"""
    lengths = np.int32([0, 2500, 1, 1024, 0, 0, 1025] * 11)
    inputs, sizes = "q: f32[B, 6, 16], k: f32[T, 16], lengths: i32[B]", {"B": 77, "T": 2500}
    _, operator = run(tmp_path, inputs, body, sizes, lengths=lengths)
    assert "pipelined: for step" in plan_of(operator)


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("x: f16[3001, 3]", "x.softmax(-1)"),
        ("x: f32[700, 31]", "x * x[0]"),
        ("x: i8[700, 5]", "x + x[0]"),
        ("x: u8[90, 70]", "torch.stack([x, x + 1, x + 2], -1)"),
    ],
)
def test_ragged_rows_are_stored_as_one_run(tmp_path, inputs, body):
    launch, _ = run(tmp_path, inputs, body)
    assert "closed_ub" in launch.source


@pytest.mark.parametrize("dtype", ["f32", "f16"])
def test_many_indices_stream_a_long_row_through_the_chip(tmp_path, dtype):
    inputs, index = f"x: {dtype}[2, 70001], i: i32[2, 1030]", integers((2, 1030), 70001, np.int32)
    launch, _ = run(tmp_path, inputs, "x.gather(1, i.long())", i=index)
    assert max(line.calls for line in launch.lines) < 500


def test_evenly_spaced_indices_are_a_view(tmp_path):
    body = "x[torch.arange(9) * 4 + 7] + x[torch.arange(9) + 2]"
    assert (
        "index_select"
        not in Operator(tmp_path, "x: f32[40, 8]", body, "torch").build().agrees().source
    )


def test_only_what_is_read_once_stays_out_of_l2(tmp_path):
    inputs, body = "x: f32[N, 1024], y: f32[N, 1024], w: f32[1024]", "x * w + y - y.mean(0)"
    launch, _ = run(tmp_path, inputs, body, {"N": 70})
    assert re.findall(r"(\w+)_gm.SetL2CacheHint", launch.source) == ["x"]


def test_rows_that_lie_far_apart_reach_the_cube_in_one_copy(tmp_path):
    launch, _ = run(tmp_path, "x: f16[40, 65540], w: f16[48, 16]", "x[:, 2:50] @ w")
    assert max(line.calls for line in launch.lines) < 40


def test_residues_are_added_without_a_division(tmp_path):
    body = "a, b = x % 101, y % 101\nreturn (a + b) % 101, (a - b) % 101, (a + a + b) % 101"
    x, y = integers((2, 500), 1 << 50) - (1 << 49)
    operator = Operator(tmp_path, "x: i64[500], y: i64[500]", body).build().agrees(x=x, y=y)
    assert operator.source.count("pypto.remainder(") == 3


@pytest.mark.parametrize("dtype", ["i32", "i64"])
def test_euclids_steps_end_when_all_are_done(tmp_path, dtype):
    fibonacci = [1, 1]
    while sum(fibonacci[-2:]) < 2 ** (int(dtype[1:]) - 1):
        fibonacci.append(sum(fibonacci[-2:]))
    x = np.full(300, 6, f"int{dtype[1:]}")
    operator_inputs = f"x: {dtype}[300], y: {dtype}[300]", "torch.gcd(x, y)"
    quick, _ = run(tmp_path, *operator_inputs, x=x, y=x * 2)
    x[-1], y = fibonacci[-1], np.append(x[1:], x.dtype.type(fibonacci[-2]))
    slow, _ = run(tmp_path, *operator_inputs, x=x, y=y)
    assert 2 * quick.vector_operations < slow.vector_operations


def test_a_loss_makes_its_logits_once(tmp_path):
    inputs, labels = "x: f32[B, 16], w: f32[2500, 16], t: i64[B]", np.array([0, 2499, -100, 1024])
    body = "F.cross_entropy(x @ w.T, t, reduction='none')"
    _, operator = run(tmp_path, inputs, body, {"B": 4}, t=labels, error=1e-4)
    assert operator.source.count("pypto.matmul(") == 1
    with pytest.raises(IndexError):
        operator.run(operator.arguments({"B": 4}) | {"t": labels + 1})


def test_a_later_concatenation_does_not_cut_a_product_up(tmp_path):
    body = "s = F.pad(x, (3, 0)) @ w;return s, torch.cat([s[:, :8] + 1, s[:, 8:]], 1)"
    operator = Operator(tmp_path, "x: f32[32, 13], w: f32[16, 64]", body, "torch").build()
    assert operator.agrees(error=1e-4).source.count(", out)") == 1
