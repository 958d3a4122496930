"""`pypto rollback`."""

from __future__ import annotations

from typing import Annotated

import typer

from pypto_cli.common import BuildArgument, JsonOption, OutOption, emit_json


def rollback(
    design: BuildArgument = None,
    module: Annotated[
        int | None,
        typer.Option(
            "--module",
            "--to",
            metavar="K",
            help="The phase to do next. Default: the last one begun.",
        ),
    ] = None,
    reason: Annotated[str, typer.Option(help="Kept in the state file's history.")] = "",
    out: OutOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a phase and all after it. Generated files go; edited ones stay."""
    from orchestrator.workflow import progress
    from pypto_cli.summary import print_report

    report = progress.rollback(progress.locate(design, out), module, reason)
    (emit_json if as_json else print_report)(report)
