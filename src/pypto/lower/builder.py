"""Records the tile program of one kind of core."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from pypto.chips import Chip
from pypto.graph import ir, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.scalars import Call, Scalar, Var
from pypto.lower import program
from pypto.lower.program import Argument, Global, Local, Memory, Pipe, Ring, Statement, Tile
from pypto.source import Location

_RING_OF = {
    Memory.UB: Ring.UB,
    Memory.L1: Ring.L1,
    Memory.L0A: Ring.L0,
    Memory.L0B: Ring.L0,
    Memory.L0C: Ring.L0C,
}
# Whole repeats in UB, since Compare and Brcb run past the count.
_GRAIN = {Memory.UB: program.REPEAT, Memory.L0C: 1024}


@dataclass(frozen=True)
class Share:
    """The tasks that fall to one of several workers."""

    worker: Scalar
    workers: Scalar
    tasks: Scalar
    is_uneven: bool
    """Every other turn then goes backwards, which evens out tasks that grow or shrink. The last
    go first: where tasks grow, the shortest are then left for a last turn that is not full."""

    def task(self, turn: Scalar) -> Scalar:
        if not self.is_uneven:
            return turn * self.workers + self.worker
        distance = self.worker - scalars.modulo(turn, 2) * (self.workers - 1)
        return self.tasks - 1 - turn * self.workers - scalars.maximum(distance, -distance)

    @property
    def turns(self) -> Scalar:
        tasks = scalars.maximum(self.tasks, 0)
        ahead = tasks - self.worker - 1
        if not self.is_uneven:
            return scalars.divide(ahead + self.workers, self.workers)
        both = 2 * self.workers
        return scalars.divide(ahead + both, both) + scalars.divide(tasks + self.worker, both)


class Code:
    """This core is number `worker` of the `workers` that share the current stage."""

    def __init__(self, chip: Chip, failures: Sequence[ir.Failure] = ()) -> None:
        self.chip, self.failures = chip, failures
        self.prologue: list[Statement] = []
        self.preamble = self.prologue
        self.body: list[Statement] = []
        self.block = self.body
        self.location: Location | None = None
        self.worker: Scalar = 0
        self.workers: Scalar = 1
        self.deals_runs = False
        """Each core takes tasks that follow each other, and so meets few pages of memory."""
        self.open_turns: dict[Ring, program.Turn] = {}
        self.double_buffer = True
        self.written: set[ir.Storage] | None = None
        """All that any core may be writing meanwhile, once that is known."""
        self.shifts: dict[ir.Storage, Scalar] = {}
        """Bytes to the copy in use, for the storages that a pipeline rotates."""
        self.tables: dict[str, Local] = {}
        """Constants that the preamble builds once."""
        self.requirements: dict[Scalar, str] = {}
        self.failed: ir.Cell | None = None
        """The number of a failure that this core has yet to report."""

    def add(self, statement: Statement) -> None:
        self.block.append(statement)

    def require(self, condition: Scalar, otherwise: str) -> None:
        """A limit that the host checks at launch."""
        if condition != 1:
            self.requirements[condition] = otherwise

    def call(
        self,
        pipe: Pipe,
        name: str,
        *args: Argument,
        also_reads: Sequence[Local] = (),
        keeps_order: bool = False,
    ) -> None:
        """The first tensor among `args` is written and the others are read."""
        args = tuple(self._shifted(arg) if isinstance(arg, Global) else arg for arg in args)
        places = (arg.at if isinstance(arg, program.AddressList) else arg for arg in args)
        tensors = [place for place in places if isinstance(place, Local | Global)]
        reads, writes = (*tensors[1:], *also_reads), tuple(tensors[:1])
        self.add(
            program.ApiCall(pipe, name, args, reads, writes, self.location, keeps_order=keeps_order)
        )

    def _shifted(self, at: Global) -> Global:
        return at[scalars.divide(self.shifts.get(at.storage, 0), at.dtype.size)]

    def get_value(self, name: str, at: Local | Global) -> Var:
        """One integer element, read by the scalar unit."""
        at = self._shifted(at) if isinstance(at, Global) else at
        result = Var(name)
        args = (at[-at.offset], at.offset)
        self.add(program.ApiCall(Pipe.S, ".GetValue", args, (at,), (), self.location, result))
        return result

    def get_fresh_value(self, name: str, at: Global) -> Var:
        """Of memory that copies have written, which the scalar unit's cache does not see."""
        self.add(program.ApiCall(Pipe.S, "DataCacheCleanAndInvalid", (at,), (), (), self.location))
        return self.get_value(name, at)

    def set_value(self, at: Local, value: Argument) -> None:
        self.call(Pipe.S, ".SetValue", at[-at.offset], at.offset, value)

    def tile(self, name: str, dtype: DataType, count: int, memory: Memory = Memory.UB) -> Local:
        """Inside a turn it takes room in the ring's slot; outside, in the small resident area."""
        # `MmadMx` wants its operands on multiples of 1024.
        usual = 1024 if self.chip.dtypes.scales_in_cube and memory is not Memory.L1 else 512
        nbytes = scalars.round_up(max(count, 1) * dtype.size, _GRAIN.get(memory, usual))
        assert isinstance(nbytes, int)
        return self._define(
            Tile(name, dtype, nbytes, memory, self.open_turns.get(_RING_OF[memory]))
        )

    def take_over(self, name: str, dtype: DataType, old: Tile) -> Local:
        """A new tile on the bytes of `old`."""
        return self._define(Tile(name, dtype, old.nbytes, old.memory, old.turn, old))

    def _define(self, tile: Tile) -> Local:
        self.add(program.Define(tile))
        return Local(tile, tile.dtype)

    def named(self, name: str, scalar: Scalar) -> Scalar:
        """The same scalar, printed as `name` from here on."""
        if isinstance(scalar, Call):
            self.add(program.Let(name, scalar))
        return scalar

    def let(self, name: str, scalar: Scalar, lower: Scalar, upper: Scalar) -> Scalar:
        """A variable for `scalar`, with bounds that the prover could not find alone."""
        if isinstance(scalar, int | Var):
            return scalar
        variable = Var(name, lower, upper)
        self.add(program.Let(name, scalar, variable))
        return variable

    @contextmanager
    def inside(self, block: list[Statement]) -> Iterator[None]:
        outer, self.block = self.block, block
        yield
        self.block = outer

    @contextmanager
    def once(self) -> Iterator[None]:
        """Records into the preamble; tiles made here last as long as they are used."""
        turns, self.open_turns = self.open_turns, {}
        location, self.location = self.location, None
        with self.inside(self.preamble):
            yield
        self.open_turns, self.location = turns, location

    @contextmanager
    def own_tables(self) -> Iterator[None]:
        """Those that are first needed here are built at the start of the current block."""
        outer = self.preamble, self.tables
        self.preamble, self.tables = [], dict(self.tables)
        yield
        self.block[:0] = self.preamble
        self.preamble, self.tables = outer

    @contextmanager
    def loop(self, name: str, trips: Scalar, *, disjoint: bool = False) -> Iterator[Scalar]:
        """`disjoint` promises that no trip touches on-chip bytes that another writes."""
        if scalars.at_least(1, trips):
            with self.when(scalars.greater(trips, 0)):
                yield 0
            return
        loop = program.For(Var(name, 0, trips - 1), 0, trips, 1, [], disjoint)
        self.add(loop)
        with self.inside(loop.body):
            yield loop.index

    def unrolled(self, name: str, trips: Scalar, factor: int) -> Iterator[list[Scalar]]:
        """Yields the trips of a loop in groups of `factor`, and then those left over, singly."""
        with self.loop(f"{name}_group", groups := scalars.divide(trips, factor)) as group:
            yield [group * factor + at for at in range(factor)]
        with self.loop(name, scalars.modulo(trips, factor)) as rest:
            yield [groups * factor + rest]

    @contextmanager
    def deal(
        self, grid: Sequence[Scalar], names: Sequence[str] = (), is_uneven: bool = False
    ) -> Iterator[list[Scalar]]:
        """Runs the body at this core's share of the points of `grid`, the last axis fastest."""
        names = list(names) or [f"tile{axis}" for axis in range(len(grid))]
        wide = [axis for axis, count in enumerate(grid) if not scalars.at_least(1, count)]
        has_tasks = (scalars.greater(n, 0) for axis, n in enumerate(grid) if axis not in wide)
        with self.when(*has_tasks, bool(wide) or scalars.equal(self.worker, 0)):
            if not wide:
                yield [0] * len(grid)
                return
            counts = [grid[axis] for axis in wide]
            tasks = (
                scalars.product(scalars.maximum(n, 0) for n in counts) if wide[1:] else counts[0]
            )
            name = "task" if wide[1:] else names[wide[0]]
            if is_uneven:
                share = Share(self.worker, self.workers, tasks, is_uneven)
                with self.loop("turn", self.named("turns", share.turns)) as turn:
                    yield self.point(self.let(name, share.task(turn), 0, tasks - 1), grid, names)
                return
            task = Var(name, 0, tasks - 1)
            loop = program.For(task, self.worker, tasks, self.workers, [])
            if self.deals_runs and not scalars.at_least(self.chip.vector_cores, tasks):
                loop.start, loop.stop, loop.step = *self._run_of(tasks), 1
            self.add(loop)
            with self.inside(loop.body):
                yield self.point(task, grid, names)

    def _run_of(self, tasks: Scalar) -> tuple[Scalar, Scalar]:
        tasks = scalars.maximum(tasks, 0)
        each = self.named("share", scalars.divide(tasks, self.workers))
        longer = scalars.modulo(tasks, self.workers)
        first = self.let(
            "first", self.worker * each + scalars.minimum(self.worker, longer), 0, tasks
        )
        return first, first + each + scalars.less(self.worker, longer)

    def point(self, task: Scalar, grid: Sequence[Scalar], names: Sequence[str]) -> list[Scalar]:
        wide = [axis for axis, count in enumerate(grid) if not scalars.at_least(1, count)]
        point: list[Scalar] = [0] * len(grid)
        for number, axis in enumerate(wide):
            index = scalars.divide(task, scalars.product(grid[x] for x in wide[number + 1 :]))
            index = scalars.modulo(index, grid[axis]) if number else index
            point[axis] = self.let(names[axis], index, 0, grid[axis] - 1)
        return point

    @contextmanager
    def when(self, *conditions: Scalar) -> Iterator[None]:
        condition = scalars.logical_and(*conditions)
        if condition == 1:
            yield
            return
        branch = program.If(condition, [])
        if condition != 0:
            self.add(branch)
        with self.inside(branch.if_true):
            yield

    def cases(self, condition: Scalar) -> Iterator[bool]:
        """Yields each outcome that `condition` can have, recording into that arm meanwhile."""
        if isinstance(condition, int):
            yield bool(condition)
            return
        branch = program.If(condition, [])
        self.add(branch)
        for outcome, arm in ((True, branch.if_true), (False, branch.if_false)):
            with self.inside(arm):
                yield outcome

    @contextmanager
    def turn(self, ring: Ring = Ring.UB) -> Iterator[None]:
        assert ring not in self.open_turns, "turns of one ring do not nest"
        turn = self.open_turns[ring] = program.Turn(ring, [], takes_all=not self.double_buffer)
        self.add(turn)
        with self.inside(turn.body):
            yield
        del self.open_turns[ring]


class Cursor:
    """A scalar that the code changes as it goes. It is never negative."""

    def __init__(self, code: Code, name: str, first: Scalar) -> None:
        self.code, self.cell = code, ir.Cell(name)
        self.set(first)

    def set(self, scalar: Scalar) -> None:
        self.code.add(ir.SetCell(self.cell, scalar))

    def get(self) -> Var:
        variable = Var(self.cell.name, 0)
        self.code.add(ir.GetCell(variable, self.cell))
        return variable
