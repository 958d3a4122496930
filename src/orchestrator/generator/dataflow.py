"""The generator's own copy of a phase's graph, which it is free to rewrite."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from orchestrator.phase import Phase
from orchestrator.recurrence import Update
from pypto.graph import ops, scalars
from pypto.graph.builder import Builder, current_builder
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar

Rule: TypeAlias = Callable[[Value], Value]
"""Gives what stands for a value, recording any new ops. Its operands are already rewritten."""


@dataclass(frozen=True)
class Dataflow:
    values: list[Value]
    """Only those that an output needs. Each module's come after those of the modules before."""
    outputs: list[Value]
    module: dict[Value, int]
    """The position, among the phase's modules, of the one that does each value."""

    @staticmethod
    def of(phase: Phase, known: Mapping[Value, Value], more: Sequence[Value] = ()) -> Dataflow:
        """`known` gives loads for the values already in memory. `more` follow the outputs."""
        owner = {
            value: position
            for position, module in reversed(list(enumerate(phase.modules)))
            for value in module.values
        }
        sources = [parameter.value for parameter in phase.computation.parameters]
        sources += [scalar.value for scalar in phase.computation.host_scalars]
        values = [value for value in (*sources, *phase.computation.values) if value is not None]
        copies: dict[Value, Value] = {}
        for value in dict.fromkeys(values):
            inputs = tuple(copies[operand] for operand in value.inputs)
            copies[value] = known.get(value) or replace(value, inputs=inputs)
        for scalar in phase.computation.host_scalars:
            copies[scalar.value].name = _scalar_name(scalar.expression)
        for name, value in phase.outputs.items():
            copies[value].name = copies[value].name or name
        outputs = [copies[value] for value in (*phase.outputs.values(), *more)]
        module = {copies[value]: owner[value] for value in copies if value in owner}
        return _tidy(list(copies.values()), outputs, module)

    @staticmethod
    def of_update(update: Update, trip: Scalar, module: int) -> Dataflow:
        """One step of a recurrence, in a loop whose index is `trip`."""
        copies: dict[Value, Value] = {}
        for value in update.values:
            copies[value] = copy = replace(value, inputs=tuple(copies[x] for x in value.inputs))
            if value.op is ops.view:
                moved = (scalars.substitute(x, {update.trip: trip}) for x in value.attrs["offsets"])
                copy.attrs = {"offsets": tuple(moved)}
        values = list(copies.values())
        return _tidy(values, [copies[update.state]], dict.fromkeys(values, module))

    def rewritten(self, rule: Rule) -> Dataflow:
        stand_ins: dict[Value, Value] = {}
        module: dict[Value, int] = {}
        with Builder() as builder:
            for value in self.values:
                start, builder.location = len(builder.body), value.location
                copy = builder.add(replace(value, inputs=tuple(stand_ins[x] for x in value.inputs)))
                stand_in = stand_ins[value] = rule(copy)
                stand_in.name = stand_in.name or value.name
                for made in builder.body[start:]:
                    assert isinstance(made, Value)
                    module[made] = self.module[value]
        return _tidy(list(module), [stand_ins[value] for value in self.outputs], module)

    def users(self) -> dict[Value, list[Value]]:
        found = defaultdict(list)
        for value in self.values:
            for operand in dict.fromkeys(value.inputs):
                found[operand].append(value)
        return found


def again(value: Value, *inputs: Value, **changes: object) -> Value:
    """Records `value`'s op once more, on other inputs."""
    return current_builder().add(replace(value, inputs=inputs, name="", **changes))  # type: ignore[arg-type]


def _scalar_name(expression: str) -> str:
    """`eps` for that parameter itself, and `beta1_term` for `1 - beta1`."""
    words = re.findall(r"(?<![\w.])[^\W\d]\w*\b(?![.(])", expression)
    return expression if [expression] == words else "_".join([*dict.fromkeys(words), "term"])


def _tidy(values: Sequence[Value], outputs: list[Value], owner: Mapping[Value, int]) -> Dataflow:
    """Drops dead values, and gives one that has no module to the first module that needs it."""
    module = dict.fromkeys(outputs, max(owner.values(), default=0))
    for value in reversed(values):
        if value in module:
            module[value] = owner.get(value, module[value])
            for operand in value.inputs:
                module[operand] = min(module.get(operand, module[value]), module[value])
    live = [value for value in values if value in module]
    for value in live:
        module[value] = max([module[value], *(module[x] for x in value.inputs if x.inputs)])
    live.sort(key=lambda value: module[value] if value.inputs else -1)
    return Dataflow(live, outputs, module)
