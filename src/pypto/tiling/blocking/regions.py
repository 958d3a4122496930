"""Loops, the boxes that they walk over, and what a box of a result needs of each operand."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from pypto.graph import ops, scalars
from pypto.graph.ir import Failure, Shape, Value, row_major_strides
from pypto.graph.ops import Role
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.upstream import MAX_RANK


@dataclass(frozen=True)
class Span:
    """`size` places along one axis from `offset`, of which the first `valid` exist."""

    offset: Scalar
    size: int
    valid: Scalar


UNIT = Span(0, 1, 1)
Region: TypeAlias = tuple[Span, ...]


def sizes(region: Region) -> tuple[int, ...]:
    return tuple(span.size for span in region)


def variables_in(region: Region) -> frozenset[Var]:
    return scalars.variables_of(*(part for span in region for part in (span.offset, span.valid)))


def moves_with(region: Region, index: Var) -> bool:
    """Whether it lies elsewhere for each `index`. A quotient does not, without its remainder."""
    terms = (term for span in region for term, _ in scalars.terms_of(span.offset))
    uses = {atom for term in terms for atom in term if index in atom.variables}
    functions = {atom.function if isinstance(atom, scalars.Call) else "" for atom in uses}
    return bool(functions) and functions not in ({"div"}, {"mod"})


def whole(extent: Scalar, bounds: Mapping[Scalar, int]) -> Span | None:
    """One span for a whole axis. A dynamic one has that only where it is bounded."""
    size = extent if isinstance(extent, int) else bounds.get(extent)
    return None if size is None else Span(0, size, extent)


@dataclass(frozen=True)
class Lookup:
    """Each trip of a loop starts by reading `variable` from the flattened `index` at `offset`."""

    variable: Var
    index: Value
    offset: Scalar
    position: Scalar
    """Along the table's axis of `extent`, in terms of `variable`."""
    extent: Scalar
    failure: Failure | None


@dataclass(eq=False)
class Nest:
    """The kernel's body, or a loop over the blocks of one axis.

    Time in a scope counts backwards from its end. Work at time `t` comes just before the loops at
    time `t`, which do not depend on each other, and after those at `t + 1`.
    """

    parent: Nest | None = None
    extent: Scalar = 1
    block: int = 1
    carried: bool = False
    """Each trip needs the one before."""
    time: int = 0
    lane: Nest | None = None
    """An outer loop whose trips each take an equal run of this one's blocks."""
    is_unrolled: bool = False
    """Python runs it, so that its trips fuse and what they carry stays on chip."""
    loops: dict[object, Nest] = field(default_factory=dict)
    lookups: list[Lookup] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.depth: int = self.parent.depth + 1 if self.parent else 0
        lanes, lane = (self.lane.extent, self.lane.index) if self.lane else (1, 0)
        self.stride = self.block * lanes
        self.trips = scalars.ceil_divide(self.extent, self.stride)
        if self.carried and self.block > 1:
            # Over an empty axis, one empty block still initialises the accumulators.
            self.trips = 1 if scalars.at_least(1, self.trips) else scalars.maximum(self.trips, 1)
        self.index: Var = Var("index", 0, self.trips - 1)
        offset = (lane * self.trips + self.index) * self.block
        valid = 1 if self.block == 1 else scalars.minimum(self.extent - offset, self.block)
        self.span = Span(offset, self.block, scalars.maximum(valid, 0) if self.lane else valid)

    def loop(
        self, extent: Scalar, block: int, carried: bool, time: int, lane: Nest | None = None
    ) -> Nest:
        """Work that needs the same loop at the same time shares it."""
        key = extent, block, carried, time, lane
        if key not in self.loops:
            self.loops[key] = Nest(self, *key)
        return self.loops[key]

    def outwards(self) -> Iterator[Nest]:
        """This loop, then each one round it."""
        scope = self
        while scope.parent:
            yield scope
            scope = scope.parent


def operand_regions(
    value: Value, region: Region, along: Span | None, bounds: Mapping[Scalar, int]
) -> list[Region | None] | None:
    """What `region` of `value` needs of each operand, or None if boxes cannot say it.

    `along` is the part of the reduced or contracted axis. An operand that is not needed has None.
    """
    if value.op is ops.view:
        moved = zip(region, value.attrs["offsets"], strict=True)
        return [tuple(Span(span.offset + at, span.size, span.valid) for span, at in moved)]
    if value.op is ops.reshape:
        source = _through_reshape(value.inputs[0].shape, value.shape, region)
        return None if source is None else [source]
    if value.op is ops.concat:
        return _through_concat(value, region)
    if value.op is ops.slide:
        return _through_slide(value, region)
    if value.op is ops.page_rows:
        is_matrix = len(ops.wide_axes(sizes(region[1:]))) < MAX_RANK - 1
        return [None, (pages_for(value, region[0]),)] if is_matrix else None
    if value.op in (ops.row_at, ops.element_at):
        axis = value.attrs["axis"]
        named = index_region(value, region)
        if along is None or ops.wide_axes(sizes(named)) or not variables_in(named):
            return None
        return [(*region[:axis], along, *region[axis + 1 :]), None]
    if any(region[axis] != whole(value.shape[axis], bounds) for axis in indivisible_axes(value)):
        return None
    if ops.is_contraction(value) and len(ops.wide_axes(sizes(region[:-2]))) > MAX_RANK - 2:
        return None
    found: list[Region | None] = []
    for operand, roles in zip(value.inputs, value.op.axes(value), strict=True):
        spans = []
        for extent, role in zip(operand.shape, roles, strict=True):
            if isinstance(role, int):
                span: Span | None = region[role]
            else:
                span = along if role in (Role.REDUCED, Role.CONTRACTED) else whole(extent, bounds)
            if span is None:
                return None
            spans.append(span)
        if len(ops.wide_axes(sizes(tuple(spans)))) > MAX_RANK:
            return None
        found.append(tuple(spans))
    return found


def result_region(value: Value, region: Region) -> Region | None:
    """The part of a permutation, a reshape or an elementwise op that `region` of its operand is."""
    if value.op is ops.permute:
        return tuple(region[axis] for axis in value.attrs["order"])
    if value.op is ops.reshape:
        return _through_reshape(value.shape, value.inputs[0].shape, region)
    return region


def pages_for(value: Value, rows: Span) -> Span:
    """The pages that hold some `rows` of a `page_rows`."""
    size = value.inputs[0].shape[value.attrs["axis"]]
    assert isinstance(size, int)
    lead = scalars.modulo(rows.offset, size)
    most = -(-(rows.size + (lead if isinstance(lead, int) else size - 1)) // size)
    used = scalars.minimum(scalars.ceil_divide(lead + scalars.maximum(rows.valid, 0), size), most)
    first = scalars.divide(rows.offset, size)
    return Span(first, most, scalars.minimum(used, value.inputs[1].shape[0] - first))


def index_region(value: Value, region: Region) -> Region:
    """The indices that a region of a lookup follows."""
    return region if value.op is ops.element_at else (region[value.attrs["axis"]],)


def indivisible_axes(value: Value) -> list[int]:
    """The axes of a result that its op can only make whole."""
    has_own_loops = value.op in (ops.partials, ops.spill, ops.recurrence, ops.unblocked)
    moves = isinstance(value.op, ops.Movement) or value.op is ops.page_rows
    if not value.inputs or moves or has_own_loops:
        return []
    parallel = {role for roles in value.op.axes(value) for role in roles}
    return [axis for axis in ops.wide_axes(value.shape) if axis not in parallel]


def _through_concat(value: Value, region: Region) -> list[Region | None] | None:
    axis = value.attrs["axis"]
    span = region[axis]
    found: list[Region | None] = []
    start: Scalar = 0
    for operand in value.inputs:
        first, extent = span.offset - start, operand.shape[axis]
        last, start = first + span.valid, start + extent
        if scalars.at_least(first, extent) or scalars.at_least(0, last):
            found.append(None)
            continue
        if scalars.at_least(first, 0) and scalars.at_least(extent, last):
            part = Span(first, span.size, span.valid)
        else:
            first, last = scalars.maximum(first, 0), scalars.minimum(last, extent)
            if not isinstance(size := last - first, int) or span.valid != span.size:
                return None
            part = Span(first, size, size)
        found.append((*region[:axis], part, *region[axis + 1 :]))
    parts = [part[axis].size for part in found if part is not None]
    return found if sum(parts) == span.size else None


def _through_slide(value: Value, region: Region) -> list[Region | None] | None:
    spans = list(region)
    for (tap, place, row), dilation in zip(
        ops.sliding_axes(value), value.attrs["dilations"], strict=True
    ):
        if region[tap].size != 1:
            return None
        start, stride = region[tap].offset * dilation, value.inputs[0].shape[row + 1]
        spans[row] = replace(
            region[place], offset=region[place].offset + scalars.divide(start, stride)
        )
        spans[row + 1] = Span(scalars.modulo(start, stride), 1, 1)
    return [tuple(spans)]


def _through_reshape(before: Shape, after: Shape, region: Region) -> Region | None:
    spans = [UNIT] * len(before)
    for old, new in ops.reshape_groups(before, after):
        if not old or not new:
            return None
        run = _joined([region[axis] for axis in new], [after[axis] for axis in new])
        parts = run and _split(run, [before[axis] for axis in old])
        if not parts:
            return None
        for axis, part in zip(old, parts, strict=True):
            spans[axis] = part
    return tuple(spans) if len(ops.wide_axes(sizes(tuple(spans)))) <= MAX_RANK else None


def _joined(spans: Sequence[Span], shape: Sequence[Scalar]) -> Span | None:
    """A box as one run of the flattened axes: ones, then any span, then whole static axes."""
    first = next(iter(ops.wide_axes(sizes(tuple(spans)))), len(spans) - 1)
    inner = 1
    for span, extent in zip(spans[first + 1 :], shape[first + 1 :], strict=True):
        if span != whole(extent, {}):
            return None
        inner *= span.size
    offset = scalars.dot([span.offset for span in spans], row_major_strides(tuple(shape)))
    return Span(offset, spans[first].size * inner, spans[first].valid * inner)


def _split(run: Span, shape: Sequence[Scalar]) -> list[Span] | None:
    """The inverse of `_joined`."""
    *outer, extent = shape
    if not outer:
        return [run]
    rest, within = _divide_terms(run.offset, extent)
    if scalars.at_least(within, 0) and scalars.at_least(extent, within + run.valid):
        front, last = Span(rest, 1, 1), Span(within, run.size, run.valid)
    elif run.size == 1 or (
        run.valid == run.size
        and all(scalars.modulo(n, run.size) == 0 for n in (run.offset, extent))
    ):
        front = Span(scalars.divide(run.offset, extent), 1, 1)
        last = Span(scalars.modulo(run.offset, extent), run.size, run.size)
    elif isinstance(extent, int) and within == 0 and run.size % extent == 0:
        if (rows := _whole_rows(run.valid, extent)) is None:
            return None
        front, last = Span(rest, run.size // extent, rows), Span(0, extent, extent)
    else:
        return None
    spans = _split(front, outer)
    return spans and [*spans, last]


def _divide_terms(offset: Scalar, extent: Scalar) -> tuple[Scalar, Scalar]:
    """`quotient` and `rest` with `offset == quotient * extent + rest`, term by term."""
    quotient: Scalar = 0
    for atoms, factor in scalars.terms_of(offset):
        term = scalars.product(atoms) * factor
        part = scalars.divide(term, extent)
        if isinstance(part, int) or part * extent == term:
            quotient += part
    return quotient, offset - quotient * extent


def _whole_rows(count: Scalar, row: int) -> Scalar | None:
    if isinstance(count, scalars.Call) and count.function == "min":
        parts = [_whole_rows(arg, row) for arg in count.args]
        return None if None in parts else scalars.minimum(*(p for p in parts if p is not None))
    rows, rest = _divide_terms(count, row)
    return rows if rest == 0 else None
