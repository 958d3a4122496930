"""A table of the vendor's measured times."""

from __future__ import annotations

import csv
import io
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.text import read_text
from pypto.source import Location

_COLUMNS = ("op", "case", "chip", "baseline_kind", "measured_baseline_us")
_TRUSTED = ("measured", "measured_uncapped")


def read_timings(path: Path, platform: str) -> dict[tuple[str, int], float]:
    """Microseconds by task and case, from the rows that were measured on this chip."""
    reader = csv.DictReader(io.StringIO(read_text(path)), restval="", skipinitialspace=True)
    if missing := [name for name in _COLUMNS if name not in (reader.fieldnames or ())]:
        message = (
            f"the first line must name the columns, with commas; it lacks {', '.join(missing)}"
        )
        raise DesignError(Problem.BAD_FIELD, message, Location(str(path), 1))
    chip, times = platform.removeprefix("Ascend").partition("_")[0], {}
    for row in reader:
        if row["chip"].removeprefix("Ascend") == chip and row["baseline_kind"] in _TRUSTED:
            try:
                times[row["op"], int(row["case"])] = float(row["measured_baseline_us"])
            except ValueError:
                message = "`case` and `measured_baseline_us` must be numbers in a measured row"
                location = Location(str(path), reader.line_num)
                raise DesignError(Problem.BAD_FIELD, message, location) from None
    return times
