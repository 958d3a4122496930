"""A generated test excuses a result at a near tie or a boundary, and nowhere else."""

import runpy

import numpy as np
import pytest

from orchestrator import testing

GOLDENS = {
    "numpy": """
import numpy as np
def op_golden(x):
    y = x * np.float32(0.1) if COMPUTED else x
    top = np.argsort(-y, -1)[:, :3]
    codes = np.round(y * np.float32(10)).astype(np.int8)
    return top, y.argmax(-1), top * 10.0, codes, codes.sum(-1) * 0.5
""",
    "torch": """
import torch
def op_golden(x):
    y = x * 0.1 if COMPUTED else x
    top = torch.topk(y, 3).indices
    codes = (y * 10).round().to(torch.int8)
    return top, y.max(dim=-1).indices, top * 10.0, codes, codes.sum(-1) * 0.5
""",
}
OUTPUTS = ["top", "best", "weights", "codes", "total"]
NEXT_TO_TEN = np.nextafter(np.float32(10), np.float32(0))
X = np.array([[1.3, 10, NEXT_TO_TEN, 7, 2.5, 0.5], [0.9, 10, 9.999, 7, 2.499, 0.3]], np.float32)


@pytest.fixture(params=GOLDENS)
def passes(request, tmp_path):
    def passes(output, at, value, is_computed=True):
        """Whether the golden's own result passes once `value` is put in it."""
        path = tmp_path / f"op{is_computed}_golden.py"
        path.write_text(f"COMPUTED = {is_computed}{GOLDENS[request.param]}")
        golden = runpy.run_path(str(path))["op_golden"]
        bench = testing.Bench(golden, golden, ["x"], OUTPUTS)
        result = bench.run(testing.Case("", {"x": X}))[OUTPUTS.index(output)]
        actual = result.expected.copy()
        actual[at] = value
        assert not np.array_equal(actual, result.expected)
        hints = {key: x for key, x in vars(result).items() if callable(x)}
        return testing.detailed_tensor_compare(
            actual, result.expected, output, 1e-3, 1e-3, **hints
        ).all_close

    return passes


def test_either_side_of_a_near_tie_passes(passes):
    assert passes("top", 0, [2, 1, 3])
    assert passes("best", 0, 2)
    assert passes("weights", 0, [20, 10, 30])


def test_either_side_of_a_rounding_boundary_passes(passes):
    assert passes("codes", (0, 4), 3)
    assert passes("total", 0, 15.5)
    assert passes("total", 0, 16)


@pytest.mark.parametrize(
    "mutation",
    [
        ("top", 1, [2, 1, 3]),  # close, but not within rounding
        ("top", 0, [3, 2, 1]),  # at the tie, but no party to it
        ("top", 0, [1, 1, 3]),  # one party twice
        ("top", 0, [2, 1, 4]),
        ("best", 1, 2),
        ("weights", 0, [15, 15, 30]),
        ("codes", (0, 4), 1),  # the wrong way
        ("codes", (1, 4), 3),
        ("total", 0, 16.5),
        ("best", 0, 2, False),  # inputs are not rounded
    ],
    ids=str,
)
def test_anything_else_fails(passes, mutation):
    assert not passes(*mutation)
