"""Estimates the time of plans. It runs the golden's code, so it is for a job's own process."""

from __future__ import annotations

import math
import os
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import pypto
from orchestrator.base import worker
from orchestrator.base.digests import text_digest
from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.gates.cases import CasePlanner, describe
from orchestrator.building.gates.gate import load_implementation
from orchestrator.building.output.names import PhaseFiles
from orchestrator.building.tuning.applying import basis_of
from orchestrator.building.tuning.plan import Pins
from orchestrator.building.tuning.records import Bar, PlanEstimate, Subject, Survey
from orchestrator.design.cases.inputs import Case, Draw, Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.documents.text import read_text
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.sizes import performance_extents
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.printing.phase import Edit, Phase
from pypto.chips import find_chip
from pypto.error import MachineError, PyptoGeneralError, PyptoNote
from pypto.graph.dtypes import DataType

_PATIENCE = 10
"""In time limits, for one plan at all its sizes."""


def survey(subject: Subject, on_event: Callable[[str], None]) -> Survey:
    """What there is to tune, and how fast it is untuned."""
    on_event("estimating the untuned operator")
    bench = _Bench(subject)
    basis, chip = basis_of(bench.operator, bench.phase.edits), find_chip(subject.platform)
    try:
        untuned = bench.estimate(basis.design, None, ())
    except ValueError as error:
        message = f"the operator refuses these sizes: {error}"
        raise DesignError(Problem.BAD_ARGUMENT, message) from None
    return Survey(
        basis=basis,
        cases=[case.name for case in bench.cases],
        leading_cases=bench.leading_cases,
        extents=bench.cases[max(range(bench.leading_cases), key=untuned.times.__getitem__)].extents,
        planned_for={name: n for name, n in bench.phase.typical_extents.items() if n},
        cores=(chip.vector_cores, chip.cube_cores),
        untuned=untuned,
    )


def estimate_plans(
    subject: Subject,
    plans: Sequence[Pins],
    bar: Bar,
    known: Collection[str],
    on_event: Callable[[str], None],
) -> list[PlanEstimate]:
    """`known` are the digests of sources that have been estimated already."""
    bench, found = _Bench(subject), []
    for number, plan in enumerate(plans, 1):
        on_event(f"plan {number} of {len(plans)}")
        try:
            found.append(bench.estimate(plan, bar, known))
        except MachineError:
            raise
        except PyptoGeneralError as error:
            found.append(PlanEstimate(refusal=error.cause))
    return found


class _Bench:
    def __init__(self, subject: Subject) -> None:
        os.environ.update(PYPTO_PLATFORM=subject.platform, PYPTO_RUN_MODE="sim")
        warnings.simplefilter("ignore", PyptoNote)
        self.operator = understand(read_design_set(subject.design))
        self.phase = _edited_phase(self.operator, subject)
        by_variant = [cases for cases in _cases(self.operator, subject.sizes) if cases]
        if not by_variant:
            message = f"the golden's assumptions do not hold for {describe(subject.sizes)}"
            raise DesignError(Problem.BAD_ARGUMENT, f"{message}; choose other sizes")
        self.cases = [case for cases in by_variant for case in cases]
        self.leading_cases = len(by_variant[0])
        self.inputs = Inputs(self.operator.interface.made)
        self.done: dict[str, PlanEstimate] = {}

    def estimate(self, plan: Pins, bar: Bar | None, known: Collection[str]) -> PlanEstimate:
        """Stops at the first case after which the plan can no longer pass `bar`."""
        operator = self.operator
        with worker.limited("a plan", scale=_PATIENCE), tempfile.TemporaryDirectory() as folder:
            generated = generate(plan.applied_to(self.phase))
            found = PlanEstimate(
                source=text_digest(generated.source), choices=list(generated.choices)
            )
            if found.source in known or found.source in self.done:
                return self.done.get(found.source, found)
            path = Path(folder, PhaseFiles(operator.name, is_module=False).implementation)
            path.write_text(generated.source, encoding="utf-8")
            wrapper = getattr(load_implementation(path), f"{operator.name}_wrapper")
            for case in self.cases:
                if bar and not bar.admits(found.times):
                    break
                arguments, library = self._arguments(case), operator.golden.library
                with pypto.profile(arithmetic=False, trace_limit=0) as profile:
                    call_wrapper(wrapper, operator.parameters(None), arguments, library)
                found.times.append(profile.estimated_us)
                found.notes += [note for launch in profile.launches for note in launch.notes]
        self.done[found.source] = found
        return found

    def _arguments(self, case: Case) -> dict[str, Any]:
        """Integers may steer the kernel. Floats are never read, so they need take no memory."""
        blank = {
            name: np.zeros(given.shape, DataType(given.dtype).numpy)
            for name, given in case.arguments.items()
            if isinstance(given, Draw) and DataType(given.dtype).is_float
            if math.prod(given.shape) > 1 << 16
        }
        return self.inputs.arguments(replace(case, arguments=case.arguments | blank))


def _edited_phase(operator: Operator, subject: Subject) -> Phase:
    edits: list[Edit] = []

    def phase(count: int | None, exact: bool) -> Phase:
        return replace(operator.phase(count, subject.platform), edits=tuple(edits), exact=exact)

    for file in subject.edited:
        edits.append(Edit(phase(file.count, file.is_exact), read_text(file.path), str(file.path)))
    return phase(None, subject.is_exact)


def _cases(operator: Operator, sizes: dict[str, int]) -> Iterator[list[Case]]:
    """For each combination of dtypes, with the golden's flags as they are by default."""
    wanted = performance_extents(operator.interface, sizes)
    for variant in (variant for variant in operator.variants if not variant.flags):
        planner = CasePlanner(operator, variant, is_consolidated=True)
        yield [
            planner.case(f"{operator.label(variant)}, ", extents)
            for extents in wanted
            if variant.admits(extents, operator.interface.scalar_values(extents))
        ]
