"""Ops that read or write at given positions."""

from __future__ import annotations

from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, I32
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import rule
from pypto.tracing.from_torch.rules.shaping import diagonal, span_key
from pypto.tracing.symbols import is_constant, to_scalar
from pypto.tracing.tensors import checks, indexing, layout, lookup, pointwise, sampling
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.layout import normalise_axis
from pypto.tracing.trace import data_dependent

_REDUCTIONS = {
    "sum": ops.sum,
    "mean": ops.sum,
    "prod": ops.prod,
    "amax": ops.amax,
    "amin": ops.amin,
}
_PADDINGS: tuple[sampling.Padding, ...] = ("zeros", "border", "reflection")
_INTERPOLATIONS: tuple[sampling.Interpolation, ...] = ("bilinear", "nearest", "bicubic")


def _key(indices: list[Value | None]) -> list[indexing.Item]:
    return [index or indexing.EVERYTHING for index in indices]


def _checked(x: Value, dim: int, index: Value) -> tuple[int, Value]:
    axis = normalise_axis(dim, x.rank)
    return axis, lookup.checked(index, x.shape[axis])


@rule("index")
def index(x: Value, indices: list[Value | None]) -> Value:
    return indexing.read(x, _key(indices))


@rule("_unsafe_index")
def unsafe_index(x: Value, indices: list[Value | None]) -> Value:
    return indexing.read(x, _key(indices), is_safe=True)


@rule("index_put", "_unsafe_index_put", "_index_put_impl")
def index_put(x: Value, indices: list[Value | None], values: Value, accumulate: bool) -> Value:
    return indexing.write(x, _key(indices), pointwise.cast(values, x.dtype), accumulate)


@rule("index_select", along_axis=True)
def index_select(x: Value, dim: int, index: Value) -> Value:
    return lookup.take(x, *_checked(x, dim, layout.reshape(index, [-1])))


@rule("embedding")
def embedding(weight: Value, indices: Value) -> Value:
    return lookup.take(weight, *_checked(weight, 0, indices))


@rule("gather", along_axis=True)
def gather(x: Value, dim: int, index: Value) -> Value:
    if 0 in index.shape:  # it may then have any rank
        return ops.full(index.shape, 0, x.dtype)
    return lookup.take_along(x, *_checked(x, dim, index))


@rule("take_along_dim")
def take_along_dim(x: Value, indices: Value, dim: int | None) -> Value:
    if dim is None:
        return gather(layout.reshape(x, [-1]), 0, layout.reshape(indices, [-1]))
    axis = normalise_axis(dim, x.rank)
    x, indices = lookup.aligned(x, axis, indices)
    return lookup.take_along(x, axis, indices)


@rule("one_hot")
def one_hot(x: Value, num_classes: Any) -> Value:
    if to_scalar(num_classes) == -1:
        raise data_dependent("the shape of one_hot", "Give it `num_classes`")
    return lookup.one_hot(x, to_scalar(num_classes))


def _source(x: Value, index: Value, src: Value | None, value: Any) -> Value:
    return layout.corner(src, index.shape) if src else number(value, x.dtype)


@rule("scatter", along_axis=True)
def scatter(
    x: Value, dim: int, index: Value, src: Value | None = None, value: Any = 0, reduce: Any = None
) -> Value:
    if 0 in index.shape:
        return x
    new = _source(x, index, src, value)
    return lookup.put_along(x, *_checked(x, dim, index), new, ops.COMBINERS.get(reduce))


@rule("scatter_add", along_axis=True)
def scatter_add(x: Value, dim: int, index: Value, src: Value) -> Value:
    return scatter(x, dim, index, src, reduce="add")


@rule("scatter_reduce", applies=lambda given: given["reduce"] in _REDUCTIONS, along_axis=True)
def scatter_reduce(
    x: Value, dim: int, index: Value, src: Value, reduce: str, include_self: bool
) -> Value:
    if 0 in index.shape:
        return x
    reduction, (axis, index) = _REDUCTIONS[reduce], _checked(x, dim, index)
    start = x if include_self else scatter(x, dim, index, value=reduction.identity(x.dtype))
    total = lookup.put_along(start, axis, index, _source(x, index, src, None), reduction.combine)
    if reduce != "mean":
        return total
    counts = ops.full(x.shape, int(include_self), I32)
    counts = ops.maximum(scatter(counts, dim, index, value=1, reduce="add"), 1)
    divide = ops.div if x.dtype.is_float else ops.floor_div
    return divide(total, pointwise.cast(counts, x.dtype))


@rule("index_add", along_axis=True)
def index_add(x: Value, dim: int, index: Value, source: Value, alpha: Any) -> Value:
    if not is_constant(alpha, 1):
        source = source * number(alpha, source.dtype)
    return lookup.put(x, *_checked(x, dim, layout.reshape(index, [-1])), source, ops.add)


@rule("index_copy", along_axis=True)
def index_copy(x: Value, dim: int, index: Value, source: Any) -> Value:
    return lookup.put(x, *_checked(x, dim, layout.reshape(index, [-1])), number(source, x.dtype))


@rule("index_fill", along_axis=True)
def index_fill(x: Value, dim: int, index: Value, value: Any) -> Value:
    return index_copy(x, dim, lookup.wrapped(index, x.shape[normalise_axis(dim, x.rank)]), value)


@rule("index_reduce", along_axis=True)
def index_reduce(
    x: Value, dim: int, index: Value, source: Value, reduce: str, include_self: bool
) -> Value:
    spread = layout.broadcast_to(
        layout.along(index, normalise_axis(dim, x.rank), x.rank), source.shape
    )
    return scatter_reduce(x, dim, spread, source, reduce, include_self)


def _flat(x: Value) -> Value:
    return layout.reshape(x, [scalars.product(x.shape)])


@rule("take")
def take(x: Value, index: Value) -> Value:
    return layout.reshape(indexing.read(_flat(x), [_flat(index)]), index.shape)


@rule("put")
def put(x: Value, index: Value, source: Value, accumulate: bool) -> Value:
    return layout.reshape(
        indexing.write(_flat(x), [_flat(index)], _flat(source), accumulate), x.shape
    )


@rule("masked_scatter")
def masked_scatter(x: Value, mask: Value, source: Value) -> Value:
    shape = layout.broadcast_shapes(x.shape, mask.shape)
    x, mask = (_flat(layout.broadcast_to(y, shape)) for y in (x, mask))
    places, source = ops.cumsum(pointwise.cast(mask, I32), 0) - 1, _flat(source)
    checks.require(
        ops.lt(places, ops.full((), source.shape[0], I32)), "masked_scatter's source is too short"
    )
    if 0 not in source.shape:
        x = ops.where(mask, lookup.take(source, 0, ops.maximum(places, 0)), x)
    return layout.reshape(x, shape)


@rule("_assert_async")
def assert_async(x: Value) -> list[Value]:
    checks.require(pointwise.cast(x, BOOL), "an assertion of the golden fails")
    return []


@rule("grid_sampler", "grid_sampler_2d", "grid_sampler_3d")
def grid_sampler(
    x: Value, grid: Value, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Value:
    mode, padding = _INTERPOLATIONS[interpolation_mode], _PADDINGS[padding_mode]
    return sampling.grid_sample(x, grid, mode, padding, align_corners)


@rule("max_unpool2d", "max_unpool3d")
def max_unpool(x: Value, indices: Value, output_size: list[Any]) -> Value:
    """Its decomposition would count negative indices from the end, where torch raises."""
    sizes = [*map(to_scalar, output_size)]
    lead, places = x.shape[: -len(sizes)], scalars.product(sizes)
    x, indices = (
        layout.reshape(part, (*lead, scalars.product(x.shape[len(lead) :])))
        for part in (x, indices)
    )
    empty = ops.full((*lead, places), 0, x.dtype)
    spread = lookup.put_along(empty, len(lead), lookup.checked(indices, places), x)
    return layout.reshape(spread, (*lead, *sizes))


@rule("slice_scatter")
def slice_scatter(x: Value, src: Value, dim: int, start: Any, end: Any, step: Any) -> Value:
    return indexing.write(x, span_key(x, dim, start, end, step), pointwise.cast(src, x.dtype))


@rule("select_scatter")
def select_scatter(x: Value, src: Value, dim: int, index: Any) -> Value:
    key = indexing.on_axis(normalise_axis(dim, x.rank), to_scalar(index))
    return indexing.write(x, key, pointwise.cast(src, x.dtype))


@rule("diagonal_scatter")
def diagonal_scatter(x: Value, src: Value, offset: int, dim1: int, dim2: int) -> Value:
    write = diagonal(x, offset, dim1, dim2).write
    assert write
    return write(x, pointwise.cast(src, x.dtype))
