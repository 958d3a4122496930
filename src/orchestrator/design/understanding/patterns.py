"""The shape of each input in symbols, and fitting concrete shapes to it."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions
from orchestrator.design.documents.expressions import names_in
from orchestrator.design.documents.facts import Fact, Sizes, TensorEntry, WrittenShape
from orchestrator.design.documents.text import name_key
from orchestrator.design.understanding.binding import Argument, find
from pypto.source import Location

ANY_SHAPE = ("...",)
LEADING, LAST = "LEADING", "LAST"


class Misfit(Exception):
    """Concrete shapes that a pattern does not allow."""

    def __init__(self, reason: str, *, is_limit: bool = False) -> None:
        super().__init__(reason)
        self.is_limit = is_limit
        self.location: Location | None = None


@dataclass
class Patterns:
    """In the YAML's symbols where it has them."""

    shapes: dict[str, WrittenShape] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    """The YAML's symbol for each of the SPEC's that is spelled otherwise."""
    sizes: dict[str, Fact[int]] = field(default_factory=dict)
    """Symbols of one document for which the other has a number."""

    folded: list[str] = field(default_factory=list)
    """The inputs of any rank, whose leading axes count as the one axis LEADING."""

    broadcast: list[str] = field(default_factory=list)
    """The inputs that a case may give with axes of size 1, or with fewer axes."""
    products: dict[str, str] = field(default_factory=dict)
    """For `B_S`, the `B * S` that it stands for."""

    def fold(self, name: str, shape: Sizes) -> Sizes:
        cut = len(shape) - len(self.shapes[name]) + 1
        return (math.prod(shape[:cut]), *shape[cut:]) if name in self.folded and cut >= 0 else shape

    def solve(
        self, shapes: Mapping[str, Sizes], given: Mapping[str, int], hints: Mapping[str, int]
    ) -> dict[str, int]:
        """The symbols' values. `hints` are used only for products that nothing else splits."""
        folded = {name: self.fold(name, shape) for name, shape in shapes.items()}
        whole = {name: shape for name, shape in folded.items() if name not in self.broadcast}
        products = {name: _value(product, given) for name, product in self.products.items()}
        for name, size in products.items():
            if size >= 0 and given.get(name, size) != size:
                raise Misfit(f"{self.products[name]} is {given[name]}, but its factors make {size}")
        given = {name: int(size) for name, size in products.items() if size >= 0} | dict(given)
        # A size for `B * S` is met like a tensor of that one extent.
        sums = {key: (size,) for key, size in given.items() if not key.isidentifier()}
        patterns = self.shapes | {key: (key,) for key in sums}
        values = _solve(patterns, whole | sums, given, hints)
        for key in sums:
            if unsized := [name for name in names_in(key) if name not in values]:
                raise Misfit(f"{key} is {given[key]}, which leaves {unsized[0]} open")
        for name in (name for name in self.broadcast if name in shapes):
            values = self._solve_broadcast(name, shapes[name], values, hints)
        return values

    def _solve_broadcast(
        self, name: str, shape: Sizes, given: Mapping[str, int], hints: Mapping[str, int]
    ) -> dict[str, int]:
        pattern = self.shapes[name]
        if len(shape) > len(pattern) and name not in self.folded and "..." not in pattern:
            raise Misfit(f"`{name}` is {show(shape)}, which has more axes than {show(pattern)}")
        pairs = zip(reversed(pattern), reversed(shape), strict=False)
        kept = [pair for pair in pairs if pair[1] != 1 and pair[0] not in (LEADING, "...")][::-1]
        extents, sizes = tuple(extent for extent, _ in kept), tuple(size for _, size in kept)
        return _solve({name: extents}, {name: sizes}, given, hints)

    def join_products(self, known: Collection[str]) -> None:
        """`B * S` becomes one symbol where no shape and no value in `known` can split it."""
        extents = {extent for shape in self.shapes.values() for extent in shape}
        for extent in sorted(extents):
            factors = extent.split(" * ")
            elsewhere = {name for other in extents - {extent} for name in names_in(other)}
            is_product = len(set(factors)) > 1 and factors == names_in(extent)
            if is_product and not set(factors) & {*elsewhere, *known}:
                name = self.aliases["*".join(factors)] = self.aliases[extent] = "_".join(factors)
                self.products[name] = extent
                for tensor, shape in self.shapes.items():
                    self.shapes[tensor] = tuple(name if e == extent else e for e in shape)

    def factors(self) -> list[str]:
        return [name for product in self.products.values() for name in names_in(product)]

    def symbols(self) -> list[str]:
        extents = (extent for shape in self.shapes.values() for extent in shape)
        return list(dict.fromkeys(name for extent in extents for name in names_in(extent)))

    def canonical(self, name: str) -> str:
        """Also forgives the case of a letter, where that is not itself a symbol."""
        factors = sorted((expressions.symbol_in(name) or "").split(" * "))
        for joined, product in self.products.items():
            if sorted(names_in(product)) == factors or name_key(name) == name_key(joined):
                return joined
        name, symbols = self.aliases.get(name, name), self.symbols()
        alike = [symbol for symbol in symbols if symbol.lower() == name.lower()]
        return alike[0] if name not in symbols and len(alike) == 1 else name


def show(shape: Sequence[object]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def merge_patterns(tensors: list[Argument]) -> Patterns:
    patterns = Patterns()
    for argument in tensors:
        ours, theirs = argument.in_yaml, argument.in_spec
        if ours and theirs and ours.shape is not None and theirs.shape is not None:
            _unify(ours, theirs, patterns)
    for argument in tensors:
        patterns.shapes[argument.name] = _shape_of(argument, tensors, patterns.aliases)
    # Every size must follow from inputs that come whole. Failing others, the first does.
    allowed = [a.name for a in tensors if a.in_spec and a.in_spec.may_broadcast]
    first = tensors[0].name
    if first in allowed and not _follows(first, allowed, patterns):
        allowed.remove(first)
    patterns.broadcast = [name for name in allowed if _follows(name, allowed, patterns)]
    return patterns


def _follows(name: str, narrow: list[str], patterns: Patterns) -> bool:
    whole = {e for other, shape in patterns.shapes.items() if other not in narrow for e in shape}
    return bool(whole) and all(e in whole or e.isdecimal() for e in patterns.shapes[name])


def _shape_of(argument: Argument, others: list[Argument], aliases: dict[str, str]) -> WrittenShape:
    if argument.in_yaml and argument.in_yaml.shape is not None:
        return argument.in_yaml.shape
    if (entry := argument.in_spec) is None:
        return ANY_SHAPE
    if entry.shape is not None or entry.is_scalar:
        return tuple(expressions.rename(extent, aliases) for extent in entry.shape or ())
    others = [other for other in others if other is not argument]
    if entry.shape_like and others:
        model = find(others, entry.shape_like) or (entry.shape_like == "input" and others[0])
        if model:
            return _shape_of(model, others, aliases)
    return ANY_SHAPE


def disagreement(ours: TensorEntry, theirs: TensorEntry) -> DesignError:
    return DesignError(
        Problem.DISAGREEMENT,
        f"`{ours.name}` has the shape {show(ours.shape or ())} here and "
        f"{show(theirs.shape or ())} at {theirs.location}; write the same shape in both",
        ours.location,
    )


def _unify(ours: TensorEntry, theirs: TensorEntry, patterns: Patterns) -> None:
    try:
        pairs = align(theirs.shape or (), ours.shape or ())
    except Misfit:
        raise disagreement(ours, theirs) from None
    for their, our in pairs:
        if their.isidentifier() and our.isidentifier():
            if patterns.aliases.setdefault(their, our) != our:
                raise disagreement(ours, theirs)
        elif their.isdecimal() and our.isdecimal() and their != our:
            raise disagreement(ours, theirs)
        elif their.isidentifier() and our.isdecimal():
            patterns.sizes[their] = Fact(value=int(our), location=ours.location)
        elif our.isidentifier() and their.isdecimal():
            patterns.sizes[our] = Fact(value=int(their), location=theirs.location)


def align(pattern: WrittenShape, shape: Sequence[object]) -> list[tuple[str, str]]:
    """Each written extent with the one that it meets. `...` takes up what is left over."""
    extents = [str(extent) for extent in shape]
    if "..." in pattern:
        at = pattern.index("...")
        spare = len(extents) - len(pattern) + 1
        if spare >= 0:
            pattern, extents = (
                pattern[:at] + pattern[at + 1 :],
                extents[:at] + extents[at + spare :],
            )
    if len(pattern) != len(extents):
        raise Misfit(f"{show(shape)} does not have the rank of {show(pattern)}")
    return list(zip(pattern, extents, strict=True))


def _solve(
    patterns: Mapping[str, WrittenShape],
    shapes: Mapping[str, Sizes],
    given: Mapping[str, int],
    hints: Mapping[str, int],
) -> dict[str, int]:
    values = dict(given)
    pending = [
        (name, extent, int(size))
        for name, shape in shapes.items()
        for extent, size in align(patterns[name], shape)
        if extent != "..."
    ]

    def unknowns(extent: str) -> list[str]:
        return [symbol for symbol in names_in(extent) if symbol not in values]

    while pending:
        pending.sort(key=lambda item: (len(unknowns(item[1])), not item[1].isidentifier()))
        name, extent, size = pending[0]
        missing = unknowns(extent)
        if len(missing) > 1:
            hinted = [symbol for item in pending for symbol in unknowns(item[1]) if symbol in hints]
            if not hinted:
                break
            values[hinted[0]] = hints[hinted[0]]
            continue
        pending.pop(0)
        if missing:
            values[missing[0]] = _root(extent, missing[0], size, values)
        if _value(extent, values) != size:
            known = ", ".join(f"{s} = {values[s]}" for s in names_in(extent) if s not in missing)
            raise Misfit(
                f"`{name}` is {show(shapes[name])}, which does not fit {show(patterns[name])}"
                + (f" with {known}" if known else "")
            )
    return values


def _value(extent: str, values: Mapping[str, int]) -> float:
    try:
        size: float = expressions.evaluate(extent, values)
    except ValueError:
        return -1
    return size


def _root(extent: str, symbol: str, size: int, values: Mapping[str, int]) -> int:
    if extent == symbol:
        return size
    candidates = range(1, limits.LARGEST_EXTENT)
    if _value(extent, {**values, symbol: 1}) > _value(extent, {**values, symbol: 1 << 20}):
        divisors = range(1, 1 << 12)
        return next((x for x in divisors if _value(extent, {**values, symbol: x}) == size), 1)
    return 1 + bisect_left(
        candidates, float(size), key=lambda x: _value(extent, {**values, symbol: x})
    )
