"""Ops that need a whole axis at once, rewritten for an axis that no block can hold."""

from __future__ import annotations

from collections.abc import Collection

from orchestrator.generator.blocks import typical
from orchestrator.generator.dataflow import Dataflow, again
from orchestrator.generator.running import element_at, leaders, row_at, running_scans, swept
from orchestrator.generator.simplify import HALF_FLOATS
from orchestrator.generator.sorting import ranks
from orchestrator.phase import Phase
from pypto.graph import ops
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Value
from pypto.graph.ops import Role
from pypto.graph.scalar_indices import ELEMENT, as_scalar
from pypto.graph.scalars import Scalar

MOST_LEADERS = 2048
SPARSE = 4096
"""Reading one element by its index costs about as much as streaming this many."""


def block_whole_axes(flow: Dataflow, phase: Phase, resident: Collection[Scalar]) -> Dataflow:
    """Axes whose extent is in `resident` do fit a block."""

    def rule(value: Value) -> Value:
        needed = _whole_extents(value)
        if value.op is ops.argsort:
            needed.append(value.shape[value.attrs["axis"]])
        if all(isinstance(extent, int) or extent in resident for extent in needed):
            return value
        if isinstance(value.op, ops.Scan):
            operand = _widened(value.inputs[0])
            return ops.cast(running_scans[value.op](operand, value.attrs["axis"]), value.dtype)
        if value.op is ops.argsort:
            count = value.shape[value.attrs["axis"]]
            is_few = isinstance(count, int) and count <= MOST_LEADERS
            return leaders(value) if is_few else _order_by_counting(value)
        if value.op is ops.index_select and _takes_rows(value):
            return row_at(value, *_readable(value.inputs[1]))
        if value.op is ops.gather and _takes_few(value, phase):
            return element_at(value, *_readable(value.inputs[1]))
        if value.op in (ops.gather, ops.index_select):
            return swept(value)
        if value.op in (ops.scatter, ops.index_update):
            if value.attrs["combine"] is None:
                return swept(value)
            target, index, source = value.inputs
            target, source = _widened(target), _widened(source)
            return ops.cast(
                swept(again(value, target, index, source, dtype=target.dtype)), value.dtype
            )
        return value

    return flow.rewritten(_with_equal_extents).rewritten(rule)


def may_drop_indices(value: Value) -> bool:
    """Whether it is a write that goes block by block, and so takes no index for an error."""
    is_bounded = all(isinstance(extent, int) for extent in _whole_extents(value))
    return value.op in (ops.scatter, ops.index_update) and not is_bounded


def _whole_extents(value: Value) -> list[Scalar]:
    return [
        extent
        for operand, roles in zip(value.inputs, value.op.axes(value), strict=True)
        for extent, role in zip(operand.shape, roles, strict=True)
        if role is Role.WHOLE
    ]


def _takes_rows(value: Value) -> bool:
    axis = value.attrs["axis"]
    return value.shape[axis] != 1 and any(extent != 1 for extent in value.shape[axis + 1 :])


def _takes_few(value: Value, phase: Phase) -> bool:
    axis = value.attrs["axis"]
    count, extent = (typical(x.shape[axis], phase) for x in (value, value.inputs[0]))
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
                return _with_equal_extents(again(value, part, index))
            updated = again(value, part, index, *rest, shape=part.shape, valid=part.shape)
            untouched = ops.narrow(operand, axis, used, extent - used)
            return ops.concat([_with_equal_extents(updated), untouched], axis)
    return value


def _order_by_counting(value: Value) -> Value:
    (keys,), axis = value.inputs, value.attrs["axis"]
    found = ranks(keys, axis, value.attrs["descending"], I32)
    # Places past the count that is wanted fall outside the result, and are skipped.
    empty = ops.full(value.shape, 0, I32)
    return swept(ops.scatter(empty, axis, found, ops.expand(ops.positions(keys, axis), keys.shape)))
