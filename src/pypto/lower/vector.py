"""Vector instructions on 2-D tiles in UB, with their repeat and stride limits taken care of."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import BF16, F16, F32, I16, I32, U16, U32, U64, DataType, Number
from pypto.graph.ops import CastMode
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.lower.builder import Code
from pypto.lower.program import (
    BLOCK,
    REPEAT,
    AddressList,
    Array,
    Local,
    Pipe,
    Struct,
    Typed,
    i32,
    u8,
    u16,
    u32,
    u64,
)

MOST_STRIDE = 255
"""The widest row pitch, in blocks, that one instruction can step over."""
_SIGNED = {2: I16, 4: I32}
_UNSIGNED = {2: U16, 4: U32}
SQUARE = 16
"""Tiles that are a multiple of this each way can be transposed at full speed."""
_CLOSED_AT_ONCE = 1024
_TABLE = REPEAT // I32.size


@dataclass(frozen=True)
class Matrix:
    """Up to `rows` rows of up to `pitch` elements, each starting on a block."""

    at: Local
    rows: int
    pitch: int
    packed_pitch: Scalar | None = None
    """Where rows may be short, they lie only this far apart."""

    @property
    def dtype(self) -> DataType:
        return self.at.dtype

    @property
    def stride(self) -> Scalar:
        return self.packed_pitch if isinstance(self.packed_pitch, Expr) else self.pitch

    @property
    def stride_blocks(self) -> Scalar:
        return scalars.divide(self.stride * self.dtype.size, BLOCK)

    def reinterpret(self, dtype: DataType) -> Matrix:
        pitch = self.pitch * self.dtype.size // dtype.size
        packed = scalars.divide(self.stride * self.dtype.size, dtype.size)
        return Matrix(self.at.reinterpret(dtype), self.rows, pitch, packed)

    def goes_row_by_row(self, rows: Scalar, strides: Sequence[Scalar]) -> Scalar:
        """Whether repeats are to run along a row. Down the rows, they cannot step very far."""
        chunks = scalars.divide(self.stride, REPEAT // self.dtype.size)
        is_long = scalars.greater(chunks, rows if isinstance(self.stride, Expr) else self.rows)
        return scalars.logical_or(is_long, *(scalars.greater(x, MOST_STRIDE) for x in strides))


@dataclass(frozen=True)
class Strided:
    """An operand that moves by `column_blocks` (0 or 1) per block, and `row_blocks` per row."""

    at: Local
    column_blocks: int
    row_blocks: Scalar

    def position(self, row: Scalar, column: Scalar) -> Local:
        per_block = BLOCK // self.at.dtype.size
        return self.at[row * self.row_blocks * per_block + column * self.column_blocks]


def whole_blocks(count: int, dtype: DataType) -> int:
    """`count` elements, rounded up to a block."""
    return math.ceil(max(count, 1) * dtype.size / BLOCK) * BLOCK // dtype.size


def new_matrix(code: Code, name: str, dtype: DataType, rows: int, columns: int) -> Matrix:
    pitch = whole_blocks(columns, dtype)
    return Matrix(code.tile(name, dtype, rows * pitch), rows, pitch)


def dense(matrix: Matrix) -> Strided:
    return Strided(matrix.at, 1, matrix.stride_blocks)


def is_literal(value: Number | Expr) -> bool:
    """Whether it can be a scalar argument. Not every compiler release can spell infinity."""
    return isinstance(value, Expr) or math.isfinite(value)


def apply(code: Code, name: str, dst: Local, *operands: Local | Typed, count: Scalar) -> None:
    """The count form of a call."""
    code.call(Pipe.V, name, dst, *operands, i32(count))


def cast(code: Code, dst: Local, src: Local, mode: CastMode, count: Scalar) -> None:
    code.call(Pipe.V, "Cast", dst, src, f"RoundMode::{mode.name}", u32(count))


def fill(code: Code, dst: Local, value: Number | Expr, count: Scalar) -> None:
    dtype = dst.dtype
    if dtype.size == 1:
        byte = scalars.modulo(scalars.modulo(_as_scalar(value), 256) + 256, 256)
        fill(code, dst.reinterpret(U16), byte * 257, scalars.ceil_divide(count, 2))
    elif isinstance(value, Expr) and dtype is BF16:
        wide = code.tile("wide", F32, dst.tile.nbytes // dtype.size)
        fill(code, wide, value, count)
        cast(code, dst, wide, CastMode.CAST_RINT, count)
    elif dtype is BF16 or not is_literal(value):
        bits = np.array(value, dtype.numpy).view(_SIGNED[dtype.size].numpy)
        fill(code, dst.reinterpret(_SIGNED[dtype.size]), int(bits), count)
    else:
        apply(code, "Duplicate", dst, Typed(value, dtype), count=count)


def fill_tails(code: Code, dst: Matrix, value: Number, first: int, rows: Scalar) -> None:
    """Each row from its column `first` on, which leaves less than a repeat."""
    words, lead = dst.reinterpret(_SIGNED[dst.dtype.size]), first % (BLOCK // dst.dtype.size)
    lanes = (1 << dst.pitch - first + lead) - (1 << lead)
    mask = Array("lanes", U64, divmod(lanes, 1 << 64)[::-1])
    bits = Typed(int(np.array(value, dst.dtype.numpy).view(words.dtype.numpy)), words.dtype)
    steps = u8(rows), u16(1), u8(dst.stride_blocks)
    code.call(Pipe.V, "Duplicate", words.at[first - lead], bits, mask, *steps)


def _as_scalar(value: Number | Expr) -> Scalar:
    return value if isinstance(value, Expr) else int(value)


def move(code: Code, dst: Local, src: Local, count: Scalar) -> None:
    """Copies whole blocks, so up to a block more than `count`."""
    code.call(Pipe.V, "DataCopy", dst, src, u32(scalars.round_up(count, BLOCK // dst.dtype.size)))


def sweep(code: Code, name: str, dst: Matrix, sources: Sequence[Strided], rows: Scalar) -> None:
    """A binary call, or `Copy`, over whole rows of `dst`. Sources may repeat along either axis."""
    operands = [dense(dst), *sources]
    if name == "Copy":
        bits = _UNSIGNED[dst.dtype.size]
        operands = [replace(x, at=x.at.reinterpret(bits)) for x in operands]
    width = REPEAT // dst.dtype.size

    def issue(row: Scalar, column: Scalar, mask: Scalar, repeats: Scalar, along_rows: bool) -> None:
        steps = (x.row_blocks if along_rows else 8 * x.column_blocks for x in operands)
        kind = "CopyRepeatParams" if name == "Copy" else "BinaryRepeatParams"
        strides = Struct(kind, (*(x.column_blocks for x in operands), *map(u8, steps)))
        tensors = (x.position(row, column) for x in operands)
        code.call(Pipe.V, name, *tensors, u64(mask), u8(repeats), strides)

    def along(matrix: Matrix, count: Scalar, length: Scalar) -> None:
        chunks, tail = scalars.divide(length, width), scalars.modulo(length, width)
        for column, mask, repeats in runs_of_a_row(matrix, chunks, tail):
            with (
                code.when(scalars.greater(mask, 0), scalars.greater(repeats, 0)),
                code.loop("row", count, disjoint=True) as row,
            ):
                issue(row, column, mask, repeats, along_rows=False)

    moves = {(x.column_blocks, x.row_blocks) for x in sources}
    if dst.rows > 1 and moves <= {(0, 0), (1, dst.stride_blocks)}:  # the rows run on as one
        along(Matrix(dst.at, 1, dst.at.tile.nbytes // dst.dtype.size), 1, rows * dst.stride)
        return
    for row_by_row in code.cases(dst.goes_row_by_row(rows, [x.row_blocks for x in operands])):
        if row_by_row:
            along(dst, rows, dst.stride)
            continue
        with code.loop("chunk", scalars.ceil_divide(dst.stride, width), disjoint=True) as chunk:
            mask = scalars.minimum(dst.stride - chunk * width, width)
            issue(0, chunk * width, mask, rows, along_rows=True)


def runs_of_a_row(matrix: Matrix, chunks: Scalar, tail: Scalar) -> list[tuple[Scalar, ...]]:
    """The first column, the mask and the repeats of each call. Either count may be 0 or less."""
    width = REPEAT // matrix.dtype.size
    firsts = range(0, matrix.pitch // width, 255)
    whole = [(first * width, width, scalars.minimum(chunks - first, 255)) for first in firsts]
    return [*whole, (chunks * width, tail, 1)]


def spread(code: Code, src: Local, capacity: int, count: Scalar) -> Local:
    """A block filled with each of the first `count` elements of `src`."""
    per_block = BLOCK // src.dtype.size
    blocks = code.tile(f"{src.tile.name}_blocks", src.dtype, capacity * per_block)
    spread_into(code, blocks, src, count)
    return blocks


def spread_into(code: Code, dst: Local, src: Local, count: Scalar) -> None:
    per_block, most = BLOCK // src.dtype.size, 248
    repeats = scalars.ceil_divide(count, 8)
    with code.loop("part", scalars.ceil_divide(repeats, most), disjoint=True) as part:
        first, now = part * most * 8, scalars.minimum(repeats - part * most, most)
        strides = Struct("BrcbRepeatParams", (1, 8))
        code.call(Pipe.V, "Brcb", dst[first * per_block], src[first], u8(now), strides)


def iota_table(code: Code) -> Local:
    """One repeat of int32 that count from 0."""
    if "iota" not in code.tables:
        with code.once():
            table = code.tables["iota"] = code.tile("iota", I32, _TABLE)
            with code.loop("i", 8) as index:
                code.set_value(table[index], i32(index))
            _extend(code, table, 8, _TABLE, 1)
    return code.tables["iota"]


def iota(code: Code, name: str, count: int, start: Scalar = 0, step: int = 1) -> Local:
    """`count` int32: `start`, `start + step`, and so on."""
    source, result = iota_table(code), code.tile(name, I32, count)
    if step != 1:
        apply(code, "Muls", result, source, i32(step), count=min(count, _TABLE))
        source = result
    if start != 0 or step == 1:
        apply(code, "Adds", result, source, i32(start), count=min(count, _TABLE))
    _extend(code, result, _TABLE, count, step)
    return result


def _extend(code: Code, run: Local, done: int, count: int, step: int) -> None:
    while done < count:
        apply(code, "Adds", run[done], run, i32(done * step), count=min(done, count - done))
        done *= 2


def widen(code: Code, src: Matrix) -> Matrix:
    """8-bit data as float16, which instructions can rearrange."""
    wide = Matrix(
        code.tile(f"{src.at.tile.name}_f16", F16, src.rows * src.pitch), src.rows, src.pitch
    )
    cast(code, wide.at, src.at, CastMode.CAST_NONE, src.rows * src.pitch)
    return wide


def regroup(
    code: Code, dst: Matrix, src: Matrix, steps: tuple[int, int], rows: Scalar, columns: Scalar
) -> None:
    """Element (r, c) of `dst` is the one `r * steps[0] + c * steps[1]` elements into `src`."""
    if dst.dtype.size == 1:
        wide = Matrix(code.tile("regrouped", F16, dst.rows * dst.pitch), dst.rows, dst.pitch)
        regroup(code, wide, widen(code, src), steps, rows, columns)
        cast(code, dst.at, wide.at, CastMode.CAST_RINT, dst.rows * dst.pitch)
        return
    is_in_squares = not any(n % SQUARE for n in (dst.rows, dst.pitch, src.rows, src.pitch))
    if steps == (1, src.pitch) and is_in_squares and dst.rows <= 255 * 8:
        _transpose(code, dst, src, rows, columns)
        return
    row_bytes, column_bytes = (step * dst.dtype.size for step in steps)
    width = min(dst.pitch, _most_gathered(code, dst.dtype, steps[1]))
    offsets = iota(code, "offsets", width, step=column_bytes).reinterpret(U32)
    parts = 1 if width == dst.pitch else scalars.ceil_divide(columns, width)
    with (
        code.loop("row", rows, disjoint=True) as row,
        code.loop("part", parts, disjoint=True) as part,
    ):
        first = part * width
        count = columns if parts == 1 else scalars.minimum(columns - first, width)
        target, source = dst.at[row * dst.pitch + first], src.at[first * steps[1]]
        code.call(Pipe.V, "Gather", target, source, offsets, u32(row * row_bytes), u32(count))


def closed_up(
    code: Code, src: Matrix, steps: tuple[int, int], most: int, rows: Scalar, width: int
) -> Local:
    """Up to `most` rows of `width`, with no gaps. `steps` are as for `regroup`."""
    size = src.dtype.size
    if size == 1:
        wide = closed_up(code, widen(code, src), steps, most, rows, width)
        narrow = code.tile("closed", src.dtype, most * width)
        cast(code, narrow, wide, CastMode.CAST_RINT, rows * width)
        return narrow
    aligned = BLOCK // math.gcd(BLOCK, width * size)
    batch = aligned * max(min(_CLOSED_AT_ONCE // width, most + aligned - 1) // aligned, 1)
    count = batch * width
    offsets, numbers = iota(code, "offsets", count), code.tile("numbers", F32, count)
    cast(code, numbers, offsets, CastMode.CAST_RINT, count)
    apply(code, "Adds", numbers, numbers, Typed(0.5, F32), count=count)
    apply(code, "Muls", numbers, numbers, Typed(1 / width, F32), count=count)
    cast(code, row := numbers.reinterpret(I32), numbers, CastMode.CAST_FLOOR, count)
    apply(code, "Muls", row, row, i32((steps[0] - width * steps[1]) * size), count=count)
    apply(code, "Muls", offsets, offsets, i32(steps[1] * size), count=count)
    apply(code, "Add", offsets, offsets, row, count=count)
    closed = code.tile("closed", src.dtype, most * width)
    with code.loop("part", scalars.ceil_divide(rows, batch), disjoint=True) as part:
        places = offsets.reinterpret(U32), u32(part * batch * steps[0] * size)
        taken = scalars.minimum(rows - part * batch, batch) * width
        code.call(Pipe.V, "Gather", closed[part * count], src.at, *places, u32(taken))
    return closed


def _most_gathered(code: Code, dtype: DataType, step: int) -> int:
    """How many elements, `step` apart, one Gather can take. It is whole blocks."""
    per_block = BLOCK // dtype.size
    if code.chip.arch == 2201:
        return 255 * REPEAT // dtype.size
    # The 950 holds the position of a 16-bit element in 16 bits.
    reach = 1 << 16 if dtype.size == 2 else 1 << 30
    return max(reach // step // per_block, 1) * per_block


def _transpose(code: Code, dst: Matrix, src: Matrix, rows: Scalar, columns: Scalar) -> None:
    """A repeat turns one block of 16 rows of `src` into a block, or two, of a few rows of `dst`."""
    bits, per_block = _UNSIGNED[dst.dtype.size], BLOCK // dst.dtype.size
    halves = SQUARE // per_block
    repeats = code.named("repeats", scalars.ceil_divide(rows, per_block))
    steps = scalars.greater(repeats, 1)  # a single repeat must have no strides
    strides = (u16(steps * per_block * dst.stride_blocks), u16(steps))
    shape = Struct("TransDataTo5HDParams", (False, False, u8(repeats), *strides))
    with code.loop("band", scalars.ceil_divide(columns, SQUARE), disjoint=True) as band:
        i = Var("i", 0, SQUARE - 1)
        place = scalars.divide(i, halves) * dst.pitch + scalars.modulo(i, halves) * per_block
        targets = AddressList("targets", i, dst.at.reinterpret(bits)[place + band * SQUARE])
        sources = AddressList(
            "sources", i, src.at.reinterpret(bits)[(band * SQUARE + i) * src.pitch]
        )
        code.call(Pipe.V, "TransDataTo5HD", targets, sources, shape)
