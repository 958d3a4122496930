"""What a graph is made of.

A block is a list of statements in program order, which is also the order of their effects on
memory. Values and scalar variables are set once, and are visible in the rest of their block and in
the blocks nested there. Whatever leaves a block, or goes round a loop, does so through a local
buffer (tensors) or a cell (scalars).
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, TypeAlias

from pypto.graph.dtypes import I32, Array, DataType, Number
from pypto.graph.scalars import Scalar, Var, product
from pypto.source import Location

Resolve: TypeAlias = Callable[[Scalar], int]
Shape: TypeAlias = tuple[Scalar, ...]
Operand: TypeAlias = "Value | Number"


@dataclass(frozen=True)
class CubeTiles:
    """(L0, L1) tile extents for each axis of a matmul."""

    m: tuple[int, int]
    k: tuple[int, int]
    n: tuple[int, int]

    def __str__(self) -> str:
        return ", ".join(str(list(pair)) for pair in (self.m, self.k, self.n))


@dataclass(frozen=True)
class Hints:
    """How a statement is to be tiled and printed. They never change its meaning."""

    vector_tile: tuple[int, ...] | None = None
    cube_tiles: CubeTiles | None = None
    double_buffer: bool = True
    label: str = field(default="", compare=False)
    """What to call a value that has no name."""
    module: int | None = field(default=None, compare=False)
    """The position of the module whose math it is."""
    is_implied: bool = field(default=False, compare=False)
    """The language records it as part of the call that uses it, as it does a literal."""


@dataclass(eq=False)
class Storage:
    """A run of global memory: an argument, or part of the workspace."""

    name: str
    nbytes: Scalar
    is_argument: bool = False
    is_accumulator: bool = False
    """It carries one block round a loop, and is only ever read and written whole."""
    data: bytes | None = field(default=None, repr=False)
    """Of a constant, which acts as an argument that nobody passes. Its name follows from this."""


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


class Role(Enum):
    """What becomes of an input axis that does not run parallel to an axis of the result."""

    BROADCAST = "broadcast"  # has extent 1
    REDUCED = "reduced"
    CONTRACTED = "contracted"
    WHOLE = "whole"  # any element of it may be needed


AxisMap: TypeAlias = tuple[int | Role, ...]
"""For each axis of one input: the result's axis that it runs parallel to, or its role."""

TABLE: dict[str, Op] = {}
"""Every op, by its name. `pypto.graph.ops` fills it."""


class Op(ABC):
    """The record that says everything about one op."""

    def __init__(self, name: str) -> None:
        assert name not in TABLE, name
        self.name = name
        TABLE[name] = self

    def __repr__(self) -> str:
        return self.name

    @abstractmethod
    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        """One map for each input of `value`."""

    @abstractmethod
    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        """The NumPy meaning, from whole boxes to a whole box."""

    @abstractmethod
    def record(
        self, inputs: Sequence[Value], dtype: DataType, shape: Shape, valid: Shape, **attrs: Any
    ) -> Value:
        """Adds a value to the current builder, with no check of its type."""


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

    def with_inputs(self, inputs: Sequence[Value]) -> Value:
        """Every pass copies every value, and `dataclasses.replace` is several times slower."""
        copy = Value(**vars(self))
        copy.inputs = tuple(inputs)
        return copy

    def __repr__(self) -> str:
        return f"<{self.name or self.op.name} {self.dtype.value}{list(self.shape)}>"

    def _apply(self, name: str, *operands: Operand) -> Value:
        op: Any = TABLE[name]
        result: Value = op(*operands)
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
    is_update: bool = False
    """Of a whole argument that comes with data. It is made only if all checks pass."""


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
    hints: Hints = Hints()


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


@dataclass(frozen=True)
class Blocks:
    """What a loop that blocking made goes through. Like hints, it changes no meaning."""

    extent: Scalar
    size: int
    valid: Scalar
    """Of the block in hand."""
    stride: Scalar
    """More than `size` where an outer loop has split the blocks into equal runs."""
    waits: bool
    """Each trip needs the one before, or what an earlier loop wrote."""
    is_unrolled: bool
    """Its trips are to be fused, so that what they carry stays on chip."""
    name: str = ""
    """Of its variable, if it is a loop of the traced function."""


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
    blocks: Blocks | None = None


@dataclass(eq=False)
class Branch:
    condition: Scalar
    if_true: Block = field(default_factory=list)
    if_false: Block = field(default_factory=list)
    location: Location | None = None
    plan: tuple[str, str] = ("", "")
    """If the first arm is a plan for some sizes: a word for its steps' names, and a sentence."""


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

    @property
    def values(self) -> list[Value]:
        return [statement for statement in walk(self.body) if isinstance(statement, Value)]

    @property
    def results(self) -> list[Value]:
        """What is stored or checked."""
        effects = (x for x in walk(self.body) if not isinstance(x, Value))
        return [operand for effect in effects for operand in operands_of(effect)]

    def users(self) -> dict[Value, list[Value]]:
        found = defaultdict(list)
        for value in self.values:
            for operand in dict.fromkeys(value.inputs):
                found[operand].append(value)
        return found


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


def with_operands(statement: Statement, operands: Sequence[Value]) -> Statement:
    """A copy of a statement that holds no block."""
    match statement:
        case Value():
            return replace(statement, inputs=tuple(operands))
        case Store():
            return replace(statement, value=operands[0])
        case StoreRows():
            return replace(statement, value=operands[0], index=operands[1])
        case Check(Value()):
            return replace(statement, condition=operands[0])
    return statement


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


def in_loops(block: Block) -> set[Statement]:
    loops = (x for x in walk(block) if isinstance(x, Loop))
    return {x for loop in loops for x in walk(loop.body)}


def ancestors(roots: Iterable[Value], stop_at: Collection[Value] = ()) -> set[Value]:
    """`roots` and all that they are computed from, as far as `stop_at` inclusive."""
    found: set[Value] = set()
    pending = list(roots)
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += () if value in stop_at else value.inputs
    return found


def failures_in(block: Block) -> tuple[Failure, ...]:
    return tuple(dict.fromkeys(filter(None, map(failure_of, walk(block)))))


def status_name(parameters: Mapping[str, Buffer]) -> str:
    return "status" + "_" * max(map(len, parameters)) * ("status" in parameters)
