"""Finds the tensor of the golden that each output in the YAML stands for."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.facts import Note, TensorEntry
from orchestrator.design.documents.interfaces import Interfaces, ModuleEntry, Wire
from orchestrator.design.documents.text import name_key
from orchestrator.design.goldens.golden import Golden
from orchestrator.design.understanding.cutting import (
    Origin,
    Origins,
    ancestors,
    contradiction,
    has_dtype,
    has_shape,
)
from orchestrator.design.understanding.updates import updates_among
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.computation import Computation, final_state

_MARKER = re.compile(r"\s*#[\s=-]*(?:module|模块)[ _]?M?(\d+)\b", re.IGNORECASE | re.ASCII)


@dataclass
class OriginFinder:
    interfaces: Interfaces
    computation: Computation
    symbols: Mapping[str, Scalar]
    primary: Mapping[str, Value | None]
    """By the YAML's names."""
    golden: Golden

    def find(self, notes: list[Note]) -> Origins:
        self._check_final_outputs()
        finals = {(x.module, x.name): Origin(None, at) for at, x in enumerate(self.returned)}
        for wire, argument in self.updated:
            finals[wire.module, wire.name] = Origin(final_state(argument), 0)
        origins: Origins = []
        for module in self.interfaces.modules:
            origins.append({})
            for entry in module.outputs:
                if (module.id, entry.name) in finals:
                    origin = finals[module.id, entry.name]
                    if not self._fits(value := origin.value_in(self.computation), entry):
                        raise contradiction(entry, value)
                elif variable := self._variable_named(entry, module):
                    origin = self._binding_of(variable, entry, module)
                else:
                    origin = self._by_marker(entry, module)
                    text = (
                        f"`{entry.name}` is taken for the golden's `{origin.variable}`, which its "
                        f"part marked as module {module.id} hands on"
                    )
                    notes.append(Note(text=text, location=entry.location))
                origins[-1][entry.name] = origin
        return origins

    @cached_property
    def updated(self) -> list[tuple[Wire, str]]:
        """The final outputs that are arguments, and which each is."""
        finals = self.interfaces.final_outputs
        found = updates_among([wire.name for wire in finals], self.computation)
        return [(finals[at], argument) for at, argument in found.items()]

    @cached_property
    def returned(self) -> list[Wire]:
        return [
            x for x in self.interfaces.final_outputs if all(x is not y for y, _ in self.updated)
        ]

    def _fits(self, value: Value, entry: TensorEntry) -> bool:
        return has_shape(value, entry, self.symbols) and has_dtype(value, entry)

    def _check_final_outputs(self) -> None:
        finals, returned = self.returned, self.computation.outputs
        if len(finals) != len(returned):
            raise DesignError(
                Problem.CONTRADICTION,
                f"final_outputs lists {len(finals)} but the golden returns {len(returned)}; "
                "list each returned value, in order",
                self.interfaces.final_outputs[0].location,
            )
        for wire, value in zip(finals, returned, strict=True):
            bound = self.computation.variables.get(wire.name, [])
            if bound and value not in bound and bound[-1] in returned:
                raise DesignError(
                    Problem.CONTRADICTION,
                    f"the golden returns `{wire.name}` in position "
                    f"{returned.index(bound[-1]) + 1}; put final_outputs in its order",
                    wire.location,
                )

    def _variable_named(self, entry: TensorEntry, module: ModuleEntry) -> str | None:
        variables = self.computation.variables
        alike = (name for name in variables if name_key(name) == name_key(entry.name))
        names = (f"{module.id}:{entry.name}", entry.name, *alike)
        return next((name for name in names if variables.get(name)), None)

    def _binding_of(self, variable: str, entry: TensorEntry, module: ModuleEntry) -> Origin:
        """The last binding with the declared type that this module can make."""
        bindings = list(self.computation.variables[variable])
        later = self.interfaces.modules[module.id :] if ":" not in variable else []
        for claim in reversed([e for m in later for e in m.outputs if e.name == entry.name]):
            claimed = [at for at, value in enumerate(bindings) if self._fits(value, claim)]
            if claimed and any(self._fits(value, entry) for value in bindings[: claimed[-1]]):
                del bindings[claimed[-1] :]
        matching = [at for at, value in enumerate(bindings) if self._fits(value, entry)]
        if not matching:
            raise contradiction(entry, bindings[-1])
        # `x = f(x)` may go on into later modules, and the last binding be the result itself.
        live = set(self.computation.values) - set(self.computation.outputs)
        listed = {w.name for m in self.interfaces.modules[: module.id] for w in m.inputs}
        unlisted = {value for name, value in self.primary.items() if name not in listed}
        clues: list[Callable[[Value], bool]] = [
            lambda value: self._marked_module(value) == module.id,
            lambda value: value in live,
            lambda value: not unlisted & ancestors([value]),
        ]
        for is_likely in clues:
            matching = [at for at in matching if is_likely(bindings[at])] or matching
        return Origin(variable, matching[-1])

    def _by_marker(self, entry: TensorEntry, module: ModuleEntry) -> Origin:
        """The one fitting variable that the lines under `# --- Module M1 ---` hand on."""
        variables = {n: v for n, v in self.computation.variables.items() if n.isidentifier()}
        handed_on = {
            operand
            for value in self.computation.values
            for operand in value.inputs
            if self._marked_module(operand) == module.id < self._marked_module(value)
        }
        named = {name_key(other.name) for other in module.outputs}
        fitting = [
            Origin(name, at)
            for name, bindings in variables.items()
            for at, value in enumerate(bindings)
            if self._fits(value, entry)
        ]
        found = {
            value: origin
            for origin in fitting
            if (value := origin.value_in(self.computation)) in handed_on
            and name_key(origin.variable or "") not in named
        }
        if len(found) == 1:
            return next(iter(found.values()))
        names = dict.fromkeys(origin.variable or "" for origin in fitting) or variables
        raise DesignError(
            Problem.CONTRADICTION,
            f"the golden has no variable `{entry.name}`. Its variables "
            f"{'of that shape and dtype ' if fitting else ''}are {', '.join(names)}; "
            "use one of those names, or bind this one in the golden",
            entry.location,
        )

    @cached_property
    def _markers(self) -> list[tuple[int, int]]:
        lines = enumerate(self.golden.source.split("\n"), 1)
        return [(at, int(match[1])) for at, line in lines if (match := _MARKER.match(line))]

    def _marked_module(self, value: Value) -> int:
        """0 if no marker comes before the line of the entry point that makes it."""
        line = list(value.location.chain())[-1].line if value.location else 0
        first = self.golden.location.line
        return next((module for at, module in reversed(self._markers) if first < at < line), 0)
