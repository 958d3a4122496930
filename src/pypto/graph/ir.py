"""What a graph is made of.

A block is a list of statements in program order, which is also the order of their effects on
memory. Values and scalar variables are set once, and are visible in the rest of their block and in
the blocks nested there. Whatever leaves a block, or goes round a loop, does so through a local
buffer (tensors) or a cell (scalars).
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from pypto.graph.dtypes import I32, DataType, Number
from pypto.graph.scalars import Scalar, Var, product
from pypto.source import Location

if TYPE_CHECKING:
    from pypto.graph.ops.base import Op

Shape: TypeAlias = tuple[Scalar, ...]
Operand: TypeAlias = "Value | Number"


@dataclass(frozen=True)
class CubeTiles:
    """(L0, L1) tile extents for each axis of a matmul."""

    m: tuple[int, int]
    k: tuple[int, int]
    n: tuple[int, int]


@dataclass(frozen=True)
class Hints:
    """The user's wishes at the time an op was recorded. They never change its meaning."""

    vector_tile: tuple[int, ...] | None = None
    cube_tiles: CubeTiles | None = None
    label: str = ""
    double_buffer: bool = True


@dataclass(eq=False)
class Storage:
    """A run of global memory: an argument, or part of the workspace."""

    name: str
    nbytes: Scalar
    is_argument: bool = False


@dataclass(frozen=True)
class Buffer:
    """A storage seen as a row-major tensor. Several buffers may share one storage."""

    storage: Storage
    shape: Shape
    dtype: DataType
    byte_offset: Scalar = 0

    @property
    def strides(self) -> Shape:
        return row_major_strides(self.shape)


def row_major_strides(shape: Shape) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def _ops() -> Any:
    from pypto.graph import ops

    return ops


@dataclass(eq=False, repr=False)
class Value:
    """An immutable tensor, and the statement that computes it.

    `shape` is the box and `valid` its leading corner that holds data, with 0 <= valid <= shape.
    The rest is unspecified. Operators record ops with the current builder.
    """

    op: Op
    inputs: tuple[Value, ...]
    attrs: Mapping[str, Any]
    dtype: DataType
    shape: Shape
    valid: Shape
    location: Location | None = None
    hints: Hints = Hints()
    name: str = ""

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"<{self.name or self.op.name} {self.dtype.value}{list(self.shape)}>"

    def _apply(self, name: str, *operands: Operand) -> Value:
        result: Value = getattr(_ops(), name)(*operands)
        return result

    def __add__(self, other: Operand) -> Value:
        return self._apply("add", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self._apply("sub", self, other)

    def __mul__(self, other: Operand) -> Value:
        return self._apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self._apply("div", self, other)

    def __rsub__(self, other: Number) -> Value:
        return self._apply("sub", other, self)

    def __rtruediv__(self, other: Number) -> Value:
        return self._apply("div", other, self)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Value:
        return self._apply("neg", self)


@dataclass(eq=False)
class Declare:
    """Brings a local storage into being, unwritten, each time it runs."""

    storage: Storage
    location: Location | None = None


@dataclass(eq=False)
class Store:
    """Writes the valid part of `value` into `buffer` at `offsets`."""

    value: Value
    buffer: Buffer
    offsets: Shape
    location: Location | None = None
    hints: Hints = Hints()
    combine: Op | None = None
    """`add`, `maximum` or `minimum`, applied atomically to what is there."""


@dataclass(frozen=True)
class Failure:
    """What a launch raises once it has ended, if a check has failed."""

    error: str
    """A key of `pypto.error.CHECK_ERRORS`."""
    message: str


STATUS_BYTES = 32
STATUS = Buffer(Storage("status", STATUS_BYTES, is_argument=True), (STATUS_BYTES // I32.size,), I32)
"""The last parameter of a graph with checks. The host zeroes it. A failed check raises its first
word, atomically, to the number of its failure, so writes to it need no order."""


@dataclass(eq=False)
class Check:
    """Reports `failure` unless `condition` holds: of a boolean tensor, at each valid element."""

    condition: Value | Scalar
    failure: Failure
    location: Location | None = None


@dataclass(eq=False)
class StoreRows:
    """Writes `value[i]` into `buffer[index[i]]` for each valid `i`, in order. Both have rank 2."""

    value: Value
    index: Value
    buffer: Buffer
    location: Location | None = None
    failure: Failure | None = None
    """Of an index outside the buffer. Such a row is never written."""


@dataclass(eq=False)
class ReadElement:
    """Sets `variable` to one element of an integer buffer."""

    variable: Var
    buffer: Buffer
    indices: Shape
    location: Location | None = None


@dataclass(eq=False)
class Cell:
    """A scalar that can change."""

    name: str


@dataclass(eq=False)
class SetCell:
    """The first one of a cell declares it, for the rest of its block."""

    cell: Cell
    scalar: Scalar


@dataclass(eq=False)
class GetCell:
    variable: Var
    cell: Cell


@dataclass(eq=False)
class Loop:
    """Runs `body` for `index` = 0, 1, ... `trips` - 1, as if in order."""

    index: Var
    trips: Scalar
    body: Block = field(default_factory=list)
    location: Location | None = None
    is_parallel: bool = False
    """The user's promise that the iterations are independent. A loop inside another such loop
    stays on its core, and its promise covers the arguments only."""
    proceed: Cell | None = None
    """If set, no further trip begins once this is 0."""


@dataclass(eq=False)
class Branch:
    condition: Scalar
    if_true: Block = field(default_factory=list)
    if_false: Block = field(default_factory=list)
    location: Location | None = None


Statement: TypeAlias = (
    Value | Declare | Store | StoreRows | Check | ReadElement | SetCell | GetCell | Loop | Branch
)
Block: TypeAlias = list[Statement]


@dataclass(eq=False)
class Graph:
    """A kernel. Arguments that overlap in memory share the storage of the one that starts first."""

    name: str
    parameters: dict[str, Buffer]
    extents: tuple[Var, ...]
    """The dynamic extents, known at launch."""
    body: Block
    failures: tuple[Failure, ...] = ()
    """Numbered from 1."""


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, Loop):
        return (statement.body,)
    return (statement.if_true, statement.if_false) if isinstance(statement, Branch) else ()


def operands_of(statement: Statement) -> tuple[Value, ...]:
    if isinstance(statement, Value):
        return statement.inputs
    if isinstance(statement, StoreRows):
        return statement.value, statement.index
    if isinstance(statement, Check) and isinstance(statement.condition, Value):
        return (statement.condition,)
    return (statement.value,) if isinstance(statement, Store) else ()


def failure_of(statement: Statement) -> Failure | None:
    """What the statement may report."""
    if isinstance(statement, Check | StoreRows):
        return statement.failure
    return statement.attrs.get("failure") if isinstance(statement, Value) else None


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, nested ones too, in program order."""
    for statement in block:
        yield statement
        for nested in blocks_of(statement):
            yield from walk(nested)
