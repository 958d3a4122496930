"""Chooses which axes get a loop, and the block that each trip takes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

from pypto.chips import Chip
from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.axes import AxisClass, find_axes
from pypto.tiling.blocking.regions import Region, Span, indivisible_axes, sizes, whole
from pypto.tiling.schedule import Schedule
from pypto.tiling.upstream import LARGEST_BLOCK, MAX_RANK

VECTOR_BLOCK = 1 << 15
"""Elements in a block of vector work: several tiles, so that copies and arithmetic overlap."""
SMALLEST_VECTOR_BLOCK = 1 << 12
LARGEST_SPILLED_BLOCK = 1 << 21
"""Each core may need room for several in the workspace."""
UPDATED_SHARE = 4
"""Blocks that are updated in any order are so much smaller, to stay in L2 meanwhile."""
ROW_BLOCK = 1 << 12
"""Of a dynamic row that is reduced."""
SHORTEST_ROW_BLOCK = 512
"""However short the listed rows are, longer ones must not crawl."""
SHORTEST_COPY = 128
FEWEST_ROWS = 8
FEW_TRIPS_SHARE = 4
BUSY_SHARE = 0.7
"""Of the cores' turns, counting those of a last round in which only some have a block."""
MATRIX_ROWS, FEWEST_MATRIX_ROWS, MATRIX_COLUMNS = 128, 32, 256
QUERY_ROWS, MATRIX_DEPTH = 256, 1024
"""Attention is bound by what goes through L2, and large blocks read keys and values less often."""
LONGEST_DEPTH = 1 << 14
FEWEST_SPLITS, MOST_PASSES = 8, 8
SHORTEST_PIECE, MOST_PIECES = 4, 4


def power_above(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def power_below(count: int) -> int:
    return 1 << max(count, 1).bit_length() - 1


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def static_shape(block: Value) -> tuple[int, ...]:
    return cast("tuple[int, ...]", block.shape)


@dataclass
class Cut:
    """One loop of a nest."""

    axis: int
    block: int
    smallest: int
    """How far the block may shrink, so that every core has one."""
    carried: bool = False


class BlockSizes:
    def __init__(
        self, graph: Graph, schedule: Schedule, chip: Chip, bounds: Mapping[Scalar, int]
    ) -> None:
        self.schedule, self.chip, self.bounds = schedule, chip, bounds
        self.axes = find_axes(graph, through_slices=True)
        self.users = graph.users()
        self.widths: dict[AxisClass, int] = {}
        self.held_rows: dict[AxisClass, int] = {}
        self.joined: dict[Value, set[AxisClass]] = {}
        """The axes along which the concatenations lie that each value is made from."""
        for value in graph.values:
            sources = () if value.op in (ops.slide, ops.spill) else value.inputs
            self.joined[value] = {axis for x in sources for axis in self.joined.get(x, ())}
            if value.op is ops.concat:
                self.joined[value].add(self.axes[value, value.attrs["axis"]])
        reductions = sum(isinstance(value.op, ops.Reduction) for value in graph.values)
        self.passes = min(power_below(reductions // 2), MOST_PASSES)
        """Roughly, over each block. The more there are, the smaller a block is worth a core."""

    def nest(self, value: Value) -> list[Cut]:
        """The loops, outermost first, that cover all of `value`."""
        scanned = value.attrs["axis"] if isinstance(value.op, ops.Running) else None
        kept = indivisible_axes(value)
        room = MAX_RANK - 1 - len(kept)
        cuts = []
        # The axes that memory is packed along, before or after a transpose, get their room first.
        backwards = reversed(ops.wide_axes(value.shape))
        for axis in sorted(backwards, key=lambda axis: not self.axes[value, axis].is_contiguous):
            if axis in kept:
                continue
            cut = self._cut(value, axis)
            is_single = value.op in (ops.partials, ops.row_at) and axis == value.attrs["axis"]
            is_single |= value.op is ops.element_at or self._takes_one_tap(value, axis)
            if room <= 0 or is_single or (ops.is_contraction(value) and axis < value.rank - 3):
                cut = Cut(axis, 1, 1)
            cut.carried = axis == scanned
            room -= cut.block > 1
            if cut.carried or not self._covers(cut.block, value.shape[axis]):
                cuts.append(cut)

        def order(cut: Cut) -> tuple[bool, bool, bool, int]:
            # What a reduction gives is worked out once, before the loop over its axis.
            axis = self.axes[value, cut.axis]
            return cut.carried, not axis.is_batch, axis.is_folded and not axis.is_row, cut.axis

        cuts.sort(key=order)
        self._spread(value, cuts)
        cuts = cuts[:-1] if self._is_needless(value, cuts) else cuts
        return [] if self._is_better_whole(value, cuts) else cuts

    def fold(self, value: Value, axis: int, region: Region) -> int | None:
        """The block of the first operand's reduced `axis`, or None to take it whole."""
        operand = value.inputs[0]
        extent, others = operand.shape[axis], sizes(region)
        is_full = len(ops.wide_axes(others)) >= MAX_RANK and not ops.is_contraction(value)
        traits = self.axes[operand, axis]
        if extent != 1 and (is_full or (traits.is_tap and not traits.is_matrix)):
            return 1
        span = whole(extent, self.bounds)
        # In a softmax's own loop, another reduction of its scores finds them already made.
        rides_along = traits.is_streamed and traits.is_column and not ops.is_contraction(value)
        if span and value.op is not ops.rescaled and not rides_along:
            if span.size * math.prod(others) <= LARGEST_BLOCK or ops.is_contraction(value):
                return None
            return max(power_below(LARGEST_BLOCK // math.prod(others)), 1)
        if block := self._pinned(value, extent, traits):
            return block
        if traits.is_batch and not traits.is_matrix:
            return 1
        if traits.is_paged:
            return MATRIX_DEPTH
        if traits.is_matrix:
            # Operands that no matmul made need no room, and one trip adds up inside the cube.
            most = MATRIX_DEPTH if traits.is_column or traits.is_row else LONGEST_DEPTH
            return min(most, max(power_above(self.schedule.typical(extent)), MATRIX_ROWS))
        block = self._vector_block(extent, traits)
        if not traits.is_contiguous and not scalars.variables_of(*value.shape):
            # Cores share such a reduction by blocks, and the listed length must have one for each.
            share = power_above(self.schedule.typical(extent) // self.chip.vector_cores)
            block = min(block, max(share, SMALLEST_VECTOR_BLOCK // self._width(traits)))
        return max(block, FEWEST_ROWS)

    def pieces(self, value: Value, region: Region) -> list[Region]:
        """A block that is made from a concatenation is stored piece by piece, so none is joined."""
        for axis, span in enumerate(region):
            if self.axes[value, axis] not in self.joined[value]:
                continue
            seams = sorted(x for x in self.axes[value, axis].seams.get(span.size, ()) if x)
            parts = [Span(a, b - a, b - a) for a, b in pairwise([0, *seams, span.size])]
            inner = math.prod(sizes(region[axis + 1 :]))
            is_long = all(part.size * inner >= SHORTEST_PIECE for part in parts)
            if 1 < len(parts) <= MOST_PIECES and is_long and span == whole(value.shape[axis], {}):
                return [(*region[:axis], part, *region[axis + 1 :]) for part in parts]
        return [region]

    def splits(self, value: Value) -> int:
        """Into how many runs to split a reduction that would leave most cores idle."""
        operand, axis = value.inputs[0], value.attrs["axis"]
        traits, block = self.axes[operand, axis], self.fold(value, axis, ())
        if not self._is_lonely(value) or traits.is_matrix or not block or block == 1:
            return 1
        # Only the listed shapes can say that a dynamic result is small.
        is_short = self.schedule.typical(operand.shape[axis]) < FEWEST_SPLITS * block
        if len(ops.wide_axes(operand.shape)) >= MAX_RANK or (
            is_short and scalars.variables_of(*value.shape)
        ):
            return 1
        return self.chip.vector_cores // self.trips(value, self.nest(value))

    def sums_up_rows(self, value: Value) -> bool:
        """Whether a lonely reduction's operand is tiny beside what it is computed from."""
        operand, axis = value.inputs[0], value.attrs["axis"]
        if not self._is_lonely(value) or scalars.variables_of(*value.shape):
            return False
        size = self.schedule.typical(scalars.product(value.shape))
        return size * SHORTEST_COPY <= self._width(self.axes[operand, axis])

    def splits_along(self, value: Value, axis: int) -> tuple[int, int] | None:
        """The number of runs, and the block, of a split reduction along the same axis."""
        split = self.axes[value, axis].split_by
        if split is None or len(self.nest(split)) > 1:
            return None
        at = split.attrs["axis"]
        lanes, block = self.schedule.typical(split.shape[at]), self.fold(split, at, ())
        is_same = split.inputs[0].shape[at] == value.shape[axis]
        is_alike = (
            block and is_same and all(cut.block > 1 for cut in self.nest(value) if cut.axis == axis)
        )
        return (lanes, block) if block and is_alike else None

    def is_used_along_its_axis(self, reduction: Value) -> bool:
        traits = self.axes[reduction.inputs[0], reduction.attrs["axis"]]
        pending, seen = [reduction], set()
        while pending:
            value = pending.pop()
            if any(self.axes[value, axis] is traits for axis in range(value.rank)):
                return True
            seen.add(value)
            pending += [user for user in self.users[value] if user not in seen]
        return False

    def _takes_one_tap(self, value: Value, axis: int) -> bool:
        """A matmul, a sort and the like need a window whole, and read it from the workspace."""
        traits = self.axes[value, axis]
        is_wanted_whole = traits.is_matrix or traits.is_indivisible
        return traits.is_tap and (value.op is ops.slide or not is_wanted_whole)

    def _is_lonely(self, reduction: Value) -> bool:
        """Whether it runs along a dynamic axis, for too few results to keep the cores busy."""
        is_dynamic = not whole(reduction.inputs[0].shape[reduction.attrs["axis"]], self.bounds)
        trips = self.trips(reduction, self.nest(reduction))
        return is_dynamic and 2 * trips <= self.chip.vector_cores

    def trips(self, value: Value, cuts: list[Cut]) -> int:
        return math.prod(-(-self.schedule.typical(value.shape[x.axis]) // x.block) for x in cuts)

    def _covers(self, block: int, extent: Scalar) -> bool:
        span = whole(extent, self.bounds)
        return span is not None and span.size <= block

    def _cut(self, value: Value, axis: int) -> Cut:
        extent, traits = value.shape[axis], self.axes[value, axis]
        if extent in self.bounds and (traits.is_folded or traits.is_indivisible):
            return Cut(axis, self.bounds[extent], self.bounds[extent])
        if block := self._pinned(value, extent, traits):
            return Cut(axis, block, block)
        rows, columns = self._pinned_tile(traits)
        if traits.is_row:
            most = QUERY_ROWS if traits.is_query else MATRIX_ROWS
            block = min(most, max(power_above(self.schedule.typical(extent)), 16))
            return Cut(axis, max(block, rows), max(FEWEST_MATRIX_ROWS, rows))
        if traits.is_batch or traits.is_single:
            return Cut(axis, 1, 1)
        if isinstance(extent, int) and self._leaves_columns_to_cut(extent, traits):
            return Cut(axis, extent, extent)
        if isinstance(extent, int) and (traits.is_folded or traits.is_indivisible):
            block = max(LARGEST_BLOCK // self._width(traits), SHORTEST_COPY)
            return Cut(axis, block, block)
        if traits.is_weighted:  # each block of columns would need the scores again
            block = max(min(power_above(self.schedule.typical(extent)), MATRIX_DEPTH), columns)
            return Cut(axis, block, block)
        if traits.is_matrix:
            return Cut(axis, max(MATRIX_COLUMNS, columns), max(MATRIX_COLUMNS, columns))
        block = min(self._vector_block(extent, traits), self._room_behind_rows(traits))
        floor = columns if axis == value.rank - 1 else rows if axis == value.rank - 2 else 1
        elements = SMALLEST_VECTOR_BLOCK // (1 if isinstance(extent, int) else self.passes)
        smallest = max(elements // self._width(traits), self._shortest(traits), floor)
        return Cut(axis, max(block, floor), block if traits.is_folded else smallest)

    def _leaves_columns_to_cut(self, extent: Scalar, traits: AxisClass) -> bool:
        """Whether an update needs all of an axis, behind which lies more than a block holds."""
        if not traits.is_updated or not isinstance(extent, int):
            return False
        return extent * SHORTEST_COPY <= LARGEST_BLOCK < extent * self._width(traits)

    def _room_behind_rows(self, traits: AxisClass) -> int:
        """For an axis that comes after one which every block holds whole, as a sort's."""

        def held(value: Value, at: int) -> int:
            extent = value.shape[at]
            is_whole = self._leaves_columns_to_cut(extent, self.axes[value, at])
            return cast(int, extent) * UPDATED_SHARE if is_whole else self.bounds.get(extent, 1)

        if traits not in self.held_rows:
            counts = (math.prod(held(x, n) for n in range(at)) for x, at in traits.places)
            self.held_rows[traits] = max(counts)
        rows = self.held_rows[traits]
        room = LARGEST_SPILLED_BLOCK // (rows * self._width(traits))
        return max(power_below(max(room, 1)), FEWEST_ROWS) if rows > 1 else LARGEST_BLOCK

    def _vector_block(self, extent: Scalar, traits: AxisClass) -> int:
        block = max(power_below(VECTOR_BLOCK // self._width(traits)), self._shortest(traits))
        return (
            min(block, self._reach(extent, traits))
            if traits.is_inner and not isinstance(extent, int)
            else block
        )

    def _shortest(self, traits: AxisClass) -> int:
        """An axis that some matrix is contiguous along is not cut into short copies."""
        return SHORTEST_COPY if traits.is_contiguous else 1

    def _width(self, traits: AxisClass) -> int:
        """The most elements that lie behind one place along an axis."""
        if traits not in self.widths:
            self.widths[traits] = max(
                math.prod(
                    self._reach(value.shape[later], self.axes[value, later])
                    for later in range(at + 1, value.rank)
                )
                for value, at in traits.places
            )
        return self.widths[traits]

    def _reach(self, extent: Scalar, traits: AxisClass) -> int:
        """The most that a block takes of an inner axis."""
        if traits.is_tap and not (traits.is_matrix or traits.is_indivisible):
            return 1
        span = whole(extent, self.bounds)
        if span and (isinstance(extent, int) or traits.is_folded or traits.is_indivisible):
            return span.size
        least = SHORTEST_ROW_BLOCK if traits.is_contiguous else FEWEST_ROWS
        # In a tall block, more rows share what is broadcast down them, or reduced along them.
        rows = max(self.schedule.typical(scalars.product(x.shape[:at])) for x, at in traits.places)
        most = max(VECTOR_BLOCK // power_above(rows), SHORTEST_ROW_BLOCK)
        most = ROW_BLOCK if traits.is_folded else most
        return min(max(power_above(self.schedule.typical(extent)), least), most)

    def _pinned(self, value: Value, extent: Scalar, traits: AxisClass) -> int | None:
        """The block that the value's module pins, or the first module that pins one."""
        for tiling in (self.schedule.tiling(value.hints.module), *self.schedule.modules):
            block = tiling.blocks.get(str(extent), 0)
            if block == 1 or 0 < block * min(self._width(traits), VECTOR_BLOCK) <= LARGEST_BLOCK:
                return block
        return None

    def _pinned_tile(self, traits: AxisClass) -> tuple[int, int]:
        """The rows and columns that a block needs to hold a whole pinned tile."""
        rows = columns = 1
        for tiling in self.schedule.modules:
            vector, cube = tiling.vector_tile, tiling.cube_tiles
            if traits.is_matrix and cube:
                rows, columns = max(rows, cube.m[1]), max(columns, cube.n[1])
            elif vector and not traits.is_matrix:
                rows, columns = max(rows, math.prod(vector[-2:-1])), max(columns, vector[-1])
        return min(rows, ROW_BLOCK), min(columns, VECTOR_BLOCK)

    def _is_better_whole(self, value: Value, cuts: list[Cut]) -> bool:
        """A few long trips would take turns. In one block, all cores share each of their steps."""
        traits = [self.axes[value, cut.axis] for cut in cuts]
        if not cuts or scalars.variables_of(
            *(n for x in traits for v, _ in x.places for n in v.shape)
        ):
            return False
        is_free = all(
            not (cut.carried or x.is_matrix or x.is_batch or x.is_single or x.is_tap or x.split_by)
            and not self._pinned(value, value.shape[cut.axis], x)
            for cut, x in zip(cuts, traits, strict=True)
        )
        behind = [x for axis in traits for x, _ in axis.places]
        is_small = all(
            len(ops.wide_axes(x.shape)) <= MAX_RANK and math.prod(static_shape(x)) <= LARGEST_BLOCK
            for x in behind
        )
        trips, largest = self.trips(value, cuts), max(math.prod(static_shape(x)) for x in behind)
        is_few = FEW_TRIPS_SHARE * trips <= self.chip.vector_cores
        return is_free and is_small and is_few and largest >= trips * VECTOR_BLOCK // 2

    def _is_needless(self, value: Value, cuts: list[Cut]) -> bool:
        """Whether the innermost loop has only a ragged second trip, and no core needs that."""
        if len(cuts) < 2 or scalars.variables_of(*value.shape):
            return False
        *outer, cut = cuts
        extent, traits = static_shape(value)[cut.axis], self.axes[value, cut.axis]
        is_free = cut.smallest < cut.block == self._vector_block(extent, traits)
        is_free &= not (cut.carried or traits.is_matrix or self._room_behind_rows(traits) < extent)
        is_shared = self.trips(value, outer) >= 2 * self.chip.vector_cores
        return is_free and is_shared and extent < 2 * cut.block

    def _spread(self, value: Value, cuts: list[Cut]) -> None:
        """Halves blocks until the listed shapes give every core some work."""
        parallel = [cut for cut in cuts if not cut.carried]
        on_cube = any(self.axes[value, cut.axis].is_matrix for cut in parallel)
        cores = self.chip.cube_cores if on_cube else self.chip.vector_cores
        is_fixed = not scalars.variables_of(*value.shape)

        def leaves_idle(trips: int) -> bool:
            is_uneven = is_fixed and not on_cube and trips < BUSY_SHARE * round_up(trips, cores)
            return trips < cores or is_uneven

        for cut in parallel:
            while leaves_idle(trips := self.trips(value, parallel)):
                # Halves that need a second round save no time, and load an operand twice.
                is_in_vain = is_fixed and on_cube and 2 * trips > cores
                if is_in_vain or cut.block // 2 < cut.smallest:
                    break
                cut.block //= 2
