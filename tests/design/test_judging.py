"""The comparison, and the cases that a gate runs."""

import ml_dtypes
import numpy as np
import pytest

from orchestrator.building.gates.cases import CasePlanner
from orchestrator.design.cases.compare import detailed_tensor_compare
from orchestrator.design.cases.inputs import Case, Draw, Inputs
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from support.designs import DESIGNS, SETS, copy_set, edit, write_set


def compare(actual, expected, exact=None, rtol=1e-3, atol=1e-3, dtype=np.float32):
    arrays = (np.asarray(values).astype(dtype) for values in (actual, expected))
    truth = None if exact is None else lambda: np.asarray(exact, np.float64)
    return detailed_tensor_compare(*arrays, "y", rtol, atol, truth)


def test_names_the_worst_element():
    result = compare([[1, 2], [3.5, 4.1]], [[1, 2], [3, 4]])
    assert (result.all_close, result.worst_index) == (False, (1, 0))
    assert "2 of 4 elements" in result.summary
    assert "y[1, 0]: 3.5, where the golden has 3" in result.summary


def test_zeros_do_not_pass_a_wide_softmax():
    weights = np.exp(np.random.default_rng(0).standard_normal(151_936))
    softmax = weights / weights.sum()
    assert np.allclose(0, softmax, atol=1e-3)
    assert not compare(np.zeros_like(softmax), softmax, softmax).all_close
    assert not compare(softmax * 1.1, softmax, softmax).all_close
    assert compare(softmax * (1 + 1e-6), softmax).all_close


def test_output_that_is_all_cancellation_is_not_held_to_its_scale():
    assert compare([9e-8, -7e-8, 0], [1e-8, -1e-8, 1e-8], [0, 0, 0]).all_close


@pytest.mark.parametrize(
    ("actual", "is_close"),
    [
        ([np.nan, np.inf, 1], True),
        ([0, np.inf, 1], False),
        ([np.nan, -np.inf, 1], False),
        ([np.nan, 3e38, 1], False),
        ([np.nan, np.inf, np.nan], False),
    ],
)
def test_nan_and_infinity_must_be_in_the_same_places(actual, is_close):
    expected = [np.nan, np.inf, 1]
    assert compare(actual, expected, expected).all_close == is_close


def test_the_goldens_own_rounding_excuses_four_times_as_much():
    exact, golden = [1.0, 1.0], [1.01, 1.0]
    rescued = compare([1.0, 1.039], golden, exact)
    assert rescued.all_close and rescued.is_rescued
    assert not compare([1.0, 1.041], golden, exact).all_close
    assert not compare([1.0, 1.039], golden).all_close


def test_bitwise_is_never_excused():
    assert not compare([1.0], [1.01], [1.0], rtol=0, atol=0).all_close


def test_integers_are_compared_in_full():
    assert compare([4, 5], [5, 5], rtol=0, atol=1, dtype=np.int8).all_close
    assert not compare([-128], [127], rtol=0, atol=1, dtype=np.int8).all_close
    assert not compare([2**60], [2**60 + 1], rtol=0, atol=0, dtype=np.int64).all_close


def test_says_when_a_tolerance_is_finer_than_the_dtype():
    result = compare([4.0], [4.03125], dtype=ml_dtypes.bfloat16)
    assert "finer than bfloat16 can hold" in result.summary


@pytest.mark.parametrize("actual", [np.ones(3, np.float16), np.ones((1, 3), np.float32)])
def test_wrong_shape_or_dtype_fails(actual):
    assert not detailed_tensor_compare(actual, np.ones(3, np.float32), "y", 1, 1).all_close


def planned(design, blocks=None, is_consolidated=True):
    operator = understand(read_design_set(design))
    cases = CasePlanner(operator, operator.variants[0], is_consolidated).plan(blocks or {})
    return cases, Inputs(operator.interface.made).arguments


def named(cases, start):
    return next(case for case in cases if case.name.startswith(start))


def test_listed_and_hostile_cases():
    cases, arguments = planned(DESIGNS / "batch_matmul_maxsum", {"B": 1, "N": 256})
    listed = {(c.extents["B"], c.extents["N"], c.seed) for c in cases if c.is_listed}
    assert listed >= {(4, 180, 0), (37, 1000, 0), (3, 257, 0), (3, 257, 1)}
    assert {case.extents["N"] for case in cases} >= {1, 255, 256, 257, 8192}
    opposed = arguments(named(cases, "opposite signs"))
    assert (opposed["query"] <= 0).all() and (opposed["doc"] >= 0).all()
    assert np.abs(arguments(named(cases, "large magnitudes"))["doc"]).max() > 300


def test_cases_keep_to_ranges_and_to_what_is_indexed(tmp_path):
    design = copy_set("free_embedding", tmp_path)
    edit(design / "docs" / "SPEC.md", "[0, V)", "")
    cases, arguments = planned(design)
    ids = np.concatenate(
        [arguments(case)["ids"].ravel() for case in cases if "index" not in case.name]
    )
    assert ids.min() >= 0 and 490 < ids.max() < 500
    cases, arguments = planned(SETS / "pro_scaled_add")
    assert all(0 <= v.min() <= v.max() <= 4 for v in (arguments(case)["v"] for case in cases))


def test_masks_switch_off_whole_leading_blocks():
    cases, arguments = planned(SETS / "free_embedding", {"S": 64})
    keep = arguments(named(cases, "masks with left padding"))["keep"]
    assert not keep[:, :64].any() and keep[:, -1].all()


def test_scalars_are_varied():
    cases, _ = planned(SETS / "pro_scaled_add")
    assert {case.arguments["alpha"] for case in cases} == {0.5, 0.125, 0.09375}


def test_sizes_obey_what_the_golden_assumes(tmp_path):
    spec = "## Inputs\n- x: [B, N] fp32\n\nB and N are dynamic.\n"
    cases, _ = planned(
        write_set(tmp_path, spec, "(x):\n    return x.reshape(x.shape[0], -1, 4).sum(2)")
    )
    assert len(cases) > 3 and all(case.extents["N"] % 4 == 0 for case in cases)


def test_early_phases_are_sized_by_what_they_hold(tmp_path):
    design = copy_set("attention", tmp_path)
    edit(design / "SPEC.md", "{B: 1, S: 300, T: 700}", "{B: 2, S: 4096, T: 4096}")

    def scores(cases):
        return max(4 * c.extents["B"] * c.extents["S"] * c.extents["T"] for c in cases)

    assert scores(planned(design, is_consolidated=False)[0]) < 2**24
    assert scores(planned(design)[0]) == 2**27


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
@pytest.mark.parametrize("scale", [1e-4, 10])
def test_a_large_result_is_judged_in_pieces_as_it_would_be_whole(monkeypatch, dtype, scale):
    expected = (scale * np.random.default_rng(0).standard_normal((5, 7))).astype(dtype).T
    near, wrong = (expected * 1.001).astype(dtype), expected.copy()
    wrong[-1, -1] += 3

    def verdicts():
        results = [expected.copy(), near, wrong, np.zeros_like(expected)]
        found = (detailed_tensor_compare(x, expected, "y", 0.01, 0.01) for x in results)
        return [(x.all_close, x.max_diff, x.worst_index) for x in found]

    whole = verdicts()
    monkeypatch.setattr("orchestrator.design.cases.compare._PIECE", 4)
    assert verdicts() == whole and whole[0][0] and not whole[2][0]


def test_draws_depend_on_no_earlier_case_and_large_ones_do_not_repeat(monkeypatch):
    def drawn(inputs, size):
        return inputs.arguments(Case("", {"x": Draw((size,), "float32")}))["x"]

    used = Inputs([])
    drawn(used, 10)[:] = 0
    assert (drawn(used, 1000) == drawn(Inputs([]), 1000)).all() and drawn(used, 10).all()
    monkeypatch.setattr("orchestrator.design.cases.inputs._STRETCH", 4096)
    stretches = drawn(used, 5 * 4096 + 7)[:-7].reshape(5, 4096)
    assert abs(stretches.std() - 1) < 0.05 and (stretches[1:] != stretches[:-1]).mean() > 0.99
