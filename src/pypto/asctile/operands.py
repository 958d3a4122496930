"""Turns what users pass to a call into what the graph takes, and results back."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np

from pypto.asctile.capture import tile_capture
from pypto.asctile.errors import TileError, TileValueError, warn
from pypto.asctile.types import DataType, TensorLocation, promote, promote_scalars
from pypto.asctile.values import Integer, LocalTensor, TileScalar, integer_of, wrong_type
from pypto.graph import dtypes, ir, ops
from pypto.graph.dtypes import BOOL, F32, I32, Number
from pypto.graph.scalars import Scalar

CUBE_INPUTS = (TensorLocation.L1, TensorLocation.L0A, TensorLocation.L0B, TensorLocation.BT)


def is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_)


def is_integer(value: object) -> bool:
    return isinstance(value, Integer | Integral | np.bool_)


def tile_of(value: object, what: str) -> LocalTensor:
    if not isinstance(value, LocalTensor):
        raise wrong_type(what, "a local tensor", value)
    return value


def vector_value(tile: LocalTensor) -> ir.Value:
    if tile.location in CUBE_INPUTS:
        raise TileError(
            f"the vector unit cannot reach a tile in {tile.location.name}; copy it in to UB instead"
        )
    return tile.value


def _sequence(values: object, what: str) -> Sequence[Any]:
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise wrong_type(what, "a list of integers", values)
    return values


def integers_of(values: object, what: str) -> tuple[Scalar, ...]:
    return tuple(integer_of(value, f"each of {what}") for value in _sequence(values, what))


def constants_of(values: object, what: str) -> tuple[int, ...]:
    if not all(is_integer(value) for value in _sequence(values, what)):
        raise wrong_type(what, "a list of integers", values)
    return tuple(map(operator.index, _sequence(values, what)))


def shape_of(values: object, what: str = "shape") -> tuple[int, ...]:
    shape = constants_of(values, what)
    if min(shape, default=0) < 1:
        raise TileValueError(f"the {what} of a tile needs positive extents, got {list(shape)}")
    return shape


def spread_out(arguments: Sequence[Any]) -> Sequence[Any]:
    """For calls that take either `f(t, 2, 3)` or `f(t, [2, 3])`."""
    is_list = len(arguments) == 1 and isinstance(arguments[0], Sequence)
    return arguments[0] if is_list else arguments


def common_type(operands: Sequence[Any]) -> dtypes.DataType:
    """Tiles decide it, else typed scalars, which a float constant can only turn into floats."""
    for operand in operands:
        if not isinstance(operand, LocalTensor | TileScalar | Integer) and not is_number(operand):
            raise wrong_type("an operand", "a local tensor or a scalar", operand)
    if tiles := [x.element for x in operands if isinstance(x, LocalTensor)]:
        return reduce(promote, tiles)
    typed = [x.element for x in operands if not is_number(x)]
    found = reduce(promote_scalars, typed) if typed else I32
    has_float = any(is_number(x) and not is_integer(x) for x in operands)
    return F32 if has_float and not found.is_float else found


def constant(number: Any, dtype: dtypes.DataType) -> Number:
    """An infinity stands for the end of an integer type's range."""
    if is_integer(number) or dtype is BOOL:
        return dtype.convert(int(number) if is_integer(number) else float(number))
    number = float(number)
    if dtype.is_float:
        return dtype.convert(number)
    if math.isnan(number):
        raise TileValueError(f"{DataType(dtype)} cannot hold NaN")
    if math.isinf(number):
        return dtype.highest if number > 0 else dtype.lowest
    capture = tile_capture()
    message = f"{number} takes the tile's dtype, {DataType(dtype)}, and becomes {int(number)}"
    if not number.is_integer() and capture.is_news(message):
        warn(message, capture.location)
    return dtype.convert(number)


def value_as(operand: Any, dtype: dtypes.DataType) -> ir.Value:
    """A tile keeps its shape, and a scalar broadcasts against any."""
    if isinstance(operand, LocalTensor):
        return ops.cast(vector_value(operand), dtype, saturate=True)
    if isinstance(operand, TileScalar):
        return ops.cast(operand.value, dtype, saturate=True)
    if isinstance(operand, Integer):
        return ops.full((), operand.expr, dtype)
    if not is_number(operand):
        raise wrong_type("an operand", "a local tensor or a scalar", operand)
    return ops.full((), constant(operand, dtype), dtype)


def scalar_as(operand: Any, dtype: dtypes.DataType, what: str) -> ir.Value:
    if not isinstance(operand, TileScalar | Integer) and not is_number(operand):
        raise wrong_type(what, "a scalar", operand)
    return value_as(operand, dtype)


def scalar_result(value: ir.Value) -> TileScalar:
    return TileScalar.of(value if value.shape == (1,) else ops.reshape(value, (1,)))


def vector_result(value: ir.Value, location: TensorLocation = TensorLocation.UB) -> LocalTensor:
    mask = tile_capture().mask
    return LocalTensor.of(mask(value, None) if mask else value, location)


def result_of(value: ir.Value, operands: Sequence[Any]) -> Any:
    if any(isinstance(operand, LocalTensor) for operand in operands):
        return vector_result(value)
    if value.dtype is BOOL:  # it is there to steer control flow
        truth = integer_of(scalar_result(ops.cast(value, I32)), "a condition")
        return Integer(truth) != 0
    return scalar_result(value)
