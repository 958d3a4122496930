"""Drops the work that constants and round trips make needless. No result changes by a bit."""

from __future__ import annotations

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BF16, F16, F32, I8, I16, U8
from pypto.graph.ir import Value
from pypto.graph.rewriter import again
from pypto.tiling.legalise.recording import StandIn

_EXACT_CASTS = {(F16, F32), (BF16, F32), (I16, F32), (I8, F16), (U8, F16)}
_NEUTRAL = {ops.add: 0, ops.mul: 1, ops.bitwise_or: 0, ops.bitwise_and: -1}
_ABSORBING = {ops.mul: 0, ops.bitwise_and: 0}


def simplify(value: Value) -> Value | None:
    if isinstance(value.op, ops.Movement):
        return _movement(value)
    if not isinstance(value.op, ops.Pointwise) or isinstance(value.op, StandIn):
        return None
    return _fold(value) or _identity(value) or _with_scalar_operands(value)


def _movement(value: Value) -> Value | None:
    source = value.inputs[0]
    if len(value.inputs) > 1 or value.dtype is not source.dtype:
        return None
    if source.op is ops.full:
        return ops.full(value.shape, source.attrs["fill"], value.dtype, value.valid)
    moves = any(offset != 0 for offset in value.attrs.get("offsets", ()))
    moves |= any(old != new for new, old in enumerate(value.attrs.get("order", ())))
    same_box = (value.shape, value.valid) == (source.shape, source.valid)
    return source if same_box and not moves else None


def _fold(value: Value) -> Value | None:
    constants = [ops.constant_of(operand) for operand in value.inputs]
    if None in constants:
        return None
    arrays = [np.array([c], x.dtype.numpy) for c, x in zip(constants, value.inputs, strict=True)]
    result = value.op.evaluate(value, arrays, lambda scalar: scalars.evaluate(scalar, {}))
    if value.op is ops.bitcast and value.dtype.is_float and np.isnan(result[0]):
        return None  # a Python float would not keep these bits
    return ops.full((), result.item(), value.dtype)


def _identity(value: Value) -> Value | None:
    first, last = value.inputs[0], value.inputs[-1]
    if value.op is ops.where and (condition := ops.constant_of(first)) is not None:
        return value.inputs[1 if condition else 2]
    if value.op is ops.bitcast and first.op is ops.bitcast:
        return ops.bitcast(first.inputs[0], value.dtype)
    if isinstance(value.op, ops.Shift) and value.attrs["bits"] == 0:
        return first
    if value.op is ops.cast and first.op is ops.cast and first.dtype is BF16:
        source = origin = first.inputs[0]
        while origin.op is ops.cast and origin.dtype.is_float:
            origin = origin.inputs[0]
        if source.dtype is value.dtype and origin.dtype in (I8, U8):
            return source  # bfloat16 holds every byte
    if value.op is ops.cast and value.dtype is not first.dtype:
        while first.op is ops.cast and (first.inputs[0].dtype, first.dtype) in _EXACT_CASTS:
            first = first.inputs[0]
            if first.dtype is value.dtype:
                return first
    if value.op in _NEUTRAL and value.dtype.is_integer:
        assert isinstance(value.op, ops.Elementwise)
        for constant, other in ((first, last), (last, first)):
            if ops.constant_of(constant) == value.dtype.convert(_NEUTRAL[value.op]):
                return other
            if value.op in _ABSORBING and ops.constant_of(constant) == _ABSORBING[value.op]:
                return constant
    return None


def _with_scalar_operands(value: Value) -> Value | None:
    """A filled box acts as a scalar where another operand gives the shape."""
    filled = [x for x in value.inputs if x.op is ops.full and x.rank]
    if not filled or not any(x.shape == value.shape and x not in filled for x in value.inputs):
        return None
    inputs = [ops.full((), x.attrs["fill"], x.dtype) if x in filled else x for x in value.inputs]
    return again(value, inputs)
