"""Makes a graph ready for fusion.

Afterwards there is no concat, any load may be put off until its value is used, and any chain of
movements folds into strides. Where that would not hold, a `copy` gives the value its own place.
"""

from __future__ import annotations

import bisect
from collections import defaultdict
from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Value
from pypto.graph.rewriter import Rewriter
from pypto.tiling.planning import access
from pypto.tiling.planning.access import Access, Region
from pypto.tiling.planning.dependence import may_overlap


def is_fusable(statement: ir.Statement) -> bool:
    """Whether it can share a vector stage, and so take its operands from on chip."""
    if isinstance(statement, Value):
        return isinstance(statement.op, ops.Pointwise | ops.Reduction)
    return isinstance(statement, ir.Store)


def prepare(graph: ir.Graph) -> ir.Graph:
    for step in (_ConcatSplitter, _CastSinker, _CopyInserter):
        graph = step(graph).run()
    return graph


class _ConcatSplitter(Rewriter):
    """A concat becomes one store for each piece, straight to its destination where it has one."""

    def __init__(self, graph: ir.Graph) -> None:
        super().__init__(graph)
        self.needed_whole = {
            operand
            for statement in ir.walk(graph.body)
            if not isinstance(statement, ir.Store) or statement.combine
            for operand in ir.operands_of(statement)
        }

    def visit(self, statement: ir.Statement) -> None:
        if isinstance(statement, Value) and statement.op is ops.concat:
            if statement in self.needed_whole:
                name = statement.name or "joined"
                buffer = self.local(name, statement.shape, statement.dtype)
                self._store_pieces(statement, buffer, (0,) * statement.rank)
                self.replacements[statement] = ops.load(buffer, valid=statement.valid)
        elif isinstance(statement, ir.Store) and statement.value not in self.replacements:
            self._store_pieces(statement.value, statement.buffer, statement.offsets)
        else:
            super().visit(statement)

    def _store_pieces(self, joined: Value, buffer: ir.Buffer, offsets: ir.Shape) -> None:
        axis = joined.attrs["axis"]
        at = list(offsets)
        for piece in joined.inputs:
            valid = list(map(scalars.minimum, piece.valid, joined.valid))
            valid[axis] = piece.valid[axis]
            part = ops.view(self.replacements[piece], (0,) * piece.rank, piece.shape, valid)
            self.store(part, buffer, at)
            at[axis] += piece.shape[axis]


class _CastSinker(Rewriter):
    """Repeats the cast of a constant argument where it is used, rather than storing its result."""

    def __init__(self, graph: ir.Graph) -> None:
        super().__init__(graph)
        stores = (x for x in ir.walk(graph.body) if isinstance(x, ir.Store | ir.StoreRows))
        self.written = {store.buffer.storage for store in stores}

    def visit(self, statement: ir.Statement) -> None:
        operands = self.operands(statement)
        if is_fusable(statement):
            operands = [self._sink(operand) for operand in operands]
        self.keep(statement, operands)

    def _sink(self, operand: Value) -> Value:
        base, chain = access.strip_movement(operand)
        source, casts = base, list[Value]()
        while source.op in (ops.cast, ops.bitcast):
            source, casts = source.inputs[0], [source, *casts]
        load = access.strip_movement(source)[0]
        if not casts or load.op is not ops.load or load.attrs["buffer"].storage in self.written:
            return operand
        if any(step.op is ops.reinterpret for step in chain):
            return operand
        for movement in chain:
            source = self.add(replace(movement, inputs=(source,), dtype=source.dtype))
        for cast in casts:
            source = self.add(
                replace(cast, inputs=(source,), shape=source.shape, valid=source.valid)
            )
        return source


class _CopyInserter(Rewriter):
    def __init__(self, graph: ir.Graph) -> None:
        super().__init__(graph)
        self.overwritten = _overwritten_loads(graph.body)

    def visit(self, statement: ir.Statement) -> None:
        operands = self.operands(statement)
        if isinstance(statement, Value) and access.is_rearrangement(statement):
            if not _folds(replace(statement, inputs=tuple(operands))):
                operands = [ops.copy(operands[0])]
        elif not is_fusable(statement):
            for_cube = isinstance(statement, Value) and statement.op in ops.ON_CUBE
            operands = [x if _is_readable(x, for_cube) else ops.copy(x) for x in operands]
        self.keep(statement, operands)
        if isinstance(statement, Value) and statement in self.overwritten:
            self.replacements[statement] = ops.copy(self.replacements[statement])
            self.replacements[statement].name = statement.name


def _would_be_access(value: Value) -> Access | None:
    base, chain = access.strip_movement(value)
    if base.op is ops.load:
        return access.fold(access.load_access(base), chain)
    if isinstance(base.op, ops.Nullary):
        return None
    return access.fold_temporary(access.temporary(base), base, chain)


def _folds(movement: Value) -> bool:
    base, chain = access.strip_movement(movement)
    if base.op is ops.full:
        return base.dtype is movement.dtype
    if base.op is ops.iota:
        return access.traced_axes(base, chain) is not None
    return _would_be_access(movement) is not None


def _is_readable(value: Value, for_cube: bool) -> bool:
    found = _would_be_access(value)
    if found is None:
        return False
    if not for_cube:  # a routine copies whole rows
        return found.strides[-1] == 1 or value.shape[-1] == 1
    # The cube's copies want one of the matrix's axes packed, and neither stretched.
    strides = [s for s, box in zip(found.strides[-2:], value.shape[-2:], strict=True) if box != 1]
    return 0 not in strides and (len(strides) < 2 or 1 in strides)


def _overwritten_loads(body: ir.Block) -> set[Value]:
    """The loads whose memory may be written before, or while, they are used."""
    position = {statement: number for number, statement in enumerate(ir.walk(body))}
    writes: dict[ir.Storage, list[tuple[int, Region]]] = defaultdict(list)
    for statement, number in position.items():
        if isinstance(statement, ir.Store):
            writes[statement.buffer.storage].append((number, access.store_access(statement).region))
        elif isinstance(statement, ir.StoreRows):
            writes[statement.buffer.storage].append(
                (number, access.whole(statement.buffer.storage))
            )

    needed_until: dict[Value, int] = {}

    def scan(block: ir.Block, loops: list[tuple[int, int]]) -> None:
        for statement in block:
            here = position[statement]
            if isinstance(statement, ir.Loop):
                end = here + sum(1 for _ in ir.walk(statement.body))
                scan(statement.body, [*loops, (here, end)])
            elif isinstance(statement, ir.Branch):
                scan(statement.if_true + statement.if_false, loops)
            elif not (isinstance(statement, Value) and access.is_rearrangement(statement)):
                for operand in ir.operands_of(statement):
                    base, _ = access.strip_movement(operand)
                    until = next((end for start, end in loops if start > position[base]), here)
                    needed_until[base] = max(until, needed_until.get(base, 0))

    def is_overwritten(load: Value) -> bool:
        region = access.load_access(load).region
        stores = writes[region.storage]
        first, last = (
            bisect.bisect(stores, number, key=lambda write: write[0])
            for number in (position[load], needed_until[load])
        )
        return any(may_overlap(region, written) for _, written in stores[first:last])

    scan(body, [])
    return {value for value in needed_until if value.op is ops.load and is_overwritten(value)}
