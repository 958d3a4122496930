"""Reads through an index. One that is out of range takes the nearest element or row."""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ir, scalars
from pypto.graph.dtypes import I32, U32
from pypto.graph.scalars import Scalar
from pypto.lower import copies, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import Global, Pipe, i32, u32
from pypto.lower.routines.task import Task, line_of, load, load_indices, row_of, start_of


def index_select(task: Task, value: ir.Value) -> None:
    source, index = task.stage.inputs
    _take_rows(
        task.code,
        task.patch(task.stage.result),
        task.patch(source, from_top=True),
        start_of(index)[task.starts[task.axis]],
        source.extents[task.axis],
        (task.most_rows, task.most_columns),
    )


def _take_rows(
    code: Code, dst: Patch, src: Patch, index: Global, length: Scalar, room: tuple[int, int]
) -> None:
    """One copy for each row, straight from where it lies."""
    with code.turn():
        wanted = load_indices(code, index, dst.rows, room[0])
        taken = vector.new_matrix(code, "taken", dst.at.dtype, *room)
        with code.loop("row", dst.rows, disjoint=True) as row:
            source_row = scalars.clamp(code.get_value("wanted", wanted[row]), 0, length - 1)
            copies.load(code, line_of(taken, row), row_of(src, source_row))
        copies.store(code, taken, dst)


def gather(task: Task, value: ir.Value) -> None:
    code, (source, index) = task.code, task.stage.inputs
    length = source.extents[-1]
    dst, places = task.patch(task.stage.result), task.patch(index)
    table = replace(task.patch(source, from_left=True), columns=length)
    for rows_fit in code.cases(scalars.less_equal(length, task.stage.chunk)):
        if rows_fit:
            with code.turn():
                _gather_on_chip(task, dst, table, places)
            continue
        with code.loop("row", task.rows) as row:
            into, out_of = dst.elements_of(row), table.elements_of(row)
            _take_rows(code, into, out_of, row_of(places, row).at, length, (task.most_columns, 1))


def _gather_on_chip(task: Task, dst: Patch, src: Patch, places: Patch) -> None:
    code, dtype = task.code, dst.at.dtype
    # A row that is the same all the way down is loaded once.
    src, places = (replace(x, rows=1) if x.row_stride == 0 else x for x in (src, places))
    table = vector.new_matrix(code, "table", dtype, task.most_rows, task.stage.chunk)
    offsets, taken = task.tile("offsets", I32), task.tile("taken", dtype)
    load(code, table, src)
    load(code, offsets, places)
    for call, scalar in (("Maxs", 0), ("Mins", src.columns - 1), ("Muls", dtype.size)):
        count = (places.rows - 1) * offsets.pitch + task.columns
        vector.apply(code, call, offsets.at, offsets.at, i32(scalar), count=count)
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
