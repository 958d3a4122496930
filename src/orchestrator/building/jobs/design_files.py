"""Finds the files and the environment variables that a design needs on another machine."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.base import worker
from orchestrator.base.digests import ALL_VARIABLES
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.layout import find_layout
from pypto.error import PyptoGeneralError

_SELF_CONTAINED = re.compile(
    rb"(?:__future__|dataclasses|functools|math|ml_dtypes|numpy|torch|typing)\b"
)
_IMPORTED = re.compile(rb"\bfrom\s+(\S+)\s+import\b|\bimport\s+([^\n#;]+)")
_READS = re.compile(rb"open|load|from_?(?:file|txt|regex)|memmap|__import__")
_MACHINES_OWN = {"HOME", "PATH", "TMPDIR"}


@dataclass
class Needs:
    paths: list[Path] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)


def needs_of(design: Path) -> Needs:
    """Its folder and the golden's, and whatever the golden imports or reads elsewhere."""
    layout = find_layout(design)
    needs = Needs()
    if any(_may_read(golden.read_bytes()) for golden in layout.goldens):
        # A design that cannot be traced is for the job to report.
        with suppress(PyptoGeneralError):
            needs = worker.call(f"{__name__}:read_by_golden", design=design)
    if ALL_VARIABLES in needs.variables:
        raise DesignError(
            Problem.BAD_ARGUMENT,
            f"the golden of {design} reads the whole environment, which is not sent to a cluster. "
            "Look each variable up by its name, or run without --scheduler",
        )
    needs.paths += [design, layout.folder, *layout.goldens]
    return needs


def _may_read(source: bytes) -> bool:
    """Most goldens plainly do not, and are spared a trace on this machine."""
    imports = (b"".join(found).split(b",") for found in _IMPORTED.findall(source))
    names = (name.strip() for names in imports for name in names)
    return bool(_READS.search(source)) or not all(map(_SELF_CONTAINED.match, names))


def read_by_golden(design: Path) -> Needs:
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.design.understanding.understand import understand

    golden = understand(read_design_set(design)).golden
    read = [Path(name) for name, digest in golden.importer.data_digests().items() if digest]
    variables = golden.importer.dependencies.variables.keys() - _MACHINES_OWN
    return Needs([*golden.helpers, *read], sorted(variables))
