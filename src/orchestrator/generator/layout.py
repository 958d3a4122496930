"""How blocks lie in tensors, and the calls that only rearrange them.

A block of a value is held without its axes of extent 1, but with at least two axes. So a block
`[1, 32, 256]` is a `[32, 256]` tensor, and `[1, 32]` may be a row or a column as suits its user.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from orchestrator.generator.program import Call, Constant, Tensor, Unit
from orchestrator.generator.regions import Region, sizes, wide_axes
from pypto.graph import ops
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Shape

Layout: TypeAlias = Sequence[int | None]
"""For each axis of a tensor, the axis of the block that it holds."""

_MOST_JOINED = 128


@dataclass(frozen=True)
class Block:
    data: Tensor | Constant
    region: Region
    extents: tuple[int, ...]
    """The region's sizes, but 1 along an axis where `data` is yet to be broadcast."""

    @property
    def dtype(self) -> DataType:
        return self.data.dtype

    @property
    def tensor(self) -> Tensor:
        assert isinstance(self.data, Tensor)
        return self.data

    def box(self, layout: Layout) -> tuple[Shape, Shape]:
        """The shape and the valid shape of its tensor in `layout`."""
        held = [None if at is None or self.extents[at] == 1 else self.region[at] for at in layout]
        return (
            tuple(span.size if span else 1 for span in held),
            tuple(span.valid if span else 1 for span in held),
        )

    def within(self, region: Region) -> Block:
        """As an operand that broadcasts to `region`."""
        return Block(self.data, region, (1,) * (len(region) - len(self.extents)) + self.extents)


def constant(number: Any, dtype: DataType, region: Region) -> Block:
    return Block(Constant(number, dtype), region, (1,) * len(region))


def layout_for(extents: Sequence[int], like: Sequence[Block] = ()) -> Layout:
    """A vector lies as the first of `like` that is one already does, and otherwise as a row."""
    wide = wide_axes(extents)
    if len(wide) != 1:
        return wide or (None, None)
    for block in like:
        if isinstance(block.data, Tensor) and block.extents[wide[0]] > 1:
            return (wide[0], None) if block.data.shape[-1] == 1 else (None, wide[0])
    return None, wide[0]


def dim(at: int, layout: Layout) -> int:
    return -1 if at == len(layout) - 1 else at


class LayoutCalls:
    """Hands each call to `record`, which may give back an equal result that it already has."""

    def __init__(self, record: Callable[[Call], Tensor]) -> None:
        self.record = record

    def call(
        self,
        function: str,
        args: Sequence[Any],
        box: tuple[Shape, Shape],
        dtype: DataType,
        unit: Unit = "vector",
        /,
        **keywords: Any,
    ) -> Tensor:
        return self.record(Call(Tensor(*box, dtype), function, tuple(args), keywords, unit))

    def boxed(
        self, function: str, args: Sequence[Any], box: tuple[Shape, Shape], dtype: DataType
    ) -> Tensor:
        """A call that forgets a tail unless it is given the valid shape."""
        keywords = {} if box[0] == box[1] else {"valid_shape": box[1]}
        return self.call(function, args, box, dtype, "vector", **keywords)

    def arranged(self, block: Block, layout: Layout) -> Tensor:
        box = block.box(layout)
        if isinstance(block.data, Constant):
            return self.boxed("full", [box[0], block.data, block.dtype], box, block.dtype)
        if block.data.shape == box[0]:
            return block.data
        return self.boxed("reshape", [block.data, box[0]], box, block.dtype)

    def stretched(self, block: Block, extents: Sequence[int], layout: Layout) -> Tensor:
        wide = Block(block.data, block.region, tuple(extents))
        if isinstance(block.data, Constant) or wide.extents == block.extents:
            return self.arranged(wide, layout)
        box = wide.box(layout)
        return self.boxed("expand_clone", [self.arranged(block, layout), box[0]], box, block.dtype)

    def dense(self, block: Block, layout: Layout | None = None) -> Tensor:
        """All of the region, with nothing left to broadcast."""
        extents = sizes(block.region)
        if layout is None and block.extents == extents and isinstance(block.data, Tensor):
            return block.data
        return self.stretched(block, extents, layout or layout_for(extents, [block]))

    def permute(self, block: Block, order: Sequence[int], region: Region) -> Block:
        extents = tuple(block.extents[axis] for axis in order)
        before = wide_axes(block.extents)
        moved = [before.index(axis) for axis in order if axis in before]
        swapped = [at for at, source in enumerate(moved) if source != at]
        result = Block(block.data, region, extents)
        if not swapped:
            return result
        operand, box = self.arranged(block, before), result.box(wide_axes(extents))
        if len(swapped) == 2 and (len(moved) < 4 or swapped not in ([0, 1], [0, 3])):
            tensor = self.call("transpose", [operand, *swapped], box, block.dtype)
        else:
            tensor = self.call("permute", [operand, tuple(moved)], box, block.dtype)
        return Block(tensor, region, extents)

    def reshape(self, block: Block, region: Region) -> Block:
        before, after = (wide_axes(sizes(r)) for r in (block.region, region))
        if [block.region[at].size for at in before] == [region[at].size for at in after]:
            held = {new: block.extents[old] for old, new in zip(before, after, strict=True)}
            return Block(block.data, region, tuple(held.get(at, 1) for at in range(len(region))))
        result = Block(self.dense(block), region, sizes(region))
        return Block(self.arranged(result, layout_for(result.extents)), region, result.extents)

    def cut(self, block: Block, region: Region) -> Block:
        """A part of a block that spans the whole of each axis where the two differ."""
        extents = tuple(map(min, block.extents, sizes(region)))
        part = Block(block.data, region, extents)
        if extents == block.extents:
            return part
        layout = layout_for(block.extents, [block])
        offsets = tuple(
            0 if at is None or region[at] == block.region[at] else region[at].offset
            for at in layout
        )
        box = part.box(layout)
        args = [self.arranged(block, layout), box[0], offsets]
        return Block(self.boxed("view", args, box, block.dtype), region, extents)

    def concat(self, pieces: Sequence[Block], axis: int, region: Region) -> Block:
        if len(pieces) == 1:
            return Block(pieces[0].data, region, pieces[0].extents)
        result = Block(pieces[0].data, region, sizes(region))
        layout = layout_for(result.extents)
        at = layout.index(axis)
        tensors = [self.dense(piece, layout) for piece in pieces]
        while len(tensors) > 1:
            group = tuple(tensors[:_MOST_JOINED])
            extents = sum(x.shape[at] for x in group), sum(x.valid[at] for x in group)
            sides = zip(result.box(layout), extents, strict=True)
            shape, valid = (ops.replace_axis(side, at, extent) for side, extent in sides)
            joined = self.call("concat", [group, dim(at, layout)], (shape, valid), result.dtype)
            tensors[:_MOST_JOINED] = [joined]
        return Block(tensors[0], region, result.extents)
