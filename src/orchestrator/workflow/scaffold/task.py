"""One case of a cann-bench task folder, as a request."""

from __future__ import annotations

from pathlib import Path

from orchestrator.tasks.folder import GOLDEN, BenchTask, TaskCase, Uniform, read_task
from orchestrator.tasks.inputs import gate_range
from orchestrator.workflow.scaffold.request import Input, Request, chip_dtype
from pypto.tracing.lists import ungrouped


def from_task(folder: Path, number: int | None) -> Request:
    """Without `number`, the first case."""
    task = read_task(folder)
    return from_case(task, task.case(number))


def from_case(task: BenchTask, case: TaskCase) -> Request:
    tensors = ungrouped(case.inputs, lambda item: isinstance(item, Uniform))
    tensors = {name: tensor for name, tensor in tensors.items() if tensor}
    inputs = {
        name: Input(tuple(map(str, tensor.shape)), (chip_dtype(tensor.dtype, name),))
        for name, tensor in tensors.items()
    }
    return Request(
        task.folder / GOLDEN,
        task.name,
        inputs,
        scalars=case.attributes,
        ranges={name: gate_range(tensor) for name, tensor in tensors.items()},
        summary=task.description,
        task=task,
        case=case,
    )
