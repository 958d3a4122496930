"""Lets the trips of a loop overlap, where only data says that they write to different places.

All cores go through such a loop together, and share each trip's tasks. They keep the highest
address that the trips have touched, and wait for each other only if a trip starts below that.
"""

from __future__ import annotations

from collections import defaultdict

from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.access import Region
from pypto.tiling.planning.dependence import separate_storages, span_bounds
from pypto.tiling.planning.plan import Item, Unit

Window = tuple[Scalar, Scalar]
"""The first byte, and the one after the last."""


def overlap_trips(body: list[Item]) -> list[Item]:
    result: list[Item] = []
    for item in body:
        if isinstance(item, plan.Repeat) and plan.stages_in(item.body):
            result += _overlapped(item)
        elif isinstance(item, plan.Fork):
            item.if_true, item.if_false = map(overlap_trips, plan.bodies_of(item))
        result.append(item)
    return result


def work_in(body: list[Item]) -> list[Item]:
    forks = (item for item in body if isinstance(item, plan.Fork))
    inner = [item for fork in forks for item in work_in(fork.if_true + fork.if_false)]
    return [item for item in body if not isinstance(item, plan.Fork)] + inner


def _overlapped(loop: plan.Repeat) -> list[Item]:
    """Changes the loop, and gives what must come before it."""
    work = work_in(loop.body)
    private = set(plan.declared_in([item for item in work if isinstance(item, plan.Spread)]))
    separate = separate_storages(loop.index, loop.body)
    shared = [x for x, is_separate in separate.items() if not is_separate and x not in private]
    windows = {item: _windows(item, shared) for item in work}
    is_simple = not any(isinstance(item, plan.Repeat | ir.Declare) for item in work)
    if (
        not is_simple
        or None in windows.values()
        or any(isinstance(item, ir.ReadElement) and own for item, own in windows.items())
    ):
        loop.body = overlap_trips(loop.body)
        return []
    varying = {loop.index, *plan.variables_set_in(loop.body)}
    starts = (start for own in windows.values() for start, _ in (own or {}).values())
    if any(scalars.variables_of(start).isdisjoint(varying) for start in starts):
        return []  # each trip would wait anyway
    marks = {storage: ir.Cell(f"{storage.name}_touched") for storage in shared}

    def guarded(body: list[Item]) -> list[Item]:
        items: list[Item] = []
        for item in body:
            if isinstance(item, plan.Fork):
                item.if_true, item.if_false = map(guarded, plan.bodies_of(item))
            for storage, window in (windows.get(item) or {}).items():
                items += _guard(marks[storage], window)
            items.append(item)
        return items

    loop.body, loop.overlaps = guarded(loop.body), frozenset(shared)
    return [ir.SetCell(mark, 0) for mark in marks.values()]


def _guard(mark: ir.Cell, window: Window) -> list[Item]:
    (start, end), highest = window, Var(mark.name)
    meets = scalars.logical_and(scalars.less(start, highest), scalars.less(start, end))
    wait = plan.Fork(meets, [plan.Barrier(Unit.VECTOR, Unit.VECTOR)], [], None)
    return [ir.GetCell(highest, mark), wait, ir.SetCell(mark, scalars.maximum(highest, end))]


def _windows(item: Item, storages: list[ir.Storage]) -> dict[ir.Storage, Window] | None:
    regions: dict[ir.Storage, list[Region]] = defaultdict(list)
    for region, _ in (x for inner in plan.walk([item]) for x in plan.effects_of(inner)):
        if region.storage in storages:
            regions[region.storage].append(region)
    inner, found = plan.variables_set_in([item]), dict[ir.Storage, Window]()
    for storage, own in regions.items():
        sides = [_window(region, inner) for region in own]
        if None in sides:
            return None
        starts, ends = zip(*filter(None, sides), strict=True)
        found[storage] = scalars.minimum(*starts), scalars.maximum(*ends)
    return found


def _window(region: Region, inner: set[Var]) -> Window | None:
    """Whole rows of its buffer's first axis."""
    buffer, rows = region.buffer, span_bounds(region.starts[0], region.extents[0], inner)
    row = buffer.strides[0] * buffer.dtype.size
    return rows and (buffer.byte_offset + rows[0] * row, buffer.byte_offset + rows[1] * row)
