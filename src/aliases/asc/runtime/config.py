from pypto.tile.options import KernelType
from pypto.tile.target import Backend, CompilationArch, Platform, platform_to_arch, set_platform

__all__ = [
    "Backend",
    "CompilationArch",
    "KernelType",
    "Platform",
    "platform_to_arch",
    "set_platform",
]
