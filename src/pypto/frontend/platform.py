"""The chip that kernels are compiled for."""

import os

from pypto.error import FeError

_USUAL_CHIP = {"DAV_2201": "Ascend910B2", "DAV_3510": "Ascend950PR_9599"}


class PlatformSetting:
    """PYPTO_PLATFORM chooses the chip. Without it, setting `npuarch` chooses its class."""

    def __init__(self) -> None:
        self._arch = "DAV_2201"

    @property
    def name(self) -> str:
        return os.environ.get("PYPTO_PLATFORM") or _USUAL_CHIP[self._arch]

    @property
    def npuarch(self) -> str:
        from pypto.chips import find_chip

        return f"DAV_{find_chip(self.name).arch}"

    @npuarch.setter
    def npuarch(self, arch: str) -> None:
        if arch not in _USUAL_CHIP:
            raise FeError(f"npuarch must be {' or '.join(_USUAL_CHIP)}, not {arch!r}")
        self._arch = arch


platform = PlatformSetting()
