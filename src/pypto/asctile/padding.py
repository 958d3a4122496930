"""Padding, which is recorded wherever a read may be cut short, and kept where it can matter.

Every lane of a tile has a value. Afterwards a pass works out how much of each value reaches
memory, and only the padding inside that part becomes instructions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from pypto.frontend.liveness import variable_set
from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder
from pypto.graph.dtypes import I32, Array, Number
from pypto.graph.scalars import Scalar, Var


class Padded(ops.Pointwise):
    """The whole box, with the scalar `fill` outside the valid part of `data`."""

    def __call__(self, data: ir.Value, fill: ir.Value) -> ir.Value:
        if data.valid == data.shape:
            return data
        return self.record([data, fill], data.dtype, data.shape, data.shape)

    def evaluate(self, value: ir.Value, inputs: Sequence[Array], resolve: ops.Resolve) -> Array:
        box = np.broadcast_to(inputs[1], inputs[0].shape).copy()
        valid = ops.corner([*map(resolve, value.inputs[0].valid)])
        box[valid] = inputs[0][valid]
        return box


padded = Padded("padded")


def without_padding(value: ir.Value, neutral: Number) -> ir.Value:
    """For an op that skips what is not valid, and on which `neutral` has no effect."""
    is_neutral = value.op is padded and ops.constant_of(value.inputs[1]) == neutral
    return value.inputs[0] if is_neutral else value


def under_padding(value: ir.Value, move: Callable[[ir.Value], ir.Value]) -> ir.Value:
    """Moves the data and pads afterwards, so that the movement can still fold into the read."""
    return padded(move(value.inputs[0]), value.inputs[1]) if value.op is padded else move(value)


def reshaped(value: ir.Value, shape: Sequence[Scalar]) -> ir.Value:
    """Where only axes of extent 1 come and go, the padding stays outermost."""
    if value.shape == tuple(shape):
        return value
    if value.op is not padded or [n for n in value.shape if n != 1] != [n for n in shape if n != 1]:
        return ops.reshape(value, shape)
    sides = list(zip(value.shape, value.inputs[0].valid, strict=True))
    wide = (valid for extent, valid in sides if extent != 1)
    valid = [1 if extent == 1 else next(wide) for extent in shape]
    valid[0] *= scalars.product(valid for extent, valid in sides if extent == 1)
    return under_padding(value, lambda data: ops.reshape(data, shape, valid))


def resolve_padding(body: ir.Block) -> None:
    """Leaves no `padded` in `body`, and no unused value."""
    _expand(body, _demands(body))


def _demands(body: ir.Block) -> dict[ir.Value, ir.Shape]:
    """The corner of each value that something depends on."""
    demands: dict[ir.Value, ir.Shape] = {}
    set_later: set[Var | None] = set()

    def demand(value: ir.Value, extents: Sequence[Scalar]) -> None:
        demands[value] = tuple(map(scalars.maximum, extents, demands.get(value, extents)))

    for statement in reversed(list(ir.walk(body))):
        set_later.add(variable_set(statement))
        if not isinstance(statement, ir.Value):
            for operand in ir.operands_of(statement):
                demand(operand, operand.valid)
            continue
        if statement not in demands:
            continue
        sides = zip(demands[statement], statement.valid, strict=True)
        wanted = demands[statement] = tuple(
            valid if scalars.variables_of(n) & set_later else scalars.minimum(n, valid)
            for n, valid in sides
        )
        for operand, roles in zip(statement.inputs, statement.op.axes(statement), strict=True):
            pairs = zip(roles, operand.shape, strict=True)
            needed = [wanted[role] if isinstance(role, int) else n for role, n in pairs]
            # An index must not be junk even in a lane that is dropped.
            demand(operand, operand.shape if isinstance(statement.op, ops.Indexing) else needed)
    return demands


def _expand(block: ir.Block, demands: dict[ir.Value, ir.Shape]) -> None:
    statements, block[:] = block[:], []
    for statement in statements:
        for nested in ir.blocks_of(statement):
            _expand(nested, demands)
        if isinstance(statement, ir.Value) and statement not in demands:
            continue
        if isinstance(statement, ir.Value) and statement.op is padded:
            with Builder() as builder, builder.inside(block):
                builder.location, builder.hints = statement.location, statement.hints
                data, fill = statement.inputs
                filled = _filled(data, fill, demands[statement])
            # Its users hold it by identity.
            statement.op, statement.inputs = ops.view, (filled,)
            statement.attrs = {"offsets": (0,) * filled.rank}
        block.append(statement)


def _filled(data: ir.Value, fill: ir.Value, demand: ir.Shape) -> ir.Value:
    result = data
    for axis, (valid, wanted) in enumerate(zip(data.valid, demand, strict=True)):
        if not scalars.at_least(valid, wanted):
            inside = ops.lt(ops.positions(data, axis), ops.full((), valid, I32))
            result = ops.where(inside, result, fill)
    return result
