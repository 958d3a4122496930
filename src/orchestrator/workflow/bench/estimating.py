"""One case's estimate, without the gates. It runs the golden: call it in a worker."""

from __future__ import annotations

import math
import os
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.base import worker
from orchestrator.building.gates.gate import load_implementation
from orchestrator.building.output.names import PhaseFiles
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.tasks.binding import attributes_for, golden_of, tensor_names
from orchestrator.tasks.folder import BenchTask, TaskCase, Uniform
from orchestrator.tasks.inputs import Drawing, draw, make_inputs
from orchestrator.workflow.bench.attempt import written_design
from orchestrator.workflow.bench.results import CaseResult
from pypto.error import PyptoNote
from pypto.graph.dtypes import BY_NAME, Array
from pypto.runtime.profiling import Profile, profile

_LARGEST_DRAWN = 1 << 16


def estimate_case(
    task: BenchTask, case: TaskCase, folder: Path, platform: str, on_event: Callable[[str], None]
) -> CaseResult:
    """The arithmetic is skipped, unless the kernel reads indices or lengths."""
    os.environ.update(PYPTO_PLATFORM=platform, PYPTO_RUN_MODE="sim")
    design = written_design(task, case, folder, on_event)
    started = time.perf_counter()
    wrapper = generated_wrapper(understand(read_design_set(design)), folder, platform)
    seconds = round(time.perf_counter() - started, 1)
    golden = golden_of(task)
    hook = golden.namespace.get("get_input")

    def profiled(drawing: Drawing, arithmetic: bool) -> Profile:
        given = case.inputs, case.attributes, golden.library, hook and partial(golden.run, hook)
        tensors = make_inputs(*given, case.number, tensor_names(case, golden), drawing)
        with profile(arithmetic=arithmetic, trace_limit=0) as collected:
            wrapper(**tensors | attributes_for(case, golden))
        return collected

    on_event("estimating")
    with worker.limited("the case", scale=case.patience), warnings.catch_warnings():
        warnings.simplefilter("ignore", PyptoNote)
        found = profiled(_unless_large, arithmetic=False)
        if any(launch.notes for launch in found.launches):
            found = profiled(draw, arithmetic=True)
    result = CaseResult(task=task.name, case=case.number, verdict="estimated")
    result.build_seconds = seconds
    result.estimated_us = found.estimated_us if found.launches else None
    return result


def generated_wrapper(operator: Operator, folder: Path, platform: str) -> Callable[..., Any]:
    """Of the file that `pypto build` would write."""
    path = folder / PhaseFiles(operator.name, False).implementation
    path.write_text(generate(operator.phase(None, platform)).source, encoding="utf-8")
    wrapper: Callable[..., Any] = getattr(load_implementation(path), f"{operator.name}_wrapper")
    return wrapper


def _unless_large(tensor: Uniform, generator: np.random.Generator) -> Array:
    """Integers may steer the kernel. Zeros that nothing reads take no memory."""
    dtype = BY_NAME[tensor.dtype]
    is_large = dtype.is_float and math.prod(tensor.shape) > _LARGEST_DRAWN
    return np.zeros(tensor.shape, dtype.numpy) if is_large else draw(tensor, generator)
