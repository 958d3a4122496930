"""Which of our handles each of torch's tensors stands for."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch

from pypto.graph.dtypes import ALL, Array, DataType
from pypto.graph.ir import Value
from pypto.tracing.conversion import BFLOAT16, to_numpy
from pypto.tracing.from_torch.numbers import Numbers
from pypto.tracing.number_types import chip_dtype, fitted
from pypto.tracing.tensors import creation
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import current_trace, error, unsupported

_NUMPY_TYPES = {torch.float64: np.dtype(np.float64), torch.bfloat16: BFLOAT16} | {
    getattr(torch, dtype.value): dtype.numpy for dtype in ALL
}


def dtype_of(dtype: Any) -> DataType:
    if dtype not in _NUMPY_TYPES:
        raise error(f"the chip has no {dtype}; use one of {', '.join(d.value for d in ALL)}")
    return chip_dtype(_NUMPY_TYPES[dtype])


def elements_of(tensor: Any) -> Array:
    """Of a real tensor, such as a constant at the top of the golden's file."""
    with no_dispatch(), torch._C.DisableTorchFunction():
        array: Array = to_numpy(tensor)
    return array


class Tensors:
    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._handles: dict[int, tuple[Any, Handle]] = {}
        self.is_recording = True
        """Off while we make or shape a fake tensor ourselves."""

    def bind(self, tensor: Any, handle: Handle) -> Any:
        self._handles[tensor._cdata] = tensor, handle  # keeps the address in use
        if tensor.dtype == torch.float64:
            current_trace().settle(True)
        return tensor

    def handle(self, tensor: Any) -> Handle:
        if tensor._cdata not in self._handles:
            if isinstance(tensor, FakeTensor):
                raise unsupported("making a tensor in this way")
            value = creation.table(fitted(elements_of(tensor)), dtype_of(tensor.dtype))
            self.bind(tensor, Handle(value))
        return self._handles[tensor._cdata][1]

    def value(self, tensor: Any) -> Value:
        value = self.handle(tensor).value
        current_trace().settle(tensor.dtype == torch.float64)
        return value

    def unrecorded(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        """Asks torch for types and strides. What its checks assume of sizes is beside the point."""
        before, self.is_recording = self.is_recording, False
        try:
            with self._numbers.shape_env.suppress_guards(), torch._C.DisableTorchFunction():
                return function(*args, **kwargs)
        finally:
            self.is_recording = before

    def sizes(self, value: Value) -> list[Any]:
        with torch._C.DisableTorchFunction():
            return [self._numbers.extent(extent) for extent in value.shape]

    def wrap(self, handle: Handle, dtype: Any = None) -> Any:
        """A new fake tensor for `handle`."""
        dtype = dtype or getattr(torch, handle.value.dtype.value)
        shape = self.sizes(handle.value)
        return self.bind(self.unrecorded(torch.empty, shape, dtype=dtype), handle)
