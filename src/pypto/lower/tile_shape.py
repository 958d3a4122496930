"""The shape of a vector stage's tiles at run time, where a short row does not pay for its block.

Rows that may be much shorter than the tile are packed, so that instructions cover only them. If one
core has the stage to itself, and no pinned storage is laid out for its tiles, it also takes more
such rows at a time.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, replace

from pypto.graph import scalars
from pypto.graph.ir import Storage
from pypto.graph.scalars import Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK
from pypto.tiling.planning.plan import Axis, VectorStage
from pypto.tiling.planning.vector_tiles import MOST_ROWS

_SHORTEST_WORTH_PACKING = 128
_ROOM_FOR_A_ROW = 256
"""A reduction needs a repeat for each row, however short. That stays a small part of the tile."""


@dataclass(frozen=True)
class TileShape:
    rows: Axis | None
    columns: Axis | None
    grain: int
    """Pitches are multiples of this, so that they are whole blocks for all types alike."""
    full_rows: int
    most_rows: int
    is_packed: bool = False
    height: Scalar | None = None
    """The rows in a tile, if that depends on their length."""

    def extent(self, axis: Axis) -> Scalar:
        return self.height if axis is self.rows and self.height is not None else axis.tile

    @property
    def pitch(self) -> int:
        return -(-(self.columns.tile if self.columns else 1) // self.grain) * self.grain

    def packed_pitch(self, code: Code, columns: Scalar) -> Scalar | None:
        if not self.is_packed or isinstance(columns, int):
            return None
        grains = scalars.ceil_divide(columns, self.grain)
        return code.let("grains", grains, 1, self.pitch // self.grain) * self.grain


def fixed_shape(stage: VectorStage) -> TileShape:
    rows = stage.rows if stage.rows and stage.rows.tile > 1 else None
    count = rows.tile if rows else 1
    grain = BLOCK // min(step.dtype.size for step in stage.steps)
    if rows and count >= vector.SQUARE // 2 and stage.transposes(rows):
        count, grain = -(-count // vector.SQUARE) * vector.SQUARE, max(grain, vector.SQUARE)
    return TileShape(rows, stage.columns, grain, count, count)


def tile_shape(code: Code, stage: VectorStage, pinned: Container[Storage]) -> TileShape:
    shape = fixed_shape(stage)
    rows, columns = shape.rows, shape.columns
    if not (rows and columns and _may_pack(stage, rows, columns)):
        return shape
    shape, room = replace(shape, is_packed=True), shape.full_rows * shape.pitch
    most = min(room // _ROOM_FOR_A_ROW, MOST_ROWS, rows.box if isinstance(rows.box, int) else room)
    if stage.split or rows is stage.reduced or not columns.is_resident or most <= shape.full_rows:
        return shape
    if code.workers != 1 or any(walk.region.storage in pinned for walk in stage.walks):
        return replace(shape, most_rows=most)  # in the room that the planner has measured
    pitch = scalars.round_up(scalars.maximum(columns.extent, 1), shape.grain)
    height = scalars.minimum(scalars.divide(room, pitch), most)
    return replace(shape, most_rows=most, height=code.let("height", height, rows.tile, most))


def _may_pack(stage: VectorStage, rows: Axis, columns: Axis) -> bool:
    """Only plain copies can follow a pitch that is not known beforehand."""
    is_full = isinstance(columns.extent, int) or scalars.at_least(2 * columns.extent, columns.tile)
    planes = (walk.strides for walk in stage.walks if {rows, columns} <= walk.strides.keys())
    return (
        not is_full
        and columns.tile >= _SHORTEST_WORTH_PACKING
        and all(strides[columns] == 1 for strides in planes)
        and not any({rows, columns} <= step.axes for step in stage.preloaded)
    )
