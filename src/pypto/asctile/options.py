"""The options of `jit`. None is dropped in silence if the user would go on to miss it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from enum import Enum
from typing import Any

from pypto.asctile.errors import TileError, TileValueError
from pypto.frontend.options import nearest


class KernelType(Enum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7

    @property
    def has_cube(self) -> bool:
        return "AIC" in self.name

    @property
    def has_vector(self) -> bool:
        return not self.has_cube or self in (KernelType.MIX_AIC_1_1, KernelType.MIX_AIC_1_2)


# Why a value other than the default changes nothing.
_IGNORED = {
    "insert_sync": "synchronisation is always inserted; to place it by hand, use asctile.inline",
    "run_passes": "the passes always run; set PYASC_DUMP_PATH to see the graph before them",
    "run_asc2_passes": "the passes always run; set PYASC_DUMP_PATH to see the graph before them",
    "print_ir_before_all": "set PYASC_DUMP_PATH to keep each level",
    "auto_sync_log": "the flags are in the Ascend C; see kernel.get_kernel_source()",
    "strip_loc": "the Ascend C always quotes the Python lines",
    "capture_exceptions": "errors always name your line, and keep their cause",
}
_CHOICES = {"opt_level": (0, 1, 2, 3), "reuse_alloc": (0, 1, 2)}


@dataclass(frozen=True)
class Options:
    always_compile: bool = False
    debug: bool = False
    kernel_type: KernelType | None = None
    matmul_cube_only: bool = False
    opt_level: int = 3
    bisheng_options: tuple[str, ...] | None = None
    auto_sync: bool = True
    reuse_alloc: int = 0
    reuse_ub: bool = False
    reuse_ub_in_out: bool = False
    # The compiler always does what these ask for.
    static_alloc: bool | None = None
    vf_fusion: bool = False
    densify_load_store: bool = False
    verify_sync: bool = False
    ir_multithreading: bool = True
    # See `_IGNORED`.
    insert_sync: bool = True
    run_passes: bool = True
    run_asc2_passes: bool = True
    print_ir_before_all: bool = False
    auto_sync_log: str = ""
    strip_loc: bool = False
    capture_exceptions: bool = True

    def changed(self, changes: Mapping[str, Any]) -> Options:
        """None stands for the default."""
        for name in changes.keys() - NAMES:
            raise TileError(f"jit has no option {name!r}; {nearest(name, NAMES)}")
        options = replace(self, **{name: _checked(name, x) for name, x in changes.items()})
        kind = options.kernel_type
        if options.matmul_cube_only and kind and not kind.has_cube:
            raise TileValueError(f"matmul_cube_only=True contradicts kernel_type={kind.name}")
        return options

    @property
    def shares_unrolled_buffers(self) -> bool:
        return bool(self.reuse_alloc or self.reuse_ub or self.reuse_ub_in_out)

    @property
    def compiler_flags(self) -> tuple[str, ...]:
        """For bisheng."""
        sync = () if self.auto_sync else ("--cce-auto-sync=off",)
        return f"-O{self.opt_level}", *sync, *(self.bisheng_options or ())

    def idle(self, arch: int, is_on_model: bool) -> Iterator[str]:
        """A remark on each option that was given and has no effect."""
        reasons = dict(_IGNORED)
        if arch != 3510:
            reasons["vf_fusion"] = "it is for the Ascend 950"
        if is_on_model:
            reasons |= dict.fromkeys(("opt_level", "bisheng_options"), "only bisheng takes it")
        for name, reason in reasons.items():
            if getattr(self, name) != getattr(Options, name):
                yield f"{name}={getattr(self, name)!r} has no effect: {reason}"


NAMES = [field.name for field in fields(Options)]


def _checked(name: str, value: Any) -> Any:
    if value is None:
        return getattr(Options, name)
    if name == "kernel_type":
        wanted = f"a KernelType ({', '.join(KernelType.__members__)})"
        for kind in KernelType:
            if value in (kind, kind.name, kind.value):
                return kind
    elif name == "bisheng_options":
        wanted = "a list of strings"
        if isinstance(value, list | tuple) and all(isinstance(flag, str) for flag in value):
            return tuple(value) or None
    elif name == "auto_sync_log":
        return str(value)
    else:
        choices = _CHOICES.get(name, (False, True))
        wanted = " or ".join(map(str, choices))
        if value in choices:
            return choices[choices.index(value)]
    raise TileValueError(f"{name} must be {wanted}, not {value!r}")
