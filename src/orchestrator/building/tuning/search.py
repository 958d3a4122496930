"""A hill climb over plans. Its path depends on the estimates alone, not on who computes them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from orchestrator.building.tuning.moves import Move, moves_for, starting_plans
from orchestrator.building.tuning.plan import Pins
from orchestrator.building.tuning.records import Bar, PlanEstimate, Survey

ROUND = 12
"""Plans that are estimated side by side."""

Estimator = Callable[[Sequence[Pins], Bar, Collection[str]], list[PlanEstimate]]


@dataclass(frozen=True)
class Candidate:
    plan: Pins
    estimate: PlanEstimate


class Search:
    def __init__(self, survey: Survey, estimate: Estimator) -> None:
        self.survey, self.estimate = survey, estimate
        self.leaders = [Candidate(survey.basis.design, survey.untuned)]
        """Each is better than the one before."""
        self.sources = {survey.untuned.source}
        self.spent, self.is_exhausted = 0, False
        self._tried = {survey.basis.design.key}
        self._gains: list[Move] = []
        self._last_use: dict[Move, int] = {}

    @property
    def bar(self) -> Bar:
        untuned, best = self.survey.untuned, self.leaders[-1].estimate
        return Bar(untuned.times, best.times, self.survey.leading_cases)

    def rounds(self, budget: int) -> Iterator[Candidate]:
        """The best after each. A plan that gives an earlier one's code costs no budget."""
        starts = starting_plans(self.survey)
        while self.spent < budget and not self.is_exhausted:
            is_starting = any(plan.key not in self._tried for plan in starts)
            options = ((plan, None) for plan in starts) if is_starting else self._neighbours()
            chosen = list(islice(self._untried(options), min(ROUND, budget - self.spent)))
            self.is_exhausted = not chosen
            if chosen:
                self._race(chosen)
                yield self.leaders[-1]

    def consider(self, plan: Pins) -> None:
        """A plan from elsewhere, outside the budget."""
        spent = self.spent
        self._race(list(self._untried(iter([(plan, None)]))))
        self.spent = spent

    def _untried(
        self, options: Iterator[tuple[Pins, Move | None]]
    ) -> Iterator[tuple[Pins, Move | None]]:
        for plan, move in options:
            if plan.key not in self._tried:
                self._tried.add(plan.key)
                yield plan, move

    def _neighbours(self) -> Iterator[tuple[Pins, Move]]:
        """What has just helped comes first, and then what has waited longest."""
        best = self.leaders[-1]
        moves = moves_for(best.estimate.choices, self.survey)
        moves.sort(key=lambda move: self._last_use.get(move, 0))
        for move in (*self._gains, *moves):
            yield move.made(best.plan, best.estimate.choices), move

    def _race(self, chosen: list[tuple[Pins, Move | None]]) -> None:
        bar, gains = self.bar, list[tuple[Candidate, Move | None]]()
        estimates = self.estimate([plan for plan, _ in chosen], bar, self.sources)
        for (plan, move), estimate in zip(chosen, estimates, strict=True):
            if move:
                self._last_use[move] = len(self._tried)
            if estimate.refusal or estimate.source not in self.sources:
                self.sources.add(estimate.source)
                self.spent += 1
                gains += [(Candidate(plan, estimate), move)] * bar.is_passed_by(estimate.times)
        gains.sort(key=lambda gain: bar.ratio(gain[0].estimate.times))
        self._gains = [move for _, move in gains if move]
        self.leaders += [entry for entry, _ in reversed(gains)]
