"""The build that measuring, tuning and exporting start from."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.results import BuildReport
from orchestrator.workflow.build import build
from pypto.error import VerifyError


def verified_on_model(
    design: Path, out: Path | None, platform: str | None, on_event: Callable[[str], None]
) -> BuildReport:
    """Builds the design if need be, whatever PYPTO_RUN_MODE says. A failed gate raises."""
    with on_the_model():
        return require_passed(build(design, out, platform=platform, on_event=on_event))


def require_passed(report: BuildReport) -> BuildReport:
    for phase in report.phases:
        if phase.failure:
            raise VerifyError(
                f"{report.operator} fails on the CPU model, in {phase.file}: "
                f"{phase.failure.message}. `pypto build` gives the whole report"
            )
    return report


@contextmanager
def on_the_model() -> Iterator[None]:
    if os.environ.get("PYPTO_OVERRIDE_PATH"):
        message = "this takes verified kernels only; unset PYPTO_OVERRIDE_PATH"
        raise DesignError(Problem.BAD_ARGUMENT, message)
    previous = os.environ.get("PYPTO_RUN_MODE")
    os.environ["PYPTO_RUN_MODE"] = "sim"
    try:
        yield
    finally:
        del os.environ["PYPTO_RUN_MODE"]
        os.environ.update({} if previous is None else {"PYPTO_RUN_MODE": previous})
