"""Elementwise ops. Each record of the graph's table is one, under the same name."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

from pypto.error import FeError
from pypto.frontend.enums import PrecisionType, SaturationMode
from pypto.frontend.ops.operands import number_of, operands_of, value_of
from pypto.frontend.symbolic import Element
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import BOOL, F32, DataType
from pypto.graph.ops import CastMode

# Upstream names the operands differently from op to op. Sorting by this puts any pair in order.
_OPERAND_NAMES = ["input", "input_tensor", "self", "a", "base", "input1", "first", "y", "x"]
_OPERAND_NAMES += ["other", "b", "input2", "second"]


def _truth(operand: ir.Operand) -> ir.Operand:
    if not isinstance(operand, ir.Value):
        return bool(operand)
    return operand if operand.dtype is BOOL else ops.ne(operand, 0)


def _apply(op: ops.Elementwise, operands: Sequence[ir.Operand]) -> ir.Value:
    """Integers become float32 for an op that has no integer form. Truth values mix freely."""
    if op in (ops.logical_and, ops.logical_or):
        operands = [_truth(operand) for operand in operands]
    if all(dtype.is_float for dtype in op.dtypes):
        operands = [
            ops.cast(x, F32) if isinstance(x, ir.Value) and not x.dtype.is_float else x
            for x in operands
        ]
    dtypes = [x.dtype for x in operands if isinstance(x, ir.Value)]
    fraction = next((x for x in operands if isinstance(x, float) and not x.is_integer()), None)
    if fraction is not None and dtypes and not dtypes[0].is_float:
        raise FeError(
            f"{op.name}: {fraction} does not fit the tensor's {dtypes[0].name}; "
            "cast the tensor to a float type first"
        )
    return op(*operands)


def _expose(op: ops.Elementwise) -> Callable[..., Tensor]:
    def function(*args: Any, precision_type: PrecisionType | None = None, **named: Any) -> Tensor:
        operands = [arg for arg in args if not isinstance(arg, PrecisionType)]
        operands += [named.pop(name) for name in _OPERAND_NAMES if name in named]
        if named:
            raise FeError(f"{op.name} has no parameter {next(iter(named))!r}")
        return Tensor.of(_apply(op, operands_of(op.name, operands)))

    function.__name__ = function.__qualname__ = op.name
    return function


def in_float32(function: Callable[..., ir.Value], *operands: ir.Value) -> Tensor:
    """Computes in float32 and rounds once, to the first operand's type if that is a float."""
    result = function(*(ops.cast(operand, F32) for operand in operands))
    return Tensor.of(ops.cast(result, operands[0].dtype) if operands[0].dtype.is_float else result)


def pow(base: Any, other: Any, precision_type: PrecisionType | None = None) -> Tensor:
    operands = operands_of("pow", (base, other))
    dtypes = {x.dtype for x in operands if isinstance(x, ir.Value)}
    floats = {dtype for dtype in dtypes if dtype.is_float}
    if floats or any(isinstance(x, float) for x in operands):
        common = floats.pop() if len(floats) == 1 else F32
        operands = [ops.cast(x, common) if isinstance(x, ir.Value) else x for x in operands]
    return Tensor.of(ops.pow(*operands))


def round(input: Tensor, decimals: int = 0) -> Tensor:
    return Tensor.of(ops.round_to(value_of("round", input), decimals))


def clip(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    bounds = [(op, x) for op, x in ((ops.maximum, min), (ops.minimum, max)) if x is not None]
    return Tensor.of(
        reduce(
            lambda value, step: _apply(step[0], [value, *operands_of("clip", step[1:])]),
            bounds,
            value_of("clip", input),
        )
    )


def where(condition: Tensor, input: Any, other: Any) -> Tensor:
    mask, arms = value_of("where", condition), operands_of("where", (input, other))
    if not any(isinstance(arm, ir.Value) for arm in arms):
        dtype = next((x.dtype for x in (input, other) if isinstance(x, Element)), F32)
        arms[0] = ops.full((), number_of("where", input), dtype)
    return Tensor.of(ops.where(mask, *arms))


def cast(
    input: Tensor,
    dtype: DataType,
    mode: CastMode = CastMode.CAST_NONE,
    satmode: SaturationMode = SaturationMode.OFF,
) -> Tensor:
    if not isinstance(dtype, DataType) or not isinstance(mode, CastMode):
        raise FeError(f"cast takes a pypto dtype and a pypto.CastMode, got {dtype!r} and {mode!r}")
    value = value_of("cast", input)
    if mode is CastMode.CAST_ODD and (value.dtype, dtype) != (F32, DataType.DT_FP16):
        mode = CastMode.CAST_NONE
    return Tensor.of(ops.cast(value, dtype, mode, satmode is SaturationMode.ON))


def lrelu(other: Tensor, negative_slope: Any = 0.01) -> Tensor:
    slope = number_of("lrelu", negative_slope)
    return in_float32(lambda x: ops.where(ops.gt(x, 0), x, x * slope), value_of("lrelu", other))


def prelu(self: Tensor, weight: Tensor) -> Tensor:
    """`weight` has one slope for each index of axis 1, or one for all."""
    value = value_of("prelu", self)
    slopes = ops.along(value_of("prelu", weight), min(1, value.rank - 1), value.rank)
    return Tensor.of(ops.where(ops.gt(value, 0), value, value * slopes))


def axpy_(y: Tensor, x: Tensor, alpha: Any = 1.0) -> Tensor:
    factor = number_of("axpy_", alpha)
    y.move(in_float32(lambda a, b: a + b * factor, value_of("axpy_", y), value_of("axpy_", x)))
    return y


def expand_exp_dif(input: Tensor, other: Tensor) -> Tensor:
    operands = (value_of("expand_exp_dif", x) for x in (input, other))
    return in_float32(lambda a, b: ops.exp(a - b), *operands)


_OWN = (pow, round, clip, where, cast, lrelu, prelu, axpy_, expand_exp_dif)
FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    name: _expose(op)
    for name, op in ops.TABLE.items()
    if isinstance(op, ops.Elementwise) and getattr(ops, name, None) is op
}
FUNCTIONS |= {function.__name__: function for function in _OWN} | {"greater": FUNCTIONS["gt"]}
