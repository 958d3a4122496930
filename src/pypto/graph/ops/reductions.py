"""Reductions along one axis, and matmul. Only valid elements enter either."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pypto.graph.dtypes import (
    BF16,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    FLOATS,
    HIF8,
    I8,
    I32,
    Array,
    DataType,
    Number,
)
from pypto.graph.ir import Value
from pypto.graph.ops import bitwise, elementwise
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp, broadcast_axes


class Reduction(TypedOp):
    """Folds `combine` along an axis, which stays with extent 1. Floats accumulate in float32.

    It is `pypto.<name>` in the language, and `<ufunc>.reduce` in NumPy for the ufunc of `combine`.
    """

    def __init__(
        self,
        name: str,
        combine: elementwise.Elementwise,
        identity: Callable[[DataType], Number],
        instruction: str | None = None,
    ) -> None:
        super().__init__(name)
        self.combine, self.identity, self.instruction = combine, identity, instruction

    @property
    def has_instructions(self) -> bool:
        """Whether a tile can be folded with `combine` as it stands. Else the graph does that."""
        return self.combine.instruction is not None and F32 in self.combine.dtypes

    def __call__(self, operand: Value, axis: int) -> Value:
        self.check_dtype(operand.dtype, self.combine.dtypes)
        axis = self.normalise_axis(axis, operand.rank)
        shape, valid = ((*s[:axis], 1, *s[axis + 1 :]) for s in (operand.shape, operand.valid))
        return self.record([operand], operand.dtype, shape, valid, axis=axis)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        reduced = value.attrs["axis"]
        return (tuple(Role.REDUCED if axis == reduced else axis for axis in range(value.rank)),)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        axis, dtype = value.attrs["axis"], value.dtype
        data = inputs[0].take(range(resolve(value.inputs[0].valid[axis])), axis)
        result: Array = self.combine.reference.reduce(  # type: ignore[attr-defined]
            data.astype(np.float64) if dtype.is_float else data,
            axis,
            keepdims=True,
            initial=self.identity(dtype),
        )
        return result.astype(dtype.numpy)


def _numbers(codes: Array, dtype: DataType, pairs: Array | None, axis: int) -> Array:
    codes = codes.swapaxes(axis, -1)
    if dtype.bits == 4:
        codes = np.stack([codes, codes >> 4], -1).reshape(*codes.shape[:-1], -1)
    numbers = dtype.format.decode(codes).astype(np.float64)
    if pairs is not None:
        scales = E8M0.format.decode(np.ascontiguousarray(pairs.swapaxes(axis, -1)).view(np.uint8))
        numbers *= scales.repeat(32, -1)[:, : numbers.shape[-1]]
    return numbers.swapaxes(axis, -1)


class Matmul(TypedOp):
    """[..., M, K] by [..., K, N], accumulated in float32 or int32. Batch axes broadcast.

    Once legalised, 8-bit floats are uint8, and `formats` says of which types. Those of 4 bits
    are packed along K. Two more operands may then give MX scales, as uint16 pairs.
    """

    results = {F16: (F16, F32), BF16: (BF16, F32), F32: (F32,), I8: (I32,)}  # noqa: RUF012
    results |= dict.fromkeys((E4M3, E5M2, HIF8), FLOATS)

    def __call__(self, left: Value, right: Value, dtype: DataType) -> Value:
        self.check_dtype(left.dtype, list(self.results))
        if left.dtype is not right.dtype and {left.dtype, right.dtype} != {E4M3, E5M2}:
            raise self.error(f"operands are {left.dtype.name} and {right.dtype.name}; cast one")
        if dtype not in self.results[left.dtype]:
            options = " or ".join(option.name for option in self.results[left.dtype])
            raise self.error(f"{left.dtype.name} operands give {options}, not {dtype.name}")
        if min(left.rank, right.rank) < 2 or left.shape[-1] != right.shape[-2]:
            raise self.error(
                f"cannot multiply {list(left.shape)} by {list(right.shape)}: "
                "the shapes must be [..., M, K] and [..., K, N]"
            )
        batch, valid = self.broadcast([(x.shape[:-2], x.valid[:-2]) for x in (left, right)])
        shape = (*batch, left.shape[-2], right.shape[-1])
        return self.record([left, right], dtype, shape, (*valid, left.valid[-2], right.valid[-1]))

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        left, right = (broadcast_axes(x.shape[:-2], value.shape[:-2]) for x in value.inputs[:2])
        row, column = value.rank - 2, value.rank - 1
        maps: tuple[AxisMap, ...] = (*left, row, Role.CONTRACTED), (*right, Role.CONTRACTED, column)
        return (*maps, (row, Role.WHOLE), (Role.WHOLE, column))[: len(value.inputs)]

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        depth = min(resolve(value.inputs[0].valid[-1]), resolve(value.inputs[1].valid[-2]))
        if formats := value.attrs.get("formats"):
            pairs = inputs[2:] or (None, None)
            inputs = [*map(_numbers, inputs, formats, pairs, (-1, -2))]
            depth *= 8 // formats[0].bits
        left, right = (array.astype(np.float64) for array in inputs)
        result: Array = left[..., :depth] @ right[..., :depth, :]
        return result.astype(value.dtype.numpy)


sum = Reduction("sum", elementwise.add, lambda _: 0, "WholeReduceSum")
prod = Reduction("prod", elementwise.mul, lambda _: 1)
amax = Reduction("amax", elementwise.maximum, lambda dtype: dtype.lowest, "WholeReduceMax")
amin = Reduction("amin", elementwise.minimum, lambda dtype: dtype.highest, "WholeReduceMin")
reduce_and = Reduction("reduce_and", bitwise.bitwise_and, lambda dtype: dtype.convert(-1))
reduce_or = Reduction("reduce_or", bitwise.bitwise_or, lambda _: 0)
reduce_xor = Reduction("reduce_xor", bitwise.bitwise_xor, lambda _: 0)
matmul = Matmul("matmul")


class MatmulChain(TypedOp):
    """The sum of the matmuls of each two operands, which the cube adds up by itself."""

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return tuple(roles for term in terms_of(value) for roles in matmul.axes(term))

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        terms = (replace(term, dtype=F32) for term in terms_of(value))
        products = (matmul.evaluate(x, inputs[2 * at :][:2], resolve) for at, x in enumerate(terms))
        return np.asarray(functools.reduce(np.add, products)).astype(value.dtype.numpy)


def terms_of(chain: Value) -> list[Value]:
    pairs = zip(chain.inputs[::2], chain.inputs[1::2], strict=True)
    return [replace(chain, op=matmul, inputs=pair) for pair in pairs]


matmul_chain = MatmulChain("matmul_chain")


ON_CUBE = (matmul, matmul_chain)
