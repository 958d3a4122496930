"""What a build reports: stored in the state file, and printed by `--json`."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

from orchestrator.design.documents.layout import TUNED_PLAN
from pypto.source import Location

REPORT_FORMAT = 1
OPERATOR = "operator"
"""The name of the consolidated phase; the others are M1, M2, ..."""


class Place(BaseModel):
    file: str
    line: int

    @staticmethod
    def of(location: Location) -> Place:
        return Place(file=location.file, line=location.line)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Finding(BaseModel):
    """A lint rule that a file breaks."""

    rule: str
    severity: Literal["S0", "S1", "S2", "S3"]
    file: str
    line: int
    message: str
    fix: str

    @property
    def blocks(self) -> bool:
        return self.severity in ("S0", "S1")

    def __str__(self) -> str:
        rule = f"{self.rule} [{self.severity}]"
        return f"{self.file}:{self.line}: {rule} {self.message}. Fix: {self.fix}"


class GateFailure(BaseModel):
    category: str
    """One of upstream's: precision, aicore, host_crash, tile_shape, structure."""
    message: str
    module: int | None = None
    output: str | None = None
    case: str | None = None
    worst_index: tuple[int, ...] | None = None
    in_tail: bool | None = None
    place: Place | None = None


class OutputResult(BaseModel):
    name: str
    variant: str
    atol: float
    rtol: float
    worst_error: float = 0.0
    """The largest absolute error on the listed cases, whose inputs are of ordinary size."""
    is_sharpened: bool = False
    judged_in_float64: list[str] = []
    """The cases that passed only by the rule on the golden's own rounding."""
    near_ties: int = 0
    """How many elements differ from the golden's because rounding settles a tie or a boundary."""


class Coverage(BaseModel):
    """What a gate ran for one variant. Its tolerances are in the `OutputResult`s."""

    variant: str
    dtypes: dict[str, str]
    flags: dict[str, str]
    listed: list[str] = []
    hostile: list[str] = []
    """The kinds of hostile case."""

    @property
    def arguments(self) -> str:
        tensors = (f"{name}: {dtype}" for name, dtype in self.dtypes.items())
        return ", ".join([*tensors, *(f"{name}={value}" for name, value in self.flags.items())])


class ReportedTile(BaseModel):
    module: str
    subject: str
    value: str
    from_design: bool
    reason: str = ""
    is_tuned: bool = False

    @property
    def file(self) -> str:
        """The file that asked for it, if any did."""
        return TUNED_PLAN if self.is_tuned else "DESIGN.md" * self.from_design


class Stage(BaseModel):
    unit: str
    description: str
    lines: list[str]
    tile: list[int]
    memory: dict[str, int]


class TimeEstimate(BaseModel):
    """The timing model's, for the largest listed case."""

    case: str
    estimated_us: float
    limit_us: float
    bottleneck: str
    shortfall: str | None = None
    """If it is far above the limit, why."""


class PhaseResult(BaseModel):
    phase: str
    title: str
    verdict: Literal["pass", "fail", "pending", "unverified"] = "pending"
    """`unverified`: it passed with an overridden kernel, which proves nothing of the file."""
    file: str
    is_edited: bool = False
    is_reused: bool = False
    is_exact: bool = False
    """Generated without the rewrites that round otherwise than the golden."""
    relaxations: list[str] = []
    seconds: float = 0.0
    cases: int = 0
    worst_error: float | None = None
    outputs: list[OutputResult] = []
    coverage: list[Coverage] = []
    failure: GateFailure | None = None
    findings: list[Finding] = []
    choices: list[ReportedTile] = []
    carried: list[str] = []
    stages: list[Stage] = []
    kernels: list[str] = []
    """The files of Ascend C, one for each variant."""
    notes: list[str] = []
    refused_cases: list[str] = []
    """Hostile cases that say nothing of this file, as the golden raises or overflows on them."""
    estimate: TimeEstimate | None = None
    digest: str | None = None
    """Of the file as it was gated."""
    key: str = ""
    """A digest of all that the verdict depends on."""

    def tolerances(self, variant: str) -> str:
        outputs = (output for output in self.outputs if output.variant == variant)
        return "; ".join(f"{x.name}: atol {x.atol:g}, rtol {x.rtol:g}" for x in outputs)


class ModuleOutline(BaseModel):
    id: int
    name: str
    description: str
    inputs: list[tuple[str, int | None]]
    """Each with the module that makes it, or None."""
    outputs: dict[str, str]
    """Each with its dtype and shape."""


class BuildReport(BaseModel):
    format: int = REPORT_FORMAT
    operator: str
    design: str
    out: str
    platform: str
    run_mode: str = "sim"
    status: Literal["verified", "incomplete", "failed", "stale"] = "incomplete"
    modules: list[ModuleOutline] = []
    phases: list[PhaseResult] = []
    constraints: list[str] = []
    """What applies to the phase that `--module` asked for."""
    notes: list[str] = []
