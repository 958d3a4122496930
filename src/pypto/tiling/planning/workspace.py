"""Lays the local storages out in the workspace, and says how many blocks to launch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from pypto.chips import Chip
from pypto.error import PassError
from pypto.graph import ir, scalars
from pypto.graph.bounds import upper_bound
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.lifetimes import Lifetimes, Tenant
from pypto.tiling.planning.plan import Item, Team, Unit
from pypto.tiling.schedule import UNKNOWN_EXTENT

_ALIGNMENT = 512


@dataclass
class Layout:
    """A storage that a spread loop declares is a further `slot_bytes` on for each member."""

    blocks: Scalar
    vector_cores_per_block: int
    nbytes: Scalar = 0
    offsets: dict[ir.Storage, Scalar] = field(default_factory=dict)
    sizes: dict[ir.Storage, Scalar] = field(default_factory=dict)
    slot_bytes: dict[plan.Spread, Scalar] = field(default_factory=dict)
    tasks_before: dict[Item, int] = field(default_factory=dict)
    """Those that the same cores have been dealt since the last barrier."""


def lay_out(kernel: plan.Plan, chip: Chip) -> Layout:
    known = frozenset(kernel.graph.extents)
    has_cube = any(stage.unit is Unit.CUBE for stage in plan.stages_in(kernel.body))
    per_block, most = (2, chip.cube_cores) if has_cube else (1, chip.vector_cores)
    needs: list[Scalar] = [1]
    outer, before = list(_at_chip_scope(kernel.body)), _tasks_before(kernel.body)
    for item in outer:
        if isinstance(item, plan.Spread | plan.Stage):
            tasks = upper_bound(item.tasks + before.get(item, 0), known)
            share = 1 if _takes_whole_blocks(item) else per_block
            needs.append(most if tasks is None else scalars.ceil_divide(tasks, share))
        elif isinstance(item, plan.Repeat) and item.overlaps is not None:
            needs.append(most)
    layout = Layout(scalars.minimum(scalars.maximum(*needs), most), per_block, tasks_before=before)

    copies = plan.copies_in(kernel.body)

    def sizes_in(items: Iterable[Item]) -> dict[ir.Storage, Scalar]:
        sizes = {
            item.storage: scalars.round_up(_size_at_launch(item, known), _ALIGNMENT)
            for item in items
            if isinstance(item, ir.Declare) and item.storage not in kernel.kept
        }
        layout.sizes |= sizes
        return {storage: size * copies.get(storage, 1) for storage, size in sizes.items()}

    tenants: dict[Tenant, Scalar] = dict(sizes_in(outer).items())
    slots = {x: sizes_in(plan.walk(x.body)) for x in outer if isinstance(x, plan.Spread)}
    for spread, sizes in slots.items():
        slot = layout.slot_bytes[spread] = sum(sizes.values())
        # Slots for as many members as there could ever be keep the offsets free of the block count.
        members = chip.cube_cores if spread.scope is Team.GROUP else chip.vector_cores
        tasks = spread.tasks + before.get(spread, 0)
        tenants[spread] = slot * (min(tasks, members) if isinstance(tasks, int) else members)
    for sharers in _share(tenants, Lifetimes(kernel.body)):
        for tenant in sharers:
            offset = layout.nbytes
            inside = slots[tenant] if isinstance(tenant, plan.Spread) else {tenant: 0}
            for storage, size in inside.items():
                layout.offsets[storage], offset = offset, offset + size
        layout.nbytes += scalars.maximum(*(tenants[tenant] for tenant in sharers))
    return layout


def _tasks_before(body: list[Item]) -> dict[Item, int]:
    """So that several small pieces of work do not all start on the first core."""
    found: dict[Item, int] = {}
    dealt: Counter[bool] = Counter()
    for item in body:
        if isinstance(item, plan.Fork):
            found |= _tasks_before(item.if_true) | _tasks_before(item.if_false)
        if isinstance(item, plan.Barrier | plan.Fork | plan.Repeat):
            dealt.clear()
        elif isinstance(item, plan.Spread | plan.Stage) and not isinstance(item, plan.Preload):
            team = _takes_whole_blocks(item)
            found |= {item: dealt[team]} if dealt[team] else {}
            dealt[team] += item.tasks if isinstance(item.tasks, int) else 0
    return found


def _share(sizes: dict[Tenant, Scalar], lifetimes: Lifetimes) -> list[list[Tenant]]:
    """First fit, from the largest down, so that tenants of like size end up together."""

    def typical(tenant: Tenant) -> int:
        extents = dict.fromkeys(scalars.variables_of(sizes[tenant]), UNKNOWN_EXTENT)
        return scalars.evaluate(sizes[tenant], extents)

    groups: list[list[Tenant]] = []
    for tenant in sorted(sizes, key=typical, reverse=True):
        free = (x for x in groups if all(lifetimes.are_apart(tenant, other) for other in x))
        if (group := next(free, None)) is None:
            groups.append(group := [])
        group.append(tenant)
    return groups


def _takes_whole_blocks(item: plan.Spread | plan.Stage) -> bool:
    return item.scope is Team.GROUP if isinstance(item, plan.Spread) else item.unit is Unit.CUBE


def _at_chip_scope(body: list[Item]) -> list[Item]:
    items = []
    for item in body:
        items.append(item)
        for nested in () if isinstance(item, plan.Spread) else plan.bodies_of(item):
            items += _at_chip_scope(nested)
    return items


def _size_at_launch(declaration: ir.Declare, known: frozenset[Var]) -> Scalar:
    size = upper_bound(declaration.storage.nbytes, known)
    if size is None:
        raise PassError(
            f"the size of {declaration.storage.name} is not known at launch, when the workspace is "
            "allocated; give it the largest shape that it can need, and view the part in use",
            declaration.location,
        )
    return scalars.maximum(size, 0)
