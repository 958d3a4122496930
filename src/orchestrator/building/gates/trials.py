"""The cases of a gate with what they cost, and a first try of the golden on them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from orchestrator.base import worker
from orchestrator.base.errors import DesignError
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.design.cases.inputs import Case
from orchestrator.design.understanding.operator import Variant
from pypto.error import FeError
from pypto.source import Location

_WORK_PER_TIME_LIMIT = 2e8


@dataclass(frozen=True)
class Trial:
    """The cases of one variant."""

    variant: Variant
    cases: list[Case]
    work: list[float]

    def listed(self) -> list[Case]:
        """Cheapest first, but not a single element, where anything may agree by chance."""
        pairs = [pair for pair in zip(self.work, self.cases, strict=True) if pair[1].is_listed]
        pairs.sort(key=lambda pair: (1 in pair[1].extents.values(), pair[0]))
        return [case for _, case in pairs]

    def largest(self) -> Case:
        """Of the listed cases."""
        return max(self.listed(), key=self.patience)

    def patience(self, case: Case) -> float:
        """In time limits."""
        return 1 + self.work[self.cases.index(case)] / _WORK_PER_TIME_LIMIT


def plan_trial(planner: CasePlanner, blocks: Mapping[str, int], is_edited: bool = False) -> Trial:
    cases = planner.plan(blocks, is_edited)
    work = [planner.work(case.extents) for case in cases]
    return Trial(planner.variant, cases, work)


@contextmanager
def on_random_inputs(golden_line: Location, patience: float, case: str) -> Iterator[None]:
    """Times a run of the golden, and says what it was given if it raises."""
    try:
        with worker.limited("the golden", golden_line, scale=patience):
            yield
    except DesignError:
        raise
    except FeError as error:
        error.cause += f" (on random inputs for {case}; does an input need a range in the SPEC?)"
        raise


def try_golden(runs: GoldenRuns) -> None:
    """Refuses a design whose cases are too large, or on which the golden gives no real answer."""
    operator = runs.operator
    planner = CasePlanner(operator, operator.variants[0], is_consolidated=False)
    planner.refuse_oversized()
    trial = plan_trial(planner, {})
    cases = trial.listed()
    patience = sum(map(trial.patience, cases)) - len(cases) + 1
    with on_random_inputs(operator.golden.location, patience, cases[0].name):
        runs.refuse_inconclusive(trial.variant, cases)
