"""Plans that spare copies, or make them longer: each gives the golden's result on the model."""

import re

import numpy as np
import pytest
from printing.kit import Operator, integers, plan_of, run


@pytest.mark.parametrize(
    "body",
    [
        "x[i] * 2 + x[i - 1]",
        "(x[i].float() * w[:, None]).reshape(-1, 4, 72).sum(1)",
        "(x[i] * w[:, None]).T.contiguous() + w",
        "(x[i].reshape(-1, 4, 72) * w.reshape(-1, 4, 1)).permute(2, 1, 0).contiguous()",
        "torch.where(w[:, None] > 0, x[i], 0) + torch.where(w[:, None] < 1, 0, x[i // 2])",
    ],
)
def test_a_stage_takes_the_rows_of_a_lookup_itself(tmp_path, body):
    inputs, index = "x: f16[50, 72], i: i64[200], w: f16[200]", integers(200, 50) - 3
    _, operator = run(tmp_path, inputs, body, i=index)
    assert "index_select" not in plan_of(operator)
    for stray in (50, -52, 2**32 + 1):
        with pytest.raises(IndexError):
            operator.run(operator.arguments({}) | {"i": np.append(index[1:], stray)})


def test_a_lookup_of_any_length_goes_straight_into_its_stage(tmp_path):
    launch, operator = run(
        tmp_path, "x: f32[50, 64], i: i32[N]", "x[i].exp()", {"N": 333}, i=integers(333, 50, "i4")
    )
    assert launch.gm_bytes_written < 1.1 * 333 * 64 * 4
    operator.agrees({"N": 1}, i=np.array([49], "i4"))


def test_rows_are_looked_up_before_their_table_changes(tmp_path):
    body = "y = x[i] * 2\nx += 1\nreturn y + x[i]"
    run(tmp_path, "x: f32[50, 64], i: i64[20]", body, i=integers(20, 50))


def test_a_result_is_not_stored_by_the_element(tmp_path):
    _, operator = run(tmp_path, "x: f16[9, 23, 23]", "F.adaptive_avg_pool2d(x, 11)")
    assert "_relay" in plan_of(operator)


@pytest.mark.parametrize("dtype", ["f16", "f32"])
@pytest.mark.parametrize("width", [23, 32, 70])
@pytest.mark.parametrize("body", ["F.max_pool2d(x - 9, 3, 1, 1)", "F.avg_pool2d(x, 5, 1, 2)"])
def test_padded_rows_are_stored_as_one_run(tmp_path, body, width, dtype):
    launch, _ = run(tmp_path, f"x: {dtype}[2, 3, 19, {width}]", body)
    assert "padded_ub" in launch.source


def test_cores_share_the_columns_of_a_product_whose_rows_are_needed_whole(tmp_path):
    body = "y = (x @ w).float()\nreturn y / y.abs().amax(-1, keepdim=True)"
    launch, _ = run(tmp_path, "x: f16[256, 1024], w: f16[1024, 2048]", body, error=2e-3)
    weights = sum(core.pipes["MTE2"].bytes_read for core in launch.cores if core.is_cube)
    assert weights < 6 * 1024 * 2048 * 2


def test_a_product_is_not_made_a_few_columns_at_a_time(tmp_path):
    body = """scores = torch.einsum("snd,nijd->snij", q, k)
return scores.reshape(140, 2, 4, 70, 4).sum(2).amax(-1)"""
    launch, _ = run(tmp_path, "q: f32[140, 8, 16], k: f32[8, 70, 4, 16]", body)
    assert sum(line.calls for line in launch.lines if line.pipe == "M") < 200


def test_a_tile_may_span_two_axes_of_the_index(tmp_path):
    inputs = "x: f16[19, 32], i: i32[40, 40], y: f32[32, 40, 40], z: f32[32, 40, 40]"
    body = "(z + x[i].permute(2, 0, 1) + y.mT).contiguous()"
    _, operator = run(tmp_path, inputs, body, i=integers((40, 40), 19, "i4"))
    assert "index_select" not in plan_of(operator)


def test_rows_that_an_inverted_permutation_names_are_copied_whole(tmp_path):
    body = "back = torch.empty_like(i)\nback[i] = torch.arange(len(i))\nreturn x[back]"
    operator = Operator(tmp_path, "x: f16[131072, 2048], i: i64[131072]", body, "torch").build()
    assert re.search(r"index_select\(.*# \[\d+, 2048\]", operator.source)
