"""A computation on real arguments, in NumPy: for tests, and to tell which level holds a bug."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import FLOATS, Array
from pypto.graph.evaluate import Evaluator
from pypto.graph.ir import Value
from pypto.graph.scalars import Var
from pypto.tracing.computation import Computation
from pypto.tracing.tensors.constants import FLOAT64


def extents_of(computation: Computation, arguments: Mapping[str, Any]) -> dict[Var, int]:
    """Solves for the dynamic axes, one at a time, from the shapes of `arguments`."""
    equations = [
        extent - actual
        for parameter in computation.parameters
        if parameter.value
        for extent, actual in zip(
            parameter.value.shape, arguments[parameter.name].shape, strict=True
        )
    ]
    known: dict[Var, int] = {}
    for equation in equations * len(computation.axes):
        rest = scalars.substitute(equation, known)
        if len(unknown := scalars.variables_of(rest)) == 1:
            (axis,) = unknown
            at_zero, at_one = (scalars.evaluate(rest, {axis: n}) for n in (0, 1))
            root = scalars.divide(at_zero, at_zero - at_one)
            if isinstance(root, int) and scalars.evaluate(rest, {axis: root}) == 0:
                known[axis] = root
    return known


def _on_host(expression: str, computation: Computation, arguments: Mapping[str, Any]) -> Any:
    names: dict[str, Any] = {"math": math}
    for parameter in computation.parameters:
        if parameter.is_pinned:
            names[parameter.name] = parameter.pinned_to
        elif parameter.default and not parameter.value:
            names[parameter.name] = eval(parameter.default, names)
    sizes = {axis.name: n for axis, n in extents_of(computation, arguments).items()}
    return eval(expression, {**sizes, **names, **arguments})


def host_scalar_values(computation: Computation, arguments: Mapping[str, Any]) -> list[float]:
    return [float(_on_host(s.expression, computation, arguments)) for s in computation.host_scalars]


def guards_hold(computation: Computation, arguments: Mapping[str, Any]) -> bool:
    """Whether the trace stands for the golden on `arguments`."""
    extents = extents_of(computation, arguments)
    return (
        all(
            arguments.get(p.name, p.pinned_to) == p.pinned_to
            for p in computation.parameters
            if p.is_pinned
        )
        and all(scalars.evaluate(guard.condition, extents) for guard in computation.guards)
        and all(_on_host(g.expression, computation, arguments) for g in computation.host_guards)
    )


def in_float64(computation: Computation) -> None:
    """Takes the rounding out of a computation, which is then fit only to be evaluated."""
    bodies = {x.attrs["body"] for x in computation.values if x.op is ops.loop}
    bodies |= {x.attrs["body"] for body in bodies for x in body.walk() if x.op is ops.loop}
    values = {*computation.values, *(x for body in bodies for x in (*body.sources, *body.values))}
    as_bits = {y for x in values if x.op in (ops.bitcast, ops.reinterpret) for y in (x, *x.inputs)}
    for value in (x for x in values - as_bits if x.dtype in FLOATS):
        value.dtype = FLOAT64
        if value.op is ops.cast and value.inputs[0].dtype in (*FLOATS, FLOAT64):
            value.op = ops.copy
        elif "unrounded" in value.attrs:
            value.attrs = {"fill": value.attrs["unrounded"]}


def evaluate_computation(
    computation: Computation, arguments: Mapping[str, Any]
) -> dict[Value, Array]:
    evaluator = Evaluator(extents_of(computation, arguments))
    loads = {p.value: arguments[p.name] for p in computation.parameters if p.value}
    numbers = host_scalar_values(computation, arguments)
    for scalar, number in zip(computation.host_scalars, numbers, strict=True):
        loads[scalar.value] = np.float32(number)
    evaluator.values.update({value: np.asarray(array) for value, array in loads.items()})
    evaluator.run([value for value in computation.values if value not in loads])
    return evaluator.values
