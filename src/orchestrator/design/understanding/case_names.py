"""Gives each name and shape of a listed case its meaning: an input, an axis or a scalar."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.base import limits
from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.case_text import listed_extent
from orchestrator.design.documents.facts import AxisValues, ListedCase, ListedShape, Sizes
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions, name_key
from orchestrator.design.understanding.binding import Argument, find
from orchestrator.design.understanding.patterns import Misfit, Patterns, show
from pypto.source import Location

_AXIS_WORD = r"batch|seq|len|rows?$|cols?$|columns|tokens|hidden|height|width|channels|^[a-z]\w?$"
_RESULT_WORD = r"^(out|output|y|result)s?\d?$"
_SETTING_WORD = r"^(no$|seed|id|level|tile|block|unroll|iter|repeat|warmup|core|device|[ar]tol)"
_OPEN_EXTENT = 3


@dataclass
class Example:
    """One call that the design asks for."""

    location: Location
    is_required: bool
    """False only for what may be no case at all, and for the golden's own samples."""
    shapes: dict[str, Sizes] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    """By symbol, or by expression such as `B * S`."""
    scalars: dict[str, Any] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    made: int | None = None
    """Which of the input maker's cases it is."""
    is_for_speed: bool = False
    is_p0: bool = False
    outputs: tuple[Sizes, ...] = ()
    unknown: dict[str, Any] = field(default_factory=dict)
    """What the case sets that neither the golden nor the shapes have a name for."""


@dataclass(frozen=True)
class CaseNames:
    tensors: list[Argument]
    scalars: list[Argument]
    outputs: list[str]
    patterns: Patterns
    dynamic: list[str]
    hints: Mapping[str, int]
    """The values that the documents give to constant symbols."""
    ranges: Mapping[str, AxisValues]
    documented: Collection[str]
    """Other names that the SPEC explains, such as an output's extent."""
    seen: dict[str, int] = field(default_factory=dict)
    """The first size that an earlier case gave each symbol."""

    def single_cases(self, case: ListedCase) -> Iterator[ListedCase]:
        """A row may stand for several: `N = 64 / 128`, or two shapes for one input."""
        case = self._by_position(case)
        options = [self._alternatives(key, value) for key, value in case.named.items()]
        count, shapes = len(self.tensors), case.shapes or ()
        groups: list[dict[str, Any]] = [{}]
        if not case.listing and len(shapes) > count and len(shapes) % count == 0:
            parts = (shapes[at : at + count] for at in range(0, len(shapes), count))
            groups = [{"shapes": part, "outputs": ()} for part in parts]
        for number, (group, *values) in enumerate(itertools.product(groups, *options)):
            if number == limits.CASES:
                raise Misfit(f"it stands for more than {limits.CASES:,} cases")
            named = dict(zip(case.named, values, strict=True))
            yield case.model_copy(update={**group, "named": named})

    def _by_position(self, case: ListedCase) -> ListedCase:
        """In a table, `Q: [4, 128]` may use a short name for the next input."""
        strange = [
            key
            for key, value in case.named.items()
            if isinstance(value, tuple) and not self._is_known(key) and key not in case.remarks
        ]
        results = [key for key in strange if key in self.outputs or mentions(_RESULT_WORD, key)]
        inputs = [] if case.listing else [key for key in strange if key not in results]
        bare = [*(case.shapes or ()), *([] if case.sizes is None else [case.sizes])]
        is_mixed = bare and any(self._is_shape(*pair) for pair in case.named.items())
        update: dict[str, Any] = {
            "named": {k: v for k, v in case.named.items() if k not in (*results, *inputs)},
            "outputs": (*case.outputs, *(case.named[key] for key in results)),
        }
        if inputs or is_mixed:
            update |= {"sizes": None, "shapes": (*bare, *(case.named[key] for key in inputs))}
        return case.model_copy(update=update)

    def _is_known(self, key: str) -> bool:
        return bool(find(self.tensors, key) or find(self.scalars, key) or self._symbol(key))

    def _is_shape(self, key: str, value: Any) -> bool:
        is_exact = any(key in tensor.spellings for tensor in self.tensors)
        is_other = key in self.patterns.symbols() or any(key in s.spellings for s in self.scalars)
        is_tensor = is_exact or (find(self.tensors, key) is not None and not is_other)
        is_bare = is_exact and not is_other and _size(value) is not None
        return is_tensor and (isinstance(value, tuple | list | None) or is_bare)

    def _symbol(self, key: str) -> str | None:
        known = {*self.patterns.symbols(), *self.patterns.factors()}
        if (symbol := self.patterns.canonical(key)) in known:
            return symbol
        expression = expressions.symbol_in(expressions.rename(key, self.patterns.aliases))
        names = set(expressions.names_in(expression or "0"))
        return expression if names & known and names <= {*known, *self.hints} else None

    def _alternatives(self, key: str, value: Any) -> Sequence[Any]:
        is_axis = self._symbol(key) or (mentions(_AXIS_WORD, key) and not self._is_known(key))
        if self._is_shape(key, value) or not (self._symbol(key) or isinstance(value, str)):
            return [value]
        if not is_axis:
            words = re.split(r"\s*(?:/|\||\bor\b|或)\s*", value)
            is_list = all(re.fullmatch(r"""['"]?[A-Za-z_]{3,}['"]?""", word) for word in words)
            return words if is_list and find(self.scalars, key) else [value]
        if isinstance(value, tuple | list) and value:
            return value
        words = re.split(r"\s*(?:[/,|]|\bor\b|或)\s*", str(value).strip("{}"))
        if len(words) == 1 or any(_size(word) is None for word in words):
            return [value]
        if number := notation.thousands_in(value):
            raise Misfit(notation.thousands_advice(number))
        return words

    def example(self, case: ListedCase) -> Example:
        example = Example(
            case.location, case.is_required, is_for_speed=case.is_for_speed, is_p0=case.is_p0
        )
        shapes: dict[str, Any] = {}
        for key, value in case.named.items():
            tensor = find(self.tensors, key) if self._is_shape(key, value) else None
            if tensor and (_size(value) is None or len(self.patterns.shapes[tensor.name]) == 1):
                shapes[tensor.name] = value if _size(value) is None else (value,)
                continue
            symbol = self._symbol(key)
            scalar = next((s for s in self.scalars if key in s.spellings), None)
            if scalar := scalar or (None if symbol else find(self.scalars, key)):
                example.scalars[scalar.name] = value
            if symbol:
                self._take_size(example, symbol, value)
                if case.listing and symbol not in example.sizes and value is not None:
                    raise Misfit(f"{symbol} is `{value}`, which is no size")
            elif not scalar:
                self._take_unknown(example, case, key, value)
        given = [tensor for tensor in self._in_order() if tensor.name not in shapes]
        bare = list(case.shapes or ())
        shapes |= {tensor.name: shape for tensor, shape in zip(given, bare, strict=False)}
        spare = [shape for shape in bare[len(given) :] if shape and shape != (1,)]
        if len(spare) > max(len(self.outputs), 1):
            raise Misfit(f"it has {len(bare)} shapes for {len(given)} input tensors")
        example.shapes = {n: self._numbers(s, example) for n, s in shapes.items() if s is not None}
        example.absent = frozenset(shapes) - frozenset(example.shapes)
        results = (shape for shape in (*case.outputs, *spare) if str not in map(type, shape))
        example.outputs = tuple(tuple(map(int, shape)) for shape in results)
        return example

    def _in_order(self) -> list[Argument]:
        """The SPEC's order, which need not be the golden's."""
        if not all(tensor.in_spec for tensor in self.tensors):
            return self.tensors
        return sorted(self.tensors, key=lambda t: t.in_spec.location.line if t.in_spec else 0)

    def _take_size(self, example: Example, symbol: str, value: Any) -> None:
        size = _size(value)
        if size is None and isinstance(value, str):
            number = expressions.number_in(value, {**self.hints, **example.sizes})
            size = number if type(number) is int else None
        if size is not None:
            example.sizes[symbol] = _in_range(size)
        elif re.search(r"\d", str(value)) and not mentions(
            r"\d\s*(~|\.\.|-|to)\s*\w|[<>]", str(value)
        ):
            raise Misfit(f"{symbol} is `{value}`, which is no size")

    def _take_unknown(self, example: Example, case: ListedCase, key: str, value: Any) -> None:
        names = [name for argument in (*self.tensors, *self.scalars) for name in argument.spellings]
        unused = [x for x in (*names, *self.patterns.symbols()) if x not in case.named]
        is_meant = key not in case.remarks or _size(value) is not None or isinstance(value, tuple)
        if is_meant and key not in self.hints and (meant := near_miss(key, unused)):
            raise Misfit(f"`{key}` is no input, axis or argument; write `{meant}`")
        if case.listing and key not in case.remarks and isinstance(value, tuple):
            raise Misfit(f"`{key}` is no input")
        if case.listing and key not in case.remarks and find(self.tensors, key):
            raise Misfit(f"`{key}` is {value}, which is no shape")
        is_explained = key in self.documented or key in case.axis_order
        if case.listing and not (
            key in case.remarks or is_explained or mentions(_SETTING_WORD, key)
        ):
            raise Misfit(f"`{key}` is no input, axis or argument")
        if not mentions(_SETTING_WORD, key) and (
            key not in case.remarks or mentions(_AXIS_WORD, key)
        ):
            example.unknown[key] = value

    def _numbers(self, shape: ListedShape, example: Example) -> Sizes:
        """A symbol that the case leaves open has the size that it has elsewhere."""
        modest = {
            name: max(self.ranges[name].low, 1) if name in self.ranges else _OPEN_EXTENT
            for name in (*self.patterns.symbols(), *self.patterns.factors())
        }
        named = {
            key: n for key, x in (example.unknown | example.scalars).items() if (n := _size(x))
        }
        known = {**modest, **self.seen, **self.hints, **named, **example.sizes}
        sizes = []
        for extent in shape:
            size: Any = _size(extent)
            if size is None:
                text = expressions.rename(str(extent), self.patterns.aliases)
                if type(size := expressions.number_in(text, known)) is not int:
                    raise Misfit(f"`{extent}` in {show(shape)} is no size")
            sizes.append(_in_range(size))
        return tuple(sizes)

    def solved(self, example: Example) -> Example:
        example.sizes = self.patterns.solve(example.shapes, example.sizes, self.hints)
        return example

    def completed(self, example: Example) -> Example:
        """A size under an unknown name, beside an axis that has none, was meant for that axis."""
        for key, value in list(example.unknown.items()):
            known = {*example.sizes, *self.hints, *(set(self.seen) - set(self.dynamic))}
            unsized = [name for name in self.patterns.symbols() if name not in known]
            if (size := _size(value)) is None or size <= 0 or not unsized:
                continue
            alike = [name for name in unsized if _abbreviates(name, key) or _abbreviates(key, name)]
            if not alike and mentions("^batch", key):
                alike = [name for name in self.patterns.symbols()[:1] if name in unsized]
            if len(alike) == 1 and mentions(_AXIS_WORD, key):
                example.sizes[alike[0]] = _in_range(size)
                del example.unknown[key]
                self.solved(example)
            elif key not in self.hints:
                raise Misfit(f"`{key}` is no symbol of the shapes, and {unsized[0]} has no size")
        for name, size in example.sizes.items() if example.is_required else ():
            self.seen.setdefault(name, size)
        return example


def _abbreviates(short: str, long: str) -> bool:
    return name_key(long).startswith(name_key(short))


def _size(value: Any) -> int | None:
    try:
        size = listed_extent(value) if isinstance(value, str) else value
    except ValueError:
        return None
    return size if type(size) is int else None


def _in_range(size: int) -> int:
    if size < 0:
        raise Misfit(f"an extent is {size}, and a listed shape needs its real sizes")
    try:
        notation.refuse_too_large(size)
    except ValueError as error:
        raise Misfit(str(error), is_limit=True) from None
    return size
