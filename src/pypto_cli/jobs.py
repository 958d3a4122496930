"""The options and the progress display of the commands that run many jobs."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

import typer

from orchestrator.building.jobs import Executor, Finished, Job, open_executor
from orchestrator.building.jobs.job import Listener, ignore
from pypto_cli import common
from pypto_cli.progress import Spinner

JobsOption = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        min=1,
        metavar="N",
        help="Jobs at once. Default: 1, or what a cluster takes.",
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Run on a Dask cluster, such as tcp://HOST:8786."
    ),
]


@contextmanager
def executor(jobs: int | None, scheduler: str | None, is_listed: bool = True) -> Iterator[Executor]:
    """One that shows its progress on stderr and, if `is_listed`, a line for each step of a job."""
    with open_executor(jobs, scheduler) as opened:
        yield _Shown(opened, is_listed)


@dataclass(frozen=True)
class _Shown:
    inner: Executor
    is_listed: bool

    def width(self) -> int:
        return self.inner.width()

    def run(self, jobs: Sequence[Job], on_event: Listener = ignore) -> Iterator[Finished]:
        display = _Display(len(jobs), self.is_listed)

        def hear(job: Job, text: str) -> None:
            display.note(job, text)
            on_event(job, text)

        results = self.inner.run(jobs, hear)
        while finished := display.wait_for(results):
            if self.is_listed and len(jobs) > 1:
                count = (f"[{len(display.ended)}/{len(jobs)}] ", "dim")
                common.say(count, finished.job.name, to_stderr=True)
            for note in finished.notes:
                common.say(("note: ", "yellow"), note, to_stderr=True)
            yield finished


class _Display:
    """The spinner runs only during a wait, as it would capture what the command prints."""

    def __init__(self, total: int, is_listed: bool) -> None:
        self.total, self.is_listed, self.ended = total, is_listed, set[Job]()
        self.active: dict[Job, str] = {}
        self.spinner = Spinner()
        self.lock = threading.Lock()

    def note(self, job: Job, text: str) -> None:
        with self.lock:
            if job not in self.ended:
                self.active[job] = text
                is_news = self.is_listed or text.startswith(("waiting", "building"))
                self.spinner.show(self._summary(), f"{job.name}: {text}" * is_news)

    def wait_for(self, results: Iterator[Finished]) -> Finished | None:
        with self.spinner:
            finished = next(results, None)
        if finished is None:
            return None
        with self.lock:
            self.ended.add(finished.job)
            self.active.pop(finished.job, None)
            self.spinner.show(self._summary())
        return finished

    def _summary(self) -> str:
        count = f"[{len(self.ended)}/{self.total}] " * (self.total > 1)
        return count + "; ".join(f"{job.name}: {text}" for job, text in [*self.active.items()][:4])
