"""Restates a fused group in terms of its axes, which makes transposes and broadcasts vanish."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence

from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import I32
from pypto.graph.ir import Value
from pypto.tiling.planning import access, plan
from pypto.tiling.planning.access import Access
from pypto.tiling.planning.fusion import Frame, Group, reduces
from pypto.tiling.planning.plan import Axis, Step, Walk

_SHORTEST_RUN = 64


def build_vector_stage(
    group: Group, spilled: Sequence[Value], find: Callable[[Value], Access]
) -> plan.VectorStage:
    """`find` says where a value from outside the group is, and where a spilled one goes."""
    steps: dict[object, Step] = {}
    writes = []

    def operand_step(operand: Value, frame: Frame) -> Step:
        base, chain = access.strip_movement(operand)
        if base in group.frames:
            return steps[base]
        key, step = _leaf(operand, base, chain, frame, find)
        return steps.setdefault(key, step)

    for node in group.frames:
        inputs = tuple(
            operand_step(operand, group.operand_frame(node, number))
            for number, operand in enumerate(ir.operands_of(node))
        )
        if isinstance(node, ir.Store):
            walk = _walk(access.store_access(node), group.frames[node])
            writes.append(plan.Write(inputs[0], walk, node.location, node.combine))
        elif isinstance(node, Value):
            # Each user of an argument has been given a cast of its own.
            key = (
                (node.op, node.dtype, inputs, *node.attrs.values()) if node.op is ops.cast else node
            )
            steps[node] = steps.setdefault(key, _step(node, inputs, group.reduced))
            if node in spilled:
                walk = _walk(find(node), group.result_frame(node))
                writes.append(plan.Write(steps[node], walk, node.location))

    stage = plan.VectorStage(group.axes, group.reduced, [*dict.fromkeys(steps.values())], writes)
    for axis in stage.axes:
        needs = [write.walk.extents.get(axis, 0) for write in writes]
        if axis is stage.reduced:
            needs += [step.count for step in stage.steps if isinstance(step, plan.Reduce)]
        axis.extent = scalars.maximum(*needs)
    hints = [node.hints for node in group.frames if not isinstance(node, ir.StoreRows)]
    stage.double_buffer = all(hint.double_buffer for hint in hints)
    stage.written_hints = [hint.vector_tile for hint in hints if hint.vector_tile]
    # A fill is stored where paths meet, under whatever tile shape was meant for other work.
    steps_of_work = (x for x in stage.steps if not isinstance(x, plan.Constant))
    is_fill = all(isinstance(x, plan.Compute) and x.value.op is ops.copy for x in steps_of_work)
    stage.hint = () if is_fill else _note_hints(group)
    join_axes(stage)
    return stage


def _step(value: Value, inputs: tuple[Step, ...], reduced: Axis | None) -> Step:
    axes = frozenset().union(*(step.axes for step in inputs))
    name = value.name or value.op.name
    if not isinstance(value.op, ops.Reduction):
        return plan.Compute(name, value.dtype, axes, inputs, value.location, value)
    if not reduces(value):
        return inputs[0]
    count = value.inputs[0].valid[value.attrs["axis"]]
    return plan.Reduce(name, value.dtype, axes - {reduced}, inputs, value.location, value, count)


def _leaf(
    operand: Value,
    base: Value,
    chain: Sequence[Value],
    frame: Frame,
    find: Callable[[Value], Access],
) -> tuple[object, Step]:
    """A step for an operand from outside the group, and a key that its repeats share."""
    name, dtype, location = operand.name or base.name, operand.dtype, base.location
    if base.op is ops.full:
        fill = base.attrs["fill"]
        return base, plan.Constant(name or "constant", dtype, frozenset(), (), location, fill)
    if base.op is ops.iota:
        where = access.traced_axes(base, chain) or {}
        axes = frozenset(axis for at in where.values() if (axis := frame[at]))
        return axes, plan.Position(name or "position", dtype, axes, (), location)
    walk = _walk(find(operand), frame)
    for axis in [axis for axis, stride in walk.strides.items() if stride == 0]:
        extent = walk.extents.pop(axis)
        walk.present = scalars.logical_and(walk.present, scalars.greater(extent, 0))
        del walk.strides[axis]
    moves = (frozenset(part.items()) for part in (walk.strides, walk.extents))
    key = (walk.region.storage, dtype, walk.offset, walk.present, walk.rows, *moves)
    name = name or walk.region.storage.name
    return key, plan.Read(name, dtype, frozenset(walk.strides), (), location, walk)


def _walk(found: Access, frame: Frame) -> Walk:
    walk = Walk(found.region, found.dtype, found.offset, {}, {}, found.present, found.rows)
    for axis, stride, extent in zip(frame, found.strides, found.extents, strict=True):
        if axis:
            walk.strides[axis], walk.extents[axis] = stride, extent
        else:
            walk.present = scalars.logical_and(walk.present, scalars.greater(extent, 0))
    return walk


def _note_hints(group: Group) -> tuple[int, ...]:
    """The tile shape in force at the group's first op that spans all of its axes.

    Where that shape covers a row and the same data as a column, it is taken for the row. A column
    alone may use the room that the shape has for wider blocks.
    """
    spanning = [
        (node, frame, tile)
        for node, frame in group.frames.items()
        if not isinstance(node, ir.StoreRows) and (tile := node.hints.vector_tile)
        if set(frame) >= set(group.axes)
    ]
    if not spanning:
        return ()
    tile, readings = spanning[0][2], []
    for node, frame in ((node, frame) for node, frame, own in spanning if own == tile):
        extents = (*tile, 2) if len(frame) > len(tile) and _is_in_words(node) else tile
        # A longer tile's leading entries count. A shorter one is taken for the last axes.
        pairs = enumerate(zip(frame[-len(extents) :], extents, strict=False))
        readings.append([(axis, extent, at) for at, (axis, extent) in pairs if axis])
    is_one_run = len(group.axes) == 1
    longest = max(readings, key=lambda reading: sum(extent for _, extent, _ in reading))
    for axis, extent, at in longest if is_one_run else readings[0]:
        least = min(math.prod(tile), _SHORTEST_RUN) if is_one_run else 1
        axis.hint, axis.hint_places = max(extent, least), (at,) * (at < len(tile))
    return tile


def _is_in_words(node: object) -> bool:
    """64-bit elements move with a last axis for their words, which the user's tile leaves out."""
    value = node.value if isinstance(node, ir.Store) else node
    return isinstance(value, Value) and value.dtype is I32 and value.shape[-1] in (1, 2)


def join_axes(stage: plan.VectorStage) -> None:
    """Joins axes that all accesses step through as one, so that copies and calls are long."""
    for outer, inner in itertools.permutations(stage.parallel, 2):
        if not _are_one_run(stage, outer, inner):
            continue
        for walk in stage.walks:
            if inner in walk.strides:
                walk.extents[inner] = walk.extents.pop(outer) * inner.box
                del walk.strides[outer]
        for step in stage.steps:
            step.axes -= {outer}
        if outer.hint and isinstance(inner.box, int):
            inner.hint = outer.hint * inner.box
            inner.hint_places = outer.hint_places + inner.hint_places
        inner.extent, inner.box = outer.extent * inner.box, outer.box * inner.box
        stage.axes.remove(outer)
        join_axes(stage)
        return


def _are_one_run(stage: plan.VectorStage, outer: Axis, inner: Axis) -> bool:
    if inner.box == 0 or (inner.hint and not scalars.at_least(inner.hint, inner.box)):
        return False
    if any(isinstance(step, plan.Position) and step.axes & {outer, inner} for step in stage.steps):
        return False
    return all(
        walk.extents.get(inner) == inner.box
        and walk.strides.get(outer) == walk.strides[inner] * inner.box
        for walk in stage.walks
        if outer in walk.strides or inner in walk.strides
    )
