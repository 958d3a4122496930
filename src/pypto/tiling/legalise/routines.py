"""Brings indexing and sorting into the few forms that have a routine."""

from __future__ import annotations

import math
from collections.abc import Mapping

from pypto.graph import ir, ops, scalars
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I32
from pypto.graph.ir import Value
from pypto.graph.ops import ELEMENT
from pypto.graph.rewriter import again
from pypto.graph.scalar_indices import as_scalar
from pypto.tiling.legalise import words
from pypto.tiling.planning.routine_tiles import copies_each_element

_EXACT_FLOAT_BITS = 24
_FEW_ROWS, _MANY_CORES = 24, 40
"""A core reads this many indices singly in less time than a vector stage takes to start."""


def rewrite(value: Value) -> Value | None:
    op, inputs = value.op, value.inputs
    if not isinstance(op, ops.Indexing) and op is not ops.argsort:
        return None
    if "position" in value.attrs:
        return None
    if isinstance(op, ops.Indexing) and inputs[1].dtype is not I32:
        return again(value, [inputs[0], narrowed_index(inputs[1]), *inputs[2:]])
    axis, last = value.attrs["axis"], value.rank - 1
    is_by_elements = op in (ops.gather, ops.scatter) or (op is ops.index_select and axis == last)
    if is_by_elements and (failure := value.attrs["failure"]):
        # The scalar unit, which checks the indices of all else, never sees these.
        index = inputs[1]
        if index.op is ops.reshape and not _forgets_tail(index):
            (index,) = index.inputs
        current_builder().add(ir.Check(ops.is_within(index, 0, inputs[0].valid[axis]), failure))
        return again(value, inputs, failure=None)
    if op is ops.index_update and axis != last and _is_widened(inputs[2]):
        return again(value, [*inputs[:2], inputs[2].inputs[0]])  # the routine casts each row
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


def _is_widened(value: Value) -> bool:
    return value.op is ops.cast and value.dtype is F32 and value.inputs[0].dtype in (F16, BF16)


def reads_indices_singly(value: Value, is_in_loop: bool) -> bool:
    """Whether the scalar unit must read each index anyway, or has so few that it had better."""
    if value.op not in (ops.gather, ops.index_select) or value.dtype.size == 8:
        return False
    is_last = value.attrs["axis"] == value.rank - 1
    if value.op is ops.index_select:
        return not is_last
    most = _FEW_ROWS * (1 if is_in_loop else _MANY_CORES)
    is_few = scalars.at_least(most, scalars.product(value.shape))
    return is_last and value.shape[-1] == 1 and (is_few or copies_each_element(value))


def with_scalar_index(value: Value, rewritten: Mapping[Value, Value]) -> Value:
    """Spares the index a stage of its own, if the routine can read it from where it lies."""
    table, index = value.inputs
    if found := as_scalar(index):
        load, position = found
        count = load.dtype.size // I32.size
        shape, valid = ((*side[:-1], side[-1] * count) for side in (index.shape, index.valid))
        raw = words.packed(rewritten[load]) if count == 2 else rewritten[load]
        inputs = rewritten[table], ops.reshape(raw, shape, valid)
        return again(value, inputs, position=position, index_dtype=load.dtype)
    return again(value, [rewritten[table], narrowed_index(rewritten[index])], position=ELEMENT)


def tails_that_steer(body: ir.Block) -> dict[Value, int]:
    """The movements that make junk valid on its way to an index, or to a key that is sorted.

    Each has what replaces its junk: an index that reads the first element, or that writes nothing.
    """
    steering: dict[ir.Statement, int] = {}
    for statement in reversed(list(ir.walk(body))):
        operands = ir.operands_of(statement)
        op = statement.op if isinstance(statement, Value) else None
        fillings = {}
        if statement in steering or op is ops.argsort:
            fillings = dict.fromkeys(operands, steering.get(statement, 0))
        if op in (ops.gather, ops.index_select):
            fillings[operands[1]] = 0
        elif isinstance(statement, ir.StoreRows) or isinstance(op, ops.Indexing):
            fillings[operands[1]] = -1
        for operand, filling in fillings.items():
            steering[operand] = min(filling, steering.get(operand, 0))
    return {x: n for x, n in steering.items() if isinstance(x, Value) and _forgets_tail(x)}


def _forgets_tail(value: Value) -> bool:
    if value.op not in (ops.reshape, ops.expand):
        return False
    (source,) = value.inputs
    if value.op is ops.reshape:
        return scalars.product(source.valid) != scalars.product(value.valid)
    axes = zip(source.shape[::-1], source.valid[::-1], value.valid[::-1], strict=False)
    return any(before not in (extent, after) for extent, before, after in axes)


def narrowed_index(index: Value) -> Value:
    """As int32. One that does not fit stays outside every axis."""
    return words.as_index(index) if index.dtype.size == 8 else ops.cast(index, I32)


def _by_elements(value: Value) -> Value:
    """Along the last axis a slice is no row that could be copied whole."""
    (operand, index), failure = value.inputs[:2], value.attrs["failure"]
    if value.op is ops.index_select:
        return ops.gather(operand, -1, ops.expand(index, value.shape, value.valid), failure)
    source = value.inputs[2]
    index = ops.expand(index, source.shape, ops.index_update.used(value))
    return ops.scatter(operand, -1, index, source, value.attrs["combine"], failure)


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
        # Infinity and the largest number step down, which frees infinity for NaN.
        lowered = ops.bitcast(ops.bitcast(x, I32) - 1, F32)
        return [ops.where(ops.isnan(x), math.inf, ops.where(ops.gt(x, ops.UNSORTABLE), lowered, x))]
    if x.dtype is BOOL or x.dtype.size < 4:
        return [ops.cast(x, F32)]
    *lower, top = (ops.shift_right(x, bit) for bit in range(0, 8 * x.dtype.size, _EXACT_FLOAT_BITS))
    digits = [*(ops.bitwise_and(part, (1 << _EXACT_FLOAT_BITS) - 1) for part in lower), top]
    return [ops.cast(ops.cast(digit, I32), F32) for digit in digits]
