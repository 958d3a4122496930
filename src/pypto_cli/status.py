"""`pypto status`."""

from __future__ import annotations

from pypto_cli.common import BuildArgument, JsonOption, OutOption, emit_json


def status(
    design: BuildArgument = None, out: OutOption = None, as_json: JsonOption = False
) -> None:
    """Show each phase's verdict, and whether anything has changed since. Runs nothing."""
    from orchestrator.workflow import progress
    from pypto_cli.summary import print_report

    report = progress.status(progress.locate(design, out))
    (emit_json if as_json else print_report)(report)
