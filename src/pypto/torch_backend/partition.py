"""Cuts a run of ops into kernels, for the least estimated time in launches and memory traffic."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import torch
from torch.fx import Node

from pypto.chips import Chip
from pypto.torch_backend.dataflow import Dataflow, bytes_of, needs_memory, results_of, tensor_inputs
from pypto.torch_backend.operators import CONTRACTIONS, packet_of
from pypto.torch_backend.rewrites import is_alias, root_of

MOST_OPS = 40
MOST_CONTRACTIONS = 3
"""Both bound the time to compile a kernel. Three are the projections of an attention."""
_NEVER = 1 << 60


def cut_into_kernels(ops: Sequence[Node], flow: Dataflow, chip: Chip) -> list[Sequence[Node]]:
    """The ops keep their order. Costs are whole bytes, so equal layers are cut alike."""
    launch = round(chip.timing.launch_us * chip.timing.memory_gb_per_s * 1000)
    positions = {op: at for at, op in enumerate(ops)}
    last_uses = {
        tensor: max((positions.get(x, len(ops)) for x in flow.consumers(tensor)), default=0)
        for op in ops
        for tensor in results_of(op)
    }
    sizes = {x: bytes_of(x) for op in ops for x in (*flow.sources(op), *results_of(op))}
    sizes |= {x: _NEVER for x in last_uses if x.meta["val"].dtype == torch.float64}
    best = {len(ops): (0, len(ops))}
    for start in reversed(range(len(ops))):
        costs = _traffic(ops, start, flow, last_uses, sizes)
        totals = [(launch + cost + best[end][0], end) for end, cost in costs]
        # Of equals the longest: an activation is cheaper after one product than before the next.
        best[start] = min(reversed(totals), key=lambda total: total[0])
    kernels, start = [], 0
    while start < len(ops):
        kernels.append(ops[start : best[start][1]])
        start = best[start][1]
    return kernels


def _traffic(
    ops: Sequence[Node],
    start: int,
    flow: Dataflow,
    last_uses: dict[Node, int],
    sizes: dict[Node, int],
) -> Iterator[tuple[int, int]]:
    """For each end that a kernel from `start` may have, the bytes that it reads and writes.

    No contraction in a kernel feeds another: they would share blocks of rows, and leave cores idle.
    """
    read, made, contractions = set[Node](), dict[Node, bool](), 0
    traffic = 0
    for at, op in enumerate(ops[start : start + MOST_OPS], start):
        sources = flow.sources(op)
        follows_contraction = any(made.get(x) for x in sources)
        is_contraction = packet_of(op.target) in CONTRACTIONS
        contractions += is_contraction
        if (is_contraction and follows_contraction) or contractions > MOST_CONTRACTIONS:
            return
        if any(_is_strided(x) and root_of(x) in made for x in tensor_inputs(op)):
            return
        for source in sources:
            if source not in made and source not in read:
                read.add(source)
                traffic += sizes[source]
            elif source in made and last_uses[source] == at:
                traffic -= sizes[source]
        for result in results_of(op):
            made[result] = is_contraction or follows_contraction
            traffic += sizes[result] * (last_uses[result] > at)
        yield at + 1, traffic


def _is_strided(node: Node) -> bool:
    return is_alias(node) and (needs_memory(node) or _is_strided(node.args[0]))
