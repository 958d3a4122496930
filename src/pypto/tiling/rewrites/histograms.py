"""Many updates that combine into a short row, as a histogram's do.

Only a core or two could own parts of it. So each core combines a share of the updates into a row
of its own, and then the rows are combined.
"""

from __future__ import annotations

from pypto.graph import ops
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten

LONGEST_ROW, FEWEST_UPDATES = 1 << 14, 256
"""The second is for each core."""
_REDUCTIONS = {ops.add: ops.sum, ops.maximum: ops.amax, ops.minimum: ops.amin}


def share_histograms(graph: Graph, cores: int) -> Graph:
    def rule(value: Value) -> Value:
        return _shared(value, cores) if _is_histogram(value, cores) else value

    return rewritten(graph, rule) if any(_is_histogram(x, cores) for x in graph.values) else graph


def _is_histogram(value: Value, cores: int) -> bool:
    if value.op not in (ops.scatter, ops.index_update) or value.dtype not in (F32, I32):
        return False
    axis = value.attrs["axis"]
    length, count = value.shape[axis], value.inputs[2].shape[axis]
    return (
        value.attrs["combine"] in _REDUCTIONS
        and ops.wide_axes(value.shape) == ops.wide_axes(value.inputs[2].shape) == [axis]
        and isinstance(length, int)
        and isinstance(count, int)
        and length <= min(LONGEST_ROW, count)
        and count >= cores * FEWEST_UPDATES
    )


def _shared(value: Value, cores: int) -> Value:
    axis, combine, failure = (value.attrs[name] for name in ("axis", "combine", "failure"))
    length, count = value.shape[axis], value.inputs[2].shape[axis]
    target = ops.reshape(value.inputs[0], (1, length))
    index, source = (ops.reshape(x, (1, count)) for x in value.inputs[1:])
    share, reduction = count // cores, _REDUCTIONS[combine]
    places, updates = (
        ops.reshape(ops.narrow(x, 1, 0, cores * share), (cores, share)) for x in (index, source)
    )
    blank = ops.full((cores, length), reduction.identity(value.dtype), value.dtype)
    rows = ops.scatter(blank, 1, places, updates, combine, failure)
    result = combine(target, reduction(ops.spill(rows), 0))
    if rest := count - cores * share:
        places, updates = (ops.narrow(x, 1, count - rest, rest) for x in (index, source))
        result = ops.scatter(result, 1, places, updates, combine, failure)
    return ops.reshape(result, value.shape)
