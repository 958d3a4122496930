"""Ops that say how work goes from block to block. Blocking turns them into loops of other ops.

Each has the meaning that it would have if one block held all of the axis.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.ops.arrangement import replace_axis
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp
from pypto.graph.ops.statistics import Scan
from pypto.graph.scalars import Scalar

LOWEST_FLOAT32 = float(np.finfo(np.float32).min)


class Blockwise(TypedOp):
    """It computes what the op `plain` does, of its first `arity` operands."""

    def instead_of(
        self, value: Value, inputs: Sequence[Value], roles: Sequence[AxisMap], **attrs: object
    ) -> Value:
        own = {"plain": value.op, "arity": len(value.inputs), "roles": tuple(roles), **attrs}
        return self.record(inputs, value.dtype, value.shape, value.valid, **value.attrs, **own)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        roles: tuple[AxisMap, ...] = value.attrs["roles"]
        return roles

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        plain = plain_form(value)
        return plain.op.evaluate(plain, inputs[: len(plain.inputs)], resolve)


def plain_form(value: Value) -> Value:
    return replace(value, op=value.attrs["plain"], inputs=value.inputs[: value.attrs["arity"]])


class Running(Blockwise):
    """Each block along `axis` depends on the blocks before it."""


class RunningScan(Running):
    def __call__(self, scan: Value) -> Value:
        assert isinstance(scan.op, Scan)
        return self.instead_of(scan, scan.inputs, [tuple(range(scan.rank))])


class RunningMax(Running):
    """The maximum up to and with this block, but never minus infinity."""

    def __call__(self, operand: Value, axis: int) -> Value:
        roles = (tuple(range(operand.rank)),)
        return self.record(
            [operand], operand.dtype, operand.shape, operand.valid, axis=axis, roles=roles
        )

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        peak = inputs[0].max(value.attrs["axis"], keepdims=True, initial=LOWEST_FLOAT32)
        return np.broadcast_to(peak, inputs[0].shape)


class Decay(RunningMax):
    """exp(the maximum before this block - `running_max`)."""

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.zeros_like(inputs[0])


@dataclass(frozen=True)
class Limit:
    """For the row at index `i`, the folded axis holds nothing past `offset + steps . i`."""

    steps: tuple[int, ...]
    offset: Scalar


class Rescaled(Blockwise):
    """A sum or matmul whose total so far is multiplied by the last operand before each block.

    A maximum only goes through the same blocks.
    """

    def __call__(
        self, fold: Value, factor: Value, is_masked: bool, limits: tuple[Limit, ...] = ()
    ) -> Value:
        roles = fold.op.axes(fold)
        inputs = [*fold.inputs, factor]
        return self.instead_of(fold, inputs, [*roles, roles[0]], is_masked=is_masked, limits=limits)


class Partials(Blockwise):
    """A reduction of each of `count` runs of the axis. Where the runs end is left open."""

    def __call__(self, reduction: Value, count: int) -> Value:
        shape = replace_axis(reduction.shape, reduction.attrs["axis"], count)
        split = replace(reduction, shape=shape, valid=shape)
        return self.instead_of(split, reduction.inputs, reduction.op.axes(reduction))

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        parts = np.full([*map(resolve, value.shape)], 0, value.dtype.numpy)
        parts[...] = value.attrs["plain"].identity(value.dtype)
        first = (slice(None),) * value.attrs["axis"] + (slice(1),)
        parts[first] = super().evaluate(value, inputs, resolve)
        return parts


class Spill(Blockwise):
    """The same value by way of the workspace, so that its users choose their own blocks."""

    def __call__(self, operand: Value) -> Value:
        roles = ((Role.BROADCAST,) * operand.rank,)
        return self.record([operand], operand.dtype, operand.shape, operand.valid, roles=roles)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return inputs[0]


class Unblocked(Blockwise):
    """A sort or an indexed op on whole tensors in memory, since no block can hold its axis."""

    def __call__(self, value: Value) -> Value:
        roles = [(Role.BROADCAST,) * operand.rank for operand in value.inputs]
        return self.instead_of(value, value.inputs, roles)


class IndexedLoad(Blockwise):
    """A lookup that reads each index as a scalar, and moves a view to its `position`."""

    def __call__(self, lookup: Value, index: Value, position: Scalar) -> Value:
        inputs = [lookup.inputs[0], index]
        return self.instead_of(lookup, inputs, lookup.op.axes(lookup), position=position)


class PageRows(TypedOp):
    """The rows along `axis` of the pages `table[index]`, end to end as the result's first axis.

    It checks no index, but takes the nearest page.
    """

    def __call__(self, table: Value, index: Value, axis: int) -> Value:
        others = (n for at, n in enumerate(table.shape) if at not in (0, axis))
        shape = (index.shape[0] * table.shape[axis], *others)
        return self.record([table, index], table.dtype, shape, shape, axis=axis)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return tuple((Role.BROADCAST,) * operand.rank for operand in value.inputs)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        pages = np.moveaxis(inputs[0].take(inputs[1], 0, mode="clip"), value.attrs["axis"], 1)
        return pages.reshape([*map(resolve, value.shape)])


page_rows = PageRows("page_rows")
running_scan = RunningScan("running_scan")
running_max = RunningMax("running_max")
decay = Decay("decay")
rescaled = Rescaled("rescaled")
partials = Partials("partials")
spill = Spill("spill")
unblocked = Unblocked("unblocked")
row_at = IndexedLoad("row_at")
"""`index_select`, one slice at a time."""
element_at = IndexedLoad("element_at")
"""`gather`, one element at a time."""
