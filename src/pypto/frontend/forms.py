"""What a variable holds on one path, as far as paths must agree where they meet."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pypto.graph import ir
from pypto.graph.dtypes import DataType
from pypto.graph.scalars import Scalar


@dataclass(frozen=True)
class ScalarForm:
    value: Scalar | None
    """None where it varies."""
    original: Any = field(default=None, compare=False)

    def __str__(self) -> str:
        return "an integer"


@dataclass(frozen=True)
class TensorForm:
    shape: ir.Shape
    dtype: DataType
    valid: tuple[Scalar | None, ...]
    may_be_parameter: bool
    likely_valid: ir.Shape = field(compare=False)

    def __str__(self) -> str:
        return f"a {self.dtype.name} tensor of shape {list(self.shape)}"


@dataclass(frozen=True)
class SequenceForm:
    kind: type
    items: tuple[Form, ...]

    def __str__(self) -> str:
        return f"a {self.kind.__name__} of {len(self.items)}"


@dataclass(frozen=True, eq=False)
class ConstantForm:
    value: Any

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ConstantForm) or type(self.value) is not type(other.value):
            return False
        plain = isinstance(self.value, float | str)
        return self.value is other.value or (plain and self.value == other.value)

    def __str__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class ConflictForm:
    sides: str = field(compare=False)


Form: TypeAlias = ScalarForm | TensorForm | SequenceForm | ConstantForm | ConflictForm | None
"""None is the form of nothing: an unbound name, or a tensor that has not been written."""
