"""Builds several designs through an executor. One that is up to date costs no job."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.jobs import Executor, Finished, Job
from orchestrator.building.jobs.job import attempt
from orchestrator.building.results import BuildReport
from orchestrator.workflow import progress
from orchestrator.workflow.build import look_up


def build_many(
    designs: Sequence[Path], out: Path | None, executor: Executor, **options: Any
) -> Iterator[tuple[Path, Finished]]:
    """Each design with its `BuildReport` or error, as it ends. `options` are those of `build`."""
    folders: dict[Path, Path] = {}
    current: dict[Path, BuildReport] = {}
    for design in designs:
        found = attempt(_job(design, out, options), partial(look_up, design, out, **options))
        if found.error:
            yield design, found
        elif isinstance(found.value, BuildReport):
            folders[design], current[design] = Path(found.value.out), found.value
        else:
            folders[design] = found.value[1].out

    jobs: dict[Job, Path] = {}
    for design, folder in folders.items():
        job, owner = _job(design, folder, options), _owner(folder, folders)
        if owner != design:
            message = (
                f"{design} and {owner} would both be built in {folder}, so {design} is left out. "
                "Rename its operator, or build it alone with --out DIR"
            )
            yield design, Finished(job, error=DesignError(Problem.AMBIGUOUS, message))
        elif design in current:
            yield design, Finished(job, current[design])
        else:
            jobs[job] = design
    for finished in executor.run(list(jobs)):
        yield jobs[finished.job], finished


def _job(design: Path, out: Path | None, options: dict[str, Any]) -> Job:
    return Job(
        str(design),
        "orchestrator.workflow.build:build",
        {"design": design, "out": out, **options},
        writes=(out,) if out else (),
        designs=(design,),
        needs_process=False,
    )


def _owner(folder: Path, folders: dict[Path, Path]) -> Path:
    """Of the designs that want `folder`, the one that it holds already, or else the first."""
    # Some file systems ignore case.
    rivals = [design for design, at in folders.items() if str(at).lower() == str(folder).lower()]
    holders = (design for design in rivals if folder in progress.builds_of(design))
    return next(holders, rivals[0]) if len(rivals) > 1 else rivals[0]
