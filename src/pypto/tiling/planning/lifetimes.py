"""Tells which parts of the workspace are never in use together, and so may be the same bytes."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeAlias

from pypto.graph import ir
from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Item

Tenant: TypeAlias = ir.Storage | plan.Spread
"""A spread loop stands for the slots of all its members."""
Arms: TypeAlias = tuple[tuple[plan.Fork, bool], ...]


@dataclass(frozen=True)
class _Lifetime:
    first: int
    last: int
    arms: Arms
    """Every use lies inside these."""


class Lifetimes:
    """Cores run at their own pace, so only a barrier ends a lifetime. None is added for that."""

    def __init__(self, body: list[Item]) -> None:
        uses: dict[Tenant, list[tuple[int, Arms]]] = defaultdict(list)
        self.barriers: dict[Arms, list[int]] = defaultdict(list)
        for time, (item, arms) in enumerate(_in_order(body, ())):
            if isinstance(item, plan.Barrier):
                self.barriers[arms].append(time)
            for inner in plan.walk([item]):
                tenants: list[Tenant] = [region.storage for region, _ in plan.effects_of(inner)]
                for tenant in [inner] if isinstance(inner, plan.Spread) else tenants:
                    uses[tenant].append((time, arms))
        self.lifetimes = {
            tenant: _Lifetime(each[0][0], each[-1][0], _common(each[0][1], each[-1][1]))
            for tenant, each in uses.items()
        }

    def are_apart(self, one: Tenant, other: Tenant) -> bool:
        if one not in self.lifetimes or other not in self.lifetimes:
            return True
        early, late = sorted((self.lifetimes[x] for x in (one, other)), key=lambda x: x.first)
        if any((fork, not outcome) in late.arms for fork, outcome in early.arms):
            return True
        # A barrier counts if it is passed whenever both are used.
        passed = (x.arms[:depth] for x in (early, late) for depth in range(len(x.arms) + 1))
        times = (self.barriers[arms] for arms in passed)
        return any(bisect_right(each, early.last) < bisect_left(each, late.first) for each in times)


def _in_order(body: list[Item], arms: Arms) -> Iterator[tuple[Item, Arms]]:
    """A loop is one step: its next trip comes back to all that it uses."""
    for item in body:
        if isinstance(item, plan.Fork):
            yield from _in_order(item.if_true, (*arms, (item, True)))
            yield from _in_order(item.if_false, (*arms, (item, False)))
        else:
            yield item, arms


def _common(one: Arms, other: Arms) -> Arms:
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))
    return tuple(arm for arm, _ in pairs)
