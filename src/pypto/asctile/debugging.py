"""Printing and asserting, while compiling and while running."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from pypto.asctile.capture import tile_capture
from pypto.asctile.errors import TileAssertionError, TileTypeError
from pypto.asctile.values import MARK, Integer, LocalTensor, RunTime, TileScalar
from pypto.frontend import probes
from pypto.frontend.tensor import Tensor


def pieces_of(value: Any) -> Iterator[Any]:
    """The texts and run-time values that an f-string was made of."""
    if not isinstance(value, str):
        yield value
        return
    for position, piece in enumerate(value.split(MARK)):
        yield tile_capture().formatted[int(piece)] if position % 2 else piece


def _static_text(value: Any) -> str:
    return "".join(map(str, pieces_of(value)))


def static_print(*values: Any, sep: str | None = None, end: str | None = None) -> None:
    text = (" " if sep is None else sep).join(map(_static_text, values))
    if tile_capture().is_news(text):
        print(text, end=end)


def static_assert(test: Any, message: Any = None) -> None:
    if isinstance(test, RunTime) and not (isinstance(test, Integer) and test.is_concrete()):
        raise TileTypeError("this is not known until the kernel runs; use asctile.device_assert")
    if not test:
        raise TileAssertionError(_static_text(message or "a static assertion failed"))


def _probed(piece: Any) -> Any:
    if isinstance(piece, LocalTensor | TileScalar):
        return Tensor.of(piece.value)
    return piece if isinstance(piece, Integer) else str(piece)


def _text(pieces: Sequence[Any], found: Sequence[Any]) -> str:
    pairs = zip(pieces, found, strict=True)
    return "".join(str(x[0] if isinstance(piece, TileScalar) else x) for piece, x in pairs)


def device_print(*values: Any, sep: str | None = None, end: str | None = None) -> None:
    """With `debug=True`, prints what the running kernel holds, once its launch has ended."""
    if not tile_capture().options.debug:
        return
    gap = " " if sep is None else sep
    pieces = [piece for value in values for piece in (gap, *pieces_of(value))][1:]
    probes.record([*map(_probed, pieces)], 1, lambda *found: print(_text(pieces, found), end=end))


def device_assert(test: Any, message: Any = None) -> None:
    """With `debug=True`, a false `test` raises once the launch has ended."""
    capture = tile_capture()
    if not capture.options.debug:
        return
    if isinstance(test, LocalTensor):
        test = (test != 0).min()
    block = Integer(capture.block_idx)
    pieces = ["assertion failed in block ", block, *pieces_of(f": {message}" if message else "")]
    location = capture.location

    def report(*found: Any) -> None:
        raise TileAssertionError(_text(pieces, found), location)

    probes.record([*map(_probed, pieces)], test == 0, report)
