"""Running totals, moments and softmax. Narrow floats are computed in float32 and rounded once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import F32, FLOATS, Array
from pypto.graph.ir import Value
from pypto.graph.ops import reductions
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp
from pypto.graph.ops.casts import cast
from pypto.graph.ops.elementwise import exp, maximum
from pypto.graph.ops.sources import full


class Scan(TypedOp):
    """Element `i` along `axis` is the reduction of elements 0 to `i`. The dtype is kept."""

    def __init__(self, name: str, reduction: reductions.Reduction) -> None:
        super().__init__(name)
        self.reduction = reduction

    def __call__(self, operand: Value, axis: int) -> Value:
        self.check_dtype(operand.dtype, self.reduction.combine.dtypes)
        axis = self.normalise_axis(axis, operand.rank)
        return self.record([operand], operand.dtype, operand.shape, operand.valid, axis=axis)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return (tuple(Role.WHOLE if a == value.attrs["axis"] else a for a in range(value.rank)),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        combine = self.reduction.combine.reference
        assert isinstance(combine, np.ufunc)
        data = inputs[0].astype(np.float64) if value.dtype.is_float else inputs[0]
        return np.asarray(combine.accumulate(data, value.attrs["axis"])).astype(value.dtype.numpy)


cumsum = Scan("cumsum", reductions.sum)
cumprod = Scan("cumprod", reductions.prod)
cummax = Scan("cummax", reductions.amax)
cummin = Scan("cummin", reductions.amin)
SCANS = (cumsum, cumprod, cummax, cummin)


def _widen(operand: Value) -> Value:
    reductions.sum.check_dtype(operand.dtype, FLOATS)
    return cast(operand, F32)


def _total(operand: Value, axes: Sequence[int]) -> tuple[Value, Value]:
    """The sum over `axes`, and how many elements entered it."""
    total = operand
    for axis in axes:
        total = reductions.sum(total, axis)
    return total, full((), scalars.product(operand.valid[axis] for axis in axes), F32)


def mean(operand: Value, axes: Sequence[int]) -> Value:
    """The axes stay, with extent 1."""
    total, count = _total(_widen(operand), axes)
    return cast(total / count, operand.dtype)


def var(operand: Value, axes: Sequence[int], correction: float = 1) -> Value:
    """The axes stay, with extent 1."""
    wide = _widen(operand)
    deviation = wide - mean(wide, axes)
    total, count = _total(deviation * deviation, axes)
    return cast(total / maximum(count - correction, 0), operand.dtype)


def softmax(operand: Value, axis: int) -> Value:
    wide = _widen(operand)
    weights = exp(wide - reductions.amax(wide, axis))
    return cast(weights / reductions.sum(weights, axis), operand.dtype)
