"""Writes through an index, in order. One that is out of range is dropped, and may be reported.

Each task owns a part of the result and reads every index that could point there, so repeated
indices need no order among cores.
"""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F32, I32, U8, U16, U32, U64, DataType
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, cpp, status, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import (
    REPEAT,
    CppExpression,
    Fence,
    Local,
    OutParameter,
    Pipe,
    Struct,
    Typed,
    i32,
    u32,
)
from pypto.lower.routines.task import (
    RoutineTask,
    chunks,
    is_below,
    line_of,
    load,
    load_indices,
    moved,
    row_of,
    start_of,
)
from pypto.lower.vector import Matrix
from pypto.tiling.planning.access import Access

_UNSIGNED = {1: U8, 2: U16, 4: U32}
_INDICES_AT_ONCE = 256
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
        bits = _UNSIGNED[source.dtype.size]
        operands = (x.reinterpret(bits) for x in (into, source, is_own))
        steps = Struct("GatherMaskParams", (1, 1, 8, 8))
        code.call(
            Pipe.V, "GatherMask", *operands, True, u32(count), steps, OutParameter(total, U64)
        )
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


def store_rows(task: RoutineTask) -> None:
    source, index = task.stage.inputs
    _put_rows(task, index, source, accumulate=False)


def index_update(task: RoutineTask, value: ir.Value) -> None:
    target, index, source = task.stage.inputs
    if not target.lies_on(task.stage.result):
        _copy_rows(task, target)
    _put_rows(task, index, source, accumulate=value.attrs["combine"] is not None)


def _copy_rows(task: RoutineTask, target: Access) -> None:
    code = task.code
    owner, owners = task.starts[task.axis], _owners(task)
    length = scalars.minimum(target.extents[task.axis], task.stage.result.extents[task.axis])

    def owned(access: Access, first: Scalar, rows: Scalar) -> Patch:
        patch = task.patch(access)
        return moved(replace(patch, rows=rows, row_stride=patch.row_stride * owners), first)

    share = scalars.ceil_divide(length - owner, owners)
    with chunks(code, share, task.stage.chunk) as (first, rows), code.turn():
        tile = vector.new_matrix(code, "target", target.dtype, task.stage.chunk, task.most_columns)
        load(code, tile, owned(target, first, rows))
        copies.store(code, tile, owned(task.stage.result, first, rows))


def _owners(task: RoutineTask) -> Scalar:
    return task.stage.space[task.axis]


def _put_rows(task: RoutineTask, index: Access, source: Access, accumulate: bool) -> None:
    """A row belongs to the owner that its number leaves when divided by the number of owners."""
    code, axis, most = task.code, task.axis, task.stage.chunk
    columns = scalars.clamp(source.extents[-1] - task.starts[-1], 0, task.columns)
    src, dst = (
        replace(task.patch(access, from_top=True), columns=columns)
        for access in (source, task.stage.result)
    )

    length, failure = task.stage.result.extents[axis], ir.failure_of(task.stage.statement)

    def is_owned(row: Scalar) -> Scalar:
        is_mine = scalars.equal(scalars.modulo(row, _owners(task)), task.starts[axis])
        return scalars.logical_and(is_below(row, length), is_mine)

    def put(line: Matrix, row: Scalar) -> None:
        code.add(Fence(Pipe.MTE3))  # the row may have been written before
        copies.store(code, line, row_of(dst, row))

    def put_batch(first: Scalar, rows: Scalar) -> None:
        places = load_indices(code, start_of(index)[first], rows, most)
        tile = vector.new_matrix(code, "updates", source.dtype, most, task.most_columns)
        with (
            code.loop("i", rows, disjoint=True) as i,
            code.when(is_owned(code.get_value("row", places[i]))),
        ):
            copies.load(code, line_of(tile, i), row_of(src, first + i))
        tile = _as_type(code, tile, dst.at.dtype, rows)
        with code.loop("i", rows) as i:
            row = code.get_value("row", places[i])
            status.check(code, is_below(row, length), failure)
            with code.when(is_owned(row)):
                put(line_of(tile, i), row)

    def put_singly(first: Scalar, rows: Scalar) -> None:
        places = load_indices(code, start_of(index)[first], rows, _INDICES_AT_ONCE)
        with code.loop("i", rows) as i:
            row = code.get_value("row", places[i])
            status.check(code, is_below(row, length), failure)
            with code.when(is_owned(row)), code.turn():
                line = vector.new_matrix(code, "update", source.dtype, 1, task.most_columns)
                copies.load(code, line, row_of(src, first + i))
                put(_as_type(code, line, dst.at.dtype, 1), row)

    count = scalars.minimum(index.extents[0], source.extents[axis])
    with code.when(index.present, task.reaches(source)):
        if accumulate:
            code.call(Pipe.S, f"SetAtomicAdd<{cpp.type_name(dst.at.dtype)}>")
        # Of a few long rows, hardly one would be this owner's.
        if not scalars.at_least(most, _owners(task)):
            with chunks(code, count, _INDICES_AT_ONCE) as part:
                put_singly(*part)
        else:
            with chunks(code, count, most) as part, code.turn():
                put_batch(*part)
        if accumulate:
            code.call(Pipe.S, "SetAtomicNone")


def _as_type(code: Code, tile: Matrix, dtype: DataType, rows: Scalar) -> Matrix:
    if tile.dtype is dtype:
        return tile
    wide = vector.new_matrix(code, "wide", dtype, tile.rows, tile.pitch)
    vector.cast(code, wide.at, tile.at, ops.CastMode.CAST_NONE, rows * tile.pitch)
    return wide
