"""Decides, for each symbol in the inputs' shapes, whether it is dynamic or what it equals."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.documents.expressions import names_in
from orchestrator.design.documents.facts import AxisValues, Fact, Note
from orchestrator.design.understanding.examples import Example
from orchestrator.design.understanding.patterns import LAST, LEADING, Patterns
from pypto.source import Location

_ANY_SIZE = AxisValues(low=1, high=limits.LARGEST_EXTENT)


@dataclass(frozen=True)
class DynamicAxis:
    name: str
    values: AxisValues
    location: Location
    fallback: Fact[int] | None = None
    """For an axis that the SPEC does not declare: its size, if the golden needs it fixed."""


@dataclass
class Symbols:
    axes: dict[str, DynamicAxis] = field(default_factory=dict)
    constants: dict[str, Fact[int]] = field(default_factory=dict)
    definitions: dict[str, Fact[str]] = field(default_factory=dict)
    """Symbols that stand for arithmetic on the others."""

    def numbers(self, extents: Mapping[str, int]) -> dict[str, int]:
        values = {name: fact.value for name, fact in self.constants.items()} | dict(extents)
        for name, fact in self.definitions.items():
            values[name] = int(expressions.evaluate(fact.value, values))
        return values

    def pin_undeclared(self) -> list[str]:
        pinned = {name: axis.fallback for name, axis in self.axes.items() if axis.fallback}
        self.constants |= pinned
        self.axes = {name: axis for name, axis in self.axes.items() if name not in pinned}
        return list(pinned)


class SymbolReader:
    def __init__(
        self,
        documents: DesignSet,
        patterns: Patterns,
        arguments: Mapping[str, Fact[int]],
        notes: list[Note],
    ) -> None:
        """`arguments` are the golden's integer parameters, which may also name an extent."""
        self.spec, self.design = documents.spec, documents.design
        self.patterns, self.arguments, self.notes = patterns, arguments, notes
        canonical = patterns.canonical
        self.numbers: dict[tuple[str, int], dict[int, Location]] = {}
        self.ranges = {canonical(name): values for name, values in self.spec.axis_values.items()}
        self.equations = {
            patterns.aliases.get(name, name): [
                Fact(value=expressions.rename(f.value, patterns.aliases), location=f.location)
                for f in facts
            ]
            for name, facts in self.spec.equations.items()
        }
        self.parameters = {
            patterns.aliases.get(name, name): Fact(value=number, location=fact.location)
            for name, fact in self.spec.parameters.items()
            if type(number := expressions.number_in(str(fact.value))) is int
        } | dict(arguments)
        self.declared = {
            canonical(name): location
            for name, location in self.spec.dynamic_axes.items()
            if self.spec.declares_axes or (name in self.ranges or not self._stated(name))
        }
        if not self.spec.declares_axes:
            exact = {patterns.aliases.get(name, name) for name in self.spec.dynamic_axes}
            self.declared = {n: at for n, at in self.declared.items() if n in exact}
        for name, product in patterns.products.items():
            places = [self.declared.pop(n) for n in names_in(product) if n in self.declared]
            self.declared |= dict.fromkeys([name], places[0]) if places else {}
        unnamed = filter(notation.is_unnamed, patterns.symbols())
        self.declared = dict.fromkeys(unnamed, Location(self.spec.file, 1)) | self.declared
        static = {patterns.aliases.get(n, n): fact for n, fact in self.spec.static_axes.items()}
        self.static = {name: fact for name, fact in static.items() if name not in self.declared}

    def dynamic(self) -> list[str]:
        return [name for name in self.declared if name in self.patterns.symbols()]

    def unplaced(self) -> list[str]:
        names = self.declared if self.spec.declares_axes else ()
        return [name for name in names if name not in self.patterns.symbols()]

    def _stated(self, name: str, depth: int = 3) -> dict[int, Location]:
        """Each number that the SPEC's prose gives for a symbol."""
        if (name, depth) in self.numbers:
            return self.numbers[name, depth]
        stated = self.numbers[name, depth] = {}
        for fact in self.equations.get(name, []) if depth else []:
            values = {}
            for other in names_in(fact.value):
                found = self.parameters.get(other)
                options = [found.value] if found else list(self._stated(other, depth - 1))
                values[other] = options[0] if len(options) == 1 else None
            number = expressions.number_in(fact.value, values)
            if number is not None and 0 <= number <= limits.LARGEST_EXTENT and number % 1 == 0:
                stated.setdefault(int(number), fact.location)
        return stated

    def hints(self) -> dict[str, Fact[int]]:
        hints = {}
        for name in self.equations:
            if len(stated := self._stated(name)) == 1:
                ((value, location),) = stated.items()
                hints[name] = Fact(value=value, location=location)
        hints |= self.static | self.parameters | self.patterns.sizes
        return {
            name: fact
            for name, fact in hints.items()
            if name not in self.declared or not self._stands_alone(name)
        }

    def _stands_alone(self, name: str) -> bool:
        """Whether the size can be read off some input, as `K` in `[ROWS * K, D]` cannot."""
        extents = [extent for shape in self.patterns.shapes.values() for extent in shape]
        alone = {extent for extent in extents if extent.isidentifier()}
        sharing = [set(names_in(extent)) for extent in extents if name in names_in(extent)]
        return any(not (names - alone - {name}) & set(self.declared) for names in sharing)

    def settle(self, examples: list[Example], fallback_line: Location) -> Symbols:
        symbols = Symbols(constants=self.hints())
        for name, fact in self.patterns.sizes.items():
            if self.spec.declares_axes and name in self.declared:
                raise DesignError(
                    Problem.DISAGREEMENT,
                    f"the extent is {fact.value} here, but {self.declared[name]} makes it the "
                    f"dynamic axis {name}; write {name}",
                    fact.location,
                )
        for name in self.patterns.symbols():
            listed = [example for example in examples if name in example.sizes]
            listed = [example for example in listed if example.is_required] or listed
            hint = symbols.constants.get(name)
            self._refuse_doubts(name, hint, listed)
            self._settle(name, symbols, listed, fallback_line)
            if axis := symbols.axes.get(name):
                symbols.axes[name] = replace(axis, values=_with_listed(name, axis.values, listed))
                if hint:
                    for example in examples:
                        example.sizes.setdefault(name, hint.value)
        for name in self.unplaced():
            if name not in symbols.constants and not self.patterns.folded:
                text = f"the dynamic axis {name} is in no input's shape: ignored"
                self.notes.append(Note(text=text, location=self.declared[name]))
        return symbols

    def _refuse_doubts(self, name: str, hint: Fact[int] | None, listed: list[Example]) -> None:
        if (values := self.ranges.get(name)) and values.doubt:
            raise DesignError(Problem.AMBIGUOUS, f"for {name}, {values.doubt}", values.location)
        if hint and hint.value > limits.LARGEST_EXTENT:
            message = f"{name} is {hint.value:,} and the limit is {limits.LARGEST_EXTENT:,}"
            raise DesignError(Problem.LIMIT, message, hint.location)
        others = [Fact(e.sizes[name], e.location) for e in listed if e.is_required]
        for other in filter(None, [*others, hint]):
            if (static := self.static.get(name)) and other.value != static.value:
                raise DesignError(
                    Problem.DISAGREEMENT,
                    f"{name} is {other.value} here, but {static.location} fixes it at "
                    f"{static.value}; correct one, or make {name} dynamic",
                    other.location,
                )

    def _settle(self, name: str, symbols: Symbols, listed: list[Example], line: Location) -> None:
        seen = {example.sizes[name]: example.location for example in reversed(listed)}
        facts = [Fact(value=size, location=location) for size, location in seen.items()]
        hint = symbols.constants.pop(name, None)
        values = self.ranges.get(name, _ANY_SIZE)
        is_bound = name in self.arguments or name in self.patterns.sizes
        if name in (LEADING, LAST) and self.patterns.folded:
            fixed = facts[0] if name == LAST and len(facts) == 1 else None
            symbols.axes[name] = DynamicAxis(name, _ANY_SIZE, line, fixed)
        elif values.low == values.high and values.location and not hint:
            symbols.constants[name] = Fact(value=values.low, location=values.location)
        elif name in self.declared and not (hint and len(seen) <= 1) and not is_bound:
            symbols.axes[name] = DynamicAxis(name, values, self.declared[name])
        elif hint and name in self.static:
            symbols.constants[name] = hint
        elif definition := self._definition(name, symbols, listed):
            symbols.definitions[name] = definition
        elif len(seen) > 1 and not is_bound:
            symbols.axes[name] = DynamicAxis(name, values, facts[0].location)
            self._note_undeclared(name, "the listed shapes differ in it", facts[0].location)
        elif hint and not any(e.is_required and e.sizes[name] != hint.value for e in listed):
            symbols.constants[name] = hint
        elif hint:
            self._settle_dispute(name, symbols, hint, facts, is_bound)
        elif facts and self._is_meant_constant(name):
            symbols.constants[name] = facts[0]
        elif not facts and name not in self.ranges and (fact := self._from_prose(name)):
            symbols.constants[name] = fact
        else:
            location = self.design.dynamic_axes.get(name) or values.location or line
            symbols.axes[name] = DynamicAxis(name, values, location, facts[0] if facts else None)
            self._note_undeclared(name, "no document fixes its size", location)

    def _is_meant_constant(self, name: str) -> bool:
        if name in self.design.dynamic_axes or name in self.ranges or self.unplaced():
            return False
        return self.spec.declares_axes or bool(self.dynamic()) or not self._stands_alone(name)

    def _note_undeclared(self, name: str, reason: str, location: Location) -> None:
        if self.spec.declares_axes:
            text = f"{name} is dynamic, as {reason}; add it to the SPEC's dynamic_axes"
            self.notes.append(Note(text=text, location=location))

    def _settle_dispute(
        self, name: str, symbols: Symbols, hint: Fact[int], facts: list[Fact[int]], is_bound: bool
    ) -> None:
        """Where prose gives one size and the cases another, a dynamic axis takes both."""
        other = next(fact for fact in facts if fact.value != hint.value)
        message = f"{name} is {other.value} here and {hint.value} at {hint.location}"
        if is_bound or name in self.parameters or not self._stands_alone(name):
            raise DesignError(Problem.DISAGREEMENT, f"{message}; correct one", other.location)
        symbols.axes[name] = DynamicAxis(name, self.ranges.get(name, _ANY_SIZE), other.location)
        self.notes.append(Note(text=f"{message}, so it is dynamic", location=other.location))

    def _definition(self, name: str, symbols: Symbols, listed: list[Example]) -> Fact[str] | None:
        """`T = B*S`, where that follows a dynamic axis and every example bears it out."""
        constants = {key: fact.value for key, fact in symbols.constants.items()}
        allowed = {*self.dynamic(), *constants} - {name}
        for fact in self.equations.get(name, []):
            names = set(names_in(fact.value))
            holds = (
                expressions.number_in(fact.value, constants | example.sizes) == example.sizes[name]
                for example in listed
            )
            if names <= allowed and names & set(self.dynamic()) and all(holds):
                return fact
        return None

    def _from_prose(self, name: str) -> Fact[int] | None:
        stated = self._stated(name)
        if len(stated) > 1:
            (first, where), (second, location), *_ = stated.items()
            raise DesignError(
                Problem.AMBIGUOUS,
                f"{name} is {second} here and {first} at {where}. Give it in `default_params`, or "
                "list it in `dynamic_axes`",
                location,
            )
        numbers = [fact for fact in self.design.equations.get(name, []) if fact.value.isdecimal()]
        is_open = name in self.design.dynamic_axes or not self.spec.declares_axes
        if len({fact.value for fact in numbers}) == 1 and not is_open:
            return Fact(value=int(numbers[0].value), location=numbers[0].location)
        return None


def _with_listed(name: str, values: AxisValues, listed: list[Example]) -> AxisValues:
    """The range widened to the cases beside the P0 ones, which have to lie within it."""
    sizes = {e.sizes[name] for e in listed if e.is_required and not e.is_p0}
    choices = tuple(sorted({*values.choices, *sizes})) if values.choices else ()
    ends = {"low": min([values.low, *sizes]), "high": max([values.high, *sizes])}
    return values.model_copy(update={**ends, "choices": choices})
