"""`pypto doctor`."""

from __future__ import annotations

import os
import platform
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata
from typing import Literal

import typer

from pypto.error import MachineError
from pypto_cli import common
from pypto_cli.common import JsonOption

_STYLES = {"ok": "green", "absent": "yellow", "missing": "bold red"}


@dataclass(frozen=True)
class Diagnosis:
    name: str
    state: Literal["ok", "absent", "missing"]
    """`absent`: only some features need it. `missing`: nothing runs without it."""
    detail: str
    setup: tuple[str, ...] = ()
    """Lines for the user's shell."""


def doctor(as_json: JsonOption = False) -> None:
    """Check the compiler, the cache, CANN and devices. Status 3 if something needed is missing."""
    checks = [*_python(), *_model(), *_toolkit(), *_devices()]
    is_ready = all(check.state != "missing" for check in checks)
    if as_json:
        status = "ok" if is_ready else "missing"
        common.emit_json({"format": 1, "status": status, "checks": [*map(asdict, checks)]})
    else:
        rows = ([c.name, (c.state, _STYLES[c.state]), c.detail] for c in checks)
        common.print_table([["what", "state", "detail"], *rows])  # type: ignore[list-item]
        if lines := [line for check in checks for line in check.setup]:
            common.say("\nTo run on a device:", *(f"\n    {line}" for line in lines))
    raise typer.Exit(0 if is_ready else common.MISSING_ON_MACHINE)


def _python() -> Iterator[Diagnosis]:
    yield Diagnosis(
        "python", "ok", f"{platform.python_version()}, NumPy {metadata.version('numpy')}"
    )
    try:
        yield Diagnosis("torch", "ok", metadata.version("torch"))
    except metadata.PackageNotFoundError:
        yield Diagnosis(
            "torch", "absent", "needed only for torch goldens; install the `torch` extra"
        )


def _model() -> Iterator[Diagnosis]:
    from pypto.runtime import toolchain

    facts = toolchain.machine_facts()
    try:
        toolchain.compiler()
        state: Literal["ok", "missing"] = "ok" if facts.compiler_version else "missing"
        yield Diagnosis(
            "compiler",
            state,
            f"{facts.compiler}: {facts.compiler_version or 'does not run; set CXX'}",
        )
    except MachineError as error:
        yield Diagnosis("compiler", "missing", error.cause)
    nearest = next(path for path in (facts.cache_dir, *facts.cache_dir.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield Diagnosis("cache", "ok", f"{facts.cache_dir}, {facts.cache_bytes / 2**20:.0f} MiB")
    else:
        yield Diagnosis(
            "cache", "missing", f"cannot write to {facts.cache_dir}; set PYPTO_CACHE_DIR"
        )
    if facts.library_built:
        yield Diagnosis("CPU model", "ok", f"built; runs on {facts.threads} threads")
    else:
        yield Diagnosis("CPU model", "absent", "not built yet; the first kernel to run builds it")


def _toolkit() -> Iterator[Diagnosis]:
    from pypto.runtime.device import find_toolkit

    toolkit = find_toolkit()
    if toolkit is None:
        named = os.environ.get("ASCEND_HOME_PATH")
        absence = f"ASCEND_HOME_PATH names {named}, which is not there" if named else "not found"
        yield Diagnosis("CANN", "absent", f"{absence}; needed only for a device")
    elif not toolkit.is_set_up:
        detail = f"{toolkit.home}, but its environment is not set up"
        yield Diagnosis("CANN", "absent", detail, tuple(toolkit.setup_lines))
    else:
        yield Diagnosis("CANN", "ok", str(toolkit.home), tuple(toolkit.setup_lines))
        for name, path in (("bisheng", toolkit.bisheng), ("ACL", toolkit.acl)):
            yield Diagnosis(name, "ok" if path else "absent", str(path or "not in this CANN"))


def _devices() -> Iterator[Diagnosis]:
    from pypto.runtime.device.smi import list_npus, pick_idle, platform_of

    try:
        npus = list_npus()
        idle = pick_idle(npus or [])
        platform = idle and platform_of(idle)
    except MachineError as error:
        yield Diagnosis("devices", "absent", error.cause)
        return
    if npus is None:
        yield Diagnosis("devices", "absent", "npu-smi is not on PATH; kernels run on the CPU model")
        return
    for npu in npus:
        yield Diagnosis(
            f"NPU {npu.id}",
            "ok" if npu.health == "OK" else "absent",
            f"{npu.name}, health {npu.health}, AI cores {npu.ai_core_percent}% busy, "
            f"{npu.memory_used_mb} of {npu.memory_mb} MB in use, processes: {npu.processes}",
        )
    if idle:
        lines = [f"export ASCEND_RT_VISIBLE_DEVICES={idle.id}"]
        lines += [f"export PYPTO_PLATFORM={platform}"] if platform else []
        lines.append("export PYPTO_RUN_MODE=npu")
        yield Diagnosis("devices", "ok", f"NPU {idle.id} is idle", tuple(lines))
    else:
        yield Diagnosis("devices", "absent", "no NPU is both healthy and idle")
