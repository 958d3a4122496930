"""A stable merge sort, largest first. A record is two words: a key, and its position in the row.

Chunks of a row are sorted in UB. The runs of a longer row are then merged in pairs, back and forth
in memory, by one core or by all. No run keeps more records than the result has.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from pypto.graph import ir, scalars
from pypto.graph.dtypes import F32, I32, U16, U32, U64
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, vector
from pypto.lower.builder import Code, Cursor
from pypto.lower.copies import Patch
from pypto.lower.program import (
    ApiCall,
    Array,
    Fence,
    Global,
    Local,
    OutParameter,
    Pipe,
    Struct,
    Typed,
    i32,
    u8,
    u16,
    u32,
)
from pypto.lower.routines.task import RoutineTask, chunks, line_of
from pypto.lower.vector import Matrix, Strided
from pypto.tiling.planning.plan import SortLevel

Run: TypeAlias = tuple[Global, Scalar]
"""Sorted records, and how many they are."""

_FIRST_RUN = 32
_PER_BLOCK = 8
_WAYS = 4
_WINDOW = 2048
_ODD_WORDS = 2
_MINUS_INFINITY = int(np.array(-np.inf, np.float32).view(np.int32))


def sort_keys(task: RoutineTask, value: ir.Value) -> None:
    code, stage, most = task.code, task.stage, task.stage.chunk
    if stage.level:
        (_first_runs if stage.level.run == 1 else _merge_part)(task, stage.level)
        return
    length = code.named("length", stage.inputs[0].extents[-1])
    kept = code.named("kept", scalars.minimum(stage.result.extents[-1], length))
    keys = replace(task.patch(stage.inputs[0]), columns=length)
    result = replace(task.patch(stage.result), columns=kept)
    for is_short in code.cases(stage.scratch is None or scalars.less_equal(length, most)):
        if is_short:
            with code.turn():
                _store_positions(code, result, _sort_rows(task, keys, 0))
            continue
        assert stage.scratch
        scratch = task.patch(stage.scratch).at
        with chunks(code, length, most) as (first, count), code.turn():
            records = _sort_rows(task, Patch(keys.at[first], count), first)
            _store_records(code, scratch[2 * first], records, scalars.minimum(count, kept))
        merged = _merge_in_memory(code, scratch, length, kept, most, value.inputs[0].shape[-1])
        code.add(Fence(Pipe.MTE2))
        with chunks(code, kept, most) as (first, count), code.turn():
            records = _load_records(code, merged[2 * first], count, most)
            _store_positions(code, Patch(result.at[first], count), records)


def _first_runs(task: RoutineTask, level: SortLevel) -> None:
    code, first, count = task.code, task.starts[-1], task.columns
    with code.turn():
        records = _sort_rows(task, task.patch(task.stage.inputs[0]), first)
        dst = task.patch(task.stage.result, from_left=True).at[2 * first]
        _store_records(code, dst, records, scalars.minimum(count, level.kept))


def _merge_part(task: RoutineTask, level: SortLevel) -> None:
    """The task's part of what two runs merge into. The last level stores only positions."""
    code, first = task.code, task.starts[-1]
    src, dst = (task.patch(x, from_left=True).at for x in (*task.stage.inputs, task.stage.result))
    before = code.named("before", scalars.modulo(first, 2 * level.run))
    pair = _pair_of_runs(src, first - before, level.run, level.length, level.kept)
    count = code.let("count", scalars.clamp(level.kept - before, 0, task.columns), 0, task.columns)

    def store(at: Scalar, records: Matrix, size: Scalar) -> None:
        if dst.dtype is I32:
            _store_positions(code, Patch(dst[first + at], size), records)
        else:
            _store_records(code, dst[2 * (first + at)], records, size)

    with code.when(scalars.greater(count, 0)):
        left = _split_point(code, pair, before, level.run)
        rests = [
            (run[2 * skipped], code.named("rest", scalars.clamp(size - skipped, 0, count)))
            for (run, size), skipped in zip(pair, (left, before - left), strict=True)
        ]
        _merge_pair(code, store, rests, count)


def _split_point(code: Code, pair: Sequence[Run], count: Scalar, most: int) -> Scalar:
    """How many of the first `count` merged records come from the left run, by bisection."""
    (left, left_size), (right, right_size) = pair
    lows = Cursor(code, "low", scalars.maximum(count - right_size, 0))
    highs = Cursor(code, "high", scalars.minimum(count, left_size))
    with code.loop("halving", most.bit_length()):
        low, high = lows.get(), highs.get()
        with code.when(scalars.less(low, high)):
            middle = code.named("middle", scalars.divide(low + high, 2))
            keys = _rank_of(code, left[2 * middle]), _rank_of(code, right[2 * (count - middle - 1)])
            for is_taken in code.cases(scalars.greater_equal(*keys)):
                (lows if is_taken else highs).set(middle + is_taken)
    return lows.get()


def _rank_of(code: Code, key: Global) -> Scalar:
    """An integer that orders as the float does."""
    bits = code.get_fresh_value("key", replace(key, dtype=I32))
    return scalars.select(scalars.less(bits, 0), int(I32.lowest) - bits, bits)


def _load_keys(code: Code, dst: Matrix, keys: Patch) -> None:
    """Minus infinity fills each row up, and stays behind every key since the sort is stable."""
    count, in_blocks = keys.columns, scalars.round_up(keys.columns, _PER_BLOCK)
    if count != dst.pitch:
        vector.fill(code, dst.at, _MINUS_INFINITY, keys.rows * dst.pitch)
    gaps = (keys.row_stride - count) * F32.size, scalars.divide(dst.pitch - in_blocks, _PER_BLOCK)
    gaps = gaps if dst.rows > 1 else (0, 0)
    padding = (True, 0, u8(in_blocks - count), Typed(_MINUS_INFINITY, I32))
    code.call(
        Pipe.MTE2,
        "DataCopyPad",
        dst.at,
        replace(keys.at, dtype=I32),
        Struct("DataCopyExtParams", (u16(keys.rows), u32(count * F32.size), *map(u32, gaps), 0)),
        Struct("DataCopyPadExtParams", padding, element=I32),
    )


def _sort_rows(task: RoutineTask, keys: Patch, first: Scalar) -> Matrix:
    """Records, whose positions count from `first`."""
    code, most_rows, most = task.code, task.most_rows, task.stage.chunk
    bits = vector.new_matrix(code, "keys", I32, most_rows, most)
    _load_keys(code, bits, keys)
    positions = vector.iota(code, "positions", most, first)
    if most_rows > 1:
        repeated = vector.new_matrix(code, "positions", I32, most_rows, most)
        vector.sweep(code, "Copy", repeated, [Strided(positions, 1, 0)], keys.rows)
        positions = repeated.at
    records = vector.new_matrix(code, "records", F32, most_rows, 2 * most)
    operands = records.at, bits.at.reinterpret(F32), positions.reinterpret(U32)
    code.call(Pipe.V, "Sort32", *operands, i32(keys.rows * (most // _FIRST_RUN)))
    spare, width = vector.new_matrix(code, "merged", F32, most_rows, 2 * most), _FIRST_RUN
    while width < most:
        with code.loop("row", keys.rows, disjoint=True) as row:
            _merge_level(code, line_of(spare, row).at, line_of(records, row).at, most, width)
        records, spare, width = spare, records, width * _WAYS
    return records


def _merge_level(code: Code, dst: Local, src: Local, count: int, width: int) -> None:
    """Merges runs of `width` records, four at a time."""
    groups, left_over = divmod(count, _WAYS * width)
    if groups:
        _merge(code, dst, [(src[2 * way * width], width) for way in range(_WAYS)], repeats=groups)
    starts = range(count - left_over, count, width)
    runs = [(src[2 * start], min(width, count - start)) for start in starts]
    if len(runs) == 1:
        vector.move(code, dst[2 * starts[0]], runs[0][0], 2 * left_over)
    elif runs:
        _merge(code, dst[2 * starts[0]], runs)


def _merge(
    code: Code,
    dst: Local,
    runs: Sequence[tuple[Local, Scalar]],
    repeats: int = 1,
    until_one_ends: bool = False,
) -> None:
    sources, lengths = zip(*runs, *[(runs[0][0], 0)] * (_WAYS - len(runs)), strict=True)
    info = (Array("lengths", U16, lengths), until_one_ends, 2 ** len(runs) - 1, repeats)
    code.call(
        Pipe.V,
        "MrgSort",
        dst,
        Struct("MrgSortSrcList", sources, element=F32),
        Struct("MrgSort4Info", info),
        also_reads=sources,
    )


def _merge_in_memory(
    code: Code, scratch: Global, length: Scalar, kept: Scalar, first_width: int, box: Scalar
) -> Global:
    """Where the one remaining run lies."""
    longest = box if isinstance(box, int) else int(I32.highest)
    widths, halves = Cursor(code, "width", first_width), Cursor(code, "side", 0)
    with code.loop("level", ((longest - 1) // first_width).bit_length()):
        width, half = widths.get(), halves.get()
        with code.when(scalars.less(width, length)):
            src, dst = scratch[2 * length * half], scratch[2 * length * (1 - half)]
            code.add(Fence(Pipe.MTE2))
            code.add(Fence(Pipe.MTE3))
            with code.loop("pair", scalars.ceil_divide(length, 2 * width)) as pair:
                first = 2 * pair * width
                _merge_pair(
                    code,
                    lambda at, *records: _store_records(code, dst[2 * (first + at)], *records),
                    _pair_of_runs(src, first, width, length, kept),
                    scalars.minimum(2 * width, kept),
                )
            widths.set(2 * width)
            halves.set(1 - half)
    return scratch[2 * length * halves.get()]


def _pair_of_runs(
    row: Global, first: Scalar, width: Scalar, length: Scalar, kept: Scalar
) -> list[Run]:
    most = scalars.minimum(width, kept)
    return [(row[2 * at], scalars.clamp(length - at, 0, most)) for at in (first, first + width)]


def _merge_pair(
    code: Code, store: Callable[[Scalar, Matrix, Scalar], None], runs: Sequence[Run], kept: Scalar
) -> None:
    """Each step merges a window of both runs until one window is used up."""
    counters = [Cursor(code, f"{name}_done", 0) for name in ("left", "right")]
    # Only the last window of each run can be short.
    with code.loop("step", scalars.ceil_divide(kept, _WINDOW) + 2):
        done = [counter.get() for counter in counters]
        sizes = [
            code.let("window", scalars.clamp(size - at, 0, _WINDOW), 0, _WINDOW)
            for (_, size), at in zip(runs, done, strict=True)
        ]
        with code.when(scalars.less(sum(done), kept), scalars.greater(sum(sizes), 0)), code.turn():
            windows = [
                (_load_records(code, run[2 * at], size, _WINDOW), size)
                for (run, _), at, size in zip(runs, done, sizes, strict=True)
            ]
            for has_both in code.cases(scalars.greater(scalars.minimum(*sizes), 0)):
                merged, taken = _merge_windows(code, windows) if has_both else (None, sizes)
                for records, size in [(merged, sum(taken))] if merged else windows:
                    store(sum(done), records, scalars.minimum(size, kept - sum(done)))
                for counter, at, count in zip(counters, done, taken, strict=True):
                    counter.set(at + count)


def _merge_windows(
    code: Code, windows: Sequence[tuple[Matrix, Scalar]]
) -> tuple[Matrix, list[Scalar]]:
    """With how many records of each window it took."""
    merged = vector.new_matrix(code, "merged", F32, 1, 2 * len(windows) * _WINDOW)
    _merge(code, merged.at, [(records.at, size) for records, size in windows], until_one_ends=True)
    taken = [Var("taken", 0, _WINDOW) for _ in range(_WAYS)]
    outputs = tuple(OutParameter(variable, U16) for variable in taken)
    code.add(ApiCall(Pipe.S, "GetMrgSortResult", outputs, (merged.at,), (), code.location))
    return merged, [taken[0], taken[1]]


def _load_records(code: Code, src: Global, count: Scalar, most: int) -> Matrix:
    records = vector.new_matrix(code, "records", F32, 1, 2 * most)
    copies.load(code, records, Patch(src, 2 * count))
    return records


def _store_records(code: Code, dst: Global, records: Matrix, count: Scalar) -> None:
    copies.store(code, records, Patch(dst, 2 * count))


def _store_positions(code: Code, dst: Patch, records: Matrix) -> None:
    order = vector.new_matrix(code, "order", I32, records.rows, records.pitch // 2)
    repeats = scalars.ceil_divide((dst.rows - 1) * order.pitch + dst.columns, _FIRST_RUN)
    with code.when(dst.has_data):
        code.call(
            Pipe.V,
            "GatherMask",
            order.at,
            records.at.reinterpret(I32),
            u8(_ODD_WORDS),
            False,
            0,
            Struct("GatherMaskParams", (1, u16(repeats), 8, 0)),
            OutParameter(Var("gathered"), U64),
        )
    copies.store(code, order, dst)
