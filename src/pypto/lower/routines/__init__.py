"""Ops that bring their own loops, such as sorts and gathers."""

from __future__ import annotations

from pypto.error import PassError
from pypto.lower.builder import Code
from pypto.tiling.plan import RoutineStage


def emit_routine(code: Code, stage: RoutineStage) -> None:
    raise PassError(f"{stage.statement} cannot be lowered", code.location)
