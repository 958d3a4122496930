"""`stored/released` is a build folder of the first release, edited by hand and tuned.

Never write it afresh: it stands for what users have stored.
"""

import json
import shutil
from pathlib import Path

import pytest

from support.designs import edit, run_python

RELEASED = Path(__file__).with_name("stored") / "released"


@pytest.fixture
def stored(fresh):
    edit(fresh.design / "SPEC.md", "[4, 100]", "[16, 1000]")
    design = fresh.design / "DESIGN.md"
    design.write_text(design.read_text().replace("R: 1,", "R: 16,"))
    shutil.copytree(RELEASED, fresh.out)
    (fresh.out / "test_row_peak.py.txt").rename(fresh.out / "test_row_peak.py")
    state = fresh.out / ".orchestrator_state.json"
    state.write_text(state.read_text().replace("ROOT", json.dumps(str(fresh.root))[1:-1]))
    return fresh


def test_it_resumes_with_its_edit_and_its_tuned_plan(stored):
    mine = stored.implementation(1).read_bytes()
    report = stored.build().report
    assert report["status"] == "verified"
    assert [phase["is_edited"] for phase in report["phases"]] == [True, False, False]
    assert stored.implementation(1).read_bytes() == mine
    assert "moved = x + x - " in stored.implementation().read_text()
    assert any(choice["is_tuned"] for choice in report["phases"][-1]["choices"])


def test_its_files_run_as_they_are(stored):
    outcome = run_python(stored.out / "test_row_peak.py")
    assert outcome.status == 0 and "PASS" in outcome.stdout
