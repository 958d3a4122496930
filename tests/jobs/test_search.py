"""The search and its journal, on a made-up cost in place of the model's estimate."""

import math
from pathlib import Path

import pytest

from orchestrator.building.jobs import Finished
from orchestrator.building.tuning.journal import Journal
from orchestrator.building.tuning.plan import ModulePlan, Pins
from orchestrator.building.tuning.plan_file import Basis
from orchestrator.building.tuning.records import PlanEstimate, Subject, Survey
from orchestrator.building.tuning.search import Search
from orchestrator.printing.phase import Choice
from pypto.error import InternalError, MachineError

DESIGN = Pins(modules={"m": ModulePlan(blocks={"R": 2}, vector_tile=(1, 64))})


def shapes(plan):
    own = plan.modules["m"]
    return own.blocks.get("R", 4), own.vector_tile or (2, 128)


def bowl(block, tile):
    """Lowest at a block of 16 and a tile of (4, 512)."""
    return [1 + sum(abs(math.log2(x)) for x in (block / 16, tile[0] / 4, tile[1] / 512))]


def estimate_of(plan, cost):
    block, tile = shapes(plan)
    values = {"block of R": block, "vector tile": tile}
    choices = [Choice("m", subject, str(value), True) for subject, value in values.items()]
    return PlanEstimate(source=str(values), choices=choices, times=cost(block, tile))


class Costs:
    """An executor that ends its jobs last to first."""

    def __init__(self, cost=bowl, at_once=1, trouble=lambda plans: None):
        self.cost, self.at_once, self.trouble, self.seen = cost, at_once, trouble, []

    def width(self):
        return self.at_once

    def run(self, jobs):
        for job in reversed(jobs):
            plans = job.arguments["plans"]
            if error := self.trouble(plans):
                yield Finished(job, error=error)
            else:
                self.seen += [plan.key for plan in plans]
                yield Finished(job, [estimate_of(plan, self.cost) for plan in plans])


def searched(folder, executor, budget=100, inputs="golden"):
    untuned = estimate_of(DESIGN, executor.cost)
    survey = Survey(
        basis=Basis(design=DESIGN, math=""),
        cases=["case"] * len(untuned.times),
        leading_cases=len(untuned.times),
        extents={"R": 1000},
        planned_for={},
        cores=(48, 24),
        untuned=untuned,
    )
    journal = Journal(folder, Subject(Path(), "chip", {}, (), False), inputs, executor)
    search = Search(survey, journal.estimate)
    list(search.rounds(budget))
    return search


def test_it_reaches_the_best_plan_by_the_same_path_however_many_jobs_run(tmp_path):
    one, many = (searched(tmp_path / str(n), Costs(at_once=n)) for n in (1, 5))
    assert shapes(one.leaders[-1].plan) == (16, (4, 512)) and one.is_exhausted
    assert (one.leaders, one.spent) == (many.leaders, many.spent)


@pytest.mark.parametrize("budget", [1, 5, 17])
def test_it_keeps_to_its_budget(tmp_path, budget):
    search = searched(tmp_path, Costs(), budget)
    assert search.spent == len(search.sources) - 1 == budget


def test_a_gain_on_one_shape_is_never_bought_with_a_loss_on_another(tmp_path):
    search = searched(tmp_path, Costs(lambda block, tile: [100 / block**2, 1 + block / 1000]))
    assert search.is_exhausted and [entry.plan for entry in search.leaders] == [DESIGN]


def test_a_rerun_repeats_no_estimate_unless_the_inputs_have_changed(tmp_path):
    first = Costs(
        trouble=lambda plans: len(first.seen) > 10 and MachineError("the cluster is gone")
    )
    with pytest.raises(MachineError):
        searched(tmp_path, first)
    second, whole = Costs(), Costs()
    resumed = searched(tmp_path, second)
    assert resumed.leaders == searched(tmp_path, whole, inputs="another golden").leaders
    assert sorted(first.seen + second.seen) == sorted(whole.seen)


def test_a_plan_that_takes_its_process_down_takes_no_other_plan_along(tmp_path):
    def is_deadly(plan):
        return shapes(plan)[1][1] == 512

    deadly = Costs(trouble=lambda plans: any(map(is_deadly, plans)) and InternalError("died"))
    assert bowl(*shapes(searched(tmp_path, deadly).leaders[-1].plan)) == [2]
