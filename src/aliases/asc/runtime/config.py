from pypto.asctile.options import KernelType
from pypto.asctile.target import Backend, CompilationArch, Platform, platform_to_arch, set_platform

__all__ = [
    "Backend",
    "CompilationArch",
    "KernelType",
    "Platform",
    "platform_to_arch",
    "set_platform",
]
