"""One launch on a device: the arguments go up, the kernel runs, the outputs come back."""

from __future__ import annotations

import ctypes
import numbers
import struct
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pypto.chips import Chip
from pypto.error import FeError, MachineError
from pypto.runtime.arguments import KernelParameter
from pypto.runtime.device.acl import load_acl
from pypto.runtime.device.arrays import DeviceArray, on_device
from pypto.runtime.device.chip import selected, torch_npu
from pypto.runtime.device.memory import Allocations, HostSpan
from pypto.runtime.device.stream import run_on_stream
from pypto.runtime.device.target import Npu

_POINTER = struct.Struct("P")


def addresses(names: Sequence[str]) -> tuple[KernelParameter, ...]:
    """Parameters that are all `GM_ADDR`."""
    return tuple(KernelParameter(name, True, "uint8", _POINTER.size) for name in names)


def load_function(library: Path, name: str, *parameter_types: Any) -> Callable[..., None]:
    """From a library that bisheng built."""
    load_acl()  # the library registers its device code as it loads
    try:
        function = ctypes.CDLL(str(library))[name]
    except OSError as error:
        raise MachineError(f"cannot load what bisheng built: {error}") from None
    function.argtypes, function.restype = parameter_types, None
    return function


@dataclass(frozen=True)
class Launcher:
    enqueue: Callable[[int, int, Sequence[bytes]], None]
    """Takes the block count, the stream and the bytes of each argument."""
    parameters: Sequence[KernelParameter]
    chip: Chip

    def launch(
        self, npu: Npu, blocks: int, arguments: Sequence[Any], read_only: Collection[int]
    ) -> None:
        """Returns when the kernel has ended. If it fails, no host array has changed."""
        if not isinstance(blocks, numbers.Integral) or not 1 <= blocks <= 65535:
            raise FeError(f"a launch takes 1 to 65535 blocks, not {blocks!r}")
        if len(arguments) != len(self.parameters):
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise FeError(f"the kernel takes ({names}), not {len(arguments)} arguments")
        pairs = enumerate(zip(self.parameters, arguments, strict=True))
        places = [_place(parameter, value, at in read_only) for at, (parameter, value) in pairs]
        npu = _beside(npu, [place for place in places if isinstance(place, DeviceArray)])
        with selected(npu.device_id) as (acl, device), Allocations(acl) as scope:
            device.check(self.chip)
            copies = scope.upload([place for place in places if isinstance(place, HostSpan)])

            def packed(place: bytes | int | HostSpan | DeviceArray) -> bytes:
                if isinstance(place, int):
                    return _POINTER.pack(scope.allocate(place))
                if isinstance(place, HostSpan):
                    return _POINTER.pack(copies[place])
                return place if isinstance(place, bytes) else _POINTER.pack(place.ctypes.data)

            values = [*map(packed, places)]
            run_on_stream(scope, npu, lambda stream: self.enqueue(blocks, stream, values))
            scope.download(copies)


def _place(
    parameter: KernelParameter, value: Any, is_read_only: bool
) -> bytes | int | HostSpan | DeviceArray:
    """The bytes to pass, the size of a workspace to make, or the memory to point at."""
    if not parameter.is_pointer:
        return parameter.scalar(value)
    if value is None:
        return _POINTER.pack(0)
    if array := on_device(value, parameter.name):
        if parameter.dtype not in (None, "uint8", array.dtype.name):
            raise FeError(f"{parameter.name} points at {parameter.dtype}, not {array.dtype.name}")
        return array
    address, size, is_writable = parameter.memory(value)
    return (
        int(size) if address is None else HostSpan(address, size, is_writable and not is_read_only)
    )


def _beside(npu: Npu, arrays: Sequence[DeviceArray]) -> Npu:
    """The device of torch_npu's tensors, and the stream on which their values arrive."""
    if not arrays:
        return npu
    owners = {array.tensor.device.index for array in arrays} | {npu.device_id}
    device_id, *others = sorted(owner for owner in owners if owner is not None)
    if others:
        raise FeError(f"one launch cannot use both device {device_id} and device {others[0]}")
    current = torch_npu().current_stream(device_id).npu_stream
    return replace(npu, device_id=device_id, stream=current if npu.stream is None else npu.stream)
