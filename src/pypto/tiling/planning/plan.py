"""The plan: a tree that follows the kernel's loops and branches, with stages as its leaves.

A stage reads global memory, works on chip one tile at a time, and writes global memory. Its tiles
are shared out among the cores in scope.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import DataType, Number
from pypto.graph.scalars import Expr, Scalar, Var
from pypto.source import Location
from pypto.tiling.planning.access import Access, Region, RowIndex


class Unit(Enum):
    VECTOR = "vector"
    CUBE = "cube"

    @property
    def other(self) -> Unit:
        return Unit.CUBE if self is Unit.VECTOR else Unit.VECTOR


class Team(Enum):
    """Who runs a part of the plan together."""

    CHIP = "all cores"
    GROUP = "core groups"  # a cube core and its two vector cores
    CORE = "vector cores"


# Vector stages


@dataclass(eq=False)
class Axis:
    """One loop of a vector stage. `extent` of its `box` needs visiting."""

    box: Scalar
    extent: Scalar = 0
    hint: int | None = None
    """The tile extent that the user asked for."""
    tile: int = 1
    hint_places: tuple[int, ...] = ()
    """The entries of the user's tile shape that say so."""

    @property
    def is_resident(self) -> bool:
        return scalars.at_least(self.tile, self.extent)


@dataclass
class Walk:
    """An access in terms of a stage's axes. It does not move along those that it lacks."""

    region: Region
    dtype: DataType
    offset: Scalar
    strides: dict[Axis, Scalar]
    extents: dict[Axis, Scalar]
    present: Scalar
    rows: RowIndex | None = None

    @property
    def regions(self) -> list[Region]:
        return [self.region, *([self.rows.index.region] if self.rows else [])]


@dataclass(eq=False)
class Step:
    """A value inside a stage. It varies along `axes` only."""

    name: str
    dtype: DataType
    axes: frozenset[Axis]
    inputs: tuple[Step, ...]
    location: Location | None


@dataclass(eq=False)
class Read(Step):
    walk: Walk


@dataclass(eq=False)
class Constant(Step):
    fill: Number | Expr


@dataclass(eq=False)
class Position(Step):
    """The index along its one axis."""

    origin: Scalar = 0


@dataclass(eq=False)
class Compute(Step):
    value: ir.Value


@dataclass(eq=False)
class Reduce(Step):
    value: ir.Value
    count: Scalar


@dataclass(frozen=True)
class Margin:
    """What lies between rows of `width` that are `pitch` apart, and may be written with them."""

    fill: Number
    width: int
    pitch: int


@dataclass(eq=False)
class Write:
    step: Step
    walk: Walk
    location: Location | None
    combine: ops.Op | None = None
    margin: Margin | None = None


@dataclass(eq=False)
class VectorStage:
    """Tiles span `rows` and `columns`; other axes go one element at a time."""

    axes: list[Axis]
    reduced: Axis | None
    steps: list[Step]
    writes: list[Write]
    rows: Axis | None = None
    columns: Axis | None = None
    hint: tuple[int, ...] = ()
    """The user's tile shape, as written."""
    written_hints: list[tuple[int, ...]] = field(default_factory=list)
    """That of each op: the very objects, by which the scheduler knows its calls again."""
    double_buffer: bool = True
    split: Axis | None = None
    """Each vector core of a group takes one half of this axis's box."""
    invariants: list[Step] = field(default_factory=list)
    """Values that a `Preload` can provide, for as long as one tile holds them."""
    unit = Unit.VECTOR

    @property
    def preloaded(self) -> list[Step]:
        return [step for step in self.invariants if self.is_in_one_tile(step)]

    def is_in_one_tile(self, step: Step) -> bool:
        spanned = {self.rows, self.columns} - {self.split}
        return all(axis in spanned and axis.tile > 1 and axis.is_resident for axis in step.axes)

    @property
    def walks(self) -> list[Walk]:
        reads = [step.walk for step in self.steps if isinstance(step, Read)]
        return reads + [write.walk for write in self.writes]

    @property
    def parallel(self) -> list[Axis]:
        return [axis for axis in self.axes if axis is not self.reduced]

    @property
    def levels(self) -> dict[Step, int]:
        """For each step, the longest chain of reductions that ends in it."""
        levels: dict[Step, int] = {}
        for step in self.steps:
            deepest = max((levels[x] for x in step.inputs), default=0)
            levels[step] = deepest + isinstance(step, Reduce)
        return levels

    @property
    def passes(self) -> int:
        """How often it goes along the reduced axis if no tile holds that whole."""
        return max(self.levels.values()) + any(self.reduced in w.walk.strides for w in self.writes)

    def transposes(self, rows: Axis) -> bool:
        """Whether some access would be packed along `rows` rather than along the columns."""
        return any(
            walk.strides.get(rows) == 1 and self.columns in walk.strides for walk in self.walks
        )

    def tiles_along(self, axis: Axis, tile: Scalar | None = None) -> Scalar:
        tiles = scalars.ceil_divide(axis.extent, axis.tile if tile is None else tile)
        if all(axis in write.walk.strides for write in self.writes) or axis is self.reduced:
            return tiles
        return scalars.maximum(tiles, 1)  # a result that lacks the axis is due even if it is empty

    @property
    def tasks(self) -> Scalar:
        return scalars.product(map(self.tiles_along, self.parallel))

    @property
    def effects(self) -> list[tuple[Region, bool]]:
        walks = (step.walk for step in self.steps if isinstance(step, Read))
        reads = [(region, False) for walk in walks for region in walk.regions]
        return reads + [(write.walk.region, True) for write in self.writes]

    @property
    def locations(self) -> list[Location | None]:
        return [step.location for step in self.steps] + [write.location for write in self.writes]


def ancestors(stage: VectorStage, wanted: Iterable[Step], known: Iterable[Step] = ()) -> list[Step]:
    """What must be computed for `wanted`, in order."""
    needed, known = set(wanted), set(known)
    for step in reversed(stage.steps):
        if step in needed and step not in known:
            needed.update(step.inputs)
    return [step for step in stage.steps if step in needed and step not in known]


# Other stages


@dataclass(eq=False)
class Preload:
    """Every vector core in scope computes a stage's invariant values, and keeps them in UB."""

    stage: VectorStage
    condition: Scalar
    unit = Unit.VECTOR
    tasks = 1

    @property
    def effects(self) -> list[tuple[Region, bool]]:
        steps = ancestors(self.stage, self.stage.preloaded)
        return [(step.walk.region, False) for step in steps if isinstance(step, Read)]

    @property
    def locations(self) -> list[Location | None]:
        return [step.location for step in self.stage.preloaded]


@dataclass(eq=False)
class CubeStage:
    """One matmul. The three accesses have the same rank."""

    value: ir.Value
    left: Access
    right: Access
    result: Access
    tiles: ir.CubeTiles = ir.CubeTiles((16, 16), (32, 32), (16, 16))  # noqa: RUF009
    scales: tuple[Access, ...] = ()
    """Of MX operands."""
    addends: tuple[CubeStage, ...] = ()
    """Further matmuls that go into the same accumulator, in the same tiles."""
    unit = Unit.CUBE

    @property
    def by_right_operand(self) -> list[list[CubeStage]]:
        """All the terms. Those of one list share the loads of their right operand."""
        found: dict[object, list[CubeStage]] = {}
        for term in (self, *self.addends):
            found.setdefault((term.right, term.k), []).append(term)
        return [*found.values()]

    @property
    def batch(self) -> ir.Shape:
        sides = (access.extents[:-2] for access in (self.left, self.right, self.result))
        return tuple(map(scalars.minimum, *sides))

    @property
    def m(self) -> Scalar:
        return scalars.minimum(self.left.extents[-2], self.result.extents[-2])

    @property
    def k(self) -> Scalar:
        return scalars.minimum(self.left.extents[-1], self.right.extents[-2])

    @property
    def n(self) -> Scalar:
        return scalars.minimum(self.right.extents[-1], self.result.extents[-1])

    @property
    def grid(self) -> ir.Shape:
        across = scalars.ceil_divide(self.n, self.tiles.n[1])
        return (*self.batch, scalars.ceil_divide(self.m, self.tiles.m[1]), across)

    @property
    def tasks(self) -> Scalar:
        return scalars.product(self.grid)

    @property
    def effects(self) -> list[tuple[Region, bool]]:
        read = [x for term in (self, *self.addends) for x in (term.left, term.right, *term.scales)]
        return [*((access.region, False) for access in read), (self.result.region, True)]

    @property
    def locations(self) -> list[Location | None]:
        return [self.value.location]


@dataclass(frozen=True)
class SortLevel:
    """One stage of a sort whose rows the cores share. It is given sorted runs of `run` keys."""

    run: int
    length: Scalar
    kept: Scalar
    """How many of a row's first keys the sort is to find."""


@dataclass(eq=False)
class RoutineStage:
    """An op that brings its own loops, such as a sort or a gather."""

    statement: ir.Value | ir.StoreRows
    inputs: tuple[Access, ...]
    result: Access
    scratch: Access | None = None
    level: SortLevel | None = None
    space: ir.Shape = ()
    """What is cut into tasks. A tile spans `row_axis` and the last axis."""
    tile: tuple[int, ...] = ()
    row_axis: int = 0
    chunk: int = 1
    """How much a task holds at once of an axis that it goes through whole."""
    unit = Unit.VECTOR

    @property
    def grid(self) -> ir.Shape:
        return tuple(map(scalars.ceil_divide, self.space, self.tile))

    @property
    def tasks(self) -> Scalar:
        return scalars.product(self.grid)

    @property
    def effects(self) -> list[tuple[Region, bool]]:
        written = [(access.region, True) for access in (self.result, self.scratch) if access]
        return [(access.region, False) for access in self.inputs] + written

    @property
    def locations(self) -> list[Location | None]:
        return [self.statement.location]


Stage: TypeAlias = VectorStage | Preload | CubeStage | RoutineStage


# The tree


@dataclass(eq=False)
class Repeat:
    index: Var
    trips: Scalar
    body: list[Item]
    location: Location | None
    is_parallel: bool = False
    proceed: ir.Cell | None = None
    overlaps: frozenset[ir.Storage] | None = None
    """If its trips need not wait for each other: the storages for which it sees to that itself."""


@dataclass(eq=False)
class Tasks:
    """Trips of a spread loop, as a pipeline takes them. Each phase keeps its own place."""

    loops: list[tuple[Var, Scalar]]
    separate: set[ir.Storage]
    """Storages in which the pipeline's trips do not meet."""
    constants: set[Var]
    """The variables that keep their value for a whole task."""
    inner: InnerLoop | None = None


@dataclass(eq=False)
class InnerLoop:
    """A task takes one trip of the pipeline for each of this loop's, and at least one."""

    index: Var
    count: ir.Cell
    """Each phase sets it to that number, and so does `counting`."""
    counting: list[Item]
    lasting: set[ir.Storage]
    """Storages whose copies rotate by the task, and not by the trip."""


@dataclass(eq=False)
class Pipeline:
    """A loop whose phases alternate between a group's cube and vector cores, and overlap.

    A phase starts trip `i` once the phase before has finished `i`, and the one after `i - 2`.
    """

    index: Var
    trips: Scalar
    phases: list[list[Item]]
    copies: dict[ir.Storage, int]
    """Storages that pass between phases, and how many copies of each are used in rotation."""
    tasks: Tasks | None = None
    """If it runs all of a group's share of the spread loop round it."""

    @property
    def ordered_between_runs(self) -> set[ir.Storage]:
        """Storages that need no barrier before the loop runs again.

        Two signals, one each way, order everything before them. That many lie between a storage's
        last user and the next run's first, if at least two phases are outside its span.
        """
        return {x for x, count in self.copies.items() if count // 2 + 3 <= len(self.phases)}


@dataclass(eq=False)
class Spread:
    """A nest of loops whose iterations are independent. Each runs on one member of `scope`."""

    loops: list[tuple[Var, Scalar]]
    scope: Team
    body: list[Item]
    location: Location | None

    @property
    def tasks(self) -> Scalar:
        return scalars.product(scalars.maximum(trips, 0) for _, trips in self.loops)

    @property
    def pipeline(self) -> Pipeline | None:
        """The one that runs its trips, if they overlap."""
        return next((x for x in self.body if isinstance(x, Pipeline) and x.tasks), None)

    @property
    def is_chain(self) -> bool:
        """Whether one member runs some stages, each just once."""
        return not self.loops and not any(map(bodies_of, self.body))

    @property
    def is_steered(self) -> bool:
        """Whether data may say how much work a trip has."""
        return any(isinstance(item, ir.ReadElement) for item in walk(self.body))

    @property
    def is_uneven(self) -> bool:
        """Whether some trips have more matmul work than others."""
        products = (x for x in stages_in(self.body) if isinstance(x, CubeStage))
        sizes = (size for x in products for size in (x.m, x.k, x.n))
        reads = (x.variable for x in walk(self.body) if isinstance(x, ir.ReadElement))
        return not scalars.variables_of(*sizes).isdisjoint([*dict(self.loops), *reads])


@dataclass(eq=False)
class Fork:
    condition: Scalar
    if_true: list[Item]
    if_false: list[Item]
    location: Location | None


@dataclass(eq=False)
class Barrier:
    """What `source` cores did to global memory comes before what `target` cores do next.

    At chip scope it holds for all cores, whatever it names.
    """

    source: Unit
    target: Unit
    before_scalar_read: bool = False
    before_status_read: bool = False
    """Each core first reports the checks that it has seen fail."""


ScalarItem: TypeAlias = ir.Declare | ir.Check | ir.ReadElement | ir.SetCell | ir.GetCell
Item: TypeAlias = Stage | Repeat | Pipeline | Spread | Fork | Barrier | ScalarItem


@dataclass(frozen=True)
class Pinned:
    """A storage that lives in UB. In a group, each vector core holds its half."""

    dtype: DataType
    count: int
    spacing: int = 1
    """Elements apart. A block each lets a tile start anywhere."""

    @property
    def nbytes(self) -> int:
        return -(-self.count * self.spacing * self.dtype.size // 32) * 32


@dataclass
class Plan:
    graph: ir.Graph
    body: list[Item]
    kept: dict[ir.Storage, Pinned]
    notes: list[str]


def bodies_of(item: Item) -> tuple[list[Item], ...]:
    if isinstance(item, Repeat | Spread):
        return (item.body,)
    if isinstance(item, Pipeline):
        return tuple(item.phases)
    return (item.if_true, item.if_false) if isinstance(item, Fork) else ()


def walk(body: list[Item]) -> Iterator[Item]:
    for item in body:
        yield item
        for nested in bodies_of(item):
            yield from walk(nested)


def stages_in(body: list[Item]) -> list[Stage]:
    return [item for item in walk(body) if isinstance(item, Stage)]


def effects_of(item: Item) -> list[tuple[Region, bool]]:
    """(region, is written) for an item that is no loop or branch. Reports need no order."""
    if isinstance(item, ir.ReadElement):
        return [(Region(item.buffer, item.indices, (1,) * len(item.indices)), False)]
    effects = item.effects if isinstance(item, Stage) else []
    return [effect for effect in effects if effect[0].storage is not ir.STATUS.storage]


def declared_in(body: list[Item]) -> list[ir.Storage]:
    return [item.storage for item in walk(body) if isinstance(item, ir.Declare)]


def copies_in(body: list[Item]) -> dict[ir.Storage, int]:
    pipelines = (item for item in walk(body) if isinstance(item, Pipeline))
    return {storage: n for pipeline in pipelines for storage, n in pipeline.copies.items()}


def written_in(body: list[Item]) -> set[ir.Storage]:
    effects = (effect for item in walk(body) for effect in effects_of(item))
    return {region.storage for region, is_written in effects if is_written}


def variables_set_in(body: list[Item]) -> set[Var]:
    variables: set[Var] = set()
    for item in walk(body):
        if isinstance(item, Repeat | Pipeline):
            variables.add(item.index)
        if isinstance(item, Pipeline) and item.tasks:
            variables.update(index for index, _ in item.tasks.loops)
            variables.update([item.tasks.inner.index] if item.tasks.inner else [])
        elif isinstance(item, Spread):
            variables.update(index for index, _ in item.loops)
        elif isinstance(item, ir.ReadElement | ir.GetCell):
            variables.add(item.variable)
    return variables
