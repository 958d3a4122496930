import json
import runpy
from pathlib import Path

import pytest

import pypto
from pypto.captures.archive import Captured, Estimate, read_round, write_round
from support.commands import cli

HEAD = """\
import numpy as np
import pypto

x = np.ones(64, np.float32)

@pypto.jit(runtime_options={"run_mode": pypto.RunMode.NPU})
def _double(x: pypto.Tensor(), out: pypto.Tensor()):
    out[:] = x * 2.0
"""
EVERY_KIND = (
    HEAD
    + """
@pypto.jit
def declared(x: pypto.Tensor([64], pypto.DT_FP16), out: pypto.Tensor([64], pypto.DT_FP16), by=3.0):
    out[:] = x + by

@pypto.jit
def idle(x: pypto.Tensor(), out: pypto.Tensor()):
    out[:] = x

def main():
    @pypto.jit
    def inner(x: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = pypto.exp(x)

    print("chatter")
    _double(x, x.copy())
    inner(x, x.copy())
    assert False, "wrong value"

if __name__ == "__main__":
    main()
"""
)
ESTIMATE = Estimate(
    platform="Ascend910B2",
    blocks=1,
    estimated_us=4.0,
    limit_us=2.0,
    gm_bytes_read=8,
    gm_bytes_written=8,
    workspace_bytes=0,
    bottleneck="",
)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def capture(text, *options, status=0, name="op.py"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return cli("capture", "--operator-file", name, *options, status=status)


def test_private_declared_and_inner_kernels_are_found_although_the_script_fails():
    report = capture(EVERY_KIND, "--json", "--round", "opt-round-0")
    kernels = {kernel["name"]: kernel for kernel in report["kernels"]}
    assert list(kernels) == ["_double", "declared", "inner_kernel"]
    assert [list(k["stats"]["calls"]["compute"]) for k in kernels.values()] == [
        ["Muls"],
        ["Adds"],
        ["Exp"],
    ]
    assert kernels["_double"]["estimate"]["gm_bytes_read"] == 256
    assert kernels["declared"]["estimate"] is None
    assert "wrong value" in report["notes"][0] and "launches idle" in report["notes"][1]
    stored = Path("opt-round-0/ir/ascendc_source.cpp").read_text()
    assert stored.startswith("// === _double ===\n") and "chatter" not in stored
    assert [k.model_dump() for k in read_round(Path("opt-round-0"))] == [
        {key: kernel[key] for key in ("name", "source", "estimate")} for kernel in kernels.values()
    ]
    assert not Path("__pycache__").exists()


def test_a_file_from_windows_prints_just_its_ascend_c_for_the_platform():
    text = "\ufeff" + (HEAD + "print(1)\n_double.get_kernel_source(x, x.copy())\n").replace(
        "\n", "\r\n"
    )
    source = capture(text, "--platform", "Ascend950PR_9599", name="numpy 算子.py")
    assert source.startswith("// _double for Ascend950PR_9599") and source.endswith("}\n")


def test_an_implementation_is_launched_by_its_test_up_to_the_first_launch():
    Path("test_op.py").write_text(
        "from op_impl import _double, x\n_double(x, x.copy())\nopen('went on', 'w')\n"
    )
    said = capture(HEAD, "--stats", name="op_impl.py")
    assert "Muls 1" in said and "Estimated" in said and not Path("went on").exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x = 1\nimport absent\n", [], "op.py:2: error F00002: importing op.py failed with Module"),
        ("x = 1\ndef f(:\n", [], "op.py:2: error F00002: importing op.py failed with SyntaxError"),
        ("x = 1\n", [], "it has no kernel"),
        (HEAD, ["--kernel", "double"], "there is no kernel double; it has _double"),
    ],
)
def test_bad_files_are_explained(text, options, message):
    assert message in capture(text, *options, "--round", "r", status=2)
    assert not Path("r").exists()


def test_a_round_is_overwritten_only_by_force():
    capture("Add(a, b);\n", "--round", "opt-round-1", name="k.cpp")
    assert "never overwritten" in capture(
        "Sub(a, b);\n", "--round", "opt-round-1", status=2, name="k.cpp"
    )
    assert Path("opt-round-1/ir/ascendc_source.cpp").read_text() == "Add(a, b);\n"
    capture("Sub(a, b);\r\n".encode("utf-16"), "--round", "opt-round-1", "--force", name="k.cpp")
    assert Path("opt-round-1/ir/ascendc_source.cpp").read_text() == "Sub(a, b);\n"


def store(folder, source, **changes):
    kernel = Captured(name="k", source=source, estimate=ESTIMATE.model_copy(update=changes))
    return write_round(Path(folder), [kernel], Path("op.py"), False)


def test_diff_shows_source_counts_and_estimate_but_not_moved_python_lines():
    store("a", "// op.py:3: y = x\nDataCopy(y, x);\nAdd(y, y);\n")
    edited = store(
        "b", "// op.py:9: y = x\nDataCopy(y, x);\nMul(y[bold], y);\nMul(y, y);\n", estimated_us=3.0
    )
    (change,) = cli("diff", "a", "b", "--json")["kernels"]
    assert change["source"].splitlines()[3:] == [
        " // y = x",
        " DataCopy(y, x);",
        "-Add(y, y);",
        "+Mul(y[bold], y);",
        "+Mul(y, y);",
    ]
    assert change["calls"] == {"Add": {"before": 1, "after": 0}, "Mul": {"before": 0, "after": 2}}
    said = cli("diff", "a", "b")
    assert "+Mul(y[bold], y);" in said and "-1.00 (-25%)" in said

    edited.write_text("Sub(y, y);\n")
    (change,) = cli("diff", "a", "b/ir", "--json")["kernels"]
    assert change["estimate"]["estimated_us"] == {"before": 4.0, "after": None}


def test_rounds_of_format_1_and_of_other_tools_open_and_later_ones_are_refused():
    for name in "ab":
        Path(name, "ir").mkdir(parents=True)
        Path(name, "ir/ascendc_source.cpp").write_text("Add();\n")
    digest = "6dbe6ea50a96dc6c596d70a2af4c932a0119ca826c94e51ad2ee410bc7f875f6"
    kernel = {"name": "k", "sha256": digest, "estimate": ESTIMATE.model_dump()}
    record = {"format": 1, "operator_file": "op.py", "kernels": [kernel]}
    Path("a/ir/capture.json").write_text(json.dumps(record))
    said = cli("diff", "a", "b")
    assert "is the same" in said and "4.00" in said and "b has no estimate" in said
    Path("a/ir/capture.json").write_text('{"format": 2}')
    assert "from a later release" in cli("diff", "a", "b", status=2)
    assert "there is no c/ir/ascendc_source.cpp" in cli("diff", "c", "b", status=2)


def test_recorded_and_hand_written_kernels_give_their_source():
    x, out = pypto.tensor([64], pypto.DT_FP32), pypto.tensor([64], pypto.DT_FP32)
    with pypto.function("recorded", x, out) as function:
        out.move(pypto.sqrt(x))
    source = function.get_kernel_source()
    assert "Sqrt(" in source and pypto.runtime.load_text(source).get_kernel_source() == source


def test_the_example(capfd):
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/capture/two_rounds.py"), run_name="__main__"
    )
    (row,) = (x for x in capfd.readouterr().out.splitlines() if x.startswith("estimated µs"))
    assert float(row.split()[2]) > 2 * float(row.split()[3])
