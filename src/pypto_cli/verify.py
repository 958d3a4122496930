"""`pypto verify`."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pypto.error import MachineError
from pypto_cli import common
from pypto_cli.common import JsonOption

if TYPE_CHECKING:
    from pypto.asctile.profiling import Task
    from pypto.asctile.static_check import Script


def verify(
    file: Annotated[
        Path, typer.Argument(help="A script, or pytest file, that checks its kernels.")
    ],
    backend: Annotated[
        str | None, typer.Option("--backend", "-r", help="Model or NPU. Default: Model.")
    ] = None,
    platform: Annotated[
        str | None,
        typer.Option("--platform", "-v", help="The chip. Default: the script's, else Ascend910B2."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run a kernel script. Where the backend is missing, check it statically, with status 3."""
    from pypto.asctile import target, verification
    from pypto.asctile.static_check import Script

    usual = "NPU" if os.environ.get("PYPTO_RUN_MODE", "").lower() == "npu" else "Model"
    chosen = target.member(target.Backend, backend or usual)
    forced = target.member(target.Platform, platform) if platform else None
    script = Script(file)
    try:
        default = verification.usual_platform(chosen)
    except MachineError as missing:
        raise typer.Exit(_check_statically(script, chosen.value, missing, as_json)) from None
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        tasks = verification.run_script(script, chosen, forced or default, is_forced=bool(forced))
    if as_json:
        launches = [dataclasses.asdict(task) for task in tasks]
        common.emit_json(
            {"format": 1, "status": "PASS", "backend": chosen.value, "launches": launches}
        )
        return
    _print_launches(tasks)
    where = "the CPU model" if chosen is target.Backend.Model else "the NPU"
    common.say(("PASS", "bold green"), f": {file} ran on {where}, and raised nothing")


def _print_launches(tasks: list[Task]) -> None:
    groups = defaultdict(list)
    for task in tasks:
        groups[task.name, task.platform].append(task.duration)
    kind = "estimated" if tasks[0].is_estimate else "measured"
    rows = [[*key, str(len(times)), f"{sum(times):.1f}"] for key, times in groups.items()]
    common.print_table([["kernel", "platform", "launches", f"{kind} µs"], *rows])


def _check_statically(script: Script, backend: str, missing: MachineError, as_json: bool) -> int:
    problems = script.problems()
    if as_json:
        common.emit_json(
            {
                "format": 1,
                "status": "FAIL" if problems else "STATIC_ONLY",
                "backend": backend,
                "missing": missing.cause,
                "kernels": script.kernels,
                "problems": [common.describe_error(problem)["error"] for problem in problems],
            }
        )
    else:
        for problem in problems:
            common.print_error(problem)
        common.say(f"The {backend} backend is missing: {missing.cause}")
        common.say(
            ("NOT RUN", "bold yellow"),
            f": {script.path} was only checked statically (syntax, names, calls and jit options). ",
            f"Kernels: {', '.join(script.kernels) or 'none'}. Problems: {len(problems)}",
        )
    return common.BAD_INPUT if problems else common.MISSING_ON_MACHINE
