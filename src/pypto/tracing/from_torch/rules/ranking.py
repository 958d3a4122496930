"""Ops that sort, search or count."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F16, F32, I32, I64, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import to_scalar
from pypto.tracing.tensors import checks, layout, lookup, ordering, reductions
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.trace import current_trace


@rule("sort", along_axis=True)
def sort(x: Value, dim: int, descending: bool) -> list[Value]:
    return list(ops.sort(x, dim, descending))


@rule("argsort", along_axis=True)
def argsort(x: Value, dim: int, descending: bool) -> Value:
    return ops.argsort(x, dim, descending)


@rule("topk", along_axis=True)
def topk(x: Value, k: Any, dim: int, largest: bool) -> list[Value]:
    extent = x.shape[layout.normalise_axis(dim, x.rank)]
    current_trace().decide(scalars.greater_equal(extent, to_scalar(k)), True)
    return list(ops.topk(x, to_scalar(k), dim, largest))


def _reduced(parts: tuple[Value, Value], axis: int, keepdim: bool) -> list[Value]:
    return [layout.reshape(x, layout.replaced(x.shape, axis, *[1] * keepdim)) for x in parts]


@rule("kthvalue", along_axis=True)
def kthvalue(x: Value, k: Any, dim: int, keepdim: bool) -> list[Value]:
    axis = layout.normalise_axis(dim, x.rank)
    return _reduced(ordering.ranked(x, axis, to_scalar(k - 1)), axis, keepdim)


def _lower_median(x: Value, axis: int) -> tuple[Value, Value]:
    """Or the first NaN."""
    middle, place = ordering.ranked(x, axis, scalars.divide(x.shape[axis] - 1, 2))
    if not x.dtype.is_float:
        return middle, place
    peak = ops.amax(x, axis)
    has_nan = ops.ne(peak, peak)
    return ops.where(has_nan, peak, middle), ops.where(has_nan, ops.argmax(x, axis), place)


def _median_of_numbers(x: Value, axis: int) -> tuple[Value, Value]:
    count = ops.sum(cast(ops.eq(x, x), I32), axis)
    rank = ops.where(
        ops.eq(count, 0), ops.full((), x.shape[axis] - 1, I32), ops.floor_div(count - 1, 2)
    )
    values, places = ops.sort(x, axis)
    return ops.gather(values, axis, rank), ops.gather(places, axis, rank)


def _most_frequent(x: Value, axis: int) -> tuple[Value, Value]:
    """The smallest such value, and its last position."""
    values, places = ops.sort(cast(x, F16) if x.dtype is BOOL else x, axis)
    steps = layout.along(ops.iota(x.shape[axis]), axis, x.rank)
    starts = ops.where(ops.ne(values, layout.roll(values, axis, 1)), steps, 0)
    rank = ops.argmax(steps - ops.cummax(starts, axis), axis)
    return ops.gather(values, axis, rank), ops.gather(places, axis, rank)


def _picking(name: str, pick: Callable[[Value, int], tuple[Value, Value]]) -> None:
    def picked(x: Value, dim: int | None = None, keepdim: bool = False) -> Value | list[Value]:
        if dim is not None:
            axis = layout.normalise_axis(dim, x.rank)
            return _reduced(pick(x, axis), axis, keepdim)
        if 0 in x.shape and x.dtype.is_float:
            return ops.full((), math.nan, x.dtype)
        reductions.require_elements(x, None)
        return pick(layout.reshape(x, [-1]), 0)[0]

    rule(name, along_axis=True)(picked)


_picking("median", _lower_median)
_picking("nanmedian", _median_of_numbers)
_picking("mode", _most_frequent)


@rule("isin", applies=lambda given: all(isinstance(x, Value) for x in list(given.values())[:2]))
def isin(x: Value, test_elements: Value, invert: bool, promoted: DataType) -> Value:
    found = ordering.is_among(cast(x, promoted), cast(test_elements, promoted))
    return ops.logical_not(found) if invert else found


@rule("bucketize")
def bucketize(x: Any, boundaries: Value, right: bool, promoted: DataType) -> Value:
    return ordering.count_below(cast(boundaries, promoted), number(x, promoted), right)


@rule("searchsorted")
def searchsorted(
    arguments: Arguments, right: bool, side: str | None, sorter: Value | None, promoted: DataType
) -> Value:
    edges, last = (
        cast(arguments["sorted_sequence"], promoted),
        arguments["sorted_sequence"].rank - 1,
    )
    if sorter:
        edges = lookup.take_along(edges, last, lookup.checked(sorter, edges.shape[-1]))
    edges = layout.unsqueeze(edges, -2) if last else edges
    return ordering.count_below(
        edges, number(arguments["self"], promoted), right or side == "right"
    )


@rule("nonzero_static")
def nonzero_static(x: Value, size: Any, fill_value: int) -> Value:
    count, flat = to_scalar(size), layout.reshape(cast(x, BOOL), [scalars.product(x.shape)])
    if not x.rank or 0 in x.shape:
        return ops.full((count, x.rank), fill_value, I64)
    rest = ordering.count_below(ops.cumsum(cast(flat, I32), 0), ops.iota(count), inclusive=True)
    is_found, columns = ops.lt(rest, ops.full((), flat.shape[0], I32)), []
    for extent in (ops.full((), extent, I32) for extent in reversed(x.shape)):
        columns.append(ops.where(is_found, cast(ops.remainder(rest, extent), I64), fill_value))
        rest = ops.floor_div(rest, extent)
    return layout.stack(columns[::-1], 1)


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
