"""Rows that the scalar unit finds through an index, one copy each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from pypto.graph import ir, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ops import ELEMENT, index_words
from pypto.graph.scalars import Scalar
from pypto.lower import copies, status, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import Global
from pypto.lower.routines.task import is_below, load, load_indices, start_of
from pypto.lower.vector import Matrix
from pypto.tiling.planning.access import ROW, RowIndex


def in_a_line(value: ir.Value, at: Global, count: Scalar) -> Patch:
    return Patch(at, index_words(value), 1, count, index_words(value))


def load_places(
    code: Code, value: ir.Value, places: Patch, room: int, length: Scalar
) -> Callable[[Scalar], Scalar]:
    """`places` has an index in each row. Gives what reads one, checks it and keeps it in range."""
    words, dtype = index_words(value), value.attrs.get("index_dtype", I32)
    if places.row_stride == words:
        wanted, step = load_indices(code, places.at, places.rows * words, room * words), 1
    else:
        apart = vector.new_matrix(code, "index", I32, room, words)
        load(code, apart, replace(places, columns=words))
        wanted, step = apart.at, apart.pitch // words

    def place_of(row: Scalar) -> Scalar:
        element = code.get_value("wanted", wanted.reinterpret(dtype)[row * step])
        place = scalars.substitute(value.attrs.get("position", ELEMENT), {ELEMENT: element})
        status.check(code, is_below(place, length), value.attrs["failure"])
        return scalars.clamp(place, 0, length - 1)

    return place_of


def start_taking(code: Code, dst: Matrix, patch: Patch, rows: RowIndex) -> Callable[[], None]:
    """Loads the indices of a patch whose addresses count `ROW`s. Gives what then loads `dst`.

    The scalar unit waits for the indices, so those of all lookups go ahead of any row.
    """
    first, down, across = (
        _rows_in(x) for x in (patch.at.offset, patch.row_stride, patch.column_stride)
    )
    if across != 0:
        return _start_turned(code, dst, patch, rows)
    words, room = index_words(rows.lookup), dst.rows if down != 0 else 1
    count = patch.rows if down != 0 else 1
    at = start_of(rows.index)[first * words]
    places = Patch(at, words, 1, count * patch.has_data, down * words if down != 0 else words)
    place_of = load_places(code, rows.lookup, places, room, rows.count)

    def take() -> None:
        with code.when(patch.has_data), code.loop("row", count, disjoint=patch.is_packed) as row:
            part = replace(patch, at=patch.at[place_of(row) * rows.stride - first * ROW])
            if down == 0:
                copies.load(code, dst, part)
            else:
                line = Matrix(dst.at[row * dst.stride], 1, dst.pitch)
                copies.load(code, line, Patch(part.at, part.columns, part.column_stride))

    return take


def _start_turned(code: Code, dst: Matrix, patch: Patch, rows: RowIndex) -> Callable[[], None]:
    """The index runs along the tile's columns. If it runs down as well, each row goes apart."""
    is_whole = _rows_in(patch.row_stride) == 0
    height = dst.rows if is_whole else 1
    staged = vector.new_matrix(code, "taken", dst.dtype, dst.pitch, height)

    def take() -> None:
        with code.when(patch.has_data), code.loop("row", 1 if is_whole else patch.rows) as row:
            part = Patch(patch.at[row * patch.row_stride], patch.columns, patch.column_stride)
            part = patch if is_whole else part
            start_taking(code, staged, part.transposed(), rows)()
            into = Matrix(dst.at[row * dst.pitch], height, dst.pitch)
            vector.regroup(code, into, staged, (1, staged.pitch), part.rows, part.columns)

    return take


def _rows_in(address: Scalar) -> Scalar:
    return scalars.divide(scalars.partition(address, [ROW])[0], ROW)
