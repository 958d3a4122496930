"""Ops that rearrange elements without changing them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import Array, DataType
from pypto.graph.ir import Shape, Value
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp, broadcast_axes, corner
from pypto.graph.ops.sources import clamp_valid
from pypto.graph.scalars import Scalar


def unspecified(shape: Sequence[int], dtype: DataType) -> Array:
    """What the evaluator puts outside a valid shape, so that a leak shows."""
    return np.full(shape, np.nan if dtype.is_float else dtype.highest, dtype.numpy)


def reshape_groups(before: Shape, after: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes on each side that hold the same elements, without unit axes."""
    old, new = ([axis for axis, n in enumerate(shape) if n != 1] for shape in (before, after))
    groups = []
    while old or new:
        runs = ((i, j) for i in range(1, len(old) + 1) for j in range(1, len(new) + 1))
        i, j = next(
            (
                (i, j)
                for i, j in runs
                if scalars.product(before[a] for a in old[:i])
                == scalars.product(after[a] for a in new[:j])
            ),
            (len(old), len(new)),
        )
        groups.append((old[:i], new[:j]))
        old, new = old[i:], new[j:]
    return groups


def inverse_order(order: Sequence[int]) -> tuple[int, ...]:
    """The permutation that undoes `order`."""
    return tuple(map(order.index, range(len(order))))


class Movement(TypedOp):
    """Tiling turns these into strides and offsets."""


class View(Movement):
    """A box cut out of a value. Without `valid`, what was valid in the source stays so."""

    def __call__(
        self,
        operand: Value,
        offsets: Sequence[Scalar],
        shape: Sequence[Scalar],
        valid: Sequence[Scalar] | None = None,
    ) -> Value:
        if not operand.rank == len(offsets) == len(shape) == len(shape if valid is None else valid):
            raise self.error(f"shape, offsets and valid shape need {operand.rank} entries each")
        if valid is None:
            valid = [extent - at for extent, at in zip(operand.valid, offsets, strict=True)]
        valid = clamp_valid(valid, shape)
        return self.record([operand], operand.dtype, tuple(shape), valid, offsets=tuple(offsets))

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        cuts = zip(value.attrs["offsets"], value.shape, value.inputs[0].shape, strict=True)
        return (
            tuple(
                axis if offset == 0 and extent == source else Role.WHOLE
                for axis, (offset, extent, source) in enumerate(cuts)
            ),
        )

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        box = unspecified([resolve(extent) for extent in value.shape], value.dtype)
        starts = map(resolve, value.attrs["offsets"])
        part = inputs[0][tuple(slice(at, at + n) for at, n in zip(starts, box.shape, strict=True))]
        box[corner(part.shape)] = part
        return box


class Permute(Movement):
    def __call__(self, operand: Value, order: Sequence[int]) -> Value:
        order = tuple(self.normalise_axis(axis, operand.rank) for axis in order)
        if sorted(order) != list(range(operand.rank)):
            raise self.error(f"{list(order)} is no order of {operand.rank} axes")
        shape, valid = (tuple(s[axis] for axis in order) for s in (operand.shape, operand.valid))
        return self.record([operand], operand.dtype, shape, valid, order=order)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return (inverse_order(value.attrs["order"]),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return inputs[0].transpose(value.attrs["order"])


class Reshape(Movement):
    """Rearranges the whole box, padding included. Without `valid` all of it counts as valid."""

    def __call__(
        self, operand: Value, shape: Sequence[Scalar], valid: Sequence[Scalar] | None = None
    ) -> Value:
        if scalars.product(shape) != scalars.product(operand.shape):
            raise self.error(f"{list(operand.shape)} and {list(shape)} differ in element count")
        valid = tuple(shape) if valid is None else clamp_valid(valid, shape)
        return self.record([operand], operand.dtype, tuple(shape), valid)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        before = value.inputs[0].shape
        roles: list[int | Role] = [Role.BROADCAST if n == 1 else Role.WHOLE for n in before]
        for old, new in reshape_groups(before, value.shape):
            if len(old) == len(new) == 1:
                roles[old[0]] = new[0]
        return (tuple(roles),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return inputs[0].reshape([resolve(extent) for extent in value.shape])


class Expand(Movement):
    """Broadcasts to `shape`. Without `valid` all of it counts as valid."""

    def __call__(
        self, operand: Value, shape: Sequence[Scalar], valid: Sequence[Scalar] | None = None
    ) -> Value:
        shape = tuple(shape)
        if self.broadcast([(shape, shape), (operand.shape, operand.shape)])[0] != shape:
            raise self.error(f"{list(operand.shape)} does not stretch to {list(shape)}")
        valid = shape if valid is None else clamp_valid(valid, shape)
        return self.record([operand], operand.dtype, shape, valid)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return (broadcast_axes(value.inputs[0].shape, value.shape),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.broadcast_to(inputs[0], [resolve(extent) for extent in value.shape])


class Concat(Movement):
    """Joins boxes along `axis`. On the other axes the first operand gives the valid shape."""

    def __call__(self, operands: Sequence[Value], axis: int) -> Value:
        first, last = operands[0], operands[-1]
        axis = self.normalise_axis(axis, first.rank)
        if len({(x.dtype, x.rank, x.shape[:axis], x.shape[axis + 1 :]) for x in operands}) > 1:
            found = ", ".join(f"{x.dtype.name}{list(x.shape)}" for x in operands)
            raise self.error(f"operands may differ along axis {axis} only, got {found}")
        start = sum(x.shape[axis] for x in operands[:-1])
        shape = (*first.shape[:axis], start + last.shape[axis], *first.shape[axis + 1 :])
        valid = (*first.valid[:axis], start + last.valid[axis], *first.valid[axis + 1 :])
        return self.record(operands, first.dtype, shape, valid, axis=axis)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        roles = tuple(Role.WHOLE if a == value.attrs["axis"] else a for a in range(value.rank))
        return (roles,) * len(value.inputs)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.concatenate(inputs, value.attrs["axis"])


class Reinterpret(Movement):
    """The same bytes as a type of another width; the last axis grows or shrinks to match."""

    def __call__(self, operand: Value, dtype: DataType) -> Value:
        old, new = operand.dtype.size, dtype.size
        if scalars.modulo(operand.shape[-1] * old, new) != 0:
            raise self.error(f"a row of {operand} is no whole number of {dtype.name} elements")
        shape, valid = (
            (*s[:-1], scalars.divide(s[-1] * old, new)) for s in (operand.shape, operand.valid)
        )
        return self.record([operand], dtype, shape, valid)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return ((*range(value.rank - 1), Role.WHOLE),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.ascontiguousarray(inputs[0]).view(value.dtype.numpy)


view = View("view")
permute = Permute("permute")
reshape = Reshape("reshape")
expand = Expand("expand")
concat = Concat("concat")
reinterpret = Reinterpret("reinterpret")


def transpose(operand: Value, first: int, second: int) -> Value:
    order = list(range(operand.rank))
    first, second = (permute.normalise_axis(axis, operand.rank) for axis in (first, second))
    order[first], order[second] = second, first
    return permute(operand, order)


def unsqueeze(operand: Value, axis: int) -> Value:
    axis = reshape.normalise_axis(axis, operand.rank + 1)
    shape, valid = ((*s[:axis], 1, *s[axis:]) for s in (operand.shape, operand.valid))
    return reshape(operand, shape, valid)


def squeeze(operand: Value, axis: int) -> Value:
    axis = reshape.normalise_axis(axis, operand.rank)
    shape, valid = ((*s[:axis], *s[axis + 1 :]) for s in (operand.shape, operand.valid))
    return reshape(operand, shape, valid)
