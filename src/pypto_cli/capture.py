"""`pypto capture`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pypto.error import FeError
from pypto_cli import common
from pypto_cli.common import JsonOption, PlatformOption

if TYPE_CHECKING:
    from pypto.captures.archive import Captured


def capture(
    operator_file: Annotated[
        Path, typer.Option(metavar="FILE", help="Python with kernels, which is run; or Ascend C.")
    ],
    kernel: Annotated[str | None, typer.Option(metavar="NAME", help="Only this kernel.")] = None,
    stats: Annotated[
        bool, typer.Option("--stats", help="Print counts of calls and buffers, not the source.")
    ] = False,
    round_folder: Annotated[
        Path | None, typer.Option("--round", metavar="DIR", help="Store the capture in DIR/ir.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite that round's capture.")] = False,
    platform: PlatformOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the Ascend C of the kernels in a file, count it, or store it as a round."""
    from pypto.captures import archive
    from pypto.captures.stats import count

    if round_folder and not force:
        archive.refuse_overwrite(round_folder)
    kernels, notes = _kernels_in(operator_file, kernel, platform)
    stored = round_folder and archive.write_round(round_folder, kernels, operator_file, force)
    if as_json:
        described = [x.model_dump() | {"stats": count(x.source).model_dump()} for x in kernels]
        common.emit_json({"format": 1, "kernels": described, "stored": stored, "notes": notes})
        return
    for note in notes:
        common.say(("note: ", "yellow"), note, to_stderr=True)
    if stats:
        for captured in kernels:
            _print_stats(captured)
    if stored:
        common.say(f"Stored {', '.join(x.name for x in kernels)} in {stored}")
    elif not stats:
        sys.stdout.write(archive.joined(kernels))


def _kernels_in(
    path: Path, wanted: str | None, platform: str | None
) -> tuple[list[Captured], list[str]]:
    from orchestrator.base import worker
    from pypto.captures.archive import read_ascend_c
    from pypto.chips import find_chip

    find_chip(platform)
    if not path.is_file():
        raise FeError(f"{path} is not a file; --operator-file takes Python or Ascend C")
    if path.suffix.lower() == ".py":
        kernels, notes = worker.call(
            "pypto.captures.collect:collect", path=path, wanted=wanted, platform=platform
        )
        return kernels, notes
    kernels = read_ascend_c(path)
    if wanted and wanted not in (names := [kernel.name for kernel in kernels]):
        raise FeError(f"{path} has no part headed {wanted}; it has {', '.join(names)}")
    return [kernel for kernel in kernels if wanted in (None, kernel.name)], []


def _print_stats(kernel: Captured) -> None:
    from pypto.captures.stats import count

    stats = count(kernel.source)
    common.say((kernel.name, "bold"))
    calls = [
        [kind, str(stats.totals[kind]), ", ".join(f"{name} {n}" for name, n in found.items())]
        for kind, found in stats.calls.items()
    ]
    common.print_table([["calls", "count", "by name"], *calls])
    if stats.buffers:
        sizes = [
            [x.name, x.memory, x.size if x.bytes is None else f"{x.bytes:,}"] for x in stats.buffers
        ]
        filled = [
            ["in all", memory, "at least " * (memory in stats.unknown_in) + f"{size:,}"]
            for memory, size in stats.memory_bytes.items()
        ]
        common.say()
        common.print_table([["buffer", "memory", "bytes"], *sizes, *filled])
    if estimate := kernel.estimate:
        time = f"{estimate.estimated_us:.1f} µs on {estimate.platform}"
        common.say(f"\nEstimated {time}. {estimate.bottleneck}")
    common.say()
