"""Elementwise ops and products."""

from __future__ import annotations

import functools
import math
import string
from collections.abc import Callable
from typing import Any

import torch

from pypto.graph import ops
from pypto.graph.dtypes import BOOL, F32, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import Symbol, is_constant
from pypto.tracing.tensors import contraction, domains, exponents, layout, pointwise, special
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import apply, cast
from pypto.tracing.trace import unsupported

_RENAMED = {
    "special_erf": "erf",
    "special_expit": "sigmoid",
    "floor_divide": "floor_div",
    "__and__": "bitwise_and",
    "__or__": "bitwise_or",
    "__xor__": "bitwise_xor",
    "__lshift__": "bitwise_left_shift",
    "__rshift__": "bitwise_right_shift",
    "clamp_min": "maximum",
    "clamp_max": "minimum",
}
_COMPOSITES: dict[str, tuple[int, Callable[..., Value]]] = {
    "isinf": (1, pointwise.is_infinite),
    "square": (1, lambda x: apply("mul", x, x)),
    "sgn": (1, ops.sign),
    "fmax": (2, pointwise.ignoring_nan(ops.maximum)),
    "fmin": (2, pointwise.ignoring_nan(ops.minimum)),
    "logaddexp": (2, pointwise.log_add_exp),
    "logical_xor": (2, ops.ne),
    "angle": (1, lambda x: ops.where(ops.isnan(x), x, cast(ops.lt(x, 0), x.dtype) * math.pi)),
    "nextafter": (2, exponents.next_after),
    "lgamma": (1, special.log_gamma),
    "digamma": (1, special.digamma),
    "erfinv": (1, special.inverse_erf),
    "special_ndtri": (1, special.normal_quantile),
    "special_erfcx": (1, special.scaled_erfc),
    **{
        name: (1, special.bessel_i(order, is_scaled=name.endswith("e")))
        for order in (0, 1)
        for name in (f"special_i{order}", f"special_i{order}e", f"special_modified_bessel_i{order}")
    },
    "i0": (1, special.bessel_i(0, is_scaled=False)),
}
_SCALING = ("mul", "floor_div", "floor_divide")


def working_dtype(dtype: DataType, *operands: Any, scales: bool = False) -> DataType:
    """Torch does not round the scalar that `scales` a 16-bit tensor, and rounds any other.

    In sums and powers we leave plain numbers unrounded too, which is only closer to float64.
    """

    def is_rounded(operand: Any) -> bool:
        if isinstance(operand, Value):
            return scales and operand is operands[-1] and operand.dtype is F32
        return isinstance(operand, Symbol) or dtype.convert(operand) != operand

    return F32 if dtype.is_float and (dtype.is_low_bit or any(map(is_rounded, operands))) else dtype


def _computing(name: str, arity: int, function: Callable[..., Value]) -> None:
    def compute(arguments: Arguments, result: DataType) -> Value:
        operands = list(arguments.values())[:arity]
        if name.startswith("logical_"):
            dtype = BOOL
        else:
            dtype = working_dtype(result, *operands, scales=True) if name in _SCALING else result
        return function(*(number(operand, dtype) for operand in operands))

    rule(name)(compute)


def _testing(name: str, arity: int, function: Callable[..., Value]) -> None:
    def compare(x: Any, other: Any = None, b: Any = None, *, promoted: DataType) -> Value:
        """Unlike NumPy, torch wraps an integer round into the tensor's type."""
        other = b if other is None else other
        return function(number(x, promoted), number(other, promoted))

    rule(name)(compare if arity == 2 else lambda x: function(x))


def _dividing(name: str, dividend: Value, divisor: Value) -> Value:
    domains.require_divisor(dividend, divisor)
    return apply(name, dividend, divisor)


for _name, _op in ops.TABLE.items():
    if isinstance(_op, ops.Elementwise):
        _COMPOSITES[_name] = _op.arity, functools.partial(apply, _name)
for _name in ("floor_div", "remainder", "fmod"):
    _COMPOSITES[_name] = 2, functools.partial(_dividing, _name)
_COMPOSITES |= {name: _COMPOSITES[ours] for name, ours in _RENAMED.items()}
for _name, _entry in _COMPOSITES.items():
    _is_test = _name in (
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "isnan",
        "isinf",
        "isfinite",
        "signbit",
    )
    (_testing if _is_test else _computing)(_name, *_entry)


def _scaled(operand: Any, factor: Any, dtype: DataType) -> Value:
    value = number(operand, dtype)
    return value if is_constant(factor, 1) else apply("mul", value, number(factor, dtype))


def _summing(name: str, is_reversed: bool = False) -> Callable[..., Value]:
    def compute(arguments: Arguments, result: DataType, alpha: Any = 1) -> Value:
        left, right = list(arguments.values())[:2][:: -1 if is_reversed else 1]
        dtype = working_dtype(result, left, right)
        dtype = F32 if dtype.is_float and not is_constant(alpha, 1) else dtype
        return apply(name, number(left, dtype), _scaled(right, alpha, dtype))

    return compute


rule("add")(_summing("add"))
rule("sub")(_summing("sub"))
rule("rsub")(_summing("sub", is_reversed=True))


@rule("div")
def divide(arguments: Arguments, result: DataType, rounding_mode: str | None = None) -> Value:
    operands = list(arguments.values())[:2]
    left, right = (number(x, working_dtype(result, *operands, scales=True)) for x in operands)
    domains.require_divisor(left, right)
    if rounding_mode == "floor":
        return apply("floor_div", left, right)
    if rounding_mode == "trunc" or not result.is_float:
        return ops.trunc_div(left, right)
    return apply("div", left, right)


@rule("pow")
def power(arguments: Arguments, result: DataType) -> Value:
    """Torch takes a square root only for an exponent that is a plain number."""
    operands = list(arguments.values())[:2]
    base, exponent = (number(x, working_dtype(result, *operands)) for x in operands)
    if isinstance(operands[1], Value):
        return domains.power(base, exponent)
    return apply("pow", base, exponent)


@rule("addcmul")
def add_product(x: Value, tensor1: Value, tensor2: Value, value: Any, result: DataType) -> Value:
    dtype = F32 if result.is_float else result
    return cast(x, dtype) + _scaled(tensor1, value, dtype) * cast(tensor2, dtype)


@rule("addcdiv")
def add_quotient(x: Value, tensor1: Value, tensor2: Value, value: Any) -> Value:
    return cast(x, F32) + _scaled(tensor1, value, F32) / cast(tensor2, F32)


@rule("lerp")
def interpolate(x: Value, end: Value, weight: Any) -> Value:
    """From the nearer end, so that a weight of 1 gives that end exactly."""
    start, end, weight = cast(x, F32), cast(end, F32), number(weight, F32)
    known = ops.constant_of(weight)
    if known is not None and abs(known) < 0.5:
        return ops.add(start, weight * (end - start))
    is_near = ops.lt(ops.abs(weight), 0.5)
    nearer = end if known is not None else pointwise.where(is_near, start, end)
    return nearer + ops.where(is_near, weight, weight - 1) * (end - start)


@rule("frexp")
def frexp(x: Value) -> list[Value]:
    return exponents.frexp(x)


@rule("round")
def round_to(x: Value, decimals: int = 0) -> Value:
    return ops.round_to(pointwise.widened(x), decimals) if decimals else apply("round", x)


@rule("clamp", "clip", "hardtanh")
def clamp(arguments: Arguments, result: DataType) -> Value:
    x, *bounds = arguments.values()
    value = cast(x, result)
    for name, bound in zip(("maximum", "minimum"), bounds, strict=True):
        if bound is not None:
            value = apply(name, value, number(bound, result))
    return value


@rule("where", applies=lambda given: len(given) == 3)
def where(arguments: Arguments, result: DataType) -> Value:
    condition, if_true, if_false = arguments.values()
    return pointwise.where(condition, number(if_true, result), number(if_false, result))


@rule("masked_fill")
def masked_fill(x: Value, mask: Value, value: Any) -> Value:
    return pointwise.where(mask, number(value, x.dtype), x)


@rule("nan_to_num")
def nan_to_num(x: Value, nan: Any, posinf: Any, neginf: Any) -> Value:
    if not x.dtype.is_float:
        return x
    top = torch.finfo(getattr(torch, x.dtype.value)).max
    given = zip((nan, posinf, neginf), (0.0, top, -top), strict=True)
    return pointwise.nan_to_num(x, *(number(b if a is None else a, x.dtype) for a, b in given))


@rule("matmul", "mm", "bmm", "mv", "dot", "vdot", "linalg_matmul", "_int_mm")
def matmul(arguments: Arguments, result: DataType) -> Value:
    left, right, *_ = arguments.values()
    return contraction.matmul(cast(left, result), cast(right, result))


@rule("_scaled_mm")
def scaled_matmul(
    x: Value, mat2: Value, scale_a: Value, scale_b: Value, bias: Value | None
) -> Value:
    """With one scale for each tensor, or for each row and column."""
    if scale_a.dtype is not F32 or any(
        x.rank == 2 and x.shape[at] != 1 for x, at in ((scale_a, 1), (scale_b, 0))
    ):
        raise unsupported("torch._scaled_mm with scales for blocks")
    product = contraction.matmul(x, mat2, wide=True)
    scaled = apply("mul", apply("mul", product, scale_a), scale_b)
    return apply("add", scaled, cast(bias, F32)) if bias else scaled


def _biased_product(left: Value, right: Value, bias: Value, alpha: Any, beta: Any) -> Value:
    """The bias joins the float32 accumulator, before the one rounding."""
    product = contraction.matmul(left, right, wide=True)
    product = _scaled(product, alpha, product.dtype)
    if is_constant(beta, 0):
        return product
    return apply("add", product, _scaled(bias, beta, product.dtype))


@rule("addmm", "baddbmm", "addmv")
def add_matmul(arguments: Arguments, alpha: Any, beta: Any) -> Value:
    bias, left, right, *_ = arguments.values()
    return _biased_product(left, right, bias, alpha, beta)


@rule("addbmm")
def add_matmuls(x: Value, batch1: Value, batch2: Value, alpha: Any, beta: Any) -> Value:
    (count, rows, depth), columns = batch1.shape, batch2.shape[-1]
    left = layout.reshape(layout.permute(batch1, [1, 0, 2]), [rows, count * depth])
    return _biased_product(left, layout.reshape(batch2, [count * depth, columns]), x, alpha, beta)


@rule("_trilinear")
def trilinear(arguments: Arguments, sumdim: list[int]) -> Value:
    """Each operand lacks the axes that it lists."""
    operands = [cast(arguments[f"i{at}"], F32) for at in (1, 2, 3)]
    labels = string.ascii_lowercase[: operands[0].rank + len(arguments["expand1"])]

    def without(axes: list[int]) -> str:
        return "".join(x for x in labels if x not in [labels[axis] for axis in axes])

    terms = (without(arguments[f"expand{at}"]) for at in (1, 2, 3))
    return contraction.einsum(f"{','.join(terms)}->{without(sumdim)}", operands)


@rule("linear")
def linear(x: Value, weight: Value, bias: Value | None) -> Value:
    weight = layout.permute(weight, range(weight.rank)[::-1])
    return _biased_product(x, weight, bias, 1, 1) if bias else contraction.matmul(x, weight)


@rule("einsum")
def einsum(equation: str, tensors: list[Value], result: DataType) -> Value:
    return contraction.einsum(equation, [cast(tensor, result) for tensor in tensors])


@rule("tensordot")
def tensordot(x: Value, other: Value, dims_self: list[int], dims_other: list[int]) -> Value:
    return contraction.tensordot(x, other, dims_self, dims_other)
