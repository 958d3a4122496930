"""Each rule, on a clean file with one mistake put in."""

# One row of a table to a line.
# ruff: noqa: E501

import pytest

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.lint import lint_file
from orchestrator.building.lint.context import Context
from orchestrator.building.lint.rules import RULES
from orchestrator.workflow.explanations import explain

IMPLEMENTATION = """\
import torch

import pypto

ROWS = 8


def pypto_square(block):
    pypto.set_vec_tile_shapes(ROWS, 64)
    squared = pypto.mul(block, block)
    return squared


def pypto_halve(squared):
    pypto.set_vec_tile_shapes(ROWS, 2 * 32)
    return pypto.mul(squared, 0.5)


@pypto.frontend.jit
def op_kernel_npu(
    x: pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_BF16),
    out: pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_BF16),
):
    n = x.shape[0]
    for i in pypto.loop(pypto.ceildiv(n, ROWS)):
        valid = (n - i * ROWS).min(ROWS)
        block = pypto.view(x, [ROWS, 64], [i * ROWS, 0], valid_shape=[valid, 64])
        pypto.assemble(pypto_halve(pypto_square(block)), [i * ROWS, 0], out)


def op_wrapper(x, scale=1.0):
    rows = x.shape[0] * 1
    out = torch.empty((rows, 64), dtype=x.dtype, device=x.device)
    op_kernel_npu(x.contiguous(), out)
    return out
"""
GOLDEN = """\
import torch


def op_golden(x, scale=1.0):
    return torch.square(x) / 2
"""
TEST = """\
import torch
from numpy.testing import assert_allclose
from op_golden import op_golden
from op_impl import op_wrapper


def check(rows):
    torch.manual_seed(0)
    x = torch.randn(rows, 64, dtype=torch.bfloat16)
    assert_allclose(op_wrapper(x), op_golden(x), atol=1e-4, rtol=2**-7)


def test_op_l0():
    check(3)


def test_op_l1():
    check(4096)
"""
KINDS = ["race", "out_of_bounds", "misaligned", "uninitialized", "deadlock", "flag", "bad_argument"]
FILES = {"op_impl.py": IMPLEMENTATION, "op_golden.py": GOLDEN, "test_op.py": TEST}
CONTEXT = Context(
    wrapper="op_wrapper",
    parameters=[["x"], ["scale"]],
    scalars=["scale"],
    required=1,
    outputs=1,
    only_moves_data=False,
    dynamic_axes=["N"],
    boundaries=["squared"],
    dtypes=["bfloat16"],
    tolerances=[(1e-4, 0.0078125)],
    p0_sizes=[{"N": 4096}],
)
LAUNCH = "    op_kernel_npu(x.contiguous(), out)"
WRITE = "pypto.assemble(pypto_halve(pypto_square(block)), [i * ROWS, 0], out)"
LOOP = "pypto.loop(pypto.ceildiv(n, ROWS))"
EXTENT = "    n = x.shape[0]"

# The rule, its line, the file, and the change.
MISTAKES = [
    ("OL01", 19, "op_impl.py", "@pypto.frontend.jit", "@pypto.jit"),
    ("OL01", 1, "op_impl.py", "@pypto.frontend.jit", ""),
    ("OL02", 28, "op_impl.py", WRITE, "out = pypto_halve(block)"),
    ("OL03", 29, "op_impl.py", WRITE, f"{WRITE}\n    return out"),
    ("OL04", 20, "op_impl.py", "pypto.set_vec_tile_shapes", "print"),
    ("OL05", 21, "op_impl.py", "x: pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_BF16)", "x"),
    ("OL06", 26, "op_impl.py", "(n - i * ROWS).min(ROWS)", "min(n - i * ROWS, ROWS)"),
    ("OL07", 4, "op_impl.py", "import pypto\n", "import pypto\nfrom pypto import mul\n"),
    ("OL07", 4, "op_impl.py", "import pypto\n", "import pypto\nimport pypto as pt\n"),
    ("OL08", 1, "op_impl.py", "op_wrapper", "op"),
    ("OL16", 1, "op_impl.py", "import torch", "from op_golden import op_golden"),
    ("OL25", 21, "op_impl.py", "x: pypto.Tensor([pypto.DYNAMIC, 64], pypto.DT_BF16)", "x: pypto.Tensor()"),
    ("OL26", 22, "op_impl.py", "    out: pypto", "    k: int, out: pypto"),
    ("OL28", 28, "op_impl.py", "pypto_square(block))", "pypto.sigmoid(block))"),
    ("OL31", 20, "op_impl.py", "pypto.DYNAMIC", "128"),
    ("OL33", 31, "op_impl.py", "scale=1.0", "scale"),
    ("OL37", 20, "op_impl.py", "squared", "t"),
    ("OL41", 5, "op_impl.py", "ROWS = 8", "op_impl.py:3: OL07 [S0] no plain import"),
    ("OL43", 20, "op_impl.py", LOOP, "pypto.loop(4)"),
    ("OL45", 35, "op_impl.py", LAUNCH, "    for row in range(rows):\n        op_kernel_npu(x[row], out[row])"),
    ("OL45", 34, "op_impl.py", LAUNCH, "    [op_kernel_npu(a, b) for a, b in zip(x, out)]"),
    ("OL46", 24, "op_impl.py", EXTENT, f"    for _ in pypto.loop(1):\n    {EXTENT}"),
    ("OL47", 14, "op_impl.py", "pypto.set_vec_tile_shapes(ROWS, 2 * 32)", "pass"),
    ("OL48", 9, "op_impl.py", "(ROWS, 64)", "(block.shape[0], 64)"),
    ("OL48", 9, "op_impl.py", "vec_tile_shapes(ROWS, 64)", "cube_tile_shapes([16, 16], [48, 64], [16, 16])"),
    ("OL49", 24, "op_impl.py", EXTENT, "    for n in pypto.loop(x.shape[0], unroll_list=[2]):\n        [j for j in pypto.loop(n)]"),
    ("OL50", 31, "op_impl.py", "(x, scale=1.0)", "(scale, x)"),
    ("OL51", 28, "op_impl.py", WRITE, "pypto.assemble(block, [i * ROWS, 0], out)"),
    ("OL51", 20, "op_impl.py", WRITE, "pypto_halve(block)"),
    ("OL52", 27, "op_impl.py", "[valid, 64]", "[valid]"),
    ("OL55", 10, "op_impl.py", "pypto.mul(block", "pypto.empty(block"),
    ("OL56", 25, "op_impl.py", LOOP, "pypto.loop(n, unroll_list=[4, 2, 1])"),
    ("OL57", 25, "op_impl.py", f"for i in {LOOP}", "while n"),
    ("OL57", 10, "op_impl.py", "pypto.mul(block, block)", "[pypto.exp(b) for b in block]"),
    ("OL58", 33, "op_impl.py", "torch.empty(", "pypto.zeros("),
    ("OL58", 33, "op_impl.py", ", device=x.device", ""),
    ("OL60", 31, "op_impl.py", LAUNCH, ""),
    ("OL61", 28, "op_impl.py", "pypto_square(block))", "pypto.cast(block, pypto.DT_FP16))"),
    ("OL61", 16, "op_impl.py", "(squared, 0.5)", "(0.5, squared)"),
    ("OL62", 35, "op_impl.py", "return out\n", "return out * scale\n"),
    ("OL62", 34, "op_impl.py", "x.contiguous()", "torch.exp(x)"),
    ("OL62", 34, "op_impl.py", "x.contiguous()", "x.float().sum(0)"),
    ("OL11", 1, "op_golden.py", "import torch", "import no_such_module"),
    ("OL15", 1, "op_golden.py", "import torch", "import pypto"),
    ("OL15", 5, "op_golden.py", "square(x)", "square(x.T)"),
    ("OL15", 5, "op_golden.py", "square(x)", "square(x.t())"),
    ("OL17", 8, "test_op.py", "def check", "@pypto.frontend.jit\ndef check"),
    ("OL18", 1, "test_op.py", "from op_golden import op_golden", ""),
    ("OL19", 1, "test_op.py", "    assert_allclose(", "    print("),
    ("OL20", 9, "test_op.py", "bfloat16)", "bfloat16).npu()"),
    ("OL21", 1, "test_op.py", "_l1", "_big"),
    ("OL22", 1, "test_op.py", "torch.manual_seed(0)", ""),
    ("OL30", 1, "test_op.py", "bfloat16", "float16"),
    ("OL32", 1, "test_op.py", "1e-4", "0.1"),
    ("OL34", 1, "test_op.py", "4096", "40"),
    ("OL42", 8, "test_op.py", "torch.manual_seed(0)", "run_mode = 'sim'"),
]  # fmt: skip


def lint(folder, name, text, context=CONTEXT):
    (folder / name).write_text(text)
    return [(finding.rule, finding.line) for finding in lint_file(folder / name, context)]


@pytest.mark.parametrize("context", [CONTEXT, None])
@pytest.mark.parametrize("name", FILES)
def test_clean_file(tmp_path, name, context):
    assert lint(tmp_path, name, FILES[name], context) == []


@pytest.mark.parametrize(("rule", "line", "name", "old", "new"), MISTAKES)
def test_mistake(tmp_path, rule, line, name, old, new):
    assert old in FILES[name]
    assert (rule, line) in lint(tmp_path, name, FILES[name].replace(old, new))


def test_reminders_where_the_design_is_unknown(tmp_path):
    fixed = IMPLEMENTATION.replace("pypto.DYNAMIC", "128").replace(LOOP, "range(16)")
    assert lint(tmp_path, "op_impl.py", fixed, None) == [("OL23", 20), ("OL29", 20)]


def test_module_suffix_must_be_cumulative(tmp_path):
    assert lint(tmp_path, "op_module12_impl.py", IMPLEMENTATION, None) == []
    assert lint(tmp_path, "op_module2_impl.py", IMPLEMENTATION, None) == [("OL50", 1)]


def test_missing_dtype_only_warns(tmp_path):
    (tmp_path / "op_impl.py").write_text(IMPLEMENTATION.replace(", pypto.DT_BF16", ""))
    assert {(f.rule, f.blocks) for f in lint_file(tmp_path / "op_impl.py")} == {("OL25", False)}


def test_every_checked_rule_is_tested():
    checked = {code for code, rule in RULES.items() if rule.is_checked}
    assert checked == {mistake[0] for mistake in MISTAKES} | {"OL23", "OL29"}


def test_every_code_is_explained():
    codes = [*(f"OL{n:02}" for n in range(1, 63)), *(problem.value for problem in Problem), *KINDS]
    assert [explain(code).code for code in codes] == codes
    assert "32 bytes" in explain("ErrCode: FC1001").meaning
    assert "matmul" in explain("fc5abc").kind
    assert explain("rule3").code == Problem.WIRING.value
    with pytest.raises(DesignError, match="no known code"):
        explain("XYZ")
