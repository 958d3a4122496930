"""Tunes a design: builds it, searches, has the gates verify the winner, and stores its plan."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from orchestrator.base.digests import text_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.jobs import Executor, Job
from orchestrator.building.output.folder import open_folder
from orchestrator.building.output.state import Workbench, read_state
from orchestrator.building.results import BuildReport, ReportedTile
from orchestrator.building.tuning.journal import Journal
from orchestrator.building.tuning.plan import Pins
from orchestrator.building.tuning.plan_file import Speedup, TunedPlan, read_plans, store_plan
from orchestrator.building.tuning.records import (
    EditedFile,
    PlanEstimate,
    Subject,
    Survey,
    with_origins,
)
from orchestrator.building.tuning.search import Candidate, Search
from orchestrator.design.documents.layout import STATE_FILE, TUNED_PLAN
from orchestrator.design.documents.text import read_text
from orchestrator.workflow.build import build
from orchestrator.workflow.many import build_many
from orchestrator.workflow.verified import on_the_model, require_passed
from pypto.error import MachineError

SMALLEST_GAIN = 1.01
_MOST_FINALISTS = 4


class TuneReport(BaseModel):
    format: int = 1
    operator: str
    out: str
    platform: str
    status: Literal["improved", "unchanged"]
    estimates: list[Speedup]
    speedup: float
    """The geometric mean over the cases."""
    choices: list[ReportedTile]
    plan: Pins | None
    plan_file: str | None
    plans_tried: int
    estimates_reused: int
    notes: list[str]


def tune(
    design: Path,
    out: Path | None,
    executor: Executor,
    *,
    platform: str | None = None,
    sizes: dict[str, int],
    budget: int,
    on_round: Callable[[str], None] = lambda progress: None,
) -> TuneReport:
    with on_the_model():
        ((_, built),) = build_many([design], out, executor, platform=platform)
        if built.error:
            raise built.error
        return _Tuning(design, require_passed(built.value), executor, sizes).run(budget, on_round)


class _Tuning:
    def __init__(
        self, design: Path, report: BuildReport, executor: Executor, sizes: dict[str, int]
    ) -> None:
        self.report, self.out, self.executor = report, Path(report.out), executor
        if by_hand := [phase.file for phase in report.phases[-2:] if phase.is_edited]:
            raise DesignError(
                Problem.BAD_ARGUMENT,
                f"{self.out / by_hand[-1]} was edited by hand and is the whole operator, so its "
                "tiles are yours to set. To tune the generated one, give --out another folder",
            )
        edited = [
            EditedFile(count, self.out / phase.file, phase.is_exact)
            for count, phase in enumerate(report.phases, 1)
            if phase.is_edited
        ]
        is_exact = report.phases[-1].is_exact
        self.subject = Subject(design, report.platform, sizes, tuple(edited), is_exact)
        built = _workbench(self.out)
        inputs = *built.sources.values(), built.variables, *(read_text(x.path) for x in edited)
        self.journal = Journal(self.out, self.subject, text_digest(*inputs), executor)
        self.notes: list[str] = []

    def run(self, budget: int, on_round: Callable[[str], None]) -> TuneReport:
        survey = self.journal.survey()
        search = Search(survey, self.journal.estimate)
        untuned = search.leaders[0]
        bar = search.bar
        for best in search.rounds(budget):
            gain = 1 / bar.ratio(best.estimate.times)
            on_round(f"[{search.spent}/{budget}] the best estimate is {gain:.2f} times as fast")
        earlier = read_plans(self.out).get(self.report.platform)
        if earlier and not earlier.basis.difference(survey.basis):
            search.consider(earlier.plan)
        finalists = [
            x for x in search.leaders[::-1] if bar.ratio(x.estimate.times) * SMALLEST_GAIN <= 1
        ]
        winner = next((x for x in finalists[:_MOST_FINALISTS] if self._passes(x, survey)), untuned)
        tuned = None if winner is untuned else self._record(winner, survey)
        with open_folder(self.out, self.report.operator):
            store_plan(self.out, self.report.platform, tuned)
        if earlier and not tuned:
            self.notes.append("the earlier plan is removed, as it is stale or no gain here")
        if not search.is_exhausted:
            self.notes.append("the budget ended the search; a larger --budget goes on from here")
        choices = with_origins(winner.estimate.choices, untuned.estimate.choices)
        return TuneReport(
            operator=self.report.operator,
            out=str(self.out),
            platform=self.report.platform,
            status="improved" if tuned else "unchanged",
            estimates=_timings(survey, winner.estimate),
            speedup=1 / bar.ratio(winner.estimate.times),
            choices=[ReportedTile(**asdict(choice)) for choice in choices],
            plan=tuned.plan if tuned else None,
            plan_file=str(self.out / TUNED_PLAN) if tuned else None,
            plans_tried=search.spent,
            estimates_reused=self.journal.asked - self.journal.computed,
            notes=list(dict.fromkeys(winner.estimate.notes + self.notes)),
        )

    def _record(self, entry: Candidate, survey: Survey) -> TunedPlan:
        # Pinned, so that a shape added to the SPEC later does not change the tuned kernel.
        sizes = survey.planned_for | entry.plan.planned_for
        return TunedPlan(
            plan=entry.plan.model_copy(update={"planned_for": sizes}),
            is_exact=self.subject.is_exact,
            basis=survey.basis,
            estimates=_timings(survey, entry.estimate),
        )

    def _passes(self, entry: Candidate, survey: Survey) -> bool:
        if _source_digest(self.report) == entry.estimate.source:
            return True  # the build that tuning began with has verified this very file
        design = self.subject.design
        arguments = {"design": design, "out": self.out, "platform": self.report.platform}
        arguments |= {"tuned": self._record(entry, survey), "source": entry.estimate.source}
        job = Job(
            "verifying",
            f"{__name__}:objection_to",
            arguments,
            reads=(self.out,),
            designs=(design,),
            needs_process=False,
        )
        (finished,) = self.executor.run([job])
        if isinstance(finished.error, MachineError | OSError):
            raise finished.error
        if objection := finished.error or finished.value:
            self.notes.append(f"a faster plan is passed over: {objection}")
        return not objection


def objection_to(
    design: Path,
    out: Path,
    platform: str,
    tuned: TunedPlan,
    source: str,
    on_event: Callable[[str], None],
) -> str:
    """Builds with the plan in a copy of `out`. The very `source` that was estimated must pass."""
    ours = _workbench(out)
    assert ours.report
    with tempfile.TemporaryDirectory() as scratch:
        for name in (STATE_FILE, *ours.snapshot):
            if name != TUNED_PLAN and (out / name).is_file():
                Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(out / name, Path(scratch, name))
        store_plan(Path(scratch), platform, tuned)
        report = require_passed(build(design, Path(scratch), platform=platform, on_event=on_event))
        if _source_digest(report) == source:
            return ""
    refusals = (note for note in report.notes if note.startswith(TUNED_PLAN))
    reason = next(refusals, "it passes only with the golden's own rounding, which is slower")
    return reason.removeprefix(f"{TUNED_PLAN} is not used: ").partition("; `pypto tune`")[0]


def _workbench(out: Path) -> Workbench:
    state = read_state(out)
    assert state
    return state.workbench


def _source_digest(report: BuildReport) -> str:
    return text_digest(read_text(Path(report.out, report.phases[-1].file)))


def _timings(survey: Survey, after: PlanEstimate) -> list[Speedup]:
    rows = zip(survey.cases, survey.untuned.times, after.times, strict=True)
    return [Speedup(case=case, before_us=before, after_us=now) for case, before, now in rows]
