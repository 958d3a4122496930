"""Sorts of awkward shapes, and positions that are worked out from counts."""

import numpy as np
import pytest
from printing.kit import Operator, plan_of, run

from pypto.error import FeError

SPECIAL = np.float32([np.nan, np.inf, -np.inf, 0.0, 1.0, 1.0, -2.0])


@pytest.mark.parametrize("largest", [True, False])
def test_a_short_axis_is_sorted_where_it_lies(tmp_path, largest):
    body = f"*x.topk(4, 1, {largest}), *n.sort(dim=0, descending={largest})"
    operator = Operator(tmp_path, "x: f32[B, 6, 70], n: i8[5, 64]", body, "torch").build()
    x = np.random.default_rng(0).choice(SPECIAL, (2, 6, 70))
    operator.agrees({"B": 2}, x=x)
    assert "argsort" not in operator.source


@pytest.mark.parametrize(("largest", "loser"), [(True, -np.inf), (False, np.nan)])
def test_the_leaders_of_a_lone_row_are_found_in_chunks(tmp_path, largest, loser):
    operator = Operator(tmp_path, "x: f32[20000]", f"x.topk(9, 0, {largest})", "torch").build()
    x = np.full(20000, loser, np.float32)
    x[[19999, 7, 4096, 4095, 12000, 16384, 300]] = SPECIAL
    operator.agrees(x=x).agrees()
    assert operator.source.count("pypto.topk(") == 2


COUNTS = np.int32([[2, 0, 1], [0, 4, 0]])


@pytest.mark.parametrize(
    ("library", "body"),
    [
        ("torch", "assert c.sum().item() == len(y)\nreturn x.repeat_interleave(c.T.flatten(), 0)"),
        ("torch", "torch.repeat_interleave(c.flatten(), output_size=len(y))"),
        ("torch", "x.repeat_interleave(torch.tensor([3, 0]), 1)"),
        ("numpy", "if len(y) != c.sum():\n    raise ValueError\nreturn np.repeat(x, c.ravel(), 0)"),
    ],
)
def test_repeats_by_counts(tmp_path, library, body):
    operator = Operator(tmp_path, "x: f32[6, 2], c: i32[2, 3], y: f32[N]", body, library)
    operator.build().agrees({"N": 7}, c=COUNTS)


@pytest.mark.parametrize("check", ["pass", "assert c[0].sum() == 7", "assert c.sum() != 7"])
def test_repeats_of_unknown_length_are_refused(tmp_path, check):
    body = f"{check}\nreturn x.repeat_interleave(c.flatten())"
    with pytest.raises(FeError, match=r"(?s)golden.py:6.*shape of a repeat"):
        Operator(tmp_path, "x: f32[6], c: i32[2, 3]", body, "torch").trace()


@pytest.mark.parametrize(
    "key",
    [
        "i[:, None, None], torch.arange(5)[:, None], j[:, None]",
        ":, torch.arange(5)[:, None, None], j",
        "torch.arange(4), :, j[..., None]",
        "i[:, None], :, :, torch.arange(3)",
    ],
)
def test_an_index_that_spans_its_axis_leaves_rows_to_look_up(tmp_path, key):
    inputs = "x: f32[4, 5, 6, 3], i: i64[7], j: i64[7, 2]"
    operator = Operator(tmp_path, inputs, f"x[{key}]", "torch").build().agrees()
    assert "arange" not in operator.source


@pytest.mark.parametrize(("rows", "length"), [(1, 4097), (3, 8192), (1, 70_001), (21, 9000)])
def test_long_rows_are_sorted_by_all_cores_if_they_are_few(tmp_path, rows, length):
    x = np.random.default_rng(0).choice([*SPECIAL, *np.arange(-99, 99, dtype="f4")], (rows, length))
    x[0, : length // 2].sort()  # then some runs lie wholly before others
    body = "x.argsort(stable=True), x.argsort(stable=True, descending=True)[:, :length - 2000]"
    body = body.replace("length", str(length))
    _, operator = run(tmp_path, f"x: f32[{rows}, {length}]", body, x=x)
    assert ("in tiles of 1 x 4096" in plan_of(operator).partition("runs from")[2]) == (rows < 21)


def test_a_long_row_is_scanned_by_all_cores(tmp_path):
    x = np.random.default_rng(0).integers(-9, 10, (2, 50_001)).astype("f4")
    x[1, [2047, 30_000]] = np.inf, np.nan
    body = "x.cumsum(1), x.cummax(1).values, n.cummin(0).values"
    n = np.random.default_rng(1).integers(-(2**31), 2**31, 2048 * 13, "i4")
    _, operator = run(tmp_path, f"x: f32[2, 50001], n: i32[{len(n)}]", body, x=x, n=n)
    assert "[2, 25, 2048]" in operator.source


@pytest.mark.parametrize("dtype", ["f32", "bf16", "i32"])
def test_few_updates_of_short_columns_go_by_masks(tmp_path, dtype):
    body = "x.scatter(0, i, y), x.scatter_reduce(0, i, y, 'amax'), x.scatter_add(0, i, y)"
    inputs = f"x: {dtype}[4, 200], i: i64[6, 200], y: {dtype}[6, 200]"
    _, operator = run(tmp_path, inputs, body.rpartition(", x.")[0] if dtype == "bf16" else body)
    assert "pypto.scatter" not in operator.source
    with pytest.raises(IndexError):
        operator.run(operator.arguments({}) | {"i": np.full((6, 200), 4)})
