"""Ways in which a trace could be silently wrong. Each must be right, guarded or refused."""

import numpy as np
import pytest
from tracing.golden_kit import FIRST_LINE, Case

from orchestrator.design.goldens.native import run_golden
from pypto.error import FeError
from pypto.graph.ir import ancestors
from pypto.graph.scalars import Var
from pypto.tracing.entry import trace_golden
from pypto.tracing.evaluation import evaluate_computation, guards_hold

LIBRARIES = ["numpy", "torch"]


@pytest.fixture(params=LIBRARIES)
def case(request, tmp_path):
    """`xp` in a body is the library."""

    pytest.importorskip(request.param)

    def make(inputs, body, **scalars):
        prefix = {"numpy": "np.", "torch": "torch."}[request.param]
        return Case(tmp_path, inputs, body.replace("xp.", prefix), request.param, **scalars)

    return make


def refusal(case):
    with pytest.raises(FeError) as caught:
        case.trace()
    assert caught.value.location.file == str(case.path)
    return caught.value.location.line - FIRST_LINE + 1, caught.value.cause


def pinned(computation):
    return {p.name: p.pinned_to for p in computation.parameters if p.is_pinned}


# Names


def test_every_binding_lines_up_with_the_native_run(case):
    body = """
        def twice(a):
            result = a * 2
            return result
        x = x + 1
        acc = xp.zeros_like(x)
        for _ in range(2):
            acc += twice(x)
        best, y = acc.sum(1), twice(acc)
        y[0] = 0
        return best, y"""
    made = case("x: f32[B, 8]", body)
    computation, arguments = made.trace(), made.arguments({"B": 3})
    values = evaluate_computation(computation, arguments)
    native = run_golden(made.golden, arguments, variables=computation.variables).variables
    counts = {name: len(bindings) for name, bindings in computation.variables.items()}
    assert counts == {"x": 2, "acc": 3, "result": 3, "best": 1, "y": 2, "x afterwards": 1}
    for name, bindings in computation.variables.items():
        for value, array in zip(bindings, native[name], strict=True):
            np.testing.assert_allclose(values[value], array, rtol=1e-6)
    assert computation.variables["result"][-1].name == "y"


def test_a_named_value_is_not_simplified_away(case):
    body = "heads = x.reshape(-1, 2, 4)\nreturn heads.reshape(-1, 8) * 2"
    computation = case("x: f32[B, 8]", body).check()
    assert computation.variables["heads"][0] in computation.values


# Dynamic axes


def test_axes_stay_apart_and_size_one_is_not_special(case):
    made = case("x: f32[B, N]", "x.mean(1)[:, None] * x / len(x)")
    computation = made.trace(extents={"B": 4, "N": 4})
    assert computation.outputs[0].shape == (made.axes["B"], made.axes["N"])
    assert not made.check({"B": 1, "N": 5}, {"B": 3, "N": 1}, {"B": 4, "N": 4}).guards


@pytest.mark.parametrize(
    "line",
    [
        "rows = {k: x[k] for k in range(x.shape[0])}",
        "rows = list(x)",
        "scale = {4: 1.0}.get(x.shape[0])",
        "assert x.shape[0] == 512",
    ],
)
def test_a_frozen_axis_is_an_error_at_its_line(case, line):
    number, cause = refusal(case("x: f32[B, 8]", f"y = x * 2\n{line}\nreturn y"))
    assert number == 2 and "dynamic axis B" in cause


@pytest.mark.parametrize("body", ["x + xp.ones((512, 8))", "x.reshape(512, 8)", "x + y"])
def test_a_dynamic_axis_cannot_meet_another_extent(case, body):
    number, cause = refusal(case("x: f32[B, 8], y: f32[N, 8]", body))
    assert number == 1 and "B" in cause


@pytest.mark.parametrize(
    ("body", "inside", "outside"),
    [
        ("x[:16]", 16, 15),
        ("x * 2 if len(x) > 2048 else x", 2048, 2049),
        ("x.squeeze()", 2, 1),
        ("x.reshape(-1, 4, 8).cumsum(1).reshape(-1, 8) + x", 12, 13),
        ("x.T.reshape(8, len(x) // 4, 4).sum(2)", 12, 13),
        ("assert x.shape[0] % 3 == 0\nreturn x", 6, 7),
        ("if x.shape[0] < 600:\n    raise ValueError\nreturn x", 600, 599),
    ],
)
def test_what_is_assumed_of_an_axis_becomes_a_guard(case, body, inside, outside):
    made = case("x: f32[B, 8]", body)
    computation = made.check({"B": inside})
    assert computation.guards[0].location.line == FIRST_LINE
    assert not guards_hold(computation, made.arguments({"B": outside}))


def test_the_bounds_of_an_axis_prove_guards(case):
    made = case("x: f32[B, 8]", "x[:16] * 2 if len(x) > 2048 else x[:16]")
    made.axes["B"].lower, made.axes["B"].upper = 16, 2048
    assert not made.check({"B": 16}).guards


def test_an_axis_may_be_empty(case):
    made = case("x: f32[B, 8]", "x.sum(0), x * 2")
    axis = Var("B", 0)
    kind = type(made.tensors["x"])((axis, 8), made.tensors["x"].dtype)
    computation = trace_golden(made.golden, {"x": kind}, {}, {"B": axis})
    values = evaluate_computation(computation, {"x": np.ones((0, 8), np.float32)})
    assert values[computation.outputs[0]].tolist() == [0] * 8


# Scalars


def test_floats_stay_arguments(case):
    body = "x * (1 - beta) / (1 - beta**step) + math.sqrt(eps) * max(float(beta), 0.5)"
    made = case("x: f32[B, 8]", body, beta=0.9, eps=1e-8, step=1)
    computation = made.check({"B": 2}, {"B": 2, "beta": 0.25, "eps": 4.0, "step": 7})
    assert not pinned(computation)
    assert [scalar.expression for scalar in computation.host_scalars] == [
        "1 - beta",
        "1 - beta ** step",
        "math.sqrt(eps) * max(beta, 0.5)",
    ]


def test_what_steers_the_golden_is_pinned(case):
    body = """
        for _ in range(rounds):
            x = x * gain
        if bias is not None or mode == "skip" or decay != 0:
            return x
        return x.reshape(-1, heads, 8 // heads).sum(axis) / heads"""
    scalars = {"rounds": 2, "bias": None, "mode": "sum", "decay": 0.0, "heads": 2, "axis": -1}
    computation = case("x: f32[B, 8]", body, gain=1.5, **scalars).check({"B": 2, "gain": 3.0})
    assert pinned(computation) == scalars


def test_a_test_on_a_float_is_a_guard(case):
    body = "if not 0 <= decay < 1:\n    raise ValueError\nreturn x * decay if decay else x"
    made = case("x: f32[B, 8]", body, decay=0.1)
    computation = made.check({"B": 2, "decay": 0.7})
    for decay in (-0.1, 0.0, 1.0):
        assert not guards_hold(computation, made.arguments({"B": 2}) | {"decay": decay})


# Data


def test_a_selection_may_be_reduced_or_written_back(case):
    body = """
        out, positive, rows = xp.zeros_like(x), x > 0, ids != 1
        out[positive] = 1 / (1 + xp.exp(-x[positive]))
        out[~positive] += x[~positive] * 2
        kept = x[rows]
        picked = kept[xp.arange(len(kept)), ids[rows]]
        return out, x[positive].mean(), x[~positive].max(), kept.sum(0), (picked * 2).mean()"""
    case("x: f32[B, 8], ids: i64[B]", body).check({"B": 9})


@pytest.mark.parametrize("body", ["x[m].cumsum(0).sum()", "x * len(x[m])", "x[m][0]"])
def test_any_other_use_of_a_selection_takes_its_real_length(case, body):
    case("x: f32[B], m: bool[B]", body).check({"B": 9})


def test_positions_and_counts_are_int32_only_where_they_fit(case):
    body = """
        at = xp.arange(x.shape[1])
        near = abs(at[:, None] - at[None]) < 2
        return near, (x > 0).sum(1) / 2, at * 3_000_000_000, (ids + at * 0) * 2**30 * 4"""
    computation = case("x: f32[B, N], ids: i32[N]", body).check()
    wide = [{v.dtype.value for v in ancestors([x])} & {"int64"} for x in computation.outputs]
    assert [bool(dtypes) for dtypes in wide] == [False, False, True, True]


def test_checks_of_data_are_recorded(case):
    body = "if (ids < 0).any():\n    raise ValueError\nassert ids.max() < 8\nreturn x[:, ids]"
    failures = [x.failure for x in case("x: f32[B, 8], ids: i32[B]", body).check().checks]
    assert [x.error for x in failures] == ["ValueError", "ValueError", "IndexError"]
    assert "`(ids < 0).any()` to be false" in failures[0].message
    assert failures[0].message.endswith(f":{FIRST_LINE})")


@pytest.mark.parametrize(
    "draw", ["np.random.rand(8)", "np.random.default_rng(0).normal()", "random.random()"]
)
def test_random_numbers_are_refused(case, draw):
    number, cause = refusal(case("x: f32[B, 8]", f"import random, numpy as np\nreturn x + {draw}"))
    assert number == 2 and "random numbers" in cause


def test_an_unsupported_op_names_itself_and_its_callers(case):
    made = case("x: f32[8, 8]", "def invert(a):\n    return xp.linalg.inv(a)\nreturn invert(x)")
    with pytest.raises(FeError, match=r"inv\w* is not supported") as caught:
        made.trace()
    assert [at.line - FIRST_LINE for at in caught.value.location.chain()] == [1, 2]


def test_ties_keep_their_order_in_the_reference_too(case):
    body = "xp.argsort(ids), ids.argsort(), ids.topk(9)[1] if hasattr(ids, 'topk') else ids"
    case("ids: i32[B, N]", body).check({"B": 2, "N": 300})


def test_a_golden_gets_copies_of_its_inputs(case):
    made = case("x: f32[B, 8]", "x *= 2\nreturn x")
    arguments = made.arguments({"B": 2})
    before = arguments["x"].copy()
    (doubled,) = run_golden(made.golden, arguments).outputs
    np.testing.assert_array_equal([arguments["x"], doubled], [before, before * 2])
    assert list(made.check().updates) == ["x"]


def test_a_golden_that_exits_is_an_error(case):
    number, cause = refusal(case("x: f32[B, 8]", "import sys\nsys.exit(0)\nreturn x"))
    assert number == 2 and "exits" in cause


def test_an_endless_golden_meets_the_size_limit(case, monkeypatch):
    monkeypatch.setattr("pypto.tracing.trace.MAX_VALUES", 50)
    number, cause = refusal(case("x: f32[B, 8]", "while True:\n    x = x + 1\nreturn x"))
    assert number == 2 and "more than 50 operations" in cause


def test_the_exact_run_is_float64_throughout(case):
    body = """
        assert x.dtype == xp.float16
        wide = xp.asarray(x, dtype=xp.float32) + xp.full((8,), 1e-9, dtype=xp.float32)
        return xp.asarray(wide, dtype=x.dtype), wide > 0"""
    made = case("x: f16[B, 8]", body)
    arguments = made.arguments({"B": 2})
    exact, mask = run_golden(made.golden, arguments, exact=True).outputs
    np.testing.assert_array_equal(exact, arguments["x"].astype(np.float64) + 1e-9)
    assert mask.dtype == bool


# NumPy alone


def test_a_reshape_that_may_or_may_not_alias_is_refused(tmp_path):
    body = "turned = x.T * 2\nflat = turned.reshape(-1)\nflat += 1\nreturn turned + 0"
    number, cause = refusal(Case(tmp_path, "x: f32[B, 8]", body))
    assert number == 4 and "shares memory" in cause


def test_float64_guard_constants_survive_float32(tmp_path):
    body = "z = x.astype(float) * 0\nreturn z / (z + 1e-300), np.where(z > 0, z, -1e300) * 0"
    Case(tmp_path, "x: f32[B, 8]", body).check()


def test_a_large_table_is_part_of_the_trace(tmp_path):
    Case(tmp_path, "x: f32[999]", "x * TABLE", footer="TABLE = np.sin(np.arange(999))").check()


def test_a_raise_inside_a_branch_on_a_tensor_is_not_said_to_be_certain(tmp_path):
    body = "if x.sum() > 0:\n    x = x * 2\n    if x.ndim == 1:\n        raise ValueError('no')"
    with pytest.raises(FeError, match="raised ValueError: no\nThis is inside a branch on a tensor"):
        Case(tmp_path, "x: f32[B]", body + "\nreturn x").trace()
