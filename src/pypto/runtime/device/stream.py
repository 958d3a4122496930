"""Puts one launch on a stream, waits for it, and times it if someone asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from ctypes import c_float

from pypto.runtime.device.memory import Scope

_listeners: ContextVar[tuple[list[float], ...]] = ContextVar("device_times", default=())


@contextmanager
def device_times() -> Iterator[list[float]]:
    """Collects the microseconds between events either side of each launch on a device."""
    times: list[float] = []
    token = _listeners.set((*_listeners.get(), times))
    try:
        yield times
    finally:
        _listeners.reset(token)


def run_on_stream(scope: Scope, stream: int | None, enqueue: Callable[[int], None]) -> None:
    acl, listeners = scope.acl, _listeners.get()
    if stream is None:
        stream = scope.make("aclrtCreateStream", "aclrtDestroyStream")
    events = [scope.make("aclrtCreateEvent", "aclrtDestroyEvent") for _ in range(2) if listeners]
    try:
        for event in events[:1]:
            acl.aclrtRecordEvent(event, stream)
        enqueue(stream)
        for event in events[1:]:
            acl.aclrtRecordEvent(event, stream)
    finally:
        # Also on an error or Ctrl-C: the memory must not be freed under a running kernel.
        acl.aclrtSynchronizeStream(stream)
    if events:
        milliseconds = c_float()
        acl.aclrtEventElapsedTime(milliseconds, *events)
        for times in listeners:
            times.append(1000 * milliseconds.value)
