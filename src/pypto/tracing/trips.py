"""Which of a golden's loops become loops of the graph, and the state of one being traced.

A loop is first tried as it suits it. Whatever then speaks against that ends the trace, and the next
one treats that loop otherwise.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from pypto.error import FeError
from pypto.graph import scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar, Var
from pypto.source import Location


class Treatment(Enum):
    ROLL = "one trip stands for all"
    PEEL = "the same after the first, which may change a variable's type"
    UNROLL = "Python runs every trip"


class DataDependent(FeError):
    """What a loop of the graph might be able to read."""


@dataclass(eq=False)
class Carry:
    initial: Value
    source: Value
    """What stands for it when a trip begins."""
    end: Value | None = None
    """What a trip leaves, if that is something else."""
    is_counter: bool = False
    _result: Value | None = None

    @property
    def result(self) -> Value:
        """After the last trip."""
        return self._result or self.initial


@dataclass(eq=False)
class Trip:
    """A run through a loop's body or an arm of a branch, or through the whole golden."""

    refusal: Callable[[str], FeError]
    index: Var | None = None
    """Of a loop."""
    may_grow: Callable[[list[Any]], bool] = lambda _: True
    is_endless: bool = False
    variables: set[Var] = field(default_factory=set)
    steps: list[Value] = field(default_factory=list)
    handles: dict[Any, Carry] = field(default_factory=dict)
    """The older tensors that it has touched."""
    lists: list[tuple[list[Any], int]] = field(default_factory=list)
    """The older lists that it has appended to, each with the length that it had."""
    is_over: bool = False


class Treatments:
    """It lasts from one trace of a golden to the next."""

    def __init__(self) -> None:
        self.chosen: dict[int, Treatment] = {}
        self.obstacle: FeError | None = None
        self.sliced: dict[Scalar, None] = {}
        """Bounds of the axes that are cut where a tensor says."""
        self.longest: Scalar | None = None
        """Once set, it bounds the length of a tensor that is made with a number from data."""
        self.needs_longest = False
        """Such a tensor has met one that is cut from an argument."""
        self.traces_numpy = False
        """A torch golden has handed NumPy a tensor, so its arrays are traced too."""
        self.uses_autograd = False
        """Otherwise torch is in inference mode, where ops such as `linear` reach us whole."""
        self.is_autograd_optional = False
        """We turned it on, and can differentiate the trace ourselves instead."""
        self.autograd_refusal: FeError | None = None
        """Why we have to."""
        self.differentiates = False
        """Autograd reaches into a loop, and would see one trip only. So none is rolled."""
        self.compacts = False
        """Whether `x[mask]` gets its real length, which takes a sort."""
        self.begin()

    def begin(self) -> None:
        self.changed = self.has_selections = False
        self.fixed_trips: dict[int, bool] = {}
        """For each loop that has been rolled, whether it could be unrolled instead."""
        self.unrolling: list[int] = []
        self.counts: dict[int, int] = {}
        """Their trips."""

    def choose(self, site: int, treatment: Treatment) -> FeError:
        """An error that ends this trace."""
        self.chosen[site], self.changed = treatment, True
        return FeError("the golden must be traced again")

    def need_autograd(self, unrolls: bool = False) -> None:
        """Ends this trace, unless it is one with autograd."""
        if not self.uses_autograd or unrolls > self.differentiates:
            self.uses_autograd = self.changed = True
            self.differentiates |= unrolls
            raise FeError("the golden must be traced again")

    def give_up(self, site: int, why: str, location: Location | None) -> FeError:
        error = FeError(f"this loop cannot become a loop of the kernel: {why}", location)
        if self.chosen.get(site, Treatment.ROLL) is Treatment.ROLL:
            self.choose(site, Treatment.PEEL)
        elif self.fixed_trips[site]:
            self.obstacle = self.obstacle or error
            self.choose(site, Treatment.UNROLL)
        return error

    @property
    def untried(self) -> list[int]:
        """The loops being unrolled that might be rolled instead, outermost first."""
        return [site for site in self.unrolling if site not in self.chosen]

    def is_settled(self) -> bool:
        """After a trace without errors, as the golden may have caught one."""
        if self.needs_longest and self.longest is None and not self.changed:
            self.longest, self.changed = scalars.maximum(*self.sliced), True
        return not self.changed

    def revised_after(self, error: FeError) -> bool:
        rolled = [site for site, is_fixed in self.fixed_trips.items() if is_fixed]
        if self.changed:
            return True
        if self.is_autograd_optional:
            self.uses_autograd = self.is_autograd_optional = self.differentiates = False
            self.autograd_refusal, self.changed = error, True
        elif isinstance(error, DataDependent) and self.untried:
            self.choose(self.untried[0], Treatment.ROLL)
        elif self.has_selections and not self.compacts:
            self.compacts = self.changed = True
        elif self.sliced and self.longest is None:
            self.longest, self.changed = scalars.maximum(*self.sliced), True
        elif rolled:
            self.obstacle = self.obstacle or error
            self.choose(rolled[-1], Treatment.UNROLL)
        return self.changed
