"""The name under which msKL's quick start imports `mskl`."""

from mskl import get_kernel_from_binary, tiling_func

__all__ = ["get_kernel_from_binary", "tiling_func"]
