"""`pypto tune`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from pypto_cli import common
from pypto_cli.common import DesignArgument, JsonOption, OutOption, PlatformOption, SizesOption
from pypto_cli.jobs import JobsOption, SchedulerOption, executor

if TYPE_CHECKING:
    from orchestrator.workflow.tune import TuneReport


def tune(
    design: DesignArgument,
    sizes: SizesOption = None,
    budget: Annotated[int, typer.Option(min=1, metavar="N", help="The most plans to try.")] = 48,
    out: OutOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search for blocks and tiles with a lower time estimate, and keep them for the next build."""
    from orchestrator.workflow import tune as workflow

    extents = common.extents(sizes)
    with executor(jobs, scheduler, is_listed=False) as running:
        report = workflow.tune(
            design, out, running, platform=platform, sizes=extents, budget=budget, on_round=_tell
        )
    (common.emit_json if as_json else _print)(report)


def _tell(progress: str) -> None:
    common.say((progress, "dim"), to_stderr=True)


def _print(report: TuneReport) -> None:
    from pypto_cli.summary import print_choices

    verdict = (f"{report.speedup:.2f} times as fast by the estimate, and verified", "green")
    common.say(
        (report.operator, "bold"),
        f" ({report.platform}), {report.plans_tried} plans tried: ",
        verdict if report.plan else "the untuned plan stays",
    )
    rows = [[x.case, f"{x.before_us:,.1f}", f"{x.after_us:,.1f}"] for x in report.estimates]
    common.print_table([["case", "estimate before, µs", "estimate after, µs"], *rows])
    print_choices([choice for choice in report.choices if choice.is_tuned])
    for note in report.notes:
        common.say(("note: ", "yellow"), note)
    if report.plan_file:
        common.say(f"The next `pypto build` takes the plan from {report.plan_file}")
