"""Reading and writing at positions that are themselves a tensor."""

from __future__ import annotations

from orchestrator.tracing.tensors import layout, pointwise
from pypto.graph import ops, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar

Combine = ops.Elementwise | None
"""How a new element joins the old one; None replaces it."""


def is_non_negative(value: Value) -> bool:
    if value.op is ops.full:
        return scalars.at_least(value.attrs["fill"], 0)
    if value.op is ops.iota or value.op is ops.argsort or value.dtype.lowest == 0:
        return True
    if value.op is ops.where:
        return all(map(is_non_negative, value.inputs[1:]))
    if value.op is ops.maximum:
        return any(map(is_non_negative, value.inputs))
    if value.op is ops.cast:
        return value.dtype.size >= 4 and is_non_negative(value.inputs[0])
    keeps_sign = (ops.add, ops.mul, ops.minimum, ops.view, ops.permute, ops.reshape, ops.expand)
    return value.op in (*keeps_sign, ops.amin) and all(map(is_non_negative, value.inputs))


def is_range(value: Value) -> bool:
    """Whether its elements, in order, are 0, 1, 2 and so on."""
    while value.op in (ops.cast, ops.reshape) and value.dtype.size >= 4:
        value = value.inputs[0]
    return value.op is ops.iota


def wrapped(index: Value, extent: Scalar) -> Value:
    """As int32, with negative positions counted from the end."""
    is_settled, index = is_non_negative(index), pointwise.cast(index, I32)
    if is_settled:
        return index
    return ops.where(ops.lt(index, 0), index + ops.full((), extent, I32), index)


def take(value: Value, axis: int, index: Value) -> Value:
    """`axis` gives way to the axes of `index`."""
    picked = ops.index_select(value, axis, layout.reshape(pointwise.cast(index, I32), [-1]))
    return layout.reshape(picked, layout.replaced(value.shape, axis, *index.shape))


def take_along(value: Value, axis: int, index: Value) -> Value:
    """Torch's `gather`: on the other axes, `index` may be the shorter."""
    shape = layout.replaced(index.shape, axis, value.shape[axis])
    return ops.gather(layout.box(value, [0] * value.rank, shape), axis, pointwise.cast(index, I32))


def aligned(value: Value, axis: int, index: Value) -> tuple[Value, Value]:
    """Both, broadcast against each other on every axis but `axis`."""
    index = wrapped(index, value.shape[axis])
    common = layout.broadcast_shapes(*(layout.replaced(x.shape, axis, 1) for x in (value, index)))
    value, index = (
        layout.broadcast_to(x, layout.replaced(common, axis, x.shape[axis])) for x in (value, index)
    )
    return value, index


def put_along(value: Value, axis: int, index: Value, new: Value, combine: Combine = None) -> Value:
    """Torch's `scatter`. `new` broadcasts to the shape of `index`."""
    index = pointwise.cast(index, I32)
    if index.shape == layout.replaced(value.shape, axis, 1):
        hit = ops.eq(layout.along(ops.iota(value.shape[axis]), axis, value.rank), index)
        return ops.where(hit, combine(value, new) if combine else new, value)
    return ops.scatter(value, axis, index, layout.broadcast_to(new, index.shape), combine)


def put(value: Value, axis: int, index: Value, new: Value, combine: Combine = None) -> Value:
    """The reverse of `take`."""
    new = layout.broadcast_to(new, layout.replaced(value.shape, axis, *index.shape))
    shape = layout.replaced(value.shape, axis, scalars.product(index.shape))
    index, new = layout.reshape(pointwise.cast(index, I32), [-1]), layout.reshape(new, shape)
    return ops.index_update(value, axis, index, new, combine)


def one_hot(index: Value, classes: Scalar) -> Value:
    return ops.eq(layout.unsqueeze(pointwise.cast(index, I32), -1), ops.iota(classes))
