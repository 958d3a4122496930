"""Keeps an output folder's state true when all the user's files move under a root, and back."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from orchestrator.base.digests import file_digest
from orchestrator.base.errors import DesignError
from orchestrator.building.output.folder import OutputFolder
from orchestrator.building.output.state import read_state
from orchestrator.design.documents.layout import STATE_FILE


def move_under(out: Path, root: Path) -> None:
    # A damaged state is for the build to report.
    with suppress(DesignError):
        if (state := read_state(out)) is None:
            return
        ours = state.workbench
        ours.sources = {f"{root}{name}": digest for name, digest in ours.sources.items()}
        ours.documents = [f"{root}{name}" for name in ours.documents]
        ours.working_folder = ours.working_folder and f"{root}{ours.working_folder}"
        if ours.report:
            ours.report.design = f"{root}{ours.report.design}"
        (out / STATE_FILE).write_text(state.model_dump_json(indent=1) + "\n", encoding="utf-8")


def move_out_of(out: Path, root: Path) -> None:
    """Takes `root` out of our own files, so that they do not pass for edited ones afterwards."""
    with suppress(DesignError):
        if (state := read_state(out)) is None:
            return
        folder, ours = OutputFolder(out, state), state.workbench
        for name in list(ours.written):
            path = folder.path(name)
            is_ours = path.is_file() and not folder.is_someones(name)
            if is_ours and bytes(root) in (content := path.read_bytes()):
                folder.write(name, content.replace(bytes(root), b""))
                ours.snapshot[name] = file_digest(path)
                folder.save()
