"""Scans of a few long lines. The cores scan a chunk each, and then bring in those before it."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32, I64
from pypto.graph.ir import Graph, Shape, Value
from pypto.graph.rewriter import rewritten
from pypto.graph.scalars import Scalar
from pypto.tiling.rewrites.simplify import HALF_FLOATS
from pypto.tiling.schedule import Schedule

CHUNK = 2048
ROWS_IN_A_CHUNK, COLUMNS = 128, 1024
"""Of a scan down the columns, and how many of those one core takes."""
FEW_ROWS, FEWEST_CHUNKS = 12, 12
_DTYPES = (F32, I32, I64, *HALF_FLOATS)


def split_long_scans(graph: Graph, schedule: Schedule) -> Graph:
    def rule(value: Value) -> Value:
        # The product of one chunk could overflow where no running product does.
        if value.op not in (ops.cumsum, ops.cummax, ops.cummin) or value.dtype not in _DTYPES:
            return value
        axis = value.attrs["axis"]
        extent, inner = value.shape[axis], scalars.product(value.shape[axis + 1 :])
        if not (isinstance(extent, int) and isinstance(inner, int)):
            return value
        chunk = CHUNK if inner == 1 else ROWS_IN_A_CHUNK
        tasks = schedule.typical(scalars.product(value.shape[:axis])) * -(-inner // COLUMNS)
        is_lonely = extent >= FEWEST_CHUNKS * chunk and tasks <= FEW_ROWS
        if not is_lonely:
            return value
        wide = ops.cast(value.inputs[0], F32) if value.dtype in HALF_FLOATS else value.inputs[0]
        return ops.cast(_by_chunks(value.op, wide, axis, chunk), value.dtype)

    return rewritten(graph, rule)


def _by_chunks(scan: ops.Op, value: Value, axis: int, chunk: int) -> Value:
    assert isinstance(scan, ops.Scan)
    extent = value.shape[axis]
    chunks = scalars.ceil_divide(extent, chunk)

    def shape(*extents: Scalar) -> Shape:
        return (*value.shape[:axis], *extents, *value.shape[axis + 1 :])

    def neutral(count: Scalar) -> Value:
        return ops.full(shape(count), scan.reduction.identity(value.dtype), value.dtype)

    missing = chunks * chunk - extent
    operand = ops.concat([value, neutral(missing)], axis) if missing else value
    within = ops.spill(scan(ops.reshape(operand, shape(chunks, chunk)), axis + 1))
    totals = ops.reshape(ops.narrow(within, axis + 1, chunk - 1, 1), shape(chunks))
    earlier = ops.concat([neutral(1), ops.narrow(totals, axis, 0, chunks - 1)], axis)
    before = ops.reshape(ops.spill(scan(earlier, axis)), shape(chunks, 1))
    whole = ops.reshape(scan.reduction.combine(within, before), operand.shape)
    return ops.narrow(whole, axis, 0, extent)
