"""Ops that bring their own loops, such as sorts and gathers."""

from __future__ import annotations

from collections.abc import Callable

from pypto.graph import ir, ops
from pypto.lower.builder import Code
from pypto.lower.routines import gathers, row_updates, scans, scatters, sorts
from pypto.lower.routines.task import RoutineTask
from pypto.tiling.planning.plan import RoutineStage

_ROUTINES: dict[ops.Op, Callable[[RoutineTask, ir.Value], None]] = {
    ops.gather: gathers.gather,
    ops.index_select: gathers.index_select,
    ops.scatter: scatters.scatter,
    ops.index_update: row_updates.index_update,
    ops.sort_keys: sorts.sort_keys,
    **{op: scans.scan for op in ops.TABLE.values() if isinstance(op, ops.Scan)},
}


def emit_routine(code: Code, stage: RoutineStage) -> None:
    names = ["outer"] * (len(stage.space) - 1) + ["column_tile"]
    names[stage.row_axis] = "row_tile"
    with code.deal(stage.grid, names) as point:
        task = RoutineTask(code, stage, point)
        if isinstance(stage.statement, ir.StoreRows):
            row_updates.store_rows(task)
        else:
            _ROUTINES[stage.statement.op](task, stage.statement)
