"""Lookups of pages that only matmuls use. The cube makes them itself, on the way to L1."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.tiling.planning import access
from pypto.tiling.planning.access import ROW, Access, PageTable

_MOST_PITCH, _FRACTAL_ROWS = 65535, 16


def paged_accesses(graph: ir.Graph) -> dict[Value, Access]:
    users: dict[Value, list[tuple[ir.Statement, Value]]] = defaultdict(list)
    blocks, written = [graph.body], set[ir.Storage]()
    for statement in ir.walk(graph.body):
        blocks += ir.blocks_of(statement)
        written |= _written_by([statement])
        if not (isinstance(statement, Value) and access.is_rearrangement(statement)):
            for operand in ir.operands_of(statement):
                users[access.strip_movement(operand)[0]].append((statement, operand))
    found: dict[Value, Access] = {}
    for block in blocks:
        for lookup in (x for x in block if isinstance(x, Value) and x.op is ops.index_select):
            paged = _access_of(lookup)
            if not paged or not paged.pages or paged.pages.index.storage in written:
                continue
            is_kept = paged.storage not in _written_by([*ir.walk(block)])
            uses = users[lookup]
            if is_kept and all(user in block and _can_read(user, x, paged) for user, x in uses):
                found[lookup] = paged
    return found


def _written_by(block: ir.Block) -> set[ir.Storage]:
    return {x.buffer.storage for x in block if isinstance(x, ir.Store | ir.StoreRows)}


def _access_of(lookup: Value) -> Access | None:
    table, index = lookup.inputs
    source, chain = access.strip_movement(index)
    is_plain = lookup.attrs["axis"] == 0 and lookup.rank == 3 and not lookup.attrs["failure"]
    if not is_plain or table.op is not ops.load or source.op is not ops.load:
        return None
    places, whole = access.fold(access.load_access(source), chain), access.load_access(table)
    (page_stride, row_stride, _), rows = whole.strides, table.shape[1]
    is_near = scalars.at_least(_MOST_PITCH, row_stride)
    if not places or places.strides != (1,) or not isinstance(rows, int) or not is_near:
        return None
    dtype, position = lookup.attrs.get("index_dtype", I32), lookup.attrs["position"]
    pages = PageTable(places, dtype, position, table.valid[0], rows, page_stride, row_stride)
    present = scalars.logical_and(places.present, scalars.greater(pages.count, 0))
    strides = rows * ROW, ROW, 1
    return replace(whole, strides=strides, extents=lookup.valid, present=present, pages=pages)


def _can_read(user: ir.Statement, operand: Value, paged: Access) -> bool:
    found = access.fold(paged, access.strip_movement(operand)[1])
    if not isinstance(user, Value) or user.op not in ops.ON_CUBE or "formats" in user.attrs:
        return False
    if not found or not paged.pages or found.strides not in ((ROW, 1), (1, ROW)):
        return False
    # A transposed float32 operand is loaded a fractal's rows at a time.
    ends = scalars.partition(found.offset, [ROW])[0], paged.pages.rows
    return operand.dtype.size < 4 or all(scalars.modulo(n, _FRACTAL_ROWS) == 0 for n in ends)
