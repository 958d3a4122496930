"""Ascend C, compiled by bisheng and ready to launch."""

from __future__ import annotations

import ctypes
import numbers
import struct
from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pypto.chips import Chip, find_chip
from pypto.error import FeError, MachineError
from pypto.runtime.arguments import Parameter
from pypto.runtime.device import bisheng
from pypto.runtime.device.acl import load_acl
from pypto.runtime.device.arrays import DeviceArray, on_device
from pypto.runtime.device.chip import selected, torch_npu
from pypto.runtime.device.memory import HostSpan, Scope
from pypto.runtime.device.stream import run_on_stream
from pypto.runtime.device.target import Npu
from pypto.runtime.sources import Source

_POINTER = struct.Struct("P")


def addresses(names: Sequence[str]) -> tuple[Parameter, ...]:
    """Parameters that are all `GM_ADDR`."""
    return tuple(Parameter(name, True, "uint8", _POINTER.size) for name in names)


class Launcher:
    """A function of a library that bisheng built, with the signature of `bisheng.LAUNCH`."""

    def __init__(
        self, library: Path, function: str, parameters: Sequence[Parameter], chip: Chip
    ) -> None:
        load_acl()  # the library registers its device code as it loads
        try:
            self._enqueue = getattr(ctypes.CDLL(str(library)), function)
        except OSError as error:
            raise MachineError(f"cannot load what bisheng built: {error}") from None
        self._enqueue.argtypes = ctypes.c_uint32, ctypes.c_void_p, ctypes.c_void_p
        self._enqueue.restype = None
        self.parameters, self.chip = parameters, chip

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
        with selected(npu.device_id) as (acl, device), Scope(acl) as scope:
            device.check(self.chip)
            copies = scope.upload([place for place in places if isinstance(place, HostSpan)])

            def packed(place: bytes | int | HostSpan | DeviceArray) -> bytes:
                if isinstance(place, int):
                    return _POINTER.pack(scope.allocate(place))
                if isinstance(place, HostSpan):
                    return _POINTER.pack(copies[place])
                return place if isinstance(place, bytes) else _POINTER.pack(place.ctypes.data)

            values = [ctypes.create_string_buffer(packed(place)) for place in places]
            table = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
            run_on_stream(scope, npu.stream, lambda stream: self._enqueue(blocks, stream, table))
            scope.download(copies)


def _place(
    parameter: Parameter, value: Any, is_read_only: bool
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
    return Npu(device_id, current if npu.stream is None else npu.stream)


class DeviceKernel:
    """The twin of `pypto.runtime.Kernel`. Without `parameters`, each must be a `GM_ADDR`."""

    def __init__(
        self,
        source: Source,
        entry: str | None = None,
        platform: str | None = None,
        npu: Npu | None = None,
        parameters: Sequence[Parameter] | None = None,
    ) -> None:
        self.source, self.chip, self.npu = source, find_chip(platform), npu or Npu()
        self.entry = source.entry(entry, self.chip.arch)
        self.parameters = addresses(self.entry.parameters) if parameters is None else parameters
        self.binary = bisheng.build_kernel(
            source, self.entry, self.parameters, self.chip.arch, self.npu.options
        )
        self._launcher = Launcher(self.binary, bisheng.LAUNCH, self.parameters, self.chip)

    def get_kernel_source(self) -> str:
        return self.source.text

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return partial(self._call, blocks)

    def _call(self, blocks: int, *arguments: Any) -> None:
        self.launch(blocks, arguments)

    def launch(
        self, blocks: int, arguments: Sequence[Any], read_only: Collection[int] = ()
    ) -> None:
        """Host arrays at the positions in `read_only` are not copied back."""
        self._launcher.launch(self.npu, blocks, arguments, read_only)
