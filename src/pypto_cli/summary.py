"""Prints a build's report: the table of phases, then what the user should know."""

from __future__ import annotations

from pathlib import Path

from orchestrator.building.results import OPERATOR, BuildReport, PhaseResult, ReportedTile
from pypto_cli.common import print_table, say

_STYLES = {"pass": "green", "verified": "green", "fail": "bold red", "failed": "bold red"}


def print_report(report: BuildReport) -> None:
    runner = "device" if report.run_mode == "npu" else "CPU model"
    status = (report.status, _STYLES.get(report.status, "yellow"))
    say((report.operator, "bold"), f" ({report.platform}, {runner}): ", status)
    if report.constraints:
        say("constraints:")
        for constraint in report.constraints:
            say(f"  - {constraint}")
    header = ["phase", "verdict", "worst error", "cases", "time", "file"]
    print_table([header, *(_row(report, phase) for phase in report.phases)])
    done = [phase for phase in report.phases if phase.verdict != "pending"]
    print_choices(next((phase.choices for phase in reversed(done) if phase.choices), []))
    if done and done[-1].verdict == "pass":
        _print_coverage(done[-1])
    for phase in done:
        if phase.carried:
            say(f"{phase.phase} keeps your {', '.join(phase.carried)}")
    # The last phase repeats most of what the earlier ones note about tiles.
    notes = [
        note for phase in done for note in phase.notes if phase is done[-1] or "float64" in note
    ]
    for note in dict.fromkeys(report.notes + notes):
        say(("note: ", "yellow"), note)
    for phase in done:
        for finding in phase.findings:
            if finding.severity != "S3":
                say(str(finding))
        if failure := phase.failure:
            place = f"{failure.place}: " if failure.place else ""
            say(
                (f"{phase.phase} failed ({failure.category}): ", "bold red"), place, failure.message
            )
    if estimate := report.phases[-1].estimate:
        times = f"{estimate.estimated_us:,.1f} µs on the device (limit {estimate.limit_us:,.1f})"
        say(("estimate: ", "dim"), f"{times} for {estimate.case}")
        if estimate.shortfall:
            say(("slow: ", "yellow"), estimate.shortfall)
    waiting = next((phase for phase in report.phases if phase.verdict == "pending"), None)
    if waiting and report.status == "incomplete":
        option = "" if waiting.phase == OPERATOR else f" --module {waiting.phase[1:]}"
        say(f"next: {waiting.phase}, with pypto build{option}")
    beside = "README.md, tests, ascendc/ and " if report.status == "verified" else ""
    say(f"{beside}report.html: in {report.out}")


def _print_coverage(phase: PhaseResult) -> None:
    for coverage in phase.coverage:
        say(("covered: ", "dim"), f"{coverage.arguments} ({phase.tolerances(coverage.variant)})")
    # Variants mostly share their cases.
    for title, lists in (
        ("listed cases", [coverage.listed for coverage in phase.coverage]),
        ("hostile cases", [coverage.hostile for coverage in phase.coverage]),
    ):
        if names := dict.fromkeys(name for names in lists for name in names):
            say((f"{title}: ", "dim"), "; ".join(names))


def _row(report: BuildReport, phase: PhaseResult) -> list[str | tuple[str, str]]:
    name = "consolidated" if phase.phase == OPERATOR else f"{phase.phase} {phase.title}"
    if phase.verdict == "pending":
        return [name, ("pending", "dim"), "", "", "", ""]
    return [
        name,
        (phase.verdict + " (edited)" * phase.is_edited, _STYLES.get(phase.verdict, "yellow")),
        "" if phase.worst_error is None else f"{phase.worst_error:.2g}",
        str(phase.cases),
        "unchanged" if phase.is_reused else f"{phase.seconds:.1f} s",
        str(Path(report.out, phase.file)),
    ]


def print_choices(choices: list[ReportedTile]) -> None:
    groups: dict[tuple[str, str], list[str]] = {}
    for choice in choices:
        reason = f" ({choice.reason})" if choice.reason not in ("", "DESIGN.md gives none") else ""
        text = f"{choice.subject} {choice.value}{reason}"
        groups.setdefault((choice.file, choice.module), []).append(text)
    for (file, module), texts in sorted(groups.items(), key=lambda x: (not x[0][0], x[0][0])):
        say((f"{f'from {file}' if file else 'chosen'}, {module}: ", "dim"), "; ".join(texts))
