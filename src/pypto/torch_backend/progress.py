"""Shows how far a long compile has come, on standard error."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")

_PATIENCE_S = 3
_LOG_INTERVAL_S = 10


def tracked(items: Sequence[T], title: str, is_shown: bool) -> Iterator[T]:
    """Silent while it is quick. Then a terminal gets a bar, and a log a line now and then."""
    console, due = Console(stderr=True), time.monotonic() + _PATIENCE_S
    for done, item in enumerate(items):
        if is_shown and time.monotonic() >= due:
            if console.is_terminal:
                rest = items[done:]
                yield from track(rest, title, len(items), done, console=console, transient=True)
                return
            console.print(f"{title}: {done} of {len(items)}", highlight=False, markup=False)
            due = time.monotonic() + _LOG_INTERVAL_S
        yield item
