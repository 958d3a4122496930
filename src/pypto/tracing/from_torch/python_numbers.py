"""The rank-0 tensors that stand for Python's numbers, whose floats are float64."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.float64.python_floats import rounded_in_pairs
from pypto.tracing.from_torch.tensors import Tensors
from pypto.tracing.python_errors import require_divisor
from pypto.tracing.tensors.handle import Handle

ARITHMETIC = ("add", "sub", "rsub", "mul", "div", "truediv", "rdiv", "pow", "rpow", "ipow")
FLOOR_DIVISIONS = {"floordiv": 1, "remainder": 1, "rfloordiv": 0, "rmod": 0}
_DIVISORS = {"div": 1, "truediv": 1, "rdiv": 0, "rtruediv": 0} | FLOOR_DIVISIONS
"""By operator, the position of the divisor."""
_THRESHOLD_SIDES = {"gt": -1, "le": -1, "ge": 1, "lt": 1, "eq": 0, "ne": 0}
"""By comparison, the side of a threshold on which the next float32 gives the same answers."""


class PythonNumbers:
    def __init__(self, tensors: Tensors) -> None:
        self.tensors = tensors
        self._identities: set[int] = set()
        self._reads: set[Value] = set()

    def __contains__(self, tensor: Any) -> bool:
        return isinstance(tensor, torch.Tensor) and id(tensor) in self._identities

    def add(self, tensor: Any, read: Value | None = None) -> None:
        self._identities.add(id(tensor))
        self._reads.update([read] if read else [])

    def are_combined(self, operation: str, operands: Sequence[Any]) -> bool:
        """Whether Python works this out itself, and so raises on a divisor of zero."""
        tensors = [x for x in operands if isinstance(x, torch.Tensor)]
        is_operator = operation in (*ARITHMETIC, *_DIVISORS, "neg", "abs")
        if not is_operator or not tensors or not all(x in self for x in tensors):
            return False
        if operation in _DIVISORS and (divisor := operands[_DIVISORS[operation]]) in self:
            require_divisor(self.tensors.value(divisor))
        return True

    def compared_exactly(self, operation: str, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """Torch would take the float32 nearest to the threshold, which may be the number itself."""
        if operation not in _THRESHOLD_SIDES or len(operands) != 2:
            return operands
        number, threshold = operands
        if number not in self or number.dtype != torch.float32 or type(threshold) is not float:
            return operands
        side, nearest = _THRESHOLD_SIDES[operation], F32.convert(threshold)
        if nearest == threshold or (nearest - threshold) * side > 0:
            return operands
        beyond = np.nextafter(
            np.float32(nearest), np.float32(side * math.inf if side else math.nan)
        )
        return number, float(beyond)

    def refined(self, rounded: Any) -> Any:
        """The result of rounding one of them, as Python's float64 has it."""
        value = rounded_in_pairs(self.tensors.value(rounded), self._reads)
        self._reads.add(value)
        return self.tensors.wrap(Handle(value), rounded.dtype)
