"""Runs Ascend C on the CPU model: values, faults and time estimates."""

from typing import Any

from pypto.runtime.arguments import Workspace
from pypto.runtime.faults import KernelFault
from pypto.runtime.kernel import Kernel, load_source, load_text
from pypto.runtime.profiling import profile

__all__ = ["Kernel", "KernelFault", "Workspace", "load_source", "load_text", "profile"]


# Upstream scripts call these. The model needs no set-up, and a launch returns when it is done.
def _device_init() -> None:
    pass


def _device_fini() -> None:
    pass


def _device_synchronize() -> None:
    pass


def _device_run_once_data_from_host(*args: Any) -> None:
    from pypto.frontend.recording import run_last_function

    run_last_function(*args)
