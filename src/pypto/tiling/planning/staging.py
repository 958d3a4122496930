"""Turns a prepared graph into a tree of stages that hand values over through the workspace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Value
from pypto.tiling.planning import access, plan
from pypto.tiling.planning.access import Access
from pypto.tiling.planning.fusion import Group, Node, Touch, fuse
from pypto.tiling.planning.lookups import access_by_rows, can_take_rows
from pypto.tiling.planning.margins import note_margins
from pypto.tiling.planning.pages import paged_accesses
from pypto.tiling.planning.routine_tiles import scratch_for
from pypto.tiling.planning.shared_sorts import is_shared_sort, shared_sort
from pypto.tiling.planning.vector_stage import build_vector_stage


def form_stages(graph: ir.Graph) -> list[plan.Item]:
    note_margins(body := _Stager(graph).block(graph.body))
    return body


def _is_node(statement: ir.Statement) -> bool:
    if isinstance(statement, Value):
        return not isinstance(statement.op, ops.Nullary | ops.Movement)
    return isinstance(statement, ir.Store | ir.StoreRows)


class _Stager:
    def __init__(self, graph: ir.Graph) -> None:
        self.users: dict[Value, list[ir.Statement]] = defaultdict(list)
        self.homes: dict[Value, ir.Buffer] = {}
        self.paged = paged_accesses(graph)
        self.by_rows: dict[Value, Access] = {}
        self.in_loops = ir.in_loops(graph.body)
        # Backwards, so that a value whose only users are dead has none.
        for statement in reversed(list(filter(_is_node, ir.walk(graph.body)))):
            if not isinstance(statement, Value) or self.users[statement]:
                bases = (access.strip_movement(x)[0] for x in ir.operands_of(statement))
                for base in (base for base in bases if base not in self.paged):
                    self.users[base].append(statement)

    def block(self, block: ir.Block) -> list[plan.Item]:
        """Scalar statements go ahead of the tensor statements that they are mixed with."""
        items: list[plan.Item] = []
        nodes: list[Node] = []
        for statement in block:
            if isinstance(statement, Node):
                if _is_node(statement) and (
                    not isinstance(statement, Value) or self.users[statement]
                ):
                    nodes.append(statement)
                continue
            if isinstance(statement, ir.Loop | ir.Branch) or _reads_result_of(statement, nodes):
                items += self._stages(nodes)
                nodes = []
            items.append(self._item(statement))
        return items + list(self._stages(nodes))

    def _item(self, statement: ir.Loop | ir.Branch | plan.ScalarItem) -> plan.Item:
        if isinstance(statement, ir.Loop):
            body = self.block(statement.body)
            manner = statement.is_parallel, statement.proceed
            return plan.Repeat(statement.index, statement.trips, body, statement.location, *manner)
        if isinstance(statement, ir.Branch):
            arms = self.block(statement.if_true), self.block(statement.if_false)
            return plan.Fork(statement.condition, *arms, statement.location)
        return statement

    def _stages(self, nodes: list[Node]) -> Iterator[plan.Item]:
        groups = fuse(nodes)
        direct = self._direct_stores(groups)
        skipped = {store for store, _ in direct.values()}
        for group in groups:
            first = next(iter(group.frames))
            if first in skipped or (
                first not in direct and self._leave_to_user(first, groups, nodes)
            ):
                continue
            spilled = [
                value
                for value in group.frames
                if isinstance(value, Value) and value not in direct
                if any(user not in group.frames for user in self.users[value])
            ]
            for value in spilled:
                if target := self._spent_target(value, nodes):
                    self.homes[value] = self.homes[target]
                    continue
                self.homes[value] = access.temporary(value)
                yield ir.Declare(self.homes[value].storage, value.location)
            if group.is_fusable:
                yield build_vector_stage(group, spilled, self._find)
            elif isinstance(first, ir.StoreRows):
                everything = access.box_access(first.buffer, (0, 0), first.buffer.shape)
                yield plan.RoutineStage(first, self._operands(first), everything)
            else:
                assert isinstance(first, Value)
                result = direct[first][1] if first in direct else self._find(first)
                yield from self._lone_stage(first, result)

    def _leave_to_user(self, node: Node, groups: list[Group], nodes: list[Node]) -> bool:
        """Whether it is a lookup that the one stage which uses it will make."""
        if not isinstance(node, Value) or node.op is not ops.index_select:
            return False
        stage = next((x for x in groups if x.frames.keys() >= {*self.users[node]}), None)
        found = access_by_rows(node, *self._operands(node))
        if stage and can_take_rows(stage, found, nodes):
            self.by_rows[node] = found
        return node in self.by_rows

    def _spent_target(self, value: Value, nodes: list[Node]) -> Value | None:
        """The temporary that an update may change in place, since nothing else needs it."""
        target = value.inputs[0] if value.op in (ops.scatter, ops.index_update) else None
        is_spent = target in self.homes and self.users[target] == [value] and target in nodes
        return target if is_spent else None

    def _lone_stage(self, value: Value, result: Access) -> Iterator[plan.Item]:
        if value.op in ops.ON_CUBE:
            terms = ops.terms_of(value) if value.op is ops.matmul_chain else [value]
            stage, *others = (self._cube_stage(term, result) for term in terms)
            yield replace(stage, addends=tuple(others))
            return
        operands = self._operands(value)
        if is_shared_sort(value) and value not in self.in_loops:
            yield from shared_sort(value, operands[0], result)
            return
        if scratch := scratch_for(value):
            yield ir.Declare(scratch.storage, value.location)
        yield plan.RoutineStage(value, operands, result, scratch)

    def _cube_stage(self, product: Value, result: Access) -> plan.CubeStage:
        operands = self._operands(product)
        left, right = map(_stretch_batch, operands[:2], product.inputs, (product, product))
        return plan.CubeStage(product, left, right, result, scales=operands[2:])

    def _operands(self, node: Node) -> tuple[Access, ...]:
        return tuple(map(self._find, ir.operands_of(node)))

    def _find(self, value: Value) -> Access:
        """Where `value` can be read in global memory."""
        base, chain = access.strip_movement(value)
        if indirect := self.paged.get(base) or self.by_rows.get(base):
            found = access.fold(indirect, chain)
        elif base.op is ops.load:
            found = access.fold(access.load_access(base), chain)
        else:
            found = access.fold_temporary(self.homes[base], base, chain)
        assert found, "prepare() leaves only movements that fold"
        return found

    def _direct_stores(self, groups: list[Group]) -> dict[Node, tuple[ir.Store, Access]]:
        """Matmuls and routines that can write straight to where their one user stores them."""
        direct: dict[Node, tuple[ir.Store, Access]] = {}
        where = {node: number for number, group in enumerate(groups) for node in group.frames}
        for value, number in where.items():
            if not isinstance(value, Value) or groups[number].is_fusable:
                continue
            store, *others = self.users[value]
            if others or not isinstance(store, ir.Store) or store.combine or store not in where:
                continue
            destination = _destination(store, value)
            if destination is None or len(groups[where[store]].frames) > 1:
                continue
            overtaken = (t for group in groups[number : where[store]] for t in group.touches)
            if all(
                touch.region.storage is not destination.storage
                or _is_updated_in_place(touch, value, destination)
                for touch in overtaken
            ):
                direct[value] = store, destination
        return direct


def _is_updated_in_place(touch: Touch, value: Value, destination: Access) -> bool:
    """A task of these routines reads no more of the target than it then writes."""
    is_target = touch.node is value and touch.operand == 0
    updates = value.op in (ops.scatter, ops.index_update)
    return is_target and updates and touch.access is not None and touch.access.lies_on(destination)


def _reads_result_of(statement: plan.ScalarItem, nodes: list[Node]) -> bool:
    if not isinstance(statement, ir.ReadElement):
        return False
    return statement.buffer is ir.STATUS or any(
        not isinstance(node, Value) and node.buffer.storage is statement.buffer.storage
        for node in nodes
    )


def _destination(store: ir.Store, value: Value) -> Access | None:
    """Where each element of `value` ends up, if its rows stay packed on the way."""
    _, chain = access.strip_movement(store.value)
    if any(movement.op not in (ops.reshape, ops.permute, ops.view) for movement in chain):
        return None
    found: Access | None = access.store_access(store)
    for movement in reversed(chain):
        source = movement.inputs[0]
        if found is None or (
            movement.op is ops.view and ops.Role.WHOLE in ops.view.axes(movement)[0]
        ):
            return None
        if movement.op is ops.reshape:
            found = access.reshape(found, movement.shape, source.shape, source.shape)
        elif movement.op is ops.permute:
            (back,) = ops.permute.axes(movement)
            strides, extents = (
                tuple(side[axis] for axis in back if isinstance(axis, int))
                for side in (found.strides, found.extents)
            )
            found = replace(found, strides=strides, extents=extents)
    if found is None or (found.strides[-1] != 1 and value.shape[-1] != 1):
        return None
    return replace(found, extents=tuple(map(scalars.minimum, found.extents, value.valid)))


def _stretch_batch(found: Access, operand: Value, product: Value) -> Access:
    """The operand's access with the batch axes of the product."""
    shape = (*product.shape[:-2], *operand.shape[-2:])
    stretched = access.fold(found, [Value(ops.expand, (operand,), {}, operand.dtype, shape, shape)])
    assert stretched
    return stretched
