"""Writes to arguments: only the parts that change, and only once all else has read them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder
from pypto.graph.dtypes import I32
from pypto.graph.ir import Graph, Shape, Storage, Value
from pypto.graph.rewriter import without_dead_values
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.memory import new_local
from pypto.tiling.upstream import MAX_RANK


@dataclass(frozen=True)
class _Change:
    """`new` goes to `offsets` in the argument, seen in `shape`."""

    new: Value
    shape: Shape
    offsets: Shape
    rows: tuple[Scalar, Scalar] | None = None
    """If `new` is an `index_update`: the row that index 0 names, and the step for each further."""


@dataclass
class Updates:
    rest: Graph
    """It stores what will be written in `staged`, which it lists among its parameters."""
    staged: list[Storage]
    writes: list[Graph]
    """In order. Each has one store."""
    direct: dict[Storage, Graph]
    """The writes that only copy what is staged there, to memory that nothing else touches."""


def set_updates_apart(graph: Graph, module: int) -> Updates:
    stores = [x for x in graph.body if isinstance(x, ir.Store) and x.is_update]
    updated = {store.buffer.storage for store in stores}
    staging: dict[Value, ir.Store] = {}

    def read_back(value: Value, name: str) -> Value:
        source = unshaped(value)
        buffer = source.attrs["buffer"] if source.op is ops.load and source.rank else None
        if buffer is None or buffer.storage in updated:
            local = replace(new_local(name, value.shape, value.dtype), shape=value.shape)
            buffer = staging.setdefault(value, ir.Store(value, local, (0,) * value.rank)).buffer
        loaded = ops.load(replace(buffer, shape=value.shape or (1,)))
        loaded.name = buffer.storage.name
        return loaded

    writes = []
    for store in stores:
        name = store.buffer.storage.name
        for change in _changes(store.value, store.buffer.storage):
            target, new = replace(store.buffer, shape=change.shape), change.new
            with Builder() as builder:
                builder.hints, builder.location = ir.Hints(module=module), new.location
                if change.rows:
                    index = read_back(new.inputs[1], f"{name}_index")
                    rows = read_back(new.inputs[2], f"{name}_rows")
                    new = _indexed_write(change, ops.load(target), index, rows)
                    new.name = f"{name}_updated"
                else:
                    new = read_back(new, f"{name}_updated")
                    if new.rank != len(change.shape):
                        new = ops.reshape(new, change.shape)
                builder.add(ir.Store(new, target, change.offsets))
            body = without_dead_values(builder.body)
            writes.append(replace(graph, body=sorted(body, key=lambda x: bool(ir.operands_of(x)))))
    kept = [x for x in graph.body if x not in stores]
    staged = {f"staged {at}": x.buffer for at, x in enumerate(staging.values())}
    parameters = graph.parameters | {
        n: replace(x, shape=x.shape or (1,)) for n, x in staged.items()
    }
    rest = replace(
        graph, parameters=parameters, body=without_dead_values([*kept, *staging.values()])
    )
    writes = [replace(write, parameters=parameters) for write in writes]
    own = [buffer.storage for buffer in staged.values()]
    return Updates(rest, own, writes, _direct_writes(rest, own, writes))


def _direct_writes(rest: Graph, staged: list[Storage], writes: list[Graph]) -> dict[Storage, Graph]:
    def touched(graph: Graph) -> list[Storage]:
        loads = (x.attrs["buffer"] for x in graph.values if x.op is ops.load)
        stores = (x.buffer for x in graph.body if isinstance(x, ir.Store))
        return [buffer.storage for buffer in (*loads, *stores)]

    uses = Counter(storage for graph in (rest, *writes) for storage in touched(graph))
    copies = [x for x in writes if all(value.op in (ops.load, ops.reshape) for value in x.values)]
    sides = {at: touched(write) for at, write in enumerate(copies)}
    return {
        source: copies[at]
        for at, (source, target) in sides.items()
        if source in staged and (uses[source], uses[target]) == (2, 1)
    }


def redirect_stores(block: ir.Block, staged: Storage, write: Graph) -> bool:
    """Sends what `block` stages straight to where `write` would copy it, if boxes can say that."""
    (copy,) = (x for x in write.body if isinstance(x, ir.Store))
    stores = [x for x in ir.walk(block) if isinstance(x, ir.Store) and x.buffer.storage is staged]
    places = [_place_in(copy, store.buffer.shape) for store in stores]
    if None in places:
        return False
    for store, (shape, origin) in zip(stores, filter(None, places), strict=True):
        store.buffer = replace(copy.buffer, shape=shape)
        store.offsets = tuple(a + b for a, b in zip(origin, store.offsets, strict=True))
    return True


def _place_in(copy: ir.Store, seen: Shape) -> tuple[Shape, Shape] | None:
    """A shape for the target in which the copied box has the shape `seen`, and its offsets."""
    box, whole, offsets = copy.value.shape, copy.buffer.shape, copy.offsets
    shape, origin, start = list(seen), list[Scalar]([0] * len(seen)), 0
    for old, new in ops.reshape_groups(box, seen) or [([len(box) - 1], [len(seen) - 1])]:
        if not old or not new or box[old[0] + 1 : old[-1] + 1] != whole[old[0] + 1 : old[-1] + 1]:
            return None
        axes, inner = slice(start, old[-1] + 1), scalars.product(seen[at] for at in new[1:])
        sides = (
            scalars.product(whole[axes]),
            scalars.dot(offsets[axes], ir.row_major_strides(whole[axes])),
        )
        if scalars.variables_of(inner) or any(scalars.modulo(side, inner) != 0 for side in sides):
            return None
        shape[new[0]], origin[new[0]] = (scalars.divide(side, inner) for side in sides)
        start = axes.stop
    return None if ops.wide_axes(whole[start:]) else (tuple(shape), tuple(origin))


def _indexed_write(change: _Change, target: Value, index: Value, rows: Value) -> Value:
    """The rest of the kernel has checked the indices."""
    axis, combine = change.new.attrs["axis"], change.new.attrs["combine"]
    if change.rows and change.shape != change.new.shape:
        first, step = (ops.full((), number, I32) for number in change.rows)
        index, axis = ops.cast(index, I32) * step + first, 0
        rows = ops.reshape(rows, (*index.shape, change.shape[1]))
    return ops.unblocked(ops.index_update(target, axis, index, rows, combine))


def unshaped(value: Value) -> Value:
    while value.op is ops.reshape:
        (value,) = value.inputs
    return value


def _is_argument(value: Value, storage: Storage) -> bool:
    source = unshaped(value)
    return source.op is ops.load and source.attrs["buffer"].storage is storage


def _changes(final: Value, storage: Storage) -> list[_Change]:
    """What turns the argument into `final`, in order."""
    later: list[_Change] = []
    value = unshaped(final)
    while _writes_rows(value):
        later.append(_Change(value, value.shape, (0,) * value.rank, (0, 1)))
        value = unshaped(value.inputs[0])
    if _is_argument(value, storage):
        return later[::-1]
    if value.op is ops.concat:
        boxes = [*_changed_boxes(value, storage)]
        if sum(1 for _ in _boxes(value, (0,) * value.rank)) > len(boxes):
            return boxes + later[::-1]
    return [_Change(final, (scalars.product(final.shape),), (0,))]


def _boxes(value: Value, offsets: Shape) -> Iterator[tuple[Value, Shape]]:
    """The pieces of nested concatenations, and where each starts."""
    pending = [(value, offsets)]
    while pending:
        value, offsets = pending.pop()
        if value.op is not ops.concat:
            yield value, offsets
            continue
        axis = value.attrs["axis"]
        for piece in value.inputs:
            pending.append((piece, offsets))
            offsets = ops.replace_axis(offsets, axis, offsets[axis] + piece.shape[axis])


def _changed_boxes(joined: Value, storage: Storage) -> Iterator[_Change]:
    def is_old(value: Value, like: Value, start: Shape) -> bool:
        if value.op is not ops.view or (value.shape, value.attrs["offsets"]) != (like.shape, start):
            return False
        return value.inputs[0].shape == joined.shape and _is_argument(value.inputs[0], storage)

    for piece, start in _boxes(joined, (0,) * joined.rank):
        if 0 in piece.shape or is_old(piece, piece, start):
            continue
        update, box = unshaped(piece), _Change(piece, joined.shape, start)
        is_indexed = _writes_rows(update) and is_old(unshaped(update.inputs[0]), piece, start)
        yield (is_indexed and _as_rows(box, update)) or box


def _writes_rows(value: Value) -> bool:
    is_update = value.op is ops.index_update and value.rank <= MAX_RANK
    return is_update and 0 not in value.inputs[2].shape


def _as_rows(box: _Change, update: Value) -> _Change | None:
    """An `index_update` of a box, as one of the whole argument cut into rows of equal length."""
    axis, part, strides = update.attrs["axis"], box.new.shape, ir.row_major_strides(box.shape)
    width = scalars.product(update.shape[axis + 1 :])
    first, *others = ops.wide_axes(part) or [0]
    if ops.wide_axes(update.shape[:axis]) or not isinstance(width, int):
        return None
    if part[first + 1 :] == box.shape[first + 1 :]:
        step: Scalar = width
    elif update.shape[axis] == part[first] and all(part[at:] == box.shape[at:] for at in others):
        step = strides[first]
    else:
        return None
    places = scalars.dot(box.offsets, strides), step, scalars.product(box.shape)
    if any(scalars.modulo(place, width) != 0 for place in places):
        return None
    start, step, count = (scalars.divide(place, width) for place in places)
    return _Change(update, (count, width), (0, 0), (start, step))
