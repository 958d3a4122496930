"""`pypto diff`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pypto_cli import common
from pypto_cli.common import JsonOption

if TYPE_CHECKING:
    from pypto.captures.difference import Change, KernelDifference

_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_TITLES = {
    "estimated_us": "estimated µs",
    "limit_us": "estimated limit, µs",
    "gm_bytes_read": "GM bytes read",
    "gm_bytes_written": "GM bytes written",
    "workspace_bytes": "workspace bytes",
}


def diff(
    before: Annotated[Path, typer.Argument(help="A round's folder, or a file of Ascend C.")],
    after: Annotated[Path, typer.Argument(help="The round to compare it with.")],
    stats: Annotated[bool, typer.Option("--stats", help="Leave out the source.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show the change in source, counts and estimate between two rounds."""
    from pypto.captures.archive import read_round
    from pypto.captures.difference import compare

    labels = str(before), str(after)
    differences = compare(read_round(before), read_round(after), labels)
    if as_json:
        common.emit_json({"format": 1, "kernels": [x.model_dump() for x in differences]})
        return
    for difference in differences:
        if not stats:
            for line in difference.source.splitlines():
                common.say((line, _STYLES.get(line[:1], "")))
        _print_figures(difference, labels)


def _print_figures(difference: KernelDifference, labels: tuple[str, str]) -> None:
    names = " -> ".join(dict.fromkeys(x or "absent" for x in (difference.before, difference.after)))
    verdict = "differs" if difference.source else "is the same"
    common.say("\n" * bool(difference.source), (names, "bold"), f": the Ascend C {verdict}")
    changes = {
        **{f"{kind} calls": change for kind, change in difference.totals.items()},
        **difference.calls,
        **{f"{memory} bytes": change for memory, change in difference.memory_bytes.items()},
        **{_TITLES.get(key, key): change for key, change in difference.estimate.items()},
    }
    rows = [[title, _figure(x.before), _figure(x.after), _delta(x)] for title, x in changes.items()]
    common.print_table([["", *labels, "change"], *rows])
    for note in difference.notes:
        common.say(("note: ", "yellow"), note)


def _figure(number: float | None, sign: str = "") -> str:
    if number is None:
        return "unknown"
    return f"{number:{sign},}" if isinstance(number, int) else f"{number:{sign},.2f}"


def _delta(change: Change) -> str:
    if change.before is None or change.after is None or change.before == change.after:
        return ""
    share = f" ({change.after / change.before - 1:+.0%})" if change.before else ""
    return _figure(change.after - change.before, "+") + share
