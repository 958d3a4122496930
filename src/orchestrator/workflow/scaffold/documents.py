"""SPEC.md, DESIGN.md and module_interfaces.yaml for a traced golden."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator.design.documents import expressions
from orchestrator.design.goldens.golden import Golden
from orchestrator.workflow.scaffold.request import Request, is_plain
from orchestrator.workflow.scaffold.split import Part, is_heavy
from orchestrator.workflow.scaffold.templates import render
from pypto.graph import ops
from pypto.graph.dtypes import BF16, F16, F32, DataType
from pypto.graph.ir import Value, ancestors
from pypto.tracing.computation import Computation

TOLERANCES = {BF16: (1e-4, 2**-7), F16: (1e-3, 1e-3), F32: (1e-4, 1e-4)}
"""(atol, rtol), from the coarsest type to the finest."""


@dataclass(frozen=True)
class ModuleSketch:
    name: str
    description: str
    part: Part


@dataclass(frozen=True)
class Sketch:
    name: str
    request: Request
    golden: Golden
    computations: list[Computation]
    """One for each choice of dtypes."""
    outputs: list[str]
    parts: list[Part]

    @cached_property
    def modules(self) -> list[ModuleSketch]:
        return [
            ModuleSketch(f"compute_{list(part.outputs)[-1]}", _description(part), part)
            for part in self.parts
        ]


def write_documents(sketch: Sketch) -> dict[str, str]:
    request, first = sketch.request, sketch.computations[0]
    results = list(zip(*(computation.outputs for computation in sketch.computations), strict=True))
    tensors = [
        (name, [p.value for c in sketch.computations for p in c.parameters if p.name == name])
        for name in request.inputs
    ]
    defaults = {name: p.default for name, p in sketch.golden.signature.parameters.items()}
    scalars = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in (defaults | request.scalars).items()
        if name not in request.inputs and value is not None and is_plain(value)
    }
    values: dict[str, Any] = {
        "sketch": sketch,
        "request": request,
        "summary": request.summary or (sketch.golden.function.__doc__ or "").strip().split("\n")[0],
        "inputs": dict(tensors),
        "outputs": dict(zip(sketch.outputs, results, strict=True)),
        "scalars": scalars,
        "dtypes": list(dict.fromkeys(v.dtype.value for _, each in tensors for v in each if v)),
        "cases": [_shapes(request, sizes) for sizes in request.sizes or [{}]],
        "tolerance": TOLERANCES[_coarsest(first)],
        "tolerances": _tolerances(sketch),
        "kind": _kind(first),
        "finals": [
            {"name": name, "source": _source(sketch.parts, name)} for name in sketch.outputs
        ],
    }
    names = ("SPEC.md", "DESIGN.md", "module_interfaces.yaml")
    return {name: render(f"{name}.j2", **values) for name in names}


def _source(parts: list[Part], name: str) -> str:
    return next(f"module_{at}" for at, part in enumerate(parts, 1) if name in part.outputs)


def _shapes(request: Request, sizes: dict[str, int]) -> dict[str, list[int]]:
    return {
        name: [int(expressions.evaluate(extent, sizes)) for extent in tensor.shape]
        for name, tensor in request.inputs.items()
    }


def _description(part: Part) -> str:
    heavy = list(dict.fromkeys(value.op.name for value in part.values if is_heavy(value)))
    steps = f"Heavy steps: {', '.join(heavy)}." if heavy else "No heavy step."
    return f"Computes {', '.join(part.outputs)}. {steps}"


def _kind(computation: Computation) -> str:
    return "mixed" if any(value.op is ops.matmul for value in computation.values) else "vector"


def _coarsest(computation: Computation) -> DataType:
    """Of the float types that results are rounded to. An input's own rounding costs nothing."""
    rounded = {
        value.dtype for value in computation.values if value.inputs and not _only_moves(value)
    }
    return next((dtype for dtype in TOLERANCES if dtype in rounded), F32)


def _only_moves(value: Value) -> bool:
    return isinstance(value.op, ops.Movement)


def _tolerances(sketch: Sketch) -> dict[str, tuple[float, float]]:
    """By dtype where the variants differ, and by name for integers and a task's own limits."""
    coarsest = dict.fromkeys(map(_coarsest, sketch.computations))
    rows = {dtype.value: TOLERANCES[dtype] for dtype in coarsest} if len(coarsest) > 1 else {}
    own = sketch.request.task.thresholds if sketch.request.task else {}
    for name, value in zip(sketch.outputs, sketch.computations[0].outputs, strict=True):
        if value.dtype.is_float and value.dtype.is_low_bit:
            step = value.dtype.format.smallest_subnormal, value.dtype.format.eps
            rows[name] = step if _is_quantised(value) else (0, 0)
        elif threshold := own.get(value.dtype.value):
            atol, rtol = TOLERANCES[_coarsest(sketch.computations[0])]
            rows[name] = (atol, max(rtol, threshold)) if value.dtype.is_float else (threshold, 0)
        elif not value.dtype.is_float:
            rows[name] = int(value.dtype.size == 1 and _is_quantised(value)), 0
    return rows


def _is_quantised(value: Value) -> bool:
    """A float on the edge between two integers, or low-bit numbers, may fall either way."""
    return (value.dtype.is_integer or value.dtype.is_low_bit) and any(
        step.op is ops.cast
        and step.inputs[0].dtype.is_float
        and (step.dtype.is_integer or step.dtype.is_low_bit)
        for step in ancestors([value])
    )
