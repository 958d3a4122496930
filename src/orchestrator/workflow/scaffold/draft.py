"""From a request to the text of every file. It runs the golden: call it in a worker process."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.base import worker
from orchestrator.building.output.golden_data import files_beside
from orchestrator.design.documents import expressions
from orchestrator.design.goldens.golden import Golden, load_golden
from orchestrator.tasks.binding import golden_of
from orchestrator.workflow.scaffold.documents import Sketch, write_documents
from orchestrator.workflow.scaffold.request import Input, Request, bad_argument, chip_dtype
from orchestrator.workflow.scaffold.saved_golden import saved_golden
from orchestrator.workflow.scaffold.split import MOST_MODULES, split
from orchestrator.workflow.scaffold.task import bound, narrowing, narrowings
from pypto.graph import ops
from pypto.graph.dtypes import name_of
from pypto.graph.scalars import Var
from pypto.tracing.computation import Computation, Nesting, TensorType
from pypto.tracing.entry import trace_golden
from pypto.tracing.lists import ungrouped


@dataclass(frozen=True)
class Draft:
    name: str
    files: dict[str, str | bytes]
    modules: list[str]
    notes: list[str]


def draft(request: Request) -> Draft:
    return drafted(sketched(request))


def sketched(request: Request) -> Sketch:
    with worker.limited(f"the top level of {request.golden.name}"):
        golden = (
            golden_of(request.task) if request.task else load_golden(request.golden, request.name)
        )
    with worker.limited("the golden", golden.location):
        if request.case:
            request = bound(request, request.case, golden)
        elif not request.inputs:
            request = _from_input_maker(request, golden)
        golden = golden.taking(request.inputs)
        request = _completed(request, golden)
        count = max(len(tensor.dtypes) for tensor in request.inputs.values())
        axes = {name: Var(name, max(request.limits.get(name, (1,))[0], 1)) for name in request.axes}
        computations = [_trace(request, golden, axes, variant) for variant in range(count)]
        if golden.name != f"{request.name}_golden" and (
            dtypes := narrowings(request, computations[0])
        ):
            computations = [_trace(request, narrowing(golden, dtypes), axes, 0)]
            request = replace(request, narrowed=dtypes)
    computations = [*map(_with_results, computations)]
    name, first = str(request.name), computations[0]
    declared = [x.name for x in request.task.outputs] if request.task else request.results
    outputs = _output_names(first, declared)
    # Each phase of a task would run at the case's full size.
    parts = split(first, outputs, 1 if request.task or declared else MOST_MODULES)
    return Sketch(name, request, golden, computations, outputs, parts)


def drafted(sketch: Sketch) -> Draft:
    name, request, golden, first = (
        sketch.name,
        sketch.request,
        sketch.golden,
        sketch.computations[0],
    )
    files: dict[str, str | bytes] = {**write_documents(sketch)}
    files[f"{name}_golden.py"] = saved_golden(request, golden, first.returns_tuple)
    notes = list(first.notes)
    for helper in golden.helpers:
        if helper.is_relative_to(golden.path.parent):
            relative = helper.relative_to(golden.path.parent).as_posix()
            files[relative] = golden.importer.sources[helper]
        else:
            notes.append(f"the golden imports {helper}, which is not copied; keep it importable")
    beside = files_beside(golden)
    files |= {file: path.read_bytes() for file, path in beside.items() if file not in files}
    for path in map(Path, golden.importer.data_digests()):
        if path.is_file() and path not in beside.values():
            notes.append(f"the golden reads {path}, which is not copied; keep it within reach")
    return Draft(name, files, [module.name for module in sketch.modules], notes)


def _completed(request: Request, golden: Golden) -> Request:
    parameters = golden.signature.parameters
    for name in (*request.inputs, *request.scalars):
        if name not in parameters:
            raise bad_argument(f"{golden.name} takes {', '.join(parameters)}, and no `{name}`")
    for name in request.ranges.keys() - request.inputs.keys():
        raise bad_argument(f"--range names `{name}`, which is no input tensor")
    for name, parameter in parameters.items():
        if name not in request.inputs | request.scalars and parameter.default is parameter.empty:
            raise bad_argument(
                f"{golden.name} needs `{name}`: give --input '{name}=float16[B,256]' if it is a "
                f"tensor, or --param {name}=VALUE"
            )
    if len({len(tensor.dtypes) for tensor in request.inputs.values()} - {1}) > 1:
        raise bad_argument("inputs with several dtypes change together; give each as many")
    if not request.inputs:
        raise bad_argument(f"{golden.name} needs an input tensor; give --input")
    name = request.name or re.sub(r"_golden(_cpu)?$", "", golden.name)
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise bad_argument(f"`{name}` cannot name an operator; use ASCII letters, digits and _")
    inputs = {name: request.inputs[name] for name in parameters if name in request.inputs}
    scalars = {key: _typed(x, parameters[key]) for key, x in request.scalars.items()}
    return replace(request, name=name, inputs=inputs, scalars=scalars)


def _typed(value: Any, parameter: inspect.Parameter) -> Any:
    wants_float = isinstance(parameter.default, float) or parameter.annotation in (float, "float")
    return float(value) if wants_float and type(value) is int else value


def _from_input_maker(request: Request, golden: Golden) -> Request:
    """The extents that differ among the cases of `_make_inputs` are the dynamic axes."""
    cases = [case.arguments for case in golden.make_inputs()]
    if not cases:
        return request
    tensors = {key: x for key, x in cases[0].items() if isinstance(x, np.ndarray)}
    cases = [
        c for c in cases if all(np.ndim(c.get(key, 0)) == x.ndim for key, x in tensors.items())
    ]
    axes: dict[tuple[int, ...], str] = {}

    def extents(key: str) -> Iterator[str]:
        for sizes in zip(*(np.shape(case[key]) for case in cases), strict=True):
            is_dynamic = len(set(sizes)) > 1
            yield axes.setdefault(sizes, f"D{len(axes)}") if is_dynamic else str(sizes[0])

    inputs = {
        key: Input(tuple(extents(key)), (chip_dtype(name_of(array.dtype), key),))
        for key, array in tensors.items()
    }
    sizes = [{axis: column[at] for column, axis in axes.items()} for at in range(len(cases))]
    scalars = {key: value for key, value in cases[0].items() if key not in tensors}
    return replace(request, inputs=inputs, sizes=sizes, scalars=scalars | request.scalars)


def _trace(request: Request, golden: Golden, axes: dict[str, Var], variant: int) -> Computation:
    tensors = {
        name: TensorType(
            tuple(expressions.to_scalar(extent, axes) for extent in tensor.shape),
            tensor.dtypes[variant % len(tensor.dtypes)],
        )
        for name, tensor in request.inputs.items()
    }
    return trace_golden(golden, tensors, request.scalars, axes, (), next(iter(request.sizes), {}))


def _spread(names: Sequence[str], nesting: Nesting) -> dict[int, str]:
    """The outputs' names by position, from those of the returned tensors and lists."""
    parts = [nesting] if len(names) == 1 or isinstance(nesting, int) else nesting
    flat = ungrouped(dict(zip(names, parts, strict=False)), lambda part: isinstance(part, int))
    return {at: name for name, at in flat.items() if isinstance(at, int) and name.isidentifier()}


def _with_results(computation: Computation) -> Computation:
    """The documents of a golden that returns nothing list what it updates as their outputs."""
    return replace(computation, outputs=computation.outputs or [*computation.updates.values()])


def _output_names(computation: Computation, declared: Sequence[str]) -> list[str]:
    taken = [parameter.name for parameter in computation.parameters]
    wished = _spread(declared, computation.nesting)
    if computation.outputs == [*computation.updates.values()]:
        wished = dict(enumerate(computation.updates)) | wished
    for at, value in enumerate(computation.outputs):
        source = value
        while not source.name and source.op in (ops.cast, ops.reshape):
            source = source.inputs[0]
        name = wished.get(at, source.name)
        stem = f"{name}_out" if name in taken else name or "out"
        others = set(computation.outputs) - {value}
        unavailable = {*taken, *(n for n, x in computation.variables.items() if x[-1] in others)}
        options = (stem + str(number or "") for number in range(len(unavailable) + 1))
        taken.append(next(option for option in options if option not in unavailable))
    return taken[len(computation.parameters) :]
