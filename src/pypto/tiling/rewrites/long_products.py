"""Products along an axis that is cut into blocks."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.tiling.upstream import LARGEST_BLOCK, MAX_RANK


def products_in_range(graph: Graph) -> Graph:
    """One block's product may overflow where the row's does not, so the exponents go apart."""

    def rule(value: Value) -> Value:
        if value.op not in (ops.prod, ops.cumprod) or not value.dtype.is_float:
            return value
        assert isinstance(value.op, ops.Reduction | ops.Scan)
        return value if _is_in_one_block(value) else ops.by_significands(value, value.op)

    return rewritten(graph, rule)


def _is_in_one_block(value: Value) -> bool:
    shape = value.inputs[0].shape
    extent = shape[value.attrs["axis"]]
    if not isinstance(extent, int) or value.op is ops.cumprod:
        return isinstance(extent, int)
    fits = extent <= ops.SHORT_PRODUCT or scalars.at_least(LARGEST_BLOCK, scalars.product(shape))
    return fits and len(ops.wide_axes(shape)) <= MAX_RANK
