"""The cases of a gate: the listed shapes, then hostile ones, all within a budget."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from orchestrator import limits
from orchestrator.errors import DesignError, Problem
from orchestrator.gates.distributions import Distributions
from orchestrator.gates.inputs import Case, Draw, Made, Pattern
from orchestrator.understanding import scalars as scalar_arguments
from orchestrator.understanding.examples import Example
from orchestrator.understanding.operator import Operator, Variant
from orchestrator.understanding.sizes import extents_of, modest_extents, nearest_allowed
from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, DataType
from pypto.graph.ir import Value

# Work is counted in elements touched, with a multiply-add as a small part of one.
_HOSTILE_WORK = 2e7
_MODULE_WORK = 1e8
_ALL_HOSTILE_WORK = 3e9
_ALL_FIXED_HOSTILE_WORK = 3e7
"""For generated code with no dynamic axis, where every case is as large as the listed one."""
_GOLDEN_ELEMENTS = 1 << 28
"""Of the golden's largest tensor, which it holds whole even where the kernel streams it."""
_LARGE_EXTENT = 4099
_LARGE_SCALE = 100.0
_MASKS: tuple[Pattern, ...] = ("left padding", "right padding", "window", "outside window")

Extents = dict[str, int]


def describe(extents: Mapping[str, int]) -> str:
    return ", ".join(f"{name}={size}" for name, size in extents.items()) or "the fixed shapes"


class CasePlanner:
    def __init__(self, operator: Operator, variant: Variant, is_consolidated: bool) -> None:
        self.operator, self.variant, self.is_consolidated = operator, variant, is_consolidated
        self.interface = operator.interface
        self.axes = self.interface.symbols.axes
        self.distributions = Distributions(self.interface, variant)
        self.pinned = {p.name for p in variant.computation.parameters if p.is_pinned}
        self.notes: list[str] = []

    def plan(self, blocks: Mapping[str, int], is_edited: bool = False) -> list[Case]:
        cases: list[Case] = []
        budget = _ALL_HOSTILE_WORK if self.axes or is_edited else _ALL_FIXED_HOSTILE_WORK
        for case in (*self._listed(), *self._hostile(blocks)):
            if any((case.arguments, case.seed) == (c.arguments, c.seed) for c in cases):
                continue
            if case.is_listed or budget > 0:
                cases.append(case)
                budget -= 0 if case.is_listed else self.work(case.extents)
            else:
                self.notes.append(f"not run, to keep the gate within its budget: {case.name}")
        return cases

    def _elements(self, value: Value, extents: Extents) -> int:
        sizes = {axis: extents[name] for name, axis in self.variant.computation.axes.items()}
        return math.prod(scalars.evaluate(extent, sizes) for extent in value.shape)

    def work(self, extents: Extents) -> float:
        sizes = {axis: extents[name] for name, axis in self.variant.computation.axes.items()}
        total = 0.0
        for value in self.variant.computation.values:
            depth = value.inputs[0].shape[-1] if value.op is ops.matmul else 0
            total += self._elements(value, extents) * (1 + scalars.evaluate(depth, sizes) / 32)
        return total

    def refuse_oversized(self) -> None:
        computation = self.variant.computation
        tensors = [*(p.value for p in computation.parameters if p.value), *computation.outputs]
        examples = [example for example in self.interface.examples if example.is_required]
        smallest = {name: axis.values.low for name, axis in self.axes.items()}
        places = [(extents_of(self.interface, e), e.location) for e in examples]
        entries = self.interface.tensors[0].entries
        first_line = entries[0].location if entries else self.operator.golden.location
        for extents, location in (*places, (smallest, first_line)):
            size = sum(self._elements(value, extents) * value.dtype.size for value in tensors)
            if extents is smallest:
                size = max(size, 4 * max(self._elements(v, extents) for v in computation.values))
            if size > limits.CASE_BYTES:
                raise DesignError(
                    Problem.LIMIT,
                    f"the tensors for {describe(extents)} take {size / 2**30:,.0f} GiB, and the "
                    f"limit for one case is {limits.CASE_BYTES >> 30} GiB. Verify on smaller "
                    "shapes; a dynamic axis takes any size afterwards",
                    location,
                )

    def can_run(self, example: Example) -> bool:
        return self._is_affordable(extents_of(self.interface, example), math.inf)

    def _is_affordable(self, extents: Extents, work: float) -> bool:
        largest = max(self._elements(value, extents) for value in self.variant.computation.values)
        return largest <= _GOLDEN_ELEMENTS and self.work(extents) <= work

    def _shrunk(self, extents: Extents, work: float) -> Extents:
        """Halves the largest axis until the case fits, or until halving no longer helps."""
        extents = dict(extents)
        while not self._is_affordable(extents, work):
            halved = {n: nearest_allowed(self.axes[n].values, s // 2) for n, s in extents.items()}
            smaller = [name for name in extents if 0 < halved[name] < extents[name]]
            smaller.sort(key=lambda name: -extents[name])
            options = (extents | {name: halved[name]} for name in smaller)
            better = next((o for o in options if self.work(o) < 0.8 * self.work(extents)), None)
            if better is None:
                break
            extents = better
        return extents

    def _admitted(self, extents: Extents) -> Extents | None:
        """These sizes, or the nearest that the golden's assumptions allow."""
        listed = [extents_of(self.interface, example) for example in self.interface.examples[:1]]
        options = [extents]
        for step in (2, 4, 8, 16, 32, 64, 128):
            rounded = {name: -(-size // step) * step for name, size in extents.items()}
            options += [extents | {name: size} for name, size in rounded.items()] + [rounded]
        options += [dict.fromkeys(extents, max(extents.values(), default=1))]
        options += [model | {name: size} for model in listed for name, size in extents.items()]
        for option in options:
            option = {n: nearest_allowed(self.axes[n].values, size) for n, size in option.items()}
            if self.variant.admits(option, self._scalars(option)):
                return option
        return None

    def _scalars(self, extents: Extents) -> dict[str, Any]:
        return self.interface.scalar_values(extents) | self.variant.flags

    def case(self, name: str, extents: Extents, **changes: Any) -> Case:
        values = self._scalars(extents) | changes
        arguments: dict[str, Any] = {}
        for argument in self.interface.arguments:
            key = argument.name
            if key not in values:
                arguments[key] = self.distributions.typical(key, extents)
            elif isinstance(values[key], Draw | Made | int | float | str | tuple | None):
                arguments[key] = values[key]
            elif not argument.has_default:
                arguments[key] = Made(0)
        return Case(f"{name}{describe(extents)}", arguments, 0, extents)

    def _listed(self) -> Iterator[Case]:
        interfaces = self.operator.documents.interfaces
        seeds = (interfaces.seeds if interfaces else [])[:8] or [0]
        made = [
            extents_of(self.interface, e) for e in self.interface.examples if e.made is not None
        ]
        is_empty = True
        for example in self.interface.examples:
            extents = extents_of(self.interface, example)
            if example.made is None and extents in made and not example.scalars:
                continue
            if case := self._from_example(example, extents):
                is_empty = False
                is_composition = interfaces and example.location.file == interfaces.location.file
                for seed in seeds if is_composition and self.is_consolidated else seeds[:1]:
                    name = case.name + (f", seed {seed}" if seed != seeds[0] else "")
                    yield replace(case, name=name, seed=seed, is_listed=True)
        if is_empty:
            modest = self._admitted(modest_extents(self.interface)) or modest_extents(
                self.interface
            )
            yield replace(self.case("", modest), is_listed=True)

    def _from_example(self, example: Example, extents: Extents) -> Case | None:
        fitted: Extents | None = extents
        work = math.inf if self.is_consolidated else _MODULE_WORK
        if (smaller := self._shrunk(extents, work)) != extents:
            fitted = self._admitted(smaller)
            if self.is_consolidated:
                self.notes.append(
                    f"{example.location.short}: the golden's own tensors for {describe(extents)} "
                    f"are too large to hold, so {describe(fitted or smaller)} is run in its place"
                )
        if fitted is None:
            return None
        numbers, changes = self.interface.numbers(fitted), dict[str, Any]()
        for name, written in example.scalars.items():
            argument = self.interface.scalars[name].argument
            value = scalar_arguments.converted_or_none(argument, written, numbers)
            if name not in self.pinned and isinstance(value, int | float):
                changes[name] = value
        patterns = self.interface.patterns
        unfolded = next((name for name in patterns.folded if name in example.shapes), None)
        if unfolded and fitted == extents:
            shape = example.shapes[unfolded]
            leading = shape[: len(shape) - len(patterns.shapes[unfolded]) + 1]
            for name in (name for name in patterns.folded if name not in self.variant.flags):
                tensor = self.distributions.typical(name, extents)
                changes[name] = replace(tensor, shape=(*leading, *tensor.shape[1:]))
        if example.made is not None and fitted == extents:
            for name in example.shapes.keys() - self.variant.flags.keys():
                changes[name] = Made(example.made, self.variant.dtypes[name].value)
        if not self.variant.admits(fitted, self._scalars(fitted) | changes):
            return None
        return self.case("" if example.made is None else "made inputs, ", fitted, **changes)

    def _hostile(self, blocks: Mapping[str, int]) -> Iterator[Case]:
        modest = modest_extents(self.interface)
        tails = {name: blocks.get(name, 1) + modest[name] for name in modest}
        ragged = self._admitted(self._shrunk(tails, _HOSTILE_WORK))
        if smallest := self._admitted(dict.fromkeys(modest, 1)):
            yield self.case("smallest, ", smallest)
        if ragged is not None:
            yield from self._hostile_values(ragged)
        for name in self.axes:
            block = blocks.get(name, 1)
            for size in (block + 1, block, block - 1) if block > 1 else (1,):
                if extents := self._admitted(modest | {name: size}):
                    yield self.case("at a block's edge, " if block > 1 else "", extents)
        for name, axis in self.axes.items():
            size = axis.values.high if axis.values.high < limits.LARGEST_EXTENT else _LARGE_EXTENT
            if extents := self._admitted(self._shrunk(modest | {name: size}, _HOSTILE_WORK)):
                yield self.case("large, ", extents)

    def _hostile_values(self, extents: Extents) -> Iterator[Case]:
        names = [name for name in self.variant.dtypes if name not in self.variant.flags]
        draws = {name: self.distributions.whole_range(name, extents) for name in names}
        floats = {name: d for name, d in draws.items() if DataType(d.dtype).is_float}
        signed = {name: d for name, d in floats.items() if d.low is None or d.low < 0}
        negative = {name: self._signed(name, extents, -1) for name in signed}
        integers = self._made_integers(extents)

        def case(name: str, changes: Mapping[str, Any]) -> Case:
            return self.case(name, extents, **{**integers, **changes})

        others = self._other_scalars(extents)
        # A scalar that is NaN or infinite hides all else, so the budget must not cut this case.
        if not all(math.isfinite(self._scalars(extents)[name]) for name in others):
            yield case("other scalars, ", others)
        if negative:
            yield case("all negative, ", negative)
        if len(negative) > 1:
            # A product of two negative tensors is positive, which would hide zero padding.
            positive = {name: self._signed(name, extents, 1) for name in list(signed)[1:]}
            yield case("opposite signs, ", negative | positive)
        large = {name: replace(d, scale=d.scale * _LARGE_SCALE) for name, d in floats.items()}
        is_weight = self.distributions.depths.__contains__
        large |= {
            n: d for n, d in floats.items() if is_weight(n) or self.distributions.has_range(n)
        }
        yield case("large magnitudes, ", large)
        masks = {name: d for name, d in draws.items() if d.dtype == BOOL.value and d.shape}
        for pattern in _MASKS if masks else ():
            patterned = {name: replace(d, pattern=pattern) for name, d in masks.items()}
            yield case(f"masks with {pattern}, ", patterned)
        if others:
            yield case("other scalars, ", others)

    def _made_integers(self, extents: Extents) -> dict[str, Made]:
        """Counts and indices must often agree with each other, as only the input maker knows."""
        for example in self.interface.examples:
            if example.made is not None and extents_of(self.interface, example) == extents:
                dtypes = {name: self.variant.dtypes[name] for name in example.shapes}
                return {
                    name: Made(example.made, dtype.value)
                    for name, dtype in dtypes.items()
                    if dtype.is_integer and dtype.size > 1 and name not in self.variant.flags
                }
        return {}

    def _other_scalars(self, extents: Extents) -> dict[str, Any]:
        values = self._scalars(extents)
        free = {n: v for n, v in values.items() if n not in self.pinned and type(v) in (int, float)}
        others = {name: _another(value) for name, value in free.items()}
        others = {n: v for n, v in others.items() if self.variant.admits(extents, values | {n: v})}
        return others if self.variant.admits(extents, values | others) else {}

    def _signed(self, name: str, extents: Extents, sign: int) -> Draw:
        tensor = self.distributions.typical(name, extents)
        if sign < 0:
            return replace(tensor, high=min(tensor.high or 0.0, 0.0))
        return replace(tensor, low=0.0) if tensor.high is None or tensor.high > 0 else tensor


def _another(value: float) -> float:
    """Far enough from `value` that a kernel which bakes it in is caught, as with a tiny `eps`."""
    if type(value) is int:
        return value + 2
    if not math.isfinite(value):
        return 1.5
    return 0.03125 if abs(value) < 0.01 else value * 0.75
