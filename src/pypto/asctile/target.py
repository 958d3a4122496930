"""`set_platform`: the chip that tile kernels are compiled for, and where they run."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeVar

from pypto.asctile.errors import TileValueError

if TYPE_CHECKING:
    from pypto.chips import Chip
    from pypto.runtime.device import Npu

E = TypeVar("E", bound=Enum)


class Backend(Enum):
    Model = "Model"
    NPU = "NPU"


class CompilationArch(Enum):
    C220 = "c220"
    C310 = "c310"


class Platform(Enum):
    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"
    Ascend910_9579 = "Ascend910_9579"
    Ascend910_9589 = "Ascend910_9589"
    Ascend910_9599 = "Ascend910_9599"
    Ascend950PR_950z = "Ascend950PR_950z"
    Ascend950PR_9579 = "Ascend950PR_9579"
    Ascend950PR_957b = "Ascend950PR_957b"
    Ascend950PR_957c = "Ascend950PR_957c"
    Ascend950PR_957d = "Ascend950PR_957d"
    Ascend950PR_9589 = "Ascend950PR_9589"
    Ascend950PR_958b = "Ascend950PR_958b"
    Ascend950PR_9599 = "Ascend950PR_9599"


def member(kind: type[E], value: object) -> E:
    """`value`, or the member that it names."""
    for option in kind:
        if value is option or (isinstance(value, str) and value in (option.name, option.value)):
            return option
    names = ", ".join(str(option.value) for option in kind)
    raise TileValueError(f"unknown {kind.__name__.lower()} {value!r}; choose one of {names}")


def platform_to_arch(platform: Platform | str) -> CompilationArch:
    is_new = member(Platform, platform).name.startswith(("Ascend950", "Ascend910_95"))
    return CompilationArch.C310 if is_new else CompilationArch.C220


@dataclass(frozen=True)
class Target:
    backend: Backend = Backend.Model
    platform: Platform | None = None
    device_id: int | None = None

    def npu(self) -> Npu | None:
        """None for the CPU model."""
        from pypto.runtime.device import Npu, choose_npu

        wanted = Npu(self.device_id)
        return wanted if choose_npu(wanted if self.backend is Backend.NPU else None) else None

    def chip(self) -> Chip:
        from pypto.chips import all_chips
        from pypto.runtime.device import open_device

        name = _pinned or self.platform or os.environ.get("PYPTO_PLATFORM")
        if not name and self.npu():
            return all_chips()[open_device(self.device_id).platform()]
        return all_chips()[member(Platform, name or Platform.Ascend910B1).value]


_target = Target()
_pinned: Platform | None = None


def current_target() -> Target:
    return _target


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: Any = None,
    check: bool = True,
) -> None:
    """With `check`, a device that is missing, or is another chip, is refused at once."""
    global _target
    target = Target(member(Backend, backend), device_id=device_id)
    if soc_version is not None:
        target = replace(target, platform=member(Platform, soc_version))
    if check and target.npu():
        from pypto.runtime.device import open_device

        device, named = open_device(device_id), _pinned or target.platform
        if named and device.soc_name != named.value:
            raise TileValueError(f"{named.value} was asked for, but this is {device}")
    _target = target


def pin_platform(platform: Platform | str | None) -> None:
    """For commands that run a user's script: their choice outranks the script's."""
    global _pinned
    _pinned = None if platform is None else member(Platform, platform)
