"""Chooses which axes make up the rows of each matmul.

The left operand's axes that the right one lacks can be grouped in any way: query heads that share
their keys, say, and the queries' positions. Short ones are merged, so that the cube is full and
reads the right operand once. Long ones stay apart, so that a block of rows is a box of the input.
What follows the matmul row by row is done in the same grouping, which leaves no reshape between
it and the next.
"""

from __future__ import annotations

from collections.abc import Collection
from functools import partial

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Shape, Value
from pypto.graph.rewriter import again, rewritten
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.block_sizes import MATRIX_ROWS
from pypto.tiling.rewrites.simplify import simplify
from pypto.tiling.rewrites.transposes import permuted_last

DEEPEST_MASK = 4
"""Elementwise ops that are done again for the merged rows, instead of copying their result."""


def group_rows(graph: Graph, fixed: Collection[Scalar]) -> Graph:
    """Axes whose extent is in `fixed` are not merged."""
    graph = rewritten(graph, _shared_axes_last)
    apart = simplify(rewritten(graph, _Grouping(None).rewrite))
    if any(map(_memory_order, apart.values)):
        graph = simplify(rewritten(apart, partial(_in_memory_order, set())))
    return rewritten(graph, _Grouping(fixed).rewrite)


def _is_short(rows: Scalar) -> bool:
    return isinstance(rows, int) and rows < MATRIX_ROWS


def _reshaped(value: Value, shape: Shape) -> Value:
    return value if value.shape == shape else ops.reshape(value, shape)


def _only(shape: Shape, axes: Collection[int]) -> list[Scalar]:
    return [extent if axis in axes else 1 for axis, extent in enumerate(shape)]


def _factors(count: Scalar, shape: Shape) -> list[Scalar]:
    """The last axes of `shape` that make up `count` elements, or as much of them as fits."""
    factors: list[Scalar] = []
    for extent in (shape[axis] for axis in reversed(ops.wide_axes(shape))):
        if (rest := scalars.divide(count, extent)) * extent != count:
            break
        factors, count = [extent, *factors], rest
    return factors if count == 1 else [count, *factors]


def _is_in_memory(value: Value) -> bool:
    return (value.inputs[0] if value.op is ops.reshape else value).op is ops.load


def _shared_axes_last(value: Value) -> Value:
    """Moves the batch axes that only the left operand has next to rows that are too few."""
    if value.op is not ops.matmul or not _is_short(value.shape[-2]):
        return value
    shapes = [ops.at_rank(operand.shape, value.rank) for operand in value.inputs]
    order = sorted(range(value.rank - 2), key=lambda axis: shapes[1][axis] == 1)
    moved = [axis for axis in order if value.shape[axis] != 1]
    if moved == sorted(moved):
        return value
    order += [value.rank - 2, value.rank - 1]
    left, right = (ops.permute(x, order) for x in map(_reshaped, value.inputs, shapes))
    back = ops.inverse_order(order)
    return ops.permute(ops.matmul(left, right, value.dtype), back)


def _first_own_axis(product: Value) -> int:
    """From there on, the right operand is the same."""
    theirs = ops.at_rank(product.inputs[1].shape, product.rank)[:-2]
    return max(ops.wide_axes(theirs), default=-1) + 1


def _memory_order(value: Value) -> list[int] | None:
    """For a matmul whose rows would make longer copies in another order of its axes."""
    if value.op is not ops.matmul:
        return None
    left, own, last = value.inputs[0], _first_own_axis(value), value.rank - 1
    if left.op is not ops.permute or left.rank != value.rank or left.attrs["order"][-1] != last:
        return None
    wide = [axis for axis in range(own, last) if left.shape[axis] != 1]
    ordered = sorted(wide, key=left.attrs["order"].__getitem__)
    if ordered == wide or scalars.variables_of(*left.shape[own:]):
        return None
    if _is_short(left.shape[ordered[-1]]) and not _is_short(left.shape[wide[-1]]):
        return None
    return [*(axis for axis in range(last) if axis not in wide), *ordered, last]


def _in_memory_order(delayed: set[Value], value: Value) -> Value:
    """What follows such a matmul is done in its order too."""
    if order := _memory_order(value):
        product = ops.matmul(ops.permute(value.inputs[0], order), value.inputs[1], value.dtype)
        result = ops.permute(product, ops.inverse_order(order))
    elif delayed.isdisjoint(value.inputs):
        return value
    else:
        result = permuted_last(delayed.__contains__, value)
    delayed.update([result] if result.op is ops.permute else [])
    return result


class _Grouping:
    def __init__(self, fixed: Collection[Scalar] | None) -> None:
        """With None, no axes are merged."""
        self.fixed = fixed
        self.grouped: dict[Value, Value] = {}
        """What each value is in the grouping of the matmul that it follows."""

    def rewrite(self, value: Value) -> Value:
        grouped = self._product(value) if value.op is ops.matmul else self._following(value)
        if grouped is None:
            return value
        grouped.name = grouped.name or value.name
        stand_in = _reshaped(grouped, value.shape)
        self.grouped[stand_in] = grouped
        return stand_in

    def _product(self, value: Value) -> Value | None:
        left, right = value.inputs
        theirs = ops.at_rank(right.shape, value.rank)[:-2]
        own = _first_own_axis(value)
        batch = ops.at_rank(left.shape, value.rank)[:own]
        source = self.grouped.get(left, left)
        if left.op is ops.reshape and left not in self.grouped and not _is_in_memory(left):
            source = left.inputs[0]
        source = source if source.shape[-1:] == left.shape[-1:] else left
        rows = self._merged(_factors(scalars.product(value.shape[own:-1]), source.shape[:-1]))
        if rows[-1] == left.shape[-2]:
            return value
        left = _reshaped(self.grouped.get(left, left), (*batch, *rows, left.shape[-1]))
        lead = (*theirs[:own], *(1,) * (len(rows) - 1)) if own else ()
        return ops.matmul(left, _reshaped(right, (*lead, *right.shape[-2:])), value.dtype)

    def _merged(self, extents: list[Scalar]) -> list[Scalar]:
        *outer, rows = extents or [1]
        while self.fixed is not None and outer and _is_short(rows) and outer[-1] not in self.fixed:
            # Otherwise no block of a dynamic number of rows would be a box of what they came from.
            if not isinstance(outer[-1], int) and scalars.modulo(MATRIX_ROWS, rows) != 0:
                break
            rows *= outer.pop()
        return [*outer, rows]

    def _following(self, value: Value) -> Value | None:
        """`value` in the grouping of an operand, if it goes row by row."""
        leader = next((x for x in value.inputs if x in self.grouped), None)
        if leader is None or value.rank < 2:
            return None
        grouped = self.grouped[leader]
        if value.op is ops.reshape:
            return grouped if value.shape[-1] == leader.shape[-1] else None
        if value.shape[:-1] != leader.shape[:-1]:
            return None
        rows, shape = grouped.shape[:-1], (*grouped.shape[:-1], value.shape[-1])
        if grouped is leader:
            return value if isinstance(value.op, ops.Pointwise | ops.Reduction) else None
        if isinstance(value.op, ops.Reduction) and value.attrs["axis"] == value.rank - 1:
            return value.op(grouped, -1)
        if not isinstance(value.op, ops.Pointwise):
            return None
        operands = [self._operand(x, value.shape[:-1], rows, DEEPEST_MASK) for x in value.inputs]
        found = [operand for operand in operands if operand]
        return again(value, found, shape=shape) if all(operands) else None

    def _operand(self, value: Value, before: Shape, after: Shape, depth: int) -> Value | None:
        """One that broadcasts to the leading axes `before`, with its rows grouped as `after`."""
        *own, last = ops.at_rank(value.shape, len(before) + 1)
        if not ops.wide_axes(own):
            return value if value.rank <= 2 else ops.reshape(value, (1, last))
        groups = [x for x in ops.reshape_groups(before, after) if any(own[at] != 1 for at in x[0])]
        stretched = _only(before, [axis for old, _ in groups for axis in old])
        shape = (*_only(after, [axis for _, new in groups for axis in new]), last)
        is_boxed = not scalars.variables_of(*(before[at] for old, _ in groups for at in old[1:]))
        if stretched == own and (is_boxed or value in self.grouped or _is_in_memory(value)):
            return _reshaped(self.grouped.get(value, value), shape)
        if not is_boxed:
            return None  # it would have to be copied into the workspace
        if isinstance(value.op, ops.Pointwise) and depth:
            operands = [self._operand(x, before, after, depth - 1) for x in value.inputs]
            result = again(value, [*filter(None, operands)], shape=shape)
            result.name = value.name
            return result
        return ops.reshape(ops.expand(value, (*stretched, last)), shape)
