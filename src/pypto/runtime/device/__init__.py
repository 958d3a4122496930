"""Runs Ascend C on an NPU: bisheng compiles it, and ACL launches it.

This has run only against the stand-ins in the tests, never on a device.
"""

from pypto.runtime.device.acl import DeviceError
from pypto.runtime.device.arrays import DeviceArray
from pypto.runtime.device.chip import Device, open_device
from pypto.runtime.device.kernel import DeviceKernel
from pypto.runtime.device.stream import device_times
from pypto.runtime.device.target import Npu, choose_npu
from pypto.runtime.device.toolkit import find_toolkit

__all__ = [
    "Device",
    "DeviceArray",
    "DeviceError",
    "DeviceKernel",
    "Npu",
    "choose_npu",
    "device_times",
    "find_toolkit",
    "open_device",
]
