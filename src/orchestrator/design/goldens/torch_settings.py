"""How torch is set up for a native run of a golden."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

_NARROWING = (torch.Tensor.float, torch.Tensor.half, torch.Tensor.bfloat16)
_PRODUCTS = (
    *("matmul", "__matmul__", "mm", "bmm", "einsum", "linear"),
    *("conv1d", "conv2d", "conv3d", "convolution_backward"),
)
_SMALLEST_WIDENED = 1 << 16


def _is_rounding_noise(dtype: Any) -> bool:
    """A cast to a low-bit float quantises, as one to an integer does, and is part of the math."""
    return bool(dtype.is_floating_point and dtype.itemsize > 1)


def _widen(argument: Any) -> Any:
    if isinstance(argument, torch.dtype) and _is_rounding_noise(argument):
        return torch.float64
    if isinstance(argument, torch.Tensor) and _is_rounding_noise(argument.dtype):
        return argument.double()
    return argument


class _Widening(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if function in _NARROWING:
            return args[0].double()
        if function is not torch.Tensor.view:
            args, kwargs = tree_map(_widen, (args, kwargs))
        return function(*args, **(kwargs or {}))


def _stable_sort(input: Any, dim: int = -1, descending: bool = False, **options: Any) -> Any:
    return torch.sort(input, dim=dim, descending=descending, **options | {"stable": True})


def _stable_topk(
    input: Any, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> Any:
    ordered = _stable_sort(input, dim, largest)
    return torch.return_types.topk([x.narrow(dim, 0, k) if x.ndim else x for x in ordered])


def _checked_unpooling(rank: int, grad_output: Any, image: Any, *args: Any, **kwargs: Any) -> Any:
    """Torch would write outside its result."""
    indices = kwargs["indices"] if "indices" in kwargs else args[-1]
    if ((indices < -1) | (indices >= image.shape[-rank:].numel())).any():
        raise IndexError("an index of max pooling is out of range")
    backward = getattr(torch.ops.aten, f"max_pool{rank}d_with_indices_backward")
    return backward(grad_output, image, *args, **kwargs)


_STABLE: dict[str, Callable[..., Any]] = {
    "sort": _stable_sort,
    "argsort": lambda *args, **kwargs: _stable_sort(*args, **kwargs).indices,
    "topk": _stable_topk,
    **{f"max_pool{n}d_with_indices_backward": partial(_checked_unpooling, n) for n in (2, 3)},
}


class QuickProducts(TorchFunctionMode):  # type: ignore[misc]
    """Torch adds 16-bit products up in float32, but on most CPUs fifty times slower than BLAS."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (
            function.__name__ not in _PRODUCTS
            or "out" in kwargs
            or torch.is_autocast_enabled("cpu")
        ):
            return function(*args, **kwargs)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
        is_half = {x.dtype for x in tensors} in ({torch.float16}, {torch.bfloat16})
        is_pair = len(tensors) == 2 or function.__name__ != "einsum"
        if not (is_half and is_pair) or max(x.numel() for x in tensors) < _SMALLEST_WIDENED:
            return function(*args, **kwargs)
        args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.float, (args, kwargs))
        return tree_map_only(
            torch.Tensor, lambda x: x.to(tensors[0].dtype), function(*args, **kwargs)
        )


class _StableOrder(QuickProducts):
    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if stable := _STABLE.get(function.__name__):
            return stable(*args, **(kwargs or {}))
        return super().__torch_function__(function, _, args, kwargs)


@contextmanager
def deterministic() -> Iterator[None]:
    """Where torch leaves an order open, takes the kernel's: ties and writes go by position."""
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("warn")
    try:
        with _StableOrder():
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


@contextmanager
def in_float64() -> Iterator[None]:
    """Whatever float types the golden asks for."""
    default = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)
    try:
        with _Widening():
            yield
    finally:
        torch.set_default_dtype(default)
