"""What `pypto profile` prints for a model."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from pypto_cli.common import print_table, say

if TYPE_CHECKING:
    from orchestrator.workflow.model_profile import ModelProfile

_EXPLAINED, _MODULES_IN_ROW, _MODULES_EXPLAINED = 5, 2, 12


def print_ranking(profile: ModelProfile, folder: Path) -> None:
    from orchestrator.workflow.model_profile import REPORT_FILE

    rows = [
        (
            f"{rank} {kernel.name}",
            str(kernel.launches),
            f"{kernel.estimated_us:,.1f}",
            f"{kernel.limit_us:,.1f}",
            f"{kernel.share:.0%}",
            _first(kernel.modules, _MODULES_IN_ROW),
        )
        for rank, kernel in enumerate(profile.kernels, 1)
    ]
    print_table([("kernel", "launches", "estimate µs", "limit µs", "share", "modules"), *rows])
    launches = sum(kernel.launches for kernel in profile.kernels)
    say(f"In all: {launches:,} launches, an estimated {profile.estimated_us:,.1f} µs")
    for rank, kernel in enumerate(profile.kernels[:_EXPLAINED], 1):
        say("\n", (f"{rank} {kernel.name}", "bold"), f": {kernel.bottleneck}")
        if kernel.modules:
            say(f"  from: {_first(kernel.modules, _MODULES_EXPLAINED)}")
    say(f"\nReport: {folder / REPORT_FILE}")
    say(f"Next: pypto new {shlex.quote(str(folder))} --kernel 1")


def _first(names: list[str], count: int) -> str:
    return ", ".join(names[:count]) + f" and {len(names) - count} more" * (len(names) > count)
