"""Rewrites reductions that would run on a few cores while the others wait."""

from __future__ import annotations

import functools
from collections.abc import Callable

from pypto.graph import ops
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten_from
from pypto.tiling.blocking.block_sizes import BlockSizes


def split_reductions(graph: Graph, sizes_for: Callable[[Graph], BlockSizes]) -> Graph:
    for rule in (_after_the_rows, _in_parts):
        graph = rewritten_from(graph, functools.partial(rule, sizes_for(graph)))
    return graph


def _after_the_rows(blocking: BlockSizes, original: Value, value: Value) -> Value:
    """A number for each long row is stored by a parallel loop, and reduced afterwards."""
    if isinstance(value.op, ops.Reduction) and blocking.sums_up_rows(original):
        return again(value, [ops.spill(value.inputs[0])])
    return value


def _in_parts(blocking: BlockSizes, original: Value, value: Value) -> Value:
    """Each core reduces a run of a long axis, and the partial results are reduced last."""
    if isinstance(value.op, ops.Reduction) and (count := blocking.splits(original)) > 1:
        parts = ops.partials(value, count)
        parts.name = f"{value.name or value.op.name}_partials"
        total = value.op(parts, value.attrs["axis"])
        # Worked out between two later loops, it would keep them from being spread as one.
        return ops.spill(total) if blocking.is_used_along_its_axis(original) else total
    return value
