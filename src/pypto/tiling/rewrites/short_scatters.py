"""A few updates to each of many short columns are made by masks, for all the columns at once."""

from __future__ import annotations

from typing import cast

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BF16, F16, F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.rewrites.sorting import MANY_COLUMNS, SHORT_AXIS
from pypto.tiling.schedule import Schedule

FEW_UPDATES = 16


def mask_short_scatters(graph: Graph, schedule: Schedule) -> Graph:
    def rule(value: Value) -> Value:
        is_short = value.op is ops.scatter and _has_few_updates(value, schedule)
        return _by_masks(value) if is_short else value

    return rewritten(graph, rule) if any(x.op is ops.scatter for x in graph.values) else graph


def _has_few_updates(scatter: Value, schedule: Schedule) -> bool:
    """Whether each of many columns is short, and takes only a few."""
    (target, index, _), axis = scatter.inputs, scatter.attrs["axis"]
    extent, count = target.shape[axis], index.shape[axis]
    is_short = (
        isinstance(extent, int) and extent <= SHORT_AXIS and count in range(1, FEW_UPDATES + 1)
    )
    is_wide = schedule.typical(scalars.product(target.shape[axis + 1 :])) >= MANY_COLUMNS
    is_aligned = index.shape == ops.replace_axis(target.shape, axis, count)
    return is_short and is_wide and is_aligned and target.dtype in (F16, BF16, F32, I32)


def _by_masks(scatter: Value) -> Value:
    """One update of every column at a time, in their order."""
    (result, index, source), axis = scatter.inputs, scatter.attrs["axis"]
    places, combine = ops.cast(ops.positions(result, axis), F32), scatter.attrs["combine"]
    for at in range(cast(int, index.shape[axis])):
        wanted, update = (ops.narrow(x, axis, at, 1) for x in (index, source))
        is_hit = ops.eq(places, ops.cast(ops.cast(wanted, I32, saturate=True), F32))
        result = ops.where(is_hit, combine(result, update) if combine else update, result)
    return result
