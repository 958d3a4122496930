"""Rewrites that keep every result, and leave fewer cases to blocking."""

from __future__ import annotations

from pypto.graph import ops, ranges
from pypto.graph.dtypes import BF16, F16, F32, I8, I32, U8
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten

HALF_FLOATS = (F16, BF16)
WHOLE_IN_FLOAT16 = 2048
LAYOUT = (ops.permute, ops.reshape, ops.expand, ops.view)


def simplify(graph: Graph) -> Graph:
    for rule in (
        _without_empty_operands,
        _shortest_movement,
        _widened_sums,
        _bytes_by_way_of_words,
        _plain_operands,
        _gathered_first,
        _near_remainder,
    ):
        graph = rewritten(graph, rule)
    return graph


def _without_empty_operands(value: Value) -> Value:
    """No block can be empty, so nothing may read a tensor that is known to be."""
    if 0 in value.shape:
        return ops.full(value.shape, 0, value.dtype)
    filled = [operand for operand in value.inputs if 0 not in operand.shape]
    if len(filled) == len(value.inputs):
        return value
    if value.op is ops.concat:
        return again(value, filled)
    identity = value.op.identity(value.dtype) if isinstance(value.op, ops.Reduction) else 0
    if filled and filled[0].shape == value.shape and value.op is not ops.matmul:
        return filled[0] if filled[0] is value.inputs[0] else value
    return ops.full(value.shape, identity, value.dtype)


def _shortest_movement(value: Value) -> Value:
    if value.op is ops.concat and len(value.inputs) == 1:
        return value.inputs[0]
    if isinstance(value.op, ops.Reduction) and value.inputs[0].op is value.op:
        return value.inputs[0] if value.inputs[0].shape == value.shape else value
    if value.op not in LAYOUT:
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
    return again(value, [operand])


def _widened_sums(value: Value) -> Value:
    """Sums and products accumulate in float32, which is all that upstream's `sum` takes."""
    if value.op in (ops.sum, ops.prod) and value.dtype in HALF_FLOATS:
        return ops.cast(again(value, [ops.cast(value.inputs[0], F32)], dtype=F32), value.dtype)
    return value


def _bytes_by_way_of_words(value: Value) -> Value:
    """A float keeps its low bits in a byte. The short way, by float16, holds only 11 of them."""
    if value.op is not ops.cast or value.dtype not in (I8, U8) or value.attrs["saturate"]:
        return value
    (source,) = value.inputs
    is_small = ranges.stays_between(source, -WHOLE_IN_FLOAT16, WHOLE_IN_FLOAT16)
    if source.dtype not in (F32, BF16) or is_small:
        return value
    return ops.cast(ops.cast(value.inputs[0], I32, value.attrs["mode"]), value.dtype)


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
    picked = again(value, [rows, index], dtype=rows.dtype)
    for user, operand in reversed(users):
        inputs = [picked if x is operand else x for x in user.inputs]
        picked = again(user, inputs, shape=value.shape)
    return picked


def _near_remainder(value: Value) -> Value:
    """The sum or difference of two residues needs no division."""
    modulus = ops.constant_of(value.inputs[1]) if value.op is ops.remainder else None
    if not isinstance(modulus, int) or not value.dtype.is_integer or not value.dtype.lowest:
        return value
    x, divisor = value.inputs
    if x.shape != value.shape or modulus < 1 or not ranges.lies_within(x, -modulus, 2 * modulus):
        return value
    return ops.where(ops.lt(x, 0), x + divisor, ops.where(ops.lt(x, divisor), x, x - divisor))


def _plain_operands(value: Value) -> Value:
    """A filled tensor is a scalar where another operand gives the shape, and `n + 0` is `n`."""
    if not isinstance(value.op, ops.Pointwise):
        return value
    others = [x for x in value.inputs if x.op is not ops.full]
    if len(others) == len(value.inputs) or not any(x.shape == value.shape for x in others):
        return value
    is_shift = value.op in (ops.add, ops.sub) and value.dtype.is_integer
    if is_shift and ops.constant_of(value.inputs[1]) == 0:
        return value.inputs[0]
    scalars = (x if x in others else again(x, [], shape=()) for x in value.inputs)
    return again(value, [*scalars]) if any(x.rank for x in {*value.inputs} - {*others}) else value


def without_repeats(graph: Graph) -> Graph:
    """Casts, spills and reductions that rewriting has made equal are done once."""
    first: dict[object, Value] = {}

    def rule(value: Value) -> Value:
        if not isinstance(value.op, ops.Reduction) and value.op not in (ops.cast, ops.spill):
            return value
        return first.setdefault((value.op, value.inputs, value.dtype, *value.attrs.values()), value)

    return rewritten(graph, rule)
