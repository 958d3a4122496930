"""`pypto doctor`."""

from __future__ import annotations

import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

import typer

from pypto.error import MachineError
from pypto_cli import common
from pypto_cli.common import JsonOption

_STYLES = {"ok": "green", "absent": "yellow", "missing": "bold red"}


@dataclass(frozen=True)
class Check:
    name: str
    state: Literal["ok", "absent", "missing"]
    """`absent`: only some features need it. `missing`: nothing runs without it."""
    detail: str


def doctor(as_json: JsonOption = False) -> None:
    """Check the compiler, the cache, CANN and devices. Status 3 if something needed is missing."""
    checks = [*_python(), *_model(), *_device()]
    is_ready = all(check.state != "missing" for check in checks)
    if as_json:
        status = "ok" if is_ready else "missing"
        common.emit_json({"format": 1, "status": status, "checks": [*map(asdict, checks)]})
    else:
        rows = ([c.name, (c.state, _STYLES[c.state]), c.detail] for c in checks)
        common.print_table([["what", "state", "detail"], *rows])  # type: ignore[list-item]
    raise typer.Exit(0 if is_ready else common.MISSING_ON_MACHINE)


def _python() -> Iterator[Check]:
    yield Check("python", "ok", f"{platform.python_version()}, NumPy {metadata.version('numpy')}")
    try:
        yield Check("torch", "ok", metadata.version("torch"))
    except metadata.PackageNotFoundError:
        yield Check("torch", "absent", "needed only for torch goldens; install the `torch` extra")


def _model() -> Iterator[Check]:
    from pypto.runtime import toolchain

    facts = toolchain.machine_facts()
    try:
        toolchain.compiler()
        state: Literal["ok", "missing"] = "ok" if facts.compiler_version else "missing"
        yield Check(
            "compiler",
            state,
            f"{facts.compiler}: {facts.compiler_version or 'does not run; set CXX'}",
        )
    except MachineError as error:
        yield Check("compiler", "missing", error.cause)
    nearest = next(path for path in (facts.cache_dir, *facts.cache_dir.parents) if path.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield Check("cache", "ok", f"{facts.cache_dir}, {facts.cache_bytes / 2**20:.0f} MiB")
    else:
        yield Check("cache", "missing", f"cannot write to {facts.cache_dir}; set PYPTO_CACHE_DIR")
    if facts.library_built:
        yield Check("CPU model", "ok", f"built; runs on {facts.threads} threads")
    else:
        yield Check("CPU model", "absent", "not built yet; the first kernel to run builds it")


def _device() -> Iterator[Check]:
    home, bisheng = os.environ.get("ASCEND_HOME_PATH"), shutil.which("bisheng")
    if home and Path(home).is_dir():
        yield Check("CANN", "ok", f"{home}; bisheng: {bisheng or 'not on PATH'}")
    else:
        yield Check("CANN", "absent", "ASCEND_HOME_PATH names no folder; needed only for a device")
    devices = sorted(path.name for path in Path("/dev").glob("davinci[0-9]*"))
    yield Check(
        "devices",
        "ok" if devices else "absent",
        ", ".join(devices) or "kernels run on the CPU model",
    )
