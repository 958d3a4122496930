"""Keeps one side of a core group from running so far ahead that its flag overflows."""

from __future__ import annotations

from dataclasses import replace

from pypto.tiling.planning import plan
from pypto.tiling.planning.plan import Barrier, Item, Unit

# A flag counts to 15. Each level of nesting gets this allowance afresh, hence the margin.
_MOST_UNANSWERED = 3


def answer_signals(body: list[Item]) -> list[Item]:
    """The body of a loop, with signals back wherever some path would lack them."""
    body = _limit_runs(body)
    for sender in Unit:
        if frozenset([sender]) in _senders_by_path(body):
            body.append(Barrier(sender.other, sender))
    return body


def _is_signal(item: Item) -> bool:
    return isinstance(item, Barrier) and item.source is not item.target


def _limit_runs(body: list[Item]) -> list[Item]:
    result: list[Item] = []
    unanswered = dict.fromkeys(Unit, 0)
    for item in body:
        if isinstance(item, plan.Repeat):
            item = replace(item, body=answer_signals(item.body))
        elif isinstance(item, plan.Fork):
            item = replace(
                item, if_true=_limit_runs(item.if_true), if_false=_limit_runs(item.if_false)
            )
        paths = _senders_by_path([item])
        for sender in (unit for unit in Unit if any(unit in path for path in paths)):
            if unanswered[sender] >= _MOST_UNANSWERED:
                result.append(Barrier(sender.other, sender))
                unanswered[sender] = 0
            unanswered[sender] += 1
            if all(sender in path for path in paths):
                unanswered[sender.other] = 0
        result.append(item)
    return result


def _senders_by_path(body: list[Item]) -> set[frozenset[Unit]]:
    """For each way through `body`, the sides that signal on it."""
    paths = {frozenset[Unit]()}
    for item in body:
        if isinstance(item, Barrier) and _is_signal(item):
            options = {frozenset([item.source])}
        elif isinstance(item, plan.Fork):
            options = _senders_by_path(item.if_true) | _senders_by_path(item.if_false)
        elif isinstance(item, plan.Repeat):
            options = _senders_by_path(item.body) | {frozenset()}
        else:
            continue
        paths = {path | option for path in paths for option in options}
    return paths
