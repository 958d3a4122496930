"""`pypto explain`."""

from __future__ import annotations

from dataclasses import asdict
from typing import Annotated

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption


def explain(
    code: Annotated[
        str | None, typer.Argument(help="Such as D05, OL45, race or FC1001. Without it: the list.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Say what an error code, a lint rule or a kind of fault means, and what to do."""
    from orchestrator.workflow import explanations

    entries = [explanations.explain(code)] if code else explanations.catalogue()
    if as_json:
        listed = [asdict(entry) for entry in entries]
        common.emit_json({"format": 1, **(listed[0] if code else {"codes": listed})})
    elif code:
        common.say((entries[0].code, "bold"), f" ({entries[0].kind})")
        common.say(entries[0].meaning)
        common.say(entries[0].advice)
    else:
        common.print_table(
            [["code", "meaning"], *([entry.code, entry.meaning] for entry in entries)]
        )
