"""The tile program: Ascend C calls on buffers that have a concrete size and a memory."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import TypeAlias

from pypto.graph import ir
from pypto.graph.dtypes import DataType, Number
from pypto.graph.scalars import Expr, Scalar, Var, divide
from pypto.source import Location
from pypto.tiling.planning.plan import Unit

BLOCK = 32
"""Bytes in a block, the unit of alignment and of strides on chip."""
REPEAT = 256
"""Bytes that a vector instruction handles in one repeat."""


class Pipe(Enum):
    S = "S"
    V = "V"
    MTE1 = "MTE1"
    MTE2 = "MTE2"
    MTE3 = "MTE3"
    M = "M"
    FIX = "FIX"


class Memory(Enum):
    """Values are the fields of `Chip` that hold the capacities."""

    UB = "ub"
    L1 = "l1"
    L0A = "l0a"
    L0B = "l0b"
    L0C = "l0c"


class Ring(Enum):
    """Memory used in turns, so that one turn's first pipe overlaps the last of the turn before."""

    UB = (Pipe.MTE2, Pipe.MTE3)
    L1 = (Pipe.MTE2, Pipe.MTE1)
    L0 = (Pipe.MTE1, Pipe.M)
    L0C = (Pipe.M, Pipe.FIX)

    def __init__(self, first: Pipe, last: Pipe) -> None:
        self.first, self.last = first, last


@dataclass(eq=False)
class Tile:
    """A buffer on chip. It lives from its `Define` to its last use."""

    name: str
    dtype: DataType
    nbytes: int
    memory: Memory
    turn: Turn | None
    reuses: Tile | None = None
    """The tile whose bytes it takes over."""

    @property
    def ring(self) -> Ring | None:
        return self.turn.ring if self.turn else None

    @property
    def root(self) -> Tile:
        return self.reuses.root if self.reuses else self


@dataclass(frozen=True)
class Local:
    """A position in a tile, seen as `dtype`. Indexing moves it on by elements."""

    tile: Tile
    dtype: DataType
    offset: Scalar = 0

    def __getitem__(self, offset: Scalar) -> Local:
        return replace(self, offset=self.offset + offset)

    def reinterpret(self, dtype: DataType) -> Local:
        return Local(self.tile, dtype, divide(self.offset * self.dtype.size, dtype.size))


@dataclass(frozen=True)
class Global:
    """A position in global memory. Indexing moves it on by elements."""

    storage: ir.Storage
    dtype: DataType
    offset: Scalar = 0

    def __getitem__(self, offset: Scalar) -> Global:
        return replace(self, offset=self.offset + offset)


@dataclass(frozen=True)
class Typed:
    """A scalar argument of exactly this type. Floats must be finite."""

    value: Number | Expr
    dtype: DataType
    is_field: bool = False
    """A count or a stride, whose constants convert by themselves."""


@dataclass(frozen=True)
class Struct:
    name: str
    args: tuple[Argument, ...] = ()
    fields: tuple[tuple[str, Argument], ...] = ()
    """Assigned by name after construction."""
    element: DataType | None = None
    """The template argument."""


@dataclass(frozen=True)
class Array:
    """Scalars that are declared ahead of the call."""

    name: str
    dtype: DataType
    items: tuple[Scalar, ...]


@dataclass(frozen=True)
class AddressList:
    """An array of 16 positions: `at` for each value of `index`."""

    name: str
    index: Var
    at: Local


@dataclass(frozen=True)
class OutParameter:
    """A variable that the call sets, through a reference."""

    variable: Var
    dtype: DataType


@dataclass(frozen=True)
class CppExpression:
    """A C++ expression with a `{}` for each argument."""

    text: str
    args: tuple[Argument, ...]


Argument: TypeAlias = (
    Local
    | Global
    | Typed
    | Struct
    | Array
    | AddressList
    | OutParameter
    | CppExpression
    | Expr
    | int
    | bool
    | str
)


def u8(value: Scalar) -> Typed:
    return Typed(value, DataType.DT_UINT8, is_field=True)


def u16(value: Scalar) -> Typed:
    return Typed(value, DataType.DT_UINT16, is_field=True)


def u32(value: Scalar) -> Typed:
    return Typed(value, DataType.DT_UINT32, is_field=True)


def u64(value: Scalar) -> Typed:
    return Typed(value, DataType.DT_UINT64, is_field=True)


def i32(value: Scalar) -> Typed:
    return Typed(value, DataType.DT_INT32, is_field=True)


@dataclass(eq=False)
class ApiCall:
    """One call. A name that starts with a dot is a method of the first argument."""

    pipe: Pipe
    name: str
    args: tuple[Argument, ...]
    reads: tuple[Local | Global, ...]
    writes: tuple[Local | Global, ...]
    location: Location | None = None
    result: Var | None = None
    keeps_order: bool = False
    """The hardware holds it back behind earlier work on its own pipe."""
    drains: bool = False
    """It waits for every pipe."""


@dataclass(eq=False)
class Define:
    tile: Tile


@dataclass(eq=False)
class Let:
    """Sets a variable, or gives a name to an expression wherever that appears from here on."""

    name: str
    scalar: Scalar
    variable: Var | None = None


@dataclass(eq=False)
class Comment:
    text: str


@dataclass(eq=False)
class Fence:
    """This core's earlier accesses to global memory come before the next ones on `pipe`."""

    pipe: Pipe
    reads_only: bool = False


@dataclass(eq=False)
class For:
    index: Var
    start: Scalar
    stop: Scalar
    step: Scalar
    body: list[Statement]
    is_disjoint: bool = False
    """No trip touches on-chip bytes that another trip writes."""
    proceed: ir.Cell | None = None
    """If set, no further trip begins once this is 0."""


@dataclass(eq=False)
class If:
    condition: Scalar
    if_true: list[Statement]
    if_false: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Turn:
    """One use of a ring's next slot. Its tiles are gone when it ends."""

    ring: Ring
    body: list[Statement]
    takes_all: bool = False
    """It fills both slots, and so overlaps no other turn."""
    scratch: range | None = None
    """The bytes behind both slots that hold what only the vector pipe touches, if any do."""


Statement: TypeAlias = (
    ApiCall | Define | Let | Comment | Fence | For | If | Turn | ir.SetCell | ir.GetCell
)


@dataclass
class Side:
    """What one kind of core runs."""

    unit: Unit
    body: list[Statement]
    builtins: dict[Var, str]
    """Variables that stand for calls such as `GetBlockIdx()`."""
    workspace: dict[ir.Storage, Scalar]
    """Byte offsets."""


def bodies_of(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, For | Turn):
        return (statement.body,)
    return (statement.if_true, statement.if_false) if isinstance(statement, If) else ()


def walk(body: list[Statement]) -> Iterator[Statement]:
    for statement in body:
        yield statement
        for nested in bodies_of(statement):
            yield from walk(nested)


def tiles_of(instruction: ApiCall) -> Iterator[tuple[Tile, bool]]:
    """(tile, is written) for each operand on chip."""
    for operands, is_written in ((instruction.reads, False), (instruction.writes, True)):
        yield from ((x.tile, is_written) for x in operands if isinstance(x, Local))
