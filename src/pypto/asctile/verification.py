"""Runs a kernel script on a chosen backend and chip, whichever the script itself would choose."""

from __future__ import annotations

import os
import runpy
import sys
import traceback
from contextlib import ExitStack
from unittest import mock

from pypto.asctile.errors import TileAssertionError
from pypto.asctile.profiling import Profiler, Task
from pypto.asctile.static_check import Script
from pypto.asctile.target import Backend, Platform, Target, member, pin_platform
from pypto.chips import DEFAULT_PLATFORM
from pypto.error import FeError, MachineError, PyptoGeneralError, VerifyError
from pypto.runtime import toolchain
from pypto.runtime.device import open_device
from pypto.runtime.device.bisheng import find_bisheng
from pypto.source import Location


def usual_platform(backend: Backend) -> Platform:
    """Raises MachineError if the backend is not on this machine."""
    if backend is Backend.Model:
        toolchain.compiler()
        return member(Platform, os.environ.get("PYPTO_PLATFORM") or DEFAULT_PLATFORM)
    find_bisheng()
    device = open_device()
    is_listed = device.soc_name in (platform.value for platform in Platform)
    return member(Platform, device.soc_name if is_listed else device.platform())


def run_script(script: Script, backend: Backend, platform: Platform, is_forced: bool) -> list[Task]:
    """Its launches. Unless the platform `is_forced`, the script may choose another."""
    flags = {"-r": backend.value, "-v": platform.value}
    words = [word for flag in flags.items() if script.mentions(flag[0]) for word in flag]
    path, profiler = script.path.absolute(), Profiler()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ))
        stack.enter_context(mock.patch.object(sys, "argv", [str(path), *words]))
        stack.enter_context(mock.patch.object(sys, "path", [str(path.parent), *sys.path]))
        stack.callback(pin_platform, None)
        pin_platform(platform if is_forced else None)
        os.environ["PYPTO_RUN_MODE"] = "npu" if backend is Backend.NPU else "sim"
        os.environ["PYPTO_PLATFORM"] = Target(backend, platform).chip().name
        with profiler.profile():
            _run(script, backend, platform)
    if not profiler.last_result.tasks:
        raise FeError(
            f"{script.path} launched no kernel, so nothing was verified; launch one and assert on "
            "its result, under `if __name__ == '__main__':` or in a test function"
        )
    return profiler.last_result.tasks


def _run(script: Script, backend: Backend, platform: Platform) -> None:
    path = str(script.path.absolute())
    try:
        if script.is_for_pytest:
            import pytest

            choices = [f"--backend={backend.value}", f"--platform={platform.value}"]
            sys.exit(int(pytest.main([path, "-q", "-p", "no:cacheprovider", *choices])))
        runpy.run_path(path, run_name="__main__")
    except SystemExit as exit:
        if exit.code not in (0, None):
            raise VerifyError(f"{script.path} ended with status {exit.code!r}") from None
    except TileAssertionError as error:
        raise VerifyError(error.cause, error.location) from None
    except PyptoGeneralError:
        raise
    except Exception as error:
        lines = [
            n for f, n in traceback.walk_tb(error.__traceback__) if f.f_code.co_filename == path
        ]
        kind = MachineError if isinstance(error, ModuleNotFoundError) else VerifyError
        cause = f"{type(error).__name__}: {str(error).strip()}".removesuffix(": ")
        raise kind(cause, Location(path, lines[-1]) if lines else None) from None
