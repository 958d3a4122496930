"""Identifiers, literals and line breaks: users' words stay text, and lines stay short."""

from __future__ import annotations

import builtins
import json
import keyword
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

LINE_LENGTH = 100
INDENT = "    "
_LONGEST_NAME = 32
_RESERVED = frozenset({*keyword.kwlist, *vars(builtins), "pypto", "l", "O", "I"})
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\'(?:[^\'\\]|\\.)*\'|.')


def identifier(words: str) -> str:
    """The nearest thing to `words` that Python takes as part of a name."""
    normal = unicodedata.normalize("NFKC", words)
    return re.sub("_{2,}", "_", "".join(c if f"_{c}".isidentifier() else "_" for c in normal))


class Names:
    """Hands out the names of one Python scope."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)

    def fresh(self, wish: str, suffix: str = "") -> str:
        """`wish` if it is free, else with `suffix`, else numbered."""
        name = identifier(wish)[:_LONGEST_NAME].lstrip("_") or "value"
        if not name.isidentifier() or name.startswith("pypto_"):
            name = f"the_{name}"
        if name in self.taken:
            name += suffix
        return self.exactly(f"{name}_" if name in _RESERVED else name)

    def exactly(self, wish: str) -> str:
        name, count = wish, 1
        while name in self.taken:
            count += 1
            name = f"{wish.rstrip('_')}_{count}"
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
    """Breaks a statement at its last brackets, as Python's formatters do."""
    tail = f"  # {comment}" if comment else ""
    if width(indent + code + tail) <= LINE_LENGTH:
        return [indent + code + tail]
    opening, closing = _last_brackets(code)
    if opening is None:
        return _unbreakable(code, indent, tail, is_item)
    head, inside, end = code[: opening + 1], code[opening + 1 : closing], code[closing:]
    deeper, items = indent + INDENT, _items(inside)
    is_call = head[-2:-1].isalnum() or head[-2:-1] in ("_", "]", ")")
    if (is_call or len(items) == 1) and width(deeper + inside) <= LINE_LENGTH:
        body = [deeper + inside]
    else:
        comma = "," if len(items) > 1 or inside.endswith(",") or head.startswith("def ") else ""
        body = [line for item in items for line in fold(item + comma, deeper, is_item=True)]
    return [*_unbreakable(head, indent, "", True), *body, *_unbreakable(end, indent, tail, True)]


def _unbreakable(code: str, indent: str, tail: str, is_item: bool) -> list[str]:
    line = indent + code + tail
    if width(line) <= LINE_LENGTH:
        return [line]
    target, equals, source = code.partition(" = ")
    if equals and not is_item:
        return fold(f"{target} = ({source})", indent, tail.removeprefix("  # "))
    if code.startswith("return ") and not is_item:
        return fold(f"return ({code.removeprefix('return ')})", indent)
    return [line + "  # noqa: E501" * (" " in line.strip())]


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
