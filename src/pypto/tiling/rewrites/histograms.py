"""Many updates that combine into a few places, as a histogram's do.

Only a core or two could own those. So the updates are combined into several copies of the target,
and then the copies are.
"""

from __future__ import annotations

import math

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.blocking.block_sizes import static_shape

LONGEST_ROW, FEWEST_UPDATES = 1 << 14, 256
"""The second is for each core."""
FEW_ROWS, COPIES_OF_A_ROW = 24, 16
_REDUCTIONS = {ops.add: ops.sum, ops.maximum: ops.amax, ops.minimum: ops.amin}


def share_histograms(graph: Graph, cores: int) -> Graph:
    def rule(value: Value) -> Value:
        if not _combines(value):
            return value
        shape, updates = static_shape(value), static_shape(value.inputs[2])
        axis = value.attrs["axis"]
        if updates != ops.replace_axis(shape, axis, count := updates[axis]):
            return value
        if math.prod(shape[axis + 1 :]) > 1:
            is_crowded = shape[axis] <= FEW_ROWS and count >= cores * COPIES_OF_A_ROW
            is_crowded &= value.op is ops.index_update
            return _with_copied_rows(value) if is_crowded else value
        shares = cores // math.prod(shape[:axis])
        is_crowded = shape[axis] <= min(LONGEST_ROW, count) and count >= shares * FEWEST_UPDATES
        return _in_shares(value, shares) if shares >= 4 and is_crowded else value

    return rewritten(graph, rule) if any(map(_combines, graph.values)) else graph


def _combines(value: Value) -> bool:
    return (
        value.op in (ops.scatter, ops.index_update)
        and value.dtype in (F32, I32)
        and value.attrs["combine"] in _REDUCTIONS
        and not scalars.variables_of(*value.shape, *value.inputs[2].shape)
    )


def _in_shares(value: Value, shares: int) -> Value:
    """Along the last axis. Each core takes a run of one row's updates."""
    axis, combine, failure = (value.attrs[name] for name in ("axis", "combine", "failure"))
    length, count = static_shape(value)[axis], static_shape(value.inputs[2])[axis]
    rows, share, reduction = math.prod(value.shape[:axis]), count // shares, _REDUCTIONS[combine]
    index, source = (ops.reshape(x, (math.prod(x.shape) // count, count)) for x in value.inputs[1:])
    index = ops.expand(index, (rows, count))
    places, updates = (
        ops.reshape(ops.narrow(x, 1, 0, shares * share), (rows, shares, share))
        for x in (index, source)
    )
    blank = ops.full((rows, shares, length), reduction.identity(value.dtype), value.dtype)
    copies = ops.spill(ops.scatter(blank, 2, places, updates, combine, failure))
    operands = value.inputs[0], reduction(copies, 1)
    result = combine(*(ops.reshape(x, (rows, length)) for x in operands))
    if rest := count - shares * share:
        places, updates = (ops.narrow(x, 1, count - rest, rest) for x in (index, source))
        result = ops.scatter(result, 1, places, updates, combine, failure)
    return ops.reshape(result, value.shape)


def _with_copied_rows(value: Value) -> Value:
    """The updates take turns among the copies of their row, which different cores own."""
    (target, index, source), axis = value.inputs, value.attrs["axis"]
    before, length, after = value.shape[:axis], value.shape[axis], value.shape[axis + 1 :]
    # An index that is outside stays outside, and cannot overflow.
    index = ops.minimum(ops.maximum(ops.cast(index, I32, saturate=True), -1), length)
    index = index * COPIES_OF_A_ROW + ops.bitwise_and(ops.iota(index.shape[0]), COPIES_OF_A_ROW - 1)
    blank = ops.full((*before, length * COPIES_OF_A_ROW, *after), 0, value.dtype)
    copies = ops.spill(
        ops.index_update(blank, axis, index, source, ops.add, value.attrs["failure"])
    )
    totals = ops.sum(ops.reshape(copies, (*before, length, COPIES_OF_A_ROW, *after)), axis + 1)
    return target + ops.reshape(totals, value.shape)
