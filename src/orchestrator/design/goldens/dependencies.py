"""What a golden reads besides its arguments and its own code: files, folders, the environment."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, wraps
from pathlib import Path
from typing import Any

from orchestrator.base import worker
from orchestrator.base.digests import ALL_VARIABLES, OUR_VARIABLES, path_digest, variable_digest

_SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
_OPENS = ("open", "sqlite3.connect", "ctypes.dlopen")
_LISTS = ("os.listdir", "os.scandir")
_REACHES_OUT = ("subprocess.Popen", "os.system", "os.posix_spawn", "socket.connect")
_ARRAY_LIBRARIES = ("numpy", "torch")
_recording: list[Dependencies] = []


@dataclass
class Dependencies:
    paths: dict[str, str | None] = field(default_factory=dict)
    """Each one's digest when it was first read. A folder that was listed ends in a slash."""
    variables: dict[str, str | None] = field(default_factory=dict)
    working_folder: Path | None = None
    """Set if some path was relative to it."""
    is_opaque: bool = False
    """It asked another process, whose answer may change at any time."""
    _named: dict[str, str | None] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)
    _assigned: set[str] = field(default_factory=set)

    def digests(self) -> dict[str, str | None]:
        """A file that the golden both reads and writes counts as it was left."""
        named = {name: digest for name, digest in self._named.items() if name not in self._written}
        rewritten = {name: path_digest(name) for name in self._written & self.paths.keys()}
        return named | self.paths | rewritten

    def add_named(self, given: str) -> None:
        """A file that the golden's text names. It counts as read, unless it is written."""
        if name := _absolute(given):
            self._named.setdefault(name, path_digest(name))
            self.working_folder = self.working_folder if os.path.isabs(given) else Path.cwd()

    def add_path(self, given: Any, is_listed: bool = False) -> None:
        if (name := _absolute(given)) is None or not (is_listed or not os.path.isdir(name)):
            return
        if not os.path.isabs(given):
            self.working_folder = Path.cwd()
        name += os.sep * is_listed
        if name not in self.paths and name not in self._written:
            self.paths[name] = path_digest(name)

    def add_variable(self, name: str) -> None:
        if name not in self._assigned and not name.startswith(OUR_VARIABLES):
            self.variables.setdefault(name, variable_digest(name))

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Python audits opening a file, but not asking whether it exists, nor the environment."""
        _start_auditing()
        plain = os.stat, os.access, Path.stat, os.getcwd, type(os.environ)
        probes = (_noting("stat", function) for function in plain[:3])
        _install(*probes, _noting("getcwd", os.getcwd), _NotingEnvironment)
        _recording.append(self)
        try:
            yield
        finally:
            _recording.pop()
            _install(*plain)

    def _hear(self, event: str, subject: Any = None, *details: Any) -> None:
        if event == "os.mkdir" or (event == "open" and _is_only_written(details[1])):
            self._written.add(_absolute(subject) or "")
        elif event in _REACHES_OUT:
            self.is_opaque = True
        elif event in _LISTS:
            self.add_path(subject or os.curdir, is_listed=True)
        elif event == "getcwd":
            self.working_folder = Path.cwd()
        elif event == "assign":
            self._assigned.add(subject)
        elif event == "getenv":
            self.add_variable(subject)
        else:
            self.add_path(subject)


def _is_only_written(flags: int) -> bool:
    return bool(flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL))


def _absolute(given: Any) -> str | None:
    """None for what is not the user's data: a descriptor, a device, a library's file."""
    if not isinstance(given, str | bytes | os.PathLike):
        return None
    name = os.fsdecode(given)
    # `..` after a link leads elsewhere than the text says.
    name = os.path.realpath(name) if os.pardir in name else os.path.abspath(name)
    is_system = name.startswith(_SYSTEM_FOLDERS) and not name.startswith("/dev/shm/")
    return name if worker.is_users(name) and not is_system else None


@contextmanager
def unrecorded() -> Iterator[None]:
    paused = _recording[:]
    _recording.clear()
    try:
        yield
    finally:
        _recording[:] = paused


def _report(event: str, *arguments: Any) -> None:
    if _recording and _is_for_the_golden(is_file=event in (*_OPENS, *_LISTS, "stat")):
        dependencies = _recording[-1]
        # The golden's own call is about to meet the same error, and reports it.
        with unrecorded(), suppress(OSError, ValueError):
            dependencies._hear(event, *arguments)


def _is_for_the_golden(is_file: bool) -> bool:
    """Not if it is part of an import, or a setting that NumPy or torch looks up for itself."""
    frame: Any = sys._getframe()
    while frame and not worker.is_users(frame.f_code.co_filename):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        is_setting = package in _ARRAY_LIBRARIES and not is_file
        if is_setting or package == "linecache" or frame.f_code.co_name == "_find_and_load":
            return False
        frame = frame.f_back
    return True


@cache
def _start_auditing() -> None:
    events = frozenset({*_OPENS, *_LISTS, *_REACHES_OUT, "os.mkdir"})

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in events:
            _report(event, *arguments)

    sys.addaudithook(hook)


def _noting(event: str, function: Any) -> Callable[..., Any]:
    @wraps(function)
    def noting(*args: Any, **kwargs: Any) -> Any:
        _report(event, *args)
        return function(*args, **kwargs)

    return noting


class _NotingEnvironment(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, name: str) -> Any:
        _report("getenv", str(name))
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        _report("assign", name)
        super().__setitem__(name, value)

    def __iter__(self) -> Iterator[str]:
        _report("getenv", ALL_VARIABLES)
        return super().__iter__()


def _install(*parts: Any) -> None:
    os.stat, os.access, Path.stat, os.getcwd, os.environ.__class__ = parts  # type: ignore[method-assign]
