"""A traced computation, or a part of one, as a graph over whole tensors."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pypto.graph import ir, ops
from pypto.graph.builder import argument
from pypto.graph.ir import Buffer, Graph, Value
from pypto.graph.rewriter import without_dead_values
from pypto.tracing.computation import Computation, DataCheck


def kernel_outputs(computation: Computation) -> list[Value]:
    return [*computation.outputs, *([computation.trims.lengths] if computation.trims else [])]


def whole_graph(computation: Computation, output_names: Sequence[str]) -> Graph:
    """All of it as one kernel. The parameter for a host scalar is named by its expression."""
    values = {x.name: x.value for x in computation.parameters if x.value}
    values |= {x.expression: x.value for x in computation.host_scalars}
    inputs = {name: argument(name, x.shape or (1,), x.dtype) for name, x in values.items()}
    outputs = zip(output_names, kernel_outputs(computation), strict=True)
    stores = [(value, argument(name, value.shape or (1,), value.dtype)) for name, value in outputs]
    stores += [(value, inputs[name]) for name, value in computation.updates.items()]
    loads = {value: inputs[name] for name, value in values.items()}
    return graph_of(computation, loads, stores, computation.checks)


def graph_of(
    computation: Computation,
    loads: Mapping[Value, Buffer],
    stores: Sequence[tuple[Value, Buffer]],
    checks: Sequence[DataCheck] = (),
    modules: Sequence[Sequence[Value]] = (),
) -> Graph:
    """`loads` are the values that lie in memory: arguments, host scalars and earlier results."""
    sources = [parameter.value for parameter in computation.parameters]
    sources += [scalar.value for scalar in computation.host_scalars]
    copies: dict[Value, Value] = {}
    for value in dict.fromkeys(filter(None, (*sources, *computation.values))):
        copies[value] = replace(value, inputs=tuple(copies[x] for x in value.inputs))
        if buffer := loads.get(value):
            attrs = {"buffer": replace(buffer, shape=value.shape), "offsets": (0,) * value.rank}
            copies[value] = replace(value, op=ops.load, inputs=(), attrs=attrs)
    for scalar in computation.host_scalars:
        copies[scalar.value].name = _scalar_name(scalar.expression)
    read = {buffer.storage: replace(buffer, byte_offset=0) for buffer in loads.values()}
    effects: ir.Block = []
    for value, buffer in stores:
        seen, is_update = replace(buffer, shape=value.shape), buffer.storage in read
        effects.append(ir.Store(copies[value], seen, (0,) * value.rank, is_update=is_update))
        copies[value].name = copies[value].name or buffer.storage.name * (not is_update)
    effects += [ir.Check(copies[check.condition], check.failure) for check in checks]
    owners = {
        copies[x]: at for at, own in reversed([*enumerate(modules)]) for x in own if x in copies
    }
    body = _by_module(without_dead_values([*copies.values(), *effects]), owners)
    parameters: dict[str, Buffer] = {}
    for buffer in (read | {buffer.storage: buffer for _, buffer in stores}).values():
        name = buffer.storage.name
        parameters[f"{name}_{len(parameters)}" if name in parameters else name] = buffer
    extents = tuple(computation.axes.values())
    return Graph("op", parameters, extents, body, ir.failures_in(body))


def _scalar_name(expression: str) -> str:
    """`eps` for that parameter itself, and `beta1_term` for `1 - beta1`."""
    words = re.findall(r"(?<![\w.])[^\W\d]\w*\b(?![.(])", expression)
    return expression if [expression] == words else "_".join([*dict.fromkeys(words), "term"])


def _by_module(body: ir.Block, owners: Mapping[Value, int]) -> ir.Block:
    """A value that has no module goes to the first that needs it."""
    values = [statement for statement in body if isinstance(statement, Value)]
    last, modules = max(owners.values(), default=0), dict[Value, int]()
    for value in reversed(values):
        modules[value] = owners.get(value, modules.get(value, last))
        for operand in value.inputs:
            modules[operand] = min(modules.get(operand, last), modules[value])
    for value in values:
        modules[value] = max([modules[value], *(modules[x] for x in value.inputs if x.inputs)])
        value.hints = ir.Hints(module=modules[value])
    in_order = sorted(values, key=lambda value: modules[value] if value.inputs else -1)
    return [*in_order, *body[len(values) :]]
