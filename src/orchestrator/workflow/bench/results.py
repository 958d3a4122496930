"""What `pypto bench` reports, and keeps for each case so that a rerun can resume."""

from __future__ import annotations

from typing import Literal

from pydantic import BaseModel

RESULT_FORMAT = 1


class Judgement(BaseModel):
    output: str
    fault: str | None = None
    """Why it fails, if it does."""
    mere: float | None = None
    mare: float | None = None
    needed_cpu_run: bool = False
    """It missed the thresholds, so its bad elements were counted against the CPU run's."""


class CaseResult(BaseModel):
    format: int = RESULT_FORMAT
    task: str
    case: int | None
    """None if the task's own files cannot be read."""
    verdict: Literal["pass", "fail", "refused", "error", "estimated"]
    """`refused`: bad or unsupported input. `error`: no verdict was reached, so a rerun retries."""
    reason: str = ""
    build_seconds: float | None = None
    estimated_us: float | None = None
    """By the CPU model. It is no measurement."""
    vendor_measured_us: float | None = None
    outputs: list[Judgement] = []
    is_reused: bool = False
    key: str = ""
    """A digest of all that the verdict depends on."""


class BenchReport(BaseModel):
    format: int = RESULT_FORMAT
    platform: str
    out: str
    results: list[CaseResult]

    @property
    def ratios(self) -> list[float]:
        """Of each estimate to the vendor's time, where a case has both."""
        pairs = ((result.estimated_us, result.vendor_measured_us) for result in self.results)
        return [ours / theirs for ours, theirs in pairs if ours and theirs]

    @property
    def tasks_passed(self) -> dict[str, bool]:
        failed = {result.task for result in self.results if result.verdict != "pass"}
        return {result.task: result.task not in failed for result in self.results}
