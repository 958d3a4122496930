"""`pypto build`: what it writes, and how it answers bad input."""

import os
import re
import subprocess
import sys

import pytest

from support.designs import copy_set, edit, files_in, pypto, run_python

RECORDS = ("report.html", ".orchestrator_state.json", ".orchestrator.lock")


def code_in(folder):
    return {name: text for name, text in files_in(folder).items() if name not in RECORDS}


def test_writes_every_file(pristine):
    modules = {
        f"modules/{name.format(f'row_peak_module{suffix}')}"
        for suffix in ("1", "12")
        for name in ("{}_impl.py", "{}_golden.py", "test_{}.py")
    }
    top = {"row_peak_impl.py", "test_row_peak.py", "README.md", "ascendc/row_peak.cpp", *RECORDS}
    assert modules | top <= set(files_in(pristine.out))
    assert "精度验证" in (pristine.out / "README.md").read_text(encoding="utf-8")


def test_state_has_upstreams_keys(pristine):
    state = pristine.state
    assert (state["operator_name"], state["schema_version"]) == ("row_peak", "2.0")
    assert list(state["stage_status"].values()) == ["completed"] * 6 + ["pending"]
    phases = state["stage5_phases"]["phase_status"]
    assert {name: phase["status"] for name, phase in phases.items()} == {
        "M1": "verified",
        "M2": "verified",
    }
    assert set(state["artifact_hashes"]) == {
        "spec_md",
        "design_md",
        "golden_py",
        "module_interfaces_yaml",
    }


def test_two_builds_give_identical_code_without_torch(pristine, fresh):
    (fresh.root / "hidden").mkdir()
    (fresh.root / "hidden" / "torch.py").write_text("raise SystemError('torch was imported')")
    path = os.pathsep.join([str(fresh.root / "hidden"), *sys.path])
    environment = {"PYTHONHASHSEED": "7", "PYTHONPATH": path}
    table = fresh.pypto("build", "--out", "elsewhere", env=environment, is_own_process=True).stdout
    assert code_in(fresh.root / "elsewhere") == code_in(pristine.out)
    assert re.search(
        r"M2 reduce +pass +\S+ +\d+ +[\d.]+ s +elsewhere/modules/row_peak_module12", table
    )
    assert "from DESIGN.md, move: block of R 1; block of C 64; vector tile (1, 64)" in table


def test_generated_tests_pass_and_really_fail(built):
    passed = run_python(built.out / "modules" / "test_row_peak_module1.py")
    assert (passed.status, passed.stdout.split()[-1]) == (0, "[PRECISION_PASS]")
    edit(built.implementation(), "x * 2.0", "x * 2.01")
    failed = run_python(built.out / "test_row_peak.py")
    assert failed.status == 1
    assert "[PRECISION_FAIL]" in failed.stdout and "[PRECISION_PASS]" not in failed.stdout


def test_bad_input_leaves_nothing(fresh):
    edit(fresh.design / "module_interfaces.yaml", "source: module_1", "source: module_2")
    outcome = fresh.build(status=2)
    assert "module_interfaces.yaml:15: error D05: rule2" in outcome.stderr
    assert (outcome.report["error"]["code"], outcome.report["error"]["line"]) == ("D05", 15)
    assert not (fresh.root / "build").exists()


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("while True: pass", "still running after 1 s"),
        ("raise SystemExit(0)", "exits"),
        ("import os; os._exit(0)", "ended with status 0"),
    ],
)
def test_golden_that_hangs_or_exits(fresh, statement, words):
    edit(fresh.design / "row_peak_golden.py", "    peak =", f"    {statement}\n    peak =")
    limit = "1" if "while" in statement else "60"
    error = fresh.build(status=2, env={"PYPTO_TIME_LIMIT": limit}).report["error"]
    assert words in error["cause"] and error["file"].endswith("row_peak_golden.py")
    assert error["line"] == (4 if "_exit" in statement else 6)
    assert not (fresh.root / "build").exists()


def test_missing_compiler_is_status_3(fresh):
    environment = {"CXX": "no-such-compiler"}
    assert "install g++ or clang" in fresh.build(status=3, env=environment).stderr
    assert pypto("doctor", "--json", env=environment, status=3).report["status"] == "missing"
    assert pypto("doctor", "--json").report["status"] == "ok"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--platform", "Ascend1"], "unknown platform"),
        (["--out", "row_peak/SPEC.md"], "needs a folder"),
        (["--module", "3"], "no module 3"),
        (["--module", "2"], "gated on M1"),
    ],
)
def test_bad_options(fresh, options, words):
    assert words in fresh.build(*options, status=2).stderr
    assert not list(fresh.root.rglob("*_impl.py"))


def test_one_bad_design_does_not_stop_the_others(built):
    reports = pypto("build", "absent", "row_peak", "--json", cwd=built.root, status=2).report
    assert [report["status"] for report in reports] == ["error", "verified"]


def test_another_operators_folder_is_refused(built):
    design = copy_set("not", built.root)
    before = files_in(built.out)
    assert (
        "holds the operator row_peak" in pypto("build", design, "--out", built.out, status=2).stderr
    )
    assert files_in(built.out) == before


def test_building_into_the_design_folder_keeps_what_is_there(fresh):
    (fresh.design / "README.md").write_text("Mine.\n")
    before = files_in(fresh.design)
    report = fresh.build("--out", "row_peak").report
    assert any("README.md was edited and is kept" in note for note in report["notes"])
    fresh.pypto("rollback", "--module", "1")
    assert {name: files_in(fresh.design)[name] for name in before} == before


def test_generated_files_pass_lint_and_ruff(pristine):
    assert pypto("lint", pristine.out, "--json").report["findings"] == []
    for rules in ([], ["--select", "E,F,W,B,UP,SIM", "--line-length", "100"]):
        command = [sys.executable, "-m", "ruff", "check", "--isolated", "--no-cache", *rules]
        checked = subprocess.run([*command, pristine.out], capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout
