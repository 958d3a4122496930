"""Reduces the valid part of a tile along its columns or its rows."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.dtypes import U32
from pypto.graph.scalars import Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK, REPEAT, Local, Pipe, Struct, i32, u8, u32, u64
from pypto.lower.vector import Matrix

_HALVED, _MOST_REPEATS = 4, 255


def combiner(reduction: ops.Reduction) -> str:
    assert reduction.combine.instruction
    return reduction.combine.instruction.name


def reduce_columns(
    code: Code, reduction: ops.Reduction, dst: Local, src: Matrix, rows: Scalar, count: Scalar
) -> None:
    """Element r of `dst` is the reduction of the first `count` elements of row r."""
    has_instruction = reduction.instruction is not None and src.dtype.is_float
    width = REPEAT // src.dtype.size
    if has_instruction and src.pitch <= width and scalars.at_least(count, 1):
        lanes, mask = src, count
    else:
        lanes, mask = _fold_to_one_repeat(code, reduction, src, rows, count), width
    if not has_instruction:
        _fold_lanes(code, combiner(reduction), dst, lanes, rows)
        return
    order = () if reduction is ops.sum else ("ReduceOrder::ORDER_ONLY_VALUE",)
    counts = (i32(mask), i32(rows), 1, 1, lanes.stride_blocks)
    code.call(Pipe.V, str(reduction.instruction), dst, lanes.at, *counts, *order)


def _fold_to_one_repeat(
    code: Code, reduction: ops.Reduction, src: Matrix, rows: Scalar, count: Scalar
) -> Matrix:
    width = REPEAT // src.dtype.size
    lanes = vector.new_matrix(code, "lanes", src.dtype, src.rows, width)
    is_even = scalars.logical_and(
        src.pitch % (_HALVED * width) == 0 and src.rows > 1,
        scalars.equal(count, src.stride),
        scalars.equal(scalars.modulo(count, _HALVED * width), 0),
    )
    for is_halved in code.cases(is_even):
        part, length = src, count
        while is_halved and (
            src.pitch // part.pitch < _HALVED or scalars.modulo(length, 2 * width) == 0
        ):
            length = scalars.divide(length, 2)
            part = _halved(code, reduction, part, rows, lanes if length == width else None)
        if part is not lanes:
            _fold_chunks(code, reduction, lanes, part, rows, length)
    return lanes


def _halved(
    code: Code, reduction: ops.Reduction, src: Matrix, rows: Scalar, dst: Matrix | None
) -> Matrix:
    """Each two repeats as one. Neighbours lie in different banks, and one call takes all rows."""
    width = REPEAT // src.dtype.size
    if dst is None:
        at = code.tile("halved", src.dtype, src.at.tile.nbytes // src.dtype.size // 2)
        dst = Matrix(at, src.rows, src.pitch // 2, scalars.divide(src.stride, 2))
    pairs, strides = scalars.divide(rows * src.stride, 2 * width), (1, 1, 1, 8, 16, 16)
    parts = (
        1
        if src.at.tile.nbytes <= 2 * _MOST_REPEATS * REPEAT
        else scalars.ceil_divide(pairs, _MOST_REPEATS)
    )
    with code.loop("part", parts, disjoint=True) as part:
        first = part * _MOST_REPEATS * width
        repeats = scalars.minimum(pairs - part * _MOST_REPEATS, _MOST_REPEATS)
        operands = dst.at[first], src.at[2 * first], src.at[2 * first + width]
        steps = Struct("BinaryRepeatParams", strides)
        code.call(Pipe.V, combiner(reduction), *operands, u64(width), u8(repeats), steps)
    return dst


def _fold_chunks(
    code: Code, reduction: ops.Reduction, lanes: Matrix, src: Matrix, rows: Scalar, count: Scalar
) -> None:
    width = lanes.pitch
    vector.fill(code, lanes.at, reduction.identity(src.dtype), rows * width)
    chunks, tail = scalars.divide(count, width), scalars.modulo(count, width)

    def fold(row: Scalar, column: Scalar, mask: Scalar, repeats: Scalar, along_rows: bool) -> None:
        # Only as the second source may the result be read back by a later repeat.
        steps = (8, u8(src.stride_blocks), 8) if along_rows else (0, 8, 0)
        sums, strides = lanes.at[row * width], Struct("BinaryRepeatParams", (1, 1, 1, *steps))
        args = (sums, src.at[row * src.stride + column], sums, u64(mask), u8(repeats), strides)
        code.call(Pipe.V, combiner(reduction), *args)

    for row_by_row in code.cases(src.goes_row_by_row(rows, [src.stride_blocks])):
        if row_by_row:
            for column, mask, repeats in vector.runs_of_a_row(src, chunks, tail):
                with (
                    code.when(scalars.greater(mask, 0), scalars.greater(repeats, 0)),
                    code.loop("row", rows, disjoint=True) as row,
                ):
                    fold(row, column, mask, repeats, along_rows=False)
            continue
        with code.loop("chunk", scalars.ceil_divide(count, width)) as chunk:
            mask = scalars.minimum(count - chunk * width, width)
            fold(0, chunk * width, mask, rows, along_rows=True)


def _fold_lanes(code: Code, combine: str, dst: Local, lanes: Matrix, rows: Scalar) -> None:
    """Without a reduce instruction: halves each row down to a block, then gathers its lanes."""
    size, width = lanes.dtype.size, lanes.pitch
    strides = Struct("BinaryRepeatParams", (1, 1, 1, 8, 8, 8))
    while width * size > BLOCK:
        width //= 2
        code.call(
            Pipe.V, combine, lanes.at, lanes.at, lanes.at[width], u64(width), u8(rows), strides
        )
    offsets = vector.iota(code, "offsets", lanes.rows, step=REPEAT).reinterpret(U32)
    lane = code.tile("lane", lanes.dtype, lanes.rows)
    code.call(Pipe.V, "Gather", dst, lanes.at, offsets, u32(0), u32(rows))
    with code.loop("i", width - 1) as index:
        code.call(Pipe.V, "Gather", lane, lanes.at, offsets, u32((index + 1) * size), u32(rows))
        vector.apply(code, combine, dst, dst, lane, count=rows)


def reduce_rows(
    code: Code, reduction: ops.Reduction, dst: Local, src: Matrix, count: Scalar, may_clobber: bool
) -> None:
    """`dst` is the reduction of the first `count` rows, folded pairwise."""
    for has_rows in code.cases(scalars.greater(count, 0)):
        if not has_rows:
            vector.fill(code, dst, reduction.identity(src.dtype), src.pitch)
            continue
        work = src
        if not may_clobber:
            work = vector.new_matrix(code, "folded", src.dtype, src.rows, src.pitch)
            vector.move(code, work.at, src.at, count * src.stride)
        for level in range((src.rows - 1).bit_length()):
            left = scalars.ceil_divide(count, 1 << level)
            kept = scalars.ceil_divide(count, 2 << level)
            with code.when(scalars.greater(left, kept)):
                upper = work.at[kept * src.stride]
                size = (left - kept) * src.stride
                vector.apply(code, combiner(reduction), work.at, work.at, upper, count=size)
        vector.move(code, dst, work.at, src.stride)
