"""How blocks lie in values, and the ops that only rearrange them.

A block of a value is held without its axes of extent 1, but with at least two axes. So a block
`[1, 32, 256]` is a `[32, 256]` value, and `[1, 32]` may be a row or a column as suits its user.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeAlias

from pypto.graph import ops
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import DataType, Number
from pypto.graph.ir import Hints, Shape, Value
from pypto.graph.ops import wide_axes
from pypto.graph.scalars import Expr
from pypto.tiling.blocking.regions import Region, sizes
from pypto.tiling.upstream import MOST_JOINED

AxisOrder: TypeAlias = Sequence[int | None]
"""For each axis of a value, the axis of the block that it holds."""


@dataclass(frozen=True)
class Fill:
    """A number, or a run-time integer, that has no shape yet."""

    number: Number | Expr
    dtype: DataType


@dataclass(frozen=True)
class Block:
    data: Value | Fill
    region: Region
    extents: tuple[int, ...]
    """The region's sizes, but 1 along an axis where `data` is yet to be broadcast."""

    @property
    def dtype(self) -> DataType:
        return self.data.dtype

    @property
    def value(self) -> Value:
        assert isinstance(self.data, Value)
        return self.data

    def box(self, order: AxisOrder) -> tuple[Shape, Shape]:
        """The shape and the valid shape of its value in `order`."""
        held = [None if at is None or self.extents[at] == 1 else self.region[at] for at in order]
        return (
            tuple(span.size if span else 1 for span in held),
            tuple(span.valid if span else 1 for span in held),
        )

    def within(self, region: Region) -> Block:
        """As an operand that broadcasts to `region`."""
        return Block(self.data, region, (1,) * (len(region) - len(self.extents)) + self.extents)


@contextmanager
def implied() -> Iterator[None]:
    """What is recorded meanwhile is part of the next call in the language."""
    builder = current_builder()
    builder.hints = Hints(is_implied=True)
    yield
    builder.hints = Hints()


def constant(number: Number | Expr, dtype: DataType, region: Region) -> Block:
    return Block(Fill(number, dtype), region, (1,) * len(region))


def order_for(extents: Sequence[int], like: Sequence[Block] = ()) -> AxisOrder:
    """A vector lies as the first of `like` that is one already does, and otherwise as a row."""
    wide = wide_axes(extents)
    if len(wide) != 1:
        return wide or (None, None)
    for block in like:
        if isinstance(block.data, Value) and block.extents[wide[0]] > 1:
            return (wide[0], None) if block.data.shape[-1] == 1 else (None, wide[0])
    return None, wide[0]


def arranged(block: Block, order: AxisOrder | None = None) -> Value:
    """Without `order`, as it lies."""
    shape, valid = block.box(order or order_for(block.extents, [block]))
    if isinstance(block.data, Fill):
        return ops.full(shape, block.data.number, block.dtype, valid)
    return block.data if block.data.shape == shape else ops.reshape(block.data, shape, valid)


def stretched(block: Block, extents: Sequence[int], order: AxisOrder) -> Value:
    wide = Block(block.data, block.region, tuple(extents))
    if isinstance(block.data, Fill) or wide.extents == block.extents:
        return arranged(wide, order)
    return ops.expand(arranged(block, order), *wide.box(order))


def dense(block: Block, order: AxisOrder | None = None) -> Value:
    """All of the region, with nothing left to broadcast."""
    extents = sizes(block.region)
    if order is None and block.extents == extents and isinstance(block.data, Value):
        return block.data
    return stretched(block, extents, order or order_for(extents, [block]))


def filled_out(block: Block) -> Block:
    return Block(dense(block), block.region, sizes(block.region))


def permute(block: Block, order: Sequence[int], region: Region) -> Block:
    extents = tuple(block.extents[axis] for axis in order)
    before = wide_axes(block.extents)
    moved = [before.index(axis) for axis in order if axis in before]
    if moved == sorted(moved):
        return Block(block.data, region, extents)
    return Block(ops.permute(arranged(block, before), moved), region, extents)


def reshape(block: Block, region: Region) -> Block:
    before, after = (wide_axes(sizes(r)) for r in (block.region, region))
    if [block.region[at].size for at in before] == [region[at].size for at in after]:
        held = {new: block.extents[old] for old, new in zip(before, after, strict=True)}
        return Block(block.data, region, tuple(held.get(at, 1) for at in range(len(region))))
    result = Block(dense(block), region, sizes(region))
    return Block(arranged(result, order_for(result.extents)), region, result.extents)


def cut(block: Block, region: Region) -> Block:
    """A part of a block that spans the whole of each axis where the two differ."""
    extents = tuple(map(min, block.extents, sizes(region)))
    part = Block(block.data, region, extents)
    if extents == block.extents:
        return part
    order = order_for(block.extents, [block])
    offsets = [
        0 if at is None or region[at] == block.region[at] else region[at].offset for at in order
    ]
    shape, valid = part.box(order)
    view = ops.view(arranged(block, order), offsets, shape, None if valid == shape else valid)
    return Block(view, region, extents)


def concat(pieces: Sequence[Block], axis: int, region: Region) -> Block:
    if len(pieces) == 1:
        return Block(pieces[0].data, region, pieces[0].extents)
    order = order_for(sizes(region))
    values = [dense(piece, order) for piece in pieces]
    while len(values) > 1:
        values[:MOST_JOINED] = [ops.concat(values[:MOST_JOINED], order.index(axis))]
    return Block(values[0], region, sizes(region))
