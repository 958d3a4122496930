"""There are no boolean tiles: the chip compares and selects in one step, or holds 0 and 1."""

from __future__ import annotations

from dataclasses import replace

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F16, F32, I32, U8, U32, DataType
from pypto.graph.ir import Operand, Value
from pypto.graph.rewriter import again
from pypto.graph.scalars import Expr
from pypto.tiling.legalise.recording import StandIn, data_of, fit, only_moves, with_data

_compared = StandIn("compared")
"""A `comparison` that `choose` can make of its two inputs, or its opposite if `negated`."""
_flagged = StandIn("flagged")
"""Its input holds 0 or 1, as uint8 or float16."""

_COMPARISONS = (ops.eq, ops.ne, ops.lt, ops.le, ops.gt, ops.ge)
_AND, _OR = (ops.logical_and, ops.bitwise_and), (ops.logical_or, ops.bitwise_or)
_NOT = (ops.logical_not, ops.bitwise_not)


def rewrite(value: Value) -> Value | None:
    op, inputs = value.op, value.inputs
    if isinstance(op, StandIn) or all(x.dtype is not BOOL for x in (value, *inputs)):
        return None
    if op is ops.full:
        fill = value.attrs["fill"]
        if not isinstance(fill, Expr):
            return None
        return _from_flags(ops.full(value.shape, scalars.truth(fill), F16, value.valid))
    if op is ops.load:
        return _from_flags(again(value, (), U8, buffer=replace(value.attrs["buffer"], dtype=U8)))
    if op is ops.where:
        return _select(*inputs)
    if op is ops.cast:
        return ops.ne(inputs[0], 0) if value.dtype is BOOL else _as_number(inputs[0], value.dtype)
    if op in (ops.bitcast, ops.reinterpret):
        if value.dtype is BOOL:
            return _from_flags(again(value, inputs, U8))
        return again(value, [_as_number(inputs[0], U8)])
    if only_moves(value):
        in_bytes = all(x.op is _flagged and x.inputs[0].dtype is U8 for x in data_of(value))
        flags = [_as_number(x, U8 if in_bytes else F16) for x in data_of(value)]
        return _from_flags(with_data(value, flags))
    if op in _COMPARISONS:
        assert isinstance(op, ops.Elementwise)
        return _compare(op, *inputs)
    first, *others = (ops.cast(operand, BOOL) for operand in inputs)
    if op in _NOT:
        return _negate(first)
    if op in _AND:
        return ops.where(first, others[0], False)
    assert op in _OR, op
    return ops.where(first, True, others[0])


def _from_flags(flags: Value) -> Value:
    return _flagged.record_broadcast([flags], BOOL)


def _as_number(condition: Value, dtype: DataType) -> Value:
    if condition.op is _flagged:
        flags = fit(condition.inputs[0], condition.shape, condition.valid)
        return ops.cast(flags, dtype, saturate=dtype.lowest < 0 or dtype is U8)
    if dtype.size == 8:
        return ops.cast(_as_number(condition, U32), dtype)
    return ops.where(condition, ops.full((), 1, dtype), 0)


def _comparison(op: ops.Elementwise, left: Value, right: Operand, negated: bool = False) -> Value:
    return _compared.record_broadcast(op.unify([left, right]), BOOL, comparison=op, negated=negated)


def _as_comparison(condition: Value) -> Value:
    if condition.op is _compared:
        return condition
    return _comparison(ops.gt, _as_number(condition, F16), 0)


def _negate(condition: Value) -> Value:
    if (constant := ops.constant_of(condition)) is not None:
        return ops.full((), not constant, BOOL)
    condition = _as_comparison(condition)
    return again(condition, condition.inputs, negated=not condition.attrs["negated"])


def _compare(op: ops.Elementwise, left: Value, right: Value) -> Value | None:
    dtype = left.dtype
    if op is ops.ne:
        return ops.logical_not(ops.eq(left, right))
    if dtype.size == 8:
        return None
    if dtype in (F16, F32) or (dtype is I32 and op is ops.eq):
        return _comparison(op, left, right)
    if dtype is U32:
        shift = 0 if op is ops.eq else I32.lowest
        return op(ops.bitcast(left, I32) + shift, ops.bitcast(right, I32) + shift)
    if dtype is I32:  # which the chip can only test for equality
        extreme = ops.minimum if op in (ops.le, ops.gt) else ops.maximum
        return _comparison(ops.eq, extreme(left, right), left, negated=op in (ops.lt, ops.gt))
    exact = F16 if dtype.size == 1 else F32
    return op(ops.cast(left, exact), ops.cast(right, exact))


def _select(condition: Value, if_true: Value, if_false: Value) -> Value | None:
    dtype = if_true.dtype
    if dtype.size == 8:
        return None
    if dtype.size == 1:
        chosen = ops.where(condition, ops.cast(if_true, F16), ops.cast(if_false, F16))
        return _from_flags(chosen) if dtype is BOOL else ops.cast(chosen, dtype, saturate=True)
    test = _as_comparison(condition)
    if test.attrs["negated"]:
        if_true, if_false = if_false, if_true
    left, right = test.inputs
    return ops.choose(test.attrs["comparison"], left, right, if_true, if_false)
