"""The worker's side of a remote job: runs it in a copy of the user's files.

The user's `/a/b` is `<root>/a/b` here, so relative paths and links lead where they do at home,
and taking the root out of any text gives the user's own paths.
"""

from __future__ import annotations

import io
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.base import worker
from orchestrator.building.jobs.job import attempt, invoke
from orchestrator.building.jobs.parcel import LOCAL_VARIABLES, Parcel, Reply, files_under
from orchestrator.building.output import moving
from orchestrator.design.documents.layout import STATE_FILE


@dataclass(frozen=True)
class _Mirror:
    root: Path

    def here(self, path: Path) -> Path:
        return Path(f"{self.root}{path}") if path.is_absolute() else path

    def at_home(self, text: str) -> str:
        return text.replace(str(self.root), "")

    def unpack(self, parcel: Parcel) -> None:
        for folder in parcel.folders | {path.parent for path in parcel.files}:
            self.here(folder).mkdir(parents=True, exist_ok=True)
        for link, target in parcel.links.items():
            self.here(link).symlink_to(self.here(target))
        for path, content in parcel.files.items():
            self.here(path).write_bytes(content)

    def contents(self, folders: tuple[Path, ...]) -> dict[Path, bytes]:
        files = (file for folder in folders for file in files_under(self.here(folder)))
        root = os.fsencode(self.root)
        return {
            Path(self.at_home(str(file.parent.resolve() / file.name))): file.read_bytes().replace(
                root, b""
            )
            for file in files
        }


def run_parcel(packed: bytes, root: Path) -> bytes:
    """Changes the folder and the environment, so it needs a process of its own."""
    parcel: Parcel = pickle.loads(packed)
    mirror, writes = _Mirror(root.resolve()), parcel.job.writes
    mirror.unpack(parcel)
    os.chdir(mirror.here(parcel.current_folder))
    for name in (*parcel.environment, *LOCAL_VARIABLES):
        os.environ.pop(name, None)
    os.environ.update({name: x for name, x in parcel.environment.items() if x is not None})
    before = mirror.contents(writes)
    for state in (path for path in parcel.files if path.name == STATE_FILE):
        moving.move_under(mirror.here(state.parent), mirror.root)

    job = _rewritten(parcel.job, mirror.here, str)
    ended = attempt(job, partial(invoke, job, lambda text: worker.announce(mirror.at_home(text))))

    for state in (path for path in mirror.contents(writes) if path.name == STATE_FILE):
        moving.move_out_of(mirror.here(state.parent), mirror.root)
    after = mirror.contents(writes)
    changes = {p: after.get(p) for p in before | after if before.get(p) != after.get(p)}
    value, error = _rewritten(
        (ended.value, ended.error), lambda path: Path(mirror.at_home(str(path))), mirror.at_home
    )
    return pickle.dumps(Reply(value, error, changes))


def _rewritten(value: Any, on_path: Callable[[Path], Path], on_text: Callable[[str], str]) -> Any:
    """A deep copy in which each path and each text has been through its function."""
    leaves: list[Path | str] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, Path) and (type(part) is not str or on_text(part) == part):
                return None
            leaves.append(on_path(part) if isinstance(part, Path) else on_text(part))
            return len(leaves) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, at: int) -> Path | str:
            return leaves[at]

    stream = io.BytesIO()
    Writer(stream).dump(value)
    return Reader(io.BytesIO(stream.getvalue())).load()
