"""Turns listed shapes into examples, by finding the reading that fits the inputs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.documents.facts import AxisValues, Note, WrittenShape
from orchestrator.documents.spec_cases import ListedCase, Sizes
from orchestrator.errors import DesignError, Problem
from orchestrator.understanding.binding import Argument, find
from orchestrator.understanding.patterns import LAST, LEADING, Misfit, Patterns, show
from pypto.source import Location


@dataclass
class Example:
    """One call that the design asks for."""

    location: Location
    is_required: bool
    shapes: dict[str, Sizes] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    """By symbol."""
    scalars: dict[str, Any] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    made: int | None = None
    """Which of the input maker's cases it is."""
    is_for_speed: bool = False


@dataclass(frozen=True)
class ExampleReader:
    tensors: list[Argument]
    scalars: list[Argument]
    outputs: list[str]
    patterns: Patterns
    dynamic: list[str]
    hints: Mapping[str, int]
    """The values that the documents give to constant symbols."""
    ranges: Mapping[str, AxisValues]
    notes: list[Note]

    def read(self, cases: Sequence[ListedCase]) -> list[Example]:
        bare = [case for case in cases if case.sizes is not None and not self._shapes_named(case)]
        examples = []
        for case in cases:
            try:
                if case not in bare:
                    examples.append(self.solved(self._from_names(case)))
                elif not case.is_required:
                    examples += self._best_reading([case])
            except Misfit as misfit:
                self.set_aside(case.location, case.is_required, str(misfit))
        if required := [case for case in bare if case.is_required]:
            try:
                examples = self._best_reading(required) + examples
            except Misfit as misfit:
                self.set_aside(required[0].location, True, str(misfit))
        return [
            example for example in examples if example.shapes or example.sizes or example.scalars
        ]

    def set_aside(self, location: Location, is_required: bool, reason: str) -> None:
        if is_required:
            raise DesignError(
                Problem.DISAGREEMENT,
                f"this listed case does not fit the inputs: {reason}. Correct it; the plainest "
                f"form is {{{', '.join(f'{tensor.name}: [...]' for tensor in self.tensors)}}}",
                location,
            )
        self.notes.append(Note(text=f"this case is not run: {reason}", location=location))

    def solved(self, example: Example) -> Example:
        example.sizes = self.patterns.solve(example.shapes, example.sizes, self.hints)
        return example

    def _shapes_named(self, case: ListedCase) -> bool:
        return any(isinstance(v, tuple) and find(self.tensors, k) for k, v in case.named.items())

    def _from_names(self, case: ListedCase) -> Example:
        example = Example(case.location, case.is_required, is_for_speed=case.is_for_speed)
        shapes: dict[str, Sizes | None] = {}
        if case.shapes is not None:
            shapes = self._in_order(case.shapes)
        for key, value in case.named.items():
            symbol, tensor = self.patterns.canonical(key), find(self.tensors, key)
            size = int(value) if str(value).isdecimal() else None
            scalar = next((s for s in self.scalars if key in s.spellings), None)
            if tensor and (value is None or isinstance(value, tuple)):
                shapes[tensor.name] = value
            elif size is not None and (symbol in self.patterns.symbols() or key in self.hints):
                example.sizes[symbol] = size
            elif not (scalar := scalar or find(self.scalars, key)) and case.is_required:
                if isinstance(value, tuple) and key not in self.outputs:
                    raise Misfit(f"`{key}` is no input")
                if size is not None and not example.sizes and not self.patterns.symbols():
                    raise Misfit(f"`{key}` is no symbol of the inputs' shapes")
            if scalar:
                example.scalars[scalar.name] = value
        example.shapes = {name: shape for name, shape in shapes.items() if shape is not None}
        example.absent = frozenset(shapes) - frozenset(example.shapes)
        return example

    def _in_order(self, shapes: Sequence[Sizes | None]) -> dict[str, Sizes | None]:
        """The SPEC's order, which need not be the golden's."""
        tensors = self.tensors
        if all(tensor.in_spec for tensor in tensors):
            tensors = sorted(tensors, key=lambda t: t.in_spec.location.line if t.in_spec else 0)
        if len([shape for shape in shapes[len(tensors) :] if shape]) > len(self.outputs):
            raise Misfit(f"it has {len(shapes)} shapes for {len(tensors)} input tensors")
        return {tensor.name: shape for tensor, shape in zip(tensors, shapes, strict=False)}

    def _readings(self, cases: list[ListedCase]) -> Iterator[tuple[str, list[Example]]]:
        def example(case: ListedCase, shapes: Sequence[Sizes | None], /, **sizes: int) -> Example:
            update = {"sizes": None, "shapes": tuple(shapes), "named": case.named | sizes}
            return self._from_names(case.model_copy(update=update))

        lists = [case.sizes or () for case in cases]
        yield "each entry is the first input", [example(c, [c.sizes]) for c in cases]
        if 1 < len(cases) <= len(self.tensors) + len(self.outputs):
            yield "the entries are the inputs of one case", [example(cases[0], lists)]
        if len(cases) == 1 and len(next(iter(self.patterns.shapes.values()))) == 1:
            yield "each number is a case", [example(cases[0], [(size,)]) for size in lists[0]]
        for order in self._axis_orders(cases[0]):
            if all(len(sizes) == len(order) for sizes in lists):
                examples = [
                    example(case, (), **dict(zip(order, sizes, strict=True)))
                    for case, sizes in zip(cases, lists, strict=True)
                ]
                yield f"each entry is ({', '.join(order)})", examples

    def _axis_orders(self, case: ListedCase) -> list[Sequence[str]]:
        symbols, count = self.patterns.symbols(), len(case.sizes or ())
        if len(case.axis_order) == count and set(case.axis_order) & set(symbols):
            return [case.axis_order]
        if len(self.dynamic) == count:
            return [self.dynamic]
        if count < len(symbols) and not set(symbols) - set(self.dynamic) - set(self.hints):
            symbols = sorted(symbols, key=lambda symbol: symbol not in self.dynamic)
        return (
            list(itertools.permutations(symbols, count)) if 0 < count <= len(symbols) <= 7 else []
        )

    def _best_reading(self, cases: list[ListedCase]) -> list[Example]:
        fitting: list[tuple[tuple[bool, ...], str, list[Example]]] = []
        reasons = []
        for meaning, examples in self._readings(cases):
            try:
                fitting.append((self._merit([*map(self.solved, examples)]), meaning, examples))
            except Misfit as misfit:
                reasons.append(str(misfit))
        # Numbers that are no input's shape must at least settle every symbol.
        if (
            reasons
            and not any(merit[0] and merit[2] for merit, _, _ in fitting)
            and not any(examples[0].shapes for _, _, examples in fitting)
        ):
            raise Misfit(reasons[0])
        top = max(merit for merit, _, _ in fitting)
        best = [item for item in fitting if item[0] == top]
        _, meaning, examples = best[0]
        for _, other_meaning, others in best[1:]:
            if self._constants(others) != self._constants(examples) and cases[0].is_required:
                raise DesignError(
                    Problem.AMBIGUOUS,
                    f"{show([show(case.sizes or ()) for case in cases])} can be read in two ways: "
                    f"{meaning}, or {other_meaning}. Name what each number is, as in "
                    f"{{{', '.join(f'{tensor.name}: [...]' for tensor in self.tensors)}}}",
                    cases[0].location,
                )
        if cases[0].is_required and len(self.tensors) > 1:
            self.notes.append(Note(text=f"p0_shapes: {meaning}", location=cases[0].location))
        return examples

    def _constants(self, examples: list[Example]) -> dict[str, set[int]]:
        constant = (symbol for symbol in self.patterns.symbols() if symbol not in self.dynamic)
        return {
            symbol: {example.sizes.get(symbol, self.hints.get(symbol, 0)) for example in examples}
            for symbol in constant
        }

    def _merit(self, examples: list[Example]) -> tuple[bool, ...]:
        """Best is a reading that keeps the constants constant and leaves nothing open."""
        constants, first = self._constants(examples), examples[0]
        vague = (name for name, shape in self.patterns.shapes.items() if "..." in shape)
        return (
            all(values == {self.hints[s]} for s, values in constants.items() if s in self.hints),
            all(name in first.shapes for name in vague),
            all(
                symbol in first.sizes or symbol in self.hints for symbol in self.patterns.symbols()
            ),
            all(len(values) == 1 for values in constants.values()),
            bool(first.shapes),
            all(
                values.low <= example.sizes.get(symbol, values.low) <= values.high
                for symbol, values in self.ranges.items()
                for example in examples
            ),
        )


def fold_leading_axes(patterns: Patterns, examples: list[Example], reader: ExampleReader) -> None:
    """Opens an input to any rank, if a document writes it with `...` or lists several ranks."""
    for argument in reader.tensors:
        name, pattern = argument.name, patterns.shapes[argument.name]
        ranks = {len(example.shapes[name]) for example in examples if name in example.shapes}
        is_written = any(entry.shape or entry.shape_like for entry in argument.entries)
        if "..." in pattern and (is_written or len(ranks) > 1):
            patterns.shapes[name] = (LEADING, *(pattern[pattern.index("...") + 1 :] or [LAST]))
            patterns.folded.append(name)
    for example in examples:
        reader.solved(example)


def fill_ellipses(
    patterns: Patterns, examples: list[Example], reader: ExampleReader, unplaced: list[str]
) -> None:
    """Spells out `...` from the examples. Extents that vary together share one symbol."""
    by_values: dict[tuple[int, ...], str] = {}
    fillers: dict[WrittenShape, WrittenShape] = {}
    for argument in reader.tensors:
        name, pattern = argument.name, patterns.shapes[argument.name]
        if "..." not in pattern:
            continue
        listed = [example for example in examples if name in example.shapes]
        if (
            not listed
            and pattern in fillers
            and any(e.shape or e.shape_like for e in argument.entries)
        ):
            patterns.shapes[name] = fillers[pattern]
            continue
        if not listed:
            raise DesignError(
                Problem.AMBIGUOUS,
                f"no document gives the whole shape of `{name}`. Add a row such as `| {name} | "
                "[B, 128] | float16 |` to the SPEC's table of inputs",
                argument.entries[0].location if argument.entries else None,
            )
        rank = len(listed[0].shapes[name])
        for example in [example for example in listed if len(example.shapes[name]) != rank]:
            reason = f"`{name}` has rank {rank} in the first case, and the golden depends on that"
            reader.set_aside(example.location, example.is_required, reason)
            examples.remove(example)
            listed.remove(example)
        at, extents = pattern.index("..."), []
        for axis in range(at, at + rank - len(pattern) + 1):
            values = tuple(example.shapes[name][axis] for example in listed)
            if len(set(values)) > 1 and values not in by_values:
                by_values[values] = unplaced.pop(0) if unplaced else f"{name.upper()}{axis}"
            extents.append(by_values.get(values, str(values[0])))
        patterns.shapes[name] = fillers[pattern] = (*pattern[:at], *extents, *pattern[at + 1 :])
    for example in examples:
        reader.solved(example)
