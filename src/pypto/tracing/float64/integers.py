"""Finds the integers behind float64 values. Float64 holds 53 bits of them, and a pair only 48."""

from __future__ import annotations

from collections.abc import Collection

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I8, I32, I64, U64
from pypto.graph.ir import Value
from pypto.tracing.trace import unrounded

_DEPTH = 8
_LONGEST_INT8_SUM = (1 << 17) - 1
_MOVING = (ops.reshape, ops.permute, ops.expand, ops.view, ops.amax, ops.amin)
_ADDING = (ops.add, ops.sub, ops.neg, ops.abs, ops.maximum, ops.minimum)
_DIVIDING = (ops.floor_div, ops.remainder, ops.fmod)


def as_integer(value: Value, float64: Collection[Value], depth: int = _DEPTH) -> Value | None:
    """The same numbers in an integer type, if every step keeps them whole and no longer."""
    if value not in float64 or value.dtype is not F32 or not depth:
        return None
    if (number := unrounded(value)) is not None:
        is_whole = number.is_integer() and abs(number) < 2**62
        return ops.full(value.shape, int(number), I64) if is_whole else None
    if value.op is ops.cast:
        (source,) = value.inputs
        return source if source.dtype.is_integer and source.dtype is not U64 else None
    is_division = value.op in _DIVIDING and bool(unrounded(value.inputs[1]))
    if not is_division and value.op not in (*_MOVING, *_ADDING, ops.matmul):
        return None
    operands = [x for part in value.inputs if (x := as_integer(part, float64, depth - 1))]
    if len(operands) < len(value.inputs):
        return None
    if value.op is ops.matmul:
        left, right = operands
        fits = scalars.at_least(_LONGEST_INT8_SUM, left.shape[-1])
        return ops.matmul(left, right, I32) if fits and left.dtype is right.dtype is I8 else None
    if value.op not in _MOVING:
        operands = [ops.cast(operand, I64) for operand in operands]
    return value.op.record(operands, operands[0].dtype, value.shape, value.valid, **value.attrs)
