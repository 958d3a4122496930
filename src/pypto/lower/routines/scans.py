"""Running sums, products and extremes."""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32, U32, Number
from pypto.lower import copies, reduce, vector
from pypto.lower.program import BLOCK, Pipe, u32
from pypto.lower.routines.task import RoutineTask, chunks, line_of, load, moved
from pypto.lower.vector import Matrix, Strided

_PER_BLOCK = BLOCK // 4
_MOST_REPEATS = 255


def scan(task: RoutineTask, value: ir.Value) -> None:
    assert isinstance(value.op, ops.Scan)
    reduction = value.op.reduction
    routine = _along_rows if value.attrs["axis"] == value.rank - 1 else _down_columns
    routine(task, reduce.combiner(reduction), reduction.identity(value.dtype))


def _down_columns(task: RoutineTask, call: str, identity: Number) -> None:
    """A sum of floats starts afresh in each chunk, so that a large total is rounded less often."""
    code, (source,), result = task.code, task.stage.inputs, task.stage.result
    rounds = call == "Add" and source.dtype.is_float
    length = scalars.minimum(source.extents[task.axis], result.extents[task.axis])
    carry = code.tile("carry", source.dtype, task.most_columns)
    vector.fill(code, carry, identity, task.columns)
    with chunks(code, length, task.stage.chunk) as (first, rows), code.turn():
        tile = vector.new_matrix(code, "running", source.dtype, task.stage.chunk, task.most_columns)
        load(code, tile, replace(moved(task.patch(source), first), rows=rows))
        if not rounds:
            vector.apply(code, call, tile.at, tile.at, carry, count=task.columns)
        with code.loop("row", rows - 1) as row:
            above, below = line_of(tile, row).at, line_of(tile, row + 1).at
            vector.apply(code, call, below, below, above, count=task.columns)
        if rounds:
            with chunks(code, rows, _MOST_REPEATS) as (top, count):
                part = replace(tile, at=line_of(tile, top).at)
                vector.sweep(code, call, part, [vector.dense(part), Strided(carry, 1, 0)], count)
        vector.move(code, carry, line_of(tile, rows - 1).at, task.columns)
        copies.store(code, tile, replace(moved(task.patch(result), first), rows=rows))


def _along_rows(task: RoutineTask, call: str, identity: Number) -> None:
    """Each step combines the tile with itself, shifted twice as far as in the step before.

    A margin of the identity, as wide as a row, lies left of each row and keeps the rows apart.
    """
    code, (source,), result = task.code, task.stage.inputs, task.stage.result
    dtype, width = source.dtype, task.stage.chunk
    length = scalars.minimum(source.extents[-1], result.extents[-1])
    room = 2 * width * task.most_rows
    is_long = not scalars.at_least(width, length)
    if is_long:
        carry = code.tile("carry", dtype, _PER_BLOCK)
        vector.fill(code, carry, identity, _PER_BLOCK)
    with chunks(code, length, width) as (first, count), code.turn():
        running, other, shifted = (
            code.tile(name, dtype, room) for name in ("even", "odd", "shifted")
        )
        vector.fill(code, running, identity, room)
        vector.fill(code, other, identity, width)
        patch = replace(moved(task.patch(source), columns=first), columns=count)
        load(code, Matrix(running[width], task.most_rows, 2 * width), patch)
        ramp = vector.iota(code, "ramp", room, step=dtype.size).reinterpret(U32)
        used = (task.rows - 1) * 2 * width + count
        for shift in (1 << step for step in range(width.bit_length() - 1)):
            earlier = running[width - shift]
            if shift < _PER_BLOCK:  # operands must start on a block
                earlier, base = shifted, (width - shift) * dtype.size
                code.call(Pipe.V, "Gather", shifted, running, ramp, u32(base), u32(used))
            vector.apply(code, call, other[width], running[width], earlier, count=used)
            running, other = other, running
        if is_long:
            row = Matrix(running[width], 1, width)
            vector.sweep(code, call, row, [vector.dense(row), Strided(carry, 0, 0)], 1)
            vector.fill(code, ramp.reinterpret(I32), (count - 1) * dtype.size, _PER_BLOCK)
            code.call(Pipe.V, "Gather", carry, row.at, ramp, u32(0), u32(_PER_BLOCK))
        patch = replace(moved(task.patch(result), columns=first), columns=count)
        copies.store(code, Matrix(running[width], task.most_rows, 2 * width), patch)
