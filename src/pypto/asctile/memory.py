"""Moves between global memory and the memories on chip."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pypto.asctile.capture import Allocation, tile_capture
from pypto.asctile.errors import TileError, TileTypeError, TileValueError
from pypto.asctile.operands import (
    CUBE_INPUTS,
    integers_of,
    scalar_as,
    scalar_result,
    shape_of,
    tile_of,
)
from pypto.asctile.padding import padded, reshaped, under_padding
from pypto.asctile.types import TensorLocation
from pypto.asctile.values import (
    GlobalAddress,
    GlobalTensor,
    Integer,
    LocalTensor,
    wrong_type,
)
from pypto.graph import ir, ops, scalars
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I16, I32
from pypto.graph.scalars import Scalar

_AUTO, _UB, _L1, _L0A, _L0B, _L0C, _BT = TensorLocation
_MOVES = {
    _UB: (_L1, _L0A, _L0B, _BT),
    _L1: (_L0A, _L0B, _BT),
    _L0C: (_UB, _L1, _L0A, _L0B),
    _AUTO: (_UB, _L1, _L0A, _L0B, _BT),
}
_ATOMIC_TYPES = (I8, I16, I32, F16, BF16, F32)


def global_tensor(base: GlobalAddress, shape: Any) -> GlobalTensor:
    if not isinstance(base, GlobalAddress):
        raise wrong_type("base", "a pointer: an array argument of the kernel", base)
    extents = integers_of(shape, "shape")
    if not extents or any(scalars.at_least(-1, extent) for extent in extents):
        raise TileValueError(f"a global tensor cannot have the shape {list(extents)}")
    return GlobalTensor(base, tuple(n if isinstance(n, int) else Integer(n) for n in extents))


def buffer_of(tensor: object, what: str) -> ir.Buffer:
    if not isinstance(tensor, GlobalTensor):
        raise wrong_type(what, "a global tensor, from asctile.global_tensor", tensor)
    return tensor.buffer


def _offsets(offsets: Any, rank: int) -> tuple[Scalar, ...]:
    found = integers_of(offsets, "offsets")
    if len(found) != rank:
        raise TileError(f"a tensor of rank {rank} needs {rank} offsets, got {list(found)}")
    return found


def _widened(extents: Sequence[Scalar], rank: int) -> tuple[Scalar, ...]:
    """A tile of lower rank lies along the last axes."""
    if len(extents) > rank:
        raise TileError(f"{list(extents)} has more axes than the global tensor, which has {rank}")
    return (1,) * (rank - len(extents)) + tuple(extents)


def _touched(
    buffer: ir.Buffer, offsets: ir.Shape, shape: Sequence[int], real_shape: Any
) -> ir.Shape:
    """On each axis, the least of `shape`, `real_shape` and what is left of the tensor."""
    capture, rank = tile_capture(), len(buffer.shape)
    box = _widened(shape, rank)
    real = box if real_shape is None else _widened(integers_of(real_shape, "real_shape"), rank)
    if any(
        isinstance(n, int) and not 0 <= n <= scalars.evaluate(most, {})
        for n, most in zip(real, box, strict=True)
    ):
        raise TileError(f"real_shape {list(real)} is negative or exceeds the shape {list(box)}")

    def extent(left: Scalar, most: Scalar, wanted: Scalar) -> Scalar:
        least = scalars.minimum(most, wanted)
        least = least if capture.knows(left, least) else scalars.minimum(least, left)
        return scalars.maximum(least, 0)

    left = (size - at for size, at in zip(buffer.shape, offsets, strict=True))
    return tuple(map(extent, left, box, real))


def copy_in(
    src: GlobalTensor,
    offsets: Any,
    shape: Any = None,
    location: Any = _AUTO,
    *,
    real_shape: Any = None,
    pad_value: Any = None,
) -> Any:
    """A tile, or without `shape` one scalar. Lanes that are not read hold `pad_value`, or 0."""
    capture, buffer, memory = tile_capture(), buffer_of(src, "src"), TensorLocation(location)
    at = _offsets(offsets, src.rank)
    if shape is None:
        if not buffer.dtype.is_float:
            return Integer(capture.own(capture.read_element(buffer, at)), buffer.dtype)
        return scalar_result(ops.load(buffer, at, (1,) * src.rank, (1,) * src.rank))
    extents = shape_of(shape)
    if memory is _L0C:
        raise TileError("nothing can be read into L0C; start an accumulator with zeros_acc")
    if real_shape is not None and memory in (_L1, _L0A, _L0B):
        raise TileError(f"real_shape is not available for {memory.name}")
    valid = _touched(buffer, at, extents, real_shape)
    value = ops.load(buffer, at, _widened(extents, src.rank), valid)
    copies = 1 if capture.options.shares_unrolled_buffers else capture.unroll_factor
    capture.allocations[value] = Allocation(memory, copies)
    fill = scalar_as(0 if pad_value is None else pad_value, buffer.dtype, "pad_value")
    return LocalTensor.view(reshaped(padded(value, fill), extents), memory)


def _write(src: Any, dst: GlobalTensor, offsets: Any, real_shape: Any) -> ir.Store:
    buffer = buffer_of(dst, "dst")
    at = _offsets(offsets, dst.rank)
    if not isinstance(src, LocalTensor):
        value = ops.reshape(scalar_as(src, buffer.dtype, "src"), [1])
    elif src.location in CUBE_INPUTS:
        raise TileError(f"only tiles in UB or L0C can be written out, not {src!r}")
    elif src.element in (buffer.dtype, BOOL) or src.size == 1 or src.location is _L0C:
        value = ops.cast(src.value, buffer.dtype, saturate=True)
    else:
        raise TileTypeError(
            f"cannot write {src.dtype} into a tensor of {dst.dtype}; convert it with .to(dtype)"
        )
    shape = [scalars.evaluate(extent, {}) for extent in value.shape]
    while len(shape) > dst.rank and 1 in shape:
        shape.remove(1)
    valid, box = _touched(buffer, at, shape, real_shape), _widened(shape, dst.rank)
    value = reshaped(value, box)
    capture = tile_capture()
    return ir.Store(ops.with_valid(value, valid), buffer, at, capture.location, capture.hints)


def copy_out(src: Any, dst: GlobalTensor, offsets: Any, *, real_shape: Any = None) -> None:
    """Writes a tile or a scalar. What lies outside `real_shape` or `dst` is dropped."""
    tile_capture().add(_write(src, dst, offsets, real_shape))


def _atomic(name: str, combine: ops.Elementwise) -> Callable[..., None]:
    def call(src: Any, dst: GlobalTensor, offsets: Any, *, real_shape: Any = None) -> None:
        store = _write(src, dst, offsets, real_shape)
        is_same = not isinstance(src, LocalTensor) or src.dtype == dst.dtype
        if store.buffer.dtype not in _ATOMIC_TYPES or not is_same:
            raise TileTypeError(
                f"{name} needs the same dtype on both sides, a float or a signed integer of up to "
                f"32 bits; got {src!r} and {dst.dtype}"
            )
        tile_capture().add(replace(store, combine=combine))

    call.__name__ = call.__qualname__ = name
    return call


atomic_add = _atomic("atomic_add", ops.add)
atomic_max = _atomic("atomic_max", ops.maximum)
atomic_min = _atomic("atomic_min", ops.minimum)


def copy(
    src: LocalTensor, offsets: Any = None, shape: Any = None, location: Any = None
) -> LocalTensor:
    """Cuts a part out of a tile, moves it to another memory, or both."""
    source = tile_of(src, "src").location
    target = source if location is None else TensorLocation(location)
    if target not in (source, _AUTO, *_MOVES.get(source, ())):
        raise TileError(f"the chip has no path from {source.name} to {target.name}")
    at = (0,) * src.rank if offsets is None else _offsets(offsets, src.rank)
    extents = src.shape if shape is None else shape_of(shape)
    if len(extents) != src.rank or any(
        scalars.at_least(-1, start) or scalars.at_least(start + extent - 1, size)
        for start, extent, size in zip(at, extents, src.shape, strict=False)
    ):
        raise TileError(f"a part of shape {list(extents)} at {list(at)} does not lie in {src!r}")
    value = src.value
    if extents != src.shape:
        value = under_padding(value, lambda whole: ops.view(whole, at, extents))
        value = padded(value, ops.full((), 0, value.dtype))
    return LocalTensor.view(value, target)


def num_tiles(tensor: GlobalTensor, axis: Any, shape: Any) -> Any:
    count = scalars.ceil_divide(buffer_of(tensor, "tensor").shape[axis], shape_of(shape)[axis])
    return count if isinstance(count, int) else Integer(count)
