"""Puts the work round lookups and indexed updates where there is least of it."""

from __future__ import annotations

import math

from pypto.graph import ops, scalars
from pypto.graph.affine import affine_form
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten
from pypto.tiling.rewrites.matmul_operands import narrow_source, narrowed
from pypto.tiling.rewrites.simplify import LAYOUT, without_repeats
from pypto.tiling.rewrites.transposes import is_transpose

FEW_BINS, MANY_UPDATES = 32, 1 << 12
LONGEST_STORED = 1024
SHORTEST_TURNED, FEWEST_TURNED = 64, 1 << 16
"""The places along the axis, and the elements, from which a transpose pays."""


def rearrange_lookups(graph: Graph) -> Graph:
    if not any(isinstance(value.op, ops.Indexing) for value in graph.values):
        return graph
    for rule in (
        _as_slice,
        _as_masked_maximum,
        _before_widening,
        _after_arithmetic,
        _as_masked_sums,
    ):
        graph = rewritten(graph, rule)
    return graph


def transpose_once(graph: Graph) -> Graph:
    """Each block of a lookup needs all of its table, and would otherwise transpose it anew."""
    packed = rewritten(graph, _from_packed_rows)
    return without_repeats(packed) if len(packed.body) > len(graph.body) else packed


def _as_slice(value: Value) -> Value:
    """`x[arange(n) * 2 + 1]` is a column of `x` in rows of two."""
    if value.op is not ops.index_select or not (form := affine_form(value.inputs[1])):
        return value
    table, axis, step = value.inputs[0], value.attrs["axis"], form.steps.get(-1, 0)
    count, start = value.shape[axis], form.offset
    if step < 1 or not isinstance(start, int) or start < 0:
        return value
    first = start - start % step
    if not scalars.at_least(table.shape[axis], first + count * step):
        return value
    shape = (*value.shape[: axis + 1], step, *value.shape[axis + 1 :])
    rows = ops.reshape(ops.narrow(table, axis, first, count * step), shape)
    return ops.reshape(ops.narrow(rows, axis + 1, start % step, 1), value.shape)


def _as_masked_maximum(value: Value) -> Value:
    """A label's logit is picked as the logits stream by. A lookup would need them all stored."""
    if value.op is not ops.gather or not value.dtype.is_float:
        return value
    (table, index), axis = value.inputs, value.attrs["axis"]
    extent, is_one = table.shape[axis], value.shape == ops.replace_axis(table.shape, axis, 1)
    if not is_one or scalars.at_least(LONGEST_STORED, extent) or not _is_of_product(table):
        return value
    last = ops.full((), extent - 1, I32)
    place = ops.minimum(ops.maximum(ops.cast(index, I32, saturate=True), 0), last)
    return ops.amax(ops.where(ops.eq(ops.positions(table, axis), place), table, -math.inf), axis)


def _is_of_product(value: Value) -> bool:
    """Whether it is a matmul's result, scaled, capped or given a bias at most."""
    while isinstance(value.op, ops.Pointwise) or value.op is ops.reshape:
        value = max(value.inputs, key=lambda x: x.shape == value.shape)
    return value.op is ops.matmul


def _before_widening(value: Value) -> Value:
    if value.op not in (ops.gather, ops.index_select):
        return value
    table, index = value.inputs
    if not (dtype := narrow_source(table)):
        return value
    return ops.cast(again(value, [narrowed(table), index], dtype), F32)


def _after_arithmetic(value: Value) -> Value:
    """`f(a[i], b[i])` is `f(a, b)[i]`, which is less work where rows are taken more than once."""
    lookups = [x for x in value.inputs if x.op is ops.index_select and x.shape == value.shape]
    if not lookups or not isinstance(value.op, ops.Pointwise):
        return value
    (table, index), axis = lookups[0].inputs, lookups[0].attrs["axis"]
    back = axis - value.rank
    is_alike = all(
        (x.inputs[0].shape, x.inputs[1], x.attrs["axis"]) == (table.shape, index, axis)
        if x in lookups
        else x.rank < -back or x.shape[back] == 1
        for x in value.inputs
    )
    is_shorter = scalars.at_least(value.shape[axis], table.shape[axis] + 1)
    if not (is_alike and is_shorter) or _unmoved(table).op is ops.load:
        return value
    operands = [x.inputs[0] if x in lookups else x for x in value.inputs]
    return again(lookups[0], [again(value, operands, shape=table.shape), index], value.dtype)


def _as_masked_sums(value: Value) -> Value:
    """The scalar unit of one core would add each number to its bin."""
    if value.op is not ops.index_update or value.attrs["combine"] is not ops.add:
        return value
    target, index, source = value.inputs
    is_crowded = scalars.at_least(FEW_BINS, value.shape[0]) and not scalars.at_least(
        MANY_UPDATES, index.shape[0]
    )
    if value.rank > 1 or value.dtype not in (F32, I32) or not is_crowded:
        return value
    bins = ops.reshape(ops.iota(value.shape[0]), (value.shape[0], 1))
    terms = ops.where(ops.eq(bins, ops.cast(index, I32, saturate=True)), source, 0)
    return target + ops.reshape(ops.sum(terms, 1), value.shape)


def _unmoved(value: Value) -> Value:
    while value.op in LAYOUT:
        value = value.inputs[0]
    return value


def _is_transposed(value: Value) -> bool:
    while value.op in LAYOUT and not is_transpose(value):
        value = value.inputs[0]
    return is_transpose(value)


def _from_packed_rows(value: Value) -> Value:
    if not isinstance(value.op, ops.Indexing) or scalars.variables_of(*value.shape):
        return value
    (table, index, *updates), axis, last = value.inputs, value.attrs["axis"], value.rank - 1
    if value.op is ops.index_select and _is_transposed(table):
        is_reused = scalars.at_least(value.shape[axis], table.shape[axis])
        return again(value, [ops.spill(table), index]) if is_reused else value
    is_long = scalars.at_least(index.shape[-1 if index.rank == 1 else axis], SHORTEST_TURNED)
    is_large = is_long and scalars.at_least(scalars.product(index.shape), FEWEST_TURNED)
    if value.op not in (ops.gather, ops.scatter) or axis == last or not is_large:
        return value
    turned = [ops.transpose(x, axis, last) for x in (table, index, *updates)]
    shape = turned[value.op is ops.gather].shape
    result = again(value, [*map(ops.spill, turned)], shape=shape, axis=last)
    return ops.transpose(ops.spill(result), axis, last)
