"""Runs a wrapper on one case, and holds each output against the task's golden."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import numpy as np

from orchestrator.design.goldens.golden import Golden
from orchestrator.tasks.binding import attributes_for, tensor_names
from orchestrator.tasks.folder import BenchTask, IndexGather, TaskCase, TaskOutput
from orchestrator.tasks.inputs import make_inputs
from orchestrator.workflow.bench.precision import judge
from orchestrator.workflow.bench.results import Judgement
from pypto.graph.dtypes import Array
from pypto.tracing.conversion import is_floating, to_numpy, to_torch

Outputs = dict[str, Any]
"""By the names of proto.yaml: an array, a list of them, or None."""


class CaseJudge:
    def __init__(self, task: BenchTask, case: TaskCase, golden: Golden) -> None:
        self.task, self.case, self.golden = task, case, golden
        get_input = self._function("get_input")
        drawn = case.inputs, case.attributes, golden.library, get_input, case.number
        tensors = make_inputs(*drawn, tensor_names(case, golden))
        self.inputs = {name: _mapped(to_numpy, value) for name, value in tensors.items()}

    def arguments(self, is_wide: bool = False) -> dict[str, Any]:
        """Fresh copies, since a golden may write to them. `is_wide` makes floats float64."""
        tensor = partial(self._tensor, is_wide=is_wide)
        tensors = {name: _mapped(tensor, value) for name, value in self.inputs.items()}
        return tensors | attributes_for(self.case, self.golden)

    def judge(self, returned: Any) -> list[Judgement]:
        """`returned` is what the wrapper gave for `arguments()`."""
        raw = self._named(returned)
        actual, truth = self._comparable(raw), self._reference("oracle", is_wide=True)
        on_cpu = cache(lambda: dict(_flattened(self._reference("bench", is_wide=False))))
        if (got := list(dict(_flattened(actual)))) != (wanted := list(dict(_flattened(truth)))):
            return [Judgement(output=", ".join(wanted), fault=f"the results are {', '.join(got)}")]
        declared = {output.name: output for output in self.task.outputs}
        judgements = []
        for name in actual:
            output = declared.get(name, TaskOutput(name=name))
            if isinstance(output.index_gather, IndexGather):
                fault = self._index_fault(output.index_gather, raw[name], raw)
                judgements.append(Judgement(output=name, fault=fault))
            pairs = zip(
                _flattened({name: actual[name]}), _flattened({name: truth[name]}), strict=True
            )
            for (label, ours), (_, theirs) in pairs if output.compare else ():
                cpu_output = partial(lambda label: on_cpu()[label], label)
                judgements.append(judge(label, ours, theirs, cpu_output, self.task.thresholds))
        return judgements

    def _tensor(self, array: Array, is_wide: bool = False) -> Any:
        copy = array.astype(np.float64 if is_wide and is_floating(array.dtype) else array.dtype)
        return to_torch(copy) if self.golden.library == "torch" else copy

    def _function(self, name: str) -> Callable[..., Any] | None:
        function = self.golden.namespace.get(name)
        return function and partial(self.golden.run, function)

    def _reference(self, suffix: str, is_wide: bool) -> Outputs:
        function = self.golden.namespace.get(f"{self.golden.name}_{suffix}", self.golden.function)
        parameters = inspect.signature(function).parameters
        arguments = {key: x for key, x in self.arguments(is_wide).items() if key in parameters}
        with np.errstate(all="ignore"), self._quick_products():
            return self._comparable(self._named(self.golden.run(function, **arguments)))

    def _quick_products(self) -> Any:
        if self.golden.library != "torch":
            return nullcontext()
        from orchestrator.design.goldens.torch_settings import QuickProducts

        return QuickProducts()

    def _named(self, returned: Any) -> Outputs:
        names = [output.name for output in self.task.outputs]
        is_several = isinstance(returned, tuple | list) and len(names) != 1
        results = returned if is_several else [returned]
        names += [f"output {at}" for at in range(len(names), len(results))]
        return {name: _mapped(to_numpy, x) for name, x in zip(names, results, strict=False)}

    def _comparable(self, outputs: Outputs) -> Outputs:
        if (get_output := self._function("get_output")) is None:
            return outputs
        tensors = {name: _mapped(self._tensor, value) for name, value in outputs.items()}
        results = get_output(**{**self.case.attributes, **tensors})
        return {name: _mapped(to_numpy, x) for name, x in zip(outputs, results, strict=False)}

    def _index_fault(self, rule: IndexGather, indices: Array, outputs: Outputs) -> str | None:
        source = self.inputs[rule.input]
        default = self.golden.signature.parameters[rule.dim_attr].default
        axis = self.case.attributes.get(rule.dim_attr, default)
        if rule.value_output:
            values = outputs[rule.value_output]
        else:
            with np.errstate(invalid="ignore"):
                values = getattr(np, rule.value_reduce or "amax")(source, axis, keepdims=True)
        if indices.size != values.size:
            return f"it has {indices.size:,} indices for {values.size:,} values"
        if outside := np.count_nonzero((indices < 0) | (indices >= source.shape[axis])):
            return f"{outside:,} indices are out of range"
        selected = np.take_along_axis(source, indices.reshape(values.shape), axis)
        is_right = (selected == values) | (np.isnan(selected) & np.isnan(values))
        wrong = np.count_nonzero(~is_right)
        return f"{wrong:,} indices select another value" if wrong else None


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_mapped(function, item) for item in value]
    return function(value) if hasattr(value, "dtype") else value


def _flattened(outputs: Mapping[str, Any]) -> Iterator[tuple[str, Array]]:
    for name, value in outputs.items():
        if isinstance(value, list):
            yield from _flattened({f"{name}[{at}]": item for at, item in enumerate(value)})
        elif value is not None:
            yield name, np.asarray(value)
