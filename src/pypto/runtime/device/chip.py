"""The device: selecting it, and whether a kernel's plan suits its chip."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_int64, c_uint32
from dataclasses import dataclass
from functools import cache
from typing import Any

from pypto.chips import Chip, all_chips
from pypto.error import MachineError
from pypto.runtime.device.acl import CUBE_CORES, VECTOR_CORES, Acl, DeviceError, load_acl
from pypto.runtime.device.toolkit import USE_THE_MODEL

_FAMILIES = {"Ascend910B": 2201, "Ascend910_93": 2201, "Ascend910_95": 3510, "Ascend950": 3510}


@dataclass(frozen=True)
class Device:
    id: int
    soc_name: str
    cube_cores: int
    vector_cores: int

    @property
    def arch(self) -> int | None:
        return next((n for start, n in _FAMILIES.items() if self.soc_name.startswith(start)), None)

    def suits(self, chip: Chip) -> bool:
        """A barrier among more cores than the device has would never open."""
        has_cores = chip.cube_cores <= self.cube_cores and chip.vector_cores <= self.vector_cores
        return chip.arch == self.arch and has_cores

    def platform(self) -> str:
        """The platform to plan for: its own name, else the largest chip that it can stand for."""
        options = [chip for chip in all_chips().values() if self.suits(chip)]
        if not options:
            raise MachineError(f"{self} is not supported; {USE_THE_MODEL}")
        return max(options, key=lambda chip: (chip.name == self.soc_name, chip.cube_cores)).name

    def check(self, chip: Chip) -> None:
        if not self.suits(chip):
            platform = self.platform()
            raise MachineError(
                f"the kernel was planned for {chip.name} (dav-{chip.arch}, {chip.cube_cores} cube "
                f"cores), and cannot run on {self}; set PYPTO_PLATFORM={platform}, or pass "
                f"--platform {platform}"
            )

    def __str__(self) -> str:
        cores = f"{self.cube_cores} cube and {self.vector_cores} vector cores"
        return f"device {self.id}, an {self.soc_name} with {cores}"


def torch_npu() -> Any:
    """`torch.npu` if the program has imported torch_npu, else None."""
    return getattr(sys.modules.get("torch"), "npu", None) if "torch_npu" in sys.modules else None


def open_device(device_id: int | None = None) -> Device:
    """Raises MachineError if CANN or the device is not there."""
    with selected(device_id) as (_, device):
        return device


@contextmanager
def selected(device_id: int | None) -> Iterator[tuple[Acl, Device]]:
    """Makes the device this thread's. If torch_npu is in use, its choice comes back afterwards."""
    acl, npu = load_acl(), torch_npu()
    previous = npu.current_device() if npu and npu.is_initialized() else None
    device_id = (previous or 0) if device_id is None else device_id
    _select(acl, device_id)
    try:
        yield acl, _describe(acl, device_id)
    finally:
        if previous not in (None, device_id):
            _select(acl, previous)


def _select(acl: Acl, device_id: int) -> None:
    count = c_uint32()
    try:
        acl.aclrtGetDeviceCount(count)
    except DeviceError as error:
        raise MachineError(f"no NPU answers, so {USE_THE_MODEL}: {error}") from None
    if count.value == 0:
        raise MachineError(f"CANN sees no NPU; check ASCEND_RT_VISIBLE_DEVICES, or {USE_THE_MODEL}")
    if device_id not in range(count.value):
        raise MachineError(f"there is no device {device_id}; the ids are 0 to {count.value - 1}")
    try:
        acl.aclrtSetDevice(device_id)
    except DeviceError as error:
        raise MachineError(
            f"device {device_id} cannot be used; `pypto doctor` finds an idle one: {error}"
        ) from None
    _opened(acl).add(device_id)


@cache
def _describe(acl: Acl, device_id: int) -> Device:
    cubes, vectors = c_int64(), c_int64()
    acl.aclrtGetDeviceInfo(device_id, CUBE_CORES, cubes)
    acl.aclrtGetDeviceInfo(device_id, VECTOR_CORES, vectors)
    name = acl.aclrtGetSocName() or b"unnamed chip"
    return Device(device_id, name.decode(errors="replace"), cubes.value, vectors.value)


@cache
def _opened(acl: Acl) -> set[int]:
    """The devices to release when the process ends."""
    devices: set[int] = set()

    @atexit.register
    def stop() -> None:
        if acl.is_ours and torch_npu() is None:
            with suppress(DeviceError):
                for device_id in devices:
                    acl.aclrtResetDevice(device_id)
                acl.aclFinalize()

    return devices
