"""Other ways to sort and to reorder, for shapes that suit working on one row at a time badly."""

from __future__ import annotations

import math

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.planning.routine_tiles import SORT_CHUNK
from pypto.tiling.schedule import Schedule

SHORT_AXIS, MANY_COLUMNS = 32, 64
FEW_ROWS, FEWEST_CHUNKS = 16, 4


def reshape_sorts(graph: Graph, schedule: Schedule) -> Graph:
    def rule(value: Value) -> Value:
        if value.op not in (ops.argsort, ops.gather):
            return value
        operand, axis = value.inputs[0], value.attrs["axis"]
        extent, count = operand.shape[axis], value.shape[axis]
        if not (isinstance(extent, int) and isinstance(count, int)) or operand.dtype is BOOL:
            return value
        columns = schedule.typical(scalars.product(value.shape[axis + 1 :]))
        rows = schedule.typical(scalars.product(value.shape[:axis]))
        if max(extent, count) <= SHORT_AXIS and columns >= MANY_COLUMNS:
            if value.op is ops.argsort:
                return _by_counting(value)
            is_aligned = operand.shape == ops.replace_axis(value.shape, axis, extent)
            return _by_selecting(value) if is_aligned and value.dtype.size <= 4 else value
        is_lonely = rows * columns <= FEW_ROWS and extent >= FEWEST_CHUNKS * SORT_CHUNK
        if value.op is ops.argsort and is_lonely and count * FEWEST_CHUNKS <= SORT_CHUNK:
            return _by_chunks(operand, axis, value.attrs["descending"], count)
        return value

    return rewritten(graph, rule)


def _ranks(keys: Value, axis: int, descending: bool) -> Value:
    """An element's place is the number of those that come before it. This takes quadratic time."""
    places = ops.cast(ops.positions(keys, axis), F32)
    if keys.dtype.is_float:
        # NaN is the largest key: it passes for infinity, and then comes first or last among those.
        keys = ops.cast(keys, F32)
        is_nan = ops.isnan(keys)
        step = ops.full((), keys.shape[axis] * (-1 if descending else 1), F32)
        places = ops.where(is_nan, places + step, places)
        keys = ops.where(is_nan, math.inf, keys)
    keys = ops.cast(keys, I32) if keys.dtype is BOOL else keys
    mine, other = ops.unsqueeze(keys, axis + 1), ops.unsqueeze(keys, axis)
    places = _with_rank(places, keys.rank)
    is_earlier = ops.lt(ops.unsqueeze(places, axis), ops.unsqueeze(places, axis + 1))
    beats = ops.gt(other, mine) if descending else ops.lt(other, mine)
    comes_before = ops.where(ops.eq(other, mine), *(ops.cast(x, F32) for x in (is_earlier, beats)))
    return ops.squeeze(ops.sum(comes_before, axis + 1), axis + 1)


def _with_rank(value: Value, rank: int) -> Value:
    return ops.reshape(value, ops.at_rank(value.shape, rank))


def _picked(values: Value, labels: Value, wanted: Value, axis: int) -> Value:
    """For each of `wanted` along `axis`, the one of `values` that has it as its label."""
    values, labels = (ops.unsqueeze(_with_rank(x, wanted.rank), axis) for x in (values, labels))
    is_wanted = ops.eq(labels, ops.unsqueeze(wanted, axis + 1))
    candidates = ops.where(is_wanted, values, ops.amax.identity(values.dtype))
    return ops.squeeze(ops.amax(candidates, axis + 1), axis + 1)


def _by_counting(order: Value) -> Value:
    """Sorts all the columns at once, as they lie."""
    (keys,), axis = order.inputs, order.attrs["axis"]
    places, wanted = (ops.cast(ops.positions(x, axis), F32) for x in (keys, order))
    found = ops.spill(_ranks(keys, axis, order.attrs["descending"]))
    return ops.cast(_picked(places, found, _with_rank(wanted, order.rank), axis), I32)


def _by_selecting(gathered: Value) -> Value:
    (table, index), axis = gathered.inputs, gathered.attrs["axis"]
    wide = table if table.dtype.is_integer and table.dtype.size == 4 else ops.cast(table, F32)
    places = ops.cast(ops.positions(table, axis), F32)
    return ops.cast(_picked(wide, places, ops.cast(index, F32), axis), gathered.dtype)


def _by_chunks(keys: Value, axis: int, descending: bool, count: int) -> Value:
    """The cores find the top of a chunk each, and then the top of those is found."""
    lead, extent, trail = keys.shape[:axis], keys.shape[axis], keys.shape[axis + 1 :]
    chunks = scalars.ceil_divide(extent, SORT_CHUNK)
    largest = math.nan if keys.dtype.is_float else keys.dtype.highest
    loser = ops.amax.identity(keys.dtype) if descending else largest
    if missing := chunks * SORT_CHUNK - extent:
        keys = ops.concat([keys, ops.full((*lead, missing, *trail), loser, keys.dtype)], axis)
    keys = ops.reshape(keys, (*lead, chunks, SORT_CHUNK, *trail))
    best, places = ops.topk(keys, count, axis + 1, descending)
    places = places + ops.positions(keys, axis) * SORT_CHUNK
    best, places = (ops.reshape(x, (*lead, chunks * count, *trail)) for x in (best, places))
    return ops.gather(places, axis, ops.argsort(best, axis, descending, count))
