"""What changed between two rounds."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from pydantic import BaseModel

from pypto.captures.archive import Captured, Estimate
from pypto.captures.stats import count

_PYTHON_PLACE = re.compile(r"(?<=// )\S.*?\.py:\d+: ")
_ESTIMATED = (
    "estimated_us",
    "limit_us",
    "blocks",
    "gm_bytes_read",
    "gm_bytes_written",
    "workspace_bytes",
)


class Change(BaseModel):
    """None where a round does not tell."""

    before: int | float | None
    after: int | float | None


class KernelDifference(BaseModel):
    before: str | None
    """The kernel's name, or None if only the other round has it."""
    after: str | None
    source: str
    """A unified diff; empty if the Ascend C is the same."""
    totals: dict[str, Change]
    calls: dict[str, Change]
    """Only those that changed."""
    memory_bytes: dict[str, Change]
    estimate: dict[str, Change]
    notes: list[str]


def compare(
    before: Sequence[Captured], after: Sequence[Captured], labels: tuple[str, str]
) -> list[KernelDifference]:
    """Kernels pair up by name. If that leaves one on each side, it was renamed."""
    old, new = ({kernel.name: kernel for kernel in kernels} for kernels in (before, after))
    gone, added = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
    if len(gone) == len(added) == 1:
        old[added[0]] = old.pop(gone[0])
    return [_compare(old.get(name), new.get(name), labels) for name in sorted(old | new)]


def _compare(
    old: Captured | None, new: Captured | None, labels: tuple[str, str]
) -> KernelDifference:
    texts = [kernel.source if kernel else "" for kernel in (old, new)]
    estimates = [kernel.estimate if kernel else None for kernel in (old, new)]
    first, second = map(count, texts)
    calls = [
        {name: n for kind in x.calls.values() for name, n in kind.items()} for x in (first, second)
    ]
    # An edit higher up in the Python file renumbers every comment below it.
    lines = [_PYTHON_PLACE.sub("", text).splitlines() for text in texts]
    notes = [
        f"{label} has no estimate: the kernel was not launched, or its source was edited since"
        for label, kernel in zip(labels, (old, new), strict=True)
        if kernel and not kernel.estimate
    ]
    if len(platforms := [*dict.fromkeys(x.platform for x in estimates if x)]) > 1:
        notes.append(f"the estimates are for different chips: {' and '.join(platforms)}")
    if unknown := sorted({*first.unknown_in, *second.unknown_in}):
        notes.append(f"buffers sized at run time are not counted in {', '.join(unknown)}")
    return KernelDifference(
        before=old.name if old else None,
        after=new.name if new else None,
        source="".join(
            f"{line}\n" for line in difflib.unified_diff(lines[0], lines[1], *labels, lineterm="")
        ),
        totals=_changes(first.totals, second.totals),
        calls={name: x for name, x in _changes(*calls).items() if x.before != x.after},
        memory_bytes=_changes(first.memory_bytes, second.memory_bytes),
        estimate=_estimate_changes(*estimates),
        notes=notes,
    )


def _changes(before: dict[str, int], after: dict[str, int]) -> dict[str, Change]:
    return {
        key: Change(before=before.get(key, 0), after=after.get(key, 0)) for key in before | after
    }


def _estimate_changes(before: Estimate | None, after: Estimate | None) -> dict[str, Change]:
    return {
        key: Change(before=getattr(before, key, None), after=getattr(after, key, None))
        for key in _ESTIMATED
        if before or after
    }
