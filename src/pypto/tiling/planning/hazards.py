"""Bookkeeping for passes that order accesses: which earlier ones each agent has yet to wait for.

The agents are kinds of core when barriers are placed, and pipes when flags are.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar

Place = TypeVar("Place", bound=Hashable)
Agent = TypeVar("Agent", bound=Hashable)
Result = TypeVar("Result")


class Pending(Generic[Place, Agent]):
    """Maps (place, agent, is written) to the agents known to come after that access."""

    def __init__(
        self, accesses: dict[tuple[Place, Agent, bool], frozenset[Agent]] | None = None
    ) -> None:
        self.accesses = dict(accesses or {})

    def copy(self) -> Pending[Place, Agent]:
        return Pending(self.accesses)

    def record(self, place: Place, agent: Agent, is_written: bool) -> None:
        self.accesses.pop((place, agent, is_written), None)  # keeps the latest last
        self.accesses[place, agent, is_written] = frozenset()

    def unordered(
        self, agent: Agent, conflicts: Callable[[Place, Agent, bool], bool]
    ) -> Iterator[Agent]:
        """The agents of the conflicting accesses that `agent` might overtake, latest first."""
        for access, followers in reversed(self.accesses.items()):
            if agent not in followers and conflicts(*access):
                yield access[1]

    def order(self, source: Agent, *targets: Agent) -> None:
        """All that `source` did, or waited for, comes before what `targets` do from now on."""
        for access, followers in self.accesses.items():
            if access[1] == source or source in followers:
                self.accesses[access] = followers.union(targets)

    def rewrite(self, change: Callable[[Place], Place | None]) -> Pending[Place, Agent]:
        """The same with each place replaced, or forgotten for None."""
        result: Pending[Place, Agent] = Pending()
        for (place, agent, is_written), followers in self.accesses.items():
            if (new := change(place)) is not None:
                result._include((new, agent, is_written), followers)
        return result

    def either(self, other: Pending[Place, Agent]) -> Pending[Place, Agent]:
        """What is certain when control may have come by either way."""
        result = self.copy()
        for access, followers in other.accesses.items():
            result._include(access, followers)
        return result

    def _include(self, access: tuple[Place, Agent, bool], followers: frozenset[Agent]) -> None:
        self.accesses[access] = self.accesses.get(access, followers) & followers


def settle_loop(
    entry: Pending[Place, Agent],
    trip: Callable[[Pending[Place, Agent]], tuple[Result, Pending[Place, Agent]]],
    carried: Callable[[Place], Place | None],
) -> tuple[Result, Pending[Place, Agent]]:
    """Runs `trip` from a state that covers the first trip and all later ones."""
    while True:
        result, after = trip(entry.copy())
        wider = entry.either(after.rewrite(carried))
        if wider.accesses == entry.accesses:
            return result, after
        entry = wider
