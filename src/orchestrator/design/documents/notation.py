"""Shapes, dtypes and ranges as people write them in a cell or a bullet."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator

from orchestrator.base import limits
from orchestrator.design.documents import expressions
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import AxisValues, ValueRange, WrittenShape
from orchestrator.design.documents.text import fold_punctuation, mentions
from pypto.source import Location

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"

UNNAMED_AXIS = "DYN"
"""With its position, the symbol for an extent that is written `-1` or `?`."""

_SAME_AS = re.compile(
    rf"(?:same(?: [a-z]+){{0,3}}? as|matches|follows|like|broadcast(?:s|able)? (?:to|with))\s+"
    rf"(?:the )?(?:input )?({NAME})|广播[到至为]\s*({NAME})|与\s*({NAME})\s*可?广播"
    rf"|[与和跟]\s*(?:输入)?\s*({NAME}|输入).{{0,16}}?(?:相同|一致|同)|(?<![不相])同\s*(?:输入)?\s*({NAME}|输入)"
    rf"|({NAME})\.(?:shape|dtype)(?!\[)",
    re.IGNORECASE,
)
_BOUND = r"[-+]?[\w.∞^*/ +-]{1,60}?"
_GROUPED = re.compile(r"(?<![\d,.])[1-9]\d{0,2}(?:,\d{3})+(?![\d.]|,\d)")
_TIMES = r"×|(?<=[\w)]) [xX] (?=[\w(])|(?<=[\dA-Z])x(?=\d)|(?<=\d)x(?=[A-Z])"
WINDOW = 120
"""How far from a word the text about it is looked for, so that a long line costs no more."""
_INTERVAL = re.compile(rf"([\[(])\s*({_BOUND})\s*(?:,|~|\.\.)\s*({_BOUND})\s*([\])])")
_SPAN = re.compile(rf"({NUMBER})\s*(?:~|\.\.+|-|to|到|至)\s*({NUMBER}|{NAME}(?: ?- ?1)?)")
_RANGE_WORDS = (
    r"(range|values?|uniform|within|between|\bin|∈|范围|取值|值域|区间|位于|在|分布)"
    r"\W{0,4}(?:of|is|为|是)?\W*$"
)


def same_as(text: str) -> str | None:
    """The `x` of "same as x". For "same as the input" it is `input`."""
    match = _SAME_AS.search(text)
    return next(filter(None, match.groups())).replace("输入", "input") if match else None


def default_in(text: str) -> str | None:
    """The `1e-5` of "defaults to 1e-5"."""
    lead = r"(?:默认值?为?|defaults?(?: to| is)?)\s*[:=]?\s*"
    match = re.search(rf"{lead}({NUMBER}(?![\w/*])|true|false)", text, re.IGNORECASE | re.ASCII)
    return match[1] if match else None


def bracketed(text: str, openers: str = "[(") -> Iterator[tuple[int, str]]:
    """Where each outermost pair of brackets starts, and what is inside it."""
    depth = start = 0
    for at, character in enumerate(text):
        if character in ("[(" if depth else openers):
            start = start if depth else at
            depth += 1
        elif character in "])" and depth:
            depth -= 1
            if not depth:
                yield start, text[start + 1 : at]


def split_outside_brackets(text: str, separators: str = ",") -> list[str]:
    cuts, depth = [-1], 0
    for at, character in enumerate(text):
        depth += (character in "[({") - (character in "])}")
        if character in separators and depth == 0:
            cuts.append(at)
    parts = (text[start + 1 : end] for start, end in itertools.pairwise([*cuts, len(text)]))
    return [part.strip() for part in parts if part.strip()]


def split_extents(text: str) -> list[str]:
    """At commas, or where there is none at `×`, which is otherwise a product."""
    parts = split_outside_brackets(text)
    return parts if "," in text else split_outside_brackets(re.sub(_TIMES, "×", text), "×")


def as_product(text: str) -> str | None:
    """The one extent that a shape such as `[N×D]` would be, if its `×` were a product."""
    inside = next((inside for _, inside in bracketed(text, "[")), ",")
    return expressions.symbol_in(inside) if "," not in inside and "×" in inside else None


def thousands_in(text: str) -> str | None:
    """The `65,536` of `[1, 65,536]`, where a list's commas leave it open what was meant."""
    if re.fullmatch(r"\W*\d+,[1-9]\d*\W*", text) and text[0] in "[({":
        return None  # as in `[32,768]`
    pieces = re.findall(r"(?<![\d.])(?=([1-9]\d{0,2}(?:,\d{3})+)(?![\d.]))", text)
    spaced = _GROUPED.search(text) if re.search(r"\d, +\d", text) else None
    return next(filter(_is_one_number, pieces), spaced[0] if spaced else None)


def thousands_in_shape(text: str) -> str | None:
    """Less is in doubt than in a range, since the rank tells most slips."""
    number = thousands_in(text)
    is_spaced = re.search(r"\d, +\d", text) and number and _is_one_number(number)
    return number if is_spaced or ",0" in (number or "") else None


def _is_one_number(text: str) -> bool:
    """As `1,024` and `65,536` are, and `128,256` need not be."""
    number = int(text.replace(",", ""))
    return ",0" in text or number.bit_count() == 1


def thousands_advice(number: str) -> str:
    return (
        f"`{number}` may be one number or several; write {number.replace(',', '')}, or put a "
        "space after each comma"
    )


def without_thousands(text: str) -> str:
    """`N = 1,024` and `1 ~ 65,536`: outside brackets, such commas are within one number."""

    def joined(match: re.Match[str]) -> str:
        before = text[max(match.start() - WINDOW, 0) : match.start()]
        is_listed = re.search(r"[\[({][^\])}]*$", before) and not re.search(r"[=~] ?$", before)
        is_sure = _is_one_number(match[0]) or re.search(r"(~|<=?|\d-|to) ?$", before)
        return match[0].replace(",", "") if is_sure and not is_listed else match[0]

    return _GROUPED.sub(joined, text)


def refuse_too_large(size: float) -> None:
    if size > limits.LARGEST_EXTENT:
        raise ValueError(f"an extent is {size:,} and the limit is {limits.LARGEST_EXTENT:,}")


def parse_extent(text: str) -> str:
    text = text.strip("'\" ")
    if text in ("...", "*") or re.fullmatch(rf"(\*|\.\.\.){NAME}", text):
        return "..."
    named = re.fullmatch(rf"({NAME})\s*(?:[=:]\s*\d+|\(\D*\d*\))", text)
    if named and named[1] not in expressions.FUNCTIONS:
        return named[1]
    if re.fullmatch(r"[A-Za-z]+ (size|len|length|dim|count)", text):
        return text.replace(" ", "_")
    alternatives = re.split(r"\||\bor\b|或", text)
    chosen = next((part for part in alternatives if part.strip() != "1"), "1")
    try:
        extent = expressions.normalise(chosen)
    except ValueError as error:
        raise ValueError(f"cannot read the extent `{text}`: {error}") from None
    refuse_too_large(expressions.number_in(extent) or 0)
    return extent


def parse_extents(text: str) -> WrittenShape:
    if re.fullmatch(r"([A-Za-z]_?)[01]\s*,.*\.\.\.\s*,\s*\1[^,]*", text.strip()):
        return ("...",)  # as in `d0, d1, ..., dn`
    if number := thousands_in_shape(text):
        raise ValueError(thousands_advice(number))
    shape = tuple(
        f"{UNNAMED_AXIS}{at}"
        if mentions(r"^(-1|\?|none|(pypto\.)?dyn(amic)?|动态)$", part)
        else parse_extent(part)
        for at, part in enumerate(split_extents(text))
    )
    if len(shape) > limits.RANK:
        raise ValueError(f"the shape has {len(shape)} axes and the limit is {limits.RANK}")
    return shape


def is_unnamed(extent: str) -> bool:
    return re.fullmatch(rf"{UNNAMED_AXIS}\d", extent) is not None


def allows_broadcast(text: str) -> bool:
    """Of `[B, S|1, D]`, `[1, D] or [D]` and "broadcastable to x"."""
    either = r"\s*(\||\bor\b|或)\s*"
    pattern = rf"\w{either}1\b|\b1{either}\w|[\])]{either}[\[(]|broadcast|广播"
    return mentions(pattern, text) and not mentions(
        r"(no|not|without) broadcast|不\S{0,2}广播", text
    )


def unit_axes(text: str) -> tuple[int, ...]:
    inside = next((inside for _, inside in bracketed(text)), "")
    choices = (re.split(r"\s*(?:\||\bor\b|或)\s*", extent) for extent in split_extents(inside))
    return tuple(at for at, sizes in enumerate(choices) if len(sizes) > 1 and "1" in sizes)


def allows_other_ranks(text: str) -> bool:
    """Of `[m, n] or [b, m, n]`, and of a remark such as "2D to 4D"."""
    ranks = {len(split_extents(inside)) for _, inside in bracketed(text, "[")}
    span = r"\b[1-4] ?(D|维)? ?(-|~|to|到|至) ?[2-8] ?(D\b|维)|任意维|any rank|arbitrary rank"
    return len(ranks) > 1 or mentions(span, text)


def parse_shape(text: str) -> WrittenShape | None:
    """The first shape in a cell, or None if it gives none. Raises ValueError for a broken one."""
    text = fold_punctuation(text).strip()
    if text.count("[") != text.count("]"):
        raise ValueError(f"the brackets of `{text}` do not match")
    if text.startswith("(") or "[" in text:
        shapes = [inside for _, inside in bracketed(text, "[(" if text.startswith("(") else "[")]
        for first in shapes[:1]:
            # Of `[S, T] or [B, S, T]`, the longer one takes in the shorter.
            end = "," + first.replace(" ", "")
            longer = [s for s in shapes if s.replace(" ", "").endswith(end)]
            return parse_extents(longer[-1] if longer and allows_broadcast(text) else first)
    if mentions(r"任意|any|arbitrary", text):
        return ("...",)
    if is_scalar_word(text) or same_as(text) or mentions(r"^(todo|tbd|n/?a|none|-*|—+|/)$", text):
        return None
    try:
        return parse_extents(text)
    except ValueError:
        return None  # a description in words, which leaves the shape to the listed cases


def is_scalar_word(text: str) -> bool:
    return mentions(r"^\W*(scalar|标量|python)", text)


def parse_axis_values(text: str, location: Location) -> AxisValues | None:
    """Reads `[1, 8]`, `1 ~ 8`, `{1, 2, 4}`, `>= 1` or `128` at the start of `text`."""
    text = without_thousands(text.strip())
    head = re.match(r"[{\[(]?[\d\s,]*", text)
    if head and (number := thousands_in(head[0])):
        doubt = thousands_advice(number)
        return AxisValues(low=1, high=limits.LARGEST_EXTENT, location=location, doubt=doubt)
    if listed := re.match(r"[{\[(]?\s*(\d+(?:\s*(?:[,/]|or|或)\s*\d+)*)\s*(?:[}\])]|$|\()", text):
        choices = tuple(sorted({int(number) for number in re.findall(r"\d+", listed[1])}))
        if text[0] not in "[(" or len(re.findall(r"\d+", listed[1])) != 2:
            return AxisValues(low=choices[0], high=choices[-1], choices=choices, location=location)
    if interval := _INTERVAL.match(text):
        low, high = _extent_bound(interval[2]), _extent_bound(interval[3])
        if low is not None and high is not None:
            low += interval[1] == "("
            high -= interval[4] == ")" and high < limits.LARGEST_EXTENT
    elif span := re.match(r"(\d+)\s*(?:~|\.\.+|-|to|到|至)\s*([\w^∞]+)", text, re.ASCII):
        low, high = int(span[1]), _extent_bound(span[2])
    elif floor := re.match(r">(=?)\s*(\d+)", text):
        low, high = int(floor[2]) + (not floor[1]), limits.LARGEST_EXTENT
    elif ceiling := re.match(r"<(=?)\s*(\d+)", text):
        low, high = 1, int(ceiling[2]) - (not ceiling[1])
    else:
        return None
    if low is None or high is None:
        return None
    return AxisValues(low=low, high=high, location=location)


def _extent_bound(text: str) -> int | None:
    if kilo := re.fullmatch(r"(\d+)([kK])", text):
        return int(kilo[1]) * 1024
    number = expressions.number_in(text)
    return None if number is None or number < 0 else int(min(number, limits.LARGEST_EXTENT))


def parse_value_range(
    text: str, location: Location, axes: Collection[str] = (), *, is_range_cell: bool = False
) -> ValueRange | None:
    """What a note says of a tensor's values. What it says of one of `axes` is passed over."""

    def is_about_values(start: int) -> bool:
        before = text[max(start - WINDOW, 0) : start]
        subject = re.search(rf"({NAME})\s*(?:∈|in|:|的)?\s*(?:取值)?(?:范围)?\W*$", before)
        return not (subject and subject[1] in axes) and not mentions(r"shape\W*$|形状\W*$", before)

    def is_after_range_word(start: int) -> bool:
        return mentions(_RANGE_WORDS, text[max(start - WINDOW, 0) : start])

    def make(low: str | None, high: str | None, *excludes: bool) -> ValueRange | None:
        try:
            bounds = [bound and expressions.normalise(bound) for bound in (low, high)]
        except ValueError:
            return None
        low, high = (None if bound in ("inf", "+inf", "-inf") else bound for bound in bounds)
        return ValueRange(
            low=low,
            high=high,
            excludes_low=excludes[0],
            excludes_high=excludes[1],
            location=location,
        )

    ends = [re.search(rf"\b(?:{end})\s*[:=]\s*({NUMBER})", text) for end in ("min|low", "max|high")]
    if is_range_cell and any(ends):
        return make(ends[0] and ends[0][1], ends[1] and ends[1][1], False, False)
    for match in _INTERVAL.finditer(text):
        is_half_open = match[1] + match[4] in ("[)", "(]")
        is_no_shape = expressions.number_in(match[2]) is not None and not re.fullmatch(
            r"[1-9]\d*", match[2]
        )
        is_announced = is_range_cell or is_after_range_word(match.start())
        if (is_half_open or is_no_shape or is_announced) and is_about_values(match.start()):
            return make(match[2], match[3], match[1] == "(", match[4] == ")")
    for match in _SPAN.finditer(text):
        is_announced = is_range_cell or is_after_range_word(match.start())
        if is_announced and is_about_values(match.start()):
            return make(match[1], match[2], False, False)
    if chain := re.search(rf"({NUMBER})\s*<(=?)\s*({NAME})\S*\s*<(=?)\s*([\w.-]+)", text):
        return None if chain[3] in axes else make(chain[1], chain[5], not chain[2], not chain[4])
    for match in re.finditer(rf"(?<![-=])>(=?)\s*({NUMBER})", text):
        if is_about_values(match.start()):
            return make(match[2], None, not match[1], False)
    if mentions(r"non-?\s?negative|never negative|not negative|非负|不小于\s*0|大于等于\s*0", text):
        return make("0", None, False, False)
    if mentions(r"(?<!non-)\bpositive\b(?! or| and neg)|正数|正值|为正|恒正|大于\s*0", text):
        return make("0", None, True, False)
    return None
