"""One case of a cann-bench task folder, as a request."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, wraps
from pathlib import Path
from typing import Any

import numpy as np

from orchestrator.design.goldens.golden import Golden
from orchestrator.tasks.binding import attributes_for, tensor_names
from orchestrator.tasks.folder import GOLDEN, BenchTask, TaskCase, Uniform, read_task
from orchestrator.tasks.inputs import gate_range, make_inputs
from orchestrator.workflow.scaffold.request import Input, Request, chip_dtype
from pypto.graph.dtypes import F32, Array, name_of
from pypto.tracing.computation import Computation
from pypto.tracing.conversion import as_arrays
from pypto.tracing.lists import ungrouped


def from_task(folder: Path, number: int | None) -> Request:
    """Without `number`, the first case."""
    task = read_task(folder)
    return from_case(task, task.case(number))


def from_case(task: BenchTask, case: TaskCase) -> Request:
    """Its inputs are for `bound` to say, once the golden is loaded."""
    return Request(task.folder / GOLDEN, task.name, summary=task.description, task=task, case=case)


def _dtype_name(tensor: Uniform | Array) -> str:
    return tensor.dtype if isinstance(tensor, Uniform) else name_of(tensor.dtype)


def bound(request: Request, case: TaskCase, golden: Golden) -> Request:
    names = tensor_names(case, golden)
    given: dict[str, Any] = dict(zip(names, case.inputs.values(), strict=False))
    if hook := golden.namespace.get("get_input"):
        # It may change shapes and dtypes too. The gates take the ranges from what it makes.
        get_input = partial(golden.run, hook)
        made = make_inputs(case.inputs, case.attributes, golden.library, get_input, names=names)
        given = as_arrays(made)
    flat = ungrouped(given, lambda item: isinstance(item, Uniform))
    tensors = {name: x for name, x in flat.items() if isinstance(x, Uniform | np.ndarray)}
    inputs = {
        name: Input(tuple(map(str, tensor.shape)), (chip_dtype(_dtype_name(tensor), name),))
        for name, tensor in tensors.items()
    }
    others = {name: x for name, x in flat.items() if name not in tensors}
    absent = {name: None for name in names if name not in flat and f"{name}_0" not in flat}
    return replace(
        request,
        inputs=inputs,
        scalars=absent | others | attributes_for(case, golden),
        ranges={name: gate_range(x) for name, x in tensors.items() if isinstance(x, Uniform)},
    )


def narrowings(request: Request, computation: Computation) -> dict[int, str]:
    """The results that a task's golden leaves in float32, though its prototype declares 16 bits."""
    task, nesting = request.task, computation.nesting
    places = [nesting] if isinstance(nesting, int) else nesting
    if not task or computation.library != "torch" or len(places) != len(task.outputs):
        return {}
    leading = next(iter(request.inputs.values())).dtypes[0].value
    declared = (task.declared_dtype(output, leading) for output in task.outputs)
    return {
        at: dtype
        for at, (place, dtype) in enumerate(zip(places, declared, strict=True))
        if isinstance(place, int) and computation.outputs[place].dtype is F32
        if dtype in ("float16", "bfloat16")
    }


def narrowing(golden: Golden, dtypes: Mapping[int, str]) -> Golden:
    """What the entry point does that `saved_golden` writes."""

    @wraps(golden.function)
    def function(*args: Any, **kwargs: Any) -> Any:
        returned, torch = golden.function(*args, **kwargs), sys.modules["torch"]
        if torch.is_tensor(returned):
            return returned.to(getattr(torch, dtypes[0]))
        results = enumerate(returned)
        return tuple(x.to(getattr(torch, dtypes[at])) if at in dtypes else x for at, x in results)

    return replace(golden, function=function)
