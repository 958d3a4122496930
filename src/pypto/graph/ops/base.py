"""The record that says everything about one op."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, TypeAlias

from pypto.error import FeError
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import Array, DataType
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Scalar

Resolve: TypeAlias = Callable[[Scalar], int]


class Role(Enum):
    """What becomes of an input axis that does not run parallel to an axis of the result."""

    BROADCAST = "broadcast"  # has extent 1
    REDUCED = "reduced"
    CONTRACTED = "contracted"
    WHOLE = "whole"  # any element of it may be needed


AxisMap: TypeAlias = tuple[int | Role, ...]
"""For each axis of one input: the result's axis that it runs parallel to, or its role."""

TABLE: dict[str, Op] = {}


class Op(ABC):
    """Calling an op applies its type rule and records a value with the current builder."""

    def __init__(self, name: str) -> None:
        self.name = name
        TABLE[name] = self

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        """One map for each input of `value`."""

    @abstractmethod
    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        """The NumPy meaning, from whole boxes to a whole box."""

    def record(
        self, inputs: Sequence[Value], dtype: DataType, shape: Shape, valid: Shape, **attrs: Any
    ) -> Value:
        builder = current_builder()
        return builder.add(
            Value(self, tuple(inputs), attrs, dtype, shape, valid, builder.location, builder.hints)
        )

    def error(self, message: str) -> FeError:
        return current_builder().error(f"{self.name}: {message}")

    def check_dtype(self, dtype: DataType, allowed: Sequence[DataType]) -> None:
        if dtype not in allowed:
            names = ", ".join(option.name for option in allowed)
            raise self.error(f"takes {names}, not {dtype.name}; cast the operand first")

    def normalise_axis(self, axis: int, rank: int) -> int:
        if not -rank <= axis < rank:
            raise self.error(f"axis {axis} is out of range for rank {rank}")
        return axis % rank

    def broadcast(self, boxes: Sequence[tuple[Shape, Shape]]) -> tuple[Shape, Shape]:
        """NumPy's rule on (shape, valid) pairs. The leftmost unstretched side gives `valid`."""
        rank = max(len(shape) for shape, _ in boxes)
        result: list[tuple[Scalar, Scalar]] = []
        for axis in range(-rank, 0):
            sides = [(shape[axis], valid[axis]) for shape, valid in boxes if len(shape) >= -axis]
            wide = [side for side in sides if side[0] != 1] or sides
            if any(extent != wide[0][0] for extent, _ in wide):
                shapes = " and ".join(str(list(shape)) for shape, _ in boxes)
                raise self.error(f"shapes {shapes} do not broadcast")
            result.append(wide[0])
        return tuple(extent for extent, _ in result), tuple(valid for _, valid in result)


def broadcast_axes(shape: Shape, result: Shape) -> AxisMap:
    lead = len(result) - len(shape)
    return tuple(
        lead + axis if extent == result[lead + axis] else Role.BROADCAST
        for axis, extent in enumerate(shape)
    )


def corner(extents: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(0, extent) for extent in extents)
