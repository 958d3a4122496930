"""Turns a loop that only accumulates products along K into one matmul with the loop's K tile.

The sum then stays in L0C, as the user wrote it, and does not go through the vector unit each trip.

    for i in range(4):                            acc += a[:, 0:256] @ b[0:256, :]
        acc += a[:, 64i:64i+64] @ b[64i:...]  ->  in tiles of K = 64
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from pypto.asctile.padding import padded, without_padding
from pypto.frontend.liveness import place_read, place_written, variables_used
from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder
from pypto.graph.scalars import Scalar


class _NoMatch(Exception):
    pass


def merge_contractions(body: ir.Block) -> None:
    accumulators: set[ir.Storage] = set()
    _merge_loops(body, accumulators)
    if accumulators:
        _drop_unused(body, accumulators)


def _merge_loops(block: ir.Block, accumulators: set[ir.Storage]) -> None:
    statements, block[:] = block[:], []
    for statement in statements:
        for nested in ir.blocks_of(statement):
            _merge_loops(nested, accumulators)
        merged = [statement]
        if isinstance(statement, ir.Loop):
            with suppress(_NoMatch):
                merged = _Merger(statement).run(accumulators)
        block += merged
    _forward(block, accumulators)


class _Merger:
    def __init__(self, loop: ir.Loop) -> None:
        self.loop, self.builder = loop, Builder()
        self.panels: list[Scalar] = []
        """For each operand, how much of K the user brings on chip at once."""

    def run(self, accumulators: set[ir.Storage]) -> ir.Block:
        match [statement for statement in self.loop.body if not isinstance(statement, ir.Value)]:
            case [ir.Store(ir.Value(ops.add, terms), home) as store] if (
                not home.storage.is_argument
            ):
                old, term = sorted(terms, key=lambda term: place_read(term) is not home.storage)
            case _:
                raise _NoMatch
        self.home, product = home, without_padding(term, 0)
        if place_read(old) is not home.storage or old not in self.loop.body:
            raise _NoMatch
        if product.op is not ops.matmul or product.shape != home.shape:
            raise _NoMatch
        with self.builder as builder:
            builder.location, builder.hints = product.location, product.hints
            left, right = map(self._widened, product.inputs, (1, 0))
            whole = ops.matmul(left, right, product.dtype)
            whole.name = product.name
            tiles, panel = product.hints.cube_tiles, scalars.minimum(*self.panels)
            if tiles and isinstance(panel, int) and tiles.k[1] == product.inputs[0].shape[1]:
                whole.hints = replace(whole.hints, cube_tiles=replace(tiles, k=(tiles.k[0], panel)))
            total = ops.load(home) + padded(whole, ops.full((), 0, whole.dtype))
            builder.add(replace(store, value=total))
        accumulators.add(home.storage)
        return builder.body

    def _is_steady(self, value: ir.Value) -> bool:
        """Whether it is the same in every trip."""
        return value not in self.loop.body or (
            self.loop.index not in variables_used(value)
            and place_read(value) is not self.home.storage
            and all(map(self._is_steady, value.inputs))
        )

    def _hoisted(self, value: ir.Value) -> ir.Value:
        if value not in self.loop.body:
            return value
        return self.builder.add(replace(value, inputs=tuple(map(self._hoisted, value.inputs))))

    def _widened(self, value: ir.Value, axis: int) -> ir.Value:
        """What `value` is in each trip, side by side along `axis`."""
        index, step = self.loop.index, value.shape[axis]
        others = [n for at, n in enumerate(value.valid) if at != axis]
        if self._is_steady(value) or index in scalars.variables_of(*others):
            raise _NoMatch
        shape = ops.replace_axis(value.shape, axis, step * self.loop.trips)
        offsets = value.attrs.get("offsets", ())
        start = [at - index * step * (n == axis) for n, at in enumerate(offsets)]
        if offsets and index not in scalars.variables_of(*start):
            return self._swept(value, axis, start, shape)
        if value.op not in (ops.view, ops.permute, ops.reshape):
            raise _NoMatch
        (source,), (roles,) = value.inputs, value.op.axes(value)
        if axis not in roles or index in scalars.variables_of(*offsets):
            raise _NoMatch
        along = roles.index(axis)
        if value.valid[axis] != source.valid[along]:
            raise _NoMatch
        source = self._widened(source, along)
        valid = ops.replace_axis(value.valid, axis, source.valid[along])
        return self.builder.add(replace(value, inputs=(source,), shape=shape, valid=valid))

    def _swept(self, part: ir.Value, axis: int, start: list[Scalar], shape: ir.Shape) -> ir.Value:
        """All that a load or a view covers as it moves along `axis`."""
        is_load = part.op is ops.load
        if place_read(part) is self.home.storage or not all(map(self._is_steady, part.inputs)):
            raise _NoMatch
        end = (part.attrs["buffer"].shape if is_load else part.inputs[0].valid)[axis]
        there = scalars.minimum(end - part.attrs["offsets"][axis], part.shape[axis])
        if not scalars.at_least(part.valid[axis], there):
            raise _NoMatch  # a real_shape cuts each trip's part
        valid = ops.replace_axis(part.valid, axis, end - start[axis])
        self.panels.append((part if is_load else part.inputs[0]).shape[axis])
        if is_load:
            return ops.load(part.attrs["buffer"], start, shape, valid)
        return ops.view(self._hoisted(part.inputs[0]), start, shape, valid)


def _forward(block: ir.Block, accumulators: set[ir.Storage]) -> None:
    """Takes the sums from where they were made, now that no loop lies in between."""
    held: dict[object, ir.Store] = {}
    same: dict[ir.Value, ir.Value] = {}
    for statement in block[:]:
        for inner in ir.walk([statement]) if same else ():
            _substitute(inner, same)
        if isinstance(statement, ir.Store) and statement.buffer.storage in accumulators:
            if overwritten := held.get(statement.buffer.storage):
                block.remove(overwritten)
            held[statement.buffer.storage] = statement
        elif isinstance(statement, ir.Value) and place_read(statement) in held:
            same[statement] = held[place_read(statement)].value
            block.remove(statement)
        elif isinstance(statement, ir.Value) and _adds_product_to_zeros(statement):
            same[statement] = statement.inputs[1]
            block.remove(statement)
        else:
            for inner in ir.walk([statement]):
                held.pop(place_read(inner) or place_written(inner), None)


def _adds_product_to_zeros(value: ir.Value) -> bool:
    if value.op is not ops.add or ops.constant_of(value.inputs[0]) != 0:
        return False
    term = value.inputs[1]
    return without_padding(term, 0).op is ops.matmul and term.shape == value.shape


def _substitute(statement: ir.Statement, same: dict[ir.Value, ir.Value]) -> None:
    if isinstance(statement, ir.Value):
        statement.inputs = tuple(same.get(operand, operand) for operand in statement.inputs)
    elif isinstance(statement, ir.Store | ir.StoreRows):
        statement.value = same.get(statement.value, statement.value)


def _drop_unused(body: ir.Block, accumulators: set[ir.Storage]) -> None:
    unread = accumulators - set(map(place_read, ir.walk(body)))

    def keep(block: ir.Block) -> None:
        block[:] = [
            statement
            for statement in block
            if place_written(statement) not in unread
            and not (isinstance(statement, ir.Declare) and statement.storage in unread)
        ]
        for statement in block:
            for nested in ir.blocks_of(statement):
                keep(nested)

    keep(body)
