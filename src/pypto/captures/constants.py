"""The integers that can be read off C++ text without compiling it."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable

_SIZES = {
    **dict.fromkeys(("bool", "char", "int8_t", "uint8_t"), 1),
    **dict.fromkeys(("half", "bfloat16_t", "int16_t", "uint16_t"), 2),
    **dict.fromkeys(("float", "int", "int32_t", "uint32_t"), 4),
    **dict.fromkeys(("int64_t", "uint64_t"), 8),
}
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.RShift: operator.rshift,
}
_CAST = re.compile(r"\bstatic_cast\s*<[^<>]*>|\(\s*(?:u?int\w*|size_t|unsigned)\s*\)")
_DEEPEST = 32


class Constants:
    """Each name means its nearest definition above the place that asks, else the first below."""

    def __init__(self, code: str) -> None:
        self._code = code

    def _definition(self, pattern: str, position: int) -> re.Match[str] | None:
        found = list(re.finditer(pattern, self._code, re.MULTILINE))
        return next(
            (x for x in reversed(found) if x.start() < position), found[0] if found else None
        )

    def _text_of(self, name: str, position: int) -> str | None:
        found = self._definition(
            rf"\b(?:const|constexpr)\b[\w \t]*\b{name}\s*=([^;,]*);|\busing\s+{name}\s*=([^;]*);"
            rf"|\btypedef\s+([\w:]+)\s+{name}\s*;|^[ \t]*#[ \t]*define[ \t]+{name}[ \t](.*)",
            position,
        )
        return found and next(text for text in found.groups() if text is not None)

    def _last_slot(self, name: str, position: int) -> int | None:
        """Of a counter that goes round the copies of a buffer."""
        if re.search(
            rf"\b{name}\s*(?:\^=\s*1\b|=\s*1\s*-\s*{name}\b|=[^;=]*&\s*1\s*;)", self._code
        ):
            return 1
        found = self._definition(rf"\b{name}\s*=[^;=]*%\s*(\w+)\s*[;)]", position)
        count = found and self.value(found[1], position)
        return count - 1 if count else None

    def size_of(self, type_name: str, position: int, depth: int = 0) -> int | None:
        name = type_name.rpartition("::")[2].strip()
        alias = name.isidentifier() and depth < _DEEPEST and self._text_of(name, position)
        return _SIZES.get(name) or (self.size_of(alias, position, depth + 1) if alias else None)

    def value(self, text: str, position: int, *, last_slot: bool = False) -> int | None:
        """None if it is known only at run time. `last_slot` takes a buffer's last copy."""

        def of_text(text: str, depth: int) -> int:
            text = _CAST.sub("", re.sub(r"\bsizeof\s*\(([\w:\s]+)\)", r'sizeof("\1")', text))
            text = re.sub(r"\b(\d+|0x[\da-fA-F]+)[uUlL]+\b", r"\1", text)
            return of_node(ast.parse(" ".join(text.split()), mode="eval").body, depth)

        def of_node(node: ast.expr, depth: int) -> int:
            number: int | None = None
            match node:
                case ast.Constant(value=int(literal)):
                    number = literal
                case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                    number = _OPERATORS[type(op)](of_node(left, depth), of_node(right, depth))
                case ast.Call(ast.Name("sizeof"), [ast.Constant(str(name))]):
                    number = self.size_of(name, position)
                case ast.Name(name) if depth < _DEEPEST:
                    number = self._last_slot(name, position) if last_slot else None
                    if number is None and (definition := self._text_of(name, position)):
                        number = of_text(definition, depth + 1)
            if number is None:
                raise ValueError
            return number

        try:
            return of_text(text, 0)
        except (SyntaxError, ValueError, ZeroDivisionError):
            return None
