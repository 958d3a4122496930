"""Which of our handles each of torch's tensors stands for."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._mode_utils import no_dispatch

from pypto.graph.dtypes import E4M3, F32, STORED, Array, DataType
from pypto.graph.ir import Value
from pypto.tracing.conversion import to_numpy, torch_dtype
from pypto.tracing.from_torch.numbers import Numbers
from pypto.tracing.number_types import fitted
from pypto.tracing.tensors import creation
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import current_trace, error, unsupported

_DTYPES = {torch.float64: F32} | {
    getattr(torch, dtype.value): dtype
    for dtype in STORED
    if dtype.bits >= 8 and hasattr(torch, dtype.value)
}


def dtype_of(dtype: Any) -> DataType:
    if dtype not in _DTYPES:
        names = dict.fromkeys(known.value for known in _DTYPES.values())
        raise error(f"the chip has no {dtype}; use one of {', '.join(names)}")
    return _DTYPES[dtype]


def saturating_types() -> set[DataType]:
    """Whether 1000 gives 448 or NaN in float8_e4m3fn depends on torch's version."""
    return {E4M3} if torch.tensor(1000.0).to(torch.float8_e4m3fn).float().isfinite() else set()


def elements_of(tensor: Any) -> Array:
    """Of a real tensor, such as a constant at the top of the golden's file."""
    with no_dispatch(), torch._C.DisableTorchFunction():
        array: Array = to_numpy(tensor)
    return array


class Parts(NamedTuple):
    """The tensors that a complex one stands for."""

    real: Any
    imag: Any


class Tensors:
    def __init__(self, numbers: Numbers) -> None:
        self._numbers = numbers
        self._handles: dict[int, tuple[Any, Handle]] = {}
        self._parts: dict[int, tuple[Any, Parts]] = {}
        self.is_recording = True
        """Off while we make or shape a fake tensor ourselves."""

    def bind(self, tensor: Any, handle: Handle) -> Any:
        self._handles[tensor._cdata] = tensor, handle  # keeps the address in use
        if tensor.dtype == torch.float64:
            current_trace().settle(True)
        return tensor

    def handle(self, tensor: Any) -> Handle:
        if tensor._cdata not in self._handles:
            if tensor.dtype.is_complex:
                raise error(
                    "a complex tensor cannot be used in this way; take `.real` and `.imag`, or "
                    "`torch.view_as_real`"
                )
            if isinstance(tensor, FakeTensor):
                raise unsupported("making a tensor in this way")
            value = creation.table(fitted(elements_of(tensor)), dtype_of(tensor.dtype))
            self.bind(tensor, Handle(value))
        return self._handles[tensor._cdata][1]

    def value(self, tensor: Any) -> Value:
        value = self.handle(tensor).value
        current_trace().settle(tensor.dtype == torch.float64)
        return value

    def complex_of(self, parts: Parts, like: Any) -> Any:
        """Laid out as `like`, but never a lazy conjugate: that is in the parts already."""
        tensor = self.unrecorded(
            lambda: torch.empty_strided(like.shape, like.stride(), dtype=like.dtype)
        )
        self._parts[tensor._cdata] = tensor, parts
        return tensor

    def parts(self, tensor: Any) -> Parts:
        if tensor._cdata not in self._parts:
            if isinstance(tensor, FakeTensor):
                raise unsupported("making a complex tensor in this way")
            with no_dispatch(), torch._C.DisableTorchFunction():
                constants = tensor.resolve_conj().real, tensor.resolve_conj().imag
            parts = Parts(*(self.wrap(self.handle(x), x.dtype) for x in constants))
            self._parts[tensor._cdata] = tensor, parts
        return self._parts[tensor._cdata][1]

    def real_part(self, tensor: Any) -> Any:
        """It has the shape and the memory of the tensor."""
        return self.parts(tensor).real if tensor.dtype.is_complex else tensor

    def in_scope(self) -> list[Any]:
        """All but those of trips that have ended."""
        pairs = self._handles.values()
        return [x for x, handle in pairs if not any(trip.is_over for trip in handle.made_in)]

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
        dtype = dtype or torch_dtype(handle.value.dtype)
        shape = self.sizes(handle.value)
        return self.bind(self.unrecorded(torch.empty, shape, dtype=dtype), handle)
