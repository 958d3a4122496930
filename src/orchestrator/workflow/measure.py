"""Runs a built operator on a device: its gate for values, and its listed cases for times."""

from __future__ import annotations

import os
import statistics
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel

import pypto
from orchestrator.base import worker
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.gate import Gate, load_implementation
from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import Trial, plan_trial
from orchestrator.building.output.names import PhaseFiles
from orchestrator.building.results import GateFailure
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from pypto.error import FeError, PyptoNote
from pypto.runtime.device import device_times

_WARM_UP = 3


class CaseTime(BaseModel):
    case: str
    measured_us: float
    """The median, between events on the stream."""
    estimated_us: float


class Measurement(BaseModel):
    operator: str
    cases: int = 0
    worst_error: float | None = None
    failure: GateFailure | None = None
    times: list[CaseTime] = []


def measure_operator(documents: DesignSet, out: Path, platform: str, repeat: int) -> Measurement:
    os.environ.update(PYPTO_PLATFORM=platform, PYPTO_RUN_MODE="npu")
    warnings.simplefilter("ignore", PyptoNote)
    operator = understand(documents)
    blocks = _blocks(operator, platform)
    planners = (CasePlanner(operator, x, is_consolidated=True) for x in operator.variants)
    runs, trials = GoldenRuns(operator), [plan_trial(planner, blocks) for planner in planners]
    path = out / PhaseFiles(operator.name, False).implementation
    worker.announce("checking values on the device")
    outcome = Gate(runs, None, blocks).run(path, trials)
    return Measurement(
        operator=operator.name,
        cases=outcome.cases,
        worst_error=max((output.worst_error for output in outcome.outputs.values()), default=None),
        failure=outcome.failure,
        times=[] if outcome.failure else [*_times(operator, path, trials, runs.inputs, repeat)],
    )


def _blocks(operator: Operator, platform: str) -> dict[str, int]:
    """Their edges are among the cases. A file written by hand may have no generated twin."""
    try:
        return generate(operator.phase(None, platform)).blocks
    except FeError:
        return {}


def _times(
    operator: Operator, path: Path, trials: list[Trial], inputs: Inputs, repeat: int
) -> Iterator[CaseTime]:
    wrapper = getattr(load_implementation(path), f"{operator.name}_wrapper")
    for trial in trials:
        listed = trial.listed()
        for case in (case for case in listed if case.seed == listed[0].seed):
            name = f"{operator.label(trial.variant)}, {case.name}"
            worker.announce(f"timing {name}")
            arguments, library = inputs.arguments(case), operator.golden.library
            call = partial(call_wrapper, wrapper, operator.parameters(None), arguments, library)
            measured = statistics.median(
                [_measure(call) for _ in range(_WARM_UP + repeat)][_WARM_UP:]
            )
            yield CaseTime(case=name, measured_us=measured, estimated_us=_estimate(call))


def _measure(call: Callable[[], object]) -> float:
    os.environ["PYPTO_RUN_MODE"] = "npu"
    with device_times() as times:
        call()
    return sum(times)


def _estimate(call: Callable[[], object]) -> float:
    os.environ["PYPTO_RUN_MODE"] = "sim"
    with pypto.profile(trace_limit=0) as profile:
        call()
    return float(profile.estimated_us)
