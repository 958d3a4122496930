"""Works out tensors that depend on no argument, for goldens that loop over them or test them."""

from __future__ import annotations

from dataclasses import replace
from types import SimpleNamespace
from typing import cast

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, Array, DataType
from pypto.graph.evaluate import Evaluator
from pypto.graph.ir import Value, ancestors
from pypto.tracing.trace import current_trace, unrounded

FLOAT64 = cast(
    DataType,
    SimpleNamespace(
        numpy=np.dtype(float),
        is_float=True,
        lowest=-np.inf,
        highest=np.inf,
        size=8,
        is_low_bit=False,
    ),
)
"""What the ops' NumPy meanings ask of a type, for the one that the graph lacks."""


def constant_array(value: Value) -> Array | None:
    trace, insisted = current_trace(), _insisted_on()
    if any(map(_varies, ancestors([value]) - insisted.keys())):
        return None
    evaluator = Evaluator({})
    arrays = evaluator.values
    for step in trace.live_values([value]):
        if step in insisted:
            arrays[step] = np.full(step.shape, insisted[step], step.dtype.numpy)
            continue
        operands = [arrays[operand] for operand in step.inputs]
        if step in trace.float64:
            stand_in = replace(step, dtype=FLOAT64) if step.dtype is F32 else step
            if (number := unrounded(step)) is not None:
                stand_in.attrs = {"fill": number}
        else:
            stand_in = step
            operands = [x.astype(y.dtype.numpy) for x, y in zip(operands, step.inputs, strict=True)]
        with np.errstate(all="ignore"):
            arrays[step] = step.op.evaluate(stand_in, operands, evaluator.resolve)
    return arrays[value]


def _insisted_on() -> dict[Value, int]:
    """The arguments of one integer that the kernel refuses unless it is this one."""
    found = {}
    for condition in current_trace().checks:
        is_negated = condition.op is ops.logical_not
        test = condition.inputs[0] if is_negated else condition
        if test.op is not (ops.ne if is_negated else ops.eq):
            continue
        for side, other in (test.inputs, test.inputs[::-1]):
            argument, number = _lone_argument(side), ops.constant_of(other)
            if argument and number is not None and 0 <= number <= argument.dtype.highest:
                found[argument] = int(number)
    return found


def _lone_argument(value: Value) -> Value | None:
    """The one-element argument that `value` is, by way of types that hold it."""
    types = [value.dtype]
    while value.op in (ops.reshape, ops.view, ops.cast):
        (value,) = value.inputs
        types.append(value.dtype)
    own = value.dtype
    is_kept = all(
        x.is_integer and x.lowest <= own.lowest and own.highest <= x.highest for x in types
    )
    return value if is_kept and value.op is ops.load and scalars.product(value.shape) == 1 else None


def _varies(value: Value) -> bool:
    numbers = (*value.shape, *value.attrs.get("offsets", ()), value.attrs.get("fill", 0))
    return value.op in (ops.load, ops.loop) or bool(scalars.variables_of(*numbers))
