"""Identifiers, literals and line breaks: users' words stay text, and lines stay short."""

from __future__ import annotations

import builtins
import json
import keyword
import math
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

LINE_LENGTH = 100
INDENT = "    "
_LONGEST_NAME = 32
_RESERVED = frozenset({*keyword.kwlist, *vars(builtins), "pypto", "l", "O", "I"})
_STATEMENT = re.compile(r"(return |(?:el)?if |[^(]*? = )(.*?)(:?)")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\'|.')


def identifier(words: str) -> str:
    """The nearest thing to `words` that Python takes as part of a name."""
    normal = unicodedata.normalize("NFKC", words)
    return re.sub("_{2,}", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in normal))


class Names:
    """Hands out the names of one Python scope."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self.counts: Counter[str] = Counter()

    def fresh(self, wish: str, suffix: str = "") -> str:
        """`wish` if it is free, else with `suffix`, else numbered."""
        name = identifier(wish)[:_LONGEST_NAME].lstrip("_") or "value"
        if not name.isidentifier() or name.startswith("pypto_"):
            name = f"the_{name}"
        if name in self.taken:
            name += suffix
        return self.exactly(f"{name}_" if name in _RESERVED else name)

    def exactly(self, wish: str) -> str:
        name = wish
        while name in self.taken:
            self.counts[wish] += 1
            name = f"{wish.rstrip('_')}_{self.counts[wish] + 1}"
        self.taken.add(name)
        return name


def string(words: str) -> str:
    quoted = json.dumps(words, ensure_ascii=False)
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in quoted)


def real(number: float) -> str:
    if math.isfinite(number):
        return repr(float(number)).replace("e+", "e")
    return f'float("{number}")'


def docstring(summary: str, details: Sequence[str] = (), indent: str = INDENT) -> list[str]:
    room = LINE_LENGTH - len(indent) - len('""""""')

    def lines(words: str) -> list[str]:
        # A wide character takes two columns. Escapes are added later, so that none is split.
        plain = " ".join(words.split())
        columns = room
        while True:
            wrapped = [string(line)[1:-1] for line in textwrap.wrap(plain, columns)]
            if max(map(width, wrapped), default=0) <= room:
                return wrapped
            columns = columns * 3 // 4

    first, *rest = lines(summary)
    if details:
        rest += ["", *(line for detail in details for line in lines(detail))]
    if not rest:
        return [f'{indent}"""{first}"""']
    return [f'{indent}"""{first}', *(line and indent + line for line in rest), f'{indent}"""']


def width(line: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line)


def sequence(items: Sequence[str]) -> str:
    """A tuple."""
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def fold(code: str, indent: str, comment: str = "", *, is_item: bool = False) -> list[str]:
    """Breaks a statement, or an item between brackets, much as Python's formatters do."""
    tail = f"  # {comment}" if comment else ""
    if width(indent + code + tail) <= LINE_LENGTH:
        return [indent + code + tail]
    operators, (opening, closing) = _loosest_operators(code), _last_brackets(code)
    if is_item and operators:
        parts = (code[a:b].strip() for a, b in pairwise([0, *operators, len(code)]))
        return [line for part in parts for line in fold(part, indent, is_item=True)]
    statement = None if is_item else _STATEMENT.fullmatch(code)
    if statement and (operators or opening is None):
        opening, closing = len(statement[1]), len(statement[1] + statement[2]) + 1
        code = f"{statement[1]}({statement[2]}){statement[3]}"
    if opening is None:
        return [_too_long(indent + code + tail)]
    head, inside, end = code[: opening + 1], code[opening + 1 : closing], code[closing:]
    deeper, items = indent + INDENT, _items(inside)
    is_call = head[-2:-1].isalnum() or head[-2:-1] in ("_", "]", ")")
    if (is_call or len(items) == 1) and width(deeper + inside) <= LINE_LENGTH:
        body = [deeper + inside]
    else:
        comma = "," if len(items) > 1 or inside.endswith(",") or head.startswith("def ") else ""
        body = [line for item in items for line in fold(item + comma, deeper, is_item=True)]
    return [_too_long(indent + head), *body, _too_long(indent + end + tail)]


def _too_long(line: str) -> str:
    return line + "  # noqa: E501" * (width(line) > LINE_LENGTH and " " in line.strip())


def _loosest_operators(code: str) -> list[int]:
    outside = {at for at, _, depth in _depths(code) if depth == 0}
    for signs in (" (and|or|&|\\|) ", " [-+] ", " ([*/%]|//) "):
        if found := [x.start() for x in re.finditer(signs, code) if x.start() in outside]:
            return found
    return []


def _depths(code: str) -> Iterator[tuple[int, str, int]]:
    """Each character outside strings, with its place and the brackets that are open round it."""
    depth = 0
    for token in _TOKEN.finditer(code):
        depth -= token[0] in ")]}"
        yield token.start(), token[0], depth
        depth += token[0] in "([{"


def _last_brackets(code: str) -> tuple[int | None, int]:
    outer = [at for at, token, depth in _depths(code) if depth == 0 and token in "()[]{}"]
    pairs = [(a, b) for a, b in zip(outer[::2], outer[1::2], strict=True) if b - a > len("[0]")]
    return pairs[-1] if pairs else (None, 0)


def _items(inside: str) -> list[str]:
    commas = [at for at, token, depth in _depths(inside) if depth == 0 and token == ","]
    spans = zip([-1, *commas], [*commas, len(inside)], strict=True)
    return [item for start, end in spans if (item := inside[start + 1 : end].strip())]
