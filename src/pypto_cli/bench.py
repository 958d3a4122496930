"""`pypto bench`."""

from __future__ import annotations

import statistics
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption, PlatformOption
from pypto_cli.jobs import JobsOption, SchedulerOption, executor

if TYPE_CHECKING:
    from orchestrator.workflow.bench.results import BenchReport

_STYLES = {"pass": "green", "fail": "red", "refused": "yellow", "error": "red", "estimated": "cyan"}


def bench(
    tasks: Annotated[
        list[Path], typer.Argument(help="cann-bench task folders, or folders of them.")
    ],
    cases: Annotated[
        list[int] | None,
        typer.Option(
            "--case", metavar="N", help="A case to run; repeat it for more. Default: all."
        ),
    ] = None,
    odd: Annotated[bool, typer.Option("--odd", help="Only the odd-numbered cases.")] = False,
    smallest: Annotated[
        int | None,
        typer.Option(min=1, metavar="K", help="Only the K cases with the fewest input elements."),
    ] = None,
    estimates_only: Annotated[
        bool, typer.Option("--estimate-only", help="Estimate each case, and check no results.")
    ] = False,
    timings: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A CSV table of the vendor's measured times to show."),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Gets each case's design, build and result.")
    ] = Path("build", "bench"),
    force: Annotated[bool, typer.Option("--force", help="Redo cases that have a result.")] = False,
    platform: PlatformOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Build cases of benchmark tasks, and judge them by the benchmark's rules. Runs the goldens."""
    from orchestrator.workflow.bench.campaign import CaseFilter, run_cases, task_folders
    from orchestrator.workflow.bench.results import BenchReport
    from orchestrator.workflow.bench.timings import read_timings
    from orchestrator.workflow.build import BuildOptions
    from pypto.chips import find_chip

    options = BuildOptions(out, find_chip(platform).name, force=force)
    folders, selection = task_folders(tasks), CaseFilter(cases or (), odd, smallest)
    measured = read_timings(timings, options.platform) if timings else {}
    out.mkdir(parents=True, exist_ok=True)
    with executor(jobs, scheduler) as opened:
        results = list(run_cases(folders, selection, options, opened, estimates_only))
    names = [folder.resolve().name for folder in folders]
    results.sort(key=lambda result: (names.index(result.task), result.case))
    for result in results:
        result.vendor_measured_us = measured.get((result.task, result.case or 0))
    report = BenchReport(platform=options.platform, out=str(out), results=results)
    if as_json:
        common.emit_json(report)
    else:
        _print(report, timings is not None, estimates_only)
    verdicts = {result.verdict for result in results}
    if verdicts & {"fail", "error"}:
        raise typer.Exit(common.GATE_FAILED)
    raise typer.Exit(common.BAD_INPUT if "refused" in verdicts else 0)


def _print(report: BenchReport, shows_vendor: bool, estimates_only: bool) -> None:
    def figure(value: float | None) -> str:
        return "-" if value is None else f"{value:,.1f}"

    header = ["Task", "Case", "Verdict", "Build, s", "Estimate, us"]
    rows: list[list[str | tuple[str, str]]] = [
        [*header, *["Vendor, measured us"] * shows_vendor, "Reason"]
    ]
    for result in report.results:
        verdict = result.verdict + " (kept)" * result.is_reused, _STYLES[result.verdict]
        figures = [result.build_seconds, result.estimated_us]
        figures += [result.vendor_measured_us] * shows_vendor
        case = "-" if result.case is None else str(result.case)
        rows.append([result.task, case, verdict, *map(figure, figures), result.reason])
    common.print_table(rows)
    common.say(f"\n{_tally(report, estimates_only)} The files are in {report.out}")
    if ratios := report.ratios:
        common.say(
            f"Over {len(ratios)} cases, the estimate is {statistics.geometric_mean(ratios):.2f} "
            f"times the vendor's time (geometric mean), and at most {max(ratios):.2f} times."
        )
    common.say(
        f"Estimates come from the CPU model of {report.platform}. They are not measurements, "
        "and give no benchmark score."
    )


def _tally(report: BenchReport, estimates_only: bool) -> str:
    verdicts, tasks = [result.verdict for result in report.results], report.tasks_passed
    if estimates_only:
        count = verdicts.count("estimated")
        return f"{count} of {len(verdicts)} cases are estimated; no result was checked."
    return (
        f"{verdicts.count('pass')} of {len(verdicts)} cases pass; {sum(tasks.values())} of "
        f"{len(tasks)} tasks pass all their chosen cases."
    )
