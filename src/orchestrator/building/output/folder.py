"""Writes into the output folder: atomically, one build at a time, and never over anyone's work."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from orchestrator.base.digests import file_digest, text_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.output.state import State, now, read_state
from orchestrator.design.documents.layout import STATE_FILE
from pypto.source import Location

LOCK_FILE = ".orchestrator.lock"
STALE_SUFFIX = ".stale"


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content)
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _content_digest(content: bytes) -> str:
    """An editor or a checkout that changes only the line ends has made no edit."""
    return text_digest(content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n"))


def as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


class OutputFolder:
    def __init__(self, root: Path, state: State, force: bool = False) -> None:
        self.root, self.state, self.force = root, state, force
        self.notes: list[str] = []

    def path(self, name: str) -> Path:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            message = f"`{name}` lies outside the output folder; delete the state file and rebuild"
            raise DesignError(Problem.UNREADABLE, message, Location(str(self.root / STATE_FILE), 1))
        return self.root / name

    def save(self) -> None:
        self.state.last_updated = now()
        text = self.state.model_dump_json(indent=1)
        write_atomically(self.root / STATE_FILE, f"{text}\n".encode())

    def is_someones(self, name: str, generated: str | bytes | None = None) -> bool:
        """Whether the file holds something that we neither wrote nor would write."""
        if not self.path(name).is_file():
            return False
        ours = list(self.state.workbench.written.get(name, []))
        ours += [_content_digest(as_bytes(generated))] if generated is not None else []
        return _content_digest(self.path(name).read_bytes()) not in ours

    def write(self, name: str, text: str | bytes) -> None:
        path, content = self.path(name), as_bytes(text)
        if self.is_someones(name, text):
            if not self.force:
                self.notes.append(f"{name} was edited and is kept; --force writes it afresh")
                return
            self.notes.append(f"your {name} is kept as {self._keep_copy(path).name}")
        written, digest = self.state.workbench.written, _content_digest(content)
        if not path.is_file() or _content_digest(path.read_bytes()) != digest:
            # Recorded first, so that a build killed here does not take its own file for an edit.
            written[name] = [*written.get(name, []), digest]
            self.save()
            write_atomically(path, content)
        written[name] = [digest]
        if not self.is_someones(name + STALE_SUFFIX):
            self.remove(name + STALE_SUFFIX)

    def _keep_copy(self, path: Path) -> Path:
        names = (f"{path.name}.bak{number or ''}" for number in itertools.count())
        copy = next(copy for name in names if not (copy := path.with_name(name)).exists())
        shutil.copy2(path, copy)
        return copy

    def remove(self, name: str) -> bool:
        """Only a file that is as we wrote it."""
        if self.is_someones(name):
            return False
        existed = self.path(name).is_file()
        self.path(name).unlink(missing_ok=True)
        self.state.workbench.written.pop(name, None)
        return existed

    def mark_stale(self, name: str) -> None:
        """Renames a generated file, so that nothing imports it by mistake."""
        stale, written = name + STALE_SUFFIX, self.state.workbench.written
        if self.path(name).is_file() and not self.is_someones(name) and not self.is_someones(stale):
            written[stale] = written[name] + written.get(stale, [])
            self.save()
            os.replace(self.path(name), self.path(stale))

    def digests(self, names: list[str]) -> dict[str, str | None]:
        return {name: file_digest(self.path(name)) for name in names}


@contextmanager
def open_folder(
    root: Path, operator: str, force: bool = False, on_wait: Callable[[], None] = lambda: None
) -> Iterator[OutputFolder]:
    root.mkdir(parents=True, exist_ok=True)
    lock = FileLock(root / LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        state = read_state(root) or State(operator_name=operator)
        if state.operator_name != operator and state.workbench.written:
            raise DesignError(
                Problem.BAD_ARGUMENT,
                f"{root} holds the operator {state.operator_name}; give {operator} a folder of its "
                "own with --out",
            )
        state.operator_name = operator
        yield OutputFolder(root, state, force)
    finally:
        lock.release()
