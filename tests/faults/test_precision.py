"""What a build verifies, and what it refuses, where precision decides."""

import importlib.util
import json
import textwrap

import numpy as np
import pytest
from printing.kit import Operator

from orchestrator.building.gates.cases import CasePlanner
from orchestrator.design.cases.compare import detailed_tensor_compare
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from support.designs import edit, pypto, run_python, write_set

RANDOM = np.random.default_rng(0)


def spec_of(*inputs, more=""):
    return "## Inputs\n" + "".join(f"- {line}\n" for line in inputs) + f"\n{more}\n"


def build(folder, spec, golden, *options, status=0):
    design = write_set(folder / "op", spec, textwrap.dedent(golden).strip())
    return pypto("build", design, "--out", folder / "out", *options, status=status)


def wrapper_in(folder):
    found = importlib.util.spec_from_file_location("op_impl", folder / "out" / "op_impl.py")
    found.loader.exec_module(module := importlib.util.module_from_spec(found))
    return module.op_wrapper


def planned(folder, spec, golden):
    operator = understand(read_design_set(write_set(folder, spec, golden)))
    cases = CasePlanner(operator, operator.variants[0], True).plan({})
    return cases, Inputs([]).arguments


def test_float64_keeps_large_integers_and_offsets(tmp_path):
    golden = """
    (t, x):
        seconds, u = t.astype(np.float64), x.astype(np.float64)
        return seconds - seconds[0], (u * u).mean(-1) - u.mean(-1) ** 2
    """
    build(tmp_path, spec_of("t: [2] int32", "x: [4, 64] fp32"), golden)
    x = (10_000 + RANDOM.standard_normal((4, 64))).astype(np.float32)
    elapsed, variance = wrapper_in(tmp_path)(np.array([1700000000, 1700000001], np.int32), x)
    assert elapsed.tolist() == [0, 1]
    np.testing.assert_allclose(variance, x.astype(np.float64).var(-1), atol=1e-4)


def test_float64_angles_hold_at_the_far_end_of_an_axis(tmp_path):
    golden = """
    (x):
        angle = np.arange(len(x))[:, None] * 10000 ** (-np.arange(8) / 64)
        return (x * np.cos(angle)).astype(np.float16)
    """
    report = build(
        tmp_path, spec_of("x: [S, 8] fp16", more="S is dynamic."), golden, "--json"
    ).report
    last = wrapper_in(tmp_path)(np.ones((131_072, 8), np.float16))[-1]
    np.testing.assert_allclose(last, np.cos(131_071 * 10000 ** (-np.arange(8) / 64)), atol=5e-4)
    assert "the far end of an axis" in report["phases"][-1]["coverage"][0]["hostile"]


def test_float64_that_cannot_be_kept_is_refused_at_its_line(tmp_path):
    golden = """
    (x, y):
        x = x + 0
        u, v = x.astype(np.float64), y.astype(np.float64)
        return (u * u).sum(-1)[:, None] + (v * v).sum(-1) - 2 * u @ v.T
    """
    report = build(
        tmp_path, spec_of("x: [16, 16] fp32", "y: [8, 16] fp32"), golden, "--json", status=1
    ).report
    failure = report["phases"][0]["failure"]
    assert failure["place"]["file"].endswith("op_golden.py") and failure["place"]["line"] == 6
    assert "needs float64" in failure["message"] and "subtract an offset" in failure["message"]


def test_float64_around_a_matmul_and_a_softmax_builds(tmp_path):
    golden = """
    (q, k, v):
        s = q.astype(np.float64) @ k.T / np.sqrt(80)
        p = np.exp(s - s.max(-1, keepdims=True))
        return (p / p.sum(-1, keepdims=True) @ v).astype(q.dtype)
    """
    assert (
        "verified"
        in build(
            tmp_path, spec_of("q: [32, 80] fp32", "k: [48, 80] fp32", "v: [48, 16] fp32"), golden
        ).stdout
    )


def test_near_ties_and_rounding_boundaries_pass_the_gate_and_the_test(tmp_path):
    golden = """
    (x):
        y = np.tanh(x / 64) + 8 * np.exp(x / 512)
        order = np.argsort(y, -1)
        return order, np.take_along_axis(x, order, -1), np.round(y * 2000).astype(np.int16)
    """
    spec = "---\ninput_ranges: {x: [-0.01, 0.01]}\ntolerance: {atol: 0, rtol: 0}\n---\n"
    report = build(tmp_path, spec + spec_of("x: [64, 16] fp32"), golden, "--json").report
    assert report["phases"][-1]["outputs"][0]["near_ties"] > 0
    assert "[PRECISION_PASS]" in run_python(tmp_path / "out" / "test_op.py").stdout


def test_a_mean_whose_own_sum_overflows_float16_passes(tmp_path):
    golden = """
    (x, target):
        import torch
        return torch.nn.functional.nll_loss(x.abs() * -4, target)
    """
    outcome = build(tmp_path, spec_of("x: [512, 16] fp16", "target: [512] int64"), golden)
    assert "judged against float64 for large magnitudes" in outcome.stdout


@pytest.mark.parametrize("rows", [2048, 16384])
def test_fixed_shapes_get_every_kind_of_hostile_value(tmp_path, rows):
    spec = spec_of(
        *(f"{x}: [{rows}, 4096] {t}" for x, t in zip("xym", ["fp32", "fp32", "bool"], strict=True))
    )
    cases, _ = planned(tmp_path, spec, "(x, y, m, s=0.5):\n    return np.where(m, x * y, s)")
    names = " ".join(case.name for case in cases)
    for kind in ("all negative", "opposite signs", "large magnitudes", "window", "other scalars"):
        assert kind in names
    assert len(cases) == (9 if rows == 2048 else 2)


def test_kinds_that_share_a_run_get_a_band_each(tmp_path):
    body = "(x):\n" + "    x = np.tanh(x)\n" * 500 + "    return x"
    cases, arguments = planned(tmp_path, spec_of("x: [256, 1024] fp32"), body)
    negative, large = np.split(arguments(cases[-1])["x"], 2)
    assert negative.max() <= 0 and negative.min() > -10 and large.max() > 300


def test_a_listed_case_is_never_shrunk(tmp_path):
    def spec(size):
        return f"---\np0_shapes: [{{x: [{size}]}}]\n---\n" + spec_of(
            "x: [N] fp32", more="N is dynamic."
        )

    golden = "(x):\n    return np.abs(x[:, None] - x).sum(-1)"
    cases, _ = planned(tmp_path, spec(20_000), golden)
    assert [case.extents for case in cases if case.is_listed] == [{"N": 20_000}]
    refusal = build(tmp_path, spec(100_000), golden, status=2).stderr
    assert "SPEC.md:2" in refusal and "this case cannot be run" in refusal


def test_the_summary_says_what_was_covered(tmp_path):
    spec = "---\np0_shapes: [{x: [5]}, {x: [70]}]\ntolerance: {atol: 0.002, rtol: 0.004}\n---\n"
    spec += spec_of("x: [N] fp16", more="N is dynamic.")
    golden = "(x, negate=False):\n    return -x if negate else x + 1"
    printed = build(tmp_path, spec, golden, "--lang", "en").stdout
    pages = [(tmp_path / "out" / name).read_text() for name in ("README.md", "report.html")]
    for text in (printed, *pages):
        for fact in (
            "x: float16",
            "negate=True",
            "negate=False",
            "N=5; N=70",
            "0.002",
            "all negative",
        ):
            assert fact in text.replace("\\", "")
    coverage = build(tmp_path, spec, golden, "--json").report["phases"][-1]["coverage"]
    assert [(x["flags"]["negate"], x["listed"]) for x in coverage] == [
        (flag, ["N=5", "N=70"]) for flag in ("False", "True")
    ]

    path = tmp_path / "out" / ".orchestrator_state.json"
    path.write_text(json.dumps(json.loads(path.read_text(), object_hook=without_coverage)))
    assert "verified" in pypto("status", tmp_path / "op", "--out", tmp_path / "out").stdout


def without_coverage(record):
    return {key: value for key, value in record.items() if key not in ("coverage", "near_ties")}


def test_a_wrong_position_fails_however_large(tmp_path):
    build(tmp_path, spec_of("x: [4, 64] fp32"), "(x):\n    return x.argmax(-1) + 5000")
    edit(tmp_path / "out" / "op_impl.py", "5000", "5001")
    outcome = pypto("build", tmp_path / "op", "--out", tmp_path / "out", status=1)
    assert "4 of 4 elements are wrong" in outcome.stdout


def test_the_wrapper_must_raise_where_the_golden_does(tmp_path):
    spec = "---\ninput_ranges: {x: [-9, 9]}\n---\n" + spec_of("x: [64] fp32", "i: [8] int64")
    golden = "(x, i):\n    assert (x > 0).any()\n    return x[i]"
    printed = build(tmp_path, spec, golden).stdout
    assert "not run" not in printed
    for kind in ("all negative", "i past the end", "i negative", "i far out"):
        assert kind in printed
    test = tmp_path / "out" / "test_op.py"
    assert "[PRECISION_PASS]" in run_python(test).stdout
    with open(tmp_path / "out" / "op_impl.py", "a") as file:
        file.write(FORGIVING)
    assert "the wrapper must raise" in run_python(test).stdout


FORGIVING = """
strict = op_wrapper
def op_wrapper(x, i):
    return strict(x, i % 64)
"""


def test_a_raise_that_the_operator_cannot_make_stops_the_build(tmp_path):
    golden = """
    (x):
        if hasattr(x, "__array_interface__") and x.max() > 100:  # unseen by the trace
            raise OverflowError("too large")
        return x + 1
    """
    outcome = build(tmp_path, spec_of("x: [64] fp32"), golden, status=1)
    assert "op_golden.py:6" in outcome.stdout and "but the wrapper gives a result" in outcome.stdout


def test_a_tie_far_from_its_place_is_found_where_nearer_ones_were():
    def swapped(*pairs):
        order = np.arange(40, dtype=np.int32)
        for pair in pairs:
            order[[*pair]] = pair[::-1]
        return order

    ties = {2: (0, 2), 8: (10, 18)}

    def alternatives(step):
        return [swapped(ties[step])] if step in ties else []

    for pairs, is_explained in (([*ties.values()], True), ([(0, 2), (20, 28)], False)):
        found = detailed_tensor_compare(swapped(*pairs), swapped(), "", 0, 0, None, alternatives)
        assert found.all_close == is_explained


@pytest.mark.parametrize("body", ["1 + x.tanh()", "x.tanh() + 1"])
def test_one_plus_tanh_does_not_cancel(tmp_path, body):
    x = np.linspace(-9, 9, 256, dtype=np.float32)
    operator = Operator(tmp_path, "x: f32[256]", body, "torch").build(on_model=True)
    np.testing.assert_allclose(
        operator.run({"x": x})[0], 2 / (1 + np.exp(-2.0 * x.astype("f8"))), 1e-6
    )
