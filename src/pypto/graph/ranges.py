"""The lowest and the highest element that a value can have."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, I8, I32, DataType
from pypto.graph.ir import Value
from pypto.graph.scalars import Expr, Scalar

End: TypeAlias = Any
"""A number, or for integers an expression."""
Bounds: TypeAlias = tuple[End, End]

_DEPTH = 14
_EXACT_IN_BFLOAT16 = 256
_PICKS = (ops.view, ops.permute, ops.reshape, ops.expand, ops.gather, ops.index_select)
_ROUNDINGS = (ops.round, ops.floor, ops.ceil, ops.trunc)
_ON_BITS = (ops.bitwise_and, ops.bitwise_or, ops.bitwise_xor, ops.bitwise_right_shift)
_MONOTONE: dict[ops.Op, Callable[[End, End], End]] = {
    ops.add: operator.add,
    ops.sub: operator.sub,
    ops.mul: operator.mul,
}


def lies_within(index: Value, low: Scalar, end: Scalar) -> bool:
    """Whether `low <= index < end` is certain."""
    lowest, highest = Ranges().of(index)
    return _is_ordered(low, lowest) and _is_ordered(highest, end - 1)


def is_non_negative(index: Value) -> bool:
    return _is_ordered(0, Ranges().of(index)[0])


def stays_between(value: Value, low: float, high: float) -> bool:
    """NaN aside, which every cast to an integer makes 0."""
    lowest, highest = Ranges(follows_floats=True).of(value)
    return _is_ordered(low, lowest) and _is_ordered(highest, high)


def _is_ordered(lower: End, upper: End) -> bool:
    if isinstance(lower, float) or isinstance(upper, float):
        return not isinstance(lower, Expr) and not isinstance(upper, Expr) and bool(lower <= upper)
    return scalars.at_least(upper, lower)


def _limits(dtype: DataType) -> Bounds:
    return (-math.inf, math.inf) if dtype.is_float else (int(dtype.lowest), int(dtype.highest))


def _extreme(pick: Callable[..., End], ends: Sequence[End]) -> End:
    is_symbolic = any(isinstance(end, Expr) for end in ends)
    return (scalars.FUNCTIONS[pick.__name__] if is_symbolic else pick)(*ends, ends[0])


def _of_bits(value: Value, operands: Sequence[Bounds]) -> Bounds | None:
    if value.dtype is BOOL or any(isinstance(end, Expr) for ends in operands for end in ends):
        return None
    if value.op is ops.bitwise_right_shift:
        (low, high), bits = operands[0], min(max(operands[1][0], 0), 64)
        return min(low >> bits, 0), max(high >> bits, 0)
    masks = [high for low, high in operands if low >= 0]
    if value.op is ops.bitwise_and and masks:
        return 0, min(masks)
    reach = 1 << max(max(end, ~end).bit_length() for ends in operands for end in ends)
    return 0 if len(masks) == len(operands) else -reach, reach - 1


@dataclass(frozen=True)
class Ranges:
    measure: Callable[[Scalar], Bounds] = lambda scalar: (scalar, scalar)
    """The bounds to take for a scalar. Left as an expression, it is taken to fit 32 bits."""
    follows_floats: bool = False
    has_elements: bool = False
    """No extreme is taken of an empty axis."""

    def of(self, value: Value, depth: int = _DEPTH) -> Bounds:
        least, most = _limits(value.dtype)
        found = self.exact(value, depth) if depth else None
        if found is None:
            return least, most
        is_wide = value.dtype.size >= I32.size
        ends = ((least, found[0]), (found[1], most))
        fits = all(
            _is_ordered(*pair) or (is_wide and any(isinstance(end, Expr) for end in pair))
            for pair in ends
        )
        return found if fits else (least, most)

    def exact(self, value: Value, depth: int = _DEPTH) -> Bounds | None:
        """Of the true results, before any wrapping. None if not known."""
        op, inputs = value.op, value.inputs
        if op is ops.full:
            fill = value.attrs["fill"]
            if not value.dtype.is_float:
                return self.measure(fill + 0)
            return None if isinstance(fill, Expr) or math.isnan(fill) else (fill, fill)
        if op in (ops.iota, ops.argsort):
            count = inputs[0].valid[value.attrs["axis"]] if inputs else value.valid[0]
            return 0, self.measure(count)[1] - 1
        data = inputs[:1] if op in _PICKS else inputs[op is ops.where :]
        is_float = any(x.dtype.is_float for x in (value, *data))
        if not data or (is_float and not self.follows_floats):
            return None
        if op in (*_PICKS, ops.where, ops.concat, ops.maximum, ops.minimum):
            return self._selection(value, [self.of(x, depth - 1) for x in data])
        if op is ops.cast or op in _ROUNDINGS:
            return self._converted(value, self.of(data[0], depth - 1), is_float)
        if op in _ON_BITS:
            return _of_bits(value, [self.of(x, depth - 1) for x in data])
        return None if is_float else self._arithmetic(value, depth - 1)

    def _selection(self, value: Value, operands: Sequence[Bounds]) -> Bounds:
        (lows, highs), (least, most) = zip(*operands, strict=True), _limits(value.dtype)
        if value.op is ops.maximum:
            lows = (_extreme(max, [low for low in lows if low != least] or [least]),)
        if value.op is ops.minimum:
            highs = (_extreme(min, [high for high in highs if high != most] or [most]),)
        return (
            least if least in lows else _extreme(min, lows),
            most if most in highs else _extreme(max, highs),
        )

    def _converted(self, value: Value, operand: Bounds, is_float: bool) -> Bounds | None:
        low, high = operand
        if not is_float:
            least, most = _limits(value.dtype)
            if value.attrs.get("saturate"):
                low, high = (
                    x if isinstance(x, Expr) else min(max(x, least), most) for x in operand
                )
            return low, high
        # Every type with a sign holds the whole numbers up to there, so rounding stops at them.
        reach = I8.highest if value.dtype is I8 else _EXACT_IN_BFLOAT16
        reach = 1 << 24 if value.op in _ROUNDINGS else reach
        if _is_ordered(-reach, low) and _is_ordered(high, reach) and value.dtype.lowest < 0:
            is_numeric = not isinstance(low, Expr) and not isinstance(high, Expr)
            return (min(math.floor(low), 0), max(math.ceil(high), 0)) if is_numeric else None
        return None

    def _arithmetic(self, value: Value, depth: int) -> Bounds | None:
        op = value.op
        folds, shrinks = (ops.sum, ops.cumsum), (ops.neg, ops.abs, ops.floor_div, ops.remainder)
        if op not in (*_MONOTONE, *folds, *shrinks, ops.amax, ops.amin):
            return None
        operands = [self.of(operand, depth) for operand in value.inputs]
        ends = [end for bounds in operands for end in bounds]
        if op in (*folds, ops.amax, ops.amin):
            count = value.inputs[0].valid[value.attrs["axis"]]
            if op not in folds:  # of no elements, they give the type's ends
                return operands[0] if self.has_elements or scalars.at_least(count, 1) else None
            ends.append(self.measure(count)[1])
        if any(isinstance(end, Expr) for end in ends):
            lows, highs = zip(*operands, strict=True)
            is_rising = op in (ops.add, ops.mul) and all(_is_ordered(0, low) for low in lows)
            # An operand that is not bounded may make the result wrap round.
            if not is_rising or any(_is_ordered(I32.highest, high) for high in highs):
                return None
            return _MONOTONE[op](*lows), _MONOTONE[op](*highs)
        if op in _MONOTONE:
            corners = [*itertools.starmap(_MONOTONE[op], itertools.product(*operands))]
            return min(corners), max(corners)
        if op is ops.remainder and operands[1][0] > 0:
            return 0, operands[1][1] - 1
        if op in folds:
            return min(ends[0], 0) * ends[2], max(ends[1], 0) * ends[2]
        reach = max(map(abs, ends))
        return 0 if min(ends) >= 0 and op is not ops.neg else -reach, reach
