"""`pypto check`."""

from __future__ import annotations

from pathlib import Path

from pypto_cli import common
from pypto_cli.common import DesignArgument, JsonOption


def check(design: DesignArgument, as_json: JsonOption = False) -> None:
    """Check the documents against each other and the golden, and show what was understood."""
    from orchestrator.workflow import check as workflow

    with common.activity(str(design)):
        report = workflow.check(design)
    if as_json:
        common.emit_json(report)
        return
    rows = [
        [f.topic, f.name, f.value, ", ".join(f"{Path(p.file).name}:{p.line}" for p in f.places)]
        for f in report.facts
    ]
    common.print_table([["what", "name", "understood as", "from"], *rows])
    for note in report.notes:
        common.say(("note: ", "yellow"), note)
    common.say((report.operator, "bold"), ": the documents agree with the golden")
