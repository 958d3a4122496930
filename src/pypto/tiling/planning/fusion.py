"""Groups straight-line statements into stages, in an order that keeps their dependences.

Statements fuse when their axes line up, at most one of those axes is reduced, and no third stage
has to run between them. Loads and movements join no group: each user repeats them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from typing import TypeAlias

from pypto.graph import ir, ops
from pypto.graph.ir import Value
from pypto.tiling.planning import access
from pypto.tiling.planning.access import Access, Region
from pypto.tiling.planning.dependence import may_overlap
from pypto.tiling.planning.plan import Axis
from pypto.tiling.planning.prepare import is_fusable

Node: TypeAlias = Value | ir.Store | ir.StoreRows
Frame: TypeAlias = tuple[Axis | None, ...]
"""The stage's axis for each axis of a tensor; None where that has extent 1."""

# Longer stages leave room for small tiles only.
_MOST_MEMBERS, _MOST_LOOKUPS = 256, 4


@dataclass(eq=False)
class Touch:
    """One node's use of a buffer."""

    node: Node
    region: Region
    access: Access | None
    operand: int | None
    """Which operand is read; None for a write."""


@dataclass(eq=False)
class Group:
    frames: dict[Node, Frame]
    """For a reduction, the frame of its input."""
    axes: list[Axis]
    reduced: Axis | None
    is_fusable: bool
    touches: list[Touch] = field(default_factory=list)
    uses: dict[Value, list[tuple[Node, int]]] = field(default_factory=dict)
    """Of what other groups make: the members that take it, and as which operand."""
    before: set[Group] = field(default_factory=set)
    after: set[Group] = field(default_factory=set)

    def precede(self, later: Group) -> None:
        if later is not self:
            self.after.add(later)
            later.before.add(self)

    def result_frame(self, value: Value) -> Frame:
        pairs = zip(self.frames[value], value.shape, strict=True)
        return tuple(None if extent == 1 else axis for axis, extent in pairs)

    def operand_frame(self, node: Node, operand: int) -> Frame:
        frame = self.frames[node]
        if not isinstance(node, Value) or isinstance(node.op, ops.Reduction):
            shape = ir.operands_of(node)[0].shape
            return tuple(None if n == 1 else axis for axis, n in zip(frame, shape, strict=True))
        roles = node.op.axes(node)[operand]
        return tuple(frame[role] if isinstance(role, int) else None for role in roles)


def reduces(node: Node) -> bool:
    """A reduction of exactly one element is a plain copy."""
    if not isinstance(node, Value) or not isinstance(node.op, ops.Reduction):
        return False
    operand, axis = node.inputs[0], node.attrs["axis"]
    return bool(operand.shape[axis] != 1 or operand.valid[axis] != 1)


def fuse(nodes: Sequence[Node]) -> list[Group]:
    """Each group lists its members in program order."""
    fuser = _Fuser()
    for node in nodes:
        fuser.add(node)
    position = {node: number for number, node in enumerate(nodes)}
    groups = dict.fromkeys(fuser.group_of.values())
    for group in groups:
        group.frames = dict(sorted(group.frames.items(), key=lambda item: position[item[0]]))
    sorter = TopologicalSorter({group: group.before for group in groups})
    sorter.prepare()
    ordered, ready = [], list[Group]()
    while ready := [*ready, *sorter.get_ready()]:
        ordered.append(min(ready, key=lambda group: position[next(iter(group.frames))]))
        ready.remove(ordered[-1])
        sorter.done(ordered[-1])
    return ordered


def _alone(node: Node) -> Group:
    if not is_fusable(node):
        return Group({node: ()}, [], None, is_fusable=False)
    keeps_shape = isinstance(node, Value) and not isinstance(node.op, ops.Reduction)
    shape = node.shape if isinstance(node, Value) and keeps_shape else ir.operands_of(node)[0].shape
    frame = [None if extent == 1 else Axis(extent) for extent in shape]
    reduced = None
    if isinstance(node, Value) and reduces(node):
        reduced = frame[node.attrs["axis"]] = Axis(shape[node.attrs["axis"]])
    return Group({node: tuple(frame)}, [axis for axis in frame if axis], reduced, is_fusable=True)


def _touches(node: Node) -> Iterator[Touch]:
    for number, operand in enumerate(ir.operands_of(node)):
        base, chain = access.strip_movement(operand)
        if base.op is ops.load:
            loaded = access.load_access(base)
            yield Touch(node, loaded.region, access.fold(loaded, chain), number)
    if isinstance(node, ir.Store):
        stored = access.store_access(node)
        yield Touch(node, stored.region, stored, None)
    elif isinstance(node, ir.StoreRows):
        yield Touch(node, access.whole(node.buffer.storage), None, None)


class _Fuser:
    def __init__(self) -> None:
        self.group_of: dict[Node, Group] = {}
        self.history: dict[ir.Storage, list[Touch]] = defaultdict(list)
        self.last_reader: dict[Access | None, Touch] = {}

    def add(self, node: Node) -> None:
        group = self.group_of[node] = _alone(node)
        group.touches = list(_touches(node))
        for number, operand in enumerate(ir.operands_of(node)):
            if (base := access.strip_movement(operand)[0]) in self.group_of:
                group.uses.setdefault(base, []).append((node, number))
        producers = [base for base, uses in group.uses.items() for _ in uses]
        for base in producers:
            self.group_of[base].precede(group)
        for touch in group.touches:
            self._order_after_conflicts(touch)
        for touch in group.touches:
            self.history[touch.region.storage].append(touch)

        for base in producers:
            self._try_merge(self.group_of[base], self.group_of[node], [])
        for touch in list(_reads(group.touches, node)):
            if twin := self.last_reader.get(touch.access):
                self._try_sharing(twin, touch)
            self.last_reader[touch.access] = touch
        if isinstance(node, ir.Store):
            *earlier, write = self.history[node.buffer.storage]
            if earlier and _interleave(earlier[-1], write):
                self._try_sharing(earlier[-1], write)

    def _order_after_conflicts(self, touch: Touch) -> None:
        for earlier in self.history[touch.region.storage]:
            writes = earlier.operand is None or touch.operand is None
            if writes and may_overlap(earlier.region, touch.region):
                self.group_of[earlier.node].precede(self.group_of[touch.node])

    def _try_sharing(self, first: Touch, second: Touch) -> None:
        """Two readers of one tensor can share its load, and interleaved writers their store."""
        groups = self.group_of[first.node], self.group_of[second.node]
        if all(group.is_fusable for group in groups):
            frames = (self._frame(touch) for touch in (first, second))
            self._try_merge(*groups, [(a, b) for a, b in zip(*frames, strict=True) if a and b])

    def _frame(self, touch: Touch) -> Frame:
        return self.group_of[touch.node].operand_frame(touch.node, touch.operand or 0)

    def _try_merge(self, first: Group, second: Group, pairs: list[tuple[Axis, Axis]]) -> None:
        if first is second or not (first.is_fusable and second.is_fusable):
            return
        if len(first.frames) + len(second.frames) > _MOST_MEMBERS:
            return
        if len(self._looked_up(first) | self._looked_up(second)) > _MOST_LOOKUPS:
            return
        forwards, backwards = _handed_over(first, second), _handed_over(second, first)
        if forwards is None or backwards is None:
            return
        same = _match_axes(first, second, pairs + forwards + [(a, b) for b, a in backwards])
        if same is None or self._has_detour(first, second) or self._has_detour(second, first):
            return
        if self._can_share_memory(first, second, same):
            self._merge(first, second, same)

    def _looked_up(self, group: Group) -> set[Node]:
        firsts = (next(iter(earlier.frames)) for earlier in group.before)
        return {x for x in firsts if isinstance(x, Value) and x.op is ops.index_select}

    def _has_detour(self, start: Group, end: Group) -> bool:
        seen = start.after - {end}
        frontier = list(seen)
        while frontier and end not in seen:
            fresh = frontier.pop().after - seen
            seen |= fresh
            frontier += fresh
        return end in seen

    def _can_share_memory(self, first: Group, second: Group, same: dict[Axis, Axis]) -> bool:
        """A stage may write what it reads only if each tile reads just what it then writes."""
        axes = {same.get(axis, axis) for axis in first.axes + second.axes}
        parallel = axes - {first.reduced, same.get(second.reduced) if second.reduced else None}
        touches = first.touches + second.touches

        def walk(touch: Touch) -> object:
            assert touch.access
            steps = zip(self._frame(touch), touch.access.strides, strict=True)
            moves = {same.get(axis, axis): stride for axis, stride in steps if axis}
            return parallel <= moves.keys() and (
                touch.access.dtype.size,
                touch.access.offset,
                moves,
            )

        for write in (touch for touch in touches if touch.operand is None):
            history = self.history[write.region.storage]
            for other in touches:
                if other is write or not may_overlap(write.region, other.region):
                    continue
                reads_first = other.operand is not None and history.index(other) < history.index(
                    write
                )
                if not (reads_first and walk(write) and walk(write) == walk(other)):
                    return False
        return True

    def _merge(self, kept: Group, gone: Group, same: dict[Axis, Axis]) -> None:
        for node, frame in gone.frames.items():
            kept.frames[node] = tuple(axis and same.get(axis, axis) for axis in frame)
            self.group_of[node] = kept
        if len(gone.axes) > len(kept.axes):
            kept.axes = [same.get(axis, axis) for axis in gone.axes]
        kept.reduced = kept.reduced or (gone.reduced and same.get(gone.reduced, gone.reduced))
        kept.touches = kept.touches + gone.touches
        for base, uses in gone.uses.items():
            kept.uses.setdefault(base, []).extend(uses)
        kept.uses = {base: uses for base, uses in kept.uses.items() if base not in kept.frames}
        for group in gone.before:
            group.after.remove(gone)
            group.precede(kept)
        for group in gone.after:
            group.before.remove(gone)
            kept.precede(group)


def _reads(touches: Sequence[Touch], node: Node) -> Iterator[Touch]:
    return (touch for touch in touches if touch.node is node and touch.operand is not None)


def _interleave(first: Touch, second: Touch) -> bool:
    """Whether each element of the second write lies right behind one of the first."""
    if first.operand is not None or first.access is None or second.access is None:
        return False
    moved = replace(first.access, offset=first.access.offset + 1)
    return moved.lies_on(second.access) and moved.extents == second.access.extents


def _handed_over(producer: Group, consumer: Group) -> list[tuple[Axis, Axis]] | None:
    """The axes that the values passed on tie together; None if one cannot stay on chip."""
    pairs = []
    for base in filter(producer.frames.__contains__, consumer.uses):
        for node, number in consumer.uses[base]:
            where = access.traced_axes(*access.strip_movement(ir.operands_of(node)[number]))
            if where is None:
                return None
            made, used = producer.result_frame(base), consumer.operand_frame(node, number)
            pairs += [(a, b) for old, new in where.items() if (a := made[old]) and (b := used[new])]
    return pairs


def _match_axes(
    first: Group, second: Group, pairs: Sequence[tuple[Axis, Axis]]
) -> dict[Axis, Axis] | None:
    """Maps axes of `second` to those of `first`, so that one group's axes hold the other's."""
    same = {b: a for a, b in pairs}
    if not len(set(pairs)) == len(same) == len(set(same.values())):
        return None
    for axis in second.axes:
        free = (a for a in first.axes if a not in same.values() and a.box == axis.box)
        if axis not in same and (twin := next(free, None)):
            same[axis] = twin
    holds_second, holds_first = len(same) == len(second.axes), len(same) == len(first.axes)
    # A reduction is not repeated along axes that its input lacks.
    if (first.reduced and not holds_second) or (second.reduced and not holds_first):
        return None
    if first.reduced and second.reduced and same[second.reduced] is not first.reduced:
        return None
    return same if holds_first or holds_second else None
