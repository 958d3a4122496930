"""Says which blocks came from DESIGN.md and which were chosen."""

from __future__ import annotations

from collections.abc import Iterator

from orchestrator.generator.program import Body, Loop, Step, walk
from orchestrator.phase import Choice, Phase
from pypto.graph.scalars import Var


def block_choices(phase: Phase, body: Body) -> Iterator[Choice]:
    for node, _ in walk(body):
        if not isinstance(node, Loop):
            continue
        scope = node.scope
        name = str(scope.extent)
        is_static = isinstance(scope.extent, int)
        subject = f"block of {'an axis of ' * is_static}{scope.extent}"
        inside = {step.module for step, _ in walk(node.body) if isinstance(step, Step)}
        for position in sorted(inside) or [len(phase.modules) - 1]:
            module = phase.modules[position]
            wish = module.tiling.blocks.get(name)
            givers = [x.name for x in phase.modules if x.tiling.blocks.get(name) == scope.block]
            if wish == scope.block:
                reason = ""
            elif givers:
                reason = f"it shares the loop of {givers[0]}"
            elif wish is None:
                reason = "DESIGN.md gives none"
            else:
                reason = f"{wish} does not fit: a block has at most 3 axes and 2**24 elements"
            yield Choice(module.name, subject, str(scope.block), bool(givers), reason)


def looped_axes(body: Body) -> dict[str, int]:
    """The block of each dynamic axis that has a loop to itself."""
    scopes = [node.scope for node, _ in walk(body) if isinstance(node, Loop)]
    return {x.extent.name: x.block for x in reversed(scopes) if isinstance(x.extent, Var)}
