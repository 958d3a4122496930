"""Rewrites a computation so that the float64 steps which need it are done in pairs of float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import cast

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import F32, I64
from pypto.graph.ir import Value, ancestors
from pypto.tracing.computation import Computation, HostScalar
from pypto.tracing.float64 import pairs
from pypto.tracing.float64.integers import as_integer
from pypto.tracing.float64.needs import CIRCULAR, COMPARISONS, MOVING, SUMS, needs
from pypto.tracing.float64.pairs import Pair
from pypto.tracing.number_types import fitted
from pypto.tracing.trace import S, unrounded

ONE_TO_ONE: dict[ops.Op, Callable[..., Pair]] = {
    ops.add: pairs.add,
    ops.sub: pairs.sub,
    ops.mul: pairs.mul,
    ops.div: pairs.div,
    ops.neg: pairs.neg,
    ops.abs: pairs.absolute,
    ops.sqrt: pairs.sqrt,
    ops.exp: pairs.exp,
    ops.log: pairs.log,
    ops.pow: pairs.power,
    ops.floor: pairs.floor,
    ops.ceil: pairs.ceil,
    ops.trunc: pairs.trunc,
    ops.round: pairs.nearest,
    ops.maximum: partial(pairs.pick, choose=ops.maximum, prefers_first=ops.gt),
    ops.minimum: partial(pairs.pick, choose=ops.minimum, prefers_first=ops.lt),
    ops.remainder: partial(pairs.modulo, whole=pairs.floor, plain=ops.remainder),
    ops.fmod: partial(pairs.modulo, whole=pairs.trunc, plain=ops.fmod),
    ops.floor_div: lambda a, b: pairs.floor(pairs.div(a, b)),
    ops.relu: lambda x: pairs.select(ops.lt(x.high, 0), pairs.constant(0), x),
    ops.reciprocal: lambda x: pairs.div(pairs.constant(1), x),
    ops.rsqrt: lambda x: pairs.div(pairs.constant(1), pairs.sqrt(x)),
    ops.exp2: lambda x: pairs.power(pairs.constant(2), x),
}
LOW_PART = "math.isfinite({0}) and math.remainder({0}, math.ulp({0}) * 2**29)"
"""What a Python float loses as a float32, which has 29 bits fewer."""


def keep_float64(computation: Computation) -> None:
    """Values are corrected in place, so that whatever refers to them still does."""
    if not computation.float64:
        return
    corrected, paired = needs(computation)
    with _Refiner(computation) as builder:
        refiner = cast(_Refiner, builder)
        for value in computation.values:
            if value in computation.float64:
                refiner.visit(value, value in corrected, value in paired)
    for value, better in refiner.corrections.items():
        value.op, value.inputs, value.attrs = better.op, better.inputs, better.attrs
    computation.values = list(_in_order(computation.values))
    live = set(computation.values)
    computation.host_scalars += [scalar for scalar in refiner.low_scalars if scalar.value in live]


def _in_order(values: list[Value]) -> Iterator[Value]:
    """With each new value just ahead of its first use."""
    done: set[Value] = set()
    pending = values[::-1]
    while pending:
        if missing := [x for x in pending[-1].inputs if x not in done]:
            pending += missing[::-1]
        elif (value := pending.pop()) not in done:
            done.add(value)
            yield value


class _Refiner(Builder):
    """A builder that shares equal values and folds constants."""

    def __init__(self, computation: Computation) -> None:
        super().__init__()
        self.float64 = computation.float64
        self.expressions = {x.value: x.expression for x in computation.host_scalars}
        self.corrections: dict[Value, Value] = {}
        self.low_scalars: list[HostScalar] = []
        self._pairs: dict[Value, Pair] = {}
        self._numbers: dict[Value, float] = {}
        self._known: dict[Hashable, Value] = {}

    def add(self, statement: S) -> S:
        assert isinstance(statement, Value)
        statement.valid = statement.shape
        numbers = [ops.constant_of(operand) for operand in statement.inputs]
        if isinstance(statement.op, ops.Elementwise) and None not in numbers:
            with np.errstate(all="ignore"):
                number = statement.op.meaning(*np.array(numbers)).item()
            return cast(S, ops.full(statement.shape, number, statement.dtype))
        return cast(S, self._known.setdefault(_key(statement), statement))

    def visit(self, value: Value, is_corrected: bool, is_paired: bool) -> None:
        self.location = value.location
        if (number := self._number(value)) is not None:
            self._numbers[value] = number = fitted(np.array(number)).item()
            pair = pairs.constant(number)
            self._pairs[value] = Pair(
                _stretched(pair.high, value), pair.low and _stretched(pair.low, value)
            )
            if ops.constant_of(value) != F32.convert(number) and not math.isnan(number):
                self._correct(value, self._pairs[value].high)
        elif value.dtype is not F32 or value.op in CIRCULAR:
            if better := self._decided(value, is_corrected):
                self._correct(value, better)
        elif is_corrected or is_paired:
            operands = [self._pair(operand) for operand in value.inputs]
            is_lossy = value.op in SUMS or any(x.low for x in operands)
            if not is_corrected or not is_lossy:
                self._known[_key(value)] = value
            if is_corrected and is_lossy:
                self._pairs[value] = self._corrected(value, operands, is_paired)
            elif is_paired:
                self._pairs[value] = self._in_pairs(value, operands)

    def _correct(self, value: Value, better: Value) -> None:
        is_own = better.op is not ops.load and better not in self.corrections
        self.corrections[value] = (
            better if is_own and better.shape == value.shape else ops.expand(better, value.shape)
        )

    def _pair(self, value: Value) -> Pair:
        return self._pairs.get(value, Pair(value))

    def _number(self, value: Value) -> float | None:
        """Of a constant, worked out in real float64."""
        is_foldable = isinstance(value.op, ops.Elementwise) and value.dtype is F32
        if not is_foldable or not all(x in self._numbers for x in value.inputs):
            return unrounded(value)
        assert isinstance(value.op, ops.Elementwise)
        with np.errstate(all="ignore"):
            return float(value.op.meaning(*np.array([self._numbers[x] for x in value.inputs])))

    def _decided(self, value: Value, is_corrected: bool) -> Value | None:
        """A result that is no pair: a comparison, an integer or a sine."""
        is_cast = value.op is ops.cast and value.dtype.is_integer
        if is_cast and (whole := as_integer(value.inputs[0], self.float64)):
            return ops.cast(whole, value.dtype)
        operands = [self._pair(operand) for operand in value.inputs]
        if not is_corrected or not any(x.low for x in operands):
            return None
        if is_cast:
            return pairs.to_integer(operands[0], value.dtype)
        assert isinstance(value.op, ops.Elementwise)
        if value.op not in COMPARISONS:
            return value.op(pairs.within_a_turn(operands[0]))
        wholes = [x for part in value.inputs if (x := as_integer(part, self.float64))]
        if len(wholes) == 2 and any(map(_is_from_int64, wholes)):
            return value.op(*(ops.cast(x, I64) for x in wholes))
        return pairs.compare(value.op, *operands)

    def _corrected(self, value: Value, operands: list[Pair], is_paired: bool) -> Pair:
        whole = as_integer(value, self.float64)
        if value.op is ops.log and not is_paired:
            # Near 1, the low part is most of the logarithm.
            (x,) = operands
            pair = Pair(ops.log(x.high), x.low and x.low / x.high)
        elif whole and _is_from_int64(whole):
            plain = self._in_pairs(value, operands)
            fits = ops.lt(ops.abs(plain.high), 2.0**62)
            pair = pairs.select(fits, pairs.from_integer(whole), plain)
        else:
            pair = self._in_pairs(value, operands)
        pair = pairs.normalised(pair) if value.op is ops.log else pair
        self._correct(value, pair.high)
        return Pair(value, pair.low)

    def _in_pairs(self, value: Value, operands: list[Pair]) -> Pair:
        op = value.op
        if op is ops.table:
            return Pair(value, value.attrs["rest"] and ops.table(value.attrs["rest"]))
        if op in ONE_TO_ONE:
            return ONE_TO_ONE[op](*operands)
        if op in SUMS:
            return pairs.summed(operands[0], value.attrs["axis"], op)
        if op in (ops.amax, ops.amin):
            return pairs.extreme(operands[0], value.attrs["axis"], op)
        if op is ops.where:
            return pairs.select(value.inputs[0], *operands[1:])
        if op in MOVING and any(x.low for x in operands):
            highs = [x.high for x in operands]
            lows = [_low_like(x) if x.high.dtype is F32 else x.high for x in operands]
            return Pair(
                *(op.record(x, F32, value.shape, value.valid, **value.attrs) for x in (highs, lows))
            )
        if op is ops.cast and _may_be_long(value.inputs[0]):
            return pairs.from_integer(value.inputs[0])
        if value in self.expressions:
            low = ops.load(argument(f"host_low_part_{len(self.low_scalars)}", (), F32))
            self.low_scalars.append(HostScalar(low, LOW_PART.format(self.expressions[value])))
            return Pair(value, low)
        return Pair(value)


def _key(value: Value) -> Hashable:
    attrs = tuple(value.attrs.items()), repr(value.attrs.get("fill"))  # tells 0.0 from -0.0
    return value.op, value.inputs, attrs, value.dtype, value.shape


def _stretched(value: Value, like: Value) -> Value:
    if value.op is ops.full:
        return ops.full(like.shape, value.attrs["fill"], F32)
    return value if value.shape == like.shape else ops.expand(value, like.shape)


def _low_like(x: Pair) -> Value:
    return _stretched(x.low or ops.full((), 0, F32), x.high)


def _is_from_int64(whole: Value) -> bool:
    return any(x.op is ops.load and x.dtype is I64 for x in ancestors([whole]))


def _may_be_long(source: Value) -> bool:
    """Whether it may hold an integer that float32 does not."""
    if source.op is ops.iota:
        return not scalars.at_least(1 << 24, source.shape[0])
    return source.dtype.is_integer and source.dtype.size >= 4
