"""Chooses modules: each holds a heavy step, and ends where few named tensors cross."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.design.understanding.shape_sources import shape_sources
from pypto.graph import ops
from pypto.graph.ir import Value, ancestors
from pypto.tracing.computation import Computation

MOST_MODULES = 4
"""Each phase builds all the modules before it again."""
MOST_CROSSING = 3


@dataclass(frozen=True)
class Part:
    values: list[Value]
    inputs: dict[str, int | None]
    """By name, the part that makes it, counted from 1. None for a primary input."""
    outputs: dict[str, Value]


def is_heavy(value: Value) -> bool:
    return isinstance(value.op, ops.Matmul | ops.Reduction | ops.Scan | ops.Argsort)


def split(computation: Computation, output_names: Sequence[str], most: int) -> list[Part]:
    return _ModuleSplitter(computation, output_names).parts(most)


class _ModuleSplitter:
    def __init__(self, computation: Computation, output_names: Sequence[str]) -> None:
        self.computation = computation
        self.primary = {p.value: p.name for p in computation.parameters if p.value}
        self.finals = dict(zip(output_names, computation.outputs, strict=True))
        self.steps: list[Value] = []
        """What follows from the input tensors. Any module may work out the rest for itself."""
        varying, self.after_heavy = set(self.primary), set[Value]()
        returned = ancestors(computation.outputs)
        for value in computation.values:
            if value in returned and not varying.isdisjoint(value.inputs):
                varying.add(value)
                self.steps.append(value)
                if is_heavy(value) or not self.after_heavy.isdisjoint(value.inputs):
                    self.after_heavy.add(value)
        self.names = _boundary_names(computation, output_names)
        self.names |= {value: name for name, value in reversed(self.finals.items())}
        place = {value: at for at, value in enumerate(self.steps)}
        self.last_use = {x: place[value] for value in self.steps for x in value.inputs}

    def parts(self, most: int) -> list[Part]:
        groups = self._heavy_groups()
        cuts = [
            self._best_cut(first[-1], second[0]) for first, second in itertools.pairwise(groups)
        ]
        found = [cut for cut in cuts if cut is not None]
        if len(found) >= most:
            found = [found[len(found) * k // most] for k in range(1, most)]
        parts: list[Part] = []
        for start, end in itertools.pairwise([0, *found, len(self.steps)]):
            parts.append(self._part(start, end, parts))
        return parts

    def _heavy_groups(self) -> list[list[int]]:
        """Reductions that share an extent and come back to it, as in a softmax, stay together."""
        groups: list[list[int]] = []
        previous: Value | None = None
        for at, value in enumerate(self.steps):
            if is_heavy(value):
                if previous is None or not _belong_together(previous, value):
                    groups.append([])
                groups[-1].append(at)
                previous = value
        return groups

    def _crossing(self, cut: int) -> list[Value]:
        """Unnamed light steps on the inputs, such as a cast, need no wire of their own."""
        used = [x for x in self.steps[:cut] if self.last_use.get(x, 0) >= cut]
        return [x for x in used if x in self.names or x in self.after_heavy]

    def _best_cut(self, after: int, before: int) -> int | None:
        """The narrowest, and of those the latest, so that light steps join their producer."""
        options = []
        for cut in range(after + 1, before + 1):
            crossing = self._crossing(cut)
            needed = {name for x, name in self.primary.items() if self.last_use.get(x, 0) >= cut}
            names = [self.names.get(value) for value in crossing]
            is_wired = None not in names and needed.isdisjoint(names)
            if is_wired and self.steps[cut - 1] in self.names and len(names) <= MOST_CROSSING:
                options.append((len(names), -cut))
        return -min(options)[1] if options else None

    def _part(self, start: int, end: int, earlier: list[Part]) -> Part:
        values, is_last = self.steps[start:end], end == len(self.steps)
        made = {
            value: (name, at)
            for at, p in enumerate(earlier, 1)
            for name, value in p.outputs.items()
        }
        outputs = {self.names[x]: x for x in self._crossing(end) if x in values}
        taken = {name for part in earlier for name in part.outputs}
        outputs |= {
            name: value
            for name, value in self.finals.items()
            if name not in taken and (is_last or value in values)
        }
        used = ancestors(outputs.values(), stop_at=made)
        inputs: dict[str, int | None] = dict(made[value] for value in made if value in used)
        inputs |= {name: None for value, name in self.primary.items() if value in used}
        taken = {
            name
            for listed in (inputs, *(part.inputs for part in earlier))
            for name, source in listed.items()
            if source is None
        }
        inputs |= dict.fromkeys(shape_sources(self.computation, used, taken))
        return Part(values, inputs, outputs)


def _belong_together(first: Value, second: Value) -> bool:
    if ops.matmul in (first.op, second.op):
        return False
    is_one_reduction = second.inputs[0] is first
    return is_one_reduction or first.inputs[0].shape == second.inputs[0].shape


def _boundary_names(computation: Computation, taken: Sequence[str]) -> dict[Value, str]:
    """A name in the YAML means its variable's last binding of that type, short of the results."""
    inner = {value for value in computation.values if value.inputs} - set(computation.outputs)
    names: dict[Value, str] = {}
    for name, bindings in computation.variables.items():
        usable = [value for value in bindings if value in inner and name.isidentifier()]
        is_usable = (
            usable and name not in ("_", *taken) and set(bindings).isdisjoint(computation.outputs)
        )
        if is_usable and (usable[-1].name == name or usable[-1] not in names):
            names[usable[-1]] = name
    return names
