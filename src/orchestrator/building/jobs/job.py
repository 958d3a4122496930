"""What a job is, and what every executor promises."""

from __future__ import annotations

import pkgutil
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from orchestrator.base import worker
from pypto.error import InternalError, PyptoGeneralError


@dataclass(frozen=True, eq=False)
class Job:
    """A call of `target(**arguments, on_event=...)`, with the files that it touches.

    On a cluster it runs in a copy of those files. Pass paths as `Path`s, at any depth of the
    arguments, and they lead into the copy; in all that comes back they are the user's again.
    """

    name: str
    target: str
    """`module:function`. It tells `on_event` what is under way, and its result must pickle."""
    arguments: dict[str, Any] = field(default_factory=dict)
    reads: tuple[Path, ...] = ()
    """Files and folders."""
    writes: tuple[Path, ...] = ()
    """Folders, which it may also read. No two jobs of a run may share one."""
    designs: tuple[Path, ...] = ()
    """Design sets that it reads. Their goldens' helpers go along, wherever they lie."""
    needs_process: bool = True
    """False if the target changes no global state, and leaves user code to `worker.call`."""


@dataclass(frozen=True)
class Finished:
    job: Job
    value: Any = None
    error: PyptoGeneralError | OSError | None = None
    notes: tuple[str, ...] = ()


Listener = Callable[[Job, str], None]


class Executor(Protocol):
    def width(self) -> int:
        """About how many jobs run at once."""

    def run(self, jobs: Sequence[Job], on_event: Listener = ...) -> Iterator[Finished]:
        """Yields each job once, as it ends, with its files in place. A failure stops no other.

        `on_event` may be called from any thread.
        """


def ignore(job: Job, text: str) -> None:
    pass


def invoke(job: Job, on_event: Callable[[str], None] = worker.announce) -> Any:
    return pkgutil.resolve_name(job.target)(**job.arguments, on_event=on_event)


def attempt(job: Job, call: Callable[[], Any]) -> Finished:
    try:
        return Finished(job, call())
    except (PyptoGeneralError, OSError) as error:
        return Finished(job, error=error)
    except Exception:
        return Finished(job, error=InternalError(traceback.format_exc()))
