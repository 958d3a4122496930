"""Merges neighbouring axes that no op tells apart, so that blocks are full and copies long.

`[B, S, D]` becomes `[1, B * S, D]`. Ranks stay, so no op's attributes change. Axes that are
reduced one after the other merge too, and the last of those reductions has nothing left to do.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten_from
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.axes import AxisClass, find_axes


def flatten(graph: Graph, *, fixed: Collection[Scalar], keep_rows: bool) -> Graph:
    """Leaves alone the axes whose extent is in `fixed`, and with `keep_rows` every last axis."""
    axes = find_axes(graph, through_slices=False)
    chained = _chained_reductions(graph)
    distinct = {axis for axis in axes.values() if axis.is_depth or axis.is_indivisible}
    distinct |= {axis for (value, at), axis in axes.items() if value.shape[at] in fixed}
    for value in graph.values:
        distinct.update(axes[place] for place in _cut_places(value))
        if keep_rows and value.rank:
            distinct.add(axes[value, value.rank - 1])

    def neighbour(axis: AxisClass, step: int) -> AxisClass | None:
        places = (place for place in axis.places if step < 0 or place not in chained)
        found = {axes.get((value, at + step)) for value, at in places}
        return found.pop() if len(found) == 1 and found.isdisjoint(distinct) else None

    # A batch axis may become rows, as the other operand then lacks both.
    outer = {
        axis
        for axis in set(axes.values()) - distinct
        if (inner := neighbour(axis, 1)) and inner is not axis and neighbour(inner, -1) is axis
    }

    def merged(original: Value, copy: Value) -> Value:
        shape = list(copy.shape)
        for at in ops.wide_axes(shape):
            if axes[original, at] in outer:
                joined = 1 if (original, at) in chained else shape[at] * shape[at + 1]
                shape[at], shape[at + 1] = 1, joined
        copy.shape = copy.valid = tuple(shape)
        if copy.op is ops.load:
            copy.attrs = {**copy.attrs, "buffer": replace(copy.attrs["buffer"], shape=copy.shape)}
        return copy

    return rewritten_from(graph, merged)


def _chained_reductions(graph: Graph) -> set[tuple[Value, int]]:
    """The axis that is reduced next, of each reduction that is only a step towards the next."""
    users, results = graph.users(), graph.results
    found = set()
    for value in graph.values:
        if isinstance(value.op, ops.Reduction) and value not in results and len(users[value]) == 1:
            (user,), before = users[value], value.attrs["axis"] - 1
            is_next = user.op is value.op and user.attrs["axis"] == before
            if is_next and not scalars.variables_of(*value.inputs[0].shape[before : before + 2]):
                found.add((value, before))
    return found


def _cut_places(value: Value) -> list[tuple[Value, int]]:
    """The axes along which a value counts, looks up, cuts or joins, and those of extent 1."""
    places = [(value, at) for at, extent in enumerate(value.shape) if extent == 1]
    if value.op is ops.iota or "axis" in value.attrs:
        places.append((value, value.attrs.get("axis", 0)))
    if not isinstance(value.op, ops.Reduction):
        for operand, roles in zip(value.inputs, value.op.axes(value), strict=True):
            places += [(operand, at) for at, role in enumerate(roles) if role is ops.Role.REDUCED]
    if value.op is ops.page_rows:
        places += [(side, at) for side in (value, *value.inputs) for at in range(side.rank)]
    if value.op in (ops.view, ops.concat, ops.slide):
        for operand, roles in zip(value.inputs, value.op.axes(value), strict=True):
            cut = [at for at, role in enumerate(roles) if role is ops.Role.WHOLE]
            places += [(side, at) for at in cut for side in (operand, value)]
    return places
