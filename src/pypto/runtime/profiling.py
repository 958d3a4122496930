"""`pypto.profile()`: collects an estimate of each launch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pypto.runtime.estimate import Launch


@dataclass
class Profile:
    arithmetic: bool
    warm_l2: bool
    trace_limit: int
    launches: list[Launch] = field(default_factory=list)

    @property
    def estimated_us(self) -> float:
        return sum(launch.estimated_us for launch in self.launches)


_active: ContextVar[tuple[Profile, ...]] = ContextVar("profiles", default=())


def active_profiles() -> tuple[Profile, ...]:
    """Outermost first. All of them get each launch, and the innermost sets the options."""
    return _active.get()


@contextmanager
def profile(
    *, arithmetic: bool = True, warm_l2: bool = False, trace_limit: int = 50_000
) -> Iterator[Profile]:
    """Estimates the device time of every launch in the block.

    Without `arithmetic`, launches move no data and write no outputs, which is much quicker.
    `warm_l2` starts with the arguments in L2, as in a timing loop. `trace_limit` is how many
    instructions of a launch are kept for its trace.
    """
    collected = Profile(arithmetic, warm_l2, max(trace_limit, 0))
    token = _active.set((*_active.get(), collected))
    try:
        yield collected
    finally:
        _active.reset(token)
