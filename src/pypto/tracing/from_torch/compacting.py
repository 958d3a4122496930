"""The ATen ops whose result has a length that depends on the data. Arguments come by position."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I64
from pypto.graph.ir import Value
from pypto.tracing.symbols import to_scalar
from pypto.tracing.tensors import compaction, layout, lookup, pointwise
from pypto.tracing.tensors.repeats import repeat_by
from pypto.tracing.trace import data_dependent, unsupported


def _nonzero(x: Value) -> list[Value]:
    if not x.rank:
        return [ops.full((*compaction.positions(x).shape, 0), 0, I64)]
    return [pointwise.cast(layout.stack(compaction.coordinates(x), 1), I64)]


def _masked_select(x: Value, mask: Value) -> list[Value]:
    shape = layout.broadcast_shapes(x.shape, mask.shape)
    x, mask = (
        layout.reshape(layout.broadcast_to(y, shape), [scalars.product(shape)]) for y in (x, mask)
    )
    return [lookup.take(x, 0, compaction.positions(mask))]


def owners_of_repeats(repeats: Value, output_size: Any) -> list[Value]:
    """The form of `repeat_interleave` that takes nothing but counts."""
    places = pointwise.cast(ops.iota(repeats.shape[0]), repeats.dtype)
    return [repeat_by(places, 0, repeats, None if output_size is None else to_scalar(output_size))]


def _runs(x: Value, sorts: bool, return_inverse: bool, return_counts: bool) -> list[Value]:
    runs, nothing = compaction.Runs(x, sorts), ops.full((0,), 0, I64)
    more = runs.inverse if return_inverse else nothing, runs.counts if return_counts else nothing
    return [runs.values, *(pointwise.cast(value, I64) for value in more)]


def _unique_consecutive(x: Value, inverse: bool, counts: bool, dim: int | None) -> list[Value]:
    if dim is not None and x.rank != 1:
        raise unsupported("unique_consecutive along an axis")
    return _runs(x, False, inverse, counts)


def _bincount(x: Value, weights: Value | None, minlength: Any) -> list[Value]:
    if (bins := to_scalar(minlength)) == 0:
        raise data_dependent("the shape of bincount", "Give it a `minlength` that holds all")
    if weights and weights.dtype is not F32:
        raise unsupported("bincount with weights that are not float32")
    counts = compaction.bin_counts(x, weights, bins)
    return [counts if weights else pointwise.cast(counts, I64)]


SIZED_BY_DATA: dict[str, Callable[..., list[Value]]] = {
    "nonzero": _nonzero,
    "masked_select": _masked_select,
    "_unique2": lambda x, _, inverse, counts: _runs(x, True, inverse, counts),
    "unique_consecutive": _unique_consecutive,
    "bincount": _bincount,
}
