"""Takes a padded tensor apart, so that it is stored as one fill and a copy of what is inside."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeAlias

from pypto.graph import ops
from pypto.graph.ir import Shape, Value

Piece: TypeAlias = tuple[Value, Shape]
"""A value, and where it starts in a concatenation."""


def pieces_of(joined: Value, origin: Shape) -> Iterator[Piece]:
    axis = joined.attrs["axis"]
    for piece in joined.inputs:
        yield piece, origin
        origin = ops.replace_axis(origin, axis, origin[axis] + piece.shape[axis])


def without_margins(joined: Value) -> tuple[Value, list[Piece]] | None:
    """One of the margins and all other pieces, if several margins hold the same number."""
    pieces = list(_innermost(joined, (0,) * joined.rank))
    by_number = defaultdict(list)
    for piece, _ in pieces:
        if piece.op is ops.full:
            by_number[repr(piece.attrs["fill"])].append(piece)
    margins = max(by_number.values(), key=len, default=[])
    if len(margins) < 2:
        return None
    return margins[0], [(piece, start) for piece, start in pieces if piece not in margins]


def _innermost(joined: Value, origin: Shape) -> Iterator[Piece]:
    for piece, start in pieces_of(joined, origin):
        yield from _innermost(piece, start) if piece.op is ops.concat else [(piece, start)]
