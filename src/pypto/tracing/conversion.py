"""Tensors between NumPy and torch, without importing torch for those who do not use it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

from pypto.error import FeError
from pypto.graph.dtypes import ALL, Array
from pypto.tracing.lists import ungrouped

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def is_torch_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def to_numpy(value: Any) -> Any:
    """A copy of a torch tensor as an array. Anything else comes back as it is."""
    if not is_torch_tensor(value):
        return value
    torch, name = sys.modules["torch"], str(value.dtype).removeprefix("torch.")
    if value.layout is not torch.strided or value.is_nested or value.is_meta:
        raise FeError("a sparse, nested or meta tensor is not supported; use a dense one")
    tensor = value.detach().resolve_conj().resolve_neg()
    if name.startswith(("bfloat", "float8")) and hasattr(ml_dtypes, name):
        bits = torch.int16 if tensor.element_size() == 2 else torch.int8
        return tensor.view(bits).numpy().view(getattr(ml_dtypes, name)).copy()
    if not hasattr(np, f"{name}_" if name == "bool" else name):
        raise FeError(f"the chip has no {name}; use one of {', '.join(d.value for d in ALL)}")
    return tensor.numpy().copy()


def as_arrays(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With each tensor as an array, and each list of them item by item."""
    flat = ungrouped(arguments, lambda item: isinstance(item, np.ndarray) or is_torch_tensor(item))
    for name, value in flat.items():
        if isinstance(value, np.ndarray) and type(value) not in (np.ndarray, np.memmap):
            raise FeError(f"`{name}` is a {type(value).__name__}; an operator takes plain arrays")
    return {name: to_numpy(value) for name, value in flat.items()}


def to_torch(array: Array) -> Any:
    """A tensor on the same memory."""
    import torch

    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
