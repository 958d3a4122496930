"""Reads a draft back as `pypto build` will, so that none is written that it would reject."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import try_golden
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.scaffold.backward import backward_draft
from orchestrator.workflow.scaffold.draft import Draft, draft
from orchestrator.workflow.scaffold.existing import from_design
from orchestrator.workflow.scaffold.request import Request
from orchestrator.workflow.scaffold.saving import in_users_terms, save
from pypto.error import FeError


def buildable_draft(request: Request) -> Draft:
    """It runs the golden: call it in a worker process."""
    written = backward_draft(request) if request.is_backward else draft(request)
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
            raise in_users_terms(error, request, folder, written.name) from None
    return written


def backward_of_design(design: Path) -> Draft:
    """It runs the golden: call it in a worker process."""
    with tempfile.TemporaryDirectory() as scratch:
        request = from_design(understand(read_design_set(design)), Path(scratch))
        return buildable_draft(replace(request, is_backward=True))
