"""Reads a draft back as `pypto build` will, so that none is written that it would reject."""

from __future__ import annotations

import tempfile
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import try_golden
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.scaffold.draft import Draft, draft
from orchestrator.workflow.scaffold.request import Request
from orchestrator.workflow.scaffold.saving import save
from pypto.error import FeError
from pypto.source import Location


def buildable_draft(request: Request) -> Draft:
    """It runs the golden: call it in a worker process."""
    written = draft(request)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        save(written.files, folder)
        try:
            operator = understand(read_design_set(folder))
            if not request.task:  # whose one case is at full size, and whose inputs are its own
                try_golden(GoldenRuns(operator))
            for count in range(1, len(operator.modules) + 1):
                generate(operator.phase(count))
        except FeError as error:
            raise _in_users_terms(error, request, folder, written.name) from None
    return written


def _in_users_terms(error: FeError, request: Request, folder: Path, name: str) -> FeError:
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
