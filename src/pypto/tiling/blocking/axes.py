"""Which axes of which values are one axis of the problem, and what the ops do along it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from networkx.utils import UnionFind

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.ops import Role
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.regions import indivisible_axes

Place = tuple[Value, int]
Link = tuple[Place, Place]

_TINY = 256


@dataclass(eq=False)
class AxisClass:
    """Axes of different values that run parallel."""

    places: list[Place] = field(default_factory=list)
    split_by: Value | None = None
    """A reduction along it that is split over the cores."""
    seams: dict[int, set[int]] = field(default_factory=dict)
    """Where the pieces of a static concatenation meet, by its extent."""
    is_inner: bool = False
    """Some value has another axis before it."""
    is_contiguous: bool = False
    """It is the last of those of some value with several."""
    is_folded: bool = False
    """Some op reduces or contracts it."""
    is_indivisible: bool = False
    """Some op needs all of it at once."""
    is_single: bool = False
    """Some op takes one place of it at a time."""
    is_updated: bool = False
    """Some op updates whole rows at indices along it."""
    taps: Scalar = 0
    """If it runs through a sliding window: the taps along it and the window's later axes."""
    is_streamed: bool = False
    """An online softmax runs along it."""
    is_query: bool = False
    """It is the rows of an online softmax."""
    is_weighted: bool = False
    """It is the columns of what an online softmax weighs."""
    is_paged: bool = False
    """It runs through the pages of a cache."""
    is_batch: bool = False
    is_row: bool = False
    is_column: bool = False
    is_depth: bool = False
    """The last four say what it is to a matmul."""

    @property
    def is_tap(self) -> bool:
        """A block holds one tap of a window."""
        return self.taps != 0

    @property
    def is_matrix(self) -> bool:
        return self.is_row or self.is_column or self.is_depth


def find_axes(graph: Graph, *, through_slices: bool) -> dict[Place, AxisClass]:
    """Joins the axes that run parallel. With `through_slices`, also a part and its whole."""
    sets: UnionFind[Place] = UnionFind()
    counted: set[Value] = set()  # what follows from positions and constants alone
    for value in graph.values:
        if value.op is not ops.load and counted.issuperset(value.inputs):
            counted.add(value)
        links = [*_links(value, through_slices)]
        if through_slices and value not in counted:
            links = _without_shared_positions(value, links, counted)
        for first, second in links:
            sets.union(first, second)
    by_root: dict[Place, AxisClass] = {}
    axes: dict[Place, AxisClass] = {}
    for value in graph.values:
        for axis in range(value.rank):
            axes[value, axis] = by_root.setdefault(sets[value, axis], AxisClass())
            axes[value, axis].places.append((value, axis))
        _note_uses(value, axes)
    for traits in by_root.values():
        traits.is_contiguous = _is_contiguous(traits)
    return axes


def _without_shared_positions(value: Value, links: list[Link], counted: set[Value]) -> list[Link]:
    """Axes of the data stay apart if they use the same positions, as the sides of a cube may."""
    of_data = {place for (operand, _), place in links if operand not in counted}
    is_pointwise = isinstance(value.op, ops.Pointwise)
    return [
        (source, place)
        for source, place in links
        if source[0] not in counted
        or not (value.op is ops.index_select or (is_pointwise and place in of_data))
    ]


def _is_contiguous(traits: AxisClass) -> bool:
    """Statistics are too small to count, beside what they are taken of."""
    counts = {place: scalars.product(place[0].shape) for place in traits.places}
    largest = max((count for count in counts.values() if isinstance(count, int)), default=0)
    return any(
        ops.wide_axes(value.shape)[1:][-1:] == [at] and not scalars.at_least(largest, _TINY * count)
        for (value, at), count in counts.items()
    )


def _links(value: Value, through_slices: bool) -> Iterator[Link]:
    for operand, roles in zip(value.inputs, value.op.axes(value), strict=True):
        if value.op is ops.row_at and operand is value.inputs[1]:
            continue  # the indices are worked out beforehand, in blocks of their own
        for axis in ops.wide_axes(operand.shape):
            if isinstance(role := roles[axis], int):
                yield (operand, axis), (value, role)
            elif through_slices and value.op in (ops.view, ops.concat) and value.shape[axis] != 1:
                yield (operand, axis), (value, axis)
    if ops.is_contraction(value) and value.inputs[0].shape[-1] != 1:
        left, right = value.inputs[:2]
        yield (left, left.rank - 1), (right, right.rank - 2)


def _note_uses(value: Value, axes: dict[Place, AxisClass]) -> None:
    for operand, roles in zip(value.inputs, value.op.axes(value), strict=True):
        for position, role in enumerate(roles):
            axis = axes[operand, position]
            axis.is_folded |= role in (Role.REDUCED, Role.CONTRACTED)
            axis.is_depth |= role is Role.CONTRACTED
            axis.is_indivisible |= role is Role.WHOLE and not isinstance(value.op, ops.Movement)
    inner = [axes[value, position] for position in ops.wide_axes(value.shape)[1:]]
    for axis in inner:
        axis.is_inner = True
    for position in indivisible_axes(value):
        axes[value, position].is_indivisible = True
    if value.op is ops.concat and isinstance(extent := value.shape[value.attrs["axis"]], int):
        ends = accumulate(operand.shape[value.attrs["axis"]] for operand in value.inputs[:-1])
        seams = axes[value, value.attrs["axis"]].seams.setdefault(extent, set())
        seams.update(x for x in ends if isinstance(x, int))
    if value.op is ops.partials:
        axes[value.inputs[0], value.attrs["axis"]].split_by = value
    if value.op in (ops.partials, ops.row_at):
        axes[value, value.attrs["axis"]].is_single = True
    if value.op is ops.index_update and value.attrs["axis"] < value.rank - 1:
        axes[value, value.attrs["axis"]].is_updated = True
    if value.op is ops.running_max:
        axes[value.inputs[0], value.attrs["axis"]].is_streamed = True
    if value.op is ops.page_rows:
        axes[value, 0].is_paged = True
    taps: Scalar = 1
    for tap, _, _ in reversed(ops.sliding_axes(value)):
        axes[value, tap].taps = taps = taps * value.shape[tap]
    if ops.is_contraction(value):
        *batch, row, column = (axes[value, position] for position in range(value.rank))
        row.is_row = column.is_column = True
        row.is_query |= value.op is ops.rescaled
        column.is_weighted |= value.op is ops.rescaled
        for axis in batch:
            axis.is_batch = True
