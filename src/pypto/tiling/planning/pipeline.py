"""Overlaps the cube and vector stages of a group's innermost loops."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

from pypto.graph import ir, scalars
from pypto.tiling.planning import plan
from pypto.tiling.planning.dependence import separate_storages
from pypto.tiling.planning.plan import Item, Stage, Unit

# Neighbouring phases signal both ways, and a kernel has eight flags to spare.
_MOST_PHASES = 5


def pipeline_loops(body: list[Item], written: set[ir.Storage]) -> list[Item]:
    """`body` runs on one group; `written` is all that the kernel writes."""
    result: list[Item] = []
    for item in body:
        if isinstance(item, plan.Repeat) and (phase_of := _assign_phases(item, written)):
            result += _pipeline(item, phase_of)
            continue
        for nested in plan.bodies_of(item):
            nested[:] = pipeline_loops(nested, written)
        result.append(item)
    return result


def _users(loop: plan.Repeat) -> dict[ir.Storage, list[Stage]]:
    """For each storage that the loop writes, the stages that touch it, in order."""
    written = plan.written_in(loop.body)
    users: dict[ir.Storage, list[Stage]] = defaultdict(list)
    for stage in plan.stages_in(loop.body):
        for storage in dict.fromkeys(region.storage for region, _ in stage.effects):
            if storage in written:
                users[storage].append(stage)
    return users


def _assign_phases(loop: plan.Repeat, written: set[ir.Storage]) -> dict[Stage, int] | None:
    """None if the loop cannot be pipelined, as when a carried value passes through both units."""
    stages = plan.stages_in(loop.body)
    if scalars.at_least(1, loop.trips) or len({stage.unit for stage in stages}) < 2:
        return None
    for item in plan.walk(loop.body):
        is_fresh = isinstance(item, ir.ReadElement) and item.buffer.storage in written
        if is_fresh or isinstance(item, plan.Repeat | ir.SetCell):
            return None

    private, separate = set(plan.declared_in(loop.body)), separate_storages(loop.index, loop.body)
    order: list[tuple[plan.Stage, ...]] = []
    for storage, users in _users(loop).items():
        order += combinations(users, 2)
        if storage not in private and not separate[storage]:
            order += [(users[-1], users[0])]  # carried, so all its users share a phase

    def settle(first: Unit) -> dict[Stage, int]:
        phase = {stage: int(stage.unit is not first) for stage in stages}
        while max(phase.values()) < _MOST_PHASES:
            late = [(a, b) for a, b in order if phase[b] < phase[a]]
            if not late:
                break
            phase[late[0][1]] += 2
        return phase

    phases = min(map(settle, Unit), key=lambda phase: (max(phase.values()), min(phase.values())))
    used = set(phases.values())
    return phases if len(used) == max(used) + 1 <= _MOST_PHASES else None


def _pipeline(loop: plan.Repeat, phase_of: dict[Stage, int]) -> list[Item]:
    declarations = [item for item in plan.walk(loop.body) if isinstance(item, ir.Declare)]
    private = {declaration.storage for declaration in declarations}
    # A phase can be two trips ahead of the next, so four of the one after that.
    copies = {
        storage: 2 * span
        for storage, users in _users(loop).items()
        if storage in private and (span := phase_of[users[-1]] - phase_of[users[0]])
    }

    def part(body: list[Item], phase: int) -> list[Item]:
        items: list[Item] = []
        for item in body:
            if isinstance(item, plan.Fork):
                arms = part(item.if_true, phase), part(item.if_false, phase)
                if plan.stages_in(arms[0] + arms[1]):
                    items.append(replace(item, if_true=arms[0], if_false=arms[1]))
            elif phase_of[item] == phase if isinstance(item, Stage) else item not in declarations:
                items.append(item)
        return items

    phases = [part(loop.body, phase) for phase in range(max(phase_of.values()) + 1)]
    return [*declarations, plan.Pipeline(loop.index, loop.trips, phases, copies)]
