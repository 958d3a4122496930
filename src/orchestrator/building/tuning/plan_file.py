"""`tuned_plan.json`: the winning plan for each platform, and what it was measured on."""

from __future__ import annotations

import json
from pathlib import Path

from pydantic import BaseModel, ValidationError

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.output.folder import write_atomically
from orchestrator.building.tuning.plan import Pins
from orchestrator.design.documents.layout import TUNED_PLAN
from orchestrator.design.documents.text import read_text
from pypto.source import Location

PLAN_FORMAT = 2


class Basis(BaseModel):
    """A plan is known to be a gain only while all of this stays the same."""

    design: Pins
    """What DESIGN.md asked for."""
    math: str | None = None
    """A digest of the traced operations, their shapes and their modules. None until it is taken."""
    edits: dict[str, str] = {}
    """Digests of the hand-edited modules, by file name."""

    def difference(self, now: Basis) -> str:
        if self.math not in (None, now.math):
            return "the operator's math, shapes or modules have changed"
        before, after = self.design.modules, now.design.modules
        if names := [name for name in after if before.get(name) != after[name]]:
            return f"DESIGN.md now asks for other blocks or tiles for {', '.join(names)}"
        if names := [n for n in self.edits | now.edits if self.edits.get(n) != now.edits.get(n)]:
            return f"{', '.join(names)} has changed"
        return ""


class Speedup(BaseModel):
    case: str
    before_us: float
    after_us: float


class TunedPlan(BaseModel):
    plan: Pins
    is_exact: bool = False
    """The untuned operator needs the golden's own rounding, and so this keeps it."""
    basis: Basis
    estimates: list[Speedup] = []


class PlanFile(BaseModel):
    format: int = PLAN_FORMAT
    platforms: dict[str, TunedPlan] = {}


def read_plans(out: Path) -> dict[str, TunedPlan]:
    path = out / TUNED_PLAN
    if not path.is_file():
        return {}
    line, way = 1, "Correct it, or delete it and run `pypto tune` again"
    try:
        data = json.loads(read_text(path))
        version = data.get("format") if isinstance(data, dict) else None
        if not isinstance(version, int) or version <= PLAN_FORMAT:
            plans = PlanFile.model_validate(data).platforms
            for tuned in plans.values() if version == 1 else ():
                tuned.basis.math = None  # the same golden was traced into other operations then
            return plans
        cause, way = f"a later release wrote it (format {version})", "Upgrade, or delete it"
    except json.JSONDecodeError as error:
        cause, line = f"it is not JSON ({error.msg})", error.lineno
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
    message = f"the tuned plan cannot be read: {cause}. {way}"
    raise DesignError(Problem.UNREADABLE, message, Location(str(path), line))


def store_plan(out: Path, platform: str, tuned: TunedPlan | None) -> None:
    """None removes the platform's plan. Those of other platforms stay."""
    plans = {name: x for name, x in (read_plans(out) | {platform: tuned}).items() if x}
    if plans:
        text = PlanFile(platforms=plans).model_dump_json(indent=1, exclude_none=True)
        write_atomically(out / TUNED_PLAN, f"{text}\n".encode())
    else:
        (out / TUNED_PLAN).unlink(missing_ok=True)
