"""The plan as text, for dumps, reports and the comments in emitted code."""

from __future__ import annotations

from collections.abc import Iterator

from pypto.graph import ir
from pypto.tiling.planning import plan


def tile_of(stage: plan.Stage) -> tuple[int, ...]:
    if isinstance(stage, plan.VectorStage):
        return tuple(axis.tile for axis in (stage.rows, stage.columns) if axis)
    if isinstance(stage, plan.CubeStage):
        return stage.tiles.m[0], stage.tiles.k[0], stage.tiles.n[0]
    if isinstance(stage, plan.RoutineStage):
        return stage.tile[stage.row_axis], stage.tile[-1]
    return ()


def describe(stage: plan.Stage) -> str:
    reads, writes = (
        ", ".join(
            dict.fromkeys(r.storage.name for r, written in stage.effects if written == wanted)
        )
        for wanted in (False, True)
    )
    if isinstance(stage, plan.Preload):
        return f"what stays the same of {reads}, ahead of its loops"
    text = f"{writes} from {reads or 'constants'}"
    if tile := tile_of(stage):
        text += f", in tiles of {' x '.join(map(str, tile))}"
    if isinstance(stage, plan.VectorStage) and stage.reduced and not stage.reduced.is_resident:
        text += ", in passes along the reduced axis"
    return text


def format_plan(kernel: plan.Plan) -> str:
    return "\n".join([f"plan {kernel.graph.name}:", *_lines(kernel.body, kernel), ""])


def _lines(body: list[plan.Item], kernel: plan.Plan) -> Iterator[str]:
    for item in body:
        if heading := _heading(item, kernel):
            yield f"  {heading}"
        for number, nested in enumerate(plan.bodies_of(item)):
            if number and nested:
                yield "  then:" if isinstance(item, plan.Pipeline) else "  else:"
            yield from (f"  {line}" for line in _lines(nested, kernel))


def _heading(item: plan.Item, kernel: plan.Plan) -> str | None:
    match item:
        case plan.Repeat(index, trips):
            return f"for {index} in range({trips}):"
        case plan.Pipeline(index, trips):
            return f"pipelined: for {index} in range({trips}):"
        case plan.Spread([], scope):
            return f"on one of the {scope.value}:"
        case plan.Spread(loops, scope):
            nest = ", ".join(f"{index} in range({trips})" for index, trips in loops)
            return f"spread over {scope.value}: for {nest}:"
        case plan.Fork(condition):
            return f"if {condition}:"
        case plan.Barrier(source, target):
            return f"barrier: {source.value} before {target.value}"
        case ir.Declare(storage):
            where = "kept in UB" if storage in kernel.kept else "workspace"
            return f"{where} {storage.name}: {storage.nbytes} bytes"
    return f"{item.unit.value} stage: {describe(item)}" if isinstance(item, plan.Stage) else None
