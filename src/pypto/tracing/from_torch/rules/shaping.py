"""Views, and ops that join, repeat or pad."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Shape, Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.symbols import size, to_scalar
from pypto.tracing.tensors import contraction, creation, indexing, layout
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.handle import Lens, permuting, reshaping, slicing, stretching
from pypto.tracing.tensors.layout import normalise_axes, normalise_axis, replaced
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.tensors.views_of_bytes import viewed_as
from pypto.tracing.trace import current_trace

_TO_THE_END = 2**62
_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def shape_from(sizes: Sequence[Any]) -> Shape:
    return tuple(map(to_scalar, sizes))


@rule("alias", "detach", "lift_fresh", "lift_fresh_copy", "resolve_conj", "view_of", "real")
def alias(x: Value) -> Lens:
    return reshaping(x.shape)


@rule("view", "reshape", "_unsafe_view", "_reshape_alias", "view_copy")
def reshape(x: Value, size: Any = None, shape: Any = None, dtype: DataType | None = None) -> Lens:
    if dtype is None:
        return reshaping(shape_from(shape if size is None else size))
    return Lens(lambda base: viewed_as(base, dtype), lambda base, new: viewed_as(new, base.dtype))


@rule("view_as", "reshape_as")
def reshape_as(_: Value, other: Value) -> Lens:
    return reshaping(other.shape)


@rule("flatten", "ravel")
def flatten(x: Value, start_dim: int = 0, end_dim: int = -1) -> Lens:
    first, last = (normalise_axis(axis, max(x.rank, 1)) for axis in (start_dim, end_dim))
    merged = scalars.product(x.shape[first : last + 1])
    return reshaping((*x.shape[:first], merged, *x.shape[last + 1 :]))


@rule("unflatten")
def unflatten(x: Value, dim: int, sizes: Any) -> Lens:
    return reshaping(replaced(x.shape, normalise_axis(dim, x.rank), *shape_from(sizes)))


@rule("unsqueeze")
def unsqueeze(x: Value, dim: int) -> Lens:
    return reshaping(layout.unsqueeze(x, dim).shape)


@rule("squeeze")
def squeeze(x: Value, dim: Any = None, dimensions: Any = None) -> Lens:
    among = [dim] if isinstance(dim, int) else dimensions if dim is None else dim
    return reshaping(
        layout.without_axes(x.shape, layout.unit_axes(x.shape, among) if x.rank else [])
    )


@rule("permute", "t", "numpy_T")
def permute(x: Value, dims: list[int] | None = None) -> Lens:
    return permuting(range(x.rank)[::-1] if dims is None else dims)


@rule("transpose", "swapaxes", "swapdims", "mT")
def transpose(arguments: Arguments) -> Lens:
    x, *axes = arguments.values()
    if "permutation" in arguments:
        return permuting(arguments["permutation"])
    return permuting(layout.swapped(x.rank, *(axes or (-2, -1))) if x.rank else [])


@rule("expand", "broadcast_to", "expand_as")
def expand(x: Value, size: Any = None, other: Value | None = None) -> Lens:
    shape = other.shape if other else shape_from(size)
    return stretching([x.shape[at - len(shape)] if n == -1 else n for at, n in enumerate(shape)])


@rule("broadcast_in_dim")
def broadcast_in_dim(x: Value, shape: Any, broadcast_dimensions: list[int]) -> Lens:
    placed = dict(zip(broadcast_dimensions, x.shape, strict=True))
    padded = [placed.get(axis, 1) for axis in range(len(shape))]
    return Lens(
        lambda base: layout.broadcast_to(layout.reshape(base, padded), shape_from(shape)), None
    )


def span_key(x: Value, dim: int, start: Any, end: Any, step: Any = 1) -> list[indexing.Item]:
    is_open = end is None or (isinstance(end, int) and end >= _TO_THE_END)
    start = 0 if start is None else to_scalar(start)
    span = slice(start, None if is_open else to_scalar(end), int(step))
    return indexing.on_axis(normalise_axis(dim, x.rank), span)


@rule("slice")
def slice_along(x: Value, dim: int, start: Any, end: Any, step: Any) -> Lens:
    return slicing(span_key(x, dim, start, end, step))


@rule("narrow")
def narrow(x: Value, dim: int, start: Any, length: Any) -> Lens:
    start = start + size(x.shape[dim]) if start < 0 else start
    return slicing(span_key(x, dim, start, start + length))


@rule("select")
def select(x: Value, dim: int, index: Any) -> Lens:
    return slicing(indexing.on_axis(normalise_axis(dim, x.rank), to_scalar(index)))


def _parts(arguments: Arguments) -> int:
    return layout.static(arguments["self"].shape[arguments["dim"]], "a loop over it, or `unbind`,")


@rule("unbind", applies=lambda given: _parts(given) >= 0)  # refuses before torch makes the parts
def unbind(arguments: Arguments, dim: int) -> list[Lens]:
    return [select(arguments["self"], dim, at) for at in range(_parts(arguments))]


@rule("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes")
def split(x: Value, dim: int, split_size: Any = None, split_sizes: Any = None) -> list[Lens]:
    sizes = split_size if split_sizes is None else split_sizes
    extent = size(x.shape[dim])
    if isinstance(sizes, list):
        cuts = list(itertools.accumulate(sizes, initial=0))
        current_trace().decide(scalars.equal(to_scalar(cuts[-1]), x.shape[dim]), True)
    else:
        whole, rest = divmod(extent, sizes)
        cuts = [sizes * at for at in range(whole + bool(rest))] + [None]
    return [slicing(span_key(x, dim, start, end)) for start, end in itertools.pairwise(cuts)]


@rule("chunk", "unsafe_chunk")
def chunk(x: Value, chunks: int, dim: int) -> list[Lens]:
    extent = size(x.shape[dim])
    if isinstance(extent, int):
        return split(x, dim, max(-(-extent // chunks), 1))
    each = (extent + chunks - 1) // chunks
    current_trace().decide(scalars.greater(x.shape[dim], to_scalar(each * (chunks - 1))), True)
    cuts = [each * at for at in range(chunks)] + [None]
    return [slicing(span_key(x, dim, start, end)) for start, end in itertools.pairwise(cuts)]


@rule("diagonal")
def diagonal(_: Value, offset: int, dim1: int, dim2: int) -> Lens:
    def order(base: Value) -> list[int]:
        return layout.moved(base.rank, (dim1, dim2), (-2, -1))

    def read(base: Value) -> Value:
        return contraction.diagonal(layout.permute(base, order(base)), offset)

    def write(base: Value, new: Value) -> Value:
        if 0 in new.shape:
            return base
        last, first = layout.permute(base, order(base)), max(-offset, 0)
        rows, columns = last.shape[-2:]
        zero = ops.full((), 0, new.dtype)
        new = layout.pad(new, new.rank - 1, first, rows - first - new.shape[-1], zero)
        mask = creation.diagonal_mask(rows, columns, offset, ops.eq)
        last = ops.where(mask, layout.unsqueeze(new, -1), last)
        return layout.permute(last, ops.inverse_order(order(base)))

    return Lens(read, write)


@rule("cat", "concat", "concatenate")
def concat(tensors: list[Value], dim: int, result: DataType) -> Value:
    parts = [cast(x, result) for x in tensors if x.shape != (0,)] or tensors[:1]
    return layout.concat(parts, dim)


@rule("stack")
def stack(tensors: list[Value], dim: int, result: DataType) -> Value:
    return layout.stack([cast(x, result) for x in tensors], dim)


@rule("repeat", "tile")
def repeat(x: Value, repeats: Any = None, dims: Any = None) -> Value:
    return layout.tile(x, shape_from(dims if repeats is None else repeats))


@rule("repeat_interleave", applies=lambda given: not isinstance(given["repeats"], Value))
def repeat_interleave(x: Value, repeats: Any, dim: int | None) -> Value:
    x = layout.reshape(x, [-1]) if dim is None else x
    return layout.repeat_each(x, normalise_axis(dim or 0, x.rank), to_scalar(repeats))


@rule("flip", "rev")
def flip(x: Value, dims: list[int]) -> Value:
    return indexing.flip(x, normalise_axes(dims, x.rank))


@rule("roll")
def roll(x: Value, shifts: Any, dims: list[int]) -> Value:
    value = x if dims else layout.reshape(x, [-1])
    for axis, shift in zip(dims or [0], shape_from(shifts), strict=True):
        value = layout.roll(value, normalise_axis(axis, value.rank), shift)
    return layout.reshape(value, x.shape)


@rule("pad", "constant_pad_nd")
def pad(x: Value, pad: Any, value: Any, mode: str = "constant") -> Value:
    for axis, before, after in zip(range(x.rank)[::-1], pad[::2], pad[1::2], strict=False):
        x, before, after = layout.cropped(x, axis, to_scalar(before), to_scalar(after))
        if mode == "constant":
            x = layout.pad(x, axis, before, after, number(0 if value is None else value, x.dtype))
        else:
            x = indexing.pad_from_edges(x, axis, before, after, _PAD_MODES[mode])
    return x
