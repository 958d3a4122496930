"""Runs jobs on this machine, on the user's own files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from orchestrator.base import worker
from orchestrator.building.jobs.job import Finished, Job, Listener, attempt, ignore, invoke


@dataclass(frozen=True)
class LocalExecutor:
    at_once: int = 1

    def width(self) -> int:
        return self.at_once

    def run(self, jobs: Sequence[Job], on_event: Listener = ignore) -> Iterator[Finished]:
        run_one = partial(_run, on_event)
        if min(self.at_once, len(jobs)) <= 1:
            yield from map(run_one, jobs)
            return
        # Its threads are daemons, so an interrupt does not wait for the jobs under way.
        from multiprocessing.pool import ThreadPool

        with ThreadPool(min(self.at_once, len(jobs))) as pool:
            yield from pool.imap_unordered(run_one, jobs)


def _run(on_event: Listener, job: Job) -> Finished:
    tell = partial(on_event, job)
    tell("starting")
    if job.needs_process:
        return attempt(
            job, partial(worker.call, "orchestrator.building.jobs.job:invoke", tell, job=job)
        )
    return attempt(job, partial(invoke, job, tell))
