"""Picks the sizes that get a plan of their own, in which one block holds a whole dynamic axis."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.blocking.axes import find_axes
from pypto.tiling.blocking.block_sizes import power_above
from pypto.tiling.blocking.regions import Nest
from pypto.tiling.rewrites.dynamic_axes import whole_extents
from pypto.tiling.schedule import Schedule

SHORTEST_ROW, LONGEST_ROW = 64, 32768
"""A longer row of float32 does not fit the unified buffer."""
TIER_RATIO = 16
"""A row this much shorter than its block leaves the tiles nearly empty."""
MOST_LISTED_PLANS = 4
"""Each plan adds to the generated code and to its compile time."""
FEW_ROWS = 16
"""One fractal."""
LONGEST_CHUNK = 128
LONGEST_INDEXED_ROW = 4096
"""Beyond it, a sort or a lookup takes one row at a time anyway."""


def short_extents(schedule: Schedule, graph: Graph) -> dict[Scalar, int]:
    """The block for each extent that changes from trip to trip but stays short, as a chunk does."""
    extents = dict.fromkeys(extent for value in graph.values for extent in value.shape)
    varying = (x for x in extents if not scalars.variables_of(x) <= {*graph.extents})
    blocks = {extent: power_above(max(schedule.typical(extent), FEW_ROWS)) for extent in varying}
    return {x: n for x, n in blocks.items() if n <= LONGEST_CHUNK and scalars.at_least(n, x)}


def resident_plans(schedule: Schedule, graph: Graph, streamed: Nest) -> list[dict[Scalar, int]]:
    """For each plan, shortest first, the block that holds each extent.

    A plan is worth its code where `streamed` goes over a row more than once, or works on short
    rows in memory.
    """
    revisited, axes = _revisited(streamed), find_axes(graph, through_slices=False)
    tiers: dict[Scalar, list[int]] = {}
    for value in graph.values:
        if value.op in (ops.argsort, ops.gather, ops.scatter):
            for extent in whole_extents(value):
                length = _whole_blocks(schedule.typical(extent))
                if not isinstance(extent, int) and length <= LONGEST_INDEXED_ROW:
                    tiers[extent] = tiers.get(extent) or [length]
        if not isinstance(value.op, ops.Reduction):
            continue
        operand, axis = value.inputs[0], value.attrs["axis"]
        extent = operand.shape[axis]
        if (
            not isinstance(extent, int)
            and extent in revisited
            and axis == ops.wide_axes(operand.shape)[-1]
        ):
            lengths = [] if axes[operand, axis].is_matrix else _lengths(extent, schedule)
            tiers[extent] = lengths or tiers.get(extent, [])
    tiers = {extent: lengths for extent, lengths in tiers.items() if lengths}
    for value in graph.values:
        traits = (axes[value, at] for at, extent in enumerate(value.shape) if extent in tiers)
        if sum(axis.is_folded or axis.is_indivisible for axis in traits) > 1:
            return []  # such a block would be a whole matrix of the longest rows
    if len(tiers) != 1:
        return (
            [{extent: lengths[len(lengths) // 2] for extent, lengths in tiers.items()}]
            if tiers
            else []
        )
    return [{extent: length} for extent, lengths in tiers.items() for length in lengths]


def few_row_plans(schedule: Schedule, graph: Graph, streamed: Nest) -> list[dict[Scalar, int]]:
    """For a listed case whose matrices have only a few rows, as in decoding.

    A loop over those would be one trip on one group of cores. Without it, all share each matmul.
    """
    axes = find_axes(graph, through_slices=False)
    rows = {value.shape[-2] for value in graph.values if value.op is ops.matmul}
    if any(traits.is_folded for (x, at), traits in axes.items() if x.shape[at] in rows):
        return []
    outermost = {loop.extent for loop in streamed.loops.values()}
    return [
        {extent: FEW_ROWS}
        for extent in (x for x in graph.extents if x in rows & outermost)
        if any(case.get(extent.name, FEW_ROWS + 1) <= FEW_ROWS for case in schedule.listed_cases)
    ]


def _revisited(root: Nest) -> set[Scalar]:
    found, pending = set(), [root]
    while pending:
        loops = list(pending.pop().loops.values())
        pending += loops
        for loop in loops:
            if loop.carried and any(x.extent == loop.extent and x.time < loop.time for x in loops):
                found.add(loop.extent)
    return found


def _lengths(extent: Scalar, schedule: Schedule) -> list[int]:
    """The pinned block, or the listed lengths and one more each way within the axis's range."""
    name = extent.name if isinstance(extent, Var) else ""
    for tiling in schedule.modules:
        if block := tiling.blocks.get(name):
            return [block] if SHORTEST_ROW <= block <= LONGEST_ROW else []
    listed = [_whole_blocks(schedule.typical(extent))]
    sizes = (case[name] for case in schedule.listed_cases if name in case)
    for length in sorted(map(_whole_blocks, sizes), reverse=True):
        if 2 * length <= listed[0] and len(listed) < MOST_LISTED_PLANS:
            listed.insert(0, length)
    low, high = schedule.axis_ranges.get(name, (listed[0], listed[-1]))
    shorter, longer = power_above(listed[0]) // TIER_RATIO, min(power_above(high), LONGEST_ROW)
    lengths = [shorter] * (max(low, SHORTEST_ROW) <= shorter) + [n for n in listed if low <= n]
    return lengths + [longer] * (low <= longer > listed[-1])


def _whole_blocks(length: int) -> int:
    return min(-(-max(length, 1) // SHORTEST_ROW) * SHORTEST_ROW, LONGEST_ROW)
