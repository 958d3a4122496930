"""Runs many independent jobs, on this machine or on a Dask cluster, through one interface."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from orchestrator.building.jobs.job import Executor, Finished, Job
from orchestrator.building.jobs.local import LocalExecutor
from pypto.error import MachineError

__all__ = ["Executor", "Finished", "Job", "open_executor"]


@contextmanager
def open_executor(at_once: int | None = None, scheduler: str | None = None) -> Iterator[Executor]:
    """By default one job runs at a time here, and on a cluster as many as it has threads for."""
    if scheduler is None:
        yield LocalExecutor(at_once or 1)
        return
    try:
        from orchestrator.building.jobs.cluster import connect
    except ModuleNotFoundError as error:
        raise MachineError(
            f"--scheduler needs Dask ({error}). In the checkout, run: pip install '.[dask]'"
        ) from None
    with connect(scheduler, at_once) as executor:
        yield executor
