"""Scans of a few long rows. The cores scan a chunk each, and then bring in those before it."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.schedule import Schedule

CHUNK = 2048
FEW_ROWS, FEWEST_CHUNKS = 12, 12


def split_long_scans(graph: Graph, schedule: Schedule) -> Graph:
    def rule(value: Value) -> Value:
        # The product of one chunk could overflow where no running product does.
        if value.op not in (ops.cumsum, ops.cummax, ops.cummin) or value.dtype not in (F32, I32):
            return value
        *outer, extent = value.shape
        is_long = isinstance(extent, int) and extent >= FEWEST_CHUNKS * CHUNK
        is_lonely = is_long and schedule.typical(scalars.product(outer)) <= FEW_ROWS
        return _by_chunks(value) if is_lonely and value.attrs["axis"] == len(outer) else value

    return rewritten(graph, rule)


def _by_chunks(value: Value) -> Value:
    (operand,), scan, (*outer, extent) = value.inputs, value.op, value.shape
    assert isinstance(scan, ops.Scan)
    chunks = scalars.ceil_divide(extent, CHUNK)

    def neutral(count: scalars.Scalar) -> Value:
        return ops.full((*outer, count), scan.reduction.identity(value.dtype), value.dtype)

    if missing := chunks * CHUNK - extent:
        operand = ops.concat([operand, neutral(missing)], -1)
    within = ops.spill(scan(ops.reshape(operand, (*outer, chunks, CHUNK)), -1))
    totals = ops.reshape(ops.narrow(within, value.rank, CHUNK - 1, 1), (*outer, chunks))
    earlier = ops.concat([neutral(1), ops.narrow(totals, len(outer), 0, chunks - 1)], -1)
    before = ops.reshape(ops.spill(scan(earlier, -1)), (*outer, chunks, 1))
    whole = ops.reshape(scan.reduction.combine(within, before), operand.shape)
    return ops.narrow(whole, len(outer), 0, extent)
