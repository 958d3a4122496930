"""What the type rules of all ops share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pypto.error import FeError
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import DataType
from pypto.graph.ir import TABLE as TABLE
from pypto.graph.ir import AxisMap as AxisMap
from pypto.graph.ir import Op as Op
from pypto.graph.ir import Resolve as Resolve
from pypto.graph.ir import Role as Role
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Scalar


class TypedOp(Op):
    """Calling it applies its type rule and records a value with the current builder."""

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


def wide_axes(extents: Sequence[Scalar]) -> list[int]:
    return [axis for axis, extent in enumerate(extents) if extent != 1]


def wide_extents(shape: Shape) -> Shape:
    return tuple(extent for extent in shape if extent != 1)


def at_rank(shape: Shape, rank: int) -> Shape:
    """With leading ones, as broadcasting adds them."""
    return (1,) * (rank - len(shape)) + shape


def is_contraction(value: Value) -> bool:
    return any(Role.CONTRACTED in roles for roles in value.op.axes(value))


def folded_axis(value: Value) -> int | None:
    """The first operand's axis that `value` reduces or contracts."""
    for roles in value.op.axes(value)[:1]:
        for axis, role in enumerate(roles):
            if role in (Role.REDUCED, Role.CONTRACTED):
                return axis
    return None
