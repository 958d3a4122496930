"""One case, from its task folder to its verdict. It runs the golden: call it in a worker."""

from __future__ import annotations

import shutil
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pypto
from orchestrator.base import worker
from orchestrator.building.gates.gate import load_implementation
from orchestrator.building.output.names import PhaseFiles
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.tasks.binding import golden_of
from orchestrator.tasks.folder import BenchTask, TaskCase
from orchestrator.workflow.bench.judging import CaseJudge
from orchestrator.workflow.bench.results import CaseResult
from orchestrator.workflow.build import BuildOptions
from orchestrator.workflow.phases import run_phases
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.saving import save
from orchestrator.workflow.scaffold.task import from_case
from pypto.error import PyptoNote


def attempt_case(
    task: BenchTask, case: TaskCase, folder: Path, platform: str, on_event: Callable[[str], None]
) -> CaseResult:
    """As `pypto new` and `pypto build` do, into `folder`, but in this one process."""
    design = written_design(task, case, folder, on_event)
    options = BuildOptions(folder / "build", platform)
    result, is_relaxed = _built_and_judged(task, case, design, options, on_event)
    if is_relaxed and any(output.fault for output in result.outputs):
        # Near zero, the benchmark's rules are tighter than a design's tolerance.
        on_event("building again, to round as the golden does")
        result, _ = _built_and_judged(task, case, design, replace(options, exact=True), on_event)
    return result


def _built_and_judged(
    task: BenchTask,
    case: TaskCase,
    design: Path,
    options: BuildOptions,
    on_event: Callable[[str], None],
) -> tuple[CaseResult, bool]:
    """And whether the operator has relaxations."""
    if (out := options.out).exists():
        shutil.rmtree(out)
    started = time.perf_counter()
    report = run_phases(read_design_set(design), options)
    seconds = round(time.perf_counter() - started, 1)
    result = CaseResult(task=task.name, case=case.number, verdict="fail", build_seconds=seconds)
    for phase in report.phases:
        if phase.failure:
            result.reason = f"the gate of {phase.phase} failed: {phase.failure.message}"
            return result, False

    on_event("judging by the benchmark's rules")
    module = load_implementation(out / PhaseFiles(task.name, False).implementation)
    with worker.limited("the case", scale=case.patience), warnings.catch_warnings():
        warnings.simplefilter("ignore", PyptoNote)
        judge = CaseJudge(task, case, golden_of(task))
        with pypto.profile(trace_limit=0) as profile:
            returned = getattr(module, f"{task.name}_wrapper")(**judge.arguments())
        result.outputs = judge.judge(returned)
    result.estimated_us = profile.estimated_us if profile.launches else None
    result.reason = "; ".join(f"`{x.output}`: {x.fault}" for x in result.outputs if x.fault)
    result.verdict = "fail" if result.reason else "pass"
    return result, bool(report.phases[-1].relaxations)


def written_design(
    task: BenchTask, case: TaskCase, folder: Path, on_event: Callable[[str], None]
) -> Path:
    if (design := folder / "design").exists():
        shutil.rmtree(design)
    on_event("writing the design")
    save(draft(from_case(task, case)).files, design)
    return design
