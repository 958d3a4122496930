"""Words that are a slip of the hand away from one that means something."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.design.documents.text import name_key

_SHORTEST = 3
"""Below this length any word is close to any other."""
_LONG = 9
"""From this length on, two slips still leave no doubt."""


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The one of `known` that `word` was meant to be. None if it is one of them, or far off."""
    typed, keys = name_key(word), {name_key(name): name for name in known}
    if typed in keys:
        return None
    for key, name in keys.items():
        length = min(len(typed), len(key))
        if length >= _SHORTEST and _is_within(typed, key, 1 + (length >= _LONG)):
            return name
    return None


def _is_within(one: str, other: str, slips: int) -> bool:
    """A slip adds, drops or changes a character, or swaps two neighbours."""
    if one == other:
        return True
    if not slips or abs(len(one) - len(other)) > slips:
        return False
    pairs = enumerate(zip(one, other, strict=False))
    at = next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
    one, other = one[at:], other[at:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] if one[:2] == other[:2][::-1] else []
    return any(_is_within(*rest, slips - 1) for rest in rests)
