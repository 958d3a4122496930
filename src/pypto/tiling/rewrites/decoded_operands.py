"""Decodes or shuffles a matrix once, on all cores, where several blocks of a product need it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from pypto.graph import ops
from pypto.graph.dtypes import I8
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten_from
from pypto.tiling.blocking.block_sizes import BlockSizes
from pypto.tiling.rewrites.transposes import is_transpose

FEWEST_STEPS = 4
"""Fewer cost less to repeat than a pass through the workspace."""
_LOOKUPS = (ops.gather, ops.index_select)


def decode_once(graph: Graph, sizes_for: Callable[[Graph], BlockSizes]) -> Graph:
    operands = (x for value in graph.values if value.op is ops.matmul for x in value.inputs)
    if not (decoded := {x for x in operands if _is_decoded(x) or _is_shuffled(x)}):
        return graph
    return rewritten_from(graph, partial(_stored, decoded, sizes_for(graph)))


def _stored(decoded: set[Value], blocking: BlockSizes, original: Value, value: Value) -> Value:
    if value.op is not ops.matmul or decoded.isdisjoint(original.inputs):
        return value
    repeated = {
        cut.axis - value.rank
        for cut in blocking.nest(original)
        if blocking.schedule.typical(value.shape[cut.axis]) > cut.block
    }
    operands = [
        _spilled(operand) if before in decoded and axis in repeated else operand
        for before, operand, axis in zip(original.inputs, value.inputs, (-1, -2), strict=True)
    ]
    return again(value, operands)


def _spilled(operand: Value) -> Value:
    """The cube transposes for nothing."""
    if operand.op is ops.permute:
        return again(operand, [ops.spill(operand.inputs[0])])
    return ops.spill(operand)


def _is_shuffled(operand: Value) -> bool:
    """Whether its rows are put together element by element, from all over a tensor in memory."""
    source = operand.inputs[0] if operand.op is ops.reshape else operand
    is_merged = source is not operand and source.shape[-1] != operand.shape[-1]
    return is_merged and is_transpose(source) and source.inputs[0].op is ops.load


def _is_decoded(operand: Value) -> bool:
    """Whether it is worked out element by element, from codes in memory."""
    pending, seen = [operand], {operand}
    while pending:
        value = pending.pop()
        is_local = isinstance(value.op, ops.Pointwise | ops.Movement) or value.op in _LOOKUPS
        if value.inputs and not is_local:
            return False
        pending += [x for x in set(value.inputs) if x not in seen]
        seen.update(value.inputs)
    has_codes = any(
        x.op is ops.load and (x.dtype.is_integer or x.dtype.is_low_bit) and x.rank > 1 for x in seen
    )
    return has_codes and sum(map(_steps, seen)) >= FEWEST_STEPS


def _steps(value: Value) -> int:
    """The chip has no one cast that keeps the low byte of an integer."""
    if value.op is ops.cast and value.dtype is I8 and value.inputs[0].dtype.is_integer:
        return FEWEST_STEPS
    return isinstance(value.op, ops.Pointwise)
