"""Torch's strided tensors, as the row-major arrays that kernels take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

_UNKNOWN_SIZE = 64
"""What stands for a size that only the data gives."""


def expression_of(number: Any) -> Any:
    """A SymPy expression for a symbolic number, and else the number."""
    if not isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool):
        return number
    expression = number.node.expr
    return int(expression) if expression.is_Integer else expression


def example_of(size: Any) -> int:
    if isinstance(size, int):
        return size
    if size.node.hint is not None:
        return int(size.node.hint)
    expression = size.node.expr
    return int(expression.xreplace(dict.fromkeys(expression.free_symbols, _UNKNOWN_SIZE)))


def is_one(size: Any) -> bool:
    return bool(expression_of(size) == 1)


def is_empty(tensor: Any) -> bool:
    return any(expression_of(size) == 0 for size in tensor.shape)


@dataclass(frozen=True)
class MemoryLayout:
    order: tuple[int, ...]
    """The axes, from the outermost in memory."""
    repeated: tuple[int, ...] = ()
    """The axes of stride 0, of which memory holds one element."""

    @staticmethod
    def of(tensor: Any) -> MemoryLayout:
        """The nearest one, if the tensor has gaps."""
        wide = [axis for axis, size in enumerate(tensor.shape) if not is_one(size)]
        strides = {axis: example_of(tensor.stride(axis)) for axis in wide if not is_empty(tensor)}
        moving = [axis for axis, stride in strides.items() if stride]
        places = dict(zip(moving, sorted(moving, key=lambda axis: -strides[axis]), strict=True))
        order = tuple(places.get(axis, axis) for axis in range(tensor.ndim))
        return MemoryLayout(order, tuple(axis for axis in strides if axis not in moving))

    @property
    def is_permuted(self) -> bool:
        return list(self.order) != sorted(self.order)

    @property
    def inverse(self) -> list[int]:
        return [self.order.index(axis) for axis in range(len(self.order))]

    def stored_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(1 if axis in self.repeated else shape[axis] for axis in self.order)

    def stored(self, tensor: Any) -> Any:
        """A view, which is contiguous if the tensor has this layout."""
        for axis in self.repeated:
            tensor = tensor.narrow(axis, 0, 1)
        return tensor.permute(self.order) if self.is_permuted else tensor

    def restored(self, stored: Any) -> Any:
        """A tensor of this layout on the same memory. Autograd does not take it for a view."""
        return stored.permute(self.inverse).detach() if self.is_permuted else stored


def is_dense(tensor: Any) -> bool:
    """Whether its elements fill a run of memory at every size, in some order."""
    expected = 1
    for axis in reversed(MemoryLayout.of(tensor).order):
        size = tensor.shape[axis]
        if not is_one(size) and not statically_known_true(tensor.stride(axis) == expected):
            return is_empty(tensor)
        expected = expected * size
    return True
