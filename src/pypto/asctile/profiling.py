"""AscTile's profiler: measured times on a device, and estimates on the CPU model."""

from __future__ import annotations

import os
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Task:
    duration: float
    """In microseconds."""
    is_estimate: bool
    name: str = "(on the device)"
    platform: str = ""


@dataclass
class Result:
    tasks: list[Task] = field(default_factory=list)


class Profiler:
    """With a `result_path`, each launch on the model leaves its tables and trace there."""

    def __init__(self, result_path: str | os.PathLike[str] | None = None) -> None:
        self.result_path, self.last_result = result_path, Result()

    @contextmanager
    def profile(self) -> Iterator[Profiler]:
        from pypto.runtime import profile
        from pypto.runtime.device import device_times
        from pypto.runtime.exports import write_profile

        estimator = profile(trace_limit=0) if self.result_path is None else profile()
        with estimator as estimated, device_times() as measured:
            yield self
        estimates = [Task(x.estimated_us, True, x.name, x.chip.name) for x in estimated.launches]
        self.last_result = Result(estimates + [Task(time, is_estimate=False) for time in measured])
        if self.result_path is not None:
            for number, launch in enumerate(estimated.launches):
                write_profile(launch, Path(self.result_path, f"{number}_{launch.name}"))


def task_time_median(tasks: Sequence[Task], skip: int = 0) -> float:
    """Leaves out the first `skip`, which warm the device up, unless they are all there is."""
    return statistics.median(task.duration for task in tasks[skip:] or tasks)
