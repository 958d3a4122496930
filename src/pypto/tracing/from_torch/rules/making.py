"""Ops that make, copy or convert tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32, I64, Array, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import Symbol, example_of, extreme, to_scalar
from pypto.tracing.tensors import creation, layout, pointwise
from pypto.tracing.tensors.creation import number
from pypto.tracing.trace import current_trace, unsupported


def _filling(fill: int | None, *names: str) -> None:
    def make(arguments: Arguments, result: DataType, size: Any = None, shape: Any = None) -> Value:
        size = shape if size is None else size
        extents = next(iter(arguments.values())).shape if size is None else map(to_scalar, size)
        value = arguments.get("fill_value", arguments.get("value")) if fill is None else fill
        return layout.broadcast_to(number(value, result), tuple(extents))

    rule(*names)(make)


_filling(0, "zeros", "zeros_like", "new_zeros", "zero", "_efficientzerotensor")
_filling(
    0, "empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided", "empty_permuted"
)
_filling(1, "ones", "ones_like", "new_ones")
_filling(None, "full", "full_like", "new_full", "fill")


@rule("scalar_tensor")
def scalar_tensor(value: Any, result: DataType) -> Value:
    return number(value, result)


@rule("arange")
def arange(_: Any, end: Any, result: DataType, start: Any = 0, step: Any = 1) -> Value:
    """For integers, torch cuts the fractions off the first element and the step."""
    if result.is_integer and any(isinstance(example_of(x), float) for x in (start, end, step)):
        start, end, step = (int(x) if result is I64 else float(x) for x in (start, end, step))
        count = max(math.ceil((end - start) / step), 0)
        return pointwise.cast(ops.iota(count), result) * int(step) + int(start)
    return creation.arange(start, end, step, result)


def _evenly(start: Any, end: Any, count: Any) -> Value:
    """Each half starts at its own end, so that both ends are exact."""
    if isinstance(start, Value) or isinstance(end, Value):
        step = (number(end, F32) - number(start, F32)) / number(extreme(max, count - 1, 1), F32)
    else:
        step = number((end - start) / extreme(max, count - 1, 1), F32)
    places, total = ops.iota(to_scalar(count)), to_scalar(count)
    rest = pointwise.cast(ops.full((), total - 1, I32) - places, F32)
    is_early = ops.lt(places, ops.full((), scalars.maximum(scalars.divide(total, 2), 1), I32))
    rising = number(start, F32) + step * pointwise.cast(places, F32)
    return ops.where(is_early, rising, number(end, F32) - step * rest)


def _evenly_in_float64(start: Any, end: Any, count: Any, result: DataType) -> Array:
    """Which integer an element is cut down to depends on the last bit of a float64."""
    if isinstance(start, Value) or isinstance(end, Value):
        raise unsupported("a range of integers whose ends are tensors")
    start, end = (float(x if result.is_float else int(x)) for x in (start, end))
    places = np.arange(count := int(count))
    step = (end - start) / max(count - 1, 1)
    halves = start + step * places, end - step * places[::-1]
    return np.asarray(np.where(places < max(count // 2, 1), *halves))


@rule("linspace")
def linspace(start: Any, end: Any, steps: Any, result: DataType) -> Value:
    if result.is_float:
        return _evenly(start, end, steps)
    return creation.table(_evenly_in_float64(start, end, steps, result).astype(np.int64), result)


@rule("logspace")
def logspace(start: Any, end: Any, steps: Any, base: Any, result: DataType) -> Value:
    """A power magnifies the rounding of its exponent, so that is worked out as in float64."""
    if result.is_float and any(isinstance(x, Value | Symbol) for x in (start, end, steps, base)):
        exponents = _evenly(start, end, steps)
        whole = ops.round(exponents)
        rest = exponents - whole
        current_trace().settle(True)
        return ops.pow(number(base, F32), whole) * ops.pow(number(base, F32), rest)
    with np.errstate(all="ignore"):
        powers = float(base) ** _evenly_in_float64(start, end, steps, result)
        return creation.table(powers if result is F32 else powers.astype(result.numpy), result)


@rule("iota")
def iota(length: Any, start: Any, step: Any) -> Value:
    return creation.positions(to_scalar(length), to_scalar(start), to_scalar(step))


@rule("eye")
def eye(n: Any, m: Any = None) -> Value:
    return creation.diagonal_mask(to_scalar(n), to_scalar(n if m is None else m), 0, ops.eq)


@rule("fill_diagonal", applies=lambda given: given["self"].rank == 2 and not given["wrap"])
def fill_diagonal(x: Value, fill_value: Any) -> Value:
    mask = creation.diagonal_mask(x.shape[0], x.shape[1], 0, ops.eq)
    return ops.where(mask, number(fill_value, x.dtype), x)


@rule("tril")
def tril(x: Value, diagonal: Any) -> Value:
    return creation.triangle(x, to_scalar(diagonal), ops.le)


@rule("triu")
def triu(x: Value, diagonal: Any) -> Value:
    return creation.triangle(x, to_scalar(diagonal), ops.ge)


@rule("clone", "contiguous", "to", "_to_copy", "type_as", "convert_element_type", "positive")
def convert(x: Value) -> Value:
    return x


@rule("copy", "copy_to")
def copy(x: Value, src: Value | None = None, b: Value | None = None) -> Value:
    source = src or b
    assert source is not None
    return layout.broadcast_to(source, x.shape)
