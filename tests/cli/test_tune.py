"""`pypto tune`, and what later builds do with its plan."""

import json
import shutil
from pathlib import Path

import pytest

from support.designs import edit

PLAN_OF_FORMAT_1 = Path(__file__).with_name("stored") / "tuned_plan_1.json"


def tuned_choices(outcome):
    return [x for x in outcome.report["phases"][-1]["choices"] if x["is_tuned"]]


def estimate(outcome):
    return outcome.report["phases"][-1]["estimate"]["estimated_us"]


@pytest.fixture
def with_plan(built):
    shutil.copy(PLAN_OF_FORMAT_1, built.out / "tuned_plan.json")
    return built


def test_the_next_build_takes_the_winner(built):
    edit(built.design / "SPEC.md", "[4, 100]", "[16, 1000]")
    before = built.build()
    tuning = built.pypto("tune", "--budget", 3, "--json").report
    assert tuning["status"] == "improved" and tuning["speedup"] > 1.01
    after = built.build()
    assert after.redone == ["operator"] and tuned_choices(after)
    assert estimate(after) == pytest.approx(tuning["estimates"][0]["after_us"])
    assert estimate(after) < estimate(before)
    assert built.build().redone == []


def test_a_plan_of_format_1_applies_until_it_is_deleted(with_plan):
    untuned = with_plan.implementation().read_text()
    assert tuned_choices(with_plan.build())
    assert with_plan.implementation().read_text() != untuned
    (with_plan.out / "tuned_plan.json").unlink()
    assert not tuned_choices(with_plan.build())
    assert with_plan.implementation().read_text() == untuned


def test_a_plan_of_format_1_outlasts_the_tracer_but_not_the_math(with_plan):
    stored = json.loads(PLAN_OF_FORMAT_1.read_text())
    (tuned,) = stored["platforms"].values()
    tuned["basis"]["math"] = "the digest of another release's trace"
    (with_plan.out / "tuned_plan.json").write_text(json.dumps(stored))
    assert tuned_choices(with_plan.build())
    edit(with_plan.design / "row_peak_golden.py", "    return ", "    return 2 * ")
    assert any("math" in note for note in with_plan.build().report["notes"])


def test_a_changed_design_outranks_the_plan(with_plan):
    edit(with_plan.design / "DESIGN.md", "(1, 32)", "(1, 16)")
    outcome = with_plan.build()
    assert not tuned_choices(outcome)
    assert any("DESIGN.md now asks for other" in note for note in outcome.report["notes"])


@pytest.mark.parametrize(
    "text, cause", [("{", "it is not JSON"), (json.dumps({"format": 99}), "a later release")]
)
def test_an_unreadable_plan_is_bad_input_and_stays(built, text, cause):
    (built.out / "tuned_plan.json").write_text(text)
    assert cause in built.pypto("build", status=2).stderr
    assert (built.out / "tuned_plan.json").read_text() == text
