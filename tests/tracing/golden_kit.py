"""Writes goldens from a few lines, traces them and compares the trace with the native run."""

import itertools
import re
import textwrap

import ml_dtypes
import numpy as np

from orchestrator.design.goldens.golden import load_golden
from orchestrator.design.goldens.native import run_golden
from pypto.graph import scalars
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I32, I64, U8
from pypto.graph.scalars import Var
from pypto.tracing.computation import TensorType
from pypto.tracing.entry import trace_golden
from pypto.tracing.evaluation import evaluate_computation, guards_hold

DTYPES = {
    "f32": F32,
    "f16": F16,
    "bf16": BF16,
    "i8": I8,
    "u8": U8,
    "i32": I32,
    "i64": I64,
    "bool": BOOL,
}
HEADERS = {
    "numpy": "import math\nimport ml_dtypes\nimport numpy as np\n",
    "torch": "import math\nimport torch\nimport torch.nn.functional as F\n",
}
FIRST_LINE = 5
"""Where the body of a golden starts in its file."""

_RELATIVE_ERROR = {np.dtype(np.float16): 4e-3, np.dtype(ml_dtypes.bfloat16): 3e-2}
_serials = itertools.count()


class Case:
    """`inputs` reads like `x: f32[B, 8], ids: i32[B]`; `scalars` become default arguments."""

    def __init__(self, folder, inputs, body, library="numpy", footer="", **scalars):
        self.axes = {name: Var(name, 1) for name in sorted(set(re.findall(r"[A-Z]", inputs)))}
        self.tensors = {
            name: TensorType(tuple(eval(shape, {}, self.axes)), DTYPES[dtype])
            for name, dtype, shape in re.findall(r"(\w+): (\w+)(\[.*?\])", inputs)
        }
        parameters = [*self.tensors, *(f"{name}={value!r}" for name, value in scalars.items())]
        body = textwrap.dedent(body).strip()
        body = body if "return " in body else f"return {body}"
        self.path = folder / f"case{next(_serials)}_golden.py"
        self.path.write_text(
            f"{HEADERS[library]}def op_golden({', '.join(parameters)}):\n"
            f"{textwrap.indent(body, '    ')}\n{textwrap.dedent(footer)}"
        )
        self.golden = load_golden(self.path, "op")

    def trace(self, **options):
        return trace_golden(self.golden, self.tensors, {}, self.axes, **options)

    def arguments(self, sizes, seed=0):
        """Floats are normal. Integers lie in [0, 4), so they can index; 8-bit ones are anything."""
        rng = np.random.default_rng(seed)
        extents = {self.axes[name]: size for name, size in sizes.items() if name in self.axes}
        arrays = {}
        for name, kind in self.tensors.items():
            shape = [scalars.evaluate(extent, extents) for extent in kind.shape]
            top = 2 if kind.dtype is BOOL else 256 if kind.dtype.size == 1 else 4
            data = rng.normal(size=shape) if kind.dtype.is_float else rng.integers(0, top, shape)
            arrays[name] = np.asarray(data).astype(kind.dtype.numpy)
        return arrays

    def check(self, *calls):
        """Each call gives sizes for the axes and values for scalars. The trace is made once."""
        computation = self.trace()
        for call in calls or ({"B": 4, "N": 6, "M": 5}, {"B": 5, "N": 11, "M": 5}):
            given = {name: value for name, value in call.items() if not name.isupper()}
            arguments = self.arguments(call) | given
            assert guards_hold(computation, arguments)
            values = evaluate_computation(computation, arguments)
            expected = run_golden(self.golden, arguments).outputs
            for output, reference in zip(computation.outputs, expected, strict=True):
                assert_matches(values[output], reference)
        return computation


def assert_matches(actual, expected):
    assert actual.shape == expected.shape
    assert actual.dtype == (np.float32 if expected.dtype == np.float64 else expected.dtype)
    if expected.dtype.kind in "iub":
        np.testing.assert_array_equal(actual, expected)
        return
    error = _RELATIVE_ERROR.get(expected.dtype, 2e-5)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, rtol=error, atol=error * min(scale, 4))


def op_names(computation):
    return [value.op.name for value in computation.values if value.inputs]
