"""`pypto.compile_function`: a NumPy or torch function as one kernel, with no design."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper
from typing import Any

import numpy as np

from pypto.chips import find_chip
from pypto.compiler import schedule_graph
from pypto.error import FeError
from pypto.frontend.platform import platform
from pypto.frontend.rewrite import read_source
from pypto.graph import dtypes, ir
from pypto.graph.dtypes import Array
from pypto.graph.fingerprint import fingerprint
from pypto.kernel_cache import compile_cached
from pypto.runtime.device import choose_npu
from pypto.runtime.executable import Executable
from pypto.source import Location
from pypto.tiling.blocking.block_sizes import static_shape
from pypto.tiling.schedule import Schedule
from pypto.tracing.computation import Computation, Nesting, TensorType, Trait
from pypto.tracing.conversion import as_arrays, is_torch_tensor, to_torch
from pypto.tracing.entry import trace_golden
from pypto.tracing.float64.refine import keep_float64
from pypto.tracing.function import Traceable
from pypto.tracing.graphs import kernel_outputs, whole_graph
from pypto.tracing.lists import ungrouped
from pypto.tracing.live import instrumented


class CompiledFunction:
    """Each call traces the function anew, and compiles only a graph that it has not seen."""

    def __init__(self, function: Callable[..., Any], schedule: Schedule | None = None) -> None:
        if not inspect.isfunction(function):
            raise FeError(f"compile_function takes a function, not {type(function).__name__}")
        update_wrapper(self, function)
        self._function, self._schedule = function, schedule or Schedule()
        self._kernels: dict[tuple[str, str], tuple[list[str], Executable]] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(self._function).bind(*args, **kwargs)
        given = ungrouped(bound.arguments, _is_tensor)
        tensors = {name: value for name, value in given.items() if _is_tensor(value)}
        arrays = {name: np.array(x, order="C") for name, x in as_arrays(tensors).items()}
        is_torch = any(map(is_torch_tensor, tensors.values()))
        computation = self._trace(arrays, given, is_torch)
        _check_assumptions(computation, tensors)
        outputs = {
            f"result {at}": np.empty(static_shape(value), value.dtype.numpy)
            for at, value in enumerate(kernel_outputs(computation))
        }
        names, executable = self._kernel(whole_graph(computation, [*outputs]))
        executable.run([(arrays | outputs)[name] for name in names], (), choose_npu(None))
        convert = to_torch if is_torch else np.asarray
        for name in computation.updates:
            tensors[name][...] = convert(arrays[name])
        results = [*map(convert, _trimmed(computation, [*outputs.values()]))]
        for at, name in computation.returned.items():
            results[at] = tensors[name]
        return _nested(computation.nesting, results) if results else None

    def _trace(
        self, arrays: Mapping[str, Array], given: Mapping[str, Any], is_torch: bool
    ) -> Computation:
        function, code = self._function, inspect.unwrap(self._function).__code__
        location = Location(code.co_filename, code.co_firstlineno)
        traced = instrumented(function)
        if traced is not function:
            traced.__signature__ = inspect.signature(function)
        source = read_source(inspect.unwrap(function))
        golden = Traceable(code.co_name, traced, "torch" if is_torch else "numpy", location, source)
        types = {n: TensorType(x.shape, dtypes.from_numpy(x.dtype)) for n, x in arrays.items()}
        numbers = {name: value for name, value in given.items() if name not in arrays}
        computation = trace_golden(golden, types, numbers, {}, pins=golden.declared.parameters)
        keep_float64(computation)
        return computation

    def _kernel(self, graph: ir.Graph) -> tuple[list[str], Executable]:
        """With the names of the tensors that it takes."""
        chip = find_chip(platform.name)
        key = chip.name, fingerprint(graph)
        if key not in self._kernels:
            blocked = schedule_graph(graph, self._schedule, chip).graph
            names = [name for name, buffer in blocked.parameters.items() if buffer is not ir.STATUS]
            self._kernels[key] = names, Executable(compile_cached(blocked, chip), blocked)
        return self._kernels[key]


def _is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray) or is_torch_tensor(value)


def _trimmed(computation: Computation, arrays: Sequence[Array]) -> Sequence[Array]:
    if computation.trims is None:
        return arrays
    *results, lengths = arrays
    places = (computation.trims.places.get(value, ()) for value in computation.outputs)
    cuts = (tuple(slice(None if at is None else lengths[at]) for at in each) for each in places)
    return [np.array(array[cut]) for array, cut in zip(results, cuts, strict=True)]


def _check_assumptions(computation: Computation, tensors: Mapping[str, Any]) -> None:
    for parameter in (x for x in computation.parameters if x.value):
        name, tensor = parameter.name, tensors[parameter.name]
        others = [other for key, other in tensors.items() if key != name]
        is_torch = is_torch_tensor(tensor)
        holds: dict[Trait, bool] = {
            "contiguous": tensor.is_contiguous() if is_torch else tensor.flags.c_contiguous,
            "no_grad": not (is_torch and tensor.requires_grad),
            "distinct": all(other is not tensor for other in others),
        }
        for trait in (trait for trait in sorted(parameter.traits) if not holds[trait]):
            raise FeError(f"the function's result depends on {name} being {trait}, and it is not")
        if name in computation.updates and any(_share_memory(tensor, x) for x in others):
            raise FeError(f"{name} is written to, so no other argument may share its memory")


def _share_memory(one: Any, other: Any) -> bool:
    if is_torch_tensor(one) and is_torch_tensor(other):
        return bool(one.untyped_storage().data_ptr() == other.untyped_storage().data_ptr())
    return bool(np.may_share_memory(one, other))


def _nested(nesting: Nesting, results: Sequence[Any]) -> Any:
    if isinstance(nesting, int):
        return results[nesting]
    return type(nesting)(_nested(part, results) for part in nesting)


compile_function = CompiledFunction
