"""Element types."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any, TypeGuard

import numpy as np

from pypto.error import FeError

Array = np.ndarray[Any, np.dtype[Any]]
Number = bool | int | float


class DataType(Enum):
    """Upstream's names. Those without a NumPy twin can be named but not computed with."""

    DT_INT4 = "int4"
    DT_INT8 = "int8"
    DT_INT16 = "int16"
    DT_INT32 = "int32"
    DT_INT64 = "int64"
    DT_UINT8 = "uint8"
    DT_UINT16 = "uint16"
    DT_UINT32 = "uint32"
    DT_UINT64 = "uint64"
    DT_BOOL = "bool"
    DT_FP16 = "float16"
    DT_BF16 = "bfloat16"
    DT_FP32 = "float32"
    DT_DOUBLE = "float64"
    DT_FP8 = "float8"
    DT_FP8E4M3 = "float8_e4m3"
    DT_FP8E5M2 = "float8_e5m2"
    DT_FP8E8M0 = "float8_e8m0"
    DT_HF4 = "hifloat4"
    DT_HF8 = "hifloat8"
    DT_FP4_E2M1 = "float4_e2m1"
    DT_FP4_E1M2 = "float4_e1m2"
    DT_FP4_E2M1X2 = "float4_e2m1x2"
    DT_FP4_E1M2X2 = "float4_e1m2x2"
    DT_BOTTOM = "bottom"

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self not in ALL:
            raise FeError(f"{self.name} is not supported")
        if self is BF16:
            import ml_dtypes  # half a second, which only users of this type should pay

            bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
            return bfloat16
        return np.dtype(self.value)

    @property
    def size(self) -> int:
        """Bytes in one element."""
        return 2 if self is BF16 else self.numpy.itemsize

    @property
    def is_float(self) -> bool:
        return self in FLOATS

    @property
    def is_integer(self) -> bool:
        return self in INTEGERS

    @property
    def lowest(self) -> Number:
        if self is BOOL:
            return False
        return -np.inf if self.is_float else int(np.iinfo(self.numpy).min)

    @property
    def highest(self) -> Number:
        if self is BOOL:
            return True
        return np.inf if self.is_float else int(np.iinfo(self.numpy).max)

    def convert(self, number: Number) -> Number:
        """`number` as this type holds it: floats round and overflow, integers wrap."""
        if self is BOOL:
            return bool(number)
        if self.is_float:
            with np.errstate(over="ignore"):
                return float(np.array(float(number)).astype(self.numpy))
        return (int(number) - int(self.lowest)) % (1 << 8 * self.size) + int(self.lowest)


BOOL = DataType.DT_BOOL
F16, BF16, F32 = DataType.DT_FP16, DataType.DT_BF16, DataType.DT_FP32
I8, I16, I32, I64 = DataType.DT_INT8, DataType.DT_INT16, DataType.DT_INT32, DataType.DT_INT64
U8, U16, U32, U64 = DataType.DT_UINT8, DataType.DT_UINT16, DataType.DT_UINT32, DataType.DT_UINT64

FLOATS = (F16, BF16, F32)
INTEGERS = (I8, I16, I32, I64, U8, U16, U32, U64)
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, BOOL)

_BY_NAME = {dtype.value: dtype for dtype in ALL}


def from_numpy(dtype: np.dtype[Any]) -> DataType:
    found = _BY_NAME.get(dtype.name)
    if found is None or found.numpy != dtype:
        raise FeError(f"the chip has no {dtype}; use one of {', '.join(_BY_NAME)}")
    return found


def is_exact(number: object) -> TypeGuard[float]:
    """Whether every float type holds it."""
    return isinstance(number, int | float) and F16.convert(number) == BF16.convert(number) == number
