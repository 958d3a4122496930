"""Tensors between NumPy and torch, without importing torch for those who do not use it."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

from orchestrator.tracing.goldens.lists import ungrouped
from pypto.graph.dtypes import Array

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)


def is_torch_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_floating(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype == BFLOAT16


def to_numpy(value: Any) -> Any:
    """A copy of a torch tensor as an array. Anything else comes back as it is."""
    if not is_torch_tensor(value):
        return value
    torch, tensor = sys.modules["torch"], value.detach()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(BFLOAT16).copy()
    return tensor.numpy().copy()


def as_arrays(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """With each tensor as an array, and each list of them item by item."""
    flat = ungrouped(arguments, lambda item: isinstance(item, np.ndarray) or is_torch_tensor(item))
    return {name: to_numpy(value) for name, value in flat.items()}


def to_torch(array: Array) -> Any:
    """A tensor on the same memory."""
    import torch

    if array.dtype == BFLOAT16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)
