"""Runs a function in a fresh process, because goldens and edited files may hang, crash or exit.

The child dies with its parent, and what user code prints never reaches the parent's output.
"""

from __future__ import annotations

import faulthandler
import os
import pkgutil
import re
import signal
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from orchestrator.base import forks, limits
from orchestrator.base.errors import DesignError, Problem
from pypto.error import InternalError, PyptoGeneralError
from pypto.source import Location

_LIBRARY_FOLDERS = (
    str(Path(__file__).parents[1]),
    str(Path(__file__).parents[1].with_name("pypto")),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)
_SAFE_TO_SHARE = ("orchestrator", "pypto", "torch", "numpy", "ml_dtypes")
"""Importing these starts no thread, so a later child can inherit them."""
_to_parent: Connection | None = None


@dataclass(frozen=True)
class _Activity:
    subject: str
    location: Location | None
    seconds: float
    is_gated: bool


class GatedCodeDied(DesignError):
    """An implementation under a gate hung or took the process down: the gate has failed."""


def call(target: str, on_event: Callable[[Any], None] | None = None, /, **arguments: Any) -> Any:
    """The result of `module:function` in a child process, whose `announce`s reach `on_event`."""
    limits.seconds_for_user_code()
    activity: _Activity | None = None
    with forks.child_running(f"{__name__}:serve", [target.partition(":")[0]]) as child:
        with suppress(ConnectionError):
            child.connection.send((target, arguments))
        for kind, payload in _messages(child.connection):
            if kind == "result":
                return payload
            if kind == "error":
                raise payload
            if kind == "imports":
                child.imports += payload
            elif kind == "activity":
                activity = payload
            elif on_event:
                on_event(payload)
    raise _explain_death(activity, child.status, child.log)


def _messages(connection: Connection) -> Iterator[tuple[str, Any]]:
    with suppress(EOFError, OSError):
        while True:
            yield connection.recv()


def _explain_death(activity: _Activity | None, status: int, log: str) -> PyptoGeneralError:
    ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    if activity is None:
        return InternalError(f"the worker process {ending}\n{log[-2000:]}")
    frames = (
        Location(file, int(line)) for file, line in re.findall(r'File "(.+?)", line (\d+) in', log)
    )
    location = next((frame for frame in frames if is_users(frame.file)), activity.location)
    if status == -signal.SIGALRM or re.search(r"^Timeout \(", log, re.MULTILINE):
        message = (
            f"{activity.subject} was still running after {activity.seconds:g} s. Look for an "
            f"endless loop, or raise {limits.TIME_LIMIT_VARIABLE} (in seconds)"
        )
    else:
        message = (
            f"the process {ending} while {activity.subject} was running. Remove any call that "
            "exits, and check that the test shapes fit in memory"
        )
    return (GatedCodeDied if activity.is_gated else DesignError)(
        Problem.USER_CODE, message, location
    )


def is_users(file: str) -> bool:
    return not file.startswith((*(folder + os.sep for folder in _LIBRARY_FOLDERS), "<"))


def _send(kind: str, payload: Any) -> None:
    if _to_parent:
        _to_parent.send((kind, payload))


def announce(event: Any) -> None:
    """Passes an event to the parent's `on_event`. Outside a child process it does nothing."""
    _send("event", event)


@contextmanager
def limited(
    subject: str, location: Location | None = None, *, scale: float = 1, is_gated: bool = False
) -> Iterator[None]:
    """Ends the child if the body outlasts `scale` times the time limit. Does not nest."""
    seconds = limits.seconds_for_user_code() * scale
    _send("activity", _Activity(subject, location, seconds, is_gated))
    if _to_parent:
        # The alarm stops the thread whose frames it prints. The watchdog reads them as they change,
        # so it is only for code that has taken the alarm over.
        signal.setitimer(signal.ITIMER_REAL, seconds)
        faulthandler.dump_traceback_later(seconds + 1, exit=True, file=2)
    try:
        yield
    except SystemExit as stop:
        frames = reversed(traceback.extract_tb(stop.__traceback__))
        lines = (Location(f.filename, f.lineno or 1) for f in frames if is_users(f.filename))
        raise DesignError(
            Problem.USER_CODE,
            f"{subject} exits the process; move that call under `if __name__ == '__main__':`",
            next(lines, location),
        ) from None
    finally:
        if _to_parent:
            signal.setitimer(signal.ITIMER_REAL, 0)
            faulthandler.cancel_dump_traceback_later()
        _send("activity", None)


def serve(connection: Connection) -> None:
    global _to_parent
    _to_parent, inherited = connection, set(sys.modules)
    faulthandler.enable()
    faulthandler.register(signal.SIGALRM, chain=True)
    try:
        try:
            target, arguments = connection.recv()
            result = pkgutil.resolve_name(target)(**arguments)
        finally:
            names = [name for name in list(sys.modules) if name not in inherited]
            _send("imports", [name for name in names if name.partition(".")[0] in _SAFE_TO_SHARE])
        _send("result", result)
    except (PyptoGeneralError, OSError) as error:
        _send("error", error)
    except MemoryError as error:
        _send("error", DesignError(Problem.LIMIT, f"out of memory; use smaller tensors. {error}"))
    except Exception:
        _send("error", InternalError(traceback.format_exc()))
