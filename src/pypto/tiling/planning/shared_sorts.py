"""Sorts of a few long rows. All cores share each level of the merge, which is a stage."""

from __future__ import annotations

from collections.abc import Iterator

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import F32
from pypto.tiling.planning.access import Access, box_access
from pypto.tiling.planning.plan import Item, RoutineStage, SortLevel
from pypto.tiling.planning.routine_tiles import SORT_CHUNK

_FEW_ROWS = 20


def is_shared_sort(value: ir.Value) -> bool:
    if value.op is not ops.sort_keys:
        return False
    *outer, box = value.inputs[0].shape
    is_long = isinstance(box, int) and box > SORT_CHUNK
    return is_long and scalars.at_least(_FEW_ROWS, scalars.product(outer))


def shared_sort(value: ir.Value, keys: Access, result: Access) -> Iterator[Item]:
    """Records of two words go back and forth between two storages."""
    *outer, box = value.inputs[0].shape
    *rows, length = map(scalars.minimum, keys.extents, value.inputs[0].shape)
    kept, shape = scalars.minimum(result.extents[-1], length), (*outer, 2 * box)
    storages = [ir.Storage("runs", scalars.product(shape) * F32.size) for _ in range(2)]
    yield from (ir.Declare(storage, value.location) for storage in storages)
    source, spare = (
        box_access(ir.Buffer(x, shape, F32), (0,) * value.rank, (*rows, 2 * length))
        for x in storages
    )
    yield RoutineStage(value, (keys,), source, level=SortLevel(1, length, kept))
    run = SORT_CHUNK
    while not scalars.at_least(run, box):
        target = result if scalars.at_least(2 * run, box) else spare
        yield RoutineStage(value, (source,), target, level=SortLevel(run, length, kept))
        source, spare, run = spare, source, 2 * run
