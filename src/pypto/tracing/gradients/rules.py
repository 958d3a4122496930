"""For each op, what the gradient of its result adds to those of its operands, in float32."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Op, Shape, Value
from pypto.tracing.gradients.pointwise import PARTIALS, STEPS
from pypto.tracing.tensors import contraction, indexing, layout, lookup, ordering, reductions
from pypto.tracing.tensors.pointwise import cast, widened
from pypto.tracing.trace import current_trace

Patch: TypeAlias = Callable[[Value], Value]
"""Adds to a part of a sum, and leaves the rest as it is."""
Term: TypeAlias = Value | Patch
Shares: TypeAlias = Iterator[tuple[Value, Callable[[], Term]]]
"""Each operand with what makes its term, which is called only if that is wanted."""


def shares_of(value: Value, gradient: Value) -> Shares:
    if value.op in STEPS:
        return iter(())
    if value.op is ops.div and (fused := _softmax(value, gradient) or _logistic(value, gradient)):
        return iter(fused)
    rule = _elementwise if value.op in PARTIALS else _RULES.get(value.op)
    if rule is None:
        raise no_gradient(value, value.op.name)
    return rule(value, gradient)


def no_gradient(value: Value, what: str) -> FeError:
    return FeError(f"we cannot differentiate {what}; write this step another way", value.location)


def zeros(shape: Shape) -> Value:
    return ops.full(shape, 0, F32)


def plus(total: Value, term: Value) -> Value:
    return term if ops.constant_of(total) == 0 else total + term


def _summed_to(gradient: Value, shape: Shape) -> Value:
    """Undoes broadcasting."""
    padded = ops.at_rank(shape, gradient.rank)
    axes = [axis for axis, extent in enumerate(padded) if extent == 1 != gradient.shape[axis]]
    return layout.reshape(reductions.reduce(ops.sum, gradient, axes, True), shape)


def _elementwise(value: Value, gradient: Value) -> Shares:
    def term(at: int) -> Value:
        share = PARTIALS[value.op][at](gradient, *map(widened, (value, *value.inputs)))
        return _summed_to(share, value.inputs[at].shape)

    return ((x, functools.partial(term, at)) for at, x in enumerate(value.inputs))


def _beneath(value: Value, *ops_: Op) -> Value:
    while value.op in ops_ and value.inputs[0].dtype.is_float and not value.dtype.is_low_bit:
        (value,) = value.inputs
    return value


def _softmax(value: Value, gradient: Value) -> list[tuple[Value, Callable[[], Term]]]:
    """`exp(x - c) / sum(exp(x - c))`. A shift along the axis changes nothing, so `c` gets none."""
    weights, total = _beneath(value.inputs[0], ops.cast), value.inputs[1]
    total, kept_shape = _beneath(total, ops.cast, ops.reshape), total.shape
    is_normalised = total.op is ops.sum and _beneath(total.inputs[0], ops.cast) is weights
    if weights.op is not ops.exp or not is_normalised or kept_shape != total.shape:
        return []
    scores, axis = _beneath(weights.inputs[0], ops.cast), total.attrs["axis"]
    if scores.op is ops.sub and scores.inputs[0].shape == scores.shape:
        is_shift = ops.at_rank(scores.inputs[1].shape, scores.rank)[axis] == 1
        scores = scores.inputs[0] if is_shift else scores
    y = widened(value)
    return [(scores, lambda: y * (gradient - ops.sum(gradient * y, axis)))]


def _logistic(value: Value, gradient: Value) -> list[tuple[Value, Callable[[], Term]]]:
    """`x / (1 + exp(z))`. Step by step, its gradient would be 0 times infinity for a large `z`."""
    dividend, divisor = value.inputs
    for one, power in itertools.permutations(divisor.inputs) if divisor.op is ops.add else ():
        if ops.constant_of(one) == 1 and power.op is ops.exp:
            (z,) = power.inputs
            share = -gradient * widened(value) * ops.sigmoid(widened(z))
            return [
                (dividend, lambda: _summed_to(gradient / widened(divisor), dividend.shape)),
                (z, functools.partial(_summed_to, share, z.shape)),
            ]
    return []


def _unary(term: Callable[[Value, Value, Value], Term]) -> Callable[[Value, Value], Shares]:
    """For an op whose first operand is its only float. `term` takes that as its third argument."""

    def rule(value: Value, gradient: Value) -> Shares:
        yield value.inputs[0], lambda: term(value, gradient, value.inputs[0])

    return rule


def _transposed(value: Value) -> Value:
    return layout.permute(value, layout.swapped(value.rank, -1, -2))


def _matmul(value: Value, gradient: Value) -> Shares:
    left, right = value.inputs

    def of_right() -> Value:
        rows, factors = widened(left), gradient
        if scalars.product(right.shape[:-2]) == 1:  # one product then sums over the batch too
            count = scalars.product(left.shape[:-1])
            rows, factors = (layout.reshape(x, [count, x.shape[-1]]) for x in (rows, factors))
            return layout.reshape(contraction.matmul(_transposed(rows), factors), right.shape)
        return _summed_to(contraction.matmul(_transposed(rows), factors), right.shape)

    yield (
        left,
        lambda: _summed_to(contraction.matmul(gradient, _transposed(widened(right))), left.shape),
    )
    yield right, of_right


def _shared_by_ties(value: Value, gradient: Value, x: Value) -> Value:
    """An extreme over several axes is one reduction, whose ties all get the same share."""
    axis = value.attrs["axis"]
    counts, whole = cast(ops.eq(x, value), F32), x
    while whole.op is value.op:
        whole = whole.inputs[0]
    if whole is not x:
        inner = [at for at, extent in enumerate(x.shape) if extent != whole.shape[at]]
        counts = reductions.reduce(ops.sum, cast(ops.eq(whole, value), F32), inner, True)
    return gradient / ops.sum(counts, axis) * counts


def _product(value: Value, gradient: Value, x: Value) -> Value:
    """The product of the other factors, also where some are 0."""
    axis, x = value.attrs["axis"], widened(x)
    is_zero = cast(ops.eq(x, 0), F32)
    factors = x + is_zero
    others = ops.prod(factors, axis) / factors
    return gradient * ops.where(ops.gt(ops.sum(is_zero, axis), is_zero), 0, others)


def _sums_from_the_end(terms: Value, axis: int) -> Value:
    return indexing.flip(ops.cumsum(indexing.flip(terms, [axis]), axis), [axis])


def _running_product(value: Value, gradient: Value, x: Value) -> Value:
    """The first 0 gets the products that lack it. Those after it get nothing."""
    axis, x = value.attrs["axis"], widened(x)
    is_zero = cast(ops.eq(x, 0), F32)
    earlier = ops.cumsum(is_zero, axis) - is_zero
    is_first = ops.gt(is_zero, earlier)
    skipping = ops.cumprod(ops.where(is_first, 1, x), axis)
    usual = _sums_from_the_end(gradient * widened(value), axis) / (x + is_zero)
    return ops.where(is_first, _sums_from_the_end(gradient * skipping, axis), usual)


def _running_extreme(value: Value, gradient: Value, x: Value) -> Patch:
    assert isinstance(value.op, ops.Scan)
    axis = value.attrs["axis"]
    places = ordering.running_extreme(x, axis, value.op)[1]
    return lambda total: lookup.put_along(total, axis, places, gradient, ops.add)


def _view(value: Value, gradient: Value, whole: Value) -> Term:
    """One that only trades a length from data for another, which a proviso makes equal, is none."""
    offsets, insisted = (
        value.attrs["offsets"],
        {x.condition for x in ops.provisos_among(current_trace().steps)},
    )
    pairs = [(a, b) for a, b in zip(value.shape, whole.shape, strict=True) if a != b]
    if all(insisted & {scalars.equal(a, b), scalars.equal(b, a)} for a, b in pairs):
        return layout.box(gradient, offsets, whole.shape)
    return lambda x: indexing.placed(
        x, offsets, plus(layout.box(x, offsets, value.shape), gradient)
    )


def _pieces(value: Value, offsets: Shape) -> Iterator[tuple[Value, Shape]]:
    if value.op is not ops.concat:
        yield value, offsets
        return
    axis = value.attrs["axis"]
    for part in value.inputs:
        yield from _pieces(part, offsets)
        offsets = layout.replaced(offsets, axis, offsets[axis] + part.shape[axis])


def _concat(value: Value, gradient: Value) -> Shares:
    """A write is a concatenation with what stays of the old tensor, which gets the rest as one."""
    pieces = [*_pieces(value, (0,) * value.rank)]

    def origin(piece: Value, offsets: Shape) -> Value | None:
        is_in_place = piece.op is ops.view and piece.attrs["offsets"] == offsets
        return piece.inputs[0] if is_in_place and piece.inputs[0].shape == value.shape else None

    old = next(filter(None, itertools.starmap(origin, pieces)), None)
    new = [(piece, at) for piece, at in pieces if old is None or origin(piece, at) is not old]
    for piece, offsets in new:
        yield piece, functools.partial(layout.box, gradient, offsets, piece.shape)
    if old:
        for piece, offsets in new:
            gradient = indexing.placed(gradient, offsets, zeros(piece.shape))
        yield old, lambda: gradient


def _slide(value: Value, gradient: Value, rows: Value) -> Value:
    """Each tap is a box of the operand."""
    axes, total = ops.sliding_axes(value), zeros(rows.shape)
    counts = [value.shape[tap] for tap, _, _ in axes]
    if scalars.variables_of(*counts):
        raise no_gradient(value, "windows that are longer than their number, which is dynamic")
    for taps in itertools.product(*(range(layout.static(n, "a window")) for n in counts)):
        part, offsets, shape = gradient, [*[0] * rows.rank], [*rows.shape]
        for (tap, place, row), at, gap in zip(axes, taps, value.attrs["dilations"], strict=True):
            part = layout.narrow(part, tap, at, 1)
            offsets[row : row + 2] = divmod(at * gap, layout.static(rows.shape[row + 1], "a step"))
            shape[row : row + 2] = value.shape[place], 1
        total = plus(
            total, indexing.placed(zeros(rows.shape), offsets, layout.reshape(part, shape))
        )
    return total


def _lookup(value: Value, gradient: Value, _: Value) -> Patch:
    put = lookup.put_along if value.op is ops.gather else lookup.put
    return lambda total: put(total, value.attrs["axis"], value.inputs[1], gradient, ops.add)


def _indexed_write(value: Value, gradient: Value) -> Shares:
    (target, index, source), axis = value.inputs, value.attrs["axis"]
    is_rows = value.op is ops.index_update
    take, put = (lookup.take, lookup.put) if is_rows else (lookup.take_along, lookup.put_along)
    if (combine := value.attrs["combine"]) not in (None, ops.add):
        raise no_gradient(value, f"a scatter by {combine.name}")

    def of_last_writes() -> Value:
        turns = ops.iota(index.shape[0 if is_rows else axis])
        if is_rows:
            last = take(put(ops.full((target.shape[axis],), -1, I32), 0, index, turns), 0, index)
            stays = layout.along(ops.eq(last, turns), axis, value.rank)
        else:
            turns = layout.along(turns, axis, value.rank)
            last = take(put(ops.full(target.shape, -1, I32), axis, index, turns), axis, index)
            stays = ops.eq(last, turns)
        return ops.where(stays, take(gradient, axis, index), 0)

    yield target, lambda: gradient if combine else put(gradient, axis, index, zeros(()))
    yield source, (lambda: take(gradient, axis, index)) if combine else of_last_writes


_RULES: dict[Op, Callable[[Value, Value], Shares]] = {
    ops.matmul: _matmul,
    ops.sum: _unary(lambda y, g, x: layout.broadcast_to(g, x.shape)),
    ops.prod: _unary(_product),
    **dict.fromkeys((ops.amax, ops.amin), _unary(_shared_by_ties)),
    ops.cumsum: _unary(lambda y, g, x: _sums_from_the_end(g, y.attrs["axis"])),
    ops.cumprod: _unary(_running_product),
    **dict.fromkeys((ops.cummax, ops.cummin), _unary(_running_extreme)),
    ops.view: _unary(_view),
    ops.permute: _unary(lambda y, g, x: layout.permute(g, ops.inverse_order(y.attrs["order"]))),
    ops.expand: _unary(lambda y, g, x: _summed_to(g, x.shape)),
    ops.concat: _concat,
    ops.slide: _unary(_slide),
    **dict.fromkeys((ops.gather, ops.index_select), _unary(_lookup)),
    **dict.fromkeys((ops.scatter, ops.index_update), _indexed_write),
}
