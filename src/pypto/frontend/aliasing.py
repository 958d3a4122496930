"""Whether two of a caller's tensors have an element in common."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np

from pypto.graph.dtypes import Array


def shares_memory(one: Any, other: Any) -> bool:
    """For NumPy arrays and torch tensors of any layout. Anything else shares nothing."""
    first, second = _addresses(one), _addresses(other)
    return first is not None and second is not None and bool(np.shares_memory(first, second))


def _addresses(tensor: Any) -> Array | None:
    """An array on the same addresses. They may be a device's, so it must never be read."""
    if isinstance(tensor, np.ndarray):
        return tensor
    if not hasattr(tensor, "data_ptr") or not tensor.numel():
        return None
    size = tensor.element_size()
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "typestr": f"|V{size}",
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * size for stride in tensor.stride()),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))
