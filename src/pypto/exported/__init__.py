"""Loads what `pypto export` wrote, in this release or any earlier one."""

from pypto.exported.binary import KernelBinary, get_kernel_from_binary
from pypto.exported.tiling import TilingOutput, tiling_func
from pypto.exported.torch_op import register_torch_op

__all__ = [
    "KernelBinary",
    "TilingOutput",
    "get_kernel_from_binary",
    "register_torch_op",
    "tiling_func",
]
