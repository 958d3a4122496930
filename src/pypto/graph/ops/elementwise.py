"""The elementwise record, and the ops that everything else is composed from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pypto.graph.dtypes import (
    ALL,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    NUMBERS,
    Array,
    DataType,
)
from pypto.graph.ir import Operand, Value
from pypto.graph.ops.base import AxisMap, Resolve, TypedOp, broadcast_axes
from pypto.graph.ops.sources import full


@dataclass(frozen=True)
class Instruction:
    """The Ascend C call that does an op. Each chip's dtype rules say for which types."""

    name: str
    with_scalar: str | None = None
    """The call whose second operand is a scalar."""
    commutes: bool = False


class Pointwise(TypedOp):
    """An op whose operands broadcast against each other, as in NumPy."""

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return tuple(broadcast_axes(operand.shape, value.shape) for operand in value.inputs)

    def unify(self, operands: Sequence[Operand]) -> list[Value]:
        """Numbers take the tensors' dtype. Tensors are never promoted."""
        dtypes = [operand.dtype for operand in operands if isinstance(operand, Value)]
        if len(set(dtypes)) != 1:
            found = " and ".join(dtype.name for dtype in dtypes) or "only numbers"
            raise self.error(f"needs tensors of one dtype, got {found}; cast one of them")
        return [x if isinstance(x, Value) else full((), x, dtypes[0]) for x in operands]

    def record_broadcast(self, inputs: Sequence[Value], dtype: DataType, **attrs: Any) -> Value:
        shape, valid = self.broadcast([(value.shape, value.valid) for value in inputs])
        return self.record(inputs, dtype, shape, valid, **attrs)


class Elementwise(Pointwise):
    """Operands of one dtype. It lowers by `instruction` where that applies, else by `expand`.

    `expand` gets operands of at least 32 bits, and its result is rounded once, unless `widen` is
    off. `meaning` stands in for `reference` where torch, which we follow, differs from NumPy.
    """

    def __init__(
        self,
        name: str,
        arity: int,
        reference: Callable[..., Any],
        dtypes: Sequence[DataType],
        *,
        result: DataType | None = None,
        instruction: Instruction | None = None,
        expand: Callable[..., Value] | None = None,
        widen: bool = True,
        meaning: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(name)
        self.arity, self.reference, self.dtypes, self.result = arity, reference, dtypes, result
        self.instruction, self.expand = instruction, expand
        self.widen, self.meaning = widen, meaning or reference

    def __call__(self, *operands: Operand) -> Value:
        if len(operands) != self.arity:
            raise self.error(f"takes {self.arity} operands, got {len(operands)}")
        inputs = self.unify(operands)
        self.check_dtype(inputs[0].dtype, self.dtypes)
        return self.record_broadcast(inputs, self.result or inputs[0].dtype)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        if value.inputs[0].dtype.is_float:
            inputs = [array.astype(np.float64) for array in inputs]
        return np.asarray(self.meaning(*inputs)).astype(value.dtype.numpy)


class Where(Pointwise):
    def __call__(self, condition: Value, if_true: Operand, if_false: Operand) -> Value:
        self.check_dtype(condition.dtype, (BOOL,))
        arms = self.unify((if_true, if_false))
        return self.record_broadcast([condition, *arms], arms[0].dtype)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.where(inputs[0], inputs[1], inputs[2])


class Choose(Pointwise):
    """The chip's compare-and-select: `if_true` where `left <comparison> right`, else `if_false`.

    Compares float16 or float32, or int32 with `eq`. Never `ne`, which the chip gets wrong for NaN.
    The arms may be of any 16- or 32-bit type.
    """

    def __call__(
        self,
        comparison: Elementwise,
        left: Operand,
        right: Operand,
        if_true: Operand,
        if_false: Operand,
    ) -> Value:
        sides, arms = self.unify((left, right)), self.unify((if_true, if_false))
        assert comparison in (eq, lt, le, gt, ge) and arms[0].dtype.size in (2, 4)
        self.check_dtype(sides[0].dtype, (F16, F32, I32) if comparison is eq else (F16, F32))
        return self.record_broadcast(sides + arms, arms[0].dtype, comparison=comparison)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.where(value.attrs["comparison"].reference(*inputs[:2]), inputs[2], inputs[3])


class Shift(Pointwise):
    """The chip's shift by a constant. Right shifts of signed types keep the sign."""

    def __init__(self, name: str, reference: Callable[..., Any], instruction: str) -> None:
        super().__init__(name)
        self.reference = reference
        self.instruction = Instruction(instruction)

    def __call__(self, operand: Value, bits: int) -> Value:
        self.check_dtype(operand.dtype, INTEGERS)
        assert 0 <= bits < 8 * operand.dtype.size
        return self.record_broadcast([operand], operand.dtype, bits=bits)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        return np.asarray(self.reference(inputs[0], value.attrs["bits"]), value.dtype.numpy)


def _arithmetic(name: str, reference: Callable[..., Any], call: str) -> Elementwise:
    instruction = Instruction(call, with_scalar=f"{call}s", commutes=True)
    return Elementwise(name, 2, reference, NUMBERS, instruction=instruction)


def _float_function(name: str, reference: Callable[..., Any], call: str) -> Elementwise:
    return Elementwise(name, 1, reference, FLOATS, instruction=Instruction(call))


add = _arithmetic("add", np.add, "Add")
mul = _arithmetic("mul", np.multiply, "Mul")
maximum = _arithmetic("maximum", np.maximum, "Max")
minimum = _arithmetic("minimum", np.minimum, "Min")
sub = Elementwise("sub", 2, np.subtract, NUMBERS, instruction=Instruction("Sub"))
div = Elementwise("div", 2, np.divide, FLOATS, instruction=Instruction("Div"))
neg = Elementwise("neg", 1, np.negative, NUMBERS, expand=lambda x: x * -1, widen=False)
exp = _float_function("exp", np.exp, "Exp")
log = _float_function("log", np.log, "Ln")
sqrt = _float_function("sqrt", np.sqrt, "Sqrt")
abs = Elementwise(
    "abs",
    1,
    np.absolute,
    NUMBERS,
    instruction=Instruction("Abs"),
    expand=lambda x: maximum(x, -x) if x.dtype.lowest else x,
)

eq = Elementwise("eq", 2, np.equal, ALL, result=BOOL)
ne = Elementwise("ne", 2, np.not_equal, ALL, result=BOOL)
lt = Elementwise("lt", 2, np.less, ALL, result=BOOL)
le = Elementwise("le", 2, np.less_equal, ALL, result=BOOL)
gt = Elementwise("gt", 2, np.greater, ALL, result=BOOL)
ge = Elementwise("ge", 2, np.greater_equal, ALL, result=BOOL)
logical_and = Elementwise("logical_and", 2, np.logical_and, ALL, result=BOOL)
logical_or = Elementwise("logical_or", 2, np.logical_or, ALL, result=BOOL)
logical_not = Elementwise("logical_not", 1, np.logical_not, ALL, result=BOOL)

where = Where("where")
choose = Choose("choose")
shift_left = Shift("shift_left", np.left_shift, "ShiftLeft")
shift_right = Shift("shift_right", np.right_shift, "ShiftRight")
