"""Says what was understood of a design set, and where each fact came from."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel

from orchestrator.base import worker
from orchestrator.building.results import REPORT_FORMAT, Place
from orchestrator.design.documents.design_set import DesignSet, read_design_set


class Understood(BaseModel):
    topic: str
    name: str
    value: str
    places: list[Place] = []


class CheckReport(BaseModel):
    format: int = REPORT_FORMAT
    status: str = "PASS"
    violations: list[str] = []
    """Always empty, since a violation is an error. Upstream's validator has these two keys."""
    operator: str
    facts: list[Understood]
    notes: list[str]


def check(design: Path) -> CheckReport:
    report: CheckReport = worker.call(
        f"{__name__}:check_documents", documents=read_design_set(design)
    )
    return report


def check_documents(documents: DesignSet) -> CheckReport:
    from orchestrator.building.gates.golden_runs import GoldenRuns
    from orchestrator.building.gates.trials import try_golden
    from orchestrator.design.understanding.understand import understand
    from orchestrator.workflow.facts import facts_of

    operator = understand(documents)
    try_golden(GoldenRuns(operator))
    facts = [
        Understood(
            topic=topic, name=name, value=value, places=[Place.of(at) for at in places if at]
        )
        for topic, name, value, *places in facts_of(operator)
    ]
    return CheckReport(operator=operator.name, facts=facts, notes=[*map(str, operator.notes)])
