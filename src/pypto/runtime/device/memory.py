"""The device memory of one launch."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from pypto.runtime.device.acl import (
    DEVICE_TO_HOST,
    HOST_TO_DEVICE,
    HUGE_PAGES_FIRST,
    Acl,
    DeviceError,
)

_BLOCK = 32


@dataclass(frozen=True)
class HostSpan:
    address: int
    size: int
    is_written: bool


class Allocations(ExitStack):
    """Gives back what it made, whatever happens."""

    def __init__(self, acl: Acl) -> None:
        super().__init__()
        self.acl = acl

    def make(self, create: str, destroy: str, *arguments: int) -> int:
        handle = self.acl.create(create, *arguments)

        @self.push
        def release(_: object, error: BaseException | None, __: object) -> None:
            # After a fault this may fail too, and the fault is what the user needs to see.
            with suppress(*[DeviceError] if error else []):
                getattr(self.acl, destroy)(handle)

        return handle

    def allocate(self, size: int) -> int:
        """Never empty, which ACL refuses, and in whole blocks, which is how the chip reads."""
        return self.make(
            "aclrtMalloc", "aclrtFree", max(-(-size // _BLOCK), 1) * _BLOCK, HUGE_PAGES_FIRST
        )

    def upload(self, spans: Sequence[HostSpan]) -> dict[HostSpan, int]:
        """Where each span now lies. Those that overlap on the host overlap alike on the device.

        Outputs go up too, since a kernel need not write all of one.
        """
        runs: list[tuple[int, int, list[HostSpan]]] = []
        for span in sorted(spans, key=lambda span: span.address):
            start, end, members = span.address, 0, list[HostSpan]()
            if runs and span.address < runs[-1][1]:
                start, end, members = runs.pop()
            runs.append((start, max(end, span.address + span.size), [*members, span]))
        places = {}
        for start, end, members in runs:
            base = self.allocate(end - start)
            self._copy(base, start, end - start, HOST_TO_DEVICE)
            places.update({span: base + span.address - start for span in members})
        return places

    def download(self, places: dict[HostSpan, int]) -> None:
        for span, address in places.items():
            if span.is_written:
                self._copy(span.address, address, span.size, DEVICE_TO_HOST)

    def _copy(self, destination: int, source: int, size: int, direction: int) -> None:
        if size:
            self.acl.aclrtMemcpy(destination, size, source, size, direction)
