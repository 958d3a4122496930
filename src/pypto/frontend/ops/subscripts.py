"""`t[key]` and `t[key] = value`."""

from __future__ import annotations

from typing import Any

from pypto.error import FeError
from pypto.frontend.capture import current_capture
from pypto.frontend.contents import Contents
from pypto.frontend.liveness import place_written
from pypto.frontend.ops import indexed, movement
from pypto.frontend.ops.operands import BLOCKING_ADVICE, contents_of, surely_runs, value_of
from pypto.frontend.symbolic import SymbolicScalar, is_scalar, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, ops, scalars
from pypto.graph.scalars import Expr, Scalar


def _is_whole(key: Any) -> bool:
    return all(
        isinstance(part, slice) and part.start is part.stop is part.step is None
        for part in (key if isinstance(key, tuple) else (key,))
    )


def _is_gather(key: Any) -> bool:
    return isinstance(key, slice) and isinstance(key.stop, Tensor)


def _expand(key: Any, rank: int) -> list[Any]:
    """One slice or scalar for each axis."""
    parts = list(key) if isinstance(key, tuple) else [key]
    dots = next((at for at, part in enumerate(parts) if part is ...), len(parts))
    del parts[dots : dots + 1]
    if len(parts) > rank:
        raise FeError(f"{len(parts)} indices are too many for a tensor of rank {rank}")
    for part in parts:
        if isinstance(part, slice) and part.step is not None and to_scalar(part.step) != 1:
            raise FeError(f"a slice cannot have a step of {part.step}; use pypto.index_select")
        if not isinstance(part, slice) and not is_scalar(part):
            raise FeError(
                f"a tensor is indexed by integers, slices and one `...`, not by {part!r}; "
                "see pypto.unsqueeze, pypto.where and pypto.index_select"
            )
    parts[dots:dots] = [slice(None)] * (rank - len(parts))
    return parts


def _position(index: Any, extent: Scalar, default: Scalar) -> Scalar:
    if index is None:
        return default
    at = to_scalar(index)
    return at + extent if isinstance(at, int) and at < 0 else at


def _starts(parts: list[Any], shape: ir.Shape) -> ir.Shape:
    starts = []
    for axis, (part, extent) in enumerate(zip(parts, shape, strict=True)):
        index = part.start if isinstance(part, slice) else part
        starts.append(at := _position(index, extent, 0))
        beyond = not isinstance(part, slice) and scalars.at_least(at, extent)
        if surely_runs() and (beyond or scalars.at_least(-1, at)):
            raise FeError(f"index {index} is outside axis {axis} of shape {list(shape)}")
    return tuple(starts)


def read(tensor: Tensor, key: Any) -> Tensor | SymbolicScalar:
    if _is_gather(key):
        return indexed.gather(tensor, key.start, key.stop)
    source = contents_of("indexing", tensor)
    parts = _expand(key, len(source.shape))
    if _is_whole(key):
        return tensor
    starts = _starts(parts, source.shape)
    kept = [axis for axis, part in enumerate(parts) if isinstance(part, slice)]
    if not kept:
        return _element(source, starts)
    box: list[Scalar] = [1] * len(parts)
    for axis in kept:
        extent = source.shape[axis]
        length = _position(parts[axis].stop, extent, extent) - starts[axis]
        if isinstance(length, Expr):
            raise FeError(
                f"the slice of axis {axis} has the length {length}, which must be a constant. "
                + BLOCKING_ADVICE
            )
        box[axis] = max(length, 0)
    value = source.view(starts, box, None)
    return Tensor.of(ops.reshape(value, [box[a] for a in kept]) if len(kept) < len(box) else value)


def _element(source: Contents, indices: ir.Shape) -> SymbolicScalar:
    if not source.dtype.is_integer:
        raise FeError(
            f"only an integer tensor can be read into a scalar, not one of {source.dtype.name}; "
            "take a slice such as t[i : i + 1] instead"
        )
    capture, buffer = current_capture(), source.source()
    if isinstance(buffer, ir.Value):
        buffer = source.memory_to_read()
    # A repeated read gives the same variable, so that `x[at[i] : at[i] + 8]` has a known length.
    for earlier in reversed(capture.block if buffer.storage.is_argument else []):
        if isinstance(earlier, ir.ReadElement):
            if (earlier.buffer, earlier.indices) == (buffer, indices):
                return SymbolicScalar(earlier.variable)
        elif any(map(place_written, ir.walk([earlier]))):
            break
    return SymbolicScalar(capture.own(capture.read_element(buffer, indices)))


def write(tensor: Tensor, key: Any, value: Any) -> None:
    if _is_gather(key):
        indexed.scatter_(tensor, key.start, key.stop, value)
        return
    if _is_whole(key):
        tensor.move(value)
        return
    target = contents_of("indexing", tensor)
    parts = _expand(key, len(target.shape))
    sliced = [isinstance(part, slice) for part in parts]
    if not any(sliced) and is_scalar(value):
        piece = ops.full([1] * len(parts), to_scalar(value), target.dtype)
    else:
        piece = value_of("assignment to a slice", value)
    if piece.rank == sum(sliced) < len(parts):
        extents = iter(zip(piece.shape, piece.valid, strict=True))
        shape, valid = zip(*(next(extents) if s else (1, 1) for s in sliced), strict=True)
        piece = ops.reshape(piece, shape, valid)
    movement.store(piece, target, _starts(parts, target.shape))
