"""Has plans estimated through an executor, and keeps each result so that a rerun resumes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from orchestrator.base.digests import product_digest, text_digest
from orchestrator.building.jobs import Executor, Job
from orchestrator.building.output.folder import write_atomically
from orchestrator.building.tuning.plan import Pins
from orchestrator.building.tuning.records import Bar, PlanEstimate, Subject, Survey
from pypto.error import MachineError

JOURNAL_FILE = ".tuning_journal.json"
_PLANS_IN_A_JOB = 6
"""A job starts by tracing the golden, which costs about as much as a plan."""


class _Stored(BaseModel):
    """Only a cache: one of another format, or for other inputs, is started afresh."""

    format: Literal[1] = 1
    key: str
    survey: Survey | None = None
    estimates: dict[str, PlanEstimate] = {}


class Journal:
    def __init__(self, out: Path, subject: Subject, build_key: str, executor: Executor) -> None:
        """`build_key` is a digest of the golden's files and the edited ones."""
        self.path, self.subject, self.executor = out / JOURNAL_FILE, subject, executor
        sizes = sorted(subject.sizes.items())
        key = text_digest(product_digest(), subject.platform, subject.is_exact, sizes, build_key)
        self.stored = _Stored(key=key)
        with suppress(FileNotFoundError, ValidationError):
            earlier = _Stored.model_validate_json(self.path.read_bytes())
            self.stored = earlier if earlier.key == key else self.stored
        self.asked = self.computed = 0

    def survey(self) -> Survey:
        if self.stored.survey is None:
            (finished,) = self.executor.run([self._job("untuned", "survey")])
            if finished.error:
                raise finished.error
            self.stored.survey = finished.value
            self._save()
        assert self.stored.survey
        return self.stored.survey

    def estimate(
        self, plans: Sequence[Pins], bar: Bar, known: Collection[str]
    ) -> list[PlanEstimate]:
        def is_settled(plan: Pins) -> bool:
            found = self.stored.estimates.get(plan.key)
            if found is None or found.refusal or found.source in known:
                return found is not None
            return len(found.times) == len(bar.best) or not bar.admits(found.times)

        self.asked += len(plans)
        missing = [plan for plan in plans if not is_settled(plan)]
        self.computed += len(missing)
        size = min(-(-len(missing) // self.executor.width()), _PLANS_IN_A_JOB) or 1
        batches = [missing[at : at + size] for at in range(0, len(missing), size)]
        while batches:
            jobs = [
                self._job(
                    f"batch {number}",
                    "estimate_plans",
                    plans=batch,
                    bar=bar,
                    known=set(known),
                )
                for number, batch in enumerate(batches, 1)
            ]
            batches = self._run(jobs)
        return [self.stored.estimates[plan.key] for plan in plans]

    def _run(self, jobs: list[Job]) -> list[list[Pins]]:
        """Gives the plans that went down with another, each in a batch of its own."""
        again, trouble = list[list[Pins]](), None
        for finished in self.executor.run(jobs):
            plans, estimates = finished.job.arguments["plans"], finished.value
            if isinstance(finished.error, MachineError | OSError):
                trouble = finished.error
            elif finished.error and len(plans) > 1:
                again += [[plan] for plan in plans]
            else:
                estimates = estimates or [PlanEstimate(refusal=str(finished.error))]
                self.stored.estimates |= {p.key: e for p, e in zip(plans, estimates, strict=True)}
                self._save()
        if trouble:
            raise trouble
        return again

    def _job(self, name: str, function: str, **arguments: Any) -> Job:
        return Job(
            name,
            f"orchestrator.building.tuning.estimates:{function}",
            {"subject": self.subject, **arguments},
            reads=tuple(file.path for file in self.subject.edited),
            designs=(self.subject.design,),
        )

    def _save(self) -> None:
        write_atomically(self.path, self.stored.model_dump_json().encode())
