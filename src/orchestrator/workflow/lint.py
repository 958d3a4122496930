"""Lints files, each against its design where that can be found."""

from __future__ import annotations

from pathlib import Path

from orchestrator.base import worker
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.lint import kind_of, lint_file
from orchestrator.building.lint.context import Context
from orchestrator.building.output.state import read_state
from orchestrator.building.results import Finding
from orchestrator.design.documents.design_set import read_design_set
from pypto.error import PyptoGeneralError


def lint(paths: list[Path], design: Path | None) -> tuple[list[Path], list[Finding], list[str]]:
    """The files that were read, what was found, and notes."""
    files = [file for path in paths for file in _files(path)]
    groups: dict[Path | None, list[Path]] = {}
    for file in files:
        groups.setdefault(
            None if kind_of(file) == "golden" else design or _design_of(file), []
        ).append(file)
    findings, notes = [], []
    for folder, members in groups.items():
        contexts: list[Context | None] = [None] * len(members)
        try:
            if folder:
                target = "orchestrator.building.lint.context:contexts_of_files"
                contexts = worker.call(target, documents=read_design_set(folder), files=members)
        except PyptoGeneralError as error:
            if design:
                raise
            notes.append(f"not compared with the design in {folder}: {error.cause}")
        for file, context in zip(members, contexts, strict=True):
            findings += lint_file(file, context)
    return files, findings, notes


def _files(path: Path) -> list[Path]:
    if path.is_dir():
        patterns = ("*_impl.py", "*_golden.py", "test_*.py")
        if found := sorted({file for pattern in patterns for file in path.rglob(pattern)}):
            return found
    elif path.suffix == ".py" and path.exists():
        return [path]
    problem = "is no Python file, and holds none to lint" if path.exists() else "does not exist"
    raise DesignError(
        Problem.MISSING,
        f"{path} {problem}; name an implementation, golden or test; `pypto check` is for documents",
    )


def _design_of(file: Path) -> Path | None:
    for folder in list(file.resolve().parents)[:2]:
        state = read_state(folder)
        if state and state.workbench.report:
            return Path(state.workbench.report.design)
        if any(entry.name.lower() in ("spec.md", "spec") for entry in folder.iterdir()):
            return folder
    return None
