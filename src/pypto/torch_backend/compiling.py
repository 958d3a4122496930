"""From a golden to Ascend C, through the tracer and the scheduler, as plain data for the cache."""

from __future__ import annotations

import linecache
import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import sympy
import torch

from pypto.chips import Chip
from pypto.compiler import compile_graph, schedule_graph
from pypto.error import FeError
from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.kernel_cache import kernel_to_plain, scalar_to_plain
from pypto.source import Location
from pypto.tiling.schedule import Schedule
from pypto.torch_backend.golden import AtenGolden, StoredOperand
from pypto.tracing.computation import Computation, TensorType
from pypto.tracing.entry import trace_golden
from pypto.tracing.float64.refine import keep_float64
from pypto.tracing.from_torch.tensors import dtype_of
from pypto.tracing.function import Traceable
from pypto.tracing.graphs import kernel_outputs, whole_graph
from pypto.tracing.live import instrumented
from pypto.tracing.symbols import Size

_FUNCTIONS = {
    "Add": lambda *terms: sum(terms),
    "Mul": lambda *factors: scalars.product(factors),
    "Pow": lambda base, power: math.prod([base] * power),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), scalars.divide),
    **dict.fromkeys(("Mod", "PythonMod"), scalars.modulo),
    "Max": scalars.maximum,
    "Min": scalars.minimum,
}


def compile_golden(
    golden: AtenGolden,
    numbers: Mapping[str, Any],
    fixed: Mapping[str, Any],
    axes: tuple[Var, ...],
    schedule: Schedule,
    chip: Chip,
) -> dict[str, Any]:
    """It holds at `numbers`, and wherever else its guards do. The `fixed` ones are compiled in."""
    computation = _trace(golden, numbers, fixed, axes)
    plain = partial(scalar_to_plain, extents=axes)
    outputs = kernel_outputs(computation)
    places = computation.trims.places if computation.trims else {}
    tensors = [x.value for x in computation.parameters if x.value]
    pins = (x for x in computation.parameters if x.is_pinned and type(x.pinned_to) is float)
    record = {
        "guards": [plain(guard.condition) for guard in computation.guards],
        "host_guards": [guard.expression for guard in computation.host_guards]
        + [f"{x.name}.hex() == {x.pinned_to.hex()!r}" for x in pins if x.name not in fixed],
        "operands": [[*map(plain, value.shape)] for value in tensors],
        "results": [([*map(plain, x.shape)], x.dtype.value, places.get(x)) for x in outputs],
        "has_lengths": computation.trims is not None,
        "parameters": [],
        "kernel": None,
    }
    if computation.updates or computation.checks or any(0 not in x.shape for x in outputs):
        graph = whole_graph(computation, [f"result {at}" for at in range(len(outputs))])
        blocked = schedule_graph(replace(graph, name=golden.name), schedule, chip).graph
        record["parameters"] = [
            name for name, x in blocked.parameters.items() if x is not ir.STATUS
        ]
        record["kernel"] = kernel_to_plain(compile_graph(blocked, chip))
    return record


def _trace(
    golden: AtenGolden, numbers: Mapping[str, Any], fixed: Mapping[str, Any], axes: tuple[Var, ...]
) -> Computation:
    file, text = f"<pypto>/{golden.name}.py", golden.text(golden.name, {})
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    namespace: dict[str, Any] = {"__name__": golden.name}
    exec(compile(text, file, "exec"), namespace)
    function = instrumented(namespace[golden.name])

    @wraps(function)
    def with_result(*arguments: Any) -> Any:
        """The tracer insists on a result or a write, and these ops may only check."""
        results = function(*arguments)
        return torch.empty(0) if results is None else results

    traceable = Traceable(golden.name, with_result, "torch", Location(file, 1), "")
    named = {axis.name: axis for axis in axes}
    dynamic = named | {name: named[x] for name, x in fixed.items() if isinstance(x, str)}
    types = {x.name: _type_of(x, {**fixed, **dynamic}) for x in golden.operands}
    given = {**numbers, **{name: Size(axis) for name, axis in dynamic.items()}}
    with torch._C._DisableAutocast():
        computation = trace_golden(traceable, types, given, named, extents=numbers, pins=fixed)
    if not golden.has_results:
        computation.outputs = []
    keep_float64(computation)
    return computation


def _type_of(operand: StoredOperand, sizes: Mapping[str, Any]) -> TensorType:
    known = {sympy.Symbol(name): x for name, x in sizes.items() if isinstance(x, int)}

    def scalar(size: Any) -> Scalar:
        if isinstance(size, int) or size.is_Integer:
            return int(size)
        if size.is_Symbol:
            return sizes[size.name]  # type: ignore[no-any-return]
        if size.free_symbols <= known.keys():
            return int(size.xreplace(known))
        if (function := _FUNCTIONS.get(type(size).__name__)) is None:
            raise FeError(f"a kernel cannot work out the size {size}")
        return function(*map(scalar, size.args))  # type: ignore[no-any-return, operator]

    return TensorType(tuple(map(scalar, operand.shape)), dtype_of(operand.dtype))
