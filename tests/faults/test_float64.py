"""The float64 steps that need it keep their precision, in the graph that the generator gets."""

import numpy as np
import pytest

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.goldens.native import run_golden
from orchestrator.design.understanding.understand import understand
from pypto.tracing.evaluation import evaluate_computation
from support.designs import write_set

RANDOM = np.random.default_rng(0)
NEAR = (10_000 + RANDOM.standard_normal((4, 96))).astype(np.float32)
SECONDS = (1_700_000_000 + RANDOM.integers(0, 5000, (4, 96))).astype(np.int32)
MICROSECONDS = SECONDS.astype(np.int64) + 1_700_000_000_000_000
EXTREMES = np.resize(np.array([2**31 - 1, -(2**31), 2**24 + 1, -7, 0], np.int32), (4, 96))
POSITIONS = np.arange(131_072 - 384, 131_072, dtype=np.int32).reshape(4, 96)
BYTES = RANDOM.integers(120, 128, (4, 2048)).astype(np.int8)
UNUSUAL = np.resize(np.array([np.inf, 1, -np.inf, 0, np.nan, 3e38, 2], np.float32), (4, 96))

EITHER_LIBRARY = [
    (SECONDS, "u - u[0]"),
    (SECONDS, "(u - 1700000001) * 0.1"),
    (SECONDS, "u * 0.001 - 1.7e6"),
    (SECONDS, "u - u.mean()"),
    (SECONDS, "u - u.max()"),
    (SECONDS, "u % 60"),
    (SECONDS, "lib.floor(u / 60) - 28333333"),
    (SECONDS, "lib.round(u / 7) - 242857142"),
    (SECONDS, "lib.where(u > 1700002001, u, u[0]) - u[1]"),
    (SECONDS, "lib.maximum(u, u[0]) - lib.abs(-u)"),
    (SECONDS, "u >= u[0] + 1"),
    (SECONDS, "whole(u * 0.75)"),
    (EXTREMES, "whole(u * 3 / 3)"),
    (MICROSECONDS, "u - u[0]"),
    (MICROSECONDS, "u > u[0] - 1"),
    (MICROSECONDS, "u % 1000"),
    (BYTES, "whole(u @ u.T)"),
    (NEAR, "(u * u).mean(-1) - u.mean(-1) ** 2"),
    (NEAR, "u.cumsum(-1)[:, 1:] - u.cumsum(-1)[:, :-1] - 10000"),
    (NEAR, "(u + 1e9) - 1e9 - 10000"),
    (NEAR, "u * scale - 1000"),
    (NEAR, "lib.log(1 + 1e-12 * u) * 1e8"),
    (NEAR, "u / 3 - wide(narrow(u / 3))"),
    (NEAR, "narrow(u / 3) == narrow(u / 3).max()"),
    (POSITIONS, "lib.sin(u * 10000 ** (-wide(lib.arange(96)) / 96))"),
    (POSITIONS, "lib.cos(u / (1 / scale) ** (wide(lib.arange(96)) / 96))"),
    (POSITIONS, "lib.cos(u * lib.exp(wide(lib.arange(96)) * -0.0959))"),
    (POSITIONS, "lib.sin(u * TABLE)"),
    (UNUSUAL, "u * 0.1 - u[0] * 0.3"),
    (UNUSUAL, "u * 0.1 > 0.15"),
    (UNUSUAL, "u[:, :3].sum(-1)"),
]
DEFINITIONS = {
    "numpy": """
lib, TABLE = np, 0.9 ** np.arange(96.0)
wide, narrow, whole = (lambda x, t=t: x.astype(t) for t in (np.float64, np.float32, np.int32))
""",
    "torch": """
import torch
lib, TABLE = torch, 0.9 ** torch.arange(96.0, dtype=torch.float64)
wide, narrow, whole = (lambda x: x.double()), (lambda x: x.float()), (lambda x: x.int())
""",
}


def understood(folder, x, expression, library="numpy"):
    spec = f"## Inputs\n- x: {list(x.shape)} {x.dtype}\n"
    body = f"(x, scale=0.1):\n    u = wide(x)\n    return {expression}\n{DEFINITIONS[library]}"
    return understand(read_design_set(write_set(folder, spec, body)))


@pytest.mark.parametrize("library", DEFINITIONS)
@pytest.mark.parametrize(("x", "expression"), EITHER_LIBRARY, ids=[e for _, e in EITHER_LIBRARY])
def test_precision_is_kept(tmp_path, x, expression, library):
    operator = understood(tmp_path, x, expression, library)
    computation = operator.variants[0].computation
    actual = evaluate_computation(computation, {"x": x})[computation.outputs[0]]
    (expected,) = run_golden(operator.golden, {"x": x}).outputs
    if expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-5)
    else:
        np.testing.assert_array_equal(actual, expected)


def test_constants_are_worked_out_in_float64(tmp_path):
    expression = "u * ((np.arange(3) + 1e9)[1] - 1e9).item()"
    computation = understood(tmp_path, NEAR, expression).variants[0].computation
    values = evaluate_computation(computation, {"x": NEAR})
    np.testing.assert_array_equal(values[computation.outputs[0]], NEAR)


@pytest.mark.parametrize(
    "expression",
    [
        "x / np.sqrt(80)",
        "np.exp(u - u.max(-1, keepdims=True)).sum(-1)",
        "(u @ u.T) / np.sqrt(80) - (u @ u.T).max()",
        "np.sqrt((u * u).mean(-1) + 1e-6)",
    ],
)
def test_harmless_float64_costs_nothing(tmp_path, expression):
    def steps(folder, expression):
        values = understood(folder, NEAR, expression).variants[0].computation.values
        return sorted(x.op.name for x in values if x.op.name != "reshape")

    in_float32 = expression.replace("(u", "(x").replace(" u", " x").replace("np.sqrt(80)", "8.9")
    assert steps(tmp_path / "wide", expression) == steps(tmp_path / "narrow", in_float32)


@pytest.mark.parametrize("library", DEFINITIONS)
@pytest.mark.parametrize(
    "number",
    [
        "int(x[0].item() * 10)",
        "int(float(x[0]) * len(x))",
        "math.floor(min(x[0].item(), 1.0) * 10)",
        "math.ceil(x[1].item() * 10)",
        "int(1 / x[1].item())",
        "round(x[2].item() * 10)",
        "x[0].item() * 10 // 1",
        "x[1].item() > 0.1",
        "0.1 >= x[1].item()",
        "x[0].item() >= 0.7",
        "x[0].item() < 0.7",
        "x[0].item() == 0.7",
        "x[0].item() != 0.7",
        "x[3].item() == 0.5",
    ],
)
def test_a_python_float_from_a_tensor_decides_as_in_python(tmp_path, number, library):
    x = np.resize(np.array([0.7, 0.1, 0.35, 0.5], np.float32), 10)
    operator = understood(tmp_path, x, f"x * 0 + ({number})\nimport math", library)
    computation = operator.variants[0].computation
    actual = evaluate_computation(computation, {"x": x})[computation.outputs[0]]
    np.testing.assert_array_equal(actual, run_golden(operator.golden, {"x": x}).outputs[0])


@pytest.mark.parametrize("library", DEFINITIONS)
def test_a_length_from_a_python_float_is_pythons(tmp_path, library):
    x = np.resize(np.array([0.7, 0.1, 0.35, 0.5], np.float32), 100)
    for expression in (
        "x[: int(x[0].item() * 10)].sum()",
        "sum(x[: int(x[at].item() * 10)].sum() for at in range(4))",
    ):
        operator = understood(tmp_path, x, expression, library)
        computation = operator.variants[0].computation
        actual = evaluate_computation(computation, {"x": x})[computation.outputs[0]]
        np.testing.assert_allclose(actual, run_golden(operator.golden, {"x": x}).outputs[0], 1e-6)
