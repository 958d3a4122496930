"""Masks that hide all columns on one side of a diagonal, as a causal one does.

Where the diagonal lies is known to the scalar unit, so instructions cover only the hidden side.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32, U8
from pypto.graph.scalars import Expr, Scalar
from pypto.lower import vector
from pypto.lower.builder import Code
from pypto.lower.program import BLOCK, REPEAT, Local, Pipe, Struct, Typed, u8, u32, u64
from pypto.lower.tile_shape import TileShape
from pypto.lower.vector import Matrix
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Axis, Step

_WIDTH = REPEAT // F32.size
_MOST_ROWS = 32
"""Their table stays in UB."""


@dataclass(eq=False)
class Diagonal(Step):
    """Its first input, but the constant second one from, or before, the column `edge + across`."""

    edge: Scalar
    across: Axis | None
    hides_tail: bool


def with_diagonals(stage: plan.VectorStage, shape: TileShape) -> plan.VectorStage:
    if shape.most_rows > _MOST_ROWS or shape.pitch * F32.size > vector.MOST_STRIDE * BLOCK:
        return stage
    new: dict[Step, Step] = {}
    for step in stage.steps:
        own = step
        if any(x in new for x in step.inputs):
            own = new[step] = replace(step, inputs=tuple(new.get(x, x) for x in step.inputs))
        if shape.columns and (diagonal := _as_diagonal(own, shape.columns)):
            new[step] = diagonal
    writes = [replace(write, step=new.get(write.step, write.step)) for write in stage.writes]
    return replace(stage, steps=[new.get(x, x) for x in stage.steps], writes=writes)


def _does(step: Step, *wanted: ops.Op) -> bool:
    return isinstance(step, plan.Compute) and step.value.op in wanted


def _ramp(step: Step) -> tuple[Axis | None, Scalar] | None:
    """The axis along which it counts, if any, and its first number."""
    if step.dtype is not I32:
        return None
    if isinstance(step, plan.Position):
        return next(iter(step.axes), None), step.origin
    if isinstance(step, plan.Constant):
        return None, step.fill if isinstance(step.fill, Expr) else int(step.fill)
    if not _does(step, ops.add, ops.sub):
        return None
    first, second = map(_ramp, step.inputs)
    if not first or not second or second[0]:
        return None
    return first[0], first[1] + second[1] * (1 if _does(step, ops.add) else -1)


def _as_diagonal(step: Step, columns: Axis) -> Diagonal | None:
    """Legalisation has made `min(a, b) == a` of `a <= b`."""
    if not _does(step, ops.choose) or step.dtype.size != F32.size:
        return None
    extreme, first, *arms = step.inputs
    if not _does(extreme, ops.minimum, ops.maximum) or extreme.inputs[0] is not first:
        return None
    assert isinstance(step, plan.Compute)
    lower, upper = map(_ramp, extreme.inputs[:: 1 if _does(extreme, ops.minimum) else -1])
    if step.value.attrs["comparison"] is not ops.eq or not lower or not upper:
        return None
    holds_on_head = lower[0] is columns
    (along, start), (across, bound) = (lower, upper) if holds_on_head else (upper, lower)
    fills_if_true = isinstance(arms[0], plan.Constant)
    data, fill = reversed(arms) if fills_if_true else arms
    is_plain = isinstance(fill, plan.Constant) and data.axes == step.axes
    if along is not columns or across is columns or not is_plain:
        return None
    edge, hides_tail = bound - start + holds_on_head, holds_on_head != fills_if_true
    own = step.name, step.dtype, step.axes, (data, fill), step.location
    return Diagonal(*own, edge, across, hides_tail)


def hide(
    code: Code,
    data: Matrix,
    fill: Local,
    used: tuple[Scalar, Scalar],
    edge: Scalar,
    slope: int,
    hides_tail: bool,
) -> None:
    """Row `i` takes the block `fill` from, or before, its column `edge + slope * i`."""
    rows, columns = used
    first, end = (edge, columns) if hides_tail else (0, edge + slope * (rows - 1))
    first = code.named("chunk", scalars.divide(scalars.maximum(first, 0), _WIDTH))
    chunks = scalars.ceil_divide(scalars.clamp(end, 0, columns), _WIDTH) - first
    distances, bits = _distances(code, data.rows, slope), code.tile("hidden", U8, data.rows * 8)
    with code.loop("part", chunks) as part:
        column = (first + part) * _WIDTH
        limit = Typed(scalars.clamp(edge - column, -data.rows, _WIDTH), F32)
        mode = f"CMPMODE::{'LT' if hides_tail else 'GE'}"
        code.call(Pipe.V, "CompareScalar", bits, distances, limit, mode, u32(rows * _WIDTH))
        lanes, steps = scalars.minimum(data.stride - column, _WIDTH), u8(data.stride_blocks)
        strides = Struct("BinaryRepeatParams", (1, 1, 0, steps, steps, 0))
        at, how = data.at.reinterpret(F32)[column], "SELMODE::VSEL_TENSOR_TENSOR_MODE"
        code.call(Pipe.V, "Select", at, bits, at, fill, how, u64(lanes), u8(rows), strides)


def _distances(code: Code, rows: int, slope: int) -> Local:
    """Element (i, j) is `j - slope * i`."""
    if (name := f"diagonals_{rows}_{slope}") not in code.tables:
        counting = vector.iota_table(code)
        with code.once():
            table = code.tables[name] = code.tile("diagonals", F32, rows * _WIDTH)
            vector.cast(code, table, counting, ops.CastMode.CAST_RINT, _WIDTH)
            with code.loop("row", rows - 1) as row:
                before, shift = table[row * _WIDTH], Typed(-float(slope), F32)
                vector.apply(code, "Adds", before[_WIDTH], before, shift, count=_WIDTH)
    return code.tables[name]
