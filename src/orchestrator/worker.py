"""Runs a function in a fresh process, because goldens and edited files may hang, crash or exit.

The child dies with its parent, and what user code prints never reaches the parent's output.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import pkgutil
import re
import subprocess
import sys
import sysconfig
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from orchestrator import limits
from orchestrator.errors import DesignError, Problem
from pypto.error import InternalError, PyptoGeneralError
from pypto.source import Location

_LIBRARY_FOLDERS = (
    str(Path(__file__).parent),
    str(Path(__file__).parent.with_name("pypto")),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)
# The current folder leaves the path, or a user's file there could shadow a library.
_START = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from orchestrator import worker; worker.serve()"
)
# Idle BLAS threads spin by default, on the very cores that the model needs next.
_ENVIRONMENT = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
_to_parent: IO[bytes] | None = None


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
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            env=_ENVIRONMENT | os.environ,
        ) as child,
    ):
        assert child.stdin and child.stdout
        activity: _Activity | None = None
        try:
            pickle.dump((target, arguments), child.stdin)
            child.stdin.flush()
            for kind, payload in _messages(child.stdout):
                if kind == "result":
                    return payload
                if kind == "error":
                    raise payload
                if kind == "activity":
                    activity = payload
                elif on_event:
                    on_event(payload)
            status = child.wait()
        finally:
            child.kill()
        log.seek(0)
        raise _explain_death(activity, status, log.read().decode(errors="replace"))


def _messages(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    try:
        while True:
            yield pickle.load(stream)
    except (EOFError, pickle.UnpicklingError):
        return


def _explain_death(activity: _Activity | None, status: int, log: str) -> PyptoGeneralError:
    ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    if activity is None:
        return InternalError(f"the worker process {ending}\n{log[-2000:]}")
    frames = (
        Location(file, int(line)) for file, line in re.findall(r'File "(.+?)", line (\d+) in', log)
    )
    location = next((frame for frame in frames if is_users(frame.file)), activity.location)
    if re.search(r"^Timeout \(", log, re.MULTILINE):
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
        _to_parent.write(pickle.dumps((kind, payload)))
        _to_parent.flush()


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
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)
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
            faulthandler.cancel_dump_traceback_later()
        _send("activity", None)


def _exit_with_parent(from_parent: int) -> None:
    os.read(from_parent, 1)
    os._exit(1)


def serve() -> None:
    global _to_parent
    target, arguments = pickle.load(sys.stdin.buffer)
    from_parent, _to_parent = os.dup(0), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    faulthandler.enable()
    threading.Thread(target=_exit_with_parent, args=[from_parent], daemon=True).start()
    try:
        function = pkgutil.resolve_name(target)
        _send("result", function(**arguments))
    except (PyptoGeneralError, OSError) as error:
        _send("error", error)
    except Exception:
        _send("error", InternalError(traceback.format_exc()))
    os._exit(0)
