"""Decides where each block of each value is computed, from the outputs backwards.

A store asks for a value block by block, inside a nest of loops. Each value passes the request on
to its operands, and a reduction over a long axis opens a loop of its own. A block is computed in
the outermost scope that fixes its region. A value goes through the workspace only when boxes
cannot describe a request, or when recomputing it would cost too much. Its own nest then comes
first, so the plan that stores everything is always there to fall back on.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.ir import Check, Graph, Shape, Store, Value, operands_of, row_major_strides
from pypto.graph.ops import ELEMENT
from pypto.graph.rewriter import without_dead_values
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.blocking.block_sizes import BlockSizes
from pypto.tiling.blocking.padding import Piece, pieces_of, without_margins
from pypto.tiling.blocking.regions import (
    Lookup,
    Nest,
    Region,
    Span,
    index_region,
    moves_with,
    operand_regions,
    result_region,
    sizes,
    variables_in,
    whole,
)
from pypto.tiling.upstream import MAX_RANK

MOST_PASSES = 3
"""A value that is wanted in more places is stored, unless it is nearly free."""
NEARLY_FREE = 24
"""Ops, over all the places that repeat them."""
FEW_OPS = 3
SHORT_REDUCTION = 512
"""One this short is repeated as readily as an elementwise op."""
MOST_UNROLLED = 32
"""Taps of a sliding window."""
BEFORE_ALL = 1 << 30
"""The time of a fill that other stores write over."""


Target: TypeAlias = Store | Check | Value


@dataclass(frozen=True)
class Moment:
    scope: Nest
    time: int


@dataclass(frozen=True)
class Destination:
    """Where something goes: to a store or a check of the graph, or into a value's workspace."""

    target: Target
    offsets: Shape
    time: int


@dataclass
class Work:
    """One block of one value."""

    region: Region
    moment: Moment
    operands: Sequence[Region | None] = ()
    along: Span | None = None
    """The part of the reduced axis that one trip takes."""
    loop: Nest | None = None
    """The loop that adds it up."""
    cut_from: Region | None = None
    destinations: Sequence[Destination] = ()


@dataclass
class Placement:
    root: Nest
    computed: dict[Value, list[Work]] = field(default_factory=lambda: defaultdict(list))
    read: dict[Value, list[Work]] = field(default_factory=lambda: defaultdict(list))
    """Blocks that are views of memory: an argument, the workspace, or either reshaped in place."""
    stored: list[Value] = field(default_factory=list)
    filled: set[Target] = field(default_factory=set)
    """The targets that are filled with their margins first."""
    recurrences: dict[Value, tuple[Nest, Graph, Placement]] = field(default_factory=dict)
    """For each, its loop and what a trip does."""
    unblocked: dict[Value, Destination] = field(default_factory=dict)


def place_blocks(graph: Graph, blocking: BlockSizes) -> Placement:
    return _Placer(graph, blocking).run()


class _Placer:
    def __init__(self, graph: Graph, blocking: BlockSizes) -> None:
        self.graph, self.blocking = graph, blocking
        self.bounds: Mapping[Scalar, int] = blocking.bounds
        self.placement = Placement(Nest())
        self.loop_of: dict[Var, Nest] = {}
        self.wanted: dict[Value, dict[Region, Moment]] = defaultdict(dict)
        self.users: dict[tuple[Value, Region], set[Moment | None]] = defaultdict(set)
        self.destinations: dict[Value, list[Destination]] = defaultdict(list)
        self.needed_in_memory: dict[Value, int] = {}
        self.cost: dict[Value, int] = {}
        self.heavy: set[Value] = set()
        self.after_partials: set[Value] = set()
        self.running: set[Value] = set()
        for value in graph.values:
            self._weigh(value)

    def run(self) -> Placement:
        for effect in self.graph.body:
            if isinstance(effect, Store | Check):
                (result,) = operands_of(effect)
                offsets = effect.offsets if isinstance(effect, Store) else (0,) * result.rank
                self.destinations[result].append(Destination(effect, offsets, 0))
        for value in reversed(self.graph.values):
            self._place(value)
        return self.placement

    def _weigh(self, value: Value) -> None:
        if value.op is ops.partials or not self.after_partials.isdisjoint(value.inputs):
            self.after_partials.add(value)
        if value.op in (ops.spill, ops.recurrence, ops.unblocked):
            self.cost[value] = 0
            return
        is_free = not value.inputs or _only_moves(value)
        cost = sum(self.cost[operand] for operand in set(value.inputs)) + (not is_free)
        self.cost[value] = min(cost, NEARLY_FREE)
        axis = ops.folded_axis(value)
        extent = 1 if axis is None else value.inputs[0].shape[axis]
        is_long = not isinstance(extent, int) or extent > SHORT_REDUCTION
        is_routine = (
            not is_free
            and axis is None
            and not isinstance(value.op, ops.Pointwise)
            and value.op is not ops.row_at
        )
        inherits = any(
            operand in self.heavy and (axis is not None or is_free or operand.shape == value.shape)
            for operand in value.inputs
        )
        if is_long or is_routine or inherits or ops.is_contraction(value):
            self.heavy.add(value)
        is_derived = value.op is not ops.rescaled and not self.running.isdisjoint(value.inputs)
        if value.op in (ops.running_max, ops.decay) or is_derived:
            self.running.add(value)

    def _place(self, value: Value) -> None:
        wanted = self.wanted.pop(value, {})
        if value.op in (ops.recurrence, ops.unblocked):
            place = self._place_recurrence if value.op is ops.recurrence else self._place_unblocked
            place(value, [Work(*item) for item in wanted.items()])
            return
        works = self._with_cuts(value, wanted)
        if value.op is ops.load or self._is_alias(value, works):
            for operand in value.inputs:
                self._need_in_memory(operand, self._latest(value, works))
            self.placement.read[value] = self._with_stores(value, works)
            return
        if value in self.needed_in_memory or not self._is_worth_computing(value, works):
            self.placement.read[value] = works
            self.placement.stored.append(value)
            time = self._latest(value, works) + 1
            self.destinations[value].append(Destination(value, (0,) * value.rank, time))
            works = []
        works = self._with_stores(value, works)
        for work in works:
            if not any(other.cut_from for other in works):
                self._sink(value, work)
            if work.cut_from is None:
                self._pass_on(value, work)
        self.placement.computed[value] += works

    def _place_recurrence(self, value: Value, works: list[Work]) -> None:
        """Its history lies in the workspace. Each trip reads one row, and writes the next."""
        update, (initial, *operands) = value.attrs["update"], value.inputs
        time = self._latest(value, works) + 1
        self.placement.read[value] = self._with_stores(value, works)
        self.placement.stored.append(value)
        first = Destination(value, _from_row(value, update.first_row), time + 1)
        self.destinations[initial].append(first)
        for operand in operands:
            self._need_in_memory(operand, time)
        loop = self._loop(self.placement.root, value.shape[0] - 1, 1, True, time)
        step, sizes = _step_of(value, loop.index), self.blocking
        placement = place_blocks(step, BlockSizes(step, sizes.schedule, sizes.chip, {}))
        self.placement.recurrences[value] = loop, step, placement

    def _place_unblocked(self, value: Value, works: list[Work]) -> None:
        """It goes from memory to memory: straight to its one destination, if that is all."""
        if len(self.destinations[value]) == 1 and not (works or value in self.needed_in_memory):
            destination = self.destinations.pop(value)[0]
        else:
            destination = Destination(value, (0,) * value.rank, self._latest(value, works) + 1)
            self.placement.read[value] = self._with_stores(value, works)
            self.placement.stored.append(value)
        self.placement.unblocked[value] = destination
        for operand in value.inputs:
            self._need_in_memory(operand, destination.time)

    def _with_cuts(self, value: Value, wanted: dict[Region, Moment]) -> list[Work]:
        """A static part is cut from a block that is indivisible, or costly and wanted anyway."""
        cuts = {}
        is_costly = value in self.heavy and not isinstance(value.op, ops.Pointwise | ops.Movement)
        covers = {region: _cover(value, region) for region in wanted}
        covered: Counter[Region] = Counter()
        for region, cover in covers.items():
            covered[cover] += math.prod(sizes(region))
        for region, moment in list(wanted.items()):
            cover = covers[region]
            if cover != region and variables_in(cover) == variables_in(region):
                is_divisible = self._can_compute(value, region)
                if (
                    (is_costly and covered[cover] >= math.prod(sizes(cover)))
                    if is_divisible
                    else self._can_compute(value, cover)
                ):
                    cuts[region] = cover
                    time = max(moment.time, wanted.get(cover, moment).time)
                    wanted[cover] = Moment(moment.scope, time)
        works = [Work(region, at, cut_from=cuts.get(region)) for region, at in wanted.items()]
        return sorted(works, key=lambda work: work.cut_from is not None)

    def _can_compute(self, value: Value, region: Region) -> bool:
        if value.op in (ops.partials, ops.running_scan):
            return False
        return operand_regions(value, region, Span(0, 1, 1), self.bounds) is not None

    def _is_alias(self, value: Value, works: list[Work]) -> bool:
        """Any reshape is free once its operand is in memory."""
        if value.op is not ops.reshape:
            return value.op is ops.spill
        if value.inputs[0].op is ops.load or value in self.needed_in_memory:
            return True
        regions = [work.region for work in works if work.cut_from is None]
        if self.destinations[value]:
            regions.append(self._trial(value))
        return not all(self._can_compute(value, region) for region in regions)

    def _is_worth_computing(self, value: Value, works: list[Work]) -> bool:
        works = [work for work in works if work.cut_from is None]
        if not all(self._can_compute(value, work.region) for work in works):
            return False
        if value in self.running or not value.inputs or _only_moves(value):
            return True
        if len(works) > MOST_PASSES and (
            value in self.heavy or (len(works) - 1) * self.cost[value] > NEARLY_FREE
        ):
            return False
        return value not in self.heavy or not any(map(self._is_repeated, works))

    def _is_repeated(self, work: Work) -> bool:
        """Whether several trips of a loop round it ask for the same block."""
        return not all(moves_with(work.region, x.index) for x in work.moment.scope.outwards())

    def _latest(self, value: Value, works: list[Work]) -> int:
        """The time in the kernel's body by which everything that uses `value` must have it."""
        times = [self._seen_from(self.placement.root, work.moment) for work in works]
        times += [destination.time for destination in self.destinations[value]]
        return max([*times, self.needed_in_memory.get(value, 0)])

    def _need_in_memory(self, value: Value, time: int) -> None:
        self.needed_in_memory[value] = max(time, self.needed_in_memory.get(value, 0))

    def _with_stores(self, value: Value, works: list[Work]) -> list[Work]:
        destinations = self.destinations.pop(value, [])
        if not destinations or 0 in value.shape:
            return works
        if value.op is ops.concat and self._store_apart(value, destinations):
            return works
        time = max(destination.time for destination in destinations)
        region, moment = self._nest(value, time, self.placement.root)
        by_region = {work.region: work for work in works}
        parts = self.blocking.pieces(value, region)
        for part in parts if all(self._can_compute(value, x) for x in parts) else [region]:
            work = by_region.setdefault(part, Work(part, moment))
            work.destinations = destinations
            work.moment = max(work.moment, moment, key=lambda moment: moment.time)
            if work.cut_from:
                cover = by_region[work.cut_from]
                cover.moment = max(cover.moment, moment, key=lambda moment: moment.time)
        return list(by_region.values())

    def _store_apart(self, joined: Value, destinations: list[Destination]) -> bool:
        """Whether a concatenation's pieces went to its destinations, each by a nest of its own."""
        is_computable = self._can_compute(joined, self._trial(joined))
        pieces: Iterable[Piece] = pieces_of(joined, (0,) * joined.rank)
        if (joined in self.placement.stored or not is_computable) and (
            apart := without_margins(joined)
        ):
            margin, pieces = apart
            fill = Work(
                *self._nest(joined, BEFORE_ALL, self.placement.root), destinations=destinations
            )
            self.placement.computed[margin].append(fill)
            self.placement.filled.update(destination.target for destination in destinations)
        elif is_computable:
            return False
        for piece, start in pieces:
            for destination in destinations:
                offsets = tuple(a + b for a, b in zip(destination.offsets, start, strict=True))
                self.destinations[piece].append(replace(destination, offsets=offsets))
        return True

    def _trial(self, value: Value) -> Region:
        """The region that a nest of its own would ask for."""
        return self._nest(value, 0, Nest())[0]

    def _nest(self, value: Value, time: int, root: Nest) -> tuple[Region, Moment]:
        """Rows that a matmul makes together are stored together, wherever they go."""
        if path := self._path_from_product(value):
            trial, _ = self._own_nest(path[0].inputs[0], 0, Nest())
            if (region := _moved(trial, path)) and len(ops.wide_axes(sizes(region))) < MAX_RANK:
                source, moment = self._own_nest(path[0].inputs[0], time, root)
                return _moved(source, path) or source, moment
        return self._own_nest(value, time, root)

    def _path_from_product(self, value: Value) -> list[Value]:
        """The ops from a reshape that regroups a matmul's rows to `value`, if it has one."""
        path = []
        while value.op in (ops.permute, ops.reshape) or isinstance(value.op, ops.Pointwise):
            path.append(value)
            if value.op is ops.reshape and self._regroups_rows(value):
                return path[::-1] if value.inputs[0] in self.heavy else []
            is_pointwise = isinstance(value.op, ops.Pointwise)
            operands = [x for x in value.inputs if x.shape == value.shape or not is_pointwise]
            if len(heavy := self.heavy.intersection(operands)) != 1:
                break
            (value,) = heavy
        return []

    def _regroups_rows(self, reshape: Value) -> bool:
        (source,), axes = reshape.inputs, self.blocking.axes
        groups = ops.reshape_groups(source.shape, reshape.shape)
        regrouped = [axes[source, at] for old, new in groups if len(old + new) > 2 for at in old]
        return any(axis.is_row or axis.is_batch for axis in regrouped)

    def _own_nest(self, value: Value, time: int, root: Nest) -> tuple[Region, Moment]:
        spans = [whole(extent, self.bounds) for extent in value.shape]
        scope = root
        for cut in self.blocking.nest(value):
            extent, split = value.shape[cut.axis], self.blocking.splits_along(value, cut.axis)
            if split and scope is root and not cut.carried and value not in self.after_partials:
                # The loops that add up the partials pass over the same rows, so this rides along.
                lane = self._loop(scope, split[0], 1, False, max(time, 1))
                scope = self._loop(lane, extent, split[1], True, 1, lane)
            else:
                scope = self._loop(scope, extent, cut.block, cut.carried, time)
            spans[cut.axis], time = scope.span, 0
        region = tuple(span for span in spans if span is not None)
        if len(region) < value.rank:
            raise _unbounded(value)
        return region, Moment(scope, time)

    def _loop(
        self,
        parent: Nest,
        extent: Scalar,
        block: int,
        carried: bool,
        time: int,
        lane: Nest | None = None,
    ) -> Nest:
        loop = parent.loop(extent, block, carried, time, lane)
        self.loop_of[loop.index] = loop
        return loop

    def _scope_of(self, region: Region) -> Nest:
        """The outermost one in which all its variables are known."""
        loops = (
            self.loop_of.get(variable, self.placement.root) for variable in variables_in(region)
        )
        return max(loops, key=lambda loop: loop.depth, default=self.placement.root)

    def _look_up(self, value: Value, work: Work) -> Span:
        """The row of the table that one index names. One outside reads the nearest, and fails."""
        (table, index), axis = value.inputs, value.attrs["axis"]
        named, row = index_region(value, work.region), Var("row")
        offset = scalars.dot([span.offset for span in named], row_major_strides(index.shape))
        scope = self.loop_of[row] = self._scope_of(named)
        position, extent = (
            scalars.substitute(value.attrs["position"], {ELEMENT: row}),
            table.shape[axis],
        )
        scope.lookups.append(Lookup(row, index, offset, position, extent, value.attrs["failure"]))
        self._need_in_memory(index, self._seen_from(self.placement.root, work.moment))
        return Span(scalars.clamp(position, 0, extent - 1), 1, 1)

    def _pass_on(self, value: Value, work: Work) -> None:
        moment = work.moment
        if (axis := ops.folded_axis(value)) is not None:
            extent = value.inputs[0].shape[axis]
            work.along = whole(extent, self.bounds)
            limits = value.attrs.get("limits", ())
            extent = scalars.minimum(extent, *(_reach(x, work.region) for x in limits))
            if (block := self.blocking.fold(value, axis, work.region)) is not None:
                lane = (
                    self._scope_of(work.region[axis : axis + 1])
                    if value.op is ops.partials
                    else None
                )
                work.loop = self._loop(moment.scope, extent, block, True, moment.time + 1, lane)
                taps = self.blocking.axes[value.inputs[0], axis].taps
                work.loop.is_unrolled |= block == 1 and taps in range(1, MOST_UNROLLED + 1)
                work.along, moment = work.loop.span, Moment(work.loop, 0)
        elif isinstance(value.op, ops.Running):
            work.loop = moment.scope
        elif value.op in (ops.row_at, ops.element_at):
            work.along = self._look_up(value, work)
        elif value.op in (ops.slide, ops.page_rows):
            self._need_in_memory(value.inputs[0], self._seen_from(self.placement.root, moment))
        operands = operand_regions(value, work.region, work.along, self.bounds)
        if operands is None:
            raise _unbounded(value)
        work.operands = operands
        for operand, region in zip(value.inputs, operands, strict=True):
            if region is not None:
                self._want(
                    operand, region, moment, isinstance(value.op, ops.Pointwise | ops.Movement)
                )

    def _want(self, value: Value, region: Region, moment: Moment, is_fused: bool) -> None:
        scope = self._scope_of(region)
        time = self._seen_from(scope, moment)
        if earlier := self.wanted[value].get(region):
            time = max(time, earlier.time)
        self.wanted[value][region] = Moment(scope, time)
        self.users[value, region].add(moment if is_fused else None)

    def _sink(self, value: Value, work: Work) -> None:
        """A few ops are better repeated beside their one user than made a step of their own."""
        users = self.users.pop((value, work.region), set())
        is_cheap = value not in self.heavy and self.cost[value] <= FEW_OPS
        if is_cheap and len(users) == 1 and not work.destinations and value not in self.running:
            work.moment = users.pop() or work.moment

    @staticmethod
    def _seen_from(scope: Nest, moment: Moment) -> int:
        """The time, in an enclosing `scope`, of the loop that holds `moment`."""
        inner = (loop.time for loop in moment.scope.outwards() if loop.parent is scope)
        return next(inner, moment.time)


def _reach(limit: ops.Limit, region: Region) -> Scalar:
    """How much of the folded axis some row of `region` sees. One place at least."""
    lasts = (x.offset + (x.valid - 1) * (n > 0) for x, n in zip(region, limit.steps, strict=True))
    return scalars.maximum(limit.offset + scalars.dot(lasts, limit.steps) + 1, 1)


def _only_moves(value: Value) -> bool:
    return isinstance(value.op, ops.Movement) or value.op is ops.page_rows


def _step_of(recurrence: Value, trip: Var) -> Graph:
    """One step, in a loop whose index is `trip`."""
    update, copies = recurrence.attrs["update"], dict[Value, Value]()

    def moved(offsets: Shape) -> Shape:
        return tuple(scalars.substitute(offset, {update.trip: trip}) for offset in offsets)

    for value in update.values:
        inputs = tuple(copies[operand] for operand in value.inputs)
        attrs = {"offsets": moved(value.attrs["offsets"])} if value.op is ops.view else value.attrs
        copies[value] = replace(value, inputs=inputs, attrs=attrs, hints=recurrence.hints)
    history, row = update.loads[0].attrs["buffer"], moved(_from_row(update.state, update.row))
    body = without_dead_values([*copies.values(), Store(copies[update.state], history, row)])
    body.sort(key=lambda statement: bool(operands_of(statement)))
    return Graph("step", {}, (), body)


def _moved(region: Region, path: Sequence[Value]) -> Region | None:
    for value in path:
        if (following := result_region(value, region)) is None:
            return None
        region = following
    return region


def _cover(value: Value, region: Region) -> Region:
    """`region` with the whole of each static axis that it takes a fixed part of."""
    return tuple(
        Span(0, extent, extent)
        if isinstance(extent, int) and isinstance(span.offset, int) and span.size < extent
        else span
        for span, extent in zip(region, value.shape, strict=True)
    )


def _from_row(value: Value, row: Scalar) -> Shape:
    return tuple(0 if axis else row for axis in range(value.rank))


def _unbounded(value: Value) -> FeError:
    shapes = " and ".join(str(list(operand.shape)) for operand in value.inputs)
    return FeError(
        f"{value.op.name} of {shapes} cannot be cut into blocks of at most four static axes; "
        "give the axis that it works along a fixed size",
        value.location,
    )
