"""An index that is read one element at a time, with its little arithmetic done on the scalar."""

from __future__ import annotations

import operator
from collections.abc import Callable

from pypto.graph import ops, scalars
from pypto.graph.dtypes import I32, I64
from pypto.graph.ir import Value
from pypto.graph.ops import ELEMENT
from pypto.graph.scalars import Scalar

_DEPTH = 7
_FUNCTIONS: dict[ops.Op, Callable[..., Scalar]] = {
    ops.where: scalars.select,
    ops.lt: scalars.less,
    ops.ne: scalars.not_equal,
    ops.minimum: scalars.minimum,
    ops.maximum: scalars.maximum,
    ops.sub: operator.sub,
}


def as_scalar(index: Value) -> tuple[Value, Scalar] | None:
    """The load that has an element for each of `index`, and the position in terms of that."""
    loads: set[Value] = set()
    position = _expression(index, loads, _DEPTH)
    if position is None or len(loads) != 1:
        return None
    (load,) = loads
    is_alike = all(
        scalars.product(ours) == scalars.product(theirs)
        for ours, theirs in ((index.shape, load.shape), (index.valid, load.valid))
    )
    return (load, position) if is_alike else None


def _expression(value: Value, loads: set[Value], depth: int) -> Scalar | None:
    if value.dtype.is_float or not depth:
        return None
    if value.op is ops.full:
        fill: Scalar = value.attrs["fill"]
        return fill + 0
    if value.op is ops.load:
        loads.add(value)
        return ELEMENT if value.dtype in (I32, I64) else None
    # An element that saturates is out of range either way, and a scalar need not be narrowed.
    is_exact = value.dtype is I64 or (value.dtype is I32 and value.attrs.get("saturate"))
    if value.op is ops.reshape or (value.op is ops.cast and is_exact):
        return _expression(value.inputs[0], loads, depth)
    if not all(x.op is ops.full or x.shape == value.shape for x in value.inputs):
        return None
    if length := _counted_from_end(value):
        position, extent = (_expression(x, loads, depth - 1) for x in (value.inputs[2], length))
        if position is None or extent is None:
            return None
        return position + scalars.less(position, 0) * extent
    if value.op not in _FUNCTIONS or (value.op is ops.sub and not _is_offset_clamp(value)):
        return None
    operands = [_expression(x, loads, depth - 1) for x in value.inputs]
    return None if None in operands else _FUNCTIONS[value.op](*operands)


def _is_offset_clamp(difference: Value) -> bool:
    """Whether it is `maximum(minimum(i, b), a) - c`, which no value of `i` makes wrap round."""
    step = difference
    for op in (ops.sub, ops.maximum, ops.minimum):
        if step.op is not op or step.inputs[1].op is not ops.full:
            return False
        step = step.inputs[0]
    return True


def _counted_from_end(value: Value) -> Value | None:
    """The `n` of `where(i < 0, i + n, i)`, a sum that cannot wrap round."""
    if value.op is not ops.where:
        return None
    test, total, index = value.inputs
    is_negative = test.op is ops.lt and ops.constant_of(test.inputs[1]) == 0
    if not (is_negative and total.op is ops.add and test.inputs[0] is total.inputs[0] is index):
        return None
    extent = total.inputs[1]
    is_extent = extent.op is ops.full and scalars.at_least(extent.attrs["fill"], 0)
    return extent if is_extent else None
