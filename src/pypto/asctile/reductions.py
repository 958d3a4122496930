"""Reductions, softmax and norms. Narrow floats are computed in float32 and rounded once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto.asctile.capture import tile_capture
from pypto.asctile.creation import axes_of
from pypto.asctile.errors import TileError, TileTypeError
from pypto.asctile.operands import scalar_as, scalar_result, tile_of, vector_result, vector_value
from pypto.asctile.padding import padded, reshaped, without_padding
from pypto.asctile.values import LocalTensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import BOOL, F32, I32


def _reduction(name: str, op: ops.Reduction) -> Callable[..., Any]:
    def call(input: LocalTensor, *dims: Any, keep_dims: bool = False) -> Any:
        value = vector_value(tile_of(input, "input"))
        axes = axes_of(dims, input.rank) or tuple(range(input.rank))
        dtype = I32 if value.dtype is BOOL else value.dtype
        value, identity = ops.cast(value, dtype), op.identity(dtype)
        if mask := tile_capture().mask:
            value = mask(value, identity)
        wide = [axis for axis in axes if input.shape[axis] > 1]
        value = without_padding(value, identity)
        if len(wide) > 1 and dtype.is_float:
            value = ops.cast(value, F32)
        for axis in sorted(wide, reverse=True):
            value = op(value, axis)
        value = padded(ops.cast(value, dtype), ops.full((), identity, dtype))
        if keep_dims:
            return LocalTensor.of(value)
        shape = [extent for axis, extent in enumerate(input.shape) if axis not in axes]
        return LocalTensor.of(reshaped(value, shape)) if shape else scalar_result(value)

    call.__name__ = call.__qualname__ = name
    return call


reduce_sum = _reduction("reduce_sum", ops.sum)
reduce_prod = _reduction("reduce_prod", ops.prod)
reduce_max = _reduction("reduce_max", ops.amax)
reduce_min = _reduction("reduce_min", ops.amin)


def _widened(tile: LocalTensor, what: str) -> ir.Value:
    if not tile_of(tile, what).element.is_float:
        raise TileTypeError(
            f"{what} must hold floats, not {tile.dtype}; convert it with .to(dtype)"
        )
    return ops.cast(vector_value(tile), F32)


def _per_column(tile: LocalTensor, what: str, input: LocalTensor) -> ir.Value:
    value = _widened(tile, what)
    if tile.size != input.shape[-1]:
        raise TileError(
            f"{what} needs {input.shape[-1]} elements, but has shape {list(tile.shape)}"
        )
    return ops.reshape(value, [tile.size])


def softmax(input: LocalTensor) -> LocalTensor:
    """Along the last axis."""
    return vector_result(ops.cast(ops.softmax(_widened(input, "input"), -1), input.element))


def rms_norm(input: LocalTensor, gamma: LocalTensor, epsilon: Any) -> LocalTensor:
    x = _widened(input, "input")
    rms = ops.sqrt(ops.mean(x * x, [-1]) + scalar_as(epsilon, F32, "epsilon"))
    return vector_result(ops.cast(x / rms * _per_column(gamma, "gamma", input), input.element))


def layer_norm(
    input: LocalTensor,
    gamma: LocalTensor,
    beta: LocalTensor,
    epsilon: Any,
    output_rstd: bool = True,
) -> tuple[LocalTensor, LocalTensor, LocalTensor]:
    """The result, and for each row in float32 its mean and its rstd or variance."""
    x = _widened(input, "input")
    mean = ops.mean(x, [-1])
    centred = x - mean
    variance = ops.mean(centred * centred, [-1])
    rstd = ops.rsqrt(variance + scalar_as(epsilon, F32, "epsilon"))
    y = centred * rstd * _per_column(gamma, "gamma", input) + _per_column(beta, "beta", input)
    first, second = (
        LocalTensor.of(ops.reshape(statistic, input.shape[:-1] or [1]))
        for statistic in (mean, rstd if output_rstd else variance)
    )
    return vector_result(ops.cast(y, input.element)), first, second
