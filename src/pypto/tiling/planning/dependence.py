"""Whether accesses to global memory can meet. A doubt counts as yes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from pypto.graph import ir, scalars
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.access import Region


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
        storage: _is_partitioned(list(regions[storage]), index, inner)
        for storage in dict.fromkeys(written)
    }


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
