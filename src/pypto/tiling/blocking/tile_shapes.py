"""Gives a blocked graph its tile shapes: the schedule's where they fit, and otherwise our own."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeAlias

from pypto.chips import Chip
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Value
from pypto.graph.rewriter import Rewriter
from pypto.tiling.blocking.block_sizes import SMALLEST_VECTOR_BLOCK, static_shape
from pypto.tiling.blocking.cube_shapes import cube_fault, cube_tiles_for
from pypto.tiling.blocking.steps import Call, ModuleStep, in_steps
from pypto.tiling.blocking.vector_shapes import (
    LiveBytes,
    VectorShapes,
    VectorTile,
    blocks_of,
    rank_of,
    with_rank,
)
from pypto.tiling.passes import ready_to_plan
from pypto.tiling.planning.plan import VectorStage
from pypto.tiling.planning.planner import fitting_hints
from pypto.tiling.planning.vector_tiles import Footprint
from pypto.tiling.schedule import Schedule

_TINY_SHARE = 16

Retyping: TypeAlias = Mapping[DataType, DataType]
"""The dtypes that stand for some of the graph's, in another variant that the same code serves."""


@dataclass(frozen=True)
class TileChoice:
    module: int
    subject: str
    value: str
    is_pinned: bool
    remark: str = ""


def choose_tile_shapes(
    graph: ir.Graph,
    schedule: Schedule,
    chip: Chip,
    footprint: Footprint,
    variants: Sequence[Retyping],
) -> list[TileChoice]:
    """Sets the hints in `graph`."""
    fitted: dict[Call, VectorTile] = {}
    for retyping in ({}, *variants):
        while True:
            chooser = _Chooser(schedule, chip, variants, fitted)
            chooser.visit(graph.body)
            seen = ready_to_plan(_Retyper(graph, retyping).run() if retyping else graph, chip)
            smaller = chooser.shrunk(fitting_hints(seen, chip, footprint))
            if not smaller:
                break
            fitted |= smaller
    return chooser.choices


class _Chooser:
    def __init__(
        self,
        schedule: Schedule,
        chip: Chip,
        variants: Sequence[Retyping],
        fitted: Mapping[Call, VectorTile],
    ) -> None:
        """`fitted` has what the allocator has left of some calls' tiles."""
        self.schedule, self.chip, self.variants, self.fitted = schedule, chip, variants, fitted
        self.choices: list[TileChoice] = []
        self.in_force: VectorTile | None = None
        self.users: dict[int, tuple[VectorTile, VectorShapes, int]] = {}
        """By the identity of a tile, which stays the same through every pass: whose it is."""

    def shrunk(self, fitting: Mapping[VectorStage, VectorTile | None]) -> dict[Call, VectorTile]:
        """Calls that share a tile may end up in several stages, and only some be too large."""
        places: dict[VectorShapes, dict[VectorStage, list[int]]] = defaultdict(dict)
        for stage in fitting:
            for _, shapes, at in (self.users[id(tile)] for tile in stage.written_hints):
                places[shapes].setdefault(stage, []).append(at)
        found: dict[Call, VectorTile] = {}
        for stage, fits in ((stage, fits) for stage, fits in fitting.items() if fits):
            shapes = self.users[id(stage.hint)][1]
            smaller = _aligned(fits, shapes.lanes)
            if math.prod(smaller) < math.prod(stage.hint):
                own = places[shapes][stage]
                others = [at for x, each in places[shapes].items() if x is not stage for at in each]
                first = max((at + 1 for at in others if at < min(own)), default=0)
                end = min((at for at in others if at > max(own)), default=len(shapes.calls))
                for call in shapes.calls[first:end]:
                    known = found.get(call) or self.fitted.get(call, smaller)
                    found[call] = min(smaller, known, key=math.prod)
        return found

    def visit(self, block: ir.Block) -> None:
        for _, run in groupby(in_steps(block), lambda item: isinstance(item, ModuleStep)):
            items = list(run)
            values = (x for item in items if isinstance(item, ModuleStep) for x in item.values)
            stage = LiveBytes([x for x in values if not _is_unblocked(x)], self._size)
            for item in items:
                if isinstance(item, ModuleStep):
                    self._step(item, stage)
                elif isinstance(item, Call):
                    self._copy(item)
                else:
                    before = self.in_force
                    for nested in ir.blocks_of(item):
                        self.visit(nested)
                        self.in_force = before

    def _size(self, dtype: DataType) -> int:
        return max([dtype.size, *(retyping.get(dtype, dtype).size for retyping in self.variants)])

    def _copy(self, call: Call) -> None:
        """The tile in force will do for a view or a store, if it is of its rank and not tiny."""
        is_move = isinstance(call, ir.Store) and call.buffer.storage.is_accumulator
        if not (is_move or _is_unblocked(call) or self._suits(call)):
            shapes = VectorShapes([call], self.chip, self._size)
            tile = shapes.first_guess(LiveBytes([call], self._size))
            self.in_force = self._handed_out(shapes, tile)[0]
        call.hints = replace(call.hints, vector_tile=self.in_force)

    def _suits(self, call: Call) -> bool:
        if not self.in_force or len(self.in_force) != rank_of(call):
            return False
        elements = math.prod(static_shape(blocks_of(call)[0]))
        is_tiny = math.prod(self.in_force) * _TINY_SHARE <= min(elements, SMALLEST_VECTOR_BLOCK)
        return not (is_tiny and isinstance(call, ir.Store))

    def _step(self, step: ModuleStep, stage: LiveBytes) -> None:
        """One tile for the calls of each rank, between one matmul and the next."""
        alike: dict[tuple[int, int], list[Value]] = defaultdict(list)
        run = 0
        for value in step.values:
            run += value.op is ops.matmul or _needs_whole_columns(value)
            if (value.op is not ops.matmul or rank_of(value) > 2) and not _is_unblocked(value):
                alike[rank_of(value), run].append(value)
            run += _needs_whole_columns(value)
        tiles: dict[Value, VectorTile] = {}
        for values in alike.values():
            tiles |= zip(values, self._vector_tiles(values, stage, step.module), strict=True)
        for value in step.values:
            self.in_force = None if _is_unblocked(value) else tiles.get(value, self.in_force)
            cube = self._cube_tiles(value, step.module) if value.op is ops.matmul else None
            value.hints = replace(value.hints, vector_tile=self.in_force, cube_tiles=cube)
            for operand in (x for x in value.inputs if x.hints.is_implied and x.inputs):
                operand.hints = replace(operand.hints, vector_tile=self.in_force)

    def _handed_out(self, shapes: VectorShapes, tile: VectorTile) -> list[VectorTile]:
        tiles = [(*self.fitted.get(call, tile),) for call in shapes.calls]
        self.users |= {id(own): (own, shapes, at) for at, own in enumerate(tiles)}
        return tiles

    def _vector_tiles(self, values: list[Value], stage: LiveBytes, module: int) -> list[VectorTile]:
        shapes, remark = VectorShapes(values, self.chip, self._size), ""
        pinned = self.schedule.tiling(module).vector_tile
        wanted = pinned and with_rank(pinned, rank_of(values[0]))
        fault = shapes.fault(wanted) if wanted else ""
        start = wanted if wanted and not fault else shapes.first_guess(stage)
        tiles = self._handed_out(shapes, start)
        tile = min(tiles, key=math.prod)
        if tile == wanted:
            remark = "" if tile == pinned else f"{pinned}, for blocks of rank {len(tile)}"
        elif pinned:
            remark = (
                f"{pinned} does not fit: {fault or 'the step needs more of the unified buffer'}"
            )
        self.choices.append(TileChoice(module, "vector tile", str(tile), tile == wanted, remark))
        return tiles

    def _cube_tiles(self, product: Value, module: int) -> ir.CubeTiles:
        pinned, size = self.schedule.tiling(module).cube_tiles, self._size(product.inputs[0].dtype)
        fault = cube_fault(self.chip, pinned, size) if pinned else ""
        tiles = pinned if pinned and not fault else cube_tiles_for(self.chip, product, size)
        remark = fault and f"{pinned} does not fit: {fault}"
        self.choices.append(TileChoice(module, "cube tiles", str(tiles), tiles is pinned, remark))
        return tiles


def _aligned(tile: VectorTile, lanes: int) -> VectorTile:
    """With whole `lanes` in a row. What a row gains, the longest other axis gives up."""
    *outer, last = tile
    if outer and last < lanes:
        outer[outer.index(max(outer))] = max(max(outer) * last // lanes, 1)
    return (*outer, max(last // lanes, 1) * lanes)


def _needs_whole_columns(value: Value) -> bool:
    """Its tall and narrow tile would cut its neighbours' copies short."""
    return isinstance(value.op, ops.Indexing) and value.attrs["axis"] != value.rank - 1


def _is_unblocked(call: Call) -> bool:
    return any(scalars.variables_of(*block.shape) for block in blocks_of(call))


class _Retyper(Rewriter):
    def __init__(self, graph: ir.Graph, retyping: Retyping) -> None:
        super().__init__(graph)
        self.retyping = retyping

    def _retyped(self, buffer: ir.Buffer) -> ir.Buffer:
        return replace(buffer, dtype=self.retyping.get(buffer.dtype, buffer.dtype))

    def visit(self, statement: ir.Statement) -> None:
        operands = self.operands(statement)
        if isinstance(statement, ir.Store):
            statement = replace(statement, buffer=self._retyped(statement.buffer))
        if not isinstance(statement, Value):
            self.keep(statement, operands)
            return
        dtype, attrs = self.retyping.get(statement.dtype, statement.dtype), dict(statement.attrs)
        if statement.op is ops.load:
            attrs["buffer"] = self._retyped(attrs["buffer"])
        self.replacements[statement] = (
            ops.cast(operands[0], dtype, **attrs)
            if statement.op is ops.cast
            else statement.op.record(operands, dtype, statement.shape, statement.valid, **attrs)
        )
