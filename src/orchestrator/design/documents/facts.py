"""What the readers return: values that remember the line they came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from pypto.source import Location

T = TypeVar("T")

Direction: TypeAlias = Literal["input", "output"]
WrittenShape: TypeAlias = tuple[str, ...]
"""Each extent is a Python expression over the design's symbols, or `...`."""
Sizes: TypeAlias = tuple[int, ...]
ListedShape: TypeAlias = tuple[int | str, ...]
"""In a case, where an extent may still name a symbol."""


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
    spare_dtypes: tuple[str, ...] = ()
    """Those of `dtypes` in brackets, as in `BOOL (uint8)`: allowed where the golden takes them."""
    product: str | None = None
    """For `[N×D]`, which is read as two axes, the one extent that it may also mean."""
    shape_like: str | None = None
    dtype_like: str | None = None
    is_scalar: bool = False
    may_broadcast: bool = False
    """A call may give it with axes of size 1, or with fewer axes."""
    unit_axes: tuple[int, ...] = ()
    """Those written as in `S|1`."""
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
    is_firm: bool = True
    """False for one that a sentence mentions away from the requirements."""

    def __str__(self) -> str:
        return f"atol {self.atol:g}, rtol {self.rtol:g}"


class AxisValues(Record):
    """What a document allows an axis to be."""

    low: int
    high: int
    choices: tuple[int, ...] = ()
    location: Location | None = None
    doubt: str | None = None
    """Why the text has two readings. It stops the build if the symbol is one of the shapes'."""


class ListedCase(Record):
    """One case, in whichever of these forms it was written."""

    location: Location
    sizes: ListedShape | None = None
    """A bare list: the shape of some input, or the sizes of the axes."""
    shapes: tuple[ListedShape | None, ...] | None = None
    """The inputs' shapes in order, None for an absent one."""
    named: dict[str, Any] = Field(default_factory=dict)
    """Shapes by input, sizes by axis and values by scalar argument."""
    remarks: frozenset[str] = frozenset()
    """Those of `named` that may be no part of the call, such as a column of timings."""
    outputs: tuple[ListedShape, ...] = ()
    dtypes: tuple[tuple[str, str], ...] = ()
    """Each with the tensor that it is for, or with an empty name."""
    axis_order: tuple[str, ...] = ()
    """The symbols that a comment or a column's title gives for `sizes`."""
    listing: Location | None = None
    """Of the YAML list that it is in, whose bare lists are read together."""
    is_required: bool = True
    """False for numbers that may not be meant as a case, such as those in a sentence."""
    is_sentence: bool = False
    """It is a line of text, where several shapes may also be several cases."""
    is_p0: bool = False
    is_for_speed: bool = False
