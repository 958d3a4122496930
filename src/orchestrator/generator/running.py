"""Ops that have a meaning only inside a loop over blocks. No kernel holds one."""

from __future__ import annotations

from collections.abc import Sequence

from pypto.error import InternalError
from pypto.graph import ops
from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.ops import AxisMap, Op, Resolve, Role
from pypto.graph.scalars import Scalar


class LoopOp(Op):
    def __init__(self, name: str) -> None:
        self.name = name  # and no entry in the op table

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        roles: tuple[AxisMap, ...] = value.attrs["roles"]
        return roles

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        raise InternalError(f"{self.name} has no meaning outside a loop")


class Running(LoopOp):
    """Each block along `axis` depends on the blocks before it."""

    def __call__(self, operand: Value, axis: int) -> Value:
        roles = (tuple(range(operand.rank)),)
        return self.record(
            [operand], operand.dtype, operand.shape, operand.valid, axis=axis, roles=roles
        )


class Rescaled(LoopOp):
    """A sum or matmul whose total so far is multiplied by the last operand before each block."""

    def __call__(self, fold: Value, factor: Value, is_masked: bool) -> Value:
        roles = fold.op.axes(fold)
        inputs, roles = [*fold.inputs, factor], (*roles, roles[0])
        return self.record(
            inputs, fold.dtype, fold.shape, fold.valid, roles=roles, is_masked=is_masked
        )


class Swept(LoopOp):
    """An indexing op that visits the first operand's indexed axis block by block."""

    def __call__(self, value: Value) -> Value:
        axis, (operand, *others) = value.attrs["axis"], value.inputs
        roles = [
            tuple(Role.REDUCED if r is Role.WHOLE else r for r in x) for x in value.op.axes(value)
        ]
        inputs = list(value.inputs)
        if value.op in (ops.scatter, ops.index_update):
            # It is the indices that are swept; each block of the target looks at them all.
            inputs, roles = [*others, operand], [*roles[1:], tuple(range(value.rank))]
        attrs = {**value.attrs, "op": value.op, "extent": operand.shape[axis]}
        return self.record(inputs, value.dtype, value.shape, value.valid, roles=(*roles,), **attrs)


class Partial(LoopOp):
    """A reduction of each of `lanes` equal shares of the axis."""

    def __call__(self, value: Value, lanes: int) -> Value:
        axis = value.attrs["axis"]
        shape = ops.replace_axis(value.shape, axis, lanes)
        roles = value.op.axes(value)
        return self.record(
            value.inputs, value.dtype, shape, shape, roles=roles, axis=axis, reduction=value.op
        )


class SetAside(LoopOp):
    """The same value by way of the workspace, so that its users choose their own blocks."""

    def __call__(self, operand: Value) -> Value:
        roles = ((Role.BROADCAST,) * operand.rank,)
        return self.record([operand], operand.dtype, operand.shape, operand.valid, roles=roles)


class RowAt(LoopOp):
    """`index_select` one slice at a time: each index is read as a scalar, and moves a view."""

    def __call__(self, value: Value, index: Value, position: Scalar) -> Value:
        table, axis = value.inputs[0], value.attrs["axis"]
        roles = tuple(Role.WHOLE if at == axis else at for at in range(table.rank)), (axis,)
        attrs = {**value.attrs, "roles": roles, "position": position}
        return self.record([table, index], value.dtype, value.shape, value.shape, **attrs)


class ElementAt(LoopOp):
    """`gather` one element at a time, likewise."""

    def __call__(self, value: Value, index: Value, position: Scalar) -> Value:
        attrs = {**value.attrs, "roles": value.op.axes(value), "position": position}
        return self.record([value.inputs[0], index], value.dtype, value.shape, value.valid, **attrs)


class Leaders(LoopOp):
    """`argsort` for a few places. They start as the first elements, and meet the rest in blocks."""

    def __call__(self, value: Value) -> Value:
        (keys,), axis = value.inputs, value.attrs["axis"]
        count = value.shape[axis]
        first = ops.narrow(keys, axis, 0, count)
        rest = ops.narrow(keys, axis, count, keys.shape[axis] - count)
        roles = tuple(
            tuple(role if at == axis else at for at in range(keys.rank))
            for role in (Role.REDUCED, Role.WHOLE)
        )
        return self.record(
            [rest, first], value.dtype, value.shape, value.valid, roles=roles, **value.attrs
        )


running_max = Running("running_max")
"""The maximum up to and with this block, but never minus infinity."""
decay = Running("decay")
"""exp(the maximum before this block - `running_max`)."""
running_scans = {scan: Running(scan.name) for scan in ops.SCANS}
rescaled = Rescaled("rescaled")
swept = Swept("swept")
partial = Partial("partial")
set_aside = SetAside("set_aside")
row_at = RowAt("row_at")
element_at = ElementAt("element_at")
leaders = Leaders("leaders")
