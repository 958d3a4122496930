"""Integer tensors that count along their axes, as `arange(n) * 2 + 1` does."""

from __future__ import annotations

from dataclasses import dataclass

from pypto.graph import ops
from pypto.graph.ir import Value
from pypto.graph.scalars import Expr, Scalar

_DEEPEST = 12


@dataclass(frozen=True)
class Affine:
    """Of an element's index. Axes count from the end, as they do in broadcasting."""

    steps: dict[int, int]
    offset: Scalar

    def __add__(self, other: Affine) -> Affine:
        axes = self.steps.keys() | other.steps.keys()
        steps = {axis: self.steps.get(axis, 0) + other.steps.get(axis, 0) for axis in axes}
        return Affine(steps, self.offset + other.offset)

    def __mul__(self, factor: int) -> Affine:
        return Affine({axis: n * factor for axis, n in self.steps.items()}, self.offset * factor)


def affine_form(value: Value, depth: int = _DEEPEST) -> Affine | None:
    """Positions in 32 bits or more do not wrap round."""
    op = value.op
    if not depth or not value.dtype.is_integer or value.dtype.size < 4:
        return None
    if op is ops.full:
        fill = value.attrs["fill"]
        return Affine({}, fill if isinstance(fill, Expr) else int(fill))
    if op is ops.iota:
        return Affine({-1: int(value.shape != (1,))}, 0)
    if op not in (ops.cast, ops.add, ops.sub, ops.mul) and not isinstance(op, ops.Movement):
        return None
    first, last = (affine_form(x, depth - 1) for x in (value.inputs[0], value.inputs[-1]))
    if not first or not last:
        return None
    if op in (ops.add, ops.sub):
        return first + last * (1 if op is ops.add else -1)
    if op is ops.mul:
        return first * last.offset if not last.steps and isinstance(last.offset, int) else None
    return first if op is ops.cast else moved_by(first, value)


def moved_by(affine: Affine, movement: Value) -> Affine | None:
    if movement.op not in (ops.reshape, ops.permute, ops.expand, ops.view):
        return None
    (source,), (roles,) = movement.inputs, movement.op.axes(movement)
    moved = Affine({}, affine.offset)
    for axis, step in affine.steps.items():
        start = movement.attrs["offsets"][axis] if movement.op is ops.view else 0
        role = axis + source.rank if movement.op is ops.view else roles[axis]
        if source.shape[axis] == 1 or not step:
            continue
        if not isinstance(role, int):
            return None
        moved += Affine(
            {role - movement.rank: step} if movement.shape[role] != 1 else {}, start * step
        )
    return moved
