"""Casts between 8-, 16- and 32-bit numbers, as chains of the casts that the chip has."""

from __future__ import annotations

from pypto.graph import ops, ranges
from pypto.graph.dtypes import BF16, F16, F32, I16, I32, U8, U16, U32, DataType
from pypto.graph.ir import Value
from pypto.graph.ops import CastMode
from pypto.graph.rewriter import again
from pypto.graph.scalars import Expr
from pypto.tiling.legalise.recording import dtype_rules


def rewrite(value: Value) -> Value | None:
    if value.op is ops.full and isinstance(value.attrs["fill"], Expr):
        return _run_time_fill(value)
    if value.op is not ops.cast:
        return None
    (x,), target = value.inputs, value.dtype
    mode, saturate = explicit_mode(value), value.attrs["saturate"]
    saturate |= target.is_integer and ranges.stays_between(x, target.lowest, target.highest)
    if (
        target is F16
        and x.dtype is I32
        and x.op is ops.cast
        and ranges.stays_between(x, I16.lowest, I16.highest)
    ):
        return ops.cast(again(x, x.inputs, I16), F16, mode)  # which saves the step by float32
    wraps = not saturate and target.is_integer and (target.size < 4 or x.dtype.is_integer)
    if (modes := _instruction_modes(x.dtype, target)) and not wraps:
        mode = mode if mode in modes else modes[0]
        is_explicit = value.attrs["saturate"] and mode is value.attrs["mode"]
        return None if is_explicit else again(value, [x], mode=mode, saturate=True)
    if target.is_float:
        return _to_float(x, target, mode)
    if x.dtype.is_float:
        return _float_to_integer(x, target, mode, saturate)
    if value.attrs["saturate"]:
        return ops.cast(clamp_to(x, target), target)
    return _wrap(x, target)


def _instruction_modes(source: DataType, target: DataType) -> list[CastMode]:
    names = dtype_rules().casts.get(source.value, {}).get(target.value, [])
    return [CastMode[f"CAST_{name}"] for name in names]


def explicit_mode(cast: Value) -> CastMode:
    mode: CastMode = cast.attrs["mode"]
    if mode is not CastMode.CAST_NONE:
        return mode
    return CastMode.CAST_RINT if cast.dtype.is_float else CastMode.CAST_TRUNC


def clamp_to(x: Value, dtype: DataType) -> Value:
    """Brings an integer into the range of another integer type."""
    low = dtype.lowest if dtype.lowest > x.dtype.lowest else None
    return ops.clip(x, low, dtype.highest if dtype.highest < x.dtype.highest else None)


def _run_time_fill(value: Value) -> Value | None:
    """The scalar unit has no bfloat16, and 8-bit tiles cannot be filled."""
    if value.dtype is not BF16 and value.dtype.size > 1:
        return None
    return ops.cast(again(value, (), F32 if value.dtype.is_float else I32), value.dtype)


def _to_float(x: Value, target: DataType, mode: CastMode) -> Value:
    if x.dtype is U32:
        # Halving with the lost bit kept at the bottom leaves the rounding as it was.
        halved = ops.bitwise_or(ops.shift_right(x, 1), ops.bitwise_and(x, 1))
        small, large = (ops.cast(ops.bitcast(y, I32), F32, mode) for y in (x, halved))
        return _narrow(ops.where(ops.lt(small, 0), large * 2, small), target, mode)
    if x.dtype is U16:
        return ops.cast(ops.cast(x, I32), target, mode)
    return ops.cast(ops.cast(x, F16 if x.dtype.size == 1 else F32, mode), target, mode)


def _narrow(x: Value, target: DataType, mode: CastMode) -> Value:
    return x if target is F32 else ops.cast(x, target, mode)


def _float_to_integer(x: Value, target: DataType, mode: CastMode, saturate: bool) -> Value:
    if target is U32:
        whole = ops.cast(ops.cast(x, F32), F32, mode)
        large = ops.cast(whole - 2.0**31, I32) + I32.lowest
        small = ops.maximum(ops.cast(whole, I32), 0)
        return ops.bitcast(ops.where(ops.ge(whole, 2.0**31), large, small), U32)
    if not saturate or target is U16:
        return ops.cast(ops.cast(x, I32, mode), target, saturate=saturate)
    if x.dtype is BF16:
        return ops.cast(ops.cast(x, F32), target, mode, saturate=True)
    return _to_byte(ops.cast(x, I16, mode, saturate=True), target)


def _to_byte(x: Value, target: DataType) -> Value:
    """Saturates an int16: what float16 cannot hold exactly is out of range anyway."""
    return ops.cast(ops.cast(x, F16), target, saturate=True)


def _wrap(x: Value, target: DataType) -> Value:
    """Keeps the low bits."""
    source = x.dtype
    if source.size == target.size:
        return ops.bitcast(x, target)
    if target in (U16, U32):
        return ops.bitcast(ops.cast(x, I16 if target is U16 else I32), target)
    if source is U16 and target is I32:
        return ops.bitwise_and(ops.cast(ops.bitcast(x, I16), I32), U16.highest)
    if source.size < target.size:
        return ops.cast(ops.cast(x, F16 if source.size == 1 else F32), target, saturate=True)
    x = ops.bitcast(x, I16 if source.size == 2 else I32)
    if target is U8:
        x = ops.bitwise_and(x, U8.highest)
    else:
        spare = 8 * (source.size - target.size)
        x = ops.shift_right(ops.shift_left(x, spare), spare)
    x = ops.cast(x, I16, saturate=True)
    return x if target is I16 else _to_byte(x, target)
