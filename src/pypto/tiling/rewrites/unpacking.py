"""Keeps the fields of packed words out of rows of two to eight, which waste most of a vector."""

from __future__ import annotations

import functools

from pypto.graph import ops, scalars
from pypto.graph.dtypes import Array
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten

SHORT_ROW = 8
DEEPEST = 16


def unpack_in_long_rows(graph: Graph) -> Graph:
    if not any(value.op is ops.bitwise_right_shift for value in graph.values):
        return graph
    return rewritten(rewritten(graph, _field_by_field), _merged_first)


def _is_short(value: Value) -> bool:
    return value.rank > 1 and value.shape[-1] in range(2, SHORT_ROW + 1)


def _known(value: Value, depth: int = DEEPEST) -> Array | None:
    is_plain = isinstance(value.op, ops.Pointwise | ops.Movement) or value.op in (
        ops.full,
        ops.iota,
    )
    numbers = (*value.shape, *value.attrs.get("offsets", ()), value.attrs.get("fill", 0))
    if not depth or not is_plain or scalars.variables_of(*numbers):
        return None
    inputs = []
    for operand in value.inputs:
        if (array := _known(operand, depth - 1)) is None:
            return None
        inputs.append(array)
    return value.op.evaluate(value, inputs, lambda number: scalars.evaluate(number, {}))


def _field_by_field(value: Value) -> Value:
    """`words[..., None] >> [0, 4]`: the chip shifts by one constant at a time."""
    if value.op is not ops.bitwise_right_shift or not _is_short(value):
        return value
    words, counts = value.inputs
    if words.shape != (*value.shape[:-1], 1) or scalars.product(counts.shape) != value.shape[-1]:
        return value
    if (known := _known(counts)) is None or counts.shape[-1] != value.shape[-1]:
        return value
    return ops.concat([ops.bitwise_right_shift(words, int(n)) for n in known.flat], -1)


def _merged_first(value: Value) -> Value:
    """Arithmetic between the stacking of fields and their merging moves after both."""
    if value.op is not ops.reshape or not _is_short(source := value.inputs[0]) or _is_short(value):
        return value

    @functools.cache
    def can_move(step: Value, depth: int) -> bool:
        if step.op is ops.full:
            return True
        if step.shape != source.shape or not depth:
            return False
        if step.op is ops.concat:
            return bool(step.attrs["axis"] == step.rank - 1)
        is_pointwise = isinstance(step.op, ops.Pointwise)
        return is_pointwise and all(can_move(x, depth - 1) for x in step.inputs)

    @functools.cache
    def moved(step: Value) -> Value:
        if step.op is ops.full:
            return again(step, (), shape=())
        if step.op is ops.concat:
            return again(value, [step], step.dtype)
        return again(step, [*map(moved, step.inputs)], shape=value.shape)

    is_worth = isinstance(source.op, ops.Pointwise) and can_move(source, DEEPEST)
    return moved(source) if is_worth else value
