"""Writes or adds whole rows through an index, in order. One out of range is dropped, or reported.

A row belongs to the owner that its number leaves when divided by the number of owners. Each goes
through all the indices, so repeated ones need no order among cores.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32, U8, U32, DataType
from pypto.graph.scalars import Scalar, Var
from pypto.lower import copies, cpp, status, vector
from pypto.lower.builder import Code
from pypto.lower.copies import Patch
from pypto.lower.program import REPEAT, Fence, Global, Local, Pipe, Typed, i32, u32
from pypto.lower.routines.task import (
    RoutineTask,
    chunks,
    compact,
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

_INDICES_AT_ONCE = 512
_FEWEST_SIFTED_BITS, _FEWEST_SIFTED_INDICES = 2, 32


@dataclass(frozen=True)
class _Candidates:
    """The indices that may be one owner's, in their order."""

    rows: Local
    count: Scalar
    positions: Local | None = None
    """Where in `rows` each is, unless they are all."""

    def read(self, code: Code, number: Scalar) -> tuple[Scalar, Scalar]:
        """The position of one, and the row that it names."""
        at = code.get_value("position", self.positions[number]) if self.positions else number
        return at, code.get_value("row", self.rows[at])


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


def _candidates(task: RoutineTask, indices: Global, count: Scalar) -> _Candidates:
    """The vector unit sifts them by the low bits that all of an owner's rows have in common."""
    code, owners = task.code, _owners(task)
    rows = load_indices(code, indices, count, _INDICES_AT_ONCE)
    bits = math.gcd(owners, 1 << 31).bit_length() - 1 if isinstance(owners, int) else 0
    if bits < _FEWEST_SIFTED_BITS or scalars.at_least(_FEWEST_SIFTED_INDICES, count):
        return _Candidates(rows, count)
    low = code.tile("low", U32, _INDICES_AT_ONCE)
    matches = code.tile("matches", U8, _INDICES_AT_ONCE // 8)
    vector.apply(code, "ShiftLeft", low, rows.reinterpret(U32), Typed(32 - bits, U32), count=count)
    vector.apply(code, "ShiftRight", low, low, Typed(32 - bits, U32), count=count)
    own = i32(scalars.modulo(task.starts[task.axis], 1 << bits))
    whole = u32(scalars.round_up(count, REPEAT // I32.size))
    code.call(Pipe.V, "CompareScalar", matches, low.reinterpret(I32), own, "CMPMODE::EQ", whole)
    found = Var("candidates", 0)
    compact(code, low, vector.iota(code, "positions", _INDICES_AT_ONCE), matches, count, found)
    return _Candidates(rows, found, low.reinterpret(I32))


def _put_rows(task: RoutineTask, index: Access, source: Access, accumulate: bool) -> None:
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

    def put_batch(found: _Candidates, first: Scalar, start: Scalar, count: Scalar) -> None:
        tile = vector.new_matrix(code, "updates", source.dtype, most, task.most_columns)
        with code.loop("i", count, disjoint=True) as i:
            at, row = found.read(code, start + i)
            with code.when(is_owned(row)):
                copies.load(code, line_of(tile, i), row_of(src, first + at))
        tile = _as_type(code, tile, dst.at.dtype, count)
        with code.loop("i", count) as i:
            _, row = found.read(code, start + i)
            status.check(code, is_below(row, length), failure)
            with code.when(is_owned(row)):
                put(line_of(tile, i), row)

    def put_singly(found: _Candidates, first: Scalar) -> None:
        with code.loop("i", found.count) as i:
            at, row = found.read(code, i)
            status.check(code, is_below(row, length), failure)
            with code.when(is_owned(row)), code.turn():
                line = vector.new_matrix(code, "update", source.dtype, 1, task.most_columns)
                copies.load(code, line, row_of(src, first + at))
                put(_as_type(code, line, dst.at.dtype, 1), row)

    updates = scalars.minimum(index.extents[0], source.extents[axis])
    with code.when(index.present, task.reaches(source)):
        if accumulate:
            code.call(Pipe.S, f"SetAtomicAdd<{cpp.type_name(dst.at.dtype)}>")
        with chunks(code, updates, _INDICES_AT_ONCE) as (first, count):
            found = _candidates(task, start_of(index)[first], count)
            # Of a few long rows, hardly one would be this owner's.
            if not scalars.at_least(most, _owners(task)):
                put_singly(found, first)
            else:
                with chunks(code, found.count, most) as part, code.turn():
                    put_batch(found, first, *part)
        if accumulate:
            code.call(Pipe.S, "SetAtomicNone")


def _as_type(code: Code, tile: Matrix, dtype: DataType, rows: Scalar) -> Matrix:
    if tile.dtype is dtype:
        return tile
    wide = vector.new_matrix(code, "wide", dtype, tile.rows, tile.pitch)
    vector.cast(code, wide.at, tile.at, ops.CastMode.CAST_NONE, rows * tile.pitch)
    return wide
