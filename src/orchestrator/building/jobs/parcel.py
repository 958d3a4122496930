"""The user's side of a remote job: packs its files, and puts those that come back in place."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.jobs.design_files import needs_of
from orchestrator.building.jobs.job import Finished, Job
from orchestrator.building.output.folder import LOCK_FILE, write_atomically
from orchestrator.design.documents.layout import STATE_FILE
from pypto.error import InternalError, PyptoGeneralError

LARGEST_BYTES = 256 << 20
SENT_VARIABLES = ("PYPTO_PLATFORM", "PYPTO_RUN_MODE", "PYPTO_TIME_LIMIT")
LOCAL_VARIABLES = ("PYPTO_DUMP_PATH", "PYPTO_OVERRIDE_PATH")


@dataclass
class Parcel:
    """A job with all that it needs. Paths are the user's, absolute and resolved."""

    job: Job
    current_folder: Path
    environment: dict[str, str | None]
    """None for a variable that is not set."""
    files: dict[Path, bytes] = field(default_factory=dict)
    folders: set[Path] = field(default_factory=set)
    links: dict[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    value: Any
    error: PyptoGeneralError | OSError | None
    changes: dict[Path, bytes | None]
    """None for a file that the job removed."""


def files_under(path: Path, with_builds: bool = True) -> Iterator[Path]:
    """Leaves out caches, Python environments, and what is hidden, which may be private."""
    if path.is_file():
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [
            name
            for name in subfolders
            if not name.startswith((".", "__pycache__"))
            and not Path(folder, name, "pyvenv.cfg").exists()
            and (with_builds or not Path(folder, name, STATE_FILE).exists())
        ]
        shown = (Path(folder, name) for name in names if name == STATE_FILE or name[0] != ".")
        yield from filter(Path.is_file, shown)
        for link in filter(Path.is_symlink, (Path(folder, name) for name in subfolders)):
            if not any(link.resolve() == parent.resolve() for parent in link.absolute().parents):
                yield from files_under(link, with_builds)


def pack(job: Job) -> Parcel:
    needs = [needs_of(design) for design in job.designs]
    variables = {*SENT_VARIABLES, *(name for need in needs for name in need.variables)}
    environment = {name: os.environ.get(name) for name in variables}
    parcel = Parcel(job, Path.cwd(), environment, folders={Path.cwd()})
    reads = [*job.reads, *(path for need in needs for path in need.paths)]
    files = [file for path in reads for file in files_under(path, with_builds=False)]
    files += [file for path in job.writes for file in files_under(path)]
    sizes = {file.resolve(): file.stat().st_size for file in files}
    if sum(sizes.values()) > LARGEST_BYTES:
        raise DesignError(
            Problem.LIMIT,
            f"{job.name} would send {sum(sizes.values()) >> 20} MiB to the cluster, and the limit "
            f"is {LARGEST_BYTES >> 20} MiB. Move large files such as "
            f"{max(sizes, key=sizes.__getitem__)} elsewhere, or run without --scheduler",
        )
    parcel.files = {file: file.read_bytes() for file in sizes}
    named = [path.absolute() for path in (*reads, *job.writes, *files)]
    for step in {step for path in named for step in (path, *path.parents)}:
        if step.is_symlink():
            parcel.links[step.parent.resolve() / step.name] = step.resolve()
        if step.is_dir():
            parcel.folders.add(step.resolve())
    return parcel


def deliver(parcel: Parcel, reply: Reply) -> Finished:
    """A file that has changed here since it was sent is someone's work, and stays."""
    writable = [path.resolve() for path in parcel.job.writes]
    for path in reply.changes:
        if not any(path.resolve().is_relative_to(folder) for folder in writable):
            raise InternalError(f"the job wrote {path}, which is outside its folders")
    notes = []
    with ExitStack() as locks:
        for folder in sorted(path.parent for path in reply.changes if path.name == STATE_FILE):
            folder.mkdir(parents=True, exist_ok=True)
            locks.enter_context(FileLock(folder / LOCK_FILE))
        # The state goes last: it must not vouch for files that an interrupt kept from arriving.
        for path in sorted(reply.changes, key=lambda path: path.name == STATE_FILE):
            content, present = reply.changes[path], path.read_bytes() if path.is_file() else None
            if present not in (parcel.files.get(path), content):
                notes.append(f"{path} changed while the job was on the cluster, and is kept")
            elif content is None:
                path.unlink(missing_ok=True)
            else:
                write_atomically(path, content)
    return Finished(parcel.job, reply.value, reply.error, tuple(notes))
