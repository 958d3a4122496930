"""`inline`: records Ascend C that the user pastes in, with its arguments spelled out."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from pypto.asctile.arguments import FloatArgument
from pypto.asctile.capture import Piece, Snippet, tile_capture
from pypto.asctile.debugging import pieces_of
from pypto.asctile.errors import TileError, TileValueError
from pypto.asctile.operands import is_integer, is_number
from pypto.asctile.values import GlobalAddress, Integer, integer_of, wrong_type
from pypto.graph import ir
from pypto.graph.dtypes import F32
from pypto.graph.scalars import Expr, Scalar
from pypto.lower import cpp

NOT_CODE = r'//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"'
"""Comments and strings."""


def inline(code: str, args: Sequence[Any] | None = None, before_function: bool = False) -> None:
    """Pastes Ascend C here, or ahead of the kernel. `$0`, `$1`, ... stand for `args`."""
    if not isinstance(code, str):
        raise wrong_type("code", "a string", code)
    if not isinstance(args, list | tuple | None):
        raise wrong_type("args", "a list", args)
    pieces = [
        piece for part in pieces_of(textwrap.dedent(code)) for piece in _split(part, args or ())
    ]
    if before_function and not all(isinstance(piece, str) for piece in pieces):
        raise TileValueError("code ahead of the kernel cannot use its run-time values")
    capture = tile_capture()
    place = capture.add(ir.Branch(1))
    capture.snippets[place] = Snippet(pieces, before_function, capture.location)


def inline_vf(*_: Any, **__: Any) -> NoReturn:
    raise TileError(
        "inline_vf needs the register-level API, which is not supported; write the body with tile "
        "operations, which are fused anyway, or the whole kernel with asctile.inline"
    )


def _split(part: Any, args: Sequence[Any]) -> Iterator[Piece]:
    if not isinstance(part, str):
        yield from _spelled(part)
        return
    start = 0
    for found in re.finditer(rf"{NOT_CODE}|\$(\d+)", part, re.DOTALL):
        if found[1]:
            if int(found[1]) >= len(args):
                raise TileValueError(f"the code uses {found[0]}, but args has {len(args)} entries")
            yield part[start : found.start()]
            yield from _spelled(args[int(found[1])])
            start = found.end()
    yield part[start:]


def _spelled(value: Any) -> list[Piece]:
    def piece(scalar: Scalar) -> Piece:
        return scalar if isinstance(scalar, Expr) else str(scalar)

    if isinstance(value, GlobalAddress):
        pointer = f"reinterpret_cast<__gm__ {cpp.type_name(value.argument.dtype)}*>("
        start = (
            value.argument.byte_offset
            + integer_of(value.offset, "an offset") * value.dtype.sizeof()
        )
        return [
            pointer,
            value.argument.storage,
            *([" + ", piece(start)] if start != 0 else []),
            ")",
        ]
    if isinstance(value, FloatArgument):
        kind = cpp.type_name(value.element) if value.dtype.name == "float16" else "float"
        return [f"static_cast<{kind}>(FloatOfBits(", value.bits, "))"]
    if isinstance(value, Integer):
        return [f"static_cast<{cpp.type_name(value.element)}>(", piece(value.expr), ")"]
    if is_integer(value):
        return [str(int(value)) if value >= 0 else f"({int(value)})"]
    if is_number(value):
        return [f"FloatOfBits({F32.numpy.type(value).view('int32')})"]
    raise wrong_type("each of args", "a pointer, an integer or a float argument", value)
