"""`pypto lint`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption


def lint(
    files: Annotated[
        list[Path], typer.Argument(help="Implementations, goldens, tests, or folders of them.")
    ],
    design: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="The design to compare with. Default: one found beside them."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Check files against upstream's rules. An S0 or S1 finding fails, with status 1."""
    from orchestrator.workflow import lint as workflow

    read, findings, notes = workflow.lint(files, design)
    blocking = sum(finding.blocks for finding in findings)
    if as_json:
        common.emit_json(
            {
                "format": 1,
                "status": "FAIL" if blocking else "PASS",
                "files": read,
                "findings": [finding.model_dump() for finding in findings],
                "notes": notes,
            }
        )
    else:
        for finding in findings:
            common.say(str(finding))
        for note in notes:
            common.say(("note: ", "yellow"), note)
        common.say(
            f"files: {len(read)}, blocking findings: {blocking}, others: {len(findings) - blocking}"
        )
    raise typer.Exit(common.GATE_FAILED if blocking else 0)
