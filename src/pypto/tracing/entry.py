"""From a golden and the types of its arguments to a computation."""

from __future__ import annotations

import inspect
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pypto.error import FeError
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Value, ancestors
from pypto.graph.scalars import Var
from pypto.tracing.computation import Computation, Parameter, TensorType, final_state
from pypto.tracing.enclosing import bounded, enclose_reads
from pypto.tracing.from_numpy.tracer import trace_numpy
from pypto.tracing.function import GoldenRaisedError, Traceable
from pypto.tracing.lists import nesting_of
from pypto.tracing.literals import python_source
from pypto.tracing.symbols import HostNumber
from pypto.tracing.tensors import integers, pointwise
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import Trace, TracedResult
from pypto.tracing.trips import Treatments

_IN_AN_ARM = (
    "\nThis is inside a branch on a tensor, of which both arms are traced. To refuse some values, "
    "let the `raise` stand right under the `if` that tests them"
)


def trace_golden(
    golden: Traceable,
    tensors: Mapping[str, TensorType],
    scalars: Mapping[str, Any],
    axes: Mapping[str, Var],
    output_dtypes: Sequence[DataType | None] = (),
    extents: Mapping[str, int] | None = None,
    pins: Collection[str] = (),
) -> Computation:
    """Parameters in neither `tensors` nor `scalars` take their defaults.

    `output_dtypes` settle only the results that the golden leaves in float64. `extents` are
    typical sizes of the axes: where the golden branches on a size, the trace follows them.
    `pins` are numbers to fix in the kernel, even if it could take them at run time.
    """
    loops = Treatments()
    while True:
        loops.begin()
        try:
            computation = _trace(
                golden, tensors, scalars, axes, output_dtypes, extents, pins, loops
            )
            if loops.is_settled():
                return computation
        except FeError as error:
            if not loops.revised_after(error):
                raise _with_obstacle(error, loops.obstacle) from error.__cause__


def _with_obstacle(error: FeError, obstacle: FeError | None) -> FeError:
    """What unrolling has run into, with what kept a loop from being rolled."""
    if obstacle and obstacle.cause != error.cause:
        place = f"{obstacle.location.short}: " if obstacle.location else ""
        error.cause += f"\nIts loop was unrolled because of {place}{obstacle.cause}"
    return error


def _trace(
    golden: Traceable,
    tensors: Mapping[str, TensorType],
    scalars: Mapping[str, Any],
    axes: Mapping[str, Var],
    output_dtypes: Sequence[DataType | None],
    extents: Mapping[str, int] | None,
    pins: Collection[str],
    loops: Treatments,
) -> Computation:
    golden = golden.taking(tensors)
    given = golden.complete({**scalars, **tensors})
    with Trace(axes, extents or {}, loops) as trace:
        loads = {name: trace.load(name, tensors[name]) for name in given if name in tensors}
        handles = {name: Handle(value) for name, value in loads.items()}
        for name, value in loads.items():
            trace.bind(name, value)
        symbols = {
            name: HostNumber(name, value, frozenset([name]))
            for name, value in given.items()
            if type(value) in (int, float) and name not in pins
        }
        try:
            results, returned = _tracer_for(golden)(golden, given | symbols | handles)
            for trip in trace.trips:
                raise trip.refusal("an exception or a `return` ends it")
            finals = {name: handle.value for name, handle in handles.items()}
            updates = {n: x for n, x in finals.items() if x is not loads[n] and 0 not in x.shape}
            typed = [_output(x, output_dtypes[at : at + 1]) for at, x in enumerate(results)]
            outputs, trims = bounded(trace, typed)
            roots = [*outputs, *updates.values(), *([trims.lengths] if trims else [])]
            enclose_reads(trace, roots, {x: loads[name] for name, x in updates.items()})
        except FeError as error:
            error.location = error.location or golden.location
            if isinstance(error, GoldenRaisedError) and any(x.index is None for x in trace.trips):
                error.cause += _IN_AN_ARM
            raise
    trace.variables |= {final_state(name): [value] for name, value in finals.items()}
    if (
        not outputs
        and not updates
        and not any(handles[x].writes for x in finals if 0 in finals[x].shape)
    ):
        message = f"{golden.name} returns nothing and writes to no argument; return a tensor"
        raise FeError(message, golden.location)
    values = trace.live_values([*loads.values(), *roots, *trace.checks])
    live = set(values)
    integers.guard_positions(trace, values)
    pinned = trace.pinned | (given.keys() - loads.keys() - symbols.keys())
    traits = [(x, ancestors([value])) for x, value in {*trace.assumed.required_traits(live)}]
    # What follows from a pinned number is no longer watched, and may meet an integer tensor.
    has_integers = any(value.dtype.is_integer for value in loads.values())
    owners = {item: name for name, items in golden.lists.items() for item in items}
    parameters = [
        Parameter(
            name,
            loads.get(name),
            _default(golden.declared.parameters[owners.get(name, name)]),
            name in pinned,
            given[name] if name in pinned and python_source(given[name]) else None,
            owners.get(name),
            frozenset(trait for trait, sources in traits if loads.get(name) in sources),
            trace.assumed.number_types(name, given[name], name in pinned and has_integers),
        )
        for name in golden.signature.parameters
    ]
    return Computation(
        library=golden.library,
        axes=dict(axes),
        parameters=parameters,
        values=values,
        outputs=outputs,
        nesting=nesting_of(returned),
        variables=trace.variables,
        host_scalars=[scalar for scalar in trace.host_scalars.values() if scalar.value in live],
        guards=list(trace.guards.values()),
        notes=list(trace.notes.values()),
        host_guards=trace.host_guards(),
        checks=list(trace.checks.values()),
        updates=updates,
        trims=trims,
        returned={
            at: name
            for at, result in enumerate(results)
            for name in updates
            if result.handle is handles[name] and outputs[at] is updates[name]
        },
        float64=trace.float64,
        float64_line=trace.float64_line,
    )


def _tracer_for(golden: Traceable) -> Any:
    if golden.library == "numpy":
        return trace_numpy
    from pypto.tracing.from_torch.tracer import trace_torch

    return trace_torch


def _output(result: TracedResult, declared: Sequence[DataType | None]) -> Value:
    if result.was_float64 and declared and declared[0] and declared[0].is_float:
        return pointwise.cast(result.value, declared[0])
    return result.value


def _default(parameter: inspect.Parameter) -> str | None:
    """A default with no spelling, such as a dataclass, becomes None, which stands for it."""
    if parameter.default is parameter.empty:
        return None
    return python_source(parameter.default) or "None"
