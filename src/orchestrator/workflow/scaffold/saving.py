"""Puts a draft into its folder, whole or not at all, and keeps that folder out of errors."""

from __future__ import annotations

from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.output.folder import as_bytes, write_atomically
from orchestrator.design.documents.text import read_text
from orchestrator.workflow.scaffold.request import Request, bad_argument
from pypto.error import FeError
from pypto.source import Location


def save(files: dict[str, str | bytes], folder: Path) -> None:
    paths = {folder / name: text for name, text in files.items()}
    for path, text in paths.items():
        if (
            path.exists()
            and (read_text(path) if isinstance(text, str) else path.read_bytes()) != text
        ):
            raise bad_argument(f"{path} is there already; remove it, or give another --out")
    for path, text in paths.items():
        if not path.exists():
            write_atomically(path, as_bytes(text))


def in_users_terms(error: FeError, request: Request, folder: Path, name: str) -> FeError:
    """The user has the golden and the options, and none of the draft's files."""
    golden, location = folder / f"{name}_golden.py", error.location
    cause = error.cause.replace(str(golden), str(request.golden)).replace(f"{folder}/", "")
    if "input_ranges" in cause or "a range in the SPEC" in cause:
        cause += ". To `pypto new`, give a range as --range NAME=LOW,HIGH"
    if location and Path(location.file) == golden:
        location = Location(str(request.golden), location.line)
    elif location and Path(location.file).is_relative_to(folder):
        beside = request.golden.parent / Path(location.file).relative_to(folder)
        location = Location(str(beside), location.line) if beside.suffix == ".py" else None
    problem = error.problem if isinstance(error, DesignError) else Problem.BAD_ARGUMENT
    return DesignError(problem, f"this design would not build: {cause}", location)
