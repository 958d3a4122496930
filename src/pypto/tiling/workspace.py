"""Lays the local storages out in the workspace, and says how many blocks to launch."""

from __future__ import annotations

from dataclasses import dataclass, field

from pypto.chips import Chip
from pypto.error import PassError
from pypto.graph import ir, scalars
from pypto.graph.scalars import Call, Scalar, Var
from pypto.tiling import plan
from pypto.tiling.plan import Item, Scope, Unit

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


def lay_out(kernel: plan.Plan, chip: Chip) -> Layout:
    known = frozenset(kernel.graph.extents)
    has_cube = any(stage.unit is Unit.CUBE for stage in plan.stages_in(kernel.body))
    per_block, most = (2, chip.cube_cores) if has_cube else (1, chip.vector_cores)
    needs: list[Scalar] = [1]
    outer = list(_at_chip_scope(kernel.body))
    for item in outer:
        if isinstance(item, plan.Spread | plan.Stage):
            tasks = _upper_bound(item.tasks, known)
            share = 1 if _takes_whole_blocks(item) else per_block
            needs.append(most if tasks is None else scalars.ceil_divide(tasks, share))
    layout = Layout(scalars.minimum(scalars.maximum(*needs), most), per_block)

    copies = plan.copies_in(kernel.body)

    def place(items: list[Item]) -> Scalar:
        size: Scalar = 0
        for item in items:
            if isinstance(item, ir.Declare) and item.storage not in kernel.kept:
                layout.offsets[item.storage] = layout.nbytes + size
                one = layout.sizes[item.storage] = scalars.round_up(
                    _size_at_launch(item, known), _ALIGNMENT
                )
                size += one * copies.get(item.storage, 1)
        return size

    layout.nbytes = place(outer)
    for spread in (item for item in outer if isinstance(item, plan.Spread)):
        slot = layout.slot_bytes[spread] = place(list(plan.walk(spread.body)))
        # Slots for as many members as there could ever be keep the offsets free of the block count.
        members = chip.cube_cores if spread.scope is Scope.GROUP else chip.vector_cores
        layout.nbytes += slot * (
            min(spread.tasks, members) if isinstance(spread.tasks, int) else members
        )
    return layout


def _takes_whole_blocks(item: plan.Spread | plan.Stage) -> bool:
    return item.scope is Scope.GROUP if isinstance(item, plan.Spread) else item.unit is Unit.CUBE


def _at_chip_scope(body: list[Item]) -> list[Item]:
    items = []
    for item in body:
        items.append(item)
        for nested in () if isinstance(item, plan.Spread) else plan.bodies_of(item):
            items += _at_chip_scope(nested)
    return items


def _size_at_launch(declaration: ir.Declare, known: frozenset[Var]) -> Scalar:
    size = _upper_bound(declaration.storage.nbytes, known)
    if size is None:
        raise PassError(
            f"the size of {declaration.storage.name} is not known at launch, when the workspace is "
            "allocated; give it the largest shape that it can need, and view the part in use",
            declaration.location,
        )
    return scalars.maximum(size, 0)


def _upper_bound(scalar: Scalar, known: frozenset[Var]) -> Scalar | None:
    """A bound in terms of `known` alone, if a simple one can be proved."""

    def guess(part: Scalar) -> Scalar:
        if scalars.variables_of(part) <= known:
            return part
        if isinstance(part, Var):
            return part if part.upper is None else guess(part.upper)
        if isinstance(part, Call):
            args = [guess(arg) for arg in part.args]
            if part.function == "min":
                args = [arg for arg in args if scalars.variables_of(arg) <= known] or args
            return scalars.FUNCTIONS[part.function](*args)
        terms = scalars.terms_of(part)
        rising = [(a, f) for a, f in terms if f > 0 or scalars.variables_of(*a) <= known]
        return sum(factor * scalars.product(map(guess, atoms)) for atoms, factor in rising)

    bound = guess(scalar)
    return (
        bound if scalars.variables_of(bound) <= known and scalars.at_least(bound, scalar) else None
    )
