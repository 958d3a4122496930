"""One phase at a time: rebuilding, resuming, rewinding and taking over."""

# One row of a table to a line.
# ruff: noqa: E501

import json
import os
import re
import subprocess
import time

import pytest

from support.designs import COMMAND, edit, files_in

ALL = ["M1", "M2", "operator"]


def implementations(project):
    return sorted(path.name for path in project.out.rglob("*_impl.py"))


def test_one_module_at_a_time(fresh):
    first = fresh.build("--module", "1")
    assert first.verdicts == ["pass", "pending", "pending"]
    assert "Returns moved: float32[R, C]" in "\n".join(first.report["constraints"])
    assert implementations(fresh) == ["row_peak_module1_impl.py"]
    assert fresh.state["stage5_phases"]["active_phase"] == "M2"
    assert fresh.build("--module", "2").redone == ["M2"]
    assert len(implementations(fresh)) == 2
    assert fresh.build().redone == ["operator"]


def test_nothing_changed(built):
    before = files_in(built.out)
    assert built.build().redone == []
    assert files_in(built.out) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "redone"),
    [
        ("SPEC.md", "The largest element", "The greatest element", []),
        ("SPEC.md", "atol: 1e-4", "atol: 1e-5", ALL),
        ("row_peak_golden.py", "x * 2", "x * 3", ALL),
    ],
)
def test_rebuild_redoes_what_a_change_invalidates(built, file, old, new, redone):
    edit(built.design / file, old, new)
    status = built.pypto("status", "--json").report
    assert status["status"] == "stale" and file in status["notes"][0]
    assert built.build().redone == redone
    assert new in (built.out / "README.md").read_text(encoding="utf-8") or redone
    assert built.pypto("status", "--json").report["status"] == "verified"


def test_changed_tile_changes_the_code_of_later_phases(built):
    before = files_in(built.out)
    edit(built.design / "DESIGN.md", "tile_shapes(1, 32)", "tile_shapes(1, 16)")
    assert built.build().redone == ["M2", "operator"]
    assert "set_vec_tile_shapes(1, 16)" in built.implementation().read_text()
    assert built.implementation(1).read_bytes() == before["modules/row_peak_module1_impl.py"]


def test_changed_helper_of_the_golden_is_noticed(fresh):
    (fresh.design / "factors.py").write_text("FACTOR = 2\n")
    edit(fresh.design / "row_peak_golden.py", "as np", "as np\nfrom factors import FACTOR")
    edit(fresh.design / "row_peak_golden.py", "x * 2", "x * FACTOR")
    fresh.build("--module", "1")
    (fresh.design / "factors.py").write_text("FACTOR = 5\n")
    assert "gated on M1" in fresh.build("--module", "2", status=2).stderr


def test_another_platform_is_verified_again_and_a_language_is_not(built):
    assert built.build("--lang", "en").redone == []
    assert "has not run on a device" in (built.out / "README.md").read_text(encoding="utf-8")
    assert built.build("--platform", "Ascend910B4").redone == ALL


def test_bad_input_marks_the_old_build_stale_and_loses_nothing(built):
    code = built.implementation().read_bytes()
    edit(built.design / "SPEC.md", "[float32]", "[float31]")
    built.build(status=2)
    assert built.implementation().read_bytes() == code
    assert "completed" not in built.state["stage_status"].values()
    assert 'id="status" class="stale"' in (built.out / "report.html").read_text(encoding="utf-8")
    edit(built.design / "SPEC.md", "[float31]", "[float32]")
    assert built.build().redone == []


def test_rollback(built):
    assert built.pypto("rollback", "--json", "--reason", "again").verdicts == [
        "pass",
        "pending",
        "pending",
    ]
    assert implementations(built) == ["row_peak_module1_impl.py"]
    assert built.state["rollback_history"][0]["reason"] == "again"
    assert built.build().redone == ["M2", "operator"]


def start_build(project, *prefix):
    command = [*prefix, *COMMAND, "build", "row_peak", "--json"]
    return subprocess.Popen(command, cwd=project.root, stdout=subprocess.PIPE)


def test_killed_build_resumes(fresh, pristine):
    # The golden stalls in the second phase of a nicer build. A flag file would make it stale.
    golden, second = fresh.design / "row_peak_golden.py", fresh.implementation(12)
    is_stalled = f"os.nice(0) > {os.nice(0)} and {second.stem!r} in sys.modules"
    stall = f"    while {is_stalled}:\n        time.sleep(0.05)\n"
    edit(golden, "import numpy", "import os\nimport sys\nimport time\n\nimport numpy")
    edit(golden, "    moved =", f"{stall}    moved =")
    with start_build(fresh, "nice", "-n", "1") as build:
        while not second.exists():
            assert build.poll() is None
            time.sleep(0.05)
        build.kill()
    assert fresh.state["stage5_phases"]["phase_status"]["M2"]["status"] == "in_progress"
    resumed = fresh.build()
    assert (resumed.report["status"], resumed.redone) == ("verified", ["M2", "operator"])
    assert not any(phase["is_edited"] for phase in resumed.report["phases"])
    ours, theirs = (
        re.sub(r"golden.py:\d+", "", x.implementation().read_text()) for x in (fresh, pristine)
    )
    assert ours == theirs


def test_two_builds_in_one_folder(fresh, pristine):
    builds = [start_build(fresh), start_build(fresh)]
    reports = [json.loads(build.communicate()[0]) for build in builds]
    assert [report["status"] for report in reports] == ["verified"] * 2
    assert sum(not phase["is_reused"] for report in reports for phase in report["phases"]) == 3
    assert set(files_in(fresh.out)) == set(files_in(pristine.out))


def test_right_edit_is_kept_and_carried(built):
    edit(built.implementation(1), "x * 2.0 - shift", "x + x - shift")
    mine = built.implementation(1).read_bytes()
    report = built.build().report
    assert [phase["is_edited"] for phase in report["phases"]] == [True, False, False]
    assert report["phases"][-1]["carried"] == ["pypto_move"]
    assert "x + x - shift" in built.implementation().read_text()
    built.pypto("rollback", "--module", "1")
    assert built.implementation(1).read_bytes() == mine
    built.build("--force", "--module", "1")
    assert "x * 2.0 - shift" in built.implementation(1).read_text()
    assert built.implementation(1).with_suffix(".py.bak").read_bytes() == mine


def test_edit_of_the_last_module_becomes_the_operator(built):
    edit(
        built.implementation(12),
        "def row_peak_module12_wrapper",
        "# Mine.\ndef row_peak_module12_wrapper",
    )
    assert built.build().redone == ["M2", "operator"]
    assert "# Mine.\ndef row_peak_wrapper" in built.implementation().read_text()


def test_other_line_ends_are_no_edit(built):
    path = built.implementation(1)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert not any(phase["is_edited"] for phase in built.build().report["phases"])


def test_wrong_edit_fails_its_gate_and_stops_the_rest(built):
    edit(built.implementation(1), "x * 2.0 - shift", "x * 2.0 + shift")
    mine = built.implementation(1).read_bytes()
    outcome = built.build(status=1)
    assert outcome.verdicts == ["fail", "pending", "pending"]
    failure = outcome.report["phases"][0]["failure"]
    assert (failure["category"], failure["module"], failure["output"]) == ("precision", 1, "moved")
    assert len(failure["worst_index"]) == 2 and failure["in_tail"] is False
    assert built.implementation(1).read_bytes() == mine
    assert implementations(built) == ["row_peak_module1_impl.py"]
    assert not (built.out / "ascendc" / "row_peak.cpp").exists()
    assert built.state["stage5_phases"]["phase_status"]["M1"]["status"] == "in_debug"
    edit(built.implementation(1), "+ shift", "- shift")
    assert built.build().verdicts == ["pass"] * 3
    assert not list(built.out.rglob("*.stale"))


@pytest.mark.parametrize(
    ("suffix", "old", "new", "expected", "words"),
    [
        (1, "pypto.ceildiv(C, 64)", "C // 64", {"category": "precision", "in_tail": True}, "from 64 on"),
        (12, "pypto.ceildiv(C, 64).max(1)", "(C // 64).max(1)", {"in_tail": True}, "only when C has a tail"),
        (1, "(C - c_idx * 64).min(64)", "64", {"category": "aicore"}, "the model found a fault"),
        (1, ".min(64)", ".min(64) + min(0, 0)", {"category": "structure"}, "OL06"),
        (1, "x * 2.0", "x * * 2.0", {"category": "structure"}, "not valid Python"),
        (1, "    return moved\n\n\n# Layer I", "    return y\n\n\n# Layer I", {}, "'y' is not defined"),
        (1, "import pypto\n", "import os\nimport pypto\nos._exit(0)\n", {"category": "host_crash"}, "status 0"),
    ],
    ids=["tail", "reduced tail", "fault", "lint", "syntax", "name", "exit"],
)  # fmt: skip
def test_failure_is_diagnosed(built, suffix, old, new, expected, words):
    edit(built.implementation(suffix), old, new)
    phases = built.build(status=1).report["phases"]
    failure = phases[len(str(suffix)) - 1]["failure"]
    assert words in failure["message"]
    assert {key: failure[key] for key in expected} == expected


def test_override_is_never_recorded_as_verified(built):
    (built.root / "edited").mkdir()
    outcome = built.build(env={"PYPTO_OVERRIDE_PATH": "edited"})
    assert outcome.verdicts == ["unverified"] * 3
    assert "PYPTO_OVERRIDE_PATH" in outcome.report["notes"][-1]
    assert built.state["stage5_phases"]["phase_status"]["M1"]["status"] == "awaiting_verify"


def test_state_files_of_others(fresh):
    fresh.out.mkdir(parents=True)
    state = fresh.out / ".orchestrator_state.json"
    state.write_text("{")
    assert "state file is damaged" in fresh.build(status=2).stderr
    older = {"operator_name": "RowPeak", "current_stage": 3, "stage_status": {"1": "not_started"}}
    state.write_text(json.dumps(older | {"perf_iteration": {"count": 2}}))
    fresh.build("--module", "1")
    assert fresh.state["perf_iteration"] == {"count": 2}
