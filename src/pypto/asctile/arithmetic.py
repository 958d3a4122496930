"""Elementwise calls. Each takes tiles, run-time scalars and numbers."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from pypto.asctile.errors import TileTypeError, TileValueError
from pypto.asctile.operands import (
    common_type,
    constant,
    is_integer,
    is_number,
    result_of,
    scalar_result,
    value_as,
    vector_result,
    vector_value,
)
from pypto.asctile.types import DataType, RoundMode, TensorLocation, element_type
from pypto.asctile.values import (
    Integer,
    LocalTensor,
    TileScalar,
    integer_of,
    is_condition,
    wrong_type,
)
from pypto.graph import dtypes, ir, ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32
from pypto.graph.scalars import Scalar

IntegerRule = Callable[[Scalar, Scalar], "Scalar | None"]
"""What the scalar unit makes of two integers; None leaves them to the vector unit."""


def _named(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    return function


def _binary(
    name: str, on_values: Callable[..., ir.Value], on_integers: IntegerRule
) -> Callable[..., Any]:
    def call(input: Any, other: Any) -> Any:
        dtype = common_type((input, other))
        if is_integer(input) and is_integer(other):
            result = on_integers(integer_of(input, name), integer_of(other, name))
            if result is not None:
                return Integer(result, dtype)
        if dtype is BOOL and not name.startswith("bitwise"):
            dtype = common_type([x for x in (input, other) if not isinstance(x, LocalTensor)])
        return result_of(on_values(value_as(input, dtype), value_as(other, dtype)), (input, other))

    return _named(name, call)


def _dividing(rule: IntegerRule) -> IntegerRule:
    def checked(a: Scalar, b: Scalar) -> Scalar | None:
        if b == 0:
            raise TileValueError("division by zero")
        return rule(a, b)

    return checked


def _floor_mod(a: Scalar, b: int) -> Scalar:
    rest = scalars.modulo(a, b)
    return rest if scalars.at_least(a, 0) else scalars.modulo(rest + b, b)


def _and(a: Scalar, b: Scalar) -> Scalar | None:
    if is_condition(a) and is_condition(b):
        return scalars.logical_and(a, b)
    if isinstance(b, int) and b >= 0 and b & (b + 1) == 0:
        return _floor_mod(a, b + 1)
    if isinstance(b, int) and b < 0 and ~b & -b == 0:
        return a - _floor_mod(a, -b)
    return None


def _on_conditions(rule: IntegerRule) -> IntegerRule:
    return lambda a, b: rule(a, b) if is_condition(a) and is_condition(b) else None


def _by_constant(rule: Callable[[Scalar, int], Scalar]) -> IntegerRule:
    return lambda a, b: rule(a, b) if isinstance(b, int) and 0 <= b < 63 else None


def _shift(by_constant: ops.Shift, by_value: ops.Elementwise) -> Callable[..., ir.Value]:
    def record(value: ir.Value, count: ir.Value) -> ir.Value:
        bits = ops.constant_of(count)
        if isinstance(bits, int) and bits < 0:
            raise TileValueError(f"a shift count cannot be negative, got {bits}")
        is_plain = isinstance(bits, int) and bits < 8 * value.dtype.size
        return by_constant(value, int(bits or 0)) if is_plain else by_value(value, count)

    return record


def _divide(a: ir.Value, b: ir.Value) -> ir.Value:
    return ops.div(a, b) if a.dtype.is_float else ops.trunc_div(a, b)


def _differ(a: ir.Value, b: ir.Value) -> ir.Value:
    """In this language NaN is not even unequal to anything."""
    return ops.logical_or(ops.lt(a, b), ops.gt(a, b)) if a.dtype.is_float else ops.ne(a, b)


add = _binary("add", ops.add, operator.add)
sub = _binary("sub", ops.sub, operator.sub)
mul = _binary("mul", ops.mul, operator.mul)
div = _binary("div", _divide, _dividing(scalars.divide))
mod = _binary("mod", ops.fmod, _dividing(scalars.modulo))
pow = _binary("pow", ops.pow, _by_constant(lambda a, b: scalars.product([a] * b)))
maximum = _binary("maximum", ops.maximum, scalars.maximum)
minimum = _binary("minimum", ops.minimum, scalars.minimum)
bitwise_and = _binary("bitwise_and", ops.bitwise_and, _and)
bitwise_or = _binary("bitwise_or", ops.bitwise_or, _on_conditions(scalars.logical_or))
bitwise_xor = _binary("bitwise_xor", ops.bitwise_xor, _on_conditions(scalars.not_equal))
left_shift = _binary(
    "left_shift",
    _shift(ops.shift_left, ops.bitwise_left_shift),
    _by_constant(lambda a, b: a * (1 << b)),
)
right_shift = _binary(
    "right_shift",
    _shift(ops.shift_right, ops.bitwise_right_shift),
    _by_constant(
        lambda a, b: scalars.divide(
            a if scalars.at_least(a, 0) else a - _floor_mod(a, 1 << b), 1 << b
        )
    ),
)
equal = _binary("equal", ops.eq, scalars.equal)
not_equal = _binary("not_equal", _differ, scalars.not_equal)
less = _binary("less", ops.lt, scalars.less)
less_equal = _binary("less_equal", ops.le, scalars.less_equal)
greater = _binary("greater", ops.gt, scalars.greater)
greater_equal = _binary("greater_equal", ops.ge, scalars.greater_equal)


def _unary(
    name: str, op: ops.Elementwise, on_integer: Callable[[Scalar], Scalar] | None = None
) -> Callable[..., Any]:
    def call(input: Any) -> Any:
        dtype = common_type([input])
        if on_integer and isinstance(input, Integer):
            return Integer(on_integer(input.expr), dtype)
        if is_number(input):
            with np.errstate(all="ignore"):
                return np.asarray(
                    op.meaning(np.array([input if on_integer else float(input)]))
                ).item()
        if isinstance(input, LocalTensor) and dtype not in op.dtypes:
            raise TileTypeError(f"{name} does not take {input.dtype}; convert it with .to(dtype)")
        value = op(value_as(input, dtype if dtype in op.dtypes else F32))
        if isinstance(input, LocalTensor) and op is ops.relu:
            return vector_result(value, _after_fixpipe(input))
        return result_of(value, [input])

    return _named(name, call)


def _after_fixpipe(tile: LocalTensor) -> TensorLocation:
    """A relu or a cast of a product needs no room in UB."""
    return tile.location if tile.location is TensorLocation.L0C else TensorLocation.UB


negative = _unary("negative", ops.neg, operator.neg)
abs = _unary("abs", ops.abs, lambda a: scalars.maximum(a, -a))
relu = _unary("relu", ops.relu, lambda a: scalars.maximum(a, 0))
floor = _unary("floor", ops.floor, lambda a: a)
ceil = _unary("ceil", ops.ceil, lambda a: a)
bitwise_not = _unary(
    "bitwise_not",
    ops.bitwise_not,
    lambda a: (
        scalars.logical_not(a) if not isinstance(a, int) and a == scalars.truth(a) else -a - 1
    ),
)
exp, exp2, log, log2, sqrt, rsqrt, erf, sin, cos, tan, sinh, cosh, tanh = (
    _unary(op.name, op)
    for op in (
        *(ops.exp, ops.exp2, ops.log, ops.log2, ops.sqrt, ops.rsqrt, ops.erf),
        *(ops.sin, ops.cos, ops.tan, ops.sinh, ops.cosh, ops.tanh),
    )
)


def where(mask: Any, src0: Any, src1: Any) -> Any:
    """`src0` in the lanes where `mask` is not zero, else `src1`."""
    dtype = common_type((src0, src1))
    lanes = value_as(mask, BOOL) if not is_integer(mask) else ops.ne(value_as(mask != 0, I32), 0)
    chosen = ops.where(lanes, value_as(src0, dtype), value_as(src1, dtype))
    return result_of(chosen, (mask, src0, src1))


def cast(input: Any, dtype: DataType, round_mode: RoundMode = RoundMode.Default) -> Any:
    """Integers saturate, as they do on the chip."""
    element = element_type(dtype)
    if not isinstance(round_mode, RoundMode):
        raise wrong_type("round_mode", "an asctile.RoundMode", round_mode)
    if is_integer(input) and element.is_integer:
        number = integer_of(input, "a scalar")
        low, high = (-(2**63), 0) if element.size > 2 else (element.lowest, element.highest)
        return Integer(scalars.clamp(number, int(low), int(high)) if high else number, element)
    if isinstance(input, LocalTensor):
        source = vector_value(input)
        value = _converted(source, element, round_mode)
        return input if value is source else vector_result(value, _after_fixpipe(input))
    return scalar_result(_converted(value_as(input, common_type([input])), element, round_mode))


def _converted(value: ir.Value, dtype: dtypes.DataType, round_mode: RoundMode) -> ir.Value:
    mode = round_mode.cast_mode
    if value.dtype is dtype and dtype.is_float and mode is not ops.CastMode.CAST_NONE:
        return ops.cast(ops.cast(ops.cast(value, F32), F32, mode), dtype)
    return ops.cast(value, dtype, mode, saturate=True)


def number(value: Any, dtype: DataType) -> Any:
    """A run-time scalar of this dtype."""
    element = element_type(dtype)
    if not is_number(value):
        return cast(value, dtype)
    fill = constant(value, element)
    if element.is_float:
        return TileScalar(element, lambda: ops.full((1,), fill, element))
    return Integer(int(fill), element)


def ceildiv(x: Any, y: Any) -> Any:
    """On the host too."""
    if is_number(x) and is_number(y):
        return builtins.int(-(-x // y))
    return (x + y - 1) // y
