"""Rewrites that keep every result, and leave fewer cases to the rest of the generator."""

from __future__ import annotations

from orchestrator.generator.dataflow import Dataflow, again
from pypto.graph import ops
from pypto.graph.dtypes import BF16, F16, F32, DataType
from pypto.graph.ir import Value

HALF_FLOATS = (F16, BF16)
_LAYOUT = (ops.permute, ops.reshape, ops.expand, ops.view)


def simplify(flow: Dataflow) -> Dataflow:
    for rule in (
        _without_empty_operands,
        _shortest_movement,
        _widened_sums,
        _folded_casts,
        _gathered_first,
    ):
        flow = flow.rewritten(rule)
    return flow


def _without_empty_operands(value: Value) -> Value:
    """No block can be empty, so nothing may read a tensor that is known to be."""
    if 0 in value.shape:
        return ops.full(value.shape, 0, value.dtype)
    filled = [operand for operand in value.inputs if 0 not in operand.shape]
    if len(filled) == len(value.inputs):
        return value
    if value.op is ops.concat:
        return again(value, *filled)
    identity = value.op.identity(value.dtype) if isinstance(value.op, ops.Reduction) else 0
    if filled and filled[0].shape == value.shape and value.op is not ops.matmul:
        return filled[0] if filled[0] is value.inputs[0] else value
    return ops.full(value.shape, identity, value.dtype)


def _shortest_movement(value: Value) -> Value:
    if value.op is ops.concat and len(value.inputs) == 1:
        return value.inputs[0]
    if value.op not in _LAYOUT:
        return value
    (operand,) = value.inputs
    if operand.op is ops.full:
        return ops.full(value.shape, operand.attrs["fill"], value.dtype)
    if value.op is ops.permute:
        order = value.attrs["order"]
        if operand.op is ops.permute:
            order = tuple(operand.attrs["order"][axis] for axis in order)
            (operand,) = operand.inputs
        return operand if list(order) == sorted(order) else ops.permute(operand, order)
    if value.op is ops.reshape and operand.op is ops.reshape:
        (operand,) = operand.inputs
    if operand.shape == value.shape and all(at == 0 for at in value.attrs.get("offsets", ())):
        return operand
    return again(value, operand)


def _widened_sums(value: Value) -> Value:
    """Sums and products accumulate in float32, which is all that upstream's `sum` takes."""
    if value.op in (ops.sum, ops.prod) and value.dtype in HALF_FLOATS:
        return ops.cast(again(value, ops.cast(value.inputs[0], F32), dtype=F32), value.dtype)
    return value


def _gathered_first(value: Value) -> Value:
    """Picks one element of each row before the arithmetic on those rows, not after it."""
    if value.op is not ops.gather:
        return value
    (rows, index), axis = value.inputs, value.attrs["axis"]
    if index.shape != ops.replace_axis(rows.shape, axis, 1):
        return value
    back, users = axis - value.rank, []
    while isinstance(rows.op, ops.Pointwise):
        along = [x for x in rows.inputs if x.rank >= -back and x.shape[back] != 1]
        if len(along) != 1 or along[0].shape != rows.shape:
            break
        users.append((rows, along[0]))
        rows = along[0]
    picked = again(value, rows, index, dtype=rows.dtype)
    for user, operand in reversed(users):
        inputs = (picked if x is operand else x for x in user.inputs)
        picked = again(user, *inputs, shape=value.shape, valid=value.valid)
    return picked


def narrow_source(value: Value) -> DataType | None:
    """The 16-bit type that a float32 value was widened from, if it was only moved since."""
    while value.op in _LAYOUT:
        value = value.inputs[0]
    if value.op is ops.cast and value.dtype is F32 and value.inputs[0].dtype in HALF_FLOATS:
        return value.inputs[0].dtype
    return None


def narrowed(value: Value) -> Value:
    """`value` without the cast that `narrow_source` found."""
    if value.op is ops.cast:
        return value.inputs[0]
    operand = narrowed(value.inputs[0])
    return again(value, operand, dtype=operand.dtype)


def _folded_casts(value: Value) -> Value:
    """The cube multiplies 16-bit floats exactly and adds in float32, so widening buys nothing."""
    if value.op is ops.matmul:
        left, right = map(narrow_source, value.inputs)
        if left is not None and left is right:
            return again(value, *map(narrowed, value.inputs))
    return value
