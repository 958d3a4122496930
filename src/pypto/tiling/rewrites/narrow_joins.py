"""Joins many short rows by way of their transposes.

Pieces of such rows share blocks, and a store waits for each one. Transposed, they are long runs.
"""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.upstream import TILE_ALIGNMENT

WIDEST, FEWEST_ROWS = 48, 1 << 14


def join_by_transposing(graph: Graph) -> Graph:
    slides = any(x.op is ops.slide for x in graph.values)

    def is_narrow(value: Value) -> bool:
        if value.op is not ops.concat or value.attrs["axis"] != value.rank - 1:
            return False
        widths, rows = [x.shape[-1] for x in value.inputs], scalars.product(value.shape[:-1])
        return (
            scalars.at_least(WIDEST, value.shape[-1])
            and not scalars.variables_of(rows, *widths)  # or the workspace would grow with them
            and scalars.at_least(rows, FEWEST_ROWS)
            and any(scalars.modulo(n * value.dtype.size, TILE_ALIGNMENT) for n in widths)
            # Single columns are interleaved on chip. A window's padding is stored with its rows.
            and set(widths) != {1}
            and not (slides and any(x.op is ops.full for x in value.inputs))
        )

    def rule(value: Value) -> Value:
        if not is_narrow(value):
            return value
        rows = scalars.product(value.shape[:-1])
        columns = (ops.transpose(ops.reshape(x, (rows, x.shape[-1])), 0, 1) for x in value.inputs)
        return ops.reshape(ops.transpose(ops.spill(ops.concat([*columns], 0)), 0, 1), value.shape)

    return rewritten(graph, rule) if any(map(is_narrow, graph.values)) else graph
