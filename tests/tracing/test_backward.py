"""Backward designs. Our own differentiation is held against torch's autograd."""

import subprocess
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pytest
from tracing.golden_kit import Case

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.goldens.native import run_golden
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.export.export import require_same_golden
from orchestrator.workflow.scaffold.backward import backward_draft
from orchestrator.workflow.scaffold.request import Input, Request
from orchestrator.workflow.scaffold.saving import save
from pypto.error import FeError
from pypto.exported import register_torch_op
from pypto.graph import ops
from pypto.tracing.evaluation import evaluate_computation
from pypto.tracing.gradients.pointwise import PARTIALS

torch = pytest.importorskip("torch")
SIZES = {"B": 3, "N": 7}


def backward(case, folder):
    inputs = {name: Input(tuple(map(str, x.shape)), (x.dtype,)) for name, x in case.tensors.items()}
    request = Request(case.path, "op", inputs, [{x: SIZES[x] for x in case.axes}] * bool(case.axes))
    save(backward_draft(replace(request, is_backward=True)).files, folder / "design")
    return understand(read_design_set(folder / "design"))


def arguments_of(operator, case, **given):
    rng, arguments = np.random.default_rng(1), case.arguments(SIZES) | given
    for name in (x.name for x in operator.interface.tensors if x.name not in arguments):
        arguments[name] = np.asarray(rng.normal(size=operator.interface.shape(name, SIZES)), "f4")
    return arguments


def check(case, folder, **given):
    """The reference is autograd for torch, and has passed finite differences for NumPy."""
    operator = backward(case, folder)
    computation, arguments = operator.variants[0].computation, arguments_of(operator, case, **given)
    values = evaluate_computation(computation, arguments)
    expected = run_golden(operator.golden, arguments).outputs
    for output, reference in zip(computation.outputs, expected, strict=True):
        assert np.isfinite(reference).all()
        np.testing.assert_allclose(values[output], reference, atol=2e-4, rtol=2e-4)
    return computation, expected


NUMPY = {
    "exponentials": "np.exp2(x) + np.expm1(y) * np.log1p(x * x) / np.log2(y * y + 2) + np.cbrt(x)",
    "erf": "np.vectorize(math.erf)(x) * np.vectorize(math.erfc)(y)",
    "roots": "np.sqrt(np.log10(x * x + 2)) + np.hypot(x, y) + (x * x + 1) ** y + y**-2",
    "circular": "np.sin(x) * np.cos(y) + np.tan(np.tanh(x)) + np.arctan2(x, y) + np.arctan(y)",
    "inverse": "np.arcsin(np.tanh(x) / 2) * np.arccos(np.tanh(y) / 2) + np.arctanh(np.sin(x) / 2)",
    "hyperbolic": "np.sinh(x) - np.cosh(y) * np.arcsinh(x) + np.arccosh(y * y + 2)",
    "kinks": "np.maximum(x, y) * np.clip(x, -1, 0.5) + np.where(x > y, -x, abs(y)) * np.floor(x)",
    "remainders": "x % (y * y + 1) + np.fmod(x, 0.7) * np.copysign(x, y), np.sign(x)",
    "reductions": "x.max(0) * y.min() + x.var(0), x.prod(1), np.linalg.norm(x * y, axis=1)",
    "scans": "x.cumsum(0) * y.cumprod(), np.maximum.accumulate(x, 1), np.sort(x, 1)",
    "products": "np.einsum('bi,j,cj->bci', x, y, x), x[None] @ x.T, x @ y",
    "layout": "np.concatenate([x[:, ::2], x[:, ::-1] * y, np.pad(x, ((0, 0), (1, 2)))[:, 2:]], 1)",
    "windows": "np.lib.stride_tricks.sliding_window_view(x * y, 3, 1) ** 2",
    "lookups": "y[ids] * np.take_along_axis(x, ids, 1)",
    "writes": "z = x * x\nz[:, 1:3] = y[:2]\nz[:, ids[0]] = x[:, :5]\n"
    "np.add.at(y, ids[0], z[0, :5])\nreturn z * y",
    "softmax": "w = np.exp(x * y - (x * y).max(1, keepdims=True))\n"
    "return w / w.sum(1, keepdims=True)",
    "a loop": "for row in range(len(x)):\n    y = np.tanh(y * x[row] + 1)\nreturn y",
}


@pytest.mark.parametrize("name", NUMPY)
def test_numpy_rules(tmp_path, name):
    check(Case(tmp_path, "x: f32[B, 6], y: f32[6], ids: i32[B, 5]", NUMPY[name]), tmp_path)


def test_a_wrong_rule_does_not_become_the_reference(tmp_path, monkeypatch):
    monkeypatch.setitem(PARTIALS, ops.tanh, (lambda g, y, x: g * (1 - y * y) * 1.02,))
    with pytest.raises(FeError, match="`x` is not that of the golden's finite differences"):
        check(Case(tmp_path, "x: f32[B, 6]", "np.tanh(x)"), tmp_path)


def test_zeros_ties_and_overflow(tmp_path):
    body = "x.prod(1), x.cumprod(1), x.max(), x * 100 / (1 + np.exp(x * -100))"
    case, x = Case(tmp_path, "x: f32[3, 3]", body), np.float32([[2, 0, 3], [0, 0, 3], [3, -2, 3]])
    operator = backward(case, tmp_path)
    arguments, leaf = arguments_of(operator, case, x=x), torch.tensor(x, requires_grad=True)
    outputs = leaf.prod(1), leaf.cumprod(1), leaf.max(), torch.nn.functional.silu(leaf * 100)
    (expected,) = torch.autograd.grad(
        outputs, leaf, [*map(torch.tensor, [*arguments.values()][1:])]
    )
    np.testing.assert_allclose(run_golden(operator.golden, arguments).outputs[0], expected, 1e-5)


LOOPS = {
    "carried": """
        for at in range(0, x.shape[0], 2):
            w = torch.tanh(w @ w + x[at : at + 2].sum(0))
        return w""",
    "ragged": """
        out, start = torch.zeros_like(x), 0
        for b in range(len(lengths)):
            end = start + int(lengths[b])
            if end == start:
                continue
            out[start:end] = torch.softmax(x[start:end] @ w, 0)
            start = end
        return out""",
    "nested, with a break": """
        for b in range(len(lengths)):
            if lengths[b] == 3:
                break
            for t in range(x.shape[0]):
                w = torch.sin(w * x[t])
        return w""",
}


@pytest.mark.parametrize("name", LOOPS)
def test_loops_of_the_kernel(tmp_path, name):
    case = Case(tmp_path, "x: f32[N, 4], w: f32[4, 4], lengths: i32[B]", LOOPS[name], "torch")
    computation, _ = check(case, tmp_path, lengths=np.int32([2, 0, 3]))
    assert ops.loop in {value.op for value in computation.values}


def test_autograd_keeps_its_own_meaning(tmp_path):
    function = """
    class Rounded(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, gradient: gradient * 3)
    """
    case = Case(
        tmp_path, "x: f32[B, 4], y: f32[4]", "Rounded.apply(x) * y.detach()", "torch", function
    )
    _, (of_x, of_y) = check(case, tmp_path)
    assert of_x.all() and not of_y.any()


@pytest.mark.parametrize(
    ("inputs", "body", "message"),
    [
        ("x: i32[4]", "x * 0.5", "takes no floating tensor"),
        ("x: f32[4]", "x.argmax()", "returns no floating tensor"),
        ("x: f32[4]", "x.round()", "every gradient would be 0"),
        ("x: f32[4]", "x += 1\nreturn None", "only writes to its arguments"),
        ("x: f32[4]", "x[x > 0]", "depends on the data"),
        ("x: f32[4]", "while x.sum() < 9:\n    x = x * x + 1\nreturn x", "a `while` loop"),
        (
            "x: f32[N]",
            "for t in range(len(x)):\n    x = x * x.detach()\nreturn x",
            "follow `detach`",
        ),
    ],
)
def test_refusals(tmp_path, inputs, body, message):
    with pytest.raises(FeError, match=message):
        backward(Case(tmp_path, inputs, body, "torch"), tmp_path)


ATTENTION = {
    "numpy": "s = q @ k.swapaxes(2, 3)\nw = np.exp(s - s.max(-1, keepdims=True))\n"
    "return w / w.sum(-1, keepdims=True) @ v",
    "torch": "F.scaled_dot_product_attention(q, k, v, is_causal=True)",
}


@pytest.mark.parametrize("library", ATTENTION)
def test_attention_stores_no_scores(tmp_path, library):
    inputs = ", ".join(f"{name}: f32[2, 2, N, 64]" for name in "qkv")
    operator = backward(Case(tmp_path, inputs, ATTENTION[library], library), tmp_path)
    source = generate(operator.phase(None)).source
    stored = " ".join(source.split()).split("pypto.tensor(")[1:]
    shapes = [line[: line.index("]")] for line in stored]
    assert any("N" in shape for shape in shapes) and all(shape.count("N") < 2 for shape in shapes)


def test_an_exported_op_gets_the_backward_that_was_built(tmp_path):
    def pypto(*arguments):
        command = [sys.executable, "-m", "pypto_cli", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    source = """
    import numpy as np

    def gate_golden(x, gain=2.0):
        return np.tanh(x * gain)
    """
    (tmp_path / "g.py").write_text(textwrap.dedent(source))
    for command in (
        ("new", "g.py", "--input", "x=float32[4,8]"),
        ("new", "designs/gate", "--backward"),
        ("build", "designs/gate_backward"),
        ("export", "designs/gate", "--out", "op"),
    ):
        assert (done := pypto(*command)).returncode == 0, done.stdout + done.stderr
    operator, x = register_torch_op(tmp_path / "op", "trained"), torch.randn(4, 8).requires_grad_()
    for options in ({}, {"gain": 0.5}):
        ours, theirs = operator(x, **options), torch.tanh(x * options.get("gain", 2.0))
        torch.testing.assert_close(
            *(torch.autograd.grad(y.square().sum(), x) for y in (ours, theirs))
        )

    golden = tmp_path / "designs/gate/gate_golden.py"
    golden.write_text(golden.read_text().replace("return", "return  "))
    designs = (read_design_set(tmp_path / "designs" / name) for name in ("gate", "gate_backward"))
    with pytest.raises(FeError, match="--no-backward"):
        require_same_golden(*map(understand, designs))
