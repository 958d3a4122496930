"""Keeps a spread loop's own storages in UB, where the core that writes each part also reads it."""

from __future__ import annotations

from collections import defaultdict

from pypto.graph import ir, scalars
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Pinned, Team, VectorStage, Walk

_BLOCK = 32
# A block for each element is for row statistics only.
_MOST_SPACED = 256


def split_between_pair(stage: VectorStage) -> None:
    """Halves the outermost axis between a group's vector cores, the same way in every stage."""
    stage.split = None
    axis = next(iter(stage.parallel), None)
    if axis is None or not isinstance(axis.box, int) or axis.box % 2 or not axis.box:
        return
    half = axis.box // 2
    most = min(axis.tile, half)
    tile = next(n for n in range(most, 0, -1) if half % n == 0)
    if 2 * tile >= most and all(axis in write.walk.strides for write in stage.writes):
        stage.split, axis.tile = axis, tile


def storages_to_keep(spread: plan.Spread) -> dict[ir.Storage, Pinned]:
    """Smallest first."""
    walks: dict[ir.Storage, list[tuple[VectorStage, Walk]]] = defaultdict(list)
    barred = set[ir.Storage]()
    for item in plan.walk(spread.body):
        if isinstance(item, VectorStage):
            for walk in item.walks:
                walks[walk.region.storage].append((item, walk))
                barred.update(x.storage for x in walk.regions if walk.rows)
            barred |= {write.walk.region.storage for write in item.writes if write.combine}
        else:
            barred |= {region.storage for region, _ in plan.effects_of(item)}
    kept = {
        storage: layout
        for storage, changing in _changing_after_declaration(spread.body).items()
        if storage not in barred and walks[storage]
        if (layout := _layout(storage, walks[storage], spread.scope, changing))
    }
    return dict(sorted(kept.items(), key=lambda item: item[1].nbytes))


def _changing_after_declaration(body: list[plan.Item]) -> dict[ir.Storage, set[scalars.Var]]:
    """For each storage, the variables that can take several values while it exists."""
    found = {}
    declared = [item.storage for item in body if isinstance(item, ir.Declare)]
    if declared:
        regions = [item for item in body if plan.bodies_of(item)]
        tasks = (x.tasks for x in regions if isinstance(x, plan.Pipeline) and x.tasks)
        constants = {variable for each in tasks for variable in each.constants}
        found = dict.fromkeys(declared, plan.variables_set_in(regions) - constants)
    for item in body:
        for nested in plan.bodies_of(item):
            found |= _changing_after_declaration(nested)
    return found


def _layout(
    storage: ir.Storage,
    uses: list[tuple[VectorStage, Walk]],
    scope: Team,
    changing: set[scalars.Var],
) -> Pinned | None:
    dtype = uses[0][1].dtype
    if not isinstance(storage.nbytes, int) or any(
        walk.dtype is not dtype or not _is_own(stage, walk, scope) for stage, walk in uses
    ):
        return None
    count = storage.nbytes // dtype.size // (2 if scope is Team.GROUP else 1)
    written = [(s, w) for s, w in uses if any(w is write.walk for write in s.writes)]
    # A copy inside UB moves whole blocks, so it must not run on into what another write left.
    tails = {walk.region.extents for _, walk in written}
    # A margin has widened its write's region, so equal regions no longer mean equal tails.
    has_margin = any(x.margin and x.walk is walk for s, walk in written for x in s.writes)
    one_tail = (
        len(tails) == 1
        and not has_margin
        and not any(scalars.variables_of(*tail) & changing for tail in tails)
    )
    if all(_is_aligned(*use) for use in uses) and (
        one_tail or all(_ends_on_block(*w) for w in written)
    ):
        return Pinned(dtype, count)
    is_line = all(len(walk.strides) <= 1 and {*walk.strides.values()} <= {1} for _, walk in uses)
    if is_line and count <= _MOST_SPACED and dtype.size > 1:
        return Pinned(dtype, count, _BLOCK // dtype.size)
    return None


def _is_own(stage: VectorStage, walk: Walk, scope: Team) -> bool:
    """Whether it stays inside the storage, and in a group inside each core's half."""
    nbytes = walk.region.storage.nbytes
    reach = sum((axis.box - 1) * stride for axis, stride in walk.strides.items()) + 1
    if walk.offset != 0 or not scalars.at_least(nbytes, reach * walk.dtype.size):
        return False
    if scope is not Team.GROUP:
        return True
    split = stage.split
    return bool(split and walk.strides.get(split, 0) * split.box * walk.dtype.size == nbytes)


def _is_aligned(stage: VectorStage, walk: Walk) -> bool:
    """Whether each row of each tile is packed and starts on a block."""
    spanned = [axis for axis in (stage.columns, stage.rows) if axis in walk.strides]
    inner = next((axis for axis in spanned if axis is stage.columns or axis.tile > 1), None)
    for axis, stride in walk.strides.items():
        if axis is inner:
            own = axis.box if axis is not stage.split else scalars.divide(axis.box, 2)
            if stride != 1 or not (scalars.at_least(axis.tile, own) or _is_blocks(axis.tile, walk)):
                return False
        elif not _is_blocks(stride, walk):
            return False
    return True


def _ends_on_block(stage: VectorStage, walk: Walk) -> bool:
    return all(
        _is_blocks(walk.extents[a], walk) for a, stride in walk.strides.items() if stride == 1
    )


def _is_blocks(elements: scalars.Scalar, walk: Walk) -> bool:
    return scalars.modulo(elements * walk.dtype.size, _BLOCK) == 0
