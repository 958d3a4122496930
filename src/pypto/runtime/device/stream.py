"""Puts one launch on a stream, waits for it, and times it if someone asks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ctypes import c_float

from pypto.runtime.device.acl import THIS_THREAD, DeviceError
from pypto.runtime.device.memory import Allocations
from pypto.runtime.device.target import Npu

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


def run_on_stream(scope: Allocations, npu: Npu, enqueue: Callable[[int], None]) -> None:
    acl, stream, listeners = scope.acl, npu.stream, _listeners.get()
    if stream is None:
        stream = scope.make("aclrtCreateStream", "aclrtDestroyStream")
    events = [scope.make("aclrtCreateEvent", "aclrtDestroyEvent") for _ in range(2) if listeners]
    try:
        for event in events[:1]:
            acl.aclrtRecordEvent(event, stream)
        # `<<<>>>` reports failure only as the thread's last error, so an earlier one is cleared.
        with suppress(DeviceError):
            acl.aclrtGetLastError(THIS_THREAD)
        enqueue(stream)
        try:
            acl.aclrtGetLastError(THIS_THREAD)
        except DeviceError as error:
            raise DeviceError("the launch", error.status, error.detail) from None
        for event in events[1:]:
            acl.aclrtRecordEvent(event, stream)
    finally:
        # Also on an error or Ctrl-C: the memory must not be freed under a running kernel.
        if npu.timeout_ms is None:
            acl.aclrtSynchronizeStream(stream)
        else:
            acl.aclrtSynchronizeStreamWithTimeout(stream, npu.timeout_ms)
    if events:
        milliseconds = c_float()
        acl.aclrtEventElapsedTime(milliseconds, *events)
        for times in listeners:
            times.append(1000 * milliseconds.value)
