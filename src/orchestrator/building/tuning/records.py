"""What passes between the search and the jobs that estimate its plans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from orchestrator.building.tuning.plan_file import Basis
from orchestrator.printing.phase import Choice

_WORTH_A_STEP = 0.998


@dataclass(frozen=True)
class EditedFile:
    count: int
    """Of the modules in it."""
    path: Path
    is_exact: bool


@dataclass(frozen=True)
class Subject:
    design: Path
    platform: str
    sizes: dict[str, int]
    edited: tuple[EditedFile, ...]
    is_exact: bool


class PlanEstimate(BaseModel):
    source: str = ""
    """A digest of the generated file. Many plans give the same one."""
    choices: list[Choice] = []
    times: list[float] = []
    """In microseconds, for the first few cases or all of them."""
    notes: list[str] = []
    refusal: str = ""


class Survey(BaseModel):
    basis: Basis
    cases: list[str]
    leading_cases: int
    """How many of them have the first combination of dtypes."""
    extents: dict[str, int]
    """Of the slowest of those."""
    planned_for: dict[str, int]
    """The listed sizes that steer the generator."""
    cores: tuple[int, int]
    untuned: PlanEstimate


@dataclass(frozen=True)
class Bar:
    """A better plan is nowhere slower than the untuned one, and beats the best on the whole."""

    untuned: Sequence[float]
    best: Sequence[float]
    leading_cases: int

    def ratio(self, times: Sequence[float]) -> float:
        """To the best: the geometric mean, so that a small shape counts as much as a large."""
        pairs = [(time, best) for time, best in zip(times, self.best, strict=False) if best]
        return float(math.prod(time / best for time, best in pairs) ** (1 / max(len(pairs), 1)))

    def admits(self, times: Sequence[float]) -> bool:
        """Whether a plan whose first cases take `times` is still in the race."""
        if any(time > limit for time, limit in zip(times, self.untuned, strict=False)):
            return False
        # Each combination of dtypes costs a compilation, so the first has to show a gain.
        marks = (count for count in (self.leading_cases, len(self.best)) if count <= len(times))
        return all(self.ratio(times[:count]) < _WORTH_A_STEP for count in marks)

    def is_passed_by(self, times: Sequence[float]) -> bool:
        return len(times) == len(self.best) and self.admits(times)


def with_origins(tuned: Sequence[Choice], untuned: Sequence[Choice]) -> tuple[Choice, ...]:
    """A choice is the plan's if the operator would not have had it without."""
    earlier = {(x.module, x.subject, x.value): x for x in untuned}

    def marked(choice: Choice) -> Choice:
        place = choice.module, choice.subject
        were = " or ".join(key[2] for key in earlier if key[:2] == place)
        return replace(choice, from_design=False, is_tuned=True, reason=were and f"was {were}")

    choices = (earlier.get((x.module, x.subject, x.value)) or marked(x) for x in tuned)
    return tuple(dict.fromkeys(choices))
