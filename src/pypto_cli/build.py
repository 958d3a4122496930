"""`pypto build`."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption, OutOption, PlatformOption
from pypto_cli.jobs import JobsOption, SchedulerOption, executor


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
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Generate, run and verify each phase, then the whole operator. Runs the design's golden."""
    from orchestrator.base.forks import start_server

    start_server(["orchestrator.workflow.phases"])
    from orchestrator.workflow.many import build_many
    from pypto_cli.summary import print_report

    if out and len(designs) > 1:
        raise typer.BadParameter(
            "it takes a single design; without it each goes to build/<op>", param_hint="--out"
        )
    # The same folder under two spellings is one design.
    places = [design.resolve() for design in designs]
    unique = [designs[places.index(place)] for place in dict.fromkeys(places)]
    options = {"platform": platform, "language": lang and lang.value, "module": module}
    reports: dict[Path, Any] = {}
    worst = 0
    with executor(jobs, scheduler) as running:
        for design, ended in build_many(unique, out, running, force=force, **options):
            if reports and not as_json:
                common.say()
            if ended.error:
                common.print_error(ended.error)
                report = {"design": str(design), **common.describe_error(ended.error)}
                worst = max(worst, report["exit_status"])
            else:
                report = ended.value.model_dump(mode="json")
                worst = max(worst, common.GATE_FAILED * (report["status"] == "failed"))
                if not as_json:
                    print_report(ended.value)
            reports[design.resolve()] = report
    if as_json:
        in_order = [reports[place] for place in places]
        common.emit_json(in_order if len(designs) > 1 else in_order[0])
    elif len(unique) > 1:
        common.say()
        rows = [[str(design), reports[design.resolve()]["status"]] for design in unique]
        common.print_table([["design", "status"], *rows])
    raise typer.Exit(worst)
