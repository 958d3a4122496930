"""Whether accesses to global memory can meet. A doubt counts as yes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from networkx.utils import UnionFind

from pypto.graph import ir, scalars
from pypto.graph.bounds import tight_bound
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.access import Region, whole

_MOST_PARTS = 256


def may_overlap(a: Region, b: Region) -> bool:
    if a.storage is not b.storage:
        return False
    if a.buffer != b.buffer:
        return True
    spans = zip(a.starts, a.extents, b.starts, b.extents, strict=True)
    return not any(
        scalars.at_least(b_start, a_start + a_extent)
        or scalars.at_least(a_start, b_start + b_extent)
        for a_start, a_extent, b_start, b_extent in spans
    )


def hull(region: Region, varying: set[Var]) -> Region:
    """A box that holds the region, whatever values the `varying` variables take."""
    starts, extents = list[Scalar](), list[Scalar]()
    for start, extent, size in zip(region.starts, region.extents, region.buffer.shape, strict=True):
        first, end = span_bounds(start, extent, varying) or (0, size)
        starts.append(first)
        extents.append(end - first)
    if scalars.variables_of(*extents, *region.buffer.shape) & varying:
        return whole(region.storage)
    return Region(region.buffer, (*starts,), (*extents,))


def span_bounds(start: Scalar, extent: Scalar, varying: set[Var]) -> tuple[Scalar, Scalar] | None:
    """The least start and the greatest end, if they can be said without `varying`."""
    variables = scalars.variables_of(start, extent)
    uppers = [x.upper for x in variables if x.upper is not None]
    known = (variables | scalars.variables_of(*uppers)) - varying
    below, end = tight_bound(-start, known), tight_bound(start + extent, known)
    return None if below is None or end is None else (-below, end)


def separate_storages(index: Var, body: list[plan.Item]) -> dict[ir.Storage, bool]:
    """For each storage that a loop writes: whether each iteration keeps to a part of its own."""
    regions: dict[ir.Storage, dict[Region, None]] = defaultdict(dict)
    written = []
    for item in plan.walk(body):
        for region, is_written in plan.effects_of(item):
            regions[region.storage][region] = None
            if is_written:
                written.append(region.storage)
    inner = plan.variables_set_in(body)
    return {
        storage: _is_partitioned([*regions[storage]], index, inner)
        or _is_partitioned_in_parts([*regions[storage]], index, inner)
        for storage in dict.fromkeys(written)
    }


def _is_partitioned_in_parts(regions: Sequence[Region], index: Var, inner: set[Var]) -> bool:
    """The pieces of a concatenation never meet, and each moves on through a part of its own."""
    if not 1 < len(regions) <= _MOST_PARTS:
        return False
    hulls = {region: hull(region, {index, *inner}) for region in regions}
    parts = UnionFind(regions)
    for first, second in combinations(regions, 2):
        if may_overlap(hulls[first], hulls[second]):
            parts.union(first, second)
    return all(_is_partitioned([*part], index, inner) for part in parts.to_sets())


def _is_partitioned(regions: Sequence[Region], index: Var, inner: set[Var]) -> bool:
    buffer = regions[0].buffer
    return all(region.buffer == buffer for region in regions) and any(
        _steps_clear([(r.starts[axis], r.extents[axis]) for r in regions], index, inner)
        for axis in range(len(buffer.shape))
    )


def _steps_clear(spans: Sequence[tuple[Scalar, Scalar]], index: Var, inner: set[Var]) -> bool:
    """Whether all (start, extent) spans fit one window that moves on by its width each trip."""
    first = spans[0][0]
    step = scalars.substitute(first, {index: index + 1}) - first
    if step == 0 or scalars.variables_of(step) & {index, *inner}:
        return False
    width = step if scalars.at_least(step, 0) else -step
    within = [(start - index * step, extent) for start, extent in spans]
    origins = (scalars.partition(start, {index, *inner})[1] for start, _ in within)
    return any(
        all(
            scalars.at_least(start, origin) and scalars.at_least(origin + width, start + extent)
            for start, extent in within
        )
        for origin in origins
    )
