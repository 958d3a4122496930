"""`pypto build`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from pypto.error import PyptoGeneralError
from pypto_cli import common
from pypto_cli.common import JsonOption, OutOption, PlatformOption


class Language(str, Enum):
    zh = "zh"
    en = "en"


def build(
    designs: Annotated[
        list[Path], typer.Argument(help="Folders with SPEC.md, DESIGN.md and a golden.")
    ],
    out: OutOption = None,
    module: Annotated[
        int | None, typer.Option(metavar="K", help="Do phase K alone, and stop.")
    ] = None,
    lang: Annotated[
        Language | None,
        typer.Option(help="The README's language. Default: as before, at first zh."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Redo everything. Edited files are kept as *.bak.")
    ] = False,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Generate, run and verify each phase, then the whole operator. Runs the design's golden."""
    from orchestrator.workflow import build as workflow
    from pypto_cli.summary import print_report

    if out and len(designs) > 1:
        raise typer.BadParameter(
            "it takes a single design; without it each goes to build/<op>", param_hint="--out"
        )
    reports: list[Any] = []
    worst = 0
    for design in designs:
        if reports and not as_json:
            common.say()
        try:
            with common.activity(str(design)) as on_event:
                report = workflow.build(
                    design,
                    out,
                    platform=platform,
                    language=lang.value if lang else None,
                    module=module,
                    force=force,
                    on_event=on_event,
                )
        except (PyptoGeneralError, OSError) as error:
            common.print_error(error)
            reports.append(common.describe_error(error))
            worst = max(worst, common.exit_status(error))
            continue
        reports.append(report.model_dump(mode="json"))
        worst = max(worst, common.GATE_FAILED * (report.status == "failed"))
        if not as_json:
            print_report(report)
    if as_json:
        common.emit_json(reports if len(designs) > 1 else reports[0])
    raise typer.Exit(worst)
