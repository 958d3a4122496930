"""Overlaps the cube and vector stages of a group's innermost loops, or of its spread trips."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.dependence import separate_storages
from pypto.tiling.planning.guards import core_of, is_scalar, with_core
from pypto.tiling.planning.overlap import work_in
from pypto.tiling.planning.plan import Item, Stage, Unit

# Neighbouring phases signal both ways, and a kernel has eight flags to spare.
_MOST_PHASES = 5


def pipeline_group(spread: plan.Spread, written: set[ir.Storage], groups: int) -> None:
    """`written` is all that the kernel writes."""
    has_turns = not scalars.at_least(groups, spread.tasks)
    body = has_turns and (_over_tasks(spread, written) or _over_inner_trips(spread, written))
    spread.body = body or _pipeline_loops(spread.body, written)


def _tasks_of(spread: plan.Spread) -> plan.Tasks:
    shared = plan.written_in(spread.body) - {*plan.declared_in(spread.body)}
    loops: list[Item] = [x for x in plan.walk(spread.body) if isinstance(x, plan.Repeat)]
    constants = plan.variables_set_in([spread]) - plan.variables_set_in(loops)
    return plan.Tasks(spread.loops, shared, constants)


def _over_tasks(spread: plan.Spread, written: set[ir.Storage]) -> list[Item] | None:
    loop, tasks = plan.Repeat(Var("turn", 0), Var("turns", 0), spread.body, None), _tasks_of(spread)
    if not (phase_of := _assign_phases(loop, written, tasks.separate)):
        return None
    declarations, pipeline = _pipeline(loop, phase_of)
    return [*declarations, replace(pipeline, tasks=tasks)]


def _over_inner_trips(spread: plan.Spread, written: set[ir.Storage]) -> list[Item] | None:
    """One pipeline for the inner loops of all tasks, so that it need not drain between them."""
    core, tasks = core_of(spread.body), _tasks_of(spread)
    loops = [x for x in core if isinstance(x, plan.Repeat)]
    if len(loops) != 1 or (inner := loops[0]).proceed:
        return None
    trip, count, at = Var(inner.index.name, 0), scalars.maximum(inner.trips, 1), core.index(inner)

    def only_if(condition: Scalar, items: list[Item]) -> list[Item]:
        scalar = [x for x in items if is_scalar(x)]
        work = [x for x in items if not is_scalar(x)]
        return [*scalar, plan.Fork(condition, work, [], None)] if work else scalar

    cell, current = ir.Cell("trips"), ir.Cell("trip")
    reading: list[Item] = [ir.SetCell(current, trip), ir.GetCell(inner.index, current)]
    run = plan.Fork(scalars.less(trip, inner.trips), inner.body, [], None)
    first, last = (
        only_if(scalars.equal(trip, 0), core[:at]),
        only_if(scalars.equal(trip + 1, count), core[at + 1 :]),
    )
    loop = plan.Repeat(
        Var("step", 0), Var("steps", 0), with_core(spread.body, [*first, run, *last]), None
    )
    lasting = {*plan.declared_in(spread.body)} - {*plan.declared_in(inner.body)}
    moving = separate_storages(inner.index, inner.body)
    tasks.separate -= {storage for storage, is_separate in moving.items() if not is_separate}
    carried = [users for storage, users in _users(inner).items() if storage in lasting]
    if not (phase_of := _assign_phases(loop, written, tasks.separate, carried)):
        return None
    setting: list[Item] = [*filter(is_scalar, first), ir.SetCell(cell, count)]
    run.if_true = [*reading, *inner.body]
    loop.body = with_core(spread.body, [*first, setting[-1], run, *last])
    declarations, pipeline = _pipeline(loop, phase_of)
    counting = _without(with_core(spread.body, setting), declarations)
    tasks.inner = plan.InnerLoop(trip, cell, counting, lasting)
    return [*declarations, replace(pipeline, tasks=tasks)]


def _without(body: list[Item], dropped: Collection[Item]) -> list[Item]:
    return [
        replace(x, if_true=_without(x.if_true, dropped)) if isinstance(x, plan.Fork) else x
        for x in body
        if x not in dropped
    ]


def _pipeline_loops(body: list[Item], written: set[ir.Storage]) -> list[Item]:
    result: list[Item] = []
    for item in body:
        if isinstance(item, plan.Repeat) and (phase_of := _assign_phases(item, written)):
            declarations, pipeline = _pipeline(item, phase_of)
            result += [*declarations, pipeline]
            continue
        for nested in plan.bodies_of(item):
            nested[:] = _pipeline_loops(nested, written)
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


def _assign_phases(
    loop: plan.Repeat,
    written: set[ir.Storage],
    apart: Collection[ir.Storage] = (),
    together: Sequence[list[Stage]] = (),
) -> dict[Stage, int] | None:
    """None if the loop cannot be pipelined, as when a carried value passes through both units.

    The trips do not meet in the storages `apart`. Each list in `together` shares a phase, as do the
    stages of an inner loop.
    """
    stages = plan.stages_in(loop.body)
    if scalars.at_least(1, loop.trips) or len({stage.unit for stage in stages}) < 2:
        return None
    order: list[tuple[plan.Stage, ...]] = [(x[-1], x[0]) for x in together]
    for item in plan.walk(loop.body):
        is_fresh = isinstance(item, ir.ReadElement) and item.buffer.storage in written
        if is_fresh or isinstance(item, ir.SetCell):
            return None
        if isinstance(item, plan.Repeat):
            inner = plan.stages_in(item.body)
            if len({stage.unit for stage in inner}) != 1:
                return None
            order += pairwise([*inner, inner[0]])

    private, separate = set(plan.declared_in(loop.body)), separate_storages(loop.index, loop.body)
    for storage, users in _users(loop).items():
        order += combinations(users, 2)
        if storage not in private and storage not in apart and not separate[storage]:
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


def _pipeline(
    loop: plan.Repeat, phase_of: dict[Stage, int]
) -> tuple[list[ir.Declare], plan.Pipeline]:
    declarations = [item for item in work_in(loop.body) if isinstance(item, ir.Declare)]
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
            elif stages := plan.stages_in([item]):
                items += [item] * (phase_of[stages[0]] == phase)
            elif item not in declarations:
                items.append(item)
        return items

    phases = [part(loop.body, phase) for phase in range(max(phase_of.values()) + 1)]
    return declarations, plan.Pipeline(loop.index, loop.trips, phases, copies)
