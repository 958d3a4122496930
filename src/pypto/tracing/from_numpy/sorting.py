"""NumPy's functions that sort and search."""

from __future__ import annotations

from typing import Any

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import I32
from pypto.tracing.from_numpy.array import TracedArray, as_array, dtype_from, value_of
from pypto.tracing.from_numpy.registry import implements
from pypto.tracing.from_numpy.shaping import axis_of, ravel
from pypto.tracing.tensors import ordering

_INDEX = np.dtype(np.intp)


def _along(a: Any, axis: Any) -> tuple[TracedArray, int]:
    array = ravel(a) if axis is None else as_array(a)
    return array, axis_of(array, axis or 0)


@implements("sort")
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> TracedArray:
    a, axis = _along(a, axis)
    return TracedArray(ops.sort(a.value, axis)[0], a.dtype)


@implements(".sort")
def sort_in_place(a: TracedArray, axis: Any = -1, kind: Any = None) -> None:
    a.assign(sort(a, axis))


@implements("argsort", ".argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> TracedArray:
    a, axis = _along(a, axis)
    return TracedArray(ops.argsort(a.value, axis), _INDEX)


@implements("partition")
def partition(a: Any, kth: Any, axis: Any = -1) -> TracedArray:
    return sort(a, axis)


@implements("argpartition", ".argpartition")
def argpartition(a: Any, kth: Any, axis: Any = -1) -> TracedArray:
    return argsort(a, axis)


@implements("median")
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    array, at = _along(a, axis)
    extent = array.value.shape[at]
    ranks = scalars.divide(extent - 1, 2), scalars.divide(extent, 2), extent - 1
    low, high, last = (
        TracedArray(ordering.ranked(array.value, at, k)[0], array.dtype) for k in ranks
    )
    # Added to itself, one middle element could overflow.
    is_odd = TracedArray(ops.eq(ops.full((), ranks[1] - ranks[0], I32), 0), np.dtype(bool))
    middle = np.where(np.isnan(last), last, np.where(is_odd, low, np.stack([low, high]).mean(0)))
    shape = np.shape(as_array(a).max(axis, keepdims=keepdims))
    return middle.reshape(shape).astype(dtype_from(np.median, a))


@implements("searchsorted", ".searchsorted")
def searchsorted(a: Any, v: Any, side: str = "left") -> TracedArray:
    dtype = dtype_from(np.maximum, a, v)
    counts = ordering.count_below(value_of(a, dtype), value_of(v, dtype), side == "right")
    return TracedArray(counts, _INDEX)


@implements("isin")
def isin(element: Any, test_elements: Any) -> TracedArray:
    dtype = dtype_from(np.maximum, element, test_elements)
    found = ordering.is_among(value_of(element, dtype), value_of(test_elements, dtype))
    return TracedArray(found, np.dtype(bool))


def running(scan: ops.Scan, a: Any, axis: Any) -> TracedArray:
    a, axis = _along(a, axis)
    return TracedArray(ordering.running_extreme(a.value, axis, scan)[0], a.dtype)
