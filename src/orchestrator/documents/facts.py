"""What the readers return: values that remember the line they came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict

from pypto.source import Location

T = TypeVar("T")

Direction: TypeAlias = Literal["input", "output"]
WrittenShape: TypeAlias = tuple[str, ...]
"""Each extent is a Python expression over the design's symbols, or `...`."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


@dataclass(frozen=True)
class Fact(Generic[T]):
    value: T
    location: Location


class Note(Record):
    """Something that was assumed or set aside, which the user should be able to see."""

    text: str
    location: Location | None = None

    def __str__(self) -> str:
        return f"{self.location.short}: {self.text}" if self.location else self.text


class ValueRange(Record):
    """Where the elements of an input lie. A bound is an expression, or None if there is none."""

    low: str | None
    high: str | None
    excludes_low: bool = False
    excludes_high: bool = False
    location: Location


class TensorEntry(Record):
    """One row of a tensor table, or one input or output in the YAML."""

    name: str
    location: Location
    alias: str | None = None
    """As in `gamma (weight)`."""
    direction: Direction | None = None
    shape: WrittenShape | None = None
    dtypes: tuple[str, ...] = ()
    shape_like: str | None = None
    dtype_like: str | None = None
    is_scalar: bool = False
    may_broadcast: bool = False
    """A call may give it with axes of size 1, or with fewer axes."""
    has_other_ranks: bool = False
    """`shape` is one of several."""
    value_range: ValueRange | None = None
    note: str = ""
    is_firm: bool = True
    """False for an optional tensor, and for a line that may be no listing at all."""


class Tolerance(Record):
    atol: float
    rtol: float
    location: Location | None = None

    def __str__(self) -> str:
        return f"atol {self.atol:g}, rtol {self.rtol:g}"


class AxisValues(Record):
    """What a document allows an axis to be."""

    low: int
    high: int
    choices: tuple[int, ...] = ()
    location: Location | None = None
