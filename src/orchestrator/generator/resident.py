"""Picks the row lengths that get a plan of their own, in which one block holds a whole row."""

from __future__ import annotations

from orchestrator.generator.axes import find_axes
from orchestrator.generator.blocks import power_above, typical
from orchestrator.generator.dataflow import Dataflow
from orchestrator.generator.regions import Scope, wide_axes
from orchestrator.phase import Phase
from pypto.graph import ops
from pypto.graph.scalars import Scalar, Var

SHORTEST_ROW, LONGEST_ROW = 64, 32768
"""A longer row of float32 does not fit the unified buffer."""
TIER_RATIO = 16
"""A row this much shorter than its block leaves the tiles nearly empty."""
MOST_LISTED_PLANS = 4
"""Each plan adds to the generated code and to its compile time."""
SORTED_ROWS = 4096, 1 << 18


def resident_plans(phase: Phase, flow: Dataflow, streamed: Scope) -> list[dict[Scalar, int]]:
    """For each plan, shortest first, the block that holds each extent.

    A plan is worth its code where `streamed` goes over a row more than once, or has to sort one.
    """
    revisited, axes = _revisited(streamed), find_axes(flow, through_slices=False)
    tiers: dict[Scalar, list[int]] = {}
    for value in flow.values:
        if value.op is not ops.argsort and not isinstance(value.op, ops.Reduction):
            continue
        operand, axis = value.inputs[0], value.attrs["axis"]
        extent = operand.shape[axis]
        if isinstance(extent, int):
            continue
        if value.op is ops.argsort:
            least, most = SORTED_ROWS
            tiers[extent] = [min(max(power_above(typical(extent, phase)), least), most)]
        elif extent in revisited and axis == wide_axes(operand.shape)[-1]:
            lengths = [] if axes[operand, axis].is_matrix else _lengths(extent, phase)
            tiers.setdefault(extent, lengths)
    tiers = {extent: lengths for extent, lengths in tiers.items() if lengths}
    for value in flow.values:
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


def _revisited(root: Scope) -> set[Scalar]:
    found, pending = set(), [root]
    while pending:
        loops = list(pending.pop().loops.values())
        pending += loops
        for loop in loops:
            if loop.carried and any(x.extent == loop.extent and x.time < loop.time for x in loops):
                found.add(loop.extent)
    return found


def _lengths(extent: Scalar, phase: Phase) -> list[int]:
    """DESIGN.md's block, or the listed lengths and one more each way within the SPEC's range."""
    name = extent.name if isinstance(extent, Var) else ""
    for module in phase.modules:
        if block := module.tiling.blocks.get(name):
            return [block] if SHORTEST_ROW <= block <= LONGEST_ROW else []
    listed = [_whole_blocks(typical(extent, phase))]
    for length in sorted(map(_whole_blocks, phase.listed_extents.get(name, ())), reverse=True):
        if 2 * length <= listed[0] and len(listed) < MOST_LISTED_PLANS:
            listed.insert(0, length)
    low, high = phase.axis_ranges.get(name, (listed[0], listed[-1]))
    shorter, longer = power_above(listed[0]) // TIER_RATIO, min(power_above(high), LONGEST_ROW)
    lengths = [shorter] * (max(low, SHORTEST_ROW) <= shorter) + [n for n in listed if low <= n]
    return lengths + [longer] * (low <= longer > listed[-1])


def _whole_blocks(length: int) -> int:
    return min(-(-max(length, 1) // SHORTEST_ROW) * SHORTEST_ROW, LONGEST_ROW)
