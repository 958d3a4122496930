"""Turns listed shapes into examples, by finding the reading that fits the inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions
from orchestrator.design.documents.facts import ListedCase, ListedShape, Note, WrittenShape
from orchestrator.design.documents.text import mentions
from orchestrator.design.understanding.case_names import CaseNames, Example
from orchestrator.design.understanding.patterns import LAST, LEADING, Misfit, Patterns, show
from pypto.source import Location

__all__ = ["Example", "ExampleReader", "fill_ellipses", "fold_leading_axes"]

_MOST_READINGS = 20_000
"""Orders of the axes times cases, beyond which bare sizes must be named."""


@dataclass(frozen=True)
class ExampleReader:
    names: CaseNames
    notes: list[Note]

    def read(self, cases: Sequence[ListedCase]) -> list[Example]:
        examples: list[Example] = []
        for _, group in itertools.groupby(cases, key=lambda case: case.listing or id(case)):
            listed = list(group)
            try:
                examples += self._read_listing(listed)
            except Misfit as misfit:
                self.set_aside(misfit.location or listed[0].location, listed[0].is_required, misfit)
        _refuse_settings_that_differ([example for example in examples if example.is_required])
        return [e for e in examples if e.shapes or e.sizes or e.scalars or e.absent]

    def _read_listing(self, listed: list[ListedCase]) -> list[Example]:
        bare, examples = list[ListedCase](), list[Example]()
        for written in listed:
            try:
                for case in self.names.single_cases(written):
                    if case.sizes is None:
                        examples += map(self.names.completed, self._as_named(case))
                        _refuse_empty(examples[-1], case)
                    elif case.listing:
                        bare.append(case)
                    else:
                        examples += map(self.names.completed, self._best_reading([case]))
            except Misfit as misfit:
                misfit.location = written.location
                raise
        return [*map(self.names.completed, self._best_reading(bare) if bare else []), *examples]

    def _as_named(self, case: ListedCase) -> list[Example]:
        """Shapes in a sentence that are not one for each input may each be the first input."""
        try:
            return [self.names.solved(self.names.example(case))]
        except Misfit as misfit:
            shapes = case.shapes or ()
            if len(shapes) < 2 or not case.is_sentence:
                raise
            alone = [case.model_copy(update={"shapes": (x,), "outputs": ()}) for x in shapes]
            try:
                return [self.names.solved(self.names.example(each)) for each in alone]
            except Misfit:
                raise misfit from None

    def set_aside(self, location: Location, is_required: bool, misfit: Misfit) -> None:
        if not is_required:
            text = f"these sizes are not taken for a case of the operator: {misfit}"
            self.notes.append(Note(text=text, location=location))
        elif misfit.is_limit:
            raise DesignError(Problem.LIMIT, f"{misfit}; list a smaller case", location)
        else:
            raise DesignError(
                Problem.DISAGREEMENT,
                f"this listed case does not fit the inputs: {misfit}. Correct it; the plainest "
                f"form is {self._plainest_form()}",
                location,
            )

    def _plainest_form(self) -> str:
        return f"{{{', '.join(f'{tensor.name}: [...]' for tensor in self.names.tensors)}}}"

    def _readings(self, cases: list[ListedCase]) -> Iterator[tuple[str, list[ListedCase]]]:
        def read_as(
            case: ListedCase, shapes: Sequence[ListedShape | None], /, **sizes: int | str
        ) -> ListedCase:
            update = {"sizes": None, "shapes": tuple(shapes), "named": case.named | sizes}
            return case.model_copy(update=update)

        names, lists = self.names, [case.sizes or () for case in cases]
        yield "each entry is the first input", [read_as(c, [c.sizes]) for c in cases]
        if 1 < len(cases) <= len(names.tensors) + len(names.outputs) and len(names.tensors) > 1:
            yield "the entries are the inputs of one case", [read_as(cases[0], lists)]
        if len(cases) == 1 and len(next(iter(names.patterns.shapes.values()))) == 1:
            yield "each number is a case", [read_as(cases[0], [(size,)]) for size in lists[0]]
        orders = self._axis_orders(cases[0])
        for order in orders if len(orders) * len(cases) <= _MOST_READINGS else []:
            if all(len(sizes) == len(order) for sizes in lists):
                read = [
                    read_as(case, (), **dict(zip(order, sizes, strict=True)))
                    for case, sizes in zip(cases, lists, strict=True)
                ]
                yield f"each entry is ({', '.join(order)})", read

    def _axis_orders(self, case: ListedCase) -> list[Sequence[str]]:
        symbols, count = self.names.patterns.symbols(), len(case.sizes or ())
        if len(case.axis_order) == count and set(case.axis_order) & set(symbols):
            return [case.axis_order]
        if len(self.names.dynamic) == count:
            return [self.names.dynamic]
        if count < len(symbols) and not set(symbols) - set(self.names.dynamic) - set(
            self.names.hints
        ):
            symbols = sorted(symbols, key=lambda symbol: symbol not in self.names.dynamic)
        return (
            list(itertools.permutations(symbols, count)) if 0 < count <= len(symbols) <= 7 else []
        )

    def _best_reading(self, cases: list[ListedCase]) -> list[Example]:
        fitting: list[tuple[tuple[bool, ...], str, list[Example]]] = []
        reasons = []
        for meaning, read in self._readings(cases):
            examples: list[Example] = []
            try:
                for case in read:
                    examples.append(self.names.solved(self.names.example(case)))
                fitting += [(self._merit(examples), meaning, examples)] if examples else []
            except Misfit as misfit:
                misfit.location = read[len(examples)].location
                reasons.append(misfit)
        # Numbers that are no input's shape must at least settle every symbol.
        if (
            reasons
            and not any(merit[0] and merit[2] for merit, _, _ in fitting)
            and not any(examples[0].shapes for _, _, examples in fitting)
        ):
            raise reasons[0]
        top = max(merit for merit, _, _ in fitting)
        best = [item for item in fitting if item[0] == top]
        _, meaning, examples = best[0]
        for _, other_meaning, others in best[1:]:
            if self._constants(others) != self._constants(examples) and cases[0].is_required:
                raise DesignError(
                    Problem.AMBIGUOUS,
                    f"{show([show(case.sizes or ()) for case in cases])} can be read in two ways: "
                    f"{meaning}, or {other_meaning}. Name what each number is, as in "
                    f"{self._plainest_form()}",
                    cases[0].location,
                )
        if cases[0].is_p0 and len(self.names.tensors) > 1:
            self.notes.append(Note(text=f"p0_shapes: {meaning}", location=cases[0].location))
        return examples

    def _constants(self, examples: list[Example]) -> dict[str, set[int]]:
        constant = (
            symbol for symbol in self.names.patterns.symbols() if symbol not in self.names.dynamic
        )
        return {
            symbol: {
                example.sizes.get(symbol, self.names.hints.get(symbol, 0)) for example in examples
            }
            for symbol in constant
        }

    def _merit(self, examples: list[Example]) -> tuple[bool, ...]:
        """Best is a reading that keeps the constants constant and leaves nothing open."""
        constants, first = self._constants(examples), examples[0]
        known = {*self.names.hints, *(set(self.names.seen) - set(self.names.dynamic))}
        vague = (name for name, shape in self.names.patterns.shapes.items() if "..." in shape)
        return (
            all(
                values == {self.names.hints[s]}
                for s, values in constants.items()
                if s in self.names.hints
            ),
            all(name in first.shapes for name in vague),
            all(
                symbol in first.sizes or symbol in known for symbol in self.names.patterns.symbols()
            ),
            all(len(values) == 1 for values in constants.values()),
            bool(first.shapes),
            all(
                example.sizes.get(symbol, size) == size
                for symbol, size in self.names.seen.items()
                for example in examples
                if symbol not in self.names.dynamic
            ),
            all(
                values.low <= example.sizes.get(symbol, values.low) <= values.high
                for symbol, values in self.names.ranges.items()
                for example in examples
            ),
        )


def _refuse_empty(example: Example, case: ListedCase) -> None:
    is_empty = not (example.shapes or example.sizes or example.scalars or case.dtypes)
    keys = [key for key, value in example.unknown.items() if str(value).isdecimal()]
    keys = [key for key in keys if key[0].isupper() and int(example.unknown[key]) > 0]
    keys += sorted(case.named.keys() - case.remarks) if case.listing else []
    if is_empty and keys:
        raise Misfit(f"`{keys[0]}` is no input, and no symbol of the inputs' shapes")


def _refuse_settings_that_differ(examples: list[Example]) -> None:
    """One value for a name that the golden lacks says what it fixes. Two cannot both be run."""
    first: dict[str, tuple[object, Location]] = {}
    for example in examples:
        counts = [math.prod(shape) for shape in example.shapes.values()]
        counts.append(math.prod(example.sizes.values()))
        for key, written in example.unknown.items():
            value = expressions.number_in(str(written))
            if value is None and not mentions(r"^(true|false|['\"].*)$", str(written)):
                continue
            is_size = type(value) is int and value > 0 and any(n % value == 0 for n in counts)
            setting = str(written).lower() if value is None else value
            earlier, location = first.setdefault(key, (setting, example.location))
            if earlier != setting and not is_size:
                raise DesignError(
                    Problem.CONTRADICTION,
                    f"`{key}` is {written} here and {earlier} on line {location.line}, but the "
                    "golden takes no such argument. Add it to the golden, or remove a case",
                    example.location,
                )


def _solve_again(examples: list[Example], reader: ExampleReader) -> None:
    for example in list(examples):
        try:
            reader.names.solved(example)
        except Misfit as misfit:
            reader.set_aside(example.location, example.is_required, misfit)
            examples.remove(example)


def fold_leading_axes(patterns: Patterns, examples: list[Example], reader: ExampleReader) -> None:
    """Opens an input to any rank, if a document writes it with `...` or lists several ranks."""
    for argument in reader.names.tensors:
        name, pattern = argument.name, patterns.shapes[argument.name]
        ranks = {len(example.shapes[name]) for example in examples if name in example.shapes}
        is_written = any(entry.shape or entry.shape_like for entry in argument.entries)
        if "..." in pattern and (is_written or len(ranks) > 1):
            patterns.shapes[name] = (LEADING, *(pattern[pattern.index("...") + 1 :] or [LAST]))
            patterns.folded.append(name)
    patterns.broadcast = [name for name in patterns.broadcast if name not in patterns.folded]
    _solve_again(examples, reader)


def fill_ellipses(
    patterns: Patterns, examples: list[Example], reader: ExampleReader, unplaced: list[str]
) -> None:
    """Spells out `...` from the examples. Extents that vary together share one symbol."""
    by_values: dict[tuple[int, ...], str] = {}
    fillers: dict[WrittenShape, WrittenShape] = {}
    for argument in reader.names.tensors:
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
            reader.set_aside(example.location, example.is_required, Misfit(reason))
            examples.remove(example)
            listed.remove(example)
        at, extents = pattern.index("..."), []
        for axis in range(at, at + rank - len(pattern) + 1):
            values = tuple(example.shapes[name][axis] for example in listed)
            if len(set(values)) > 1 and values not in by_values:
                by_values[values] = unplaced.pop(0) if unplaced else f"{name.upper()}{axis}"
            extents.append(by_values.get(values, str(values[0])))
        patterns.shapes[name] = fillers[pattern] = (*pattern[:at], *extents, *pattern[at + 1 :])
    _solve_again(examples, reader)
