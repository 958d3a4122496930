"""Programs that span several devices are not supported. Every name here says so when called."""

from pypto.frontend.ops.unsupported import several_devices

__getattr__ = several_devices
