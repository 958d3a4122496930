"""A wrapper gives the golden's result, or refuses what the trace did not hold for."""

import numpy as np
import pytest
from printing.kit import load, phase_of
from tracing.golden_kit import Case

import pypto
from orchestrator.printing import generate
from support.designs import pypto as command

torch = pytest.importorskip("torch")
FLOATS = np.arange(1, 17, dtype=np.float32).reshape(4, 4)


@pytest.fixture
def operator(tmp_path):
    """Gives a function that calls the wrapper, and checks its result against the golden's."""

    def make(inputs, body, library="numpy", **scalars):
        case = Case(tmp_path, inputs, body, library, **scalars)
        wrapper = load(generate(phase_of(case.trace())).source, tmp_path).op_wrapper

        def call(*args, **kwargs):
            copies = [x.clone() if torch.is_tensor(x) else x.copy("K") for x in args]
            actual = np.asarray(wrapper(*args, **kwargs))
            expected = np.asarray(case.golden.function(*copies, **kwargs))
            assert actual.dtype.kind == expected.dtype.kind
            np.testing.assert_allclose(actual, expected, rtol=1e-6)

        call.wrapper = wrapper
        return call

    return make


def tensor(array, library):
    return torch.from_numpy(array.copy()) if library == "torch" else array.copy()


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize(
    ("dtype", "body", "traced", "accepted", "refused"),
    [
        ("f32", "x // s if isinstance(s, int) else x / s", 2.0, [3.5], [2, np.float32(2)]),
        ("f32", "x // s if isinstance(s, int) else x / s", 2, [], [2.0, np.int64(2)]),
        ("f32", "x + s if type(s) is float else x - s", 2.0, [3.0], [2, np.float64(2)]),
        ("f32", "x + s if s.__class__ is int else x - s", 2, [3], [2.0, True]),
        ("f32", "x * s if isinstance(s, (int, float)) else x", 2.0, [3, 0.5], [np.float32(2)]),
        ("f32", "x + s if isinstance(2**s, int) else x - s", 2, [2], [-1]),
        ("f32", "match s:\n case int(): return x + 1\nreturn x - 1", 2, [2], [2.0]),
        ("f32", "x if s is None else x * s", 2.0, [3, np.float32(3)], [None, "2", 1j]),
        ("f32", "x * s", True, [np.True_], [2]),
        ("i8", "x * s", 2.0, [100.0], [100]),
        ("i8", "x * (s / 2)", 2.0, [100, 100.0], [None]),
        ("i8", "x * s", 100, [100], [100.0]),
    ],
)
def test_a_scalar_of_another_type(operator, library, dtype, body, traced, accepted, refused):
    call = operator(f"x: {dtype}[4, 4]", body, library, s=traced)
    x = tensor(FLOATS.astype(np.int8 if dtype == "i8" else np.float32), library)
    for value in (traced, *accepted):
        call(x, s=value)
    for value in refused:
        with pytest.raises(ValueError, match=r"s must be a Python|built for s="):
            call.wrapper(x, s=value)


@pytest.mark.parametrize(
    ("library", "body"),
    [
        ("torch", "x + 1 if x.is_contiguous() else x - 1"),
        ("torch", "x + 1 if (x * 2).stride(1) == 1 else x - 1"),
        ("torch", "x + 1 if x.contiguous() is x else x - 1"),
        ("torch", "x.contiguous().add_(1)\nreturn x * 2"),
        ("torch", "y = x * 2\ny.reshape(-1)[0] = 0\nreturn y"),
        ("numpy", "y = x * 2\ny.reshape(-1)[0] = 0\nreturn y"),
        ("numpy", "y = np.ascontiguousarray(x)\ny += 1\nreturn x * 2"),
        ("numpy", "flat = x.ravel()\nx += 1\nreturn flat * 2"),
    ],
)
def test_a_golden_that_depends_on_the_layout(operator, library, body):
    call = operator("x: f32[4, 4]", body, library)
    call(tensor(FLOATS, library))
    with pytest.raises(ValueError, match="layout of x, so it must be contiguous"):
        call.wrapper(tensor(FLOATS, library).T)


def test_flags_and_identity_are_checked_only_where_the_golden_asks(operator):
    x, y = tensor(FLOATS, "torch"), tensor(FLOATS, "torch")
    body = """
    if not x.is_contiguous():
        x = x.contiguous()
    z = (x * (y if y.is_contiguous() else y.contiguous())).reshape(-1)
    z += 1
    return z
    """
    operator("x: f32[4, 4], y: f32[4, 4]", body, "torch")(x.T, x.T)
    call = operator("x: f32[4, 4], y: f32[4, 4]", "x - y if x.requires_grad else x + y", "torch")
    call(x, x)
    with pytest.raises(ValueError, match="whether x requires a gradient"):
        call.wrapper(x.clone().requires_grad_(), y)
    for test in ("x is y", "id(x) == id(y)"):
        call = operator("x: f32[4, 4], y: f32[4, 4]", f"x if {test} else x + y")
        call(FLOATS, FLOATS.copy())
        with pytest.raises(ValueError, match="no other argument may be the same"):
            call.wrapper(FLOATS, FLOATS)


def test_a_golden_that_asks_for_an_address_is_refused(operator):
    with pytest.raises(pypto.error.FeError, match="`storage_offset`, which tells where"):
        operator("x: f32[4, 4]", "x + x.storage_offset()", "torch")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_arrays_that_are_more_than_their_elements(operator):
    call = operator("x: f32[4, 4]", "(x * x).sum(0)")
    for array in (np.ma.masked_less(FLOATS, 5), np.matrix(FLOATS)):
        with pytest.raises(ValueError, match="no subclass"):
            call.wrapper(array)
    call = operator("x: f32[4, 4]", "x * 2", "torch")
    call(torch._neg_view(tensor(FLOATS, "torch")))
    with pytest.raises(ValueError, match="must be dense"):
        call.wrapper(tensor(FLOATS, "torch").to_sparse())


def test_a_kernel_refuses_a_masked_array():
    @pypto.jit
    def copy(x: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = x

    with pytest.raises(pypto.error.FeError, match="x is a masked array"):
        copy.get_graph(np.ma.masked_less(FLOATS, 5), FLOATS.copy())


@pytest.mark.parametrize(
    ("body", "length"), [("(np.arange(len(x)) * 7).max()", 2**28 + 1), ("x.argmax()", 2**31)]
)
def test_an_axis_too_long_for_int32_positions(tmp_path, body, length):
    computation = Case(tmp_path, "x: i8[N]", body).trace()
    module = load(generate(phase_of(computation)).source, tmp_path)
    module.op_kernel_npu = lambda *_: pytest.fail("the kernel was launched")
    with pytest.raises(ValueError, match=f"built for .*{length - 1}"):
        module.op_wrapper(np.zeros(length, np.int8))  # its pages are never touched


def test_an_export_refuses_the_same(tmp_path):
    from pypto.exported import register_torch_op

    (tmp_path / "picky_golden.py").write_text(
        "import torch\n"
        "def picky_golden(x, s=2.0):\n"
        "    return x / s if x.is_contiguous() and isinstance(s, float) else x // s\n"
    )
    command("new", "picky_golden.py", "--input", "x=float32[4,4]", cwd=tmp_path)
    command("export", "designs/picky", "--out", "exported", cwd=tmp_path)
    picky, x = register_torch_op(tmp_path / "exported", "assumptions"), tensor(FLOATS, "torch")
    assert torch.equal(picky(x, 4.0), x / 4) and torch.equal(picky(x), x / 2)
    with pytest.raises(ValueError, match="must be contiguous"):
        picky(x.T, 4.0)
    with pytest.raises(pypto.error.FeError, match="s must be of type float"):
        picky(x, 4)
