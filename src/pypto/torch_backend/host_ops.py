"""The ops that the host takes apart, by their data or their strides. The parts are kernels."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch._higher_order_ops.auto_functionalize import (
    auto_functionalized_dense,
    auto_functionalized_v2_dense,
)

from pypto.torch_backend.foreach import FOREACH
from pypto.torch_backend.operators import aten


def _equal(one: Any, other: Any) -> bool:
    return bool(one.shape == other.shape and (one == other).all())


def _close(one: Any, other: Any, *tolerances: Any) -> bool:
    return bool(torch.isclose(one, other, *tolerances).all())


def _repeats(counts: Any, *, output_size: int | None = None) -> Any:
    if counts.numel() and counts.min() < 0:
        raise RuntimeError("repeats can not be negative")
    total = int(counts.sum())
    if output_size not in (None, total):
        raise RuntimeError(f"the repeats add up to {total}, and output_size is {output_size}")
    places = torch.arange(total, device=counts.device)
    return torch.searchsorted(counts.cumsum(0), places, right=True).to(counts.dtype)


def _bincount(index: Any, weights: Any = None, minlength: int = 0) -> Any:
    if not index.numel():
        return index.new_zeros(minlength, dtype=torch.int64)
    if weights is None:
        weights = torch.ones_like(index, dtype=torch.int64)
    elif weights.dtype != torch.float32:
        weights = weights.double()
    return weights.new_zeros(max(minlength, int(index.max()) + 1)).index_add(
        0, index.long(), weights
    )


def _grouped_product(
    left: Any, right: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Any:
    """`offs` ends each group along the axis that a matrix has in place of a batch."""
    like = aten._grouped_mm(*(x if x is None else x.to("meta") for x in (left, right, offs, bias)))
    result = torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=left.device)
    if offs is None:
        return torch.bmm(left, right, out=result).to(out_dtype or like.dtype)
    result.zero_()
    for group, (start, end) in enumerate(itertools.pairwise([0, *offs.tolist()])):
        if start < end and right.ndim == 3:
            torch.mm(left[start:end], right[group], out=result[start:end])
        elif start < end and left.ndim == 3:
            torch.mm(left[group], right[:, start:end], out=result[:, start:end])
        elif start < end:
            torch.mm(left[:, start:end], right[start:end], out=result[group])
    return result.to(out_dtype or like.dtype)


def _strided_copy(x: Any, *view: Any) -> Any:
    return x.as_strided(*view).clone(memory_format=torch.contiguous_format)


def _strided_scatter(x: Any, source: Any, size: Any, stride: Any, offset: Any = None) -> Any:
    """The strides address all of `x`'s storage, so all of it is copied."""
    storage = x.as_strided([x.untyped_storage().nbytes() // x.element_size()], [1], 0).clone()
    result = storage.as_strided(x.shape, x.stride(), x.storage_offset())
    result.as_strided(size, stride, offset).copy_(source)
    return result


ON_HOST: dict[Any, Callable[..., Any]] = {
    **FOREACH,
    aten.equal.default: _equal,
    aten.allclose.default: _close,
    aten.repeat_interleave.Tensor: _repeats,
    aten.bincount.default: _bincount,
    aten.as_strided_copy.default: _strided_copy,
    aten.as_strided_scatter.default: _strided_scatter,
    aten._grouped_mm.default: _grouped_product,
    torch.ops.higher_order.auto_functionalized: auto_functionalized_dense,
    torch.ops.higher_order.auto_functionalized_v2: auto_functionalized_v2_dense,
}
