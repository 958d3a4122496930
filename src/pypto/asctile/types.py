"""Element types, memories, rounding modes and compile-time arguments."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from types import GenericAlias
from typing import Any

from pypto.asctile.errors import TileTypeError, TileValueError
from pypto.graph import dtypes
from pypto.graph.dtypes import BOOL, F32
from pypto.graph.ops import CastMode


@dataclass(frozen=True, repr=False)
class DataType:
    element: dtypes.DataType

    @property
    def name(self) -> str:
        return "int1" if self.element is BOOL else str(self.element.value)

    @property
    def bitwidth(self) -> int:
        return 1 if self.element is BOOL else 8 * self.sizeof()

    def sizeof(self) -> int:
        return 8 if self.element is dtypes.DataType.DT_DOUBLE else self.element.size

    def is_float(self) -> bool:
        return "float" in self.name

    def is_int(self) -> bool:
        return not self.is_float()

    def is_unsigned(self) -> bool:
        return self.name.startswith("u")

    def is_signed(self) -> bool:
        return not self.is_unsigned()

    def __repr__(self) -> str:
        return self.name


int8, int16, int32, int64 = map(DataType, dtypes.INTEGERS[:4])
uint8, uint16, uint32, uint64 = map(DataType, dtypes.INTEGERS[4:])
float16, bfloat16, float32 = map(DataType, dtypes.FLOATS)
float64 = DataType(dtypes.DataType.DT_DOUBLE)
bool_, int_, float_, half = int8, int32, float32, float16


def element_type(dtype: object) -> dtypes.DataType:
    if not isinstance(dtype, DataType):
        raise TileTypeError(f"dtype must be one such as asctile.float32, not {dtype!r}")
    if dtype == float64:
        raise TileTypeError("the chip does not compute in float64; use float32")
    return dtype.element


def promote(a: dtypes.DataType, b: dtypes.DataType) -> dtypes.DataType:
    """The type in which two tiles meet."""
    if a is b or BOOL in (a, b):
        return b if a is BOOL else a
    same_kind = a.is_float == b.is_float
    if (
        DataType(a).is_unsigned()
        or DataType(b).is_unsigned()
        or not (same_kind or a.size == b.size)
    ):
        raise TileTypeError(
            f"{DataType(a)} and {DataType(b)} have no common dtype; convert one with .to(dtype)"
        )
    return promote_scalars(a, b)


def promote_scalars(a: dtypes.DataType, b: dtypes.DataType) -> dtypes.DataType:
    if a is not b and a.is_float and b.is_float:
        return F32
    return max(a, b, key=lambda dtype: (dtype.is_float, dtype is not BOOL, dtype.size))


class TensorLocation(Enum):
    Auto = "Auto"
    UB = "UB"
    L1 = "L1"
    L0A = "L0A"
    L0B = "L0B"
    L0C = "L0C"
    BT = "BT"

    @classmethod
    def _missing_(cls, value: object) -> TensorLocation:
        for location in cls:
            if isinstance(value, str) and value.upper() == location.name.upper():
                return location
        raise TileValueError(f"location must be one of {', '.join(cls.__members__)}, not {value!r}")


class RoundMode(Enum):
    Default = "Default"
    NoRound = "NoRound"
    Rint = "Rint"
    Floor = "Floor"
    Ceil = "Ceil"
    Round = "Round"
    Trunc = "Trunc"
    Odd = "Odd"

    @property
    def cast_mode(self) -> CastMode:
        return CastMode.__members__.get(f"CAST_{self.name.upper()}", CastMode.CAST_NONE)


@dataclass(frozen=True)
class ConstExpr:
    """As an annotation, or round an argument: fixed when the kernel is compiled."""

    value: Any

    def __class_getitem__(cls, kind: Any) -> GenericAlias:
        return GenericAlias(cls, kind)


def unwrapped(value: Any) -> Any:
    return unwrapped(value.value) if isinstance(value, ConstExpr) else value
