"""NumPy's functions that rearrange, join, split and look up elements."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pypto.graph.ir import Shape
from pypto.tracing.from_numpy.array import TracedArray, as_array, index_items, value_of
from pypto.tracing.from_numpy.registry import implements
from pypto.tracing.symbols import size, to_scalar
from pypto.tracing.tensors import handle, indexing, layout, lookup, windows
from pypto.tracing.tensors.repeats import repeat_by
from pypto.tracing.trace import error, unsupported


def _listed(items: Any) -> list[Any]:
    is_single = not isinstance(items, Iterable) or getattr(items, "ndim", 1) == 0
    return [items] if is_single else list(items)


def axes_of(axes: Any) -> list[int]:
    return [operator.index(axis) for axis in _listed(axes)]


def shape_of(shape: Any) -> Shape:
    return tuple(map(to_scalar, _listed(shape)))


def axis_of(a: TracedArray, axis: Any) -> int:
    return layout.normalise_axis(operator.index(axis), a.ndim)


def _along(axis: int, item: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * axis, item)


@implements("shape")
def shape(a: Any) -> Any:
    return as_array(a).shape


@implements("ndim")
def ndim(a: Any) -> int:
    return as_array(a).ndim


@implements("size")
def element_count(a: Any, axis: int | None = None) -> Any:
    return as_array(a).size if axis is None else as_array(a).shape[axis]


@implements("reshape")
def reshape(a: Any, shape: Any = None, order: str = "C", newshape: Any = None) -> TracedArray:
    if order != "C":
        raise unsupported(f"reshaping with order={order!r}")
    extents = shape_of(newshape if shape is None else shape)
    return as_array(a).through(handle.reshaping(extents, may_copy=True))


@implements(".reshape")
def reshape_method(a: TracedArray, *shape: Any, order: str = "C") -> TracedArray:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@implements("ravel", ".ravel")
def ravel(a: Any) -> TracedArray:
    return reshape(a, -1)


@implements(".flatten")
def flatten(a: TracedArray) -> TracedArray:
    return TracedArray(layout.reshape(a.value, [-1]), a.dtype)


@implements("expand_dims")
def expand_dims(a: Any, axis: Any) -> Any:
    a = as_array(a)
    return a.through(handle.reshaping(layout.unsqueeze(a.value, *axes_of(axis)).shape))


@implements("squeeze", ".squeeze")
def squeeze(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        axes = layout.unit_axes(a.value.shape)
    else:
        axes = layout.normalise_axes(axes_of(axis), a.ndim)
        if any(a.value.shape[at] != 1 for at in axes):
            raise error(f"cannot squeeze axis {axis} of {list(a.shape)}: its extent is not 1")
    return a.through(handle.reshaping(layout.without_axes(a.value.shape, axes)))


@implements("atleast_1d")
def atleast_1d(a: Any) -> Any:
    return expand_dims(a, range(1 - as_array(a).ndim))


@implements("atleast_2d")
def atleast_2d(a: Any) -> Any:
    return expand_dims(a, range(2 - as_array(a).ndim))


@implements("transpose")
def transpose(a: Any, axes: Any = None) -> TracedArray:
    order = range(ndim(a))[::-1] if axes is None else axes_of(axes)
    return as_array(a).through(handle.permuting(order))


@implements(".transpose")
def transpose_method(a: TracedArray, *axes: Any) -> TracedArray:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@implements("swapaxes", ".swapaxes")
def swapaxes(a: Any, axis1: int, axis2: int) -> TracedArray:
    return transpose(a, layout.swapped(as_array(a).ndim, *axes_of((axis1, axis2))))


@implements("matrix_transpose", "linalg.matrix_transpose")
def matrix_transpose(x: Any) -> TracedArray:
    return swapaxes(x, -1, -2)


@implements("moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> TracedArray:
    return transpose(a, layout.moved(as_array(a).ndim, axes_of(source), axes_of(destination)))


@implements("broadcast_to")
def broadcast_to(array: Any, shape: Any) -> TracedArray:
    return as_array(array).through(handle.stretching(shape_of(shape)))


@implements("broadcast_shapes")
def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return tuple(map(size, layout.broadcast_shapes(*map(shape_of, shapes))))


@implements("broadcast_arrays")
def broadcast_arrays(*arrays: Any) -> tuple[TracedArray, ...]:
    common = broadcast_shapes(*map(shape, arrays))
    return tuple(broadcast_to(array, common) for array in arrays)


@implements("meshgrid")
def meshgrid(*xi: Any, indexing: str = "xy") -> tuple[TracedArray, ...]:
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    others = ([other for other in axes if other != axis] for axis in axes)
    return broadcast_arrays(*map(expand_dims, xi, others))


@implements("concatenate")
def concatenate(arrays: Sequence[Any], axis: Any = 0, dtype: Any = None) -> TracedArray:
    parts = [ravel(array) if axis is None else as_array(array) for array in arrays]
    dtype = np.dtype(dtype or np.result_type(*(part.dtype for part in parts)))
    values = [value_of(part, dtype) for part in parts]
    return TracedArray(layout.concat(values, operator.index(axis or 0)), dtype)


@implements("stack")
def stack(arrays: Sequence[Any], axis: int = 0, dtype: Any = None) -> TracedArray:
    return concatenate([expand_dims(array, axis) for array in arrays], axis, dtype)


@implements("hstack")
def hstack(tup: Sequence[Any]) -> TracedArray:
    parts = [atleast_1d(array) for array in tup]
    return concatenate(parts, min(parts[0].ndim - 1, 1))


@implements("vstack")
def vstack(tup: Sequence[Any]) -> TracedArray:
    return concatenate([atleast_2d(array) for array in tup])


@implements("column_stack")
def column_stack(tup: Sequence[Any]) -> TracedArray:
    return concatenate([array if ndim(array) > 1 else atleast_2d(array).T for array in tup], 1)


@implements("append")
def append(arr: Any, values: Any, axis: Any = None) -> TracedArray:
    return concatenate([arr, values], axis)


@implements("array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[TracedArray]:
    ary = as_array(ary)
    axis, cuts = axis_of(ary, axis), indices_or_sections
    if not isinstance(cuts, Iterable):
        each, extra = divmod(ary.shape[axis], operator.index(cuts))
        cuts = [at * each + min(at, extra) for at in range(1, cuts)]
    bounds = itertools.pairwise([None, *cuts, None])
    return [ary[_along(axis, slice(start, stop))] for start, stop in bounds]


@implements("split")
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[TracedArray]:
    cuts, extent = indices_or_sections, shape(ary)[axis]
    if not isinstance(cuts, Iterable):
        if extent % operator.index(cuts) != 0:
            raise error(f"an extent of {extent} does not split into {int(cuts)} equal parts")
        cuts = [at * (extent // cuts) for at in range(1, cuts + 1)]
        return array_split(ary, cuts, axis)[:-1]
    return array_split(ary, cuts, axis)


@implements("hsplit")
def hsplit(ary: Any, indices_or_sections: Any) -> list[TracedArray]:
    return split(ary, indices_or_sections, min(ndim(ary) - 1, 1))


@implements("unstack")
def unstack(x: Any, axis: int = 0) -> tuple[TracedArray, ...]:
    return tuple(moveaxis(x, axis, 0))


@implements("repeat", ".repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> TracedArray:
    a = ravel(a) if axis is None else as_array(a)
    axis = axis_of(a, axis or 0)
    if isinstance(repeats, Iterable):
        return TracedArray(repeat_by(a.value, axis, as_array(repeats).value), a.dtype)
    return TracedArray(layout.repeat_each(a.value, axis, to_scalar(repeats)), a.dtype)


@implements("tile")
def tile(A: Any, reps: Any) -> TracedArray:
    return TracedArray(layout.tile(as_array(A).value, shape_of(reps)), as_array(A).dtype)


@implements("flip")
def flip(m: Any, axis: Any = None) -> Any:
    m = as_array(m)
    axes = layout.normalise_axes(None if axis is None else axes_of(axis), m.ndim)
    return m[tuple(slice(None, None, -1 if at in axes else 1) for at in range(m.ndim))]


@implements("fliplr")
def fliplr(m: Any) -> Any:
    return flip(m, 1)


@implements("flipud")
def flipud(m: Any) -> Any:
    return flip(m, 0)


@implements("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> TracedArray:
    x = as_array(x)
    value = x.value
    for at, length in zip(
        axes_of(range(x.ndim) if axis is None else axis), axes_of(window_shape), strict=True
    ):
        value = windows.frames(value, axis_of(x, at), length, 1)
    return TracedArray(value, x.dtype)


@implements("roll")
def roll(a: Any, shift: Any, axis: Any = None) -> TracedArray:
    a = as_array(a)
    if axis is None:
        return reshape(roll(ravel(a), shift, 0), a.shape)
    value, shifts, axes = a.value, shape_of(shift), axes_of(axis)
    for at in range(max(len(shifts), len(axes))):
        value = layout.roll(value, axis_of(a, axes[at % len(axes)]), shifts[at % len(shifts)])
    return TracedArray(value, a.dtype)


@implements("pad")
def pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Any:
    array = as_array(array)
    widths, fills = (
        np.broadcast_to(np.array(pairs, object), (array.ndim, 2))
        for pairs in (pad_width, constant_values)
    )
    value = array.value
    for axis, (before, after) in enumerate(map(shape_of, widths)):
        if mode == "constant":
            value = layout.pad(value, axis, before, 0, value_of(fills[axis, 0], array.dtype))
            value = layout.pad(value, axis, 0, after, value_of(fills[axis, 1], array.dtype))
        else:
            value = indexing.pad_from_edges(value, axis, before, after, mode)
    return TracedArray(value, array.dtype)


@implements("take", ".take")
def take(a: Any, indices: Any, axis: Any = None) -> TracedArray:
    a = ravel(a) if axis is None else as_array(a)
    return TracedArray(a[_along(axis_of(a, axis or 0), indices)].value, a.dtype)


@implements("take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> TracedArray:
    arr = ravel(arr) if axis is None else as_array(arr)
    axis = axis_of(arr, axis or 0)
    value, index = lookup.aligned(arr.value, axis, as_array(indices).value)
    return TracedArray(lookup.take_along(value, axis, index), arr.dtype)


@implements("put_along_axis")
def put_along_axis(arr: TracedArray, indices: Any, values: Any, axis: int) -> None:
    axis = axis_of(arr, axis)
    value, index = lookup.aligned(arr.value, axis, as_array(indices).value)
    arr.handle.assign(lookup.put_along(value, axis, index, value_of(values, arr.dtype)))


@implements("._add_at")
def add_at(a: TracedArray, indices: Any, b: Any) -> None:
    if a.value.dtype.is_float and a.itemsize == 2 and as_array(b).dtype != a.dtype:
        wide = a.astype(np.float32)  # NumPy rounds each sum, not the term
        add_at(wide, indices, b)
        a.assign(wide)
    else:
        a.handle.write(index_items(indices), value_of(b, a.dtype), accumulate=True)
