"""`.orchestrator_state.json`: upstream's keys, and ours under `workbench`."""

from __future__ import annotations

from datetime import datetime, timezone
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from orchestrator.base.digests import ALL_VARIABLES, path_digest, variable_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.results import OPERATOR, BuildReport, PhaseResult
from orchestrator.design.documents.layout import STATE_FILE
from orchestrator.design.documents.text import read_text
from pypto.source import Location

STATE_FORMAT = 1
_STAGES = [str(stage) for stage in range(1, 8)]


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


class _Open(BaseModel):
    """Keys that another tool or a later release wrote are kept."""

    model_config = ConfigDict(extra="allow")


class PhaseStatus(_Open):
    status: str = "pending"
    cycles: int = 0
    failure_category: str | None = None
    failing_module_boundary: str | int | None = None
    last_error: str | None = None
    verified_at: str | None = None


class Phases(_Open):
    active_phase: str | None = None
    max_cycles_per_phase: int = 10
    phase_status: dict[str, PhaseStatus] = {}


class Rollback(_Open):
    from_stage: int | None = None
    from_phase: str | None = None
    to_stage: int = 5
    reason: str = ""
    failure_category: str | None = None
    timestamp: str = ""


class Workbench(_Open):
    format: int = STATE_FORMAT
    written: dict[str, list[str]] = {}
    """Digests of what we wrote to each file. Any other content is someone's work."""
    passed: dict[str, PhaseResult] = {}
    """The latest pass of each phase, which stands for as long as its key does."""
    sources: dict[str, str | None] = {}
    """Digests of the documents, the golden and all that it read or looked for, by absolute path."""
    variables: dict[str, str | None] = {}
    """Digests of the environment variables that the golden read."""
    working_folder: str | None = None
    """Where the build ran, if the golden took a path from there."""
    is_opaque: bool = False
    """The golden asked another process, so that only running it shows what it means now."""
    documents: list[str] = []
    """The files that were found in the design set."""
    settings: str = ""
    language: Literal["zh", "en"] = "zh"
    snapshot: dict[str, str | None] = {}
    """Digests of the folder's files when the latest build ended."""
    report: BuildReport | None = None
    pictures: list[str] = []
    """The SVG that goes with the operator's time estimate."""

    def changed_sources(self) -> list[str]:
        paths = [name for name, digest in self.sources.items() if path_digest(name) != digest]
        return paths + [
            "the environment" if name == ALL_VARIABLES else f"the environment variable {name}"
            for name, digest in self.variables.items()
            if variable_digest(name) != digest
        ]


class State(_Open):
    schema_version: str = "2.0"
    operator_name: str
    current_stage: int = 5
    max_stage: int = 7
    stage_status: dict[str, str] = dict.fromkeys(_STAGES, "pending")
    stage_retry_count: dict[str, int] = dict.fromkeys(_STAGES, 0)
    last_updated: str = ""
    stage5_phases: Phases = Phases()
    artifact_hashes: dict[str, str | None] = {}
    rollback_history: list[Rollback] = []
    workbench: Workbench = Workbench()

    def follow(self, report: BuildReport, active: str | None = None) -> None:
        """Restates `report` under upstream's keys. `active` is the phase under way."""
        self.workbench.report = report
        *modules, operator = report.phases
        known = self.stage5_phases.phase_status
        phases = {result.phase: known.get(result.phase, PhaseStatus()) for result in modules}
        for result, phase in zip(modules, phases.values(), strict=True):
            is_spent = phase.cycles >= self.stage5_phases.max_cycles_per_phase
            phase.status = {
                "pass": "verified",
                "unverified": "awaiting_verify",
                "fail": "blocked" if is_spent else "in_debug",
                "pending": "in_progress" if result.phase == active else "pending",
            }[result.verdict]
            phase.verified_at = (phase.verified_at or now()) if result.verdict == "pass" else None
            failure = result.failure
            phase.failure_category = failure.category if failure else None
            phase.failing_module_boundary = (
                f"M{failure.module}" if failure and failure.module else None
            )
            phase.last_error = failure.message if failure else None
        waiting = [name for name, phase in phases.items() if phase.status != "verified"]
        self.stage5_phases.phase_status = phases
        self.stage5_phases.active_phase = waiting[0] if waiting else None
        stages = dict.fromkeys(_STAGES[:4], "completed") | dict.fromkeys(_STAGES[4:], "pending")
        if report.status == "stale":
            self.current_stage, stages = 1, dict.fromkeys(_STAGES, "pending") | {"1": "failed"}
        elif waiting:
            self.current_stage = 5
            stages["5"] = "failed" if report.status == "failed" else "in_progress"
        else:
            self.current_stage = 6
            last = {"pass": "completed", "fail": "failed"}.get(operator.verdict, "in_progress")
            stages |= {"5": "completed", "6": last}
        self.stage_status = stages

    def count_failure(self, phase: str) -> None:
        stage = "6" if phase == OPERATOR else "5"
        self.stage_retry_count[stage] = self.stage_retry_count.get(stage, 0) + 1
        if phase != OPERATOR:
            self.stage5_phases.phase_status.setdefault(phase, PhaseStatus()).cycles += 1


def read_state(folder: Path) -> State | None:
    path = folder / STATE_FILE
    if not path.is_file():
        return None
    try:
        state = State.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        read_text(path)
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise DesignError(
            Problem.UNREADABLE,
            f"the state file is damaged: {'.'.join(map(str, first['loc']))} {first['msg']}. Delete "
            "it and build again; files that differ from generated ones are kept as yours",
            Location(str(path), 1),
        ) from None
    if state.workbench.format > STATE_FORMAT:
        raise DesignError(
            Problem.UNREADABLE,
            f"a later release wrote this state file (format {state.workbench.format}); upgrade, or "
            "build into another folder with --out",
            Location(str(path), 1),
        )
    return state
