"""The work of a loop's body, inside the scalar statements and the branches that guard all of it."""

from __future__ import annotations

from dataclasses import replace

from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Item


def is_scalar(item: Item) -> bool:
    return isinstance(item, plan.ScalarItem)


def _guard_of(body: list[Item]) -> plan.Fork | None:
    """The branch with one arm that holds all of the work, and comes last."""
    if not body or not isinstance(last := body[-1], plan.Fork):
        return None
    return last if last.if_true and not last.if_false and all(map(is_scalar, body[:-1])) else None


def core_of(body: list[Item]) -> list[Item]:
    guard = _guard_of(body)
    return core_of(guard.if_true) if guard else body


def with_core(body: list[Item], core: list[Item]) -> list[Item]:
    guard = _guard_of(body)
    return [*body[:-1], replace(guard, if_true=with_core(guard.if_true, core))] if guard else core
