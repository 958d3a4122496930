"""Ops along an axis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pypto.frontend.enums import TopKAlgo
from pypto.frontend.ops.elementwise import in_float32
from pypto.frontend.ops.operands import value_of, whole_value_of
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops
from pypto.graph.dtypes import BF16, F32, I64
from pypto.graph.index_checks import sortable

__all__ = [
    "argmax",
    "argmin",
    "argsort",
    "cummax",
    "cummin",
    "cumprod",
    "cumsum",
    "prod",
    "rms_norm",
    "softmax",
    "topk",
    "var",
]


def _dropping(value: ir.Value, axes: Sequence[int], keepdim: bool) -> Tensor:
    """There are no tensors of rank 0, so one axis always stays."""
    for axis in [] if keepdim else sorted({axis % value.rank for axis in axes}, reverse=True):
        value = ops.squeeze(value, axis) if value.rank > 1 else value
    return Tensor.of(value)


def _reduce(
    name: str, op: Callable[[ir.Value, int], ir.Value], input: Tensor, dim: int, keepdim: bool
) -> Tensor:
    return _dropping(op(value_of(name, input), dim), [dim], keepdim)


def _function_for(op: ops.Reduction) -> Callable[..., Tensor]:
    def function(input: Tensor, dim: int, keepdim: bool = False) -> Tensor:
        return _reduce(op.name, op, input, dim, keepdim)

    function.__name__ = function.__qualname__ = op.name
    return function


def prod(self: Tensor, dim: int, keepdim: bool = False) -> Tensor:
    return _reduce("prod", ops.prod, self, dim, keepdim)


def argmax(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    return _reduce("argmax", ops.argmax, input, dim, keepdim)


def argmin(input: Tensor, dim: int = -1, keepdim: bool = False) -> Tensor:
    return _reduce("argmin", ops.argmin, input, dim, keepdim)


def var(
    input: Tensor,
    dim: int | Sequence[int] | None = None,
    correction: float = 1,
    keepdim: bool = False,
) -> Tensor:
    value = value_of("var", input)
    axes = [dim] if isinstance(dim, int) else list(dim or range(value.rank))
    return _dropping(ops.var(value, axes, correction), axes, keepdim)


def _widened(op: str, input: Tensor) -> ir.Value:
    value = value_of(op, input)
    return value if value.dtype.is_float else ops.cast(value, I64)


def cumsum(input: Tensor, dim: int) -> Tensor:
    """Integers accumulate in INT64, as in torch."""
    return Tensor.of(ops.cumsum(_widened("cumsum", input), dim))


def cumprod(input: Tensor, dim: int) -> Tensor:
    return Tensor.of(ops.cumprod(_widened("cumprod", input), dim))


def cummax(input: Tensor, dim: int) -> Tensor:
    """The values alone. From a NaN on, they are NaN."""
    return Tensor.of(ops.cummax(value_of("cummax", input), dim))


def cummin(input: Tensor, dim: int) -> Tensor:
    return Tensor.of(ops.cummin(value_of("cummin", input), dim))


def topk(
    input: Tensor,
    k: int,
    dim: int | None = None,
    largest: bool = True,
    algo: TopKAlgo = TopKAlgo.MERGE_SORT,
) -> list[Tensor]:
    """The values in order, and their INT32 positions. The lower position wins a tie."""
    axis = -1 if dim is None else dim
    return [
        Tensor.of(part)
        for part in ops.topk(sortable(whole_value_of("topk", input)), int(k), axis, largest)
    ]


def argsort(input: Tensor, dim: int | None = None, descending: bool = False) -> Tensor:
    axis = -1 if dim is None else dim
    return Tensor.of(ops.argsort(sortable(whole_value_of("argsort", input)), axis, descending))


def softmax(input: Tensor, dim: int) -> Tensor:
    return in_float32(lambda x: ops.softmax(x, dim), value_of("softmax", input))


def rms_norm(input: Tensor, gamma: Tensor | None = None, epsilon: float = 1e-6) -> Tensor:
    def normalise(x: ir.Value) -> ir.Value:
        scaled = x / ops.sqrt(ops.mean(x * x, [-1]) + epsilon)
        return scaled if gamma is None else scaled * ops.cast(value_of("rms_norm", gamma), F32)

    return in_float32(normalise, value_of("rms_norm", input))


def online_softmax(scores: Tensor, scale: float) -> tuple[Tensor, Tensor, Tensor]:
    """For each column of a block: its unnormalised weights in BF16, their maximum and their sum."""
    scaled = value_of("online_softmax", scores) * scale
    peak = ops.amax(scaled, 0)
    weights = ops.exp(scaled - peak)
    return Tensor.of(ops.cast(weights, BF16)), Tensor.of(peak), Tensor.of(ops.sum(weights, 0))


def online_softmax_update(
    previous_max: Tensor,
    previous_sum: Tensor,
    previous_output: Tensor,
    current_max: Tensor,
    current_sum: Tensor,
    current_output: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Joins the maximum, the sum and the unnormalised output of two blocks."""
    read = partial(value_of, "online_softmax_update")
    peak = ops.maximum(read(previous_max), read(current_max))
    old, new = (ops.exp(read(side) - peak) for side in (previous_max, current_max))
    total = read(previous_sum) * old + read(current_sum) * new
    output = read(previous_output) * old + read(current_output) * new
    return Tensor.of(peak), Tensor.of(total), Tensor.of(output)


FUNCTIONS = {
    name: _function_for(x) for name, x in vars(ops).items() if isinstance(x, ops.Reduction)
}
