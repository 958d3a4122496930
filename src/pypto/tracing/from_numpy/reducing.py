"""NumPy's functions that work along axes: reductions, scans and sorting."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.tracing.from_numpy.array import TracedArray, as_array, dtype_from, value_of
from pypto.tracing.from_numpy.registry import implements
from pypto.tracing.from_numpy.shaping import axes_of, axis_of, ravel
from pypto.tracing.symbols import Size
from pypto.tracing.tensors import checks, pointwise, reductions
from pypto.tracing.trace import unsupported

_INDEX = np.dtype(np.intp)


def _axes(axis: Any) -> list[int] | None:
    return None if axis is None else axes_of(axis)


def _fold(
    op: ops.Reduction, a: Any, axis: Any, dtype: Any, keepdims: bool, initial: Any, where: Any
) -> TracedArray:
    value = value_of(a, dtype)
    if where is not True:
        neutral = ops.full((), op.identity(value.dtype), value.dtype)
        value = pointwise.where(value_of(where, np.dtype(bool)), value, neutral)
    value = reductions.reduce(op, value, _axes(axis), keepdims)
    if initial is not None:
        value = pointwise.apply(op.combine.name, value, value_of(initial, dtype))
    return TracedArray(value, dtype)


def _accumulating(op: ops.Reduction, original: Any) -> Callable[..., TracedArray]:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> TracedArray:
        return _fold(op, a, axis, dtype_from(original, a, dtype=dtype), keepdims, initial, where)

    return function


def ufunc_reduction(op: ops.Reduction) -> Callable[..., TracedArray]:
    ufunc = op.combine.reference
    assert isinstance(ufunc, np.ufunc)
    return _accumulating(op, ufunc.reduce)


def _selecting(op: ops.Reduction, dtype: Any = None) -> Callable[..., TracedArray]:
    def function(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> TracedArray:
        if dtype is None and initial is None:
            reductions.require_elements(as_array(a).value, _axes(axis))
        return _fold(op, a, axis, np.dtype(dtype or as_array(a).dtype), keepdims, initial, where)

    return function


total = implements("sum", ".sum")(_accumulating(ops.sum, np.sum))
_product = implements(".prod")(_accumulating(ops.prod, np.prod))
highest = implements("max", "amax", ".max")(_selecting(ops.amax))
lowest = implements("min", "amin", ".min")(_selecting(ops.amin))
implements("any", ".any")(_selecting(ops.amax, bool))
implements("all", ".all")(_selecting(ops.amin, bool))


@implements("prod")
def prod(a: Any, *args: Any, **options: Any) -> Any:
    """The product of a shape stays a size."""
    is_shape = isinstance(a, tuple | list) and all(isinstance(x, int | Size) for x in a)
    return math.prod(a) if is_shape else _product(a, *args, **options)


@implements("mean", ".mean")
def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    dtype = dtype_from(np.mean, a, dtype=dtype)
    if where is not True:
        count = total(np.broadcast_to(as_array(where), np.shape(a)), axis, keepdims=keepdims)
        return (total(a, axis, np.float32, keepdims=keepdims, where=where) / count).astype(dtype)
    value = pointwise.cast(as_array(a).value, F32)
    return TracedArray(reductions.mean(value, _axes(axis), keepdims), dtype)


def _spread(finish: Callable[..., Any]) -> Callable[..., TracedArray]:
    def function(
        a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
    ) -> TracedArray:
        variance = reductions.variance(as_array(a).value, _axes(axis), keepdims, ddof)
        return TracedArray(finish(variance), dtype_from(np.var, a, dtype=dtype))

    return function


implements("var", ".var")(_spread(lambda variance: variance))
implements("std", ".std")(_spread(ops.sqrt))


@implements("average")
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return mean(a, axis, keepdims=keepdims)
    a, weights = as_array(a), as_array(weights)
    if weights.ndim != a.ndim:
        along = weights[(..., *[None] * (a.ndim - 1 - axis_of(a, axis)))]
        weights = np.broadcast_to(along, a.shape)
    scale = total(weights, axis, keepdims=keepdims)
    checks.require(as_array(scale != 0).value, "the weights sum to zero")
    return total(a * weights, axis, keepdims=keepdims) / scale


@implements("ptp")
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return highest(a, axis, keepdims=keepdims) - lowest(a, axis, keepdims=keepdims)


@implements("count_nonzero")
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> TracedArray:
    return total(as_array(a).astype(bool), axis, keepdims=keepdims)


@implements("nansum")
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> TracedArray:
    return total(a, axis, dtype, keepdims=keepdims, where=a == a)


def _skipping_nan(pick: Callable[..., TracedArray]) -> Callable[..., Any]:
    def function(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        a = as_array(a)
        if not a.value.dtype.is_float:
            return pick(a, axis, keepdims=keepdims)
        best = pick(a, axis, keepdims=keepdims, where=a == a)
        return np.where((a == a).any(axis, keepdims=keepdims), best, np.nan).astype(best.dtype)

    return function


implements("nanmax")(_skipping_nan(highest))
implements("nanmin")(_skipping_nan(lowest))


def log_sum_exp(a: Any, axis: Any, *, keepdims: bool = False) -> TracedArray:
    value = reductions.log_sum_exp(as_array(a).value, _axes(axis), keepdims)
    return TracedArray(value, dtype_from(np.exp, a))


@implements("nanmean")
def nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return mean(a, axis, dtype, keepdims=keepdims, where=a == a)


@implements("linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = as_array(x)
    axes = _axes(axis) or list(range(x.ndim))
    if len(axes) == 2 and ord not in (None, "fro"):
        if abs(ord) not in (1, np.inf):
            raise unsupported(f"the matrix norm of order {ord!r}")
        summed, compared = axes if abs(ord) == 1 else axes[::-1]
        sums = total(abs(x), summed, keepdims=True)
        return (highest if ord > 0 else lowest)(sums, (summed, compared), keepdims=keepdims)
    return vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord)


@implements("linalg.vector_norm")
def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> TracedArray:
    value = reductions.norm(as_array(x).value, float(ord), _axes(axis), keepdims)
    return TracedArray(value, dtype_from(np.linalg.norm, x))


def _locating(name: str) -> Callable[..., TracedArray]:
    def function(a: Any, axis: Any = None, *, keepdims: bool = False) -> TracedArray:
        axis = None if axis is None else operator.index(axis)
        return TracedArray(reductions.position_of(name, as_array(a).value, axis, keepdims), _INDEX)

    return function


def _scanning(name: str) -> Callable[..., TracedArray]:
    def function(a: Any, axis: Any = None, dtype: Any = None) -> TracedArray:
        a = ravel(a) if axis is None else as_array(a)
        dtype = dtype_from(getattr(np, name), a, dtype=dtype)
        value = reductions.scan(getattr(ops, name), value_of(a, dtype), axis_of(a, axis or 0))
        return TracedArray(value, dtype)

    return function


for _name in ("argmax", "argmin"):
    implements(_name, f".{_name}")(_locating(_name))
for _name in ("cumsum", "cumprod"):
    implements(_name, f".{_name}")(_scanning(_name))
