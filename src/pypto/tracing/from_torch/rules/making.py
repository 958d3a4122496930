"""Ops that make, copy or convert tensors."""

from __future__ import annotations

from typing import Any

from pypto.graph import ops
from pypto.graph.dtypes import F32, DataType
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import extreme, to_scalar
from pypto.tracing.tensors import creation, layout
from pypto.tracing.tensors.creation import number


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
    return creation.arange(start, end, step, result)


@rule("iota")
def iota(length: Any, start: Any, step: Any) -> Value:
    return creation.positions(to_scalar(length), to_scalar(start), to_scalar(step))


@rule("linspace")
def linspace(start: Any, end: Any, steps: Any) -> Value:
    step = (end - start) / extreme(max, steps - 1, 1)
    return creation.float_range(to_scalar(steps), start, step, F32)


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
