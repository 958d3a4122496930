"""Puts a draft into its folder, whole or not at all."""

from __future__ import annotations

from pathlib import Path

from orchestrator.building.output.folder import as_bytes, write_atomically
from orchestrator.design.documents.text import read_text
from orchestrator.workflow.scaffold.request import bad_argument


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
