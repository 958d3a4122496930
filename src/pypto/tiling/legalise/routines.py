"""Brings indexing and sorting into the few forms that have a routine."""

from __future__ import annotations

import math

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32
from pypto.graph.ir import Value
from pypto.tiling.legalise.recording import again

_EXACT_FLOAT_BITS = 24


def rewrite(value: Value) -> Value | None:
    op, inputs = value.op, value.inputs
    if not isinstance(op, ops.Indexing) and op is not ops.argsort:
        return None
    if isinstance(op, ops.Indexing) and inputs[1].dtype is not I32:
        return again(value, [inputs[0], ops.cast(inputs[1], I32), *inputs[2:]])
    axis, last = value.attrs["axis"], value.rank - 1
    if op in (ops.index_select, ops.index_update):
        return _by_elements(value) if axis == last else None
    if axis != last:
        shape, valid = list(value.shape), list(value.valid)
        for extents in (shape, valid):
            extents[axis], extents[last] = extents[last], extents[axis]
        swapped = [ops.transpose(operand, axis, last) for operand in inputs]
        attrs = {**value.attrs, "axis": last}
        result = op.record(swapped, value.dtype, tuple(shape), tuple(valid), **attrs)
        return ops.transpose(result, axis, last)
    return _sort(value) if op is ops.argsort else None


def tails_that_steer(body: ir.Block) -> set[Value]:
    """The movements that make junk valid on its way to an index, or to a key that is sorted.

    The routines clamp indices, so junk would do no harm; but the CPU model cannot know that.
    """
    steering: set[Value] = set()
    for statement in reversed(list(ir.walk(body))):
        operands = ir.operands_of(statement)
        op = statement.op if isinstance(statement, Value) else None
        if statement in steering or op is ops.argsort:
            steering.update(operands)
        elif isinstance(statement, ir.StoreRows) or isinstance(op, ops.Indexing):
            steering.add(operands[1])
    return set(filter(_forgets_tail, steering))


def _forgets_tail(value: Value) -> bool:
    if value.op not in (ops.reshape, ops.expand):
        return False
    (source,) = value.inputs
    if value.op is ops.reshape:
        return scalars.product(source.valid) != scalars.product(value.valid)
    axes = zip(source.shape[::-1], source.valid[::-1], value.valid[::-1], strict=False)
    return any(before not in (extent, after) for extent, before, after in axes)


def without_junk(value: Value) -> Value:
    """As an index, the filling is out of range."""
    return ops.fillpad(value, value.dtype.convert(-1))


def _by_elements(value: Value) -> Value:
    """Along the last axis a slice is no row that could be copied whole."""
    operand, index = value.inputs[:2]
    if value.op is ops.index_select:
        return ops.gather(operand, -1, ops.expand(index, value.shape, value.valid))
    source = value.inputs[2]
    index = ops.expand(index, source.shape, ops.index_update.used(value))
    return ops.scatter(operand, -1, index, source, value.attrs["combine"])


def _sort(value: Value) -> Value:
    """A stable sort by each key in turn, from the least significant."""
    keys = _keys(value.inputs[0])
    order = None
    for key in keys:
        count = value.shape[-1] if key is keys[-1] else None
        key = key if order is None else ops.gather(key, -1, order)
        step = ops.sort_keys(key if value.attrs["descending"] else -key, -1, True, count)
        order = step if order is None else ops.gather(order, -1, step)
    assert order is not None
    return order


def _keys(x: Value) -> list[Value]:
    """Float32 numbers that order as `x` does, with no NaN and one kind of zero."""
    if x.dtype.is_float:
        x = ops.cast(x, F32) + 0.0
        # One step down frees infinity for NaN. Only the smallest subnormal loses: it ties with 0.
        lowered = ops.bitcast(ops.bitcast(x, I32) - 1, F32)
        return [ops.where(ops.isnan(x), math.inf, ops.where(ops.gt(x, 0), lowered, x))]
    if x.dtype is BOOL or x.dtype.size < 4:
        return [ops.cast(x, F32)]
    *lower, top = (ops.shift_right(x, bit) for bit in range(0, 8 * x.dtype.size, _EXACT_FLOAT_BITS))
    digits = [*(ops.bitwise_and(part, (1 << _EXACT_FLOAT_BITS) - 1) for part in lower), top]
    return [ops.cast(ops.cast(digit, I32), F32) for digit in digits]
