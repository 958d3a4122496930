"""`pypto new`: what it writes must be understood as it was meant, and build."""

import json
import subprocess
import sys

import pytest
import yaml

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import from_flags
from orchestrator.workflow.scaffold.saving import save
from orchestrator.workflow.scaffold.task import from_task
from pypto.error import FeError
from pypto.graph.dtypes import BF16, F16, F32

NORM_PROJECT = '''import numpy as np


def norm_project_golden(x, w, eps=1e-6):
    """RMS norm | then a <b>projection</b>."""
    wide = x.astype(np.float32)
    rstd = 1 / np.sqrt((wide * wide).mean(-1, keepdims=True) + eps)
    unit = (wide * rstd).astype(x.dtype)
    logits = unit.astype(np.float32) @ w.astype(np.float32)
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True), rstd
'''
INPUTS = ["x=float16[B,64]", "w=float16[64,24]"]


def pypto(*arguments, cwd):
    command = [sys.executable, "-m", "pypto_cli", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def new(folder, source, inputs=(), sizes=(), scalars=(), ranges=(), name=None):
    (folder / "g.py").write_text(source)
    save(
        draft(from_flags(folder / "g.py", name, inputs, sizes, scalars, ranges)).files, folder / "d"
    )
    return understand(read_design_set(folder / "d"))


def boundaries(operator):
    return [list(module.outputs) for module in operator.modules]


def test_the_command_writes_a_set_that_builds(tmp_path):
    (tmp_path / "g.py").write_text(NORM_PROJECT)
    flags = ["--input", INPUTS[0], "--input", INPUTS[1], "--size", "B=5"]
    made = json.loads(pypto("new", "g.py", *flags, "--json", cwd=tmp_path).stdout)
    assert (tmp_path / made["folder"] / "norm_project_golden.py").read_text() == NORM_PROJECT
    built = pypto("build", made["folder"], "--json", cwd=tmp_path)
    assert built.returncode == 0, built.stdout + built.stderr

    spec = tmp_path / made["folder"] / "SPEC.md"
    assert r"\| then a \<b\>" in spec.read_text()
    spec.write_text("mine")
    again = pypto("new", "g.py", *flags, cwd=tmp_path)
    assert (again.returncode, spec.read_text()) == (2, "mine")


def test_modules_hold_one_heavy_step_each(tmp_path):
    operator = new(tmp_path, NORM_PROJECT, INPUTS, ["B=5", "B=130"])
    assert boundaries(operator) == [["unit", "rstd"], ["logits"], ["out"]]
    assert [example.sizes["B"] for example in operator.interface.examples][:2] == [5, 130]
    assert not operator.notes


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return np.exp(x) * 2", [["out"]]),
        ("return (x @ x).sum(0)", [["out"]]),
        ("x = x @ x\n    x = x + 1\n    y = x @ x\n    return y", [["x"], ["y"]]),
        ("x = x @ x\n    return x @ x, x, x", [["x_out", "x_out1"], ["out"]]),
        ("for _ in range(9):\n        x = x @ x\n    return x", None),
        ("y = x.sum(0)\n    return x, y", [["x_out", "y"]]),
    ],
)
def test_rebound_unnamed_and_repeated_values(tmp_path, body, expected):
    source = f"import numpy as np\ndef op_golden(x):\n    {body}\n"
    found = boundaries(new(tmp_path, source, ["x=f32[8,8]"]))
    assert found == expected if expected else len(found) == 1


@pytest.mark.parametrize(
    "text", ["x=float16[4,8]", "x: fp16 (4, 8)", "x=4x8:float16", "x=4,8:f16", "x＝float16［4，8］"]
)
def test_spellings_of_an_input(tmp_path, text):
    (tensor,) = from_flags(tmp_path, None, [text], [], [], []).inputs.values()
    assert (tensor.shape, tensor.dtypes) == (("4", "8"), (F16,))


def test_dtypes_scalars_ranges_and_helpers(tmp_path):
    (tmp_path / "maths.py").write_text("import numpy as np\ndef root(x): return np.sqrt(x)\n")
    source = "from maths import root\ndef forward(x, gain: float, y, mode='a'):\n"
    source += "    return (root(x.astype('float32')) * gain + y).astype(x.dtype)\n"
    inputs = ["y=float32[2*N]", "x=float16/bfloat16[B,2*N]"]
    operator = new(tmp_path, source, inputs, ["B=2,N=3"], ["gain=2"], ["x=0,9"], name="not")
    assert [variant.dtypes for variant in operator.variants] == [
        {"x": F16, "y": F32},
        {"x": BF16, "y": F32},
    ]
    assert str(operator.golden.signature) == "(x, gain=2.0, *, y, mode='a')"
    assert operator.documents.spec.value_ranges["x"].high == "9"
    assert operator.tolerance(operator.variants[1], "out", BF16).rtol == 2**-7


def test_the_input_maker_stands_in_for_flags(tmp_path):
    source = "import numpy as np\ndef op_golden(x, k=1.0): return x * k\ndef _make_inputs():\n"
    source += "    return [(n, [np.ones((n, 8), 'f4')], {'k': 3.0}) for n in (2, 9)]\n"
    computation = new(tmp_path, source).variants[0].computation
    assert str(computation.outputs[0].shape) == "(D0, 8)"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"inputs": ["x=float16[4,64]"]}, "needs `w`"),
        ({"inputs": INPUTS}, "--size B=64"),
        ({"inputs": INPUTS, "sizes": ["B=two"]}, "whole numbers"),
        ({"inputs": ["x=[4,64]"]}, "needs a dtype and a shape"),
        ({"inputs": ["x=float64[4,64]"]}, "the chip has no"),
        ({"inputs": ["x=float16[-2,64]"]}, "no extent"),
        ({"inputs": ["x=float16[-1,64]"]}, "--size DYN0=64"),
        ({"inputs": INPUTS, "sizes": ["B=2"], "scalars": ["epsilon=1"]}, "no `epsilon`"),
        ({"inputs": INPUTS, "sizes": ["B=2"], "ranges": ["x=3,1"]}, "LOW,HIGH"),
        ({"inputs": INPUTS, "sizes": ["B=2"], "name": "../up"}, "cannot name an operator"),
        ({"inputs": ["x=f16[4,64]", "w=f16[32,24]"]}, r"g\.py:9:(?s:.*)cannot multiply"),
    ],
)
def test_bad_flags_write_nothing(tmp_path, flags, cause):
    with pytest.raises(FeError, match=cause):
        new(tmp_path, NORM_PROJECT, **flags)
    assert not (tmp_path / "d").exists()


def test_a_case_of_a_task_folder(tmp_path):
    pytest.importorskip("torch")
    task = tmp_path / "pick"
    task.mkdir()
    (task / "golden.py").write_text(
        "import torch\n"
        "def pick(x, order, bias=None, dim=0, gain=1.0): return x.index_select(dim, order) * gain\n"
        "def get_input(x, order, bias=None, dim=0, **_): return [x, order % x.shape[dim], bias]\n"
    )
    proto = {
        "inputs": [{"name": name} for name in ("x", "order", "bias")],
        "attrs": [{"name": "gain", "type": "float"}],
    }
    case = {
        "case_id": 3,
        "input_shape": [[4, 8], [50], None],
        "dtype": ["float16", "int32"],
        "attrs": {"dim": 1, "gain": 2},
        "value_range": [[-1, 1], [0, 999]],
    }
    (task / "proto.yaml").write_text(yaml.safe_dump({"operator": proto}))
    (task / "cases.yaml").write_text(yaml.safe_dump({"cases": [case]}))
    save(draft(from_task(task, 3)).files, tmp_path / "d")
    golden = understand(read_design_set(tmp_path / "d")).golden
    assert f"{golden.name}{golden.signature}" == "pick_golden(x, order, bias=None, dim=1, gain=2.0)"
    assert golden.make_inputs()[0].arguments["order"].max() == 7
    with pytest.raises(FeError, match="has no case 5"):
        from_task(task, 5)
