"""Calls for the ops that work along one axis: scans, sorts, and those that follow an index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.generator.calls import Calls
from orchestrator.generator.layout import Block, Layout, constant, dim
from orchestrator.generator.program import Code, Tensor
from orchestrator.generator.regions import Region, sizes, wide_axes
from pypto.graph import ops, scalars
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I32, I64, DataType
from pypto.graph.ops import Op

OPS = (
    *ops.SCANS,
    ops.argsort,
    ops.gather,
    ops.scatter,
    ops.index_select,
    ops.index_update,
)
_REDUCE = {combine: Code(f'"{name}"') for name, combine in ops.COMBINERS.items()}


def apply(
    calls: Calls,
    op: Op,
    attrs: Mapping[str, Any],
    operands: Sequence[Block],
    region: Region,
    dtype: DataType,
    **keywords: Any,
) -> Block:
    """The first operand holds the whole of the axis."""
    axis = attrs["axis"]
    layout: Layout = sorted({axis, *wide_axes(sizes(region))})
    layout = layout if len(layout) > 1 else [None, axis]
    if op is ops.argsort:
        return _order(calls, attrs, operands[0], region, layout)
    result = Block(operands[0].data, region, sizes(region))
    box, at = result.box(layout), dim(layout.index(axis), layout)
    args: list[Any] = [calls.dense(operands[0], layout), at]
    function = op.name
    if len(operands) > 1:
        index = _as_index(calls, operands[1])
        if op is ops.index_update and attrs["combine"] is None:
            function, index = "scatter", _along(index, axis, operands[2].region)
        elif op is ops.index_update:
            function = "index_add"
        elif attrs.get("combine"):
            keywords["reduce"] = _REDUCE[attrs["combine"]]
        args.append(calls.dense(index, layout if function in ("gather", "scatter") else [0]))
        args += [calls.dense(source, layout) for source in operands[2:]]
    # Upstream's running sums and products of integers give int64.
    made = I64 if op in (ops.cumsum, ops.cumprod) and dtype.is_integer else dtype
    tensor = calls.call(function, args, box, made, "vector", **keywords)
    return calls.cast(Block(tensor, region, result.extents), dtype)


def look_up_block(
    calls: Calls, op: Op, attrs: Mapping[str, Any], found: Block, table: Block, index: Block
) -> Block:
    """Takes from one block of a table. They come in order, so the last one reached is right.

    An index outside the table stays outside its first or last block, where the lookup reports it.
    """
    region, span = found.region, table.region[attrs["axis"]]
    index = calls.cast(index, I32)
    is_reached = calls.elementwise("ge", [index, constant(span.offset, I32, index.region)], BOOL)
    lowest, highest = span.offset, span.offset + span.valid - 1
    if attrs["failure"]:
        lowest -= scalars.equal(span.offset, 0)
        highest += scalars.greater_equal(span.offset + span.size, attrs["extent"])
    for function, limit in (("minimum", highest), ("maximum", lowest)):
        index = calls.elementwise(function, [index, constant(limit, I32, index.region)], I32)
    local = _relative(calls, index, span.offset)
    picked = apply(calls, op, attrs, [table, local], region, table.dtype)
    if op is ops.index_select:
        is_reached = _along(is_reached, attrs["axis"], region)
    return calls.elementwise("where", [is_reached, picked, found], table.dtype)


def update_block(
    calls: Calls, op: Op, attrs: Mapping[str, Any], target: Block, index: Block, source: Block
) -> Block:
    """Writes into one block of the target. Indices that fall outside it are for other blocks."""
    local = _relative(calls, index, target.region[attrs["axis"]].offset)
    operands = [target, local, source]
    return apply(calls, op, attrs, operands, target.region, target.dtype, drop_outside=True)


def places(calls: Calls, region: Region, axis: int, start: int) -> Block:
    """Each element's position along `axis`, counted from `start`."""
    span = region[axis]
    return _along(calls.iota((replace(span, offset=span.offset + start),)), axis, region)


def _as_index(calls: Calls, index: Block) -> Block:
    return index if index.dtype in (I32, I64) else calls.cast(index, I32)


def _relative(calls: Calls, index: Block, offset: Any) -> Block:
    index = calls.cast(index, I32)
    if offset == 0:
        return index
    return calls.elementwise("sub", [index, constant(offset, I32, index.region)], I32)


def _along(vector: Block, axis: int, region: Region) -> Block:
    extents = tuple(vector.extents[0] if at == axis else 1 for at in range(len(region)))
    return Block(vector.data, region, extents)


def _order(
    calls: Calls, attrs: Mapping[str, Any], keys: Block, region: Region, layout: Layout
) -> Block:
    axis, is_descending = attrs["axis"], attrs["descending"]
    keys = calls.cast(keys, F32) if keys.dtype in (F16, BF16, BOOL) else keys
    operand, at = calls.dense(keys, layout), dim(layout.index(axis), layout)
    ranked = (*region[:axis], keys.region[axis], *region[axis + 1 :])
    result = Block(operand, region, sizes(region))
    count = region[axis]
    if (
        keys.dtype is F32
        and at == -1
        and count.size < ranked[axis].size
        and count.valid == count.size
    ):
        args = [operand, count.size, at, is_descending]
        order: Tensor = calls.call("topk", args, result.box(layout), I32)
        return Block(order, region, result.extents)
    box = operand.shape, operand.valid
    order = calls.call("argsort", [operand, at], box, I32, descending=is_descending)
    return calls.cut(Block(order, ranked, sizes(ranked)), region)
