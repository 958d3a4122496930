"""Between floats and narrow integers, with one scale for each line along an axis."""

from __future__ import annotations

from pypto.error import FeError
from pypto.frontend.ops.operands import value_of
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import F32, DataType
from pypto.graph.ops import CastMode

__all__ = ["dequantize", "quantize"]


def _per_line(op: str, tensor: Tensor, data: ir.Value, axis: int) -> ir.Value:
    """A tensor that has the data's shape without `axis`, ready to broadcast."""
    value = ops.cast(value_of(op, tensor), F32)
    return ops.unsqueeze(value, axis) if value.rank < data.rank else value


def quantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """`input * scale + zero_points`, rounded to nearest even and clamped."""
    if not otype.is_integer:
        raise FeError(f"quantize gives an integer type such as DT_INT8, not {otype.name}")
    data = ops.cast(value_of("quantize", input), F32)
    scaled = data * _per_line("quantize", scale, data, axis)
    if zero_points is not None:
        scaled = scaled + _per_line("quantize", zero_points, data, axis)
    return Tensor.of(ops.cast(scaled, otype, CastMode.CAST_RINT, saturate=True))


def dequantize(
    input: Tensor, scale: Tensor, otype: DataType, axis: int, zero_points: Tensor | None = None
) -> Tensor:
    """`(input - zero_points) * scale`."""
    data = ops.cast(value_of("dequantize", input), F32)
    if zero_points is not None:
        data = data - _per_line("dequantize", zero_points, data, axis)
    return Tensor.of(ops.cast(data * _per_line("dequantize", scale, data, axis), otype))
