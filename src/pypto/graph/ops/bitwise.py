"""Ops on the bits of integers."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from pypto.graph.dtypes import BOOL, I32, INTEGERS
from pypto.graph.ir import Operand, Value
from pypto.graph.ops.casts import cast
from pypto.graph.ops.elementwise import (
    Elementwise,
    Instruction,
    Shift,
    eq,
    ne,
    shift_left,
    shift_right,
    where,
)
from pypto.graph.ops.sources import constant_of

_BITS = (*INTEGERS, BOOL)


def _xor(x: Value, y: Value) -> Value:
    return ne(x, y) if x.dtype is BOOL else bitwise_or(x, y) - bitwise_and(x, y)


def _shift_by_tensor(shift: Shift) -> Callable[[Value, Value], Value]:
    """A count that is negative, or not below the width, shifts every bit out."""

    def expand(x: Value, count: Value) -> Value:
        width = 8 * x.dtype.size
        emptied = shift(shift(x, width - 1), 1)
        if (bits := constant_of(count)) is not None:
            return shift(x, int(bits)) if 0 <= bits < width else emptied
        low_bits = cast(count, I32)
        for step in (1 << bit for bit in range(width.bit_length() - 1)):
            x = where(eq(bitwise_and(low_bits, step), 0), x, shift(x, step))
        return where(eq(bitwise_and(count, -width), 0), x, emptied)

    return expand


bitwise_and = Elementwise(
    "bitwise_and", 2, np.bitwise_and, _BITS, instruction=Instruction("And", commutes=True)
)
bitwise_or = Elementwise(
    "bitwise_or", 2, np.bitwise_or, _BITS, instruction=Instruction("Or", commutes=True)
)
bitwise_not = Elementwise("bitwise_not", 1, np.invert, _BITS, instruction=Instruction("Not"))
bitwise_xor = Elementwise("bitwise_xor", 2, np.bitwise_xor, _BITS, expand=_xor, widen=False)
bitwise_left_shift = Elementwise(
    "bitwise_left_shift", 2, np.left_shift, INTEGERS, expand=_shift_by_tensor(shift_left)
)
bitwise_right_shift = Elementwise(
    "bitwise_right_shift", 2, np.right_shift, INTEGERS, expand=_shift_by_tensor(shift_right)
)


def logical_xor(x: Value, y: Operand) -> Value:
    return ne(cast(x, BOOL), cast(y, BOOL) if isinstance(y, Value) else bool(y))
