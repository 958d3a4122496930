"""Writes through an index, in order. One that is out of range is dropped, and may be reported.

Each task owns a part of the result and reads every index that could point there, so repeated
indices need no order among cores.
"""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F32, I32, U8, U16, U32
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, vector
from pypto.lower.builder import Code
from pypto.lower.program import (
    REPEAT,
    CppExpression,
    Local,
    Pipe,
    Typed,
    i32,
    u32,
)
from pypto.lower.routines.task import (
    RoutineTask,
    chunks,
    compact,
    line_of,
    load,
    moved,
)
from pypto.lower.vector import Matrix

_UNSIGNED = {1: U8, 2: U16, 4: U32}
_READS_AT_ONCE = 8
"""The scalar unit waits once for reads that follow each other."""
_OPERATORS = {ops.add: "+", ops.mul: "*"}
_WINS = {ops.maximum: ">", ops.minimum: "<"}


def scatter(task: RoutineTask, value: ir.Value) -> None:
    """The 910B has no scatter instruction, so the scalar unit places each element in UB."""
    code, (target, index, source) = task.code, task.stage.inputs
    count = scalars.minimum(index.extents[-1], source.extents[-1])
    last_row = scalars.minimum(index.extents[-2], source.extents[-2])
    rows = code.named("used_rows", scalars.clamp(last_row - task.starts[-2], 0, task.rows))
    with code.turn():
        tile = task.tile("target", value.dtype)
        load(code, tile, task.patch(target))
        with (
            code.when(task.reaches(index), task.reaches(source)),
            chunks(code, count, task.stage.chunk) as (first, width),
        ):
            places, updates = (
                vector.new_matrix(code, name, dtype, task.most_rows, task.stage.chunk)
                for name, dtype in (("index", I32), ("updates", value.dtype))
            )
            for matrix, access in ((places, index), (updates, source)):
                patch = moved(task.patch(access, from_left=True), columns=first)
                load(code, matrix, replace(patch, rows=rows, columns=width))
            with code.loop("row", rows) as row:
                lines = line_of(places, row), line_of(updates, row)
                tensors = line_of(tile, row).at, *_own_updates(task, *lines, width)
                if combine := value.attrs["combine"]:
                    _combine_elements(code, combine, *tensors)
                else:
                    _place_elements(code, *tensors)
        copies.store(code, tile, task.patch(task.stage.result))


def _own_updates(
    task: RoutineTask, places: Matrix, updates: Matrix, count: Scalar
) -> tuple[Local, Local, Scalar]:
    """The columns and values of those that fall in the task's tile, and how many they are."""
    code, room = task.code, places.pitch
    shifted, nearest = (code.tile(name, I32, room) for name in ("shifted", "nearest"))
    vector.apply(code, "Adds", shifted, places.at, i32(-task.starts[-1]), count=count)
    vector.apply(code, "Maxs", nearest, shifted, i32(0), count=count)
    vector.apply(code, "Mins", nearest, nearest, i32(task.columns - 1), count=count)
    is_own, whole = code.tile("is_own", U8, -(-room // 8)), scalars.round_up(count, REPEAT // 4)
    code.call(Pipe.V, "Compare", is_own, nearest, shifted, "CMPMODE::EQ", u32(whole))
    is_bytes, own = updates.dtype.size == 1, Var("own", 0)
    values = (
        vector.widen(code, replace(updates, at=updates.at.reinterpret(U8))) if is_bytes else updates
    )
    kept = code.tile("kept", values.dtype, updates.pitch)
    for into, source, total in ((nearest, shifted, own), (kept, values.at, Var("same"))):
        compact(code, into, source, is_own, count, total)
    if is_bytes:
        kept, wide = code.tile("kept", U8, updates.pitch), kept
        with code.when(scalars.greater(own, 0)):
            vector.cast(code, kept, wide, ops.CastMode.CAST_RINT, own)
    return nearest, kept.reinterpret(updates.dtype), own


def _place_elements(code: Code, row: Local, columns: Local, news: Local, count: Scalar) -> None:
    row, news = (x.reinterpret(_UNSIGNED[x.dtype.size]) for x in (row, news))
    for group in code.unrolled("i", count, _READS_AT_ONCE):
        for column, bits in [
            (code.get_value("column", columns[i]), code.get_value("bits", news[i])) for i in group
        ]:
            code.set_value(row[column], Typed(bits, row.dtype))


def _combine_elements(
    code: Code, combine: ops.Elementwise, row: Local, columns: Local, news: Local, count: Scalar
) -> None:
    # Unsigned integers wrap.
    dtype = row.dtype if combine in _WINS or row.dtype is F32 else _UNSIGNED[row.dtype.size]
    with code.loop("i", count) as i:
        old = row.reinterpret(dtype)[code.get_value("column", columns[i])]
        new = news.reinterpret(dtype)[i]
        before, update = (
            CppExpression("{}.GetValue({})", (x[-x.offset], x.offset)) for x in (old, new)
        )
        if combine in _WINS:
            text = f"{{}} {_WINS[combine]} {{}} || {{}} != {{}} ? {{}} : {{}}"  # NaN always wins
            update = CppExpression(text, (update, before, update, update, update, before))
        else:
            update = CppExpression(f"{{}} {_OPERATORS[combine]} {{}}", (before, update))
        code.call(Pipe.S, ".SetValue", old[-old.offset], old.offset, update, also_reads=[new])
