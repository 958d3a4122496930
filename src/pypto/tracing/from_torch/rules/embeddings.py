"""Bags of embeddings, and tables whose rows are kept short."""

from __future__ import annotations

import inspect
from typing import Any

from pypto.graph import ops
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Value
from pypto.tracing.computation import TensorType
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.tensors import checks, layout, lookup, ordering, reductions
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.trace import current_trace, unsupported

_MEAN, _MAX = 1, 2


@rule("embedding_renorm")
def renormalise(x: Value, indices: Value, max_norm: Any, norm_type: Any) -> Value:
    places = lookup.checked(lookup.wrapped(layout.reshape(indices, [-1]), x.shape[0]), x.shape[0])
    rows, most = cast(lookup.take(x, 0, places), F32), number(max_norm, F32)
    norms = reductions.norm(rows, float(norm_type), [1], True)
    rows = ops.where(ops.gt(norms, most), rows * (most / (norms + 1e-7)), rows)
    return lookup.put(x, 0, places, cast(rows, x.dtype))


@rule("_embedding_bag_forward_only")
def bags(
    weight: Value,
    indices: Value,
    offsets: Value,
    mode: int,
    per_sample_weights: Value | None,
    include_last_offset: bool,
    padding_idx: int,
) -> list[Value]:
    indices, starts = lookup.checked(indices, weight.shape[0]), lookup.narrowed(offsets)
    (length,), count = indices.shape, starts.shape[0] - include_last_offset
    checks.require(ops.is_within(starts, 0, length + 1), "an offset lies outside the indices")
    checks.require(ops.eq(layout.narrow(starts, 0, 0, 1), 0), "the first offset must be 0")
    # One more bag takes the padding, and what lies past a last offset.
    owners = ordering.count_below(starts, ops.iota(length), inclusive=True) - 1
    owners = ops.where(ops.eq(indices, padding_idx), ops.full((), count, I32), owners)
    rows, reduction = (
        cast(lookup.take(weight, 0, indices), F32),
        ops.amax if mode == _MAX else ops.sum,
    )
    if per_sample_weights:
        rows = rows * layout.unsqueeze(cast(per_sample_weights, F32), 1)
    blank = ops.full((count + 1, weight.shape[1]), reduction.identity(F32), F32)
    if mode == _MAX:
        places = layout.broadcast_to(layout.unsqueeze(owners, 1), rows.shape)
        totals = lookup.put_along(blank, 0, places, rows, ops.maximum)
    else:
        totals = lookup.put(blank, 0, owners, rows, ops.add)
    sizes = lookup.put(ops.full((count + 1, 1), 0, F32), 0, owners, ops.full((), 1, F32), ops.add)
    totals = totals / ops.maximum(sizes, 1) if mode == _MEAN else totals
    totals = ops.where(ops.gt(sizes, 0), totals, 0) if mode == _MAX else totals
    return [layout.narrow(totals, 0, 0, count), *[ops.full((), 0, offsets.dtype)] * 3]


@rule("_embedding_bag")
def bags_for_autograd(arguments: Arguments) -> list[Value]:
    """Its other results are for its gradient alone."""
    names = inspect.signature(bags).parameters
    trace, result = current_trace(), bags(*(arguments[name] for name in names))[0]
    unknown = trace.load("bags", TensorType((), arguments["offsets"].dtype))
    trace.refuse_if_used(unknown, unsupported("the gradient of embedding_bag"))
    return [result, *[unknown] * 3]
