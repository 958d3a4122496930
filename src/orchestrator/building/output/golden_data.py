"""The files that a golden reads, as they go along with a copy of it."""

from __future__ import annotations

from pathlib import Path

from orchestrator.building.output.names import README, REPORT
from orchestrator.design.goldens.golden import Golden
from orchestrator.design.goldens.home import HOME_FILE, Home

_LARGEST_COPY = 64 << 20
_OUR_NAMES = (README, REPORT, HOME_FILE, "modules", "ascendc")


def files_beside(golden: Golden) -> dict[str, Path]:
    """Those in its folder or below, by their names there. Hidden ones may be private."""
    folder = golden.path.parent
    paths = [Path(name) for name in golden.importer.data_digests()]
    return {
        path.relative_to(root).as_posix(): path
        for root in (folder, folder.resolve())
        for path in paths
        if path.is_relative_to(root) and path.is_file()
        if not any(part.startswith(".") for part in path.relative_to(root).parts)
    }


def data_copies(golden: Golden, out: Path) -> dict[str, str | bytes]:
    """Unless all that it reads can be copied, the golden's copy reads it where it lies."""
    folder, working = golden.path.parent.resolve(), golden.importer.dependencies.working_folder
    read = {Path(name) for name, digest in golden.importer.data_digests().items() if digest}
    if not golden.importer.data_digests():
        return {}
    copies = {
        name: path
        for name, path in files_beside(golden).items()
        if name.partition("/")[0] not in _OUR_NAMES and path.stat().st_size <= _LARGEST_COPY
    }
    is_whole = read <= {*copies.values()} and working in (None, folder)
    if is_whole:
        home = Home(working_folder=working and Path())
    else:
        home, copies = Home(folder=folder, working_folder=working), {}
    if out.resolve() == folder:  # there the file would steer the original too
        home, copies = Home(working_folder=Path() if working == folder else None), {}
    files: dict[str, str | bytes] = {name: path.read_bytes() for name, path in copies.items()}
    return files if home == Home() else files | {HOME_FILE: home.model_dump_json(indent=1) + "\n"}
