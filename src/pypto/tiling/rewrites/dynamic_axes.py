"""Ops that need a whole axis at once, rewritten for an axis that no block can hold."""

from __future__ import annotations

from collections.abc import Collection

from pypto.graph import ops
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.ops import ELEMENT, Role
from pypto.graph.rewriter import again, rewritten
from pypto.graph.scalar_indices import as_scalar
from pypto.graph.scalars import Scalar
from pypto.tiling.rewrites.simplify import HALF_FLOATS
from pypto.tiling.schedule import Schedule

SPARSE = 4096
"""Reading one element by its index costs about as much as streaming this many."""


def block_whole_axes(graph: Graph, schedule: Schedule, resident: Collection[Scalar]) -> Graph:
    """Axes whose extent is in `resident` do fit a block."""

    def rule(value: Value) -> Value:
        if all(isinstance(extent, int) or extent in resident for extent in whole_extents(value)):
            return value
        if isinstance(value.op, ops.Scan):
            operand = _widened(value.inputs[0])
            return ops.cast(ops.running_scan(again(value, [operand], operand.dtype)), value.dtype)
        if value.op is ops.index_select and _takes_rows(value):
            return ops.row_at(value, *_readable(value.inputs[1]))
        if value.op is ops.gather and _takes_few(value, schedule):
            return ops.element_at(value, *_readable(value.inputs[1]))
        if value.op is ops.argsort:
            return _sorted_in_memory(value)
        return ops.unblocked(value) if isinstance(value.op, ops.Indexing) else value

    return rewritten(rewritten(graph, _with_equal_extents), rule)


def _sorted_in_memory(order: Value) -> Value:
    """`topk` takes a count that is known while compiling."""
    (keys,), axis = order.inputs, order.attrs["axis"]
    count = order.shape[axis]
    if isinstance(count, int) or count == keys.shape[axis]:
        return ops.unblocked(order)
    return ops.narrow(ops.unblocked(again(order, [keys], shape=keys.shape)), axis, 0, count)


def whole_extents(value: Value) -> list[Scalar]:
    """Of the axes that a block must hold all of."""
    own = [value.shape[value.attrs["axis"]]] if value.op is ops.argsort else []
    return own + [
        extent
        for operand, roles in zip(value.inputs, value.op.axes(value), strict=True)
        for extent, role in zip(operand.shape, roles, strict=True)
        if role is Role.WHOLE
    ]


def _takes_rows(value: Value) -> bool:
    axis = value.attrs["axis"]
    return value.shape[axis] != 1 and any(extent != 1 for extent in value.shape[axis + 1 :])


def _takes_few(value: Value, schedule: Schedule) -> bool:
    axis = value.attrs["axis"]
    count, extent = (schedule.typical(x.shape[axis]) for x in (value, value.inputs[0]))
    return count * SPARSE <= extent and any(extent != 1 for extent in value.shape)


def _readable(index: Value) -> tuple[Value, Scalar]:
    """What to read, and the position in terms of that. Only an argument may have 64 bits."""
    if found := as_scalar(index):
        return ops.reshape(found[0], index.shape), found[1]
    return ops.cast(index, I32), ELEMENT


def _widened(value: Value) -> Value:
    """What is carried from block to block is not rounded on the way."""
    return ops.cast(value, F32) if value.dtype in HALF_FLOATS else value


def _with_equal_extents(value: Value) -> Value:
    """An index may be shorter than its tensor on the other axes, too. Cuts the tensor to match."""
    if value.op not in (ops.gather, ops.scatter):
        return value
    operand, index, *rest = value.inputs
    for axis, (extent, used) in enumerate(zip(operand.shape, index.shape, strict=True)):
        if axis != value.attrs["axis"] and used != extent:
            part = ops.narrow(operand, axis, 0, used)
            if value.op is ops.gather:
                return _with_equal_extents(again(value, [part, index]))
            updated = again(value, [part, index, *rest], shape=part.shape)
            untouched = ops.narrow(operand, axis, used, extent - used)
            return ops.concat([_with_equal_extents(updated), untouched], axis)
    return value
