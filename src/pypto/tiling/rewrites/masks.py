"""Finds where a row of scores turns to minus infinity for good, as under a causal mask."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial

from pypto.graph import ops
from pypto.graph.affine import Affine, affine_form, moved_by
from pypto.graph.dtypes import Number
from pypto.graph.ir import Value

_DEEPEST = 12
_ORDERS = {ops.gt: (1, -1), ops.ge: (1, 0), ops.lt: (-1, -1), ops.le: (-1, 0)}
"""Each holds where `sign * (left - right) + margin >= 0`."""


def limits_of(scores: Value, axis: int) -> tuple[ops.Limit, ...]:
    back = axis - scores.rank
    return tuple(
        ops.Limit(
            tuple(x.steps.get(at, 0) * (at != back) for at in range(-scores.rank, 0)), x.offset
        )
        for x in _unmasked(scores)
        if x.steps.get(back) == -1
    )


def _unmasked(scores: Value, depth: int = _DEEPEST) -> Iterator[Affine]:
    """What is not negative, wherever a score is above minus infinity."""
    op, inputs = scores.op, scores.inputs
    if not depth or not scores.dtype.is_float:
        return
    if op is ops.add:
        kept = inputs
    elif op in (ops.mul, ops.div):
        kept = inputs[:1] if (ops.constant_of(inputs[1]) or 0) > 0 else ()
    else:
        yield from _wherever(scores, lambda x: x != -math.inf, depth)
        kept = inputs[:1] if op is ops.cast else ()
    for operand in kept:
        yield from _unmasked(operand, depth - 1)


def _wherever(value: Value, holds: Callable[[Number], bool], depth: int) -> Iterator[Affine]:
    """What is not negative, wherever `holds` is true of an element."""
    op, inputs = value.op, value.inputs
    if not (depth := depth - 1):
        return
    constants = [*map(ops.constant_of, inputs)]
    if op is ops.where:
        for own, other in ((1, 2), (2, 1)):
            if (excluded := constants[own]) is not None and not holds(excluded):
                yield from _wherever(inputs[0], partial(operator.eq, other == 1), depth)
                yield from _wherever(inputs[other], holds, depth)
    elif op is ops.cast:
        yield from _wherever(inputs[0], lambda x: _holds_after_cast(holds, value, x), depth)
    elif op is ops.logical_not:
        yield from _wherever(inputs[0], lambda x: holds(not x), depth)
    elif op in (ops.logical_and, ops.logical_or) and not holds(op is ops.logical_or):
        for operand in inputs:
            yield from _wherever(operand, lambda x: bool(x) == (op is ops.logical_and), depth)
    elif op in (ops.eq, ops.ne) and constants[1] is not None:
        yield from _wherever(
            inputs[0], lambda x: holds((x == constants[1]) == (op is ops.eq)), depth
        )
    elif isinstance(op, ops.Movement):
        yield from filter(None, (moved_by(x, value) for x in _wherever(inputs[0], holds, depth)))
    elif op in _ORDERS and holds(True) != holds(False):
        (sign, margin), (left, right) = _ORDERS[op], (affine_form(x) for x in inputs)
        if left and right:
            gap = (left + right * -1) * sign + Affine({}, margin)
            yield gap if holds(True) else gap * -1 + Affine({}, -1)


def _holds_after_cast(holds: Callable[[Number], bool], cast: Value, number: Number) -> bool:
    is_plain = number in (0, 1) or (cast.dtype.is_float and number == -math.inf)
    return holds(number) if is_plain else True
