"""Matrix products, with what the chip can do to a result on its way out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from pypto.error import FeError
from pypto.frontend.enums import ReLuType, TransMode
from pypto.frontend.ops.operands import value_of
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import F32, I8, I32, DataType
from pypto.graph.ops import CastMode

__all__ = ["matmul"]

_EXTRAS = ("bias_tensor", "relu_type", "scale", "scale_tensor", "trans_mode")
_DROPPED_BITS = 13
"""The cube unit keeps 10 of a float32's 23 mantissa bits, in scales and under `trans_mode`."""


def matmul(
    input: Tensor,
    mat2: Tensor,
    out_dtype: DataType,
    *,
    a_trans: bool = False,
    b_trans: bool = False,
    c_matrix_nz: bool = False,
    extend_params: Mapping[str, Any] | None = None,
) -> Tensor:
    """Accumulates in FP32 or INT32; adds the bias, applies ReLU, scales, and rounds once."""
    extras = {key: value for key, value in (extend_params or {}).items() if value is not None}
    if unknown := extras.keys() - _EXTRAS:
        raise FeError(
            f"matmul: extend_params has no {unknown.pop()!r}; it has {', '.join(_EXTRAS)}"
        )
    if c_matrix_nz:
        raise FeError("matmul: c_matrix_nz=True is not supported; the result is row-major")
    mode = extras.get("trans_mode", TransMode.CAST_NONE)
    left, right = (
        ops.transpose(value, -1, -2) if transposed else value
        for tensor, transposed in ((input, a_trans), (mat2, b_trans))
        for value in [_shortened(value_of("matmul", tensor), mode)]
    )
    bias, scale = extras.get("bias_tensor"), _scale(extras)
    relu = extras.get("relu_type") is ReLuType.RELU
    is_direct = out_dtype in ops.matmul.results.get(left.dtype, ())
    is_rounded = left.dtype.is_float and out_dtype.is_float
    if bias is None and scale is None and not relu and (is_direct or not is_rounded):
        return Tensor.of(ops.matmul(left, right, out_dtype))

    total = ops.matmul(left, right, I32 if left.dtype is I8 else F32)
    if bias is not None:
        total = total + ops.cast(value_of("matmul", bias), total.dtype)
    if relu:
        total = ops.maximum(total, 0)
    if scale is not None:
        total = ops.cast(total, F32) * scale
    elif not (is_direct or is_rounded):
        raise FeError(f"matmul: {left.dtype.name} operands give {out_dtype.name} only with a scale")
    rounding = CastMode.CAST_RINT if out_dtype.is_integer else CastMode.CAST_NONE
    return Tensor.of(ops.cast(total, out_dtype, rounding, saturate=out_dtype.is_integer))


def _truncated(bits: ir.Value) -> ir.Value:
    return ops.bitcast(ops.shift_left(ops.shift_right(bits, _DROPPED_BITS), _DROPPED_BITS), F32)


def _scale(extras: Mapping[str, Any]) -> ir.Operand | None:
    if "scale_tensor" in extras:
        packed = value_of("matmul", extras["scale_tensor"])
        if packed.dtype.size != 8:
            raise FeError(
                "matmul: scale_tensor holds FP32 bit patterns in INT64 or UINT64, "
                f"not {packed.dtype.name}"
            )
        return _truncated(ops.cast(packed, I32))
    bits = np.float32(extras.get("scale", 0)).view(np.int32)
    return float(np.int32(bits & -(1 << _DROPPED_BITS)).view(np.float32)) or None


def _shortened(value: ir.Value, mode: TransMode) -> ir.Value:
    if mode is TransMode.CAST_NONE or value.dtype is not F32:
        return value
    bits, half = ops.bitcast(value, I32), 1 << _DROPPED_BITS - 1
    if mode is TransMode.CAST_RINT:
        bits = bits + ops.bitwise_and(ops.shift_right(bits, _DROPPED_BITS), 1) - 1
    return ops.where(ops.isnan(value), value, _truncated(bits + half))


def transposed_batchmatmul(tensor_a: Tensor, tensor_b: Tensor, out_dtype: DataType) -> Tensor:
    """[M, B, K] by [B, K, N], giving [M, B, N]."""
    left, right = (value_of("transposed_batchmatmul", x) for x in (tensor_a, tensor_b))
    return Tensor.of(ops.transpose(ops.matmul(ops.transpose(left, 0, 1), right, out_dtype), 0, 1))
