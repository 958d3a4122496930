"""Layers whose decompositions would merge dynamic axes, fix `eps` or print badly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32, I32
from pypto.graph.ir import Value
from pypto.tracing.from_torch.rules.registry import rule
from pypto.tracing.symbols import extreme, is_constant, size
from pypto.tracing.tensors import checks, contraction, creation, layout, lookup, reductions
from pypto.tracing.tensors.creation import number
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.trace import current_trace

_NO_REDUCTION, _MEAN = 0, 1


@rule("silu")
def silu(x: Value) -> Value:
    x = cast(x, F32)
    return x * ops.sigmoid(x)


@rule("gelu")
def gelu(x: Value, approximate: str) -> Value:
    x = cast(x, F32)
    if approximate == "tanh":
        return x * 0.5 * (ops.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * 0.5 * (ops.erf(x * math.sqrt(0.5)) + 1)


@rule("dropout", applies=lambda given: not given["train"] or given["p"] == 0)
def dropout(x: Value) -> Value:
    return x


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    x = x * cast(weight, F32) if weight else x
    return x + cast(bias, F32) if bias else x


def _statistics(x: Value, axes: Sequence[int], eps: Any) -> list[Value]:
    """The mean and the reciprocal of the deviation."""
    x = cast(x, F32)
    mean = reductions.mean(x, axes, True)
    return [mean, ops.rsqrt(reductions.variance(x, axes, True, None) + number(eps, F32))]


@rule("layer_norm", "native_layer_norm")
def layer_norm(x: Value, normalized_shape: Any, weight: Any, bias: Any, eps: Any) -> list[Value]:
    mean, scale = _statistics(x := cast(x, F32), range(-len(normalized_shape), 0), eps)
    return [_affine((x - mean) * scale, weight, bias), mean, scale]


@rule("rms_norm")
def rms_norm(x: Value, normalized_shape: Any, weight: Value | None, eps: Any) -> Value:
    x = cast(x, F32)
    eps = torch.finfo(torch.float32).eps if eps is None else eps
    square = reductions.mean(x * x, range(-len(normalized_shape), 0), True)
    return _affine(x * ops.rsqrt(square + number(eps, F32)), weight, None)


def _per_channel(x: Value, *vectors: Value | None) -> list[Any]:
    return [vector and layout.along(cast(vector, F32), 1, x.rank) for vector in vectors]


def _by_channel(
    x: Value, mean: Value, scale: Value, weight: Value | None, bias: Value | None
) -> Value:
    """Torch takes `x * scale + (bias - mean * scale)`: less exact, but it decides infinities."""
    scale, bias = scale * weight if weight else scale, bias or ops.full((), 0, F32)
    is_finite = ops.lt(ops.abs(scale), math.inf)
    mean, bias = ops.where(is_finite, mean, 0), ops.where(is_finite, bias, bias - mean * scale)
    return (cast(x, F32) - mean) * scale + bias


def _by_groups(x: Value, count: int, weight: Any, bias: Any, eps: Any) -> list[Value]:
    groups = layout.reshape(
        x, layout.replaced(x.shape, 1, count, scalars.divide(x.shape[1], count))
    )
    mean, scale = _statistics(groups, range(2, groups.rank), eps)
    statistics = [layout.reshape(value, groups.shape[:2]) for value in (mean, scale)]
    channels = (*groups.shape[1:3], *[1] * (x.rank - 2))
    weight, bias = (v and layout.reshape(cast(v, F32), channels) for v in (weight, bias))
    return [layout.reshape(_by_channel(groups, mean, scale, weight, bias), x.shape), *statistics]


@rule("group_norm")
def group_norm(x: Value, num_groups: int, weight: Any, bias: Any, eps: Any) -> Value:
    return _by_groups(x, num_groups, weight, bias, eps)[0]


@rule("native_group_norm")
def native_group_norm(x: Value, group: int, weight: Any, bias: Any, eps: Any) -> list[Value]:
    return _by_groups(x, group, weight, bias, eps)


@rule("instance_norm", applies=lambda given: given["use_input_stats"] and not given["running_mean"])
def instance_norm(x: Value, weight: Any, bias: Any, eps: Any) -> Value:
    mean, scale = _statistics(x, range(2, x.rank), eps)
    return _by_channel(x, mean, scale, *_per_channel(x, weight, bias))


@rule("batch_norm", applies=lambda given: not (given["training"] and given["running_mean"]))
def batch_norm(
    x: Value, weight: Any, bias: Any, running_mean: Any, running_var: Any, training: bool, eps: Any
) -> Value:
    if training:
        mean, scale = _statistics(x, [0, *range(2, x.rank)], eps)
    else:
        mean, variance = _per_channel(x, running_mean, running_var)
        scale = ops.rsqrt(variance + number(eps, F32))
    return _by_channel(x, mean, scale, *_per_channel(x, weight, bias))


@rule("scaled_dot_product_attention", applies=lambda given: given["dropout_p"] == 0)
def attention(
    query: Value, key: Value, value: Value, attn_mask: Any, is_causal: bool, scale: Any
) -> Value:
    if query.rank > 2 and key.shape[-3] not in (1, query.shape[-3]):
        group = scalars.divide(query.shape[-3], key.shape[-3])
        key, value = (layout.repeat_each(x, x.rank - 3, group) for x in (key, value))
    keys = layout.permute(key, layout.swapped(key.rank, -1, -2))
    scale = extreme(max, size(query.shape[-1]), 1) ** -0.5 if scale is None else scale
    scores = contraction.matmul(query, keys, wide=True) * number(scale, F32)
    if is_causal:
        visible = creation.diagonal_mask(query.shape[-2], key.shape[-2], 0, ops.le)
        # Torch's fused kernel, for four axes, hides even a NaN. Its other masks are added.
        is_fused = query.rank == 4 and value.shape[-1] == query.shape[-1]
        scores = ops.where(visible, scores, -math.inf) if is_fused else _masked(scores, visible)
    if attn_mask is not None:
        scores = _masked(scores, attn_mask)
    result = contraction.matmul(reductions.safe_softmax(scores, -1), cast(value, F32))
    if (has_no_keys := scalars.equal(key.shape[-2], 0)) == 0:
        return result
    # Torch then gives 0 times the sum of all queries, which may be NaN.
    nothing = reductions.reduce(ops.sum, cast(layout.reshape(query, [-1]), F32), None, False) * 0
    return ops.at_size(has_no_keys, layout.broadcast_to(nothing, result.shape), result)


def _masked(scores: Value, mask: Value) -> Value:
    if mask.dtype is not BOOL:
        return scores + cast(mask, F32)
    return ops.where(mask, scores, scores - math.inf)


@rule("binary_cross_entropy")
def binary_cross_entropy(x: Value, target: Value, weight: Any, reduction: int) -> Value:
    x, target = cast(x, F32), cast(target, F32)
    for name, tensor in (("input", x), ("target", target)):
        is_inside = ops.logical_and(ops.ge(tensor, 0), ops.le(tensor, 1))
        checks.require(is_inside, f"binary_cross_entropy's {name} must lie between 0 and 1")
    hit, miss = (ops.maximum(log, -100) for log in (ops.log(x), ops.log1p(-x)))
    losses = (target - 1) * miss - target * hit
    losses = losses * cast(weight, F32) if weight else losses
    if reduction == _MEAN:
        return reductions.mean(losses, None, False)
    return _reduced_loss(losses, losses, reduction)


def _reduced_loss(losses: Value, weights: Value, reduction: int) -> Value:
    if reduction == _NO_REDUCTION:
        return losses
    total = reductions.reduce(ops.sum, losses, None, False)
    return total / reductions.reduce(ops.sum, weights, None, False) if reduction == _MEAN else total


@rule("nll_loss", "nll_loss_nd", "nll_loss2d")
def nll_loss(
    x: Value, target: Value, weight: Any, reduction: int, ignore_index: Any, smoothing: Any = 0
) -> Value:
    x, axis, target = cast(x, F32), min(x.rank - 1, 1), lookup.narrowed(target)
    for ours, theirs in zip(layout.without_axes(x.shape, [axis]), target.shape, strict=False):
        current_trace().decide(scalars.equal(ours, theirs), True)
    counts = ops.ne(target, number(ignore_index, I32))
    target = lookup.checked(ops.where(counts, target, 0), x.shape[axis])
    weights = cast(counts, F32)
    if weight:
        x = x * layout.along(cast(weight, F32), axis, x.rank)
        weights = ops.where(counts, lookup.take(cast(weight, F32), 0, target), 0)
    losses = -layout.reshape(
        lookup.take_along(x, axis, layout.unsqueeze(target, axis)), target.shape
    )
    if not is_constant(smoothing, 0):
        spread = reductions.mean(x, [axis], False) * number(smoothing, F32)
        losses = losses * number(1 - smoothing, F32) - spread
    return _reduced_loss(ops.where(counts, losses, 0), weights, reduction)


@rule("cross_entropy_loss")
def cross_entropy(
    x: Value, target: Value, weight: Any, reduction: int, ignore_index: Any, label_smoothing: Any
) -> Value:
    axis = min(x.rank - 1, 1)
    x = reductions.log_softmax(x, axis)
    if not target.dtype.is_float:
        return nll_loss(x, target, weight, reduction, ignore_index, label_smoothing)
    target = cast(target, F32)
    if not is_constant(label_smoothing, 0):
        even = number(label_smoothing / size(x.shape[axis]), F32)
        target = target * number(1 - label_smoothing, F32) + even
    x = x * layout.along(cast(weight, F32), axis, x.rank) if weight else x
    losses = -reductions.reduce(ops.sum, x * target, [axis], False)
    if reduction == _MEAN:
        return reductions.mean(losses, None, False)
    return _reduced_loss(losses, losses, reduction)
