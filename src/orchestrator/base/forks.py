"""Child processes, forked from a server that has our libraries imported and runs nothing itself.

A fresh interpreter takes seconds to import torch, and the caller cannot fork: it may have started
the model's threads.
"""

from __future__ import annotations

import atexit
import gc
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import recv_handle, send_handle
from typing import NoReturn

# The current folder leaves the path, or a user's file there could shadow a library.
_START = f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as f; f.serve()"
# Idle BLAS threads spin by default, on the very cores that the model needs next.
_DEFAULTS = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
_READ_AT_START = ("PYTHON", "OMP_", "OPENBLAS_", "MKL_", "LD_", "DYLD_", "LC_", "LANG")


@dataclass
class Child:
    connection: Connection
    imports: list[str]
    """Modules that the server is to import before it forks again. The caller adds to them."""
    status: int = 0
    log: str = ""
    """Its standard error. This and `status` are set once it has ended."""


class _Server:
    def __init__(self, environment: dict[str, str], imports: Iterable[str] = ()) -> None:
        self.imports: list[str] = []
        self.log = tempfile.TemporaryFile()  # noqa: SIM115  (it lives as long as the server)
        self.control, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _START, *imports, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self.log,
                env=environment,
                pass_fds=[theirs.fileno()],
            )

    def fork(self, entry: str, environment: dict[str, str]) -> Connection:
        ours, theirs = Pipe()
        # A server that has died shows as a child that says nothing.
        with theirs, suppress(ConnectionError):
            self.control.send((self.imports, entry, os.getcwd(), environment))
            send_handle(self.control, theirs.fileno(), self.process.pid)
        self.imports.clear()
        return ours

    def end(self, child: Child) -> None:
        child.connection.close()
        try:
            self.control.send(None)
            child.status = self.control.recv()
        except (EOFError, ConnectionError):
            child.status = self.process.wait()
        self.log.seek(0)
        child.log = self.log.read().decode(errors="replace")
        self.log.seek(0)
        self.log.truncate()

    def stop(self) -> None:
        self.control.close()
        self.process.kill()  # it may still be importing
        self.process.wait()
        self.log.close()


_idle: dict[tuple[tuple[str, str], ...], _Server] = {}
os.register_at_fork(after_in_child=_idle.clear)


@atexit.register
def _stop_idle_servers() -> None:
    while _idle:
        _idle.popitem()[1].stop()


def _kind(environment: dict[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(item for item in environment.items() if item[0].startswith(_READ_AT_START)))


def start_server(imports: Iterable[str]) -> None:
    """Lets a server do its imports while the caller does its own."""
    environment = _DEFAULTS | os.environ
    if (kind := _kind(environment)) not in _idle:
        _idle[kind] = _Server(environment, imports)


@contextmanager
def child_running(entry: str, imports: Iterable[str] = ()) -> Iterator[Child]:
    """Runs `module:function` on the other end of a connection, in our folder and environment.

    The child is killed when the block ends, or when this process does.
    """
    environment = _DEFAULTS | os.environ
    kind = _kind(environment)
    server = _idle.pop(kind, None)
    if server is None or server.process.poll() is not None:
        server = _Server(environment)
    server.imports += imports
    child = Child(server.fork(entry, environment), server.imports)
    try:
        yield child
    finally:
        server.end(child)
        if _idle.setdefault(kind, server) is not server:
            server.stop()


def serve() -> NoReturn:
    control = Connection(int(sys.argv.pop()))
    os.set_inheritable(control.fileno(), False)
    # Ctrl-C is for the caller, which then ends the child.
    signal.signal(signal.SIGINT, lambda *_: None)
    _import_all(sys.argv[1:])
    del sys.argv[1:]
    with suppress(EOFError, ConnectionError):
        while True:
            control.send(_serve_one(control))
    os._exit(0)


def _import_all(names: Iterable[str]) -> None:
    for name in names:
        # The child meets the same error if it needs the module, and can report it.
        with suppress(Exception):
            import_module(name)


def _serve_one(control: Connection) -> int:
    imports, entry, folder, environment = control.recv()
    connection = Connection(recv_handle(control))
    os.set_inheritable(connection.fileno(), False)
    _import_all(imports)
    function = pkgutil.resolve_name(entry)
    # A collection in the child would otherwise copy every page that holds an object.
    gc.freeze()
    if not (pid := os.fork()):
        try:
            control.close()
            os.chdir(folder)
            os.environ.clear()
            os.environ.update(environment)
            function(connection)
        finally:
            os._exit(1)
    connection.close()
    try:
        control.recv()
    finally:
        os.kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
