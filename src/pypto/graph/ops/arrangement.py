"""Padding, masking and reordering by position, composed from other ops."""

from __future__ import annotations

from collections.abc import Sequence

from pypto.graph import scalars
from pypto.graph.dtypes import I32, I64, INTEGERS, DataType, Number
from pypto.graph.ir import Value
from pypto.graph.ops.casts import cast
from pypto.graph.ops.elementwise import eq, ge, le, lt, where
from pypto.graph.ops.indexing import index_select
from pypto.graph.ops.movement import concat, reshape, unsqueeze, view
from pypto.graph.ops.sources import full, iota
from pypto.graph.scalars import Scalar


def replace_axis(extents: Sequence[Scalar], axis: int, *new: Scalar) -> tuple[Scalar, ...]:
    return (*extents[:axis], *new, *extents[axis + 1 :])


def with_valid(operand: Value, valid: Sequence[Scalar]) -> Value:
    if operand.valid == tuple(valid):
        return operand
    return view(operand, (0,) * operand.rank, operand.shape, valid)


def along(vector: Value, axis: int, rank: int) -> Value:
    """A vector laid along one of `rank` axes, ready to broadcast."""
    shape, valid = (replace_axis((1,) * rank, axis, *s) for s in (vector.shape, vector.valid))
    return vector if rank == 1 else reshape(vector, shape, valid)


def positions(operand: Value, axis: int) -> Value:
    """Each element's int32 coordinate along `axis`, ready to broadcast against `operand`."""
    axis = iota.normalise_axis(axis, operand.rank)
    return along(iota(operand.shape[axis]), axis, operand.rank)


def narrow(operand: Value, axis: int, start: Scalar, length: Scalar) -> Value:
    axis = view.normalise_axis(axis, operand.rank)
    offsets = replace_axis((0,) * operand.rank, axis, start)
    return view(operand, offsets, replace_axis(operand.shape, axis, length))


def fillpad(operand: Value, fill: Number) -> Value:
    """Makes the whole box valid, with `fill` where it was not."""
    result = operand
    for axis, (extent, valid) in enumerate(zip(operand.shape, operand.valid, strict=True)):
        if valid != extent:
            result = where(lt(positions(operand, axis), full((), valid, I32)), result, fill)
    return result


def pad(operand: Value, widths: Sequence[tuple[Scalar, Scalar]], fill: Number = 0) -> Value:
    """Adds (before, after) elements to each axis. What was not valid on a padded axis is filled."""
    for axis, (before, after) in enumerate(widths):
        if before == 0 and after == 0:
            continue
        extent, valid = operand.shape[axis], operand.valid[axis]
        if valid != extent:
            operand = where(lt(positions(operand, axis), full((), valid, I32)), operand, fill)
        front, back = (
            [
                full(
                    replace_axis(operand.shape, axis, width),
                    fill,
                    operand.dtype,
                    replace_axis(operand.valid, axis, width),
                )
            ]
            if width != 0
            else []
            for width in (before, after)
        )
        operand = concat([*front, operand, *back], axis)
    return operand


def _above_diagonal(operand: Value) -> Value:
    if operand.rank < 2:
        raise where.error(f"a triangle needs two axes, but the shape is {list(operand.shape)}")
    return positions(operand, -1) - positions(operand, -2)


def triu(operand: Value, diagonal: Scalar = 0) -> Value:
    kept = ge(_above_diagonal(operand), full((), diagonal, I32))
    return with_valid(where(kept, operand, 0), operand.valid)


def tril(operand: Value, diagonal: Scalar = 0) -> Value:
    kept = le(_above_diagonal(operand), full((), diagonal, I32))
    return with_valid(where(kept, operand, 0), operand.valid)


def one_hot(operand: Value, classes: Scalar, dtype: DataType = I64) -> Value:
    eq.check_dtype(operand.dtype, INTEGERS)
    return cast(eq(unsqueeze(cast(operand, I32), -1), iota(classes)), dtype)


def strided(operand: Value, axis: int, start: Scalar, step: int, count: Scalar) -> Value:
    """`count` slices along `axis`, `step` apart. The step may be negative."""
    if step == 1:
        return narrow(operand, axis, start, count)
    index = iota(count) * step + full((), start, I32)
    if step > 0:
        reach = scalars.maximum(operand.valid[axis] - start, 0)
        index = view(index, [0], [count], [scalars.ceil_divide(reach, step)])
    return index_select(operand, axis, index)


def flip(operand: Value, axis: int) -> Value:
    """Reverses the valid part of an axis."""
    axis = index_select.normalise_axis(axis, operand.rank)
    reverse = strided(operand, axis, operand.valid[axis] - 1, -1, operand.shape[axis])
    return with_valid(reverse, operand.valid)


def interleave(first: Value, second: Value) -> Value:
    """`first[..., 0], second[..., 0], first[..., 1], ...` along a last axis of twice the extent."""
    pairs = concat([unsqueeze(first, -1), unsqueeze(second, -1)], -1)
    shape, valid = ((*s[:-1], s[-1] * 2) for s in (first.shape, first.valid))
    return reshape(pairs, shape, valid)


def deinterleave(operand: Value, ways: int = 2) -> list[Value]:
    """`operand[..., i::ways]` for each `i`."""
    extent = operand.shape[-1]
    if scalars.modulo(extent, ways) != 0:
        raise index_select.error(f"the last extent, {extent}, is no multiple of {ways}")
    return [strided(operand, -1, way, ways, scalars.divide(extent, ways)) for way in range(ways)]


def at_size(is_degenerate: Scalar, special: Value, usual: Value) -> Value:
    """`special` where an extent is exactly some number. The scheduler plans that case apart."""
    if isinstance(is_degenerate, int):
        return special if is_degenerate else usual
    return where(lt(full((), 0, I32), full((), is_degenerate, I32)), special, usual)
