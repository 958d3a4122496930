"""Finds the stores into a padded copy, whose rows have nothing between them but the padding.

A store waits for each row that starts or ends inside a block. With the padding they are one run.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from pypto.graph import ir, ops
from pypto.graph.dtypes import Number
from pypto.graph.scalars import Expr
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Item, Margin, Write

_WIDEST_ROW, _WIDEST_GAP, _BLOCK = 288, 32, 32


def note_margins(body: list[Item]) -> None:
    writes: dict[ir.Storage, list[Write | None]] = defaultdict(list)
    for stage in plan.stages_in(body):
        if isinstance(stage, plan.VectorStage):
            for write in stage.writes:
                writes[write.walk.region.storage].append(write)
        else:
            for region in (region for region, is_written in stage.effects if is_written):
                writes[region.storage].append(None)
    for storage, (fill, *others) in writes.items():
        number = _number_of(fill.step) if fill and not fill.combine else None
        if number is not None and len(others) == 1 and others[0] and not storage.is_argument:
            _note(others[0], number)


def _number_of(step: plan.Step) -> Number | None:
    while isinstance(step, plan.Compute) and step.value.op is ops.copy:
        (step,) = step.inputs
    return (
        step.fill if isinstance(step, plan.Constant) and not isinstance(step.fill, Expr) else None
    )


def _note(write: Write, fill: Number) -> None:
    region, size = write.walk.region, write.walk.dtype.size
    start, width, pitch = region.starts[-1], region.extents[-1], region.buffer.shape[-1]
    if not (isinstance(start, int) and isinstance(width, int) and isinstance(pitch, int)):
        return
    is_ragged = any(count * size % _BLOCK for count in (start, width, pitch))
    is_near = 0 < pitch - width <= _WIDEST_GAP and pitch <= _WIDEST_ROW
    if is_ragged and is_near and size > 1 and not write.combine:
        rows = replace(
            region, starts=(*region.starts[:-1], 0), extents=(*region.extents[:-1], pitch)
        )
        write.walk.region, write.margin = rows, Margin(fill, width, pitch)
