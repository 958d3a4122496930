"""Runs the chosen cases of many tasks as jobs, and keeps each result as it arrives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from orchestrator.base.digests import file_digest, text_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.jobs import Executor, Job
from orchestrator.building.output.folder import write_atomically
from orchestrator.tasks.folder import PROTO, BenchTask, TaskCase, find_tasks, read_task
from orchestrator.workflow.bench.results import RESULT_FORMAT, CaseResult
from orchestrator.workflow.build import BuildOptions
from pypto.error import FeError, PassError, PyptoGeneralError
from pypto.runtime import KernelFault

RESULT_FILE = "result.json"


@dataclass(frozen=True)
class CaseFilter:
    numbers: Sequence[int] = ()
    """Empty for all."""
    only_odd: bool = False
    smallest: int | None = None

    def cases_of(self, task: BenchTask) -> list[TaskCase]:
        cases = [task.case(number) for number in dict.fromkeys(self.numbers)] or task.cases
        cases = [case for case in cases if case.number % 2 or not self.only_odd]
        if not cases:
            raise DesignError(Problem.BAD_ARGUMENT, "none of the chosen cases has an odd number")
        if self.smallest:
            cases = sorted(cases, key=lambda case: (case.elements, case.number))[: self.smallest]
        return sorted(cases, key=lambda case: case.number)


def task_folders(paths: Sequence[Path]) -> list[Path]:
    by_name: dict[str, Path] = {}
    for folder in (folder for path in paths for folder in find_tasks(path)):
        first = by_name.setdefault(folder.resolve().name, folder)
        if not first.samefile(folder):
            message = f"the tasks {first} and {folder} have one name; give each its own --out"
            raise DesignError(Problem.BAD_ARGUMENT, message)
    return list(by_name.values())


def run_cases(
    folders: Sequence[Path],
    selection: CaseFilter,
    options: BuildOptions,
    executor: Executor,
    estimates_only: bool = False,
) -> Iterator[CaseResult]:
    """In no fixed order. A case whose files and settings are as before is not run again."""
    keys: dict[Job, str] = {}
    for folder in folders:
        try:
            task = read_task(folder)
            cases = selection.cases_of(task)
        except (FeError, OSError) as error:
            yield _stopped(folder.resolve().name, None, error)
            continue
        sources = [file_digest(path) for path in (folder / PROTO, *sorted(folder.rglob("*.py")))]
        for case in cases:
            key = text_digest(options.gate_settings(), case, *sources)
            job = _job(task, case, options, estimates_only)
            if options.may_reuse and (stored := _stored(job.writes[0], key)):
                yield stored
            else:
                keys[job] = key
    for finished in executor.run(list(keys)):
        job, result = finished.job, finished.value
        if finished.error:
            result = _stopped(job.arguments["task"].name, job.arguments["case"], finished.error)
        result.key = keys[job]
        write_atomically(job.writes[0] / RESULT_FILE, result.model_dump_json(indent=1).encode())
        yield result


def _job(task: BenchTask, case: TaskCase, options: BuildOptions, estimates_only: bool) -> Job:
    folder, function = options.out / task.name / f"case{case.number}", "attempt:attempt_case"
    if estimates_only:  # beside the verdict of a build, which took far longer to get
        folder, function = folder / "estimate", "estimating:estimate_case"
    return Job(
        f"{task.name} {case.number}",
        f"orchestrator.workflow.bench.{function}",
        {"task": task, "case": case, "folder": folder, "platform": options.platform},
        reads=(task.folder,),
        writes=(folder,),
    )


def _stored(folder: Path, key: str) -> CaseResult | None:
    with suppress(FileNotFoundError, ValidationError):
        result = CaseResult.model_validate_json((folder / RESULT_FILE).read_bytes())
        if (result.format, result.key) == (RESULT_FORMAT, key) and result.verdict != "error":
            return result.model_copy(update={"is_reused": True})
    return None


def _stopped(task: str, case: TaskCase | None, error: PyptoGeneralError | OSError) -> CaseResult:
    number = case.number if case else None
    result = CaseResult(task=task, case=number, verdict="error", reason=str(error))
    if isinstance(error, PyptoGeneralError):
        place = f"{error.location.short}: " if error.location else ""
        result.reason = place + error.cause
    if isinstance(error, KernelFault):
        result.verdict = "fail"
    # A process that ran out of time or memory may well finish on another day.
    elif isinstance(error, FeError | PassError):
        result.verdict = (
            "error" if getattr(error, "problem", None) is Problem.USER_CODE else "refused"
        )
    return result
