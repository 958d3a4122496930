"""Reads through an index. One that is out of range takes the nearest, and may be reported."""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F16, F32, I32, U8, U32
from pypto.graph.scalars import Scalar
from pypto.lower import copies, reduce, vector
from pypto.lower.builder import Code, Cursor
from pypto.lower.copies import Patch
from pypto.lower.program import REPEAT, Local, Pipe, i32, u32
from pypto.lower.routines.lookups import in_a_line, load_places
from pypto.lower.routines.task import (
    RoutineTask,
    chunks,
    line_of,
    load,
    row_of,
    start_of,
)
from pypto.lower.vector import Matrix
from pypto.tiling.planning.routine_tiles import copies_each_element

_BYTES_FOR_A_COPY = 2048
"""So many stream through UB in the time that it takes to copy one element by its index."""


def index_select(task: RoutineTask, value: ir.Value) -> None:
    source, index = task.stage.inputs
    dst, src = task.patch(task.stage.result), task.patch(source, from_top=True)
    places = in_a_line(
        value, start_of(index)[task.starts[task.axis] * ops.index_words(value)], task.rows
    )
    room = task.most_rows, task.most_columns
    _take_rows(task.code, value, dst, src, places, source.extents[task.axis], room)


def _take_rows(
    code: Code,
    value: ir.Value,
    dst: Patch,
    src: Patch,
    places: Patch,
    length: Scalar,
    room: tuple[int, int],
    shift: Scalar = 0,
) -> None:
    """One copy for each row, straight from where it lies. `src` moves on by `shift` each time."""
    with code.turn():
        place_of = load_places(code, value, places, room[0], length)
        taken = vector.new_matrix(code, "taken", dst.at.dtype, *room)
        with code.loop("row", dst.rows, disjoint=True) as row:
            line = row_of(replace(src, at=src.at[row * shift]), place_of(row))
            copies.load(code, line_of(taken, row), line)
        copies.store(code, taken, dst)


def gather(task: RoutineTask, value: ir.Value) -> None:
    code, (source, index) = task.code, task.stage.inputs
    length = source.extents[-1]
    dst, places = task.patch(task.stage.result), task.patch(index)
    table = replace(task.patch(source, from_left=True), columns=length)
    if copies_each_element(value):
        room = task.most_rows, 1
        _take_rows(code, value, dst, table.elements_of(0), places, length, room, table.row_stride)
        return
    if value.shape[-1] == 1:
        with code.turn():
            _pick_on_chip(task, value, dst, table, places)
        return
    for rows_fit in code.cases(scalars.less_equal(length, task.stage.chunk)):
        if rows_fit:
            with code.turn():
                _gather_on_chip(task, dst, table, places)
            continue
        with code.loop("row", task.rows) as row:
            _gather_from_long_row(task, value, *(row_of(x, row) for x in (dst, table, places)))


def _gather_from_long_row(
    task: RoutineTask, value: ir.Value, dst: Patch, src: Patch, places: Patch
) -> None:
    code, count = task.code, task.columns
    wanted = vector.new_matrix(code, "wanted", I32, 1, task.most_columns)
    copies.load(code, wanted, places)
    for call, scalar in (("Maxs", 0), ("Mins", src.columns - 1)):
        vector.apply(code, call, wanted.at, wanted.at, i32(scalar), count=count)
    low, high = (_extreme(code, op, wanted, count) for op in (ops.amin, ops.amax))
    reach = scalars.minimum(high + 1, src.columns) - low
    for is_dense in code.cases(
        scalars.less_equal(reach * value.dtype.size, count * _BYTES_FOR_A_COPY)
    ):
        if is_dense:
            vector.apply(code, "Adds", wanted.at, wanted.at, i32(-low), count=count)
            _gather_in_passes(task, dst, Patch(src.at[low], reach), wanted)
            continue
        elements, room = (x.elements_of(0) for x in (dst, src)), (task.most_columns, 1)
        line = in_a_line(value, places.at, count)
        _take_rows(code, value, next(elements), next(elements), line, src.columns, room)


def _extreme(code: Code, reduction: ops.Reduction, numbers: Matrix, count: Scalar) -> Scalar:
    """Or a little beyond it, as the instruction takes floats."""
    found, outwards = Cursor(code, reduction.name, 0), reduction is ops.amax
    with code.turn():
        floats, result = (vector.new_matrix(code, "floats", F32, 1, n) for n in (numbers.pitch, 1))
        mode = ops.CastMode.CAST_CEIL if outwards else ops.CastMode.CAST_FLOOR
        vector.cast(code, floats.at, numbers.at, mode, count)
        reduce.reduce_columns(code, reduction, result.at, floats, 1, count)
        vector.cast(code, whole := result.at.reinterpret(I32), result.at, mode, 1)
        found.set(code.get_value("extreme", whole))
    return found.get()


def _gather_in_passes(task: RoutineTask, dst: Patch, src: Patch, wanted: Matrix) -> None:
    """Each piece of a long row overrides what was taken for the indices from its start on."""
    code, dtype, count = task.code, dst.at.dtype, task.columns
    taken = vector.new_matrix(code, "taken", dtype, 1, task.most_columns)
    vector.fill(code, taken.at, 0, count)
    seen_as = F32 if dtype.size == 4 else F16
    with chunks(code, src.columns, task.stage.chunk) as (first, width), code.turn():
        table = vector.new_matrix(code, "table", dtype, 1, task.stage.chunk)
        copies.load(code, table, piece := Patch(src.at[first], width))
        shifted, offsets = (code.tile(name, I32, wanted.pitch) for name in ("shifted", "offsets"))
        found, bits = code.tile("found", dtype, taken.pitch), code.tile("mask", U8, wanted.pitch)
        vector.apply(code, "Adds", shifted, wanted.at, i32(-first), count=count)
        vector.apply(code, "Maxs", offsets, shifted, i32(0), count=count)
        whole = u32(scalars.round_up(count, REPEAT // I32.size))
        code.call(Pipe.V, "Compare", bits, offsets, shifted, "CMPMODE::EQ", whole)
        _to_bytes(code, offsets, piece, count)
        code.call(Pipe.V, "Gather", found, table.at, offsets.reinterpret(U32), u32(0), u32(count))
        old, new = (x.reinterpret(seen_as) for x in (taken.at, found))
        mode = "SELMODE::VSEL_TENSOR_TENSOR_MODE"
        code.call(Pipe.V, "Select", old, bits, new, old, mode, u32(count))
    copies.store(code, taken, dst)


def _pick_on_chip(
    task: RoutineTask, value: ir.Value, dst: Patch, src: Patch, places: Patch
) -> None:
    """One element of each row, all by one instruction."""
    code, dtype, rows = task.code, dst.at.dtype, task.rows
    table = vector.new_matrix(code, "table", dtype, task.most_rows, task.stage.chunk)
    offsets, taken = (
        vector.new_matrix(code, name, kind, 1, task.most_rows)
        for name, kind in (("offsets", I32), ("taken", dtype))
    )
    load(code, table, src)
    if "position" in value.attrs:
        place_of = load_places(code, value, places, task.most_rows, src.columns)
        with code.loop("row", rows, disjoint=True) as row:
            code.set_value(offsets.at[row], i32((row * table.pitch + place_of(row)) * dtype.size))
    else:
        copies.load(code, offsets, Patch(places.at, rows, places.row_stride))
        _to_bytes(code, offsets.at, src, rows)
        starts = vector.iota(code, "starts", task.most_rows, step=table.pitch * dtype.size)
        vector.apply(code, "Add", offsets.at, offsets.at, starts, count=rows)
    code.call(Pipe.V, "Gather", taken.at, table.at, offsets.at.reinterpret(U32), u32(0), u32(rows))
    copies.store(code, taken, Patch(dst.at, rows, dst.row_stride))


def _to_bytes(code: Code, places: Local, src: Patch, count: Scalar) -> None:
    for call, scalar in (("Maxs", 0), ("Mins", src.columns - 1), ("Muls", src.at.dtype.size)):
        vector.apply(code, call, places, places, i32(scalar), count=count)


def _gather_on_chip(task: RoutineTask, dst: Patch, src: Patch, places: Patch) -> None:
    code, dtype = task.code, dst.at.dtype
    # A row that is the same all the way down is loaded once.
    src, places = (replace(x, rows=1) if x.row_stride == 0 else x for x in (src, places))
    table = vector.new_matrix(code, "table", dtype, task.most_rows, task.stage.chunk)
    offsets, taken = task.tile("offsets", I32), task.tile("taken", dtype)
    load(code, table, src)
    load(code, offsets, places)
    _to_bytes(code, offsets.at, src, (places.rows - 1) * offsets.pitch + task.columns)
    with code.loop("row", task.rows, disjoint=True) as row:
        code.call(
            Pipe.V,
            "Gather",
            line_of(taken, row).at,
            line_of(table, row * (src.row_stride != 0)).at,
            line_of(offsets, row * (places.row_stride != 0)).at.reinterpret(U32),
            u32(0),
            u32(task.columns),
        )
    copies.store(code, taken, dst)
