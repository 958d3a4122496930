"""Finds the files that a design needs on another machine."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from orchestrator import worker
from orchestrator.documents.layout import find_layout
from pypto.error import PyptoGeneralError


def design_files(design: Path) -> list[Path]:
    """Its folder, and the golden's folder and helpers, which may lie elsewhere."""
    layout = find_layout(design)
    paths = [design, layout.folder, *layout.goldens]
    for golden in layout.goldens:
        neighbours = list(golden.parent.glob("*.py"))
        is_outside = not golden.resolve().is_relative_to(layout.folder.resolve())
        if is_outside or any(re.search(rb"sys\.path|\bsite\b", f.read_bytes()) for f in neighbours):
            # A golden that does not import is for the job to report.
            with suppress(PyptoGeneralError):
                paths += worker.call(f"{__name__}:imported_by", golden=golden)
    return paths


def imported_by(golden: Path) -> list[Path]:
    from orchestrator.tracing import load_golden

    with worker.limited("the golden's import"):
        return list(load_golden(golden, re.sub(r"_?golden.*", "", golden.stem) or None).helpers)
