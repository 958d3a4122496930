"""Ops that follow index tensors.

No index reaches outside its tensor: a read takes the nearest element, and a write is dropped. An op
that has a `failure` also reports that. Negative indices do not count from the end.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import I32, INTEGERS, Array
from pypto.graph.ir import Failure, Operand, Value
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp, corner
from pypto.graph.ops.casts import cast
from pypto.graph.ops.division import floor_div, remainder
from pypto.graph.ops.elementwise import (
    Elementwise,
    add,
    eq,
    logical_and,
    maximum,
    minimum,
    mul,
    where,
)
from pypto.graph.ops.movement import expand, reshape, unspecified, view
from pypto.graph.ops.sources import full
from pypto.graph.scalars import Var

COMBINERS = {"add": add, "multiply": mul, "amax": maximum, "amin": minimum}
"""The ways in which a scattered element may join the one in its place."""
ELEMENT = Var("element")
"""In a lookup's `position`, the element of the index that was read."""


def index_words(lookup: Value) -> int:
    """How many int32 of its second input make one index."""
    size: int = lookup.attrs.get("index_dtype", I32).size
    return size // I32.size


def _all_but(axis: int, rank: int) -> AxisMap:
    return tuple(Role.WHOLE if other == axis else other for other in range(rank))


def _places(lookup: Value, index: Array, extent: int, resolve: Resolve) -> Array:
    """Where a lookup reads. It may take the words of an `index_dtype`, and have a `position`."""
    if dtype := lookup.attrs.get("index_dtype"):
        index = np.ascontiguousarray(index).view(dtype.numpy)
    position = lookup.attrs.get("position", ELEMENT)
    if position != ELEMENT:
        places = (resolve(scalars.substitute(position, {ELEMENT: int(n)})) for n in index.flat)
        index = np.array([min(max(n, -1), extent) for n in places]).reshape(index.shape)
    return np.asarray(np.clip(index.astype(np.int64), 0, extent - 1))


class Indexing(TypedOp):
    def check_index(self, index: Value, rank: int) -> None:
        self.check_dtype(index.dtype, INTEGERS)
        if index.rank != rank:
            raise self.error(f"the index needs rank {rank}, but has shape {list(index.shape)}")

    def check_within(self, index: Value, operand: Value, skip: int | None = None) -> None:
        for axis, (used, extent) in enumerate(zip(index.shape, operand.shape, strict=True)):
            if axis != skip and scalars.at_least(used, extent + 1):
                raise self.error(
                    f"the index of shape {list(index.shape)} is longer along axis {axis} than "
                    f"the operand of shape {list(operand.shape)}"
                )

    def check_update(self, target: Value, source: Value, combine: Elementwise | None) -> None:
        if source.dtype is not target.dtype:
            raise self.error(
                f"cannot write {source.dtype.name} into {target.dtype.name}; cast it first"
            )
        if source.rank != target.rank:
            raise self.error(f"shapes {list(target.shape)} and {list(source.shape)} differ in rank")
        if combine is not None:
            assert combine in COMBINERS.values()
            self.check_dtype(target.dtype, combine.dtypes)


def _update(
    value: Value, target: Array, where: Sequence[Array], source: Array, resolve: Resolve
) -> Array:
    """`target[where] = source` in order, or combined; floats accumulate in float32."""
    axis, combine = value.attrs["axis"], value.attrs["combine"]
    inside = (where[axis] >= 0) & (where[axis] < resolve(value.valid[axis]))
    key = tuple(coordinate[inside] for coordinate in where)
    if combine is None:
        result = target.copy()
        result[key] = source[inside]
        return result
    result = target.astype(np.float32 if value.dtype.is_float else target.dtype)
    combine.reference.at(result, key, source[inside].astype(result.dtype))
    return result.astype(target.dtype)


class Gather(Indexing):
    """As `torch.gather`: `result[i, j] = operand[index[i, j], j]` for axis 0."""

    def __call__(
        self, operand: Value, axis: int, index: Value, failure: Failure | None = None
    ) -> Value:
        axis = self.normalise_axis(axis, operand.rank)
        self.check_index(index, operand.rank)
        self.check_within(index, operand, skip=axis)
        inputs = [operand, index]
        return self.record(
            inputs, operand.dtype, index.shape, index.valid, axis=axis, failure=failure
        )

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        extents = enumerate(zip(value.inputs[0].shape, value.shape, strict=True))
        operand = tuple(
            axis if axis != value.attrs["axis"] and before == after else Role.WHOLE
            for axis, (before, after) in extents
        )
        return operand, tuple(range(value.rank))

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        (operand, index), axis = inputs, value.attrs["axis"]
        if not operand.size:
            return unspecified([*map(resolve, value.shape)], value.dtype)
        places = _places(value, index, operand.shape[axis], resolve)
        where: list[Array] = list(np.indices(places.shape))
        where[axis] = places
        return np.asarray(operand[tuple(where)])


class Scatter(Indexing):
    """As `torch.scatter`, for each valid index in order. `combine` is in `COMBINERS`, or None."""

    def __call__(
        self,
        target: Value,
        axis: int,
        index: Value,
        source: Operand,
        combine: Elementwise | None = None,
        failure: Failure | None = None,
    ) -> Value:
        axis = self.normalise_axis(axis, target.rank)
        self.check_index(index, target.rank)
        if not isinstance(source, Value):
            source = full(index.shape, source, target.dtype, index.valid)
        elif source.rank == 0:
            source = expand(source, index.shape, index.valid)
        self.check_update(target, source, combine)
        self.check_within(index, target, skip=axis)
        self.check_within(index, source)
        if source.shape != index.shape:
            source = view(source, (0,) * source.rank, index.shape)
        attrs = {"axis": axis, "combine": combine, "failure": failure}
        inputs = [target, index, source]
        return self.record(inputs, target.dtype, target.shape, target.valid, **attrs)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        target = _all_but(value.attrs["axis"], value.rank)
        extents = zip(target, value.inputs[1].shape, value.shape, strict=True)
        index = tuple(role if used == extent else Role.WHOLE for role, used, extent in extents)
        return target, index, index

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        used = corner([*map(resolve, value.inputs[1].valid)])
        index, source = inputs[1][used], inputs[2][used]
        where: list[Array] = list(np.indices(index.shape))
        where[value.attrs["axis"]] = index.astype(np.int64)
        return _update(value, inputs[0], where, source, resolve)


class IndexSelect(Indexing):
    """Takes slices along `axis` by an index of rank 1. An operand in memory is read in place."""

    def __call__(
        self, operand: Value, axis: int, index: Value, failure: Failure | None = None
    ) -> Value:
        axis = self.normalise_axis(axis, operand.rank)
        self.check_index(index, 1)
        shape = (*operand.shape[:axis], *index.shape, *operand.shape[axis + 1 :])
        valid = (*operand.valid[:axis], *index.valid, *operand.valid[axis + 1 :])
        return self.record(
            [operand, index], operand.dtype, shape, valid, axis=axis, failure=failure
        )

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return _all_but(value.attrs["axis"], value.rank), (value.attrs["axis"],)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        (operand, index), axis = inputs, value.attrs["axis"]
        if not operand.size:
            return unspecified([*map(resolve, value.shape)], value.dtype)
        return np.asarray(operand.take(_places(value, index, operand.shape[axis], resolve), axis))


class IndexUpdate(Indexing):
    """Slice `i` of `source` along `axis` replaces slice `index[i]`, or is added to it.

    With `add` it is `torch.index_add`; without `combine`, `torch.index_copy`.
    """

    def __call__(
        self,
        target: Value,
        axis: int,
        index: Value,
        source: Value,
        combine: Elementwise | None = None,
        failure: Failure | None = None,
    ) -> Value:
        axis = self.normalise_axis(axis, target.rank)
        self.check_index(index, 1)
        assert combine in (None, add), "only a scatter can combine in other ways"
        self.check_update(target, source, combine)
        expected = (*target.shape[:axis], *index.shape, *target.shape[axis + 1 :])
        if source.shape != expected:
            raise self.error(f"the source needs shape {list(expected)}, not {list(source.shape)}")
        attrs = {"axis": axis, "combine": combine, "failure": failure}
        inputs = [target, index, source]
        return self.record(inputs, target.dtype, target.shape, target.valid, **attrs)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        others = _all_but(value.attrs["axis"], value.rank)
        return others, (Role.WHOLE,), others

    def used(self, value: Value) -> tuple[scalars.Scalar, ...]:
        """The corner of the source that is written."""
        target, index, source = value.inputs
        return tuple(
            scalars.minimum(
                n, index.valid[0] if axis == value.attrs["axis"] else target.valid[axis]
            )
            for axis, n in enumerate(source.valid)
        )

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        axis = value.attrs["axis"]
        source = inputs[2][corner([*map(resolve, self.used(value))])]
        where: list[Array] = list(np.indices(source.shape))
        where[axis] = inputs[1].astype(np.int64)[where[axis]]
        return _update(value, inputs[0], where, source, resolve)


gather = Gather("gather")
scatter = Scatter("scatter")
index_select = IndexSelect("index_select")
index_update = IndexUpdate("index_update")


def is_within(index: Value, low: scalars.Scalar, end: scalars.Scalar) -> Value:
    """Whether `low <= index < end`, for bounds that fit int32."""
    index = cast(index, I32, saturate=True)
    return eq(minimum(maximum(index, full((), low, I32)), full((), end - 1, I32)), index)


def take(operand: Value, axis: int, index: Value, failure: Failure | None = None) -> Value:
    """`index_select` by an index of any rank, whose axes replace `axis`."""
    if index.rank == 1:
        return index_select(operand, axis, index, failure)
    axis = index_select.normalise_axis(axis, operand.rank)
    # Up to the last valid index; the junk between rows is harmless.
    reach = index.valid[0] * scalars.product(index.shape[1:]) if index.rank else 1
    if all(extent == 1 for extent in index.shape[:-1]) and index.rank:
        reach = scalars.product(index.valid)
    flat = reshape(index, [scalars.product(index.shape)], [reach])
    taken = index_select(operand, axis, flat, failure)
    shape = (*operand.shape[:axis], *index.shape, *operand.shape[axis + 1 :])
    return reshape(taken, shape, (*operand.valid[:axis], *index.valid, *operand.valid[axis + 1 :]))


def paged_rows(
    cache: Value, tokens: Value, block_table: Value, block_size: int, failure: Failure | None = None
) -> Value:
    """For each token `t`, row `block_table[t // block_size] * block_size + t % block_size`."""
    tokens = cast(tokens, I32, saturate=True)
    blocks = index_select(block_table, 0, floor_div(tokens, block_size), failure)
    # So that no block's first row wraps round into the cache.
    blocks = minimum(maximum(cast(blocks, I32, saturate=True), -1), I32.highest // block_size)
    return index_select(cache, 0, blocks * block_size + remainder(tokens, block_size), failure)


def flat_position(indices: Sequence[Value], extents: Sequence[scalars.Scalar]) -> Value:
    """In row-major order; -1 where an index is outside its own axis."""
    position = cast(indices[0], I32, saturate=True)
    is_inside = is_within(position, 0, extents[0])
    for index, extent in zip(indices[1:], extents[1:], strict=True):
        position = position * full((), extent, I32) + cast(index, I32)
        is_inside = logical_and(is_inside, is_within(index, 0, extent))
    return where(is_inside, position, -1)


def index_put(
    target: Value,
    indices: Sequence[Value],
    source: Value,
    accumulate: bool = False,
    failure: Failure | None = None,
) -> Value:
    """`target[indices] = source`, or `+=`, with one index of rank 1 for each leading axis."""
    count = len(indices)
    if not 0 < count <= target.rank:
        raise index_update.error(f"{count} index tensors do not fit rank {target.rank}")
    combine = add if accumulate else None
    if count == 1:
        return index_update(target, 0, indices[0], source, combine, failure)
    position, slices = (
        flat_position(indices, target.shape[:count]),
        scalars.product(target.shape[:count]),
    )
    flat = reshape(target, (slices, *target.shape[count:]), (slices, *target.valid[count:]))
    updated = index_update(flat, 0, position, source, combine, failure)
    return reshape(updated, target.shape, target.valid)
