"""Lookups of rows that one vector stage uses. It copies them straight into its tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Value
from pypto.tiling.planning import access
from pypto.tiling.planning.access import ROW, Access, RowIndex
from pypto.tiling.planning.fusion import Group, Node

_SHORTEST_ROW = 32


def access_by_rows(lookup: Value, table: Access, index: Access) -> Access:
    axis, words = lookup.attrs["axis"], ops.index_words(lookup)
    count = table.extents[axis]
    places = ops.replace_axis(table.extents, axis, scalars.divide(index.extents[0], words))
    return replace(
        table,
        strides=ops.replace_axis(table.strides, axis, ROW),
        extents=tuple(map(scalars.minimum, places, lookup.valid)),
        present=scalars.logical_and(table.present, index.present, scalars.greater(count, 0)),
        rows=RowIndex(lookup, index, count, table.strides[axis]),
    )


def can_take_rows(stage: Group, found: Access, others: Sequence[Node]) -> bool:
    """Whether it reads each row once, and nothing among `others` writes the table or the index."""
    assert found.rows
    lookup, sources = found.rows.lookup, (found.storage, found.rows.index.storage)
    if not stage.is_fusable or not scalars.at_least(lookup.shape[-1], _SHORTEST_ROW):
        return False
    if any(not isinstance(x, Value) and x.buffer.storage in sources for x in others):
        return False
    reads = set()
    for user, number in stage.uses[lookup]:
        chain = access.strip_movement(ir.operands_of(user)[number])[1]
        if any(movement.op not in (ops.reshape, ops.permute) for movement in chain):
            return False
        frame, moved = stage.operand_frame(user, number), access.fold(found, chain)
        if moved is None or not set(frame) >= set(stage.axes):
            return False
        reads.add(frozenset(x for x in zip(frame, moved.strides, strict=True) if x[0]))
    return len(reads) == 1
