"""Golden files as people keep them, and goldens made of formulas."""

import subprocess
import sys

import numpy as np
import pytest

from orchestrator.design.goldens.formulas import Formula, formula_golden
from orchestrator.design.goldens.golden import load_golden
from orchestrator.design.goldens.native import run_golden
from pypto.error import FeError
from pypto.graph.dtypes import F32
from pypto.source import Location
from pypto.tracing.computation import TensorType
from pypto.tracing.entry import trace_golden
from pypto.tracing.evaluation import evaluate_computation

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def write(path, text, **options):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, **options)
    return path


def traced_outputs(golden, **scalars):
    computation = trace_golden(golden, {"x": TensorType((2, 3), F32)}, scalars, {})
    values = evaluate_computation(computation, {"x": X, **scalars})
    return [values[output] for output in computation.outputs]


@pytest.mark.parametrize(
    ("names", "op", "expected"),
    [
        (["relu_golden", "relu_grad_golden"], "ReLU", "relu_golden"),
        (["helper", "gen_golden"], "relu", "gen_golden"),
        (["helper", "rms_norm"], "RMSNorm", "rms_norm"),
        (["forward", "main", "_validate"], None, "forward"),
    ],
)
def test_entry_point(tmp_path, names, op, expected):
    path = write(tmp_path / "g.py", "".join(f"def {name}(x): return x\n" for name in names))
    assert load_golden(path, op).name == expected


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("def a_golden(x): ...\ndef b_golden(x): ...\n", 1, "any of a_golden, b_golden"),
        ("x = 1\n", 1, "There is none"),
        ("\ndef op_golden(x:\n", 2, "SyntaxError"),
        ("\n\nimport not_installed\n", 3, "not_installed"),
        ("import sys\nsys.exit()\n", 2, "exits"),
    ],
)
def test_bad_files(tmp_path, text, line, cause):
    path = write(tmp_path / "g.py", text)
    with pytest.raises(FeError, match=cause) as caught:
        load_golden(path, "op")
    assert caught.value.location == Location(str(path), line)


def test_bom_crlf_prints_and_a_main_block(tmp_path, capsys):
    text = "# 中文\nprint(1)\ndef op_golden(x):\n    return -x\n"
    text += 'if __name__ == "__main__":\n    1 / 0\n'
    golden = load_golden(write(tmp_path / "g.py", text, encoding="utf-8-sig", newline="\r\n"))
    np.testing.assert_array_equal(traced_outputs(golden), [-X])
    assert not capsys.readouterr().out


def test_other_encodings(tmp_path):
    text = "# 中文\ndef op_golden(x): return x\n"
    for encoding in ("gbk", "utf-16"):
        with pytest.raises(FeError, match="not in UTF-8"):
            load_golden(write(tmp_path / "g.py", text, encoding=encoding))
    declared = load_golden(write(tmp_path / "g.py", f"# coding: gbk\n{text}", encoding="gbk"))
    assert declared.source == f"# coding: utf-8\n{text}"


@pytest.mark.parametrize(
    ("text", "library"),
    [
        ("import torch\ndef op_golden(x): return x", "torch"),
        ("from torch.nn.functional import silu\ndef op_golden(x): return silu(x)", "torch"),
        ("def op_golden(x):\n    import torch\n    return x", "torch"),
        ("import torch\ndef op_golden(x: 'np.ndarray'): return x", "numpy"),
        ("def op_golden(x): return x\ndef _validate():\n    import torch", "numpy"),
    ],
)
def test_library(tmp_path, text, library):
    pytest.importorskip("torch")
    assert load_golden(write(tmp_path / "g.py", text)).library == library


def test_a_numpy_golden_never_imports_torch(tmp_path):
    path = write(tmp_path / "g.py", "def op_golden(x): return x.sum(0)")
    script = """
import sys, numpy
from pypto.tracing.computation import TensorType
from orchestrator.design.goldens.golden import load_golden
from orchestrator.design.goldens.native import run_golden
from pypto.tracing.entry import trace_golden
from pypto.graph.dtypes import F32
golden = load_golden(sys.argv[1])
trace_golden(golden, {"x": TensorType((2, 3), F32)}, {}, {})
run_golden(golden, {"x": numpy.ones((2, 3), "f4")}, exact=True)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_each_golden_has_its_own_helpers(tmp_path):
    goldens = []
    for factor in (2, 3):
        folder = tmp_path / str(factor)
        helper = f"import numpy as np\ndef scale(x): return x * np.full(len(x[0]), {factor})\n"
        write(folder / "ref_impl.py", helper)
        text = "from ref_impl import scale\nfrom op_impl import op_wrapper\n"
        goldens.append(load_golden(write(folder / "g.py", text + "def g(x): return scale(x)")))
    for factor, golden in zip((2, 3), goldens, strict=True):
        assert golden.helpers == (tmp_path / str(factor) / "ref_impl.py",)
        np.testing.assert_array_equal(traced_outputs(golden), [X * factor])
    assert "ref_impl" not in sys.modules


def test_dataclasses_and_match_statements_still_work(tmp_path):
    text = """from __future__ import annotations
import dataclasses, enum, typing
class Mode(enum.Enum):
    dtype = 1
@dataclasses.dataclass(frozen=True)
class Config:
    shared: typing.ClassVar[int] = 1
    gain: float = 2.0
def op_golden(x, config=Config()):
    match Mode.dtype:
        case Mode.dtype:
            return x * config.gain * len(dataclasses.fields(config))
"""
    np.testing.assert_array_equal(
        traced_outputs(load_golden(write(tmp_path / "g.py", text))), [X * 2]
    )


@pytest.mark.parametrize(
    ("made", "names"),
    [("[x], {'k': 3}", ["default"]), ("[(n, (x, 3), {}) for n in 'ab']", ["a", "b"])],
)
def test_make_inputs(tmp_path, made, names):
    text = "import numpy as np\ndef op_golden(x, k=1): return x\n"
    text += f"def _make_inputs(device):\n    x = np.random.rand(2)\n    return {made}\n"
    golden = load_golden(write(tmp_path / "g.py", text))
    cases = golden.make_inputs()
    assert [case.name for case in cases] == names and cases[0].arguments["k"] == 3
    np.testing.assert_array_equal(cases[0].arguments["x"], golden.make_inputs()[0].arguments["x"])


def formulas(first, second="t = t + x"):
    steps = [
        Formula(1, first, {"x": None, "gain": None}, ["t"], Location("m.yaml", 10)),
        Formula(2, second, {"t": 1, "x": None}, ["t"], Location("m.yaml", 20)),
    ]
    return formula_golden("op", ["x", "gain"], steps, [(2, "t"), (1, "t")], {"gain": 2.0})


def test_formulas_trace_run_and_print_alike(tmp_path):
    golden = formulas("x *= gain\nt = np.square(x)")
    expected = [(X * 3) ** 2 + X, (X * 3) ** 2]
    printed = load_golden(write(tmp_path / "op_golden.py", golden.source))
    run = run_golden(golden, {"x": X, "gain": 3.0}, variables=["1:t"])
    for outputs in (run.outputs, traced_outputs(golden, gain=3.0), printed.function(X, 3.0)):
        np.testing.assert_array_equal(outputs, expected)
    np.testing.assert_array_equal(run.variables["1:t"], expected[1:])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("u = x\nt = exp(u)", 11, "exp is neither"),
        ("t = Σ x", 10, "write NumPy assignments"),
        ("u = x", 10, "nothing is assigned to the output t"),
        ("u = x\nimport os", 11, "only assignments"),
        ("u = x\n\nt = np.fft.fft(u)", 12, "np.fft is not supported"),
    ],
)
def test_a_bad_formula_is_an_error_at_its_line_in_the_yaml(text, line, cause):
    with pytest.raises(FeError, match=cause) as caught:
        traced_outputs(formulas(text))
    assert caught.value.location == Location("m.yaml", line)
