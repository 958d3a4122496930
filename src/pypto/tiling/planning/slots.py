"""How much memory it takes for one turn's copies to overlap another's arithmetic.

Turns alternate between two slots. The vector pipe runs in order, so the tiles that it alone touches
need no second copy: a turn too large for a slot keeps those in a scratch area behind both.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Need(NamedTuple):
    """A turn's bytes: all together, and apart for the slot and the scratch area."""

    whole: int
    copied: int
    scratch: int


class Slots(NamedTuple):
    total: int
    size: int


def slots_for(needs: Iterable[Need], room: int) -> Slots:
    """Slots that hold each turn whole if `room` allows. Otherwise those that take least."""
    needs = list(needs)
    largest = max((need.whole for need in needs), default=0)
    if 2 * largest <= room:
        return Slots(2 * largest, largest)
    least = max(min(need.whole, need.copied) for need in needs)
    return min(
        Slots(2 * size + max((x.scratch for x in needs if x.whole > size), default=0), size)
        for size in {least, *(need.whole for need in needs if need.whole > least)}
    )
