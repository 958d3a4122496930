"""Views of, and stores into, whole tensors in global memory."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.generator.calls import Calls
from orchestrator.generator.layout import Block
from orchestrator.generator.program import Call, Tensor
from orchestrator.generator.regions import UNIT, Region, Span, sizes, wide_axes
from pypto.graph import scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Shape, row_major_strides


def in_memory(name: str, shape: Shape, dtype: DataType) -> Tensor:
    """There are no tensors of rank 0."""
    return Tensor(shape or (1,), shape or (1,), dtype, name)


class Memory:
    def __init__(self) -> None:
        self.prologue: list[Call] = []
        self.locals: set[Tensor] = set()
        self.aliases: dict[tuple[Tensor, Shape], Tensor] = {}

    def declare(self, tensor: Tensor) -> Tensor:
        self.prologue.append(declaration(tensor))
        self.locals.add(tensor)
        return tensor

    def alias(self, tensor: Tensor, shape: Shape) -> Tensor:
        if tensor.shape == shape:
            return tensor
        if (tensor, shape) not in self.aliases:
            alias = in_memory(f"{tensor.name}_{len(shape)}d", shape, tensor.dtype)
            self.aliases[tensor, shape] = alias
            self.prologue.append(
                Call(alias, "reshape", (tensor, shape), {"inplace": True}, "memory")
            )
        return self.aliases[tensor, shape]

    def view(self, calls: Calls, tensor: Tensor, shape: Shape, region: Region) -> Block:
        """Reads `region` of `tensor` seen as `shape`, through an alias with the block's rank."""
        groups = _groups(shape, region)
        spans = [
            _merged([shape[at] for at in group], [region[at] for at in group]) for group in groups
        ]
        alias = self.alias(tensor, tuple(scalars.product(shape[at] for at in g) for g in groups))
        box, valid = sizes(tuple(spans)), tuple(span.valid for span in spans)
        args = [alias, box, tuple(span.offset for span in spans)]
        keywords = {} if valid == box else {"valid_shape": valid}
        view = calls.call("view", args, (box, valid), tensor.dtype, "memory", **keywords)
        return Block(view, region, sizes(region))


def declaration(tensor: Tensor) -> Call:
    return Call(tensor, "tensor", (tensor.shape, tensor.dtype), {}, "memory")


def _groups(shape: Shape, region: Region) -> list[list[int]]:
    """Runs of axes that a view can treat as one: each ends where the block is wider than 1."""
    ends = [at + 1 for at in wide_axes(sizes(region))]
    if not ends or (ends[-1] < len(shape) and (len(ends) == 1 or wide_axes(shape[ends[-1] :]))):
        ends.append(len(shape))
    if len(ends) == 1:
        ends.insert(0, max(len(shape) - 1, 0))
    return [list(range(start, end)) for start, end in zip([0, *ends], ends, strict=False)]


def _merged(shape: Sequence[scalars.Scalar], spans: Sequence[Span]) -> Span:
    last = spans[-1] if spans else UNIT
    offset = scalars.dot([span.offset for span in spans], row_major_strides(tuple(shape)))
    return Span(offset, last.size, last.valid)
