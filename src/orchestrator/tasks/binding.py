"""Which parameter of a task's golden takes what, as the benchmark's evaluator decides it."""

from __future__ import annotations

from typing import Any

from orchestrator.design.goldens.golden import Golden, load_golden
from orchestrator.tasks.folder import GOLDEN, BenchTask, TaskCase


def golden_of(task: BenchTask) -> Golden:
    return load_golden(task.folder / GOLDEN, task.name, task.function)


def tensor_names(case: TaskCase, golden: Golden) -> list[str]:
    """Tensors go by position to the parameters annotated as such, whatever their names."""
    parameters = golden.declared.parameters
    annotated = [name for name, each in parameters.items() if "Tensor" in str(each.annotation)]
    may_be_reordered = "get_input" in golden.namespace and len(annotated) >= len(case.inputs)
    is_by_name = case.inputs.keys() <= parameters.keys() and not may_be_reordered
    return [*case.inputs] if is_by_name or not annotated else annotated


def attributes_for(case: TaskCase, golden: Golden) -> dict[str, Any]:
    """A case may have more, which describe it or are for `get_input`."""
    taken = golden.declared.parameters.keys() - tensor_names(case, golden)
    return {name: value for name, value in case.attributes.items() if name in taken}
