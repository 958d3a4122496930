"""Ops that work along axes: reductions, scans and sorting."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import to_scalar
from pypto.tracing.tensors import checks, layout, ordering, pointwise, reductions
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.trace import current_trace


def _axes(x: Value, dim: Any) -> list[int] | None:
    """No axes means all of them, and a tensor of rank 0 has an axis 0."""
    return ([dim] if isinstance(dim, int) else dim or None) if x.rank else None


def _folding(op: ops.Reduction, dtype: DataType | None = None) -> Callable[..., Value]:
    def fold(
        x: Value, result: DataType, dim: Any = None, keepdim: bool = False, dims: Any = None
    ) -> Value:
        axes = _axes(x, dim) if dims is None else dims
        if op in (ops.amax, ops.amin) and dtype is None:
            reductions.require_elements(x, axes)
        return reductions.reduce(op, cast(x, dtype or result), axes, keepdim)

    return fold


rule("sum")(_folding(ops.sum))
rule("prod")(_folding(ops.prod))
rule("amax")(_folding(ops.amax))
rule("amin")(_folding(ops.amin))
rule("any")(_folding(ops.amax, BOOL))
rule("all")(_folding(ops.amin, BOOL))


def _extreme(name: str, op: ops.Reduction) -> None:
    def position(x: Value, dim: int | None, keepdim: bool) -> Value:
        return reductions.position_of(f"arg{name}", x, dim, keepdim)

    def pick(
        x: Value, result: DataType, other: Any = None, dim: Any = None, keepdim: bool = False
    ) -> Value | list[Value]:
        if other:
            return pointwise.apply(op.combine.name, cast(x, result), cast(other, result))
        reductions.require_elements(x, _axes(x, dim))
        best = reductions.reduce(op, x, _axes(x, dim), keepdim)
        return best if dim is None else [best, position(x, dim, keepdim)]

    rule(f"arg{name}")(position)
    rule(name)(pick)


_extreme("max", ops.amax)
_extreme("min", ops.amin)


@rule("mean")
def mean(x: Value, dim: Any = None, keepdim: bool = False) -> Value:
    return reductions.mean(pointwise.cast(x, DataType.DT_FP32), _axes(x, dim), keepdim)


def _spread(is_root: bool, with_mean: bool) -> Callable[..., list[Value]]:
    def compute(arguments: Arguments, dim: Any = None, keepdim: bool = False) -> list[Value]:
        x, correction = next(iter(arguments.values())), arguments.get("correction")
        correction = int(arguments.get("unbiased", True)) if correction is None else correction
        axes = arguments.get("dims", _axes(x, dim))
        # Torch works in float64 here.
        spread = reductions.deviation if is_root else reductions.variance
        return [spread(x, axes, keepdim, correction), *[mean(x, axes, keepdim)] * with_mean]

    return compute


rule("var")(_spread(False, False))
rule("std")(_spread(True, False))
rule("var_mean")(_spread(False, True))
rule("std_mean")(_spread(True, True))


@rule("linalg_vector_norm", "norm")
def norm(x: Value, ord: Any = None, p: Any = None, dim: Any = None, keepdim: bool = False) -> Value:
    order = next((order for order in (ord, p) if order is not None), 2)
    if float(order) < 0 or float(order) == math.inf:
        reductions.require_elements(x, _axes(x, dim))
    axes = layout.normalise_axes(_axes(x, dim), x.rank)
    result = reductions.norm(x, float(order), axes, keepdim)
    is_single = scalars.equal(scalars.product(x.shape[axis] for axis in axes), 1)
    if is_single == 0 or abs(float(order)) in (0, 1, math.inf):
        return result
    # Torch spares a single element the powers, which could overflow.
    return ops.at_size(is_single, reductions.norm(x, 1, axes, keepdim), result)


@rule("softmax", "_softmax", "special_softmax")
def softmax(x: Value, dim: int, result: DataType) -> Value:
    return reductions.softmax(cast(x, result), dim)


@rule("_safe_softmax")
def safe_softmax(x: Value, dim: int) -> Value:
    return reductions.safe_softmax(x, dim)


@rule("log_softmax", "_log_softmax", "special_log_softmax")
def log_softmax(x: Value, dim: int, result: DataType) -> Value:
    return reductions.log_softmax(cast(x, result), dim)


@rule("logsumexp")
def log_sum_exp(x: Value, dim: Any, keepdim: bool) -> Value:
    return reductions.log_sum_exp(x, _axes(x, dim), keepdim)


@rule("cumsum")
def cumsum(x: Value, dim: int, result: DataType) -> Value:
    return reductions.scan(ops.cumsum, cast(x, result), dim)


@rule("cumprod")
def cumprod(x: Value, dim: int, result: DataType) -> Value:
    return reductions.scan(ops.cumprod, cast(x, result), dim)


@rule("cummax")
def cummax(x: Value, dim: int) -> list[Value]:
    return list(ordering.running_extreme(x, layout.normalise_axis(dim, x.rank), ops.cummax))


@rule("cummin")
def cummin(x: Value, dim: int) -> list[Value]:
    return list(ordering.running_extreme(x, layout.normalise_axis(dim, x.rank), ops.cummin))


@rule("kthvalue")
def kthvalue(x: Value, k: Any, dim: int, keepdim: bool) -> list[Value]:
    axis = layout.normalise_axis(dim, x.rank)
    shape = layout.replaced(x.shape, axis, *[1] * keepdim)
    return [layout.reshape(part, shape) for part in ordering.ranked(x, axis, to_scalar(k - 1))]


@rule("median")
def median(x: Value, dim: int | None = None, keepdim: bool = False) -> Value | list[Value]:
    """The lower of two middle elements, or the first NaN."""
    value, axis = (layout.reshape(x, [-1]), 0) if dim is None else (x, dim % max(x.rank, 1))
    middle, place = ordering.ranked(value, axis, scalars.divide(value.shape[axis] - 1, 2))
    if value.dtype.is_float:
        peak = ops.amax(value, axis)
        has_nan = ops.ne(peak, peak)
        middle = ops.where(has_nan, peak, middle)
        place = ops.where(has_nan, ops.argmax(value, axis), place)
    if dim is None:
        return layout.reshape(middle, [])
    shape = layout.replaced(x.shape, axis, *[1] * keepdim)
    return [layout.reshape(part, shape) for part in (middle, place)]


@rule("isin", applies=lambda given: all(isinstance(x, Value) for x in list(given.values())[:2]))
def isin(x: Value, test_elements: Value, invert: bool, promoted: DataType) -> Value:
    found = ordering.is_among(cast(x, promoted), cast(test_elements, promoted))
    return ops.logical_not(found) if invert else found


@rule("bucketize")
def bucketize(x: Any, boundaries: Value, right: bool, promoted: DataType) -> Value:
    return ordering.count_below(cast(boundaries, promoted), number(x, promoted), right)


@rule("histc")
def histogram(x: Value, bins: Any, min: Any, max: Any) -> Value:
    """Equal ends stand for those of the data."""
    x = cast(layout.reshape(x, [-1]), F32)
    low, high = number(min, F32), number(max, F32)
    if min == max:
        if x.shape != (0,):
            low, high = (reductions.reduce(op, x, None, False) for op in (ops.amin, ops.amax))
            checks.require(ops.lt(ops.abs(low) * 0 + high * 0, 1), "histc's range is not finite")
        margin = cast(ops.eq(low, high), F32)
        low, high = low - margin, high + margin
    bins, is_inside = int(bins), ops.logical_and(ops.ge(x, low), ops.le(x, high))
    places = ops.where(is_inside, ops.minimum((x - low) * bins / (high - low), bins - 1), -1)
    hits = ops.eq(layout.unsqueeze(ops.iota(bins), -1), cast(places, I32))
    return reductions.reduce(ops.sum, cast(hits, I32), [1], False)


@rule("cdist")
def distances(x1: Value, x2: Value, p: Any) -> Value:
    differences = layout.unsqueeze(x1, -2) - layout.unsqueeze(x2, -3)
    return reductions.norm(differences, float(p), [-1], False)


@rule("sort")
def sort(x: Value, dim: int, descending: bool) -> list[Value]:
    return list(ops.sort(x, dim, descending))


@rule("argsort")
def argsort(x: Value, dim: int, descending: bool) -> Value:
    return ops.argsort(x, dim, descending)


@rule("topk")
def topk(x: Value, k: Any, dim: int, largest: bool) -> list[Value]:
    extent = x.shape[layout.normalise_axis(dim, x.rank)]
    current_trace().decide(scalars.greater_equal(extent, to_scalar(k)), True)
    return list(ops.topk(x, to_scalar(k), dim, largest))
