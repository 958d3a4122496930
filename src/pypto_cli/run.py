"""`pypto run`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from pypto_cli import common
from pypto_cli.common import DesignArgument, JsonOption, OutOption, PlatformOption


def _assignments(texts: list[str] | None, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts or []:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value) or name in pairs:
            problem = (
                f"{name} is given twice" if name in pairs else f"write NAME=VALUE, not {text!r}"
            )
            raise typer.BadParameter(problem, param_hint=flag)
        pairs[name] = value
    return pairs


def run(
    design: DesignArgument,
    save: Annotated[Path, typer.Option(metavar="DIR", help="Where to write <output name>.npy.")],
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="NAME=FILE.npy", help="An input tensor.")
    ] = None,
    parameters: Annotated[
        list[str] | None, typer.Option("--param", metavar="NAME=VALUE", help="A scalar argument.")
    ] = None,
    out: OutOption = None,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the operator on your own arrays, building it first if need be."""
    from orchestrator.base import worker
    from orchestrator.base.errors import DesignError, Problem
    from orchestrator.design.documents.design_set import read_design_set
    from orchestrator.workflow.build import build
    from pypto_cli.summary import print_report

    files = {
        name: Path(os.path.expanduser(file))
        for name, file in _assignments(inputs, "--input").items()
    }
    scalars = _assignments(parameters, "--param")
    for file in files.values():
        if not file.is_file():
            raise DesignError(
                Problem.MISSING, f"{file} does not exist; --input takes NAME=FILE.npy"
            )
    if save.exists() and not save.is_dir():
        raise DesignError(Problem.BAD_ARGUMENT, f"{save} is a file; --save needs a folder")
    with common.activity(str(design)) as on_event:
        report = build(design, out, platform=platform, on_event=on_event)
        if report.status != "failed":
            outputs = worker.call(
                "orchestrator.workflow.run:run_operator",
                on_event,
                documents=read_design_set(design),
                out=Path(report.out),
                platform=report.platform,
                inputs=files,
                parameters=scalars,
                save=save,
            )
    if report.status == "failed":
        (common.emit_json if as_json else print_report)(report)
        raise typer.Exit(common.GATE_FAILED)
    is_verified = report.status == "verified"
    if as_json:
        status = "done" if is_verified else "unverified"
        common.emit_json(
            {"format": 1, "operator": report.operator, "status": status, "outputs": outputs}
        )
        return
    for name, output in outputs.items():
        common.say(f"{name}: {output['dtype']}{list(output['shape'])} in {output['file']}")
    if not is_verified:
        common.say(
            ("note: ", "yellow"), "PYPTO_OVERRIDE_PATH is set, so this kernel is not verified"
        )
