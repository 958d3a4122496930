"""One case as a cell or a line writes it: `x [4, 128], w [128], eps=1e-5, fp16 -> [4, 128]`."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import dtype_names, expressions, notation
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import ListedCase, ListedShape
from pypto.source import Location

_ARROW = r"->|→|=>|(?:输出|\boutputs?\b)(?!\w*\s*=\s*[^\s\[(])"
_KEY = rf"{NAME}(?: ?[*×] ?{NAME}){{0,7}}"
_OWNER = re.compile(
    rf"((?:{NAME}\s*[/,=]\s*){{0,16}}?{NAME})(?:\.shape| shape| 形状)?"
    r"(?:\s*[:=]?\s*(?:torch\.)?(?:b?float|u?int|fp|bf)\d+)?\s*[:=为]?\s*$",
    re.IGNORECASE | re.ASCII,
)
_ASSIGNMENT = re.compile(rf"({_KEY})\s*(?:==?|:)\s*", re.ASCII)
_CROSSED = re.compile(r"(?<![\w\[(.×])\d+(?: ?[x×] ?\d+)+(?![\w\])])", re.ASCII)
_NO_OWNER = r"shapes?|inputs?|of|and|or|with|is|tensors?|size"


@dataclass
class CaseText:
    """Gathers the cells of a row, or the lines of a list, into one case."""

    location: Location
    names: Collection[str] = ()
    """The tensors and the symbols that the documents declare."""
    named: dict[str, Any] = field(default_factory=dict)
    values: dict[str, list[Any]] = field(default_factory=dict)
    """All that each name was given, of which `named` has the first."""
    bare: list[ListedShape | None] = field(default_factory=list)
    outputs: list[ListedShape] = field(default_factory=list)
    dtypes: list[tuple[str, str]] = field(default_factory=list)
    remarks: set[str] = field(default_factory=set)
    is_in_order: bool = False
    """`bare` is a list of the inputs' shapes, even if it has just one."""

    def __bool__(self) -> bool:
        return bool(self.named or self.dtypes or any(shape is not None for shape in self.bare))

    def cases(self, **fields: Any) -> Iterator[ListedCase]:
        """Several where names come again, as in `B=1, S=8; B=4, S=64`."""
        repeats = {key: x for key, x in self.values.items() if any(v != x[0] for v in x)}
        if len({len(values) for values in repeats.values()}) > 1:
            message = f"{', '.join(repeats)} come more than once; put each case on its own line"
            raise DesignError(Problem.AMBIGUOUS, message, self.location)
        is_one = len(self.bare) == 1 and not self.is_in_order
        for values in zip(*repeats.values(), strict=True) if repeats else [()]:
            yield ListedCase(
                location=self.location,
                named=self.named | dict(zip(repeats, values, strict=True)),
                sizes=self.bare[0] if is_one else None,
                shapes=tuple(self.bare) if self.bare and not is_one else None,
                outputs=() if repeats else tuple(self.outputs),
                dtypes=tuple(dict.fromkeys(self.dtypes)),
                remarks=frozenset(self.remarks),
                **fields,
            )

    def add(self, text: str, *, has_shapes: bool = False, is_remark: bool = False) -> None:
        """With `has_shapes`, brackets that hold a digit must be a shape."""
        before = set(self.named)
        inputs, *results = re.split(_ARROW, text, maxsplit=1, flags=re.IGNORECASE | re.ASCII)
        if not re.search(r"\d", inputs) or {"output", "outputs"} & set(self.names):
            inputs, results = text, []
        rest = self._take_shapes(notation.without_thousands(inputs), has_shapes)
        self._take_assignments(rest)
        if not is_remark:
            self.add_dtypes(inputs)
        for result in results:
            self.add_outputs(result)
        self.remarks |= self.named.keys() - before if is_remark else set()

    def add_outputs(self, text: str) -> None:
        shapes = (self._shape(inside, False) for _, inside in notation.bracketed(_boxed(text)))
        self.outputs += [s for s in shapes if s and all(type(extent) is int for extent in s)]

    def add_dtypes(self, text: str, owner: str = "", *, is_list: bool = False) -> None:
        dtype_names.refuse_misspelt(text, self.location, is_list=is_list)
        for part in notation.split_outside_brackets(text, ",;"):
            if re.search(r"accum|累加|golden|intern|内部|中间", part, re.IGNORECASE):
                continue
            first = re.match(rf"({NAME})\s*[:=\[( ]", part)
            name = first[1] if first and first[1] in self.names else owner
            sized = (dtype for dtype in dtypes_in(part) if is_list or re.search(r"\d", dtype))
            is_named = is_list or re.search(r"[a-z]\d|bool", part, re.IGNORECASE)
            self.dtypes += [(name, dtype) for dtype in sized if is_named]

    def assign(self, key: str, value: Any) -> None:
        self.named.setdefault(key, value)
        self.values.setdefault(key, []).append(value)

    def _take_shapes(self, text: str, is_strict: bool) -> str:
        """Gives the text that is left."""
        text = _boxed(text)
        if is_strict and re.fullmatch(r"\d+(\s*,\s*\d+)*", text):
            text = f"[{text}]"
        text = re.sub(r"^\s*[\[(]\s*([\[(].*[\])])\s*[\])]\s*$", r"\1", text)
        if is_strict and text.count("[") != text.count("]"):
            message = f"the brackets of `{text}` do not match; write a shape as in [4, 128]"
            raise DesignError(Problem.BAD_FIELD, message, self.location)
        left, end = [], 0
        for start, inside in notation.bracketed(text):
            before, is_square = text[end:start], text[start] == "["
            is_tuple = is_square or re.fullmatch(r"[^=:]*[,×][^=:]*", inside)
            shape = self._shape(inside, is_strict and is_square) if is_tuple else None
            if shape is None:
                is_settings = not is_square and _ASSIGNMENT.match(inside)
                left.append(f"{before}, {inside}" if is_settings else before)
            else:
                owners, before = self._owners(before)
                left.append(f"{before},")
                self.bare += [None] * (bool(self.bare) and bool(re.search(r"\bNone\b", before)))
                self.bare += [] if owners else [shape]
                for owner in owners:
                    self.assign(owner, shape)
            end = start + len(inside) + 2
        return "".join([*left, text[end:]])

    def _owners(self, before: str) -> tuple[list[str], str]:
        """The names that stand before a shape, and the text before those."""
        match = _OWNER.search(before, max(len(before) - notation.WINDOW, 0))
        names = list(re.finditer(NAME, match[1])) if match else []
        while names and dtypes_in(names[-1][0]):
            names.pop()
        if not match or not names:
            return [], before
        if names[-1][0] not in self.names and re.fullmatch(_NO_OWNER, names[-1][0], re.IGNORECASE):
            return [], before[: match.start() + names[-1].start()]
        names = names[-1:] if any(name[0] not in self.names for name in names) else names
        return [name[0] for name in names], before[: match.start() + names[0].start()]

    def _shape(self, inside: str, is_strict: bool) -> ListedShape | None:
        """None for brackets that hold no sizes, such as a remark or a list of fractions."""
        try:
            if number := notation.thousands_in_shape(inside):
                raise ValueError(notation.thousands_advice(number))
            shape = tuple(map(listed_extent, notation.split_extents(inside)))
        except ValueError as error:
            if is_strict and re.search(r"\d", inside) and not re.search(r"\.\.\.|~", inside):
                message = f"cannot read [{inside}] as a shape: {error}"
                raise DesignError(Problem.BAD_FIELD, message, self.location) from None
            return None
        is_known = any(type(extent) is int for extent in shape) or is_strict
        return shape if is_known or not shape else None

    def _take_assignments(self, text: str) -> None:
        keys = list(_ASSIGNMENT.finditer(text))
        waiting: list[str] = []
        for key, following in zip(keys, [*keys[1:], None], strict=False):
            value = text[key.end() : following.start() if following else None]
            waiting.append(key[1])
            if not value and "=" in key[0]:
                continue  # as in `M = N = 64`
            value = re.split(r";|,\s*(?![\s\d])|\. |。|\s+and\s|\s*[^\x00-\x7f×或]", value)[0]
            for name in waiting if (value := value.strip(" ,.")) else []:
                self.assign(name, value)
            waiting = []


def _boxed(text: str) -> str:
    """`4x128` in brackets, unless it is a symbol's size, as in `N=2×64`."""

    def box(match: re.Match[str]) -> str:
        before = text[max(match.start() - notation.WINDOW, 0) : match.start()]
        is_size = re.search(r"\b[A-Z]\w*\s*=\s*$", before) or re.search(r"[\[(][^\])]*$", before)
        return match[0] if is_size else f"[{match[0]}]"

    return _CROSSED.sub(box, text)


def listed_extent(text: str) -> int | str:
    """A size, or an expression of symbols. Raises ValueError for anything else."""
    text = re.sub(rf"^{NAME}\s*[=:]\s*(?=\d)|(?<=\d)\s*\(\D*\)$", "", text.strip())
    text = re.sub(r"^\d+\s*~\s*(?=\d)", "", text)  # the gates try smaller sizes anyway
    if kilo := re.fullmatch(r"(\d+)[kK]", text):
        return int(kilo[1]) * 1024
    try:
        extent = expressions.normalise(text)
    except ValueError:
        raise ValueError(f"`{text}` is no size") from None
    if expressions.names_in(extent):
        return extent
    if type(number := expressions.number_in(extent)) is not int:
        raise ValueError(f"`{text}` is no whole number")
    return number
