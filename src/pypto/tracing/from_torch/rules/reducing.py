"""Ops that work along axes: reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.tensors import (
    creation,
    indexing,
    layout,
    lookup,
    ordering,
    pointwise,
    reductions,
)
from pypto.tracing.tensors.pointwise import cast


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

    rule(f"arg{name}", along_axis=True)(position)
    rule(name, along_axis=True)(pick)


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


@rule("softmax", "_softmax", "special_softmax", along_axis=True)
def softmax(x: Value, dim: int, result: DataType) -> Value:
    return reductions.softmax(cast(x, result), dim)


@rule("_safe_softmax", along_axis=True)
def safe_softmax(x: Value, dim: int) -> Value:
    return reductions.safe_softmax(x, dim)


@rule("log_softmax", "_log_softmax", "special_log_softmax", along_axis=True)
def log_softmax(x: Value, dim: int, result: DataType) -> Value:
    return reductions.log_softmax(cast(x, result), dim)


@rule("logsumexp")
def log_sum_exp(x: Value, dim: Any, keepdim: bool) -> Value:
    return reductions.log_sum_exp(x, _axes(x, dim), keepdim)


@rule("cumsum", along_axis=True)
def cumsum(x: Value, dim: int, result: DataType) -> Value:
    return reductions.scan(ops.cumsum, cast(x, result), dim)


@rule("cumprod", along_axis=True)
def cumprod(x: Value, dim: int, result: DataType) -> Value:
    return reductions.scan(ops.cumprod, cast(x, result), dim)


@rule("cummax", along_axis=True)
def cummax(x: Value, dim: int) -> list[Value]:
    return list(ordering.running_extreme(x, layout.normalise_axis(dim, x.rank), ops.cummax))


@rule("cummin", along_axis=True)
def cummin(x: Value, dim: int) -> list[Value]:
    return list(ordering.running_extreme(x, layout.normalise_axis(dim, x.rank), ops.cummin))


@rule("logcumsumexp", "_logcumsumexp", along_axis=True)
def log_cumsum_exp(x: Value, dim: int) -> Value:
    """By doubling. A shift by one maximum would lose the early sums of a rising row."""
    axis, total, gap = layout.normalise_axis(dim, x.rank), cast(x, F32), 1
    extent = layout.static(x.shape[axis], "logcumsumexp")
    while gap < extent:
        earlier, later = (layout.narrow(total, axis, at, extent - gap) for at in (0, gap))
        total, gap = (
            indexing.splice(total, axis, gap, pointwise.log_add_exp(earlier, later)),
            2 * gap,
        )
    return total


@rule("cdist", "_cdist_forward")
def distances(x1: Value, x2: Value, p: Any) -> Value:
    differences = layout.unsqueeze(cast(x1, F32), -2) - layout.unsqueeze(cast(x2, F32), -3)
    if float(p) == 0:  # unlike a norm's count, this one keeps NaN
        differences, p = ops.minimum(ops.ceil(ops.abs(differences)), 1), 1
    return reductions.norm(differences, float(p), [-1], False)


@rule("_pdist_forward")
def distances_within(x: Value, p: Any) -> Value:
    count = layout.static(x.shape[0], "pdist")
    above = creation.table(np.flatnonzero(~np.tri(count, dtype=bool)), I32)
    return lookup.take(layout.reshape(distances(x, x, p), [count * count]), 0, above)
