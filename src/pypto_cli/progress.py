"""Shows on standard error what is under way: a spinner on a terminal, and otherwise lines."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

from pypto_cli.printing import printable, say

LONGEST_SILENCE_SECONDS = 10.0


class _Heartbeat:
    def __init__(self) -> None:
        self.doing, self.spoke_at, self.is_spinning = "", 0.0, False

    def beat_until(self, ended: threading.Event) -> None:
        started = self.spoke_at = time.monotonic()
        while not ended.wait(LONGEST_SILENCE_SECONDS / 10):
            now = time.monotonic()
            if now - self.spoke_at >= LONGEST_SILENCE_SECONDS and not self.is_spinning:
                self.spoke_at = now
                say((f"{self.doing} ({now - started:.0f} s so far)", "dim"), to_stderr=True)


_heartbeat = _Heartbeat()


@contextmanager
def never_silent(command: str) -> Iterator[None]:
    """Repeats what is under way whenever nothing has been shown for a while."""
    _heartbeat.doing, ended = f"pypto {command}", threading.Event()
    thread = threading.Thread(target=_heartbeat.beat_until, args=[ended], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


class Spinner:
    def __init__(self, title: str = "") -> None:
        console = Console(stderr=True)
        self._status = console.status(Text(printable(title))) if console.is_terminal else None

    def __enter__(self) -> Spinner:
        if self._status:
            self._status.start()
            _heartbeat.is_spinning = True
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()
            _heartbeat.is_spinning = False

    def show(self, state: str, news: str = "") -> None:
        """`state` is all that is under way, and `news` the line that a log gets for it."""
        _heartbeat.doing = state or _heartbeat.doing
        if self._status:
            self._status.update(Text(printable(state)))
        elif news:
            _heartbeat.spoke_at = time.monotonic()
            say(news, to_stderr=True)


@contextmanager
def activity(title: str) -> Iterator[Callable[[str], None]]:
    with Spinner(title) as spinner:
        yield lambda text: spinner.show(f"{title}: {text}", f"{title}: {text}")
