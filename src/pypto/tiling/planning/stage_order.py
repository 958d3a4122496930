"""Orders straight runs of stages so that they need few barriers.

Each goes into the first wave, between two barriers, in which its operands are ready. A chain of
tiny stages stays on one core, where waiting costs less than a barrier of the whole chip.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

from pypto.graph import ir, scalars
from pypto.tiling.planning import plan
from pypto.tiling.planning.access import Region
from pypto.tiling.planning.dependence import hull, may_overlap
from pypto.tiling.planning.plan import Item, Team

_MOST_MOVED_BYTES = 1 << 20
"""Stages that write more keep their order, so that their results are still in L2 when read."""
_TINY_ELEMENTS, _TINY_TASKS = 2048, 4


@dataclass(eq=False)
class _Job:
    """Items that follow each other on the same cores."""

    wave: int
    is_tiny: bool
    items: list[Item] = field(default_factory=list)


def order_stages(body: list[Item], scope: Team = Team.CHIP) -> list[Item]:
    for item in body:
        inner = item.scope if isinstance(item, plan.Spread) else scope
        for nested in () if inner is Team.GROUP else plan.bodies_of(item):
            nested[:] = order_stages(nested, inner)
    runs = groupby(body, _is_movable)
    return [x for moves, run in runs for x in (_ordered([*run], scope) if moves else run)]


def _is_movable(item: Item) -> bool:
    reads = (x.buffer for x in plan.walk([item]) if isinstance(x, ir.ReadElement))
    return isinstance(item, ir.Declare | plan.Stage | plan.Spread) and ir.STATUS not in reads


def _ordered(run: list[Item], scope: Team) -> Iterator[Item]:
    unused = {x.storage: x for x in run if isinstance(x, ir.Declare)}
    for job in _jobs([x for x in run if not isinstance(x, ir.Declare)], scope):
        used = (region.storage for item in job.items for region, _ in _effects(item))
        yield from (unused.pop(storage) for storage in used if storage in unused)
        yield plan.Spread([], Team.CORE, job.items, None) if job.items[1:] else job.items[0]
    yield from unused.values()


def _jobs(items: list[Item], scope: Team) -> list[_Job]:
    touched: dict[ir.Storage, list[tuple[Region, bool, Item]]] = defaultdict(list)
    jobs: dict[Item, _Job] = {}
    wave_of_large = 0
    for item in items:
        effects = _effects(item)
        awaited = {
            earlier
            for region, writes in effects
            for other, was_written, earlier in touched[region.storage]
            if (writes or was_written) and may_overlap(region, other)
        }
        wave = max((jobs[x].wave for x in awaited), default=-1)
        last = [*{jobs[x] for x in awaited if jobs[x].wave == wave}]
        job = _Job(wave + 1, scope is Team.CHIP and _is_tiny(item))
        if job.is_tiny and len(last) == 1 and last[0].is_tiny and last[0].items[-1] in awaited:
            job = last[0]
        elif not all(_is_small(region) for region, writes in effects if writes):
            job.wave = wave_of_large = max(job.wave, wave_of_large)
        job.items.append(item)
        jobs[item] = job
        for region, writes in effects:
            touched[region.storage].append((region, writes, item))
    return sorted(dict.fromkeys(jobs.values()), key=lambda job: job.wave)


def _effects(item: Item) -> list[tuple[Region, bool]]:
    private, varying = set(plan.declared_in([item])), plan.variables_set_in([item])
    return [
        (hull(region, varying) if varying else region, writes)
        for inner in plan.walk([item])
        for region, writes in plan.effects_of(inner)
        if region.storage not in private
    ]


def _is_small(region: Region) -> bool:
    nbytes = scalars.product(region.extents) * region.buffer.dtype.size
    return scalars.at_least(_MOST_MOVED_BYTES, nbytes)


def _is_tiny(item: Item) -> bool:
    if isinstance(item, plan.VectorStage):
        shapes, tasks = [tuple(axis.box for axis in item.axes)], _TINY_TASKS
    elif isinstance(item, plan.RoutineStage) and not item.level:
        shapes, tasks = [region.extents for region, _ in item.effects], 1
    else:
        return False
    return scalars.at_least(tasks, item.tasks) and all(
        scalars.at_least(_TINY_ELEMENTS, scalars.product(shape)) for shape in shapes
    )
