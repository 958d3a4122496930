"""The gradients that autograd gives as ops of the CPU's own, as formulas."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import torch
from torch._prims_common import suggest_memory_format

from pypto.torch_backend.operators import aten


def _attention_backward(
    gradient: Any,
    query: Any,
    key: Any,
    value: Any,
    result: Any,
    _log_sum_exp: Any,
    _dropout: float,
    is_causal: bool,
    *,
    attn_mask: Any = None,
    scale: float | None = None,
) -> tuple[Any, ...]:
    """It works the scores out again, so the forward graph keeps none. Its op has no dropout."""
    operands, group = (query, key, value), query.shape[1] // key.shape[1]
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    gradient, query, key, value, result = (x.float() for x in (gradient, *operands, result))
    if group != 1:
        key, value = (x.repeat_interleave(group, 1) for x in (key, value))
    scores = query @ key.mT * scale
    if is_causal:
        rows, columns = (torch.arange(n, device=scores.device) for n in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    weights = aten._safe_softmax(scores if attn_mask is None else scores + attn_mask, -1)
    of_scores = weights * (gradient @ value.mT - (gradient * result).sum(-1, keepdim=True)) * scale
    of_key, of_value = of_scores.mT @ query, weights.mT @ gradient
    if group != 1:
        of_key, of_value = (x.unflatten(1, (-1, group)).sum(2) for x in (of_key, of_value))
    # Torch's own results have the heads inside the positions, and its later views rely on that.
    return tuple(
        x.to(like.dtype).transpose(1, 2).contiguous().transpose(1, 2)
        for x, like in zip((of_scores @ key, of_key, of_value), operands, strict=True)
    )


def _max_pool_backward(rank: int, gradient: Any, x: Any, *others: Any) -> Any:
    """Torch's own op checks no index, so a design's gates could not try a bad one on it."""
    terms, indices = gradient.float().flatten(-rank), others[-1].flatten(-rank)
    blank = terms.new_zeros((*x.shape[:-rank], math.prod(x.shape[-rank:])))
    total = blank.scatter_add(-1, indices, terms).view(x.shape).to(x.dtype)
    return total.contiguous(memory_format=suggest_memory_format(x))


GRADIENTS = {
    aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
    aten.max_pool2d_with_indices_backward.default: partial(_max_pool_backward, 2),
    aten.max_pool3d_with_indices_backward.default: partial(_max_pool_backward, 3),
}
