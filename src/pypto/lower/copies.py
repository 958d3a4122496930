"""Moves 2-D patches between global memory and UB, whatever their strides."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pypto.graph import scalars
from pypto.graph.dtypes import I16
from pypto.graph.ops import CastMode
from pypto.graph.scalars import Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK, Global, Local, Pipe, Struct, u16, u32
from pypto.lower.vector import Matrix
from pypto.tiling.planning.plan import Margin
from pypto.tiling.planning.routine_tiles import WIDEST_CLOSED_UP

_MOST_GAP = 2**32 - 1
_MOST_ROWS = 4095
MOST_INTERLEAVED = 8
_FEWEST_CLOSED_UP = 6


@dataclass(frozen=True)
class Patch:
    """`rows` x `columns` elements of global memory. Nothing is touched unless `present`."""

    at: Global
    columns: Scalar
    column_stride: Scalar = 1
    rows: Scalar = 1
    row_stride: Scalar = 0
    present: Scalar = 1

    @property
    def is_packed(self) -> bool:
        return self.column_stride == 1 or scalars.at_least(1, self.columns)

    @property
    def is_transposed(self) -> bool:
        return self.row_stride == 1 and not scalars.at_least(1, self.rows)

    @property
    def has_data(self) -> Scalar:
        counts = (scalars.greater(count, 0) for count in (self.rows, self.columns))
        return scalars.logical_and(self.present, *counts)

    def transposed(self) -> Patch:
        return Patch(self.at, self.rows, self.row_stride, self.columns, self.column_stride)

    def elements_of(self, row: Scalar) -> Patch:
        """One row, with each element as a row of its own."""
        return Patch(self.at[row * self.row_stride], 1, 1, self.columns, self.column_stride)


def load(code: Code, dst: Matrix, patch: Patch) -> None:
    """The rest of `dst` is left as junk."""
    per_block, name = BLOCK // dst.dtype.size, f"{dst.at.tile.name}_in"
    with code.when(patch.has_data):
        if patch.is_packed:
            _copy(code, dst.at, dst.stride, patch, inwards=True)
            return
        if ways := _interleaved_rows(patch):
            staged = vector.new_matrix(code, name, dst.dtype, 1, dst.pitch * ways)
            _copy(
                code, staged.at, staged.pitch, Patch(patch.at, patch.columns * ways), inwards=True
            )
            steps = 1, ways
        elif patch.is_transposed:
            staged = vector.new_matrix(code, name, dst.dtype, dst.pitch, dst.rows)
            _copy(code, staged.at, staged.pitch, patch.transposed(), inwards=True)
            steps = 1, staged.pitch
        elif isinstance(step := patch.column_stride, int) and _may_read_between(code, patch, step):
            staged = vector.new_matrix(code, name, dst.dtype, dst.rows, dst.pitch * step)
            span = replace(patch, columns=(patch.columns - 1) * step + 1, column_stride=1)
            _copy(code, staged.at, staged.pitch, span, inwards=True)
            steps = staged.pitch, step
        elif patch.row_stride == 2 and dst.rows > 1 and _may_read_between(code, patch, 2):
            _load_transposed_words(code, dst, patch)
            return
        else:
            # The chip has no element-strided copy, so each element arrives in a block of its own.
            staged = vector.new_matrix(code, name, dst.dtype, dst.rows, dst.pitch * per_block)
            with code.loop("row", patch.rows, disjoint=True) as row:
                into = staged.at[row * staged.pitch]
                _copy(code, into, per_block, patch.elements_of(row), inwards=True)
            steps = staged.pitch, per_block
        vector.regroup(code, dst, staged, steps, patch.rows, patch.columns)


def _interleaved_rows(patch: Patch) -> int:
    """How many they are, if a few rows take turns in one run of memory."""
    ways = patch.rows
    is_run = patch.is_transposed and patch.column_stride == ways
    is_run &= not scalars.at_least(vector.SQUARE, patch.columns)
    return ways if is_run and isinstance(ways, int) and ways <= MOST_INTERLEAVED else 0


def _ragged_width(src: Matrix, patch: Patch) -> int:
    """Of short rows that follow each other and share blocks. A store waits for each of those."""
    width, size = patch.columns, src.dtype.size
    if not isinstance(width, int) or patch.row_stride != width or src.stride != src.pitch:
        return 0
    is_ragged = width * size % BLOCK and width <= WIDEST_CLOSED_UP
    return width if is_ragged and src.rows >= _FEWEST_CLOSED_UP else 0


def _load_transposed_words(code: Code, dst: Matrix, patch: Patch) -> None:
    """One word of each 64-bit element: both are transposed, and every other row is kept."""
    both = vector.new_matrix(code, "words", dst.dtype, 2 * dst.rows, dst.pitch)
    load(code, both, replace(patch, rows=2 * patch.rows - 1, row_stride=1))
    blocks = dst.stride_blocks
    every_other = Struct("DataCopyParams", (u16(patch.rows), u16(blocks), u16(blocks), 0))
    code.call(Pipe.V, "DataCopy", dst.at, both.at, every_other)


def _may_read_between(code: Code, patch: Patch, step: int) -> bool:
    """Elements within a block of each other are best copied with the rest, if nobody writes it."""
    is_constant = code.written is not None and patch.at.storage not in code.written
    return is_constant and 0 < step * patch.at.dtype.size <= BLOCK


def store(code: Code, src: Matrix, patch: Patch, margin: Margin | None = None) -> None:
    name = f"{src.at.tile.name}_out"
    with code.when(patch.has_data):
        if margin and _spans_margins(src, patch, margin):
            _store_with_margins(code, src, patch, margin)
        elif patch.is_packed:
            _store_rows(code, src, patch)
        elif ways := _interleaved_rows(patch):
            run = vector.closed_up(code, src, (1, src.pitch), src.pitch, patch.columns, ways)
            _copy(code, run, 0, Patch(patch.at, patch.columns * ways), inwards=False)
        elif patch.is_transposed:
            staged = vector.new_matrix(code, name, src.dtype, src.pitch, src.rows)
            vector.regroup(code, staged, src, (1, src.pitch), patch.columns, patch.rows)
            _store_rows(code, staged, patch.transposed())
        else:
            count, per_block = src.rows * src.pitch, BLOCK // src.dtype.size
            blocks = vector.spread(code, _as_words(code, src), count, count).reinterpret(src.dtype)
            with code.loop("row", patch.rows, disjoint=True) as row:
                first = blocks[row * src.pitch * per_block]
                _copy(code, first, per_block, patch.elements_of(row), inwards=False)


def _spans_margins(src: Matrix, patch: Patch, margin: Margin) -> bool:
    is_whole = (patch.columns, patch.row_stride) == (margin.width, margin.pitch)
    return is_whole and patch.is_packed and _FEWEST_CLOSED_UP <= src.rows <= 255


def _store_with_margins(code: Code, src: Matrix, patch: Patch, margin: Margin) -> None:
    wide = vector.new_matrix(code, "padded", src.dtype, src.rows, margin.pitch)
    blocks = -(-margin.width * src.dtype.size // BLOCK)
    gaps = (u16(x.stride_blocks - blocks) for x in (src, wide))
    shape = Struct("DataCopyParams", (u16(patch.rows), u16(blocks), *gaps))
    code.call(Pipe.V, "DataCopy", wide.at, src.at, shape)
    vector.fill_tails(code, wide, margin.fill, margin.width, patch.rows)
    run = vector.closed_up(code, wide, (wide.pitch, 1), src.rows, patch.rows, margin.pitch)
    _copy(code, run, 0, Patch(patch.at, (patch.rows - 1) * margin.pitch + margin.width), False)


def _store_rows(code: Code, src: Matrix, patch: Patch) -> None:
    if width := _ragged_width(src, patch):
        run = vector.closed_up(code, src, (src.pitch, 1), src.rows, patch.rows, width)
        _copy(code, run, 0, Patch(patch.at, patch.rows * width), inwards=False)
    else:
        _copy(code, src.at, src.stride, patch, inwards=False)


def store_interleaved(code: Code, sources: Sequence[Matrix], patch: Patch) -> None:
    """`patch` is that of the first source; the others' elements follow each of its own."""
    first, ways = sources[0], len(sources)
    plane = first.rows * first.pitch
    with code.when(patch.has_data):
        planes = vector.new_matrix(code, "planes", first.dtype, ways, plane)
        for number, source in enumerate(sources):
            vector.move(code, planes.at[number * plane], source.at, plane)
        used = (patch.rows - 1) * first.pitch + patch.columns
        run = vector.closed_up(code, planes, (1, plane), plane, used, ways)
        packed = replace(patch, columns=patch.columns * ways, column_stride=1)
        _copy(code, run, first.pitch * ways, packed, inwards=False)


def _as_words(code: Code, src: Matrix) -> Local:
    """Elements that Brcb can spread, each starting with the bytes of the original."""
    if src.dtype.size > 1:
        return src.at
    count = src.rows * src.pitch
    words = code.tile("words", I16, count)
    vector.cast(code, words, vector.widen(code, src).at, CastMode.CAST_RINT, count)
    return words


def _copy(code: Code, local: Local, pitch: Scalar, patch: Patch, inwards: bool) -> None:
    """One call cannot step back to a row that overlaps the last, nor very far."""
    gap = (patch.row_stride - patch.columns) * local.dtype.size
    is_in_reach: Scalar = 1
    if not scalars.at_least(1, patch.rows):
        if isinstance(gap, int):
            is_in_reach = int(0 <= gap <= _MOST_GAP)
        elif isinstance(patch.row_stride, int):
            is_in_reach = scalars.greater_equal(gap, 0)
    for at_once in code.cases(is_in_reach):
        if at_once:
            _copy_at_once(code, local, pitch, patch, inwards)
            continue
        with code.loop("row", patch.rows, disjoint=True) as row:
            line = Patch(patch.at[row * patch.row_stride], patch.columns)
            _copy_at_once(code, local[row * pitch], pitch, line, inwards)


def _copy_at_once(code: Code, local: Local, pitch: Scalar, patch: Patch, inwards: bool) -> None:
    size = local.dtype.size
    length = patch.columns * size
    one_row = scalars.at_least(1, patch.rows)
    gap = 0 if one_row else patch.row_stride * size - length
    if not isinstance(gap, int):
        code.require(scalars.less_equal(patch.row_stride * size, _MOST_GAP), _ROWS_TOO_FAR)
    blocks = scalars.divide(pitch * size, BLOCK)
    local_gap = 0 if one_row else blocks - scalars.ceil_divide(length, BLOCK)
    gaps = (gap, local_gap) if inwards else (local_gap, gap)
    rows = 1 if one_row else patch.rows
    has_few_rows = isinstance(pitch, int) and local.tile.nbytes <= _MOST_ROWS * pitch * size
    fits_one_call = has_few_rows or scalars.at_least(_MOST_ROWS, rows)
    parts = 1 if fits_one_call else scalars.ceil_divide(rows, _MOST_ROWS)
    with code.loop("part", parts, disjoint=True) as part:
        first = part * _MOST_ROWS
        count = rows if parts == 1 else scalars.minimum(rows - first, _MOST_ROWS)
        shape = Struct("DataCopyExtParams", (u16(count), u32(length), *map(u32, gaps), 0))
        near, far = local[first * pitch], patch.at[first * patch.row_stride]
        if inwards:
            no_padding = Struct("DataCopyPadExtParams", element=local.dtype)
            code.call(Pipe.MTE2, "DataCopyPad", near, far, shape, no_padding)
        else:
            code.call(Pipe.MTE3, "DataCopyPad", far, near, shape)


_ROWS_TOO_FAR = (
    "rows lie more than 4 GiB apart, which a copy cannot step over; use a tile of one row"
)
