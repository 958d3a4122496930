"""Says which blocks and tiles came from DESIGN.md and which were chosen."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.printing.kernel import KernelBody
from orchestrator.printing.phase import Choice, Phase
from pypto.graph import ir
from pypto.graph.scalars import Var

_ABSENT = "DESIGN.md gives none"


def choices_in(phase: Phase, kernel: KernelBody) -> Iterator[Choice]:
    for loop, blocks in _loops(kernel):
        name, is_static = str(blocks.extent), isinstance(blocks.extent, int)
        subject = f"block of {'an axis of ' * is_static}{name}"
        values = (x for x in ir.walk(loop.body) if isinstance(x, ir.Value))
        inside = {x.hints.module for x in values if x.hints.module is not None}
        givers = [x.name for x in phase.modules if x.tiling.blocks.get(name) == blocks.size]
        for position in sorted(inside) or [len(phase.modules) - 1]:
            module = phase.modules[position]
            pinned = module.tiling.blocks.get(name)
            if pinned == blocks.size:
                reason = ""
            elif givers:
                reason = f"it shares the loop of {givers[0]}"
            else:
                reason = _ABSENT if pinned is None else f"{pinned} does not fit in a block"
            yield Choice(module.name, subject, str(blocks.size), bool(givers), reason)
    for tile in kernel.tile_choices:
        reason = tile.remark or _ABSENT * (not tile.is_pinned)
        module = phase.modules[tile.module]
        yield Choice(module.name, tile.subject, tile.value, tile.is_pinned, reason)


def looped_axes(kernel: KernelBody) -> dict[str, int]:
    """The block of each dynamic axis that has a loop to itself."""
    found = reversed([blocks for _, blocks in _loops(kernel)])
    return {blocks.extent.name: blocks.size for blocks in found if isinstance(blocks.extent, Var)}


def _loops(kernel: KernelBody) -> list[tuple[ir.Loop, ir.Blocks]]:
    loops = (x for x in ir.walk(kernel.statements) if isinstance(x, ir.Loop))
    return [(loop, loop.blocks) for loop in loops if loop.blocks and not loop.blocks.name]
