"""Multiplies by each field of packed weights apart, so that they need never be interleaved.

Fields that alternate along the columns give results that do. Along the depth, they give a sum.
"""

from __future__ import annotations

import functools
import operator
from typing import NamedTuple

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Graph, Shape, Value
from pypto.graph.rewriter import again, rewritten
from pypto.tiling.rewrites.unpacking import SHORT_ROW


class _Fields(NamedTuple):
    """Place `j * len(parts) + f` of a value is place `j` of `parts[f]`."""

    axis: int
    """Counted from the end."""
    parts: list[Value]


def multiply_by_fields(graph: Graph) -> Graph:
    known: dict[Value, _Fields] = {}

    def rule(value: Value) -> Value:
        if value.op is ops.matmul and (fields := known.get(value.inputs[1])) and fields.axis > -3:
            return _product(value, fields)
        if value.op is ops.cast and (stack := _merged_stack(value.inputs[0])):
            return _interleaved([again(value, [x], shape=x.shape) for x in stack.inputs], value)
        if fields := _stacked(value) or _following(value, known):
            known[value] = fields
        return value

    return rewritten(graph, rule) if any(map(_is_stack, graph.values)) else graph


def _is_stack(value: Value) -> bool:
    is_last = value.op is ops.concat and value.attrs["axis"] == value.rank - 1
    return is_last and value.shape[-1] == len(value.inputs) and 1 < len(value.inputs) <= SHORT_ROW


def _part_of(shape: Shape, axis: int, ways: int) -> Shape:
    return ops.replace_axis(shape, len(shape) + axis, scalars.divide(shape[axis], ways))


def _stacked(value: Value) -> _Fields | None:
    is_stack = _is_stack(value) and all(x.shape[-1] == 1 for x in value.inputs)
    return _Fields(-1, [*value.inputs]) if is_stack else None


def _following(value: Value, known: dict[Value, _Fields]) -> _Fields | None:
    if not (first := next(filter(None, map(known.get, value.inputs)), None)):
        return None
    axis, ways = first.axis, len(first.parts)
    if value.op is ops.permute:
        moved = value.attrs["order"].index(value.rank + axis) - value.rank
        return _Fields(moved, [ops.permute(x, value.attrs["order"]) for x in first.parts])
    if value.rank < -axis or scalars.modulo(value.shape[axis], ways) != 0:
        return None
    shape = _part_of(value.shape, axis, ways)
    if value.op is ops.reshape and axis == -1:
        return _Fields(axis, [ops.reshape(x, shape) for x in first.parts])
    if not isinstance(value.op, ops.Pointwise):
        return None
    operands = [_parts(x, known.get(x), axis, ways) for x in value.inputs]
    return _Fields(axis, [again(value, x, shape=shape) for x in zip(*operands, strict=True)])


def _parts(value: Value, fields: _Fields | None, axis: int, ways: int) -> list[Value]:
    if fields and (fields.axis, len(fields.parts)) == (axis, ways):
        return fields.parts
    if value.rank < -axis or value.shape[axis] == 1:
        return [value] * ways
    at, shape = value.rank + axis + 1, _part_of(value.shape, axis, ways)
    rows = ops.reshape(value, (*shape[:at], ways, *shape[at:]))
    return [ops.reshape(ops.narrow(rows, at, field, 1), shape) for field in range(ways)]


def _product(value: Value, fields: _Fields) -> Value:
    left, ways = value.inputs[0], len(fields.parts)
    if fields.axis == -2:
        wide = F32 if value.dtype.is_float else value.dtype
        pairs = zip(_parts(left, None, -1, ways), fields.parts, strict=True)
        products = (again(value, pair, wide) for pair in pairs)
        return ops.cast(functools.reduce(operator.add, products), value.dtype)
    shape = _part_of(value.shape, -1, ways)
    columns = [ops.reshape(again(value, [left, x], shape=shape), (*shape, 1)) for x in fields.parts]
    return _interleaved(columns, value)


def _interleaved(columns: list[Value], like: Value) -> Value:
    return ops.reshape(ops.concat(columns, columns[0].rank - 1), like.shape)


def _merged_stack(value: Value) -> Value | None:
    """If `_product` made it."""
    stack = value.inputs[0] if value.op is ops.reshape else value
    is_made = stack is not value and _is_stack(stack)
    return (
        stack
        if is_made
        and all(x.op is ops.reshape and x.inputs[0].op is ops.matmul for x in stack.inputs)
        else None
    )
