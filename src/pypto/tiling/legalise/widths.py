"""Moves each computation to a type that the chip can do it in, rounding the result once."""

from __future__ import annotations

import functools
from collections import Counter

from pypto.graph import ir, ops
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I16, I32, U16, U32, DataType
from pypto.graph.ir import Value
from pypto.graph.rewriter import again
from pypto.tiling.legalise.conversions import explicit_mode
from pypto.tiling.legalise.recording import data_of, dtype_rules, with_data

_ORDERED = (ops.maximum, ops.minimum, ops.amax, ops.amin)
_SINGLE_SOURCE_MOVEMENT = (ops.permute, ops.reshape, ops.view, ops.expand)


def _computing_type(dtype: DataType) -> DataType:
    return F32 if dtype.is_float else I32


def _has_instruction(op: ops.Elementwise | ops.Shift, dtype: DataType) -> bool:
    return op.instruction is not None and dtype.value in dtype_rules().vector[op.instruction.name]


def expand_composite(value: Value) -> Value | None:
    op = value.op
    if op in (ops.prod, ops.cumprod) and value.dtype.is_float:
        return ops.product_in_range(value)
    if isinstance(op, ops.Reduction) and not op.has_instructions:
        return _folded_by_halves(op, value.inputs[0], value.attrs["axis"])
    if not isinstance(op, ops.Elementwise) or op.expand is None:
        return None
    dtype = value.inputs[0].dtype
    if _has_instruction(op, dtype) or _has_instruction(op, _computing_type(dtype)):
        return None
    if op.widen and dtype.size < 4:
        dtype = _computing_type(dtype)
    result = op.expand(*(ops.cast(operand, dtype) for operand in value.inputs))
    return ops.cast(result, value.dtype)


def _folded_by_halves(op: ops.Reduction, operand: Value, axis: int) -> Value:
    length = operand.shape[axis]
    if not isinstance(length, int):
        raise op.error("its axis must have a fixed length; reduce a view of the tensor")
    identity = op.identity(operand.dtype)
    if length == 0:
        return ops.full(ops.replace_axis(operand.shape, axis, 1), identity, operand.dtype)
    rest, leftovers = ops.fillpad(operand, identity), []
    while length > 1:
        leftovers += [ops.narrow(rest, axis, length - 1, 1)] if length % 2 else []
        length //= 2
        rest = op.combine(*(ops.narrow(rest, axis, start, length) for start in (0, length)))
    return functools.reduce(op.combine, leftovers, rest)


def rewrite(value: Value) -> Value | None:
    if value.op is ops.matmul:
        return _narrow_matmul(value)
    if value.dtype is BOOL or value.dtype.size == 8 or _is_native(value):
        return None
    dtype, data = value.dtype, data_of(value)
    comparing = value.op.reduction if isinstance(value.op, ops.Scan) else value.op
    if dtype is U32 and (value.attrs.get("combine") or comparing) in _ORDERED:
        flipped = [ops.bitcast(x, I32) + I32.lowest for x in data]
        return ops.bitcast(with_data(value, flipped) + I32.lowest, U32)
    wide = _computing_type(dtype)
    if dtype is U16 and value.op in (ops.add, ops.sub, ops.mul):
        wide = I16
    result = with_data(value, [ops.cast(x, wide) for x in data])
    # An empty maximum gives the identity of the wide type, which must become that of the narrow.
    return ops.cast(result, dtype, saturate=value.op in (ops.amax, ops.amin))


def _is_native(value: Value) -> bool:
    op, dtype = value.op, value.dtype
    if isinstance(op, ops.Elementwise | ops.Shift):
        return _has_instruction(op, dtype)
    if isinstance(op, ops.Reduction | ops.Scan) or value.attrs.get("combine"):
        return dtype.value in (
            dtype_rules().extremes if op in _ORDERED else dtype_rules().accumulating
        )
    return op is not ops.gather or dtype.size > 1


def _narrow_matmul(value: Value) -> Value | None:
    """Products of 16-bit floats are exact in float32, and the cube is faster on them."""
    if value.inputs[0].dtype is not F32:
        return None
    left, right = map(_before_widening, value.inputs)
    if left.dtype is not right.dtype or left.dtype is F32:
        return None
    return again(value, [left, right])


def narrowed_products(body: ir.Block) -> dict[Value, Value]:
    """The matmul of each cast that `Fixpipe` can do on the way out of the cube."""
    uses = Counter(x for statement in ir.walk(body) for x in ir.operands_of(statement))
    return {
        value: value.inputs[0]
        for value in ir.walk(body)
        if isinstance(value, Value) and value.op is ops.cast and value.dtype in (F16, BF16)
        if value.inputs[0].op is ops.matmul and value.inputs[0].dtype is F32
        if uses[value.inputs[0]] == 1 and explicit_mode(value) is ops.CastMode.CAST_RINT
    }


def _before_widening(value: Value) -> Value:
    source = value.inputs[0] if value.inputs else value
    if value.op is ops.cast and source.dtype in (F16, BF16):
        return ops.with_valid(source, value.valid)
    if value.op in _SINGLE_SOURCE_MOVEMENT and (narrow := _before_widening(source)) is not source:
        return with_data(value, [narrow])
    return value
