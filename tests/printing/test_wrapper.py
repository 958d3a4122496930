"""What the wrapper accepts and refuses, and how one file serves several dtypes."""

from dataclasses import replace

import numpy as np
import pytest
from printing.kit import Operator, phase_of

from orchestrator.printing import generate
from pypto.error import FeError
from pypto.tracing.entry import trace_golden


def zeros(*shape, dtype="f4"):
    return np.zeros(shape, dtype)


@pytest.fixture
def wrapper(tmp_path):
    body = "if gain <= 0 or negate:\n    x = -x\nreturn x[:, :3] * gain + y[:, None]"
    operator = Operator(tmp_path, "x: f32[B, N], y: f32[B]", body, gain=2.0, negate=False)
    return operator.build().module.op_wrapper


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": zeros(3)}, r"y must have shape \[2\], not \[3\]"),
        ({"x": zeros(2)}, "x must have 2 axes, not 1"),
        ({"x": [[1.0]]}, "x must be a NumPy array"),
        ({"y": zeros(2, dtype="f8")}, "'y': 'float64'.* is not supported"),
        ({"y": zeros(2, dtype=">f4")}, "is not supported"),
        ({"gain": -1.0}, r"built for .*gain.*_golden.py:5"),
        ({"negate": True}, "built for negate=False only"),
    ],
)
def test_bad_arguments_are_refused(wrapper, changes, message):
    with pytest.raises(ValueError, match=message):
        wrapper(**{"x": zeros(2, 5), "y": zeros(2)} | changes)


def test_strided_and_read_only_arrays(wrapper):
    x = np.arange(20, dtype="f4").reshape(5, 4).T[::2]
    y = np.broadcast_to(np.float32(1), (2,))
    np.testing.assert_array_equal(wrapper(x, y, 3.0), x[:, :3] * 3 + 1)


def test_a_guard_on_an_extent(tmp_path):
    operator = Operator(tmp_path, "x: f32[N]", "x * 2 if x.shape[0] > 4 else x")
    operator.build(phase_of(operator.trace(extents={"N": 9}))).agrees({"N": 5})
    with pytest.raises(ValueError, match="built for N >= 5"):
        operator.module.op_wrapper(zeros(4))


def test_a_new_scalar_is_the_same_kernel(tmp_path):
    body = "x * (1 - beta**step) / math.sqrt(x.shape[0])"
    operator = Operator(tmp_path, "x: f32[N]", body, beta=0.9, step=3).build()
    graphs = []
    for scalars in ({}, {"beta": 0.5, "step": 7}):
        operator.agrees({"N": 6}, **scalars)
        graphs.append(operator.module.kernel.get_graph(*operator.module.calls[0])[0])
    assert graphs[0] is graphs[1]


@pytest.mark.parametrize(
    "inputs", ["x: f32[2 * N + 1, 3]", "x: f32[B * N, 3]", "x: f32[B * N, B]", "x: f32[B + N, 3]"]
)
def test_axes_that_are_no_extent_by_themselves(tmp_path, inputs):
    operator = Operator(tmp_path, inputs, "x.sum(0) + x").build()
    operator.agrees({"B": 3, "N": 5}, {"B": 0, "N": 0})


def test_an_extent_that_no_axis_can_give_is_refused(tmp_path):
    operator = Operator(tmp_path, "x: f32[2 * N]", "x + 1").build()
    with pytest.raises(ValueError, match="must have shape"):
        operator.module.op_wrapper(zeros(5))


def test_any_number_of_axes_may_stand_for_a_folded_one(tmp_path):
    body = "x * gain + y, (x * y).sum(-1), gain"
    operator = Operator(tmp_path, "x: f32[B, N], y: f32[B, N], gain: f32[N]", body)
    operator.build(folded_axis="B")
    for leading in [(), (3,), (2, 3), (2, 0, 4)]:
        x = np.random.default_rng(0).normal(size=(5, *leading[::-1])).astype("f4").T
        operator.agrees({"B": 1, "N": 5}, x=x, y=x + 1)
    with pytest.raises(ValueError, match=r"y must start with axes \[2, 3\]"):
        operator.module.op_wrapper(zeros(2, 3, 5), zeros(3, 2, 5), zeros(5))


def with_variants(operators):
    first, *others = (phase_of(operator.trace()) for operator in operators)
    phase = replace(first, variants=tuple(others))
    for operator in operators:
        operator.build(phase).agrees({"B": 3, "N": 5})
    return operators[0].source


def test_one_kernel_serves_every_float_type(tmp_path):
    body = """
    y = (x.astype(np.float32) * 0.3).astype(x.dtype)
    return y, np.maximum(y, x.dtype.type(0.123456))
    """
    source = with_variants([Operator(tmp_path, f"x: {t}[B, N]", body) for t in ("f32", "f16")])
    assert source.count("_kernel_impl") == 2
    assert "pypto.DT_FP16" not in source


def test_variants_whose_math_differs_get_loops_of_their_own(tmp_path):
    body = "x.astype(np.float16).astype(np.float32).sum(1), x.max(0)"
    kinds = "f16", "f32", "i32", "bf16"
    source = with_variants([Operator(tmp_path, f"x: {t}[B, N]", body) for t in kinds])
    assert source.count("@pypto.frontend.jit") == 1
    assert source.count("@pypto.frontend.function") > 1


def test_variants_may_differ_in_a_fixed_argument(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", "np.tril(x) if causal else x * 2", causal=False)
    first, second = (
        phase_of(trace_golden(operator.golden, operator.tensors, {"causal": flag}, operator.axes))
        for flag in (False, True)
    )
    operator.build(replace(first, variants=(second,)))
    operator.agrees({"B": 3, "N": 5}).agrees({"B": 3, "N": 5}, causal=True)


@pytest.mark.parametrize("order", [1, -1])
def test_an_optional_tensor(tmp_path, order):
    operator = Operator(tmp_path, "x: f32[B, N], bias: f32[N]", "x if bias is None else x + bias")
    without = trace_golden(
        operator.golden, {"x": operator.tensors["x"]}, {"bias": None}, operator.axes
    )
    first, second = [phase_of(operator.trace()), phase_of(without)][::order]
    operator.build(replace(first, variants=(second,)))
    operator.agrees({"B": 3, "N": 5}).agrees({"B": 3, "N": 5}, bias=None)


def test_variants_of_different_shapes_are_refused(tmp_path):
    first, second = (
        phase_of(Operator(tmp_path, x, "x + 1").trace()) for x in ("x: f32[N]", "x: f32[N, 2]")
    )
    with pytest.raises(FeError, match="one kernel has one signature"):
        generate(replace(first, variants=(second,)))
