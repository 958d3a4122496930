"""Shapes that would leave most cores idle, or waiting: each gives the golden's result, shared."""

import re

import numpy as np
import pytest
from printing.kit import integers, plan_of, run

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("x: f16[20, 9001], w: f16[9001, 24]", "x @ w"),
        ("x: f32[4999, 20], w: f32[4999, 24]", "x.T @ w"),
        ("x: f16[4999, 130], w: f16[4999, 24]", "x.T @ w"),
        ("x: i8[32, 9001], w: i8[9001, 24]", "x.int() @ w.int()"),
    ],
)
def test_a_deep_product_is_split_whatever_its_depth(tmp_path, inputs, body):
    launch, _ = run(tmp_path, inputs, body, error=2e-3)
    assert launch.blocks >= 8


def test_independent_products_do_not_queue_on_the_same_cores(tmp_path):
    body = "return tuple(x[n] @ w[n] for n in range(4))"
    launch, _ = run(tmp_path, "x: f16[4, 32, 64], w: f16[4, 64, 512]", body)
    assert launch.blocks == 8


@pytest.mark.parametrize(
    ("inputs", "body"),
    [
        ("x: f32[3001, 5]", "x.cumsum(0)"),
        ("x: i64[2, 1536, 3, 2]", "x.cumsum(1)"),
        ("x: f16[1, 1700, 3]", "x.cummax(1)[0]"),
        ("x: bf16[30001]", "x.cumsum(0)"),
    ],
)
def test_cores_share_a_scan_of_few_long_lines(tmp_path, inputs, body):
    _, operator = run(tmp_path, inputs, body)
    assert len(re.findall(r"pypto.cum(sum|max)\(", operator.source)) == 2


@pytest.mark.parametrize(
    "body",
    [
        "x.scatter_add(0, i, u)",
        "x.index_add(0, i, u)",
        "x.scatter_reduce(0, i, u, 'amax')",
        "x.scatter_reduce(0, i, u, 'amin')",
    ],
)
@pytest.mark.parametrize("dtype", ["f32", "i32"])
def test_cores_share_a_histogram(tmp_path, body, dtype):
    places, inputs = integers(13001, 69), f"x: {dtype}[70], i: i64[13001], u: {dtype}[13001]"
    launch, operator = run(tmp_path, inputs, body, i=places, error=1e-4)
    assert re.search(r"48, 70\]", operator.source) and launch.blocks == 48
    for at in (5, -1):  # in a core's share, and in what is left over
        outside = places.copy()
        outside[at] = 70
        with pytest.raises(IndexError):
            operator.run(operator.arguments({}) | {"i": outside})


@pytest.mark.parametrize(
    ("target", "updates", "axis"), [([3, 9], [3, 4099], 1), ([2, 9, 20], [2, 4099, 20], 1)]
)
def test_many_updates_of_few_places_go_to_copies(tmp_path, target, updates, axis):
    places, inputs = integers(4099, 9), f"x: f32{target}, i: i64[4099], u: f32{updates}"
    _, operator = run(tmp_path, inputs, f"x.index_add({axis}, i, u)", i=places, error=1e-4)
    assert "pypto.sum(" in operator.source
    for outside in (9, -1, 1 << 28):
        places[7] = outside
        with pytest.raises(IndexError):
            operator.run(operator.arguments({}) | {"i": places})


def test_short_rows_are_padded_in_long_runs(tmp_path):
    launch, _ = run(tmp_path, "x: f16[130, 127, 5]", "F.pad(x, (1, 2), value=3)")
    assert launch.estimated_us < 45


def test_a_nan_wins_in_a_shared_histogram(tmp_path):
    updates = np.arange(13001, dtype="f4")
    updates[300] = np.nan
    inputs, body = "x: f32[70], i: i64[13001], u: f32[13001]", "x.scatter_reduce(0, i, u, 'amax')"
    run(tmp_path, inputs, body, i=integers(13001, 70), u=updates)


@pytest.mark.parametrize("dtype", ["f16", "f32", "i8", "i64", "bool"])
def test_short_rows_are_joined_in_long_runs(tmp_path, dtype):
    inputs = f"x: {dtype}[130, 127, 5], y: {dtype}[130, 127, 2]"
    launch, _ = run(tmp_path, inputs, "torch.cat([x, y, x[..., :1]], -1)")
    assert launch.estimated_us < 45  # stores of parts of blocks alone would take longer


def test_both_words_of_a_transposed_integer_are_stored_together(tmp_path):
    body = "x.flatten().cumsum(0).reshape(8, 64).t().contiguous()"
    launch, _ = run(tmp_path, "x: i64[8, 64]", body)
    assert launch.estimated_us < 30


@pytest.mark.parametrize("count", [33, 700, 1537])
@pytest.mark.parametrize("width", [3, 3000])
def test_each_owner_finds_its_rows_in_order(tmp_path, count, width):
    places = integers(count, 100)
    inputs = f"x: f32[100, {width}], i: i64[{count}], u: f32[{count}, {width}]"
    body = "x.index_copy(0, i, u), x.index_add(0, i, u)"
    _, operator = run(tmp_path, inputs, body, i=places, error=1e-4)
    for outside in (100, -101, 1 << 40):
        places[-1] = outside
        with pytest.raises(IndexError):
            operator.run(operator.arguments({}) | {"i": places})


def test_an_owner_reads_few_of_the_others_indices(tmp_path):
    inputs = "x: f32[500, 16], i: i64[2048], u: f32[2048, 16]"
    launch, _ = run(tmp_path, inputs, "x.index_add(0, i, u)", i=integers(2048, 500), error=1e-4)
    assert max(line.calls for line in launch.lines) <= 4 * 2048


def test_independent_chains_share_their_barriers(tmp_path):
    chain = "{0}.cumsum(-1).T.cumsum(-1)".format
    plans = [
        plan_of(run(tmp_path, "x: f32[90, 70], y: f32[80, 60]", body, error=1e-4)[1])
        for body in (chain("x"), f"{chain('x')}, {chain('y')}")
    ]
    assert plans[1].count("barrier") == plans[0].count("barrier") > 0


def test_a_chain_of_tiny_stages_stays_on_one_core(tmp_path):
    body = "for _ in range(3):\n    x = x / x.sum(0);x = x / x.sum(1, keepdim=True)\nreturn x"
    launch, _ = run(tmp_path, "x: f32[4, 4]", body, x=np.arange(1, 17, dtype="f4").reshape(4, 4))
    assert "SyncAll" not in launch.source


def test_the_sides_of_a_cube_get_blocks_of_their_own(tmp_path):
    _, operator = run(tmp_path, "x: f16[50, 45, 45, 45]", "F.adaptive_avg_pool3d(x, 7)")
    assert operator.source.count("pypto.loop(") <= 2


def test_a_large_volumes_patches_reach_the_cube_in_one_copy(tmp_path):
    inputs, body = (
        "x: f16[1, 16, 4, 112, 100], w: f16[16, 16, 3, 3, 3]",
        "F.conv3d(x, w, padding=1)",
    )
    launch, _ = run(tmp_path, inputs, body)
    assert not re.search(r"DataCopy\(\w+_l1\[row", launch.source)


def test_a_64_bit_result_does_not_turn_its_reduction_round(tmp_path):
    _, operator = run(tmp_path, "x: i64[4, 1024]", "x.argmax(-1)")
    assert not re.search(r"in tiles of \d+ x 1\b", plan_of(operator))
