"""The ops that autograd calls, and that torch has no decomposition for."""

from __future__ import annotations

from typing import Any

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import Arguments, rule
from pypto.tracing.from_torch.rules.shaping import pad, shape_from
from pypto.tracing.gradients.sweep import pulled_back
from pypto.tracing.tensors import layout, lookup, reductions
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import cast


@rule("hardshrink_backward", "softshrink_backward")
def shrinking(arguments: Arguments, lambd: Any) -> Value:
    gradient, x, _ = arguments.values()
    return ops.where(ops.le(ops.abs(x), number(lambd, x.dtype)), 0, gradient)


@rule(*(f"replication_pad{rank}d_backward" for rank in (1, 2, 3)))
def replicating(arguments: Arguments, grad_output: Value, padding: Any) -> Value:
    return pulled_back(lambda x: pad(x, padding, None, "replicate"), arguments["self"], grad_output)


@rule("masked_scatter_backward")
def of_scattered(gradient: Value, mask: Value, sizes: Any) -> Value:
    shape = shape_from(sizes)
    count, mask = scalars.product(shape), layout.broadcast_to(mask, gradient.shape)
    gradient, mask = (layout.reshape(x, [-1]) for x in (gradient, mask))
    places = ops.where(mask, ops.cumsum(cast(mask, I32), 0) - 1, ops.full((), count, I32))
    spread = lookup.put_along(ops.full((count + 1,), 0, gradient.dtype), 0, places, gradient)
    return layout.reshape(layout.narrow(spread, 0, 0, count), shape)


@rule("_weight_norm_interface_backward")
def of_normalised_weight(
    gradient: Value, saved_v: Value, saved_g: Value, saved_norms: Value, dim: int
) -> list[Value]:
    gradient, v, g, norms = (cast(x, F32) for x in (gradient, saved_v, saved_g, saved_norms))
    others = [axis for axis in range(v.rank) if axis != dim]
    along = reductions.reduce(ops.sum, gradient * v, others, True) / norms
    return [g / norms * (gradient - v * (along / norms)), along]
