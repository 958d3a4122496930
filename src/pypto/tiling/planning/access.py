"""Values as strided walks over global memory. Movement ops fold into these for free."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from pypto.error import PassError
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Scalar, Var


@dataclass(frozen=True)
class Region:
    """A box of a buffer that holds all that an access touches."""

    buffer: ir.Buffer
    starts: Shape
    extents: Shape

    @property
    def storage(self) -> ir.Storage:
        return self.buffer.storage


def whole(storage: ir.Storage) -> Region:
    return Region(ir.Buffer(storage, (storage.nbytes,), DataType.DT_UINT8), (0,), (storage.nbytes,))


@dataclass(frozen=True)
class Access:
    """Element `i` is `offset + i . strides` elements into the storage, for `i` below `extents`."""

    region: Region
    dtype: DataType
    offset: Scalar
    strides: Shape
    extents: Shape
    present: Scalar = 1
    """Zero when an axis that was dropped or stretched is empty, so that nothing may be touched."""
    pages: PageTable | None = None
    """If set, addresses count `ROW`s, which lie in these pages."""
    rows: RowIndex | None = None
    """If set, addresses count `ROW`s, each of which this names."""

    @property
    def storage(self) -> ir.Storage:
        return self.region.storage

    def lies_on(self, other: Access) -> bool:
        """Whether each element has the same address in both."""
        places = ((x.storage, x.dtype, x.offset, x.strides) for x in (self, other))
        return len(set(places)) == 1


ROW = Var("row", 2)
"""The stride from one row of a paged tensor to the next, which is no fixed number."""


@dataclass(frozen=True)
class PageTable:
    index: Access
    """As 32-bit words."""
    dtype: DataType
    position: Scalar
    """Of a page among all `count`, in terms of its `ELEMENT` of the index."""
    count: Scalar
    rows: int
    page_stride: Scalar
    row_stride: Scalar


@dataclass(frozen=True)
class RowIndex:
    lookup: Value
    index: Access
    """As 32-bit words."""
    count: Scalar
    stride: Scalar
    """Those two are of the table's rows."""


def box_access(buffer: ir.Buffer, starts: Shape, extents: Shape) -> Access:
    lead = scalars.divide(buffer.byte_offset, buffer.dtype.size)
    if lead * buffer.dtype.size != buffer.byte_offset:
        raise PassError(f"an argument overlaps {buffer.storage.name} by part of an element")
    offset = lead + scalars.dot(starts, buffer.strides)
    return Access(Region(buffer, starts, extents), buffer.dtype, offset, buffer.strides, extents)


def load_access(load: Value) -> Access:
    return box_access(load.attrs["buffer"], load.attrs["offsets"], load.valid)


def store_access(store: ir.Store) -> Access:
    extents = store.value.valid
    if not store.buffer.storage.is_argument:
        # The model reports an overrun of an argument. One of a local would hit its neighbour.
        room = zip(extents, store.buffer.shape, store.offsets, strict=True)
        extents = tuple(scalars.clamp(size - at, 0, extent) for extent, size, at in room)
    return box_access(store.buffer, store.offsets, extents)


def temporary(value: Value) -> ir.Buffer:
    """Workspace for the whole box of `value`."""
    storage = ir.Storage(
        value.name or value.op.name, scalars.product(value.shape) * value.dtype.size
    )
    return ir.Buffer(storage, value.shape, value.dtype)


def is_rearrangement(value: Value) -> bool:
    return isinstance(value.op, ops.Movement)


def strip_movement(value: Value) -> tuple[Value, list[Value]]:
    """The value that `value` rearranges, and the movements from there, in order."""
    chain: list[Value] = []
    while is_rearrangement(value):
        chain.insert(0, value)
        value = value.inputs[0]
    return value, chain


def traced_axes(base: Value, chain: Sequence[Value]) -> dict[int, int] | None:
    """Where each axis of `base` longer than 1 ends up, if the chain does no more than move axes."""
    where = {axis: axis for axis, extent in enumerate(base.shape) if extent != 1}
    for movement in chain:
        (roles,) = movement.op.axes(movement)
        if ops.Role.WHOLE in roles:
            return None
        where = {axis: role for axis, at in where.items() if isinstance(role := roles[at], int)}
    return where


def fold(access: Access | None, chain: Sequence[Value]) -> Access | None:
    """`access` after the movements, or None where no strides describe the result."""
    for movement in chain:
        access = access and _fold_one(access, movement)
    return access


def fold_temporary(buffer: ir.Buffer, base: Value, chain: Sequence[Value]) -> Access | None:
    """A temporary has room for its padding, so a reshape may take that along."""
    origin = (0,) * base.rank
    return fold(box_access(buffer, origin, base.valid), chain) or fold(
        box_access(buffer, origin, base.shape), chain
    )


def _fold_one(access: Access, movement: Value) -> Access | None:
    source = movement.inputs[0]
    moved: Access | None
    if movement.op is ops.view:
        starts = movement.attrs["offsets"]
        left = tuple(
            scalars.maximum(n - at, 0) for n, at in zip(access.extents, starts, strict=True)
        )
        offset = access.offset + scalars.dot(starts, access.strides)
        moved = replace(access, offset=offset, extents=left)
    elif movement.op is ops.reinterpret:
        moved = _reinterpret(access, movement)
    elif movement.op is ops.reshape:
        moved = reshape(access, source.shape, movement.shape, movement.valid)
    else:
        moved = _move_axes(access, movement)
    if moved is None:
        return None
    return replace(moved, extents=tuple(map(scalars.minimum, moved.extents, movement.valid)))


def _move_axes(access: Access, movement: Value) -> Access:
    (roles,) = movement.op.axes(movement)
    strides: list[Scalar] = [0] * movement.rank
    extents, present = list(movement.shape), access.present
    for role, stride, extent in zip(roles, access.strides, access.extents, strict=True):
        if isinstance(role, int):
            strides[role], extents[role] = stride, extent
        else:
            present = scalars.logical_and(present, scalars.greater(extent, 0))
    return replace(access, strides=tuple(strides), extents=tuple(extents), present=present)


def reshape(access: Access, before: Shape, after: Shape, wanted: Shape) -> Access | None:
    """`wanted` is the part of the new shape that will be used."""
    strides: list[Scalar] = [1] * len(after)
    extents = list(after)
    units = (
        scalars.greater(n, 0) for n, box in zip(access.extents, before, strict=True) if box == 1
    )
    present = scalars.logical_and(access.present, *units)
    if 0 in before:
        return replace(access, strides=tuple(strides), extents=after, present=0)
    for old, new in ops.reshape_groups(before, after):
        if not old or not new:
            return None
        for outer, inner in pairwise(old):
            packed = access.strides[outer] == access.strides[inner] * before[inner]
            if not packed or access.extents[inner] != before[inner]:
                return None
        stride = access.strides[old[-1]]
        for axis in reversed(new):
            strides[axis], stride = stride, stride * after[axis]
        count = scalars.product(access.extents[axis] for axis in old)
        row = scalars.product(after[axis] for axis in new[1:])
        if scalars.modulo(count, row) == 0:
            extents[new[0]] = scalars.divide(count, row)
        elif scalars.at_least(count, wanted[new[0]] * row):
            extents[new[0]] = wanted[new[0]]
        else:
            return None
    return replace(access, strides=tuple(strides), extents=tuple(extents), present=present)


def _reinterpret(access: Access, movement: Value) -> Access | None:
    old, new = access.dtype.size, movement.dtype.size
    measures = (access.offset, *access.strides[:-1])
    packed = access.strides[-1] == 1 or movement.inputs[0].shape[-1] == 1
    if not packed or any(scalars.modulo(measure * old, new) != 0 for measure in measures):
        return None
    offset, *strides, last = (scalars.divide(n * old, new) for n in (*measures, access.extents[-1]))
    extents = (*access.extents[:-1], last)
    return Access(access.region, movement.dtype, offset, (*strides, 1), extents, access.present)
