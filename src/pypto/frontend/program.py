"""A captured graph, on its way to the compiler and the runtime."""

from __future__ import annotations

import os
import time
import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pypto.error import FeError, MachineError, PyptoNote
from pypto.frontend import probes
from pypto.frontend.capture import Capture, identifier
from pypto.frontend.enums import RunMode
from pypto.frontend.finish import finish_block
from pypto.frontend.liveness import place_written
from pypto.frontend.platform import platform
from pypto.graph import ir
from pypto.graph.dtypes import Array
from pypto.graph.scalars import Var
from pypto.source import Location

if TYPE_CHECKING:
    from pypto.compiled import CompiledKernel
    from pypto.runtime.executable import Executable


def check_run_mode(requested: object) -> None:
    """Refuses anything but a run on the CPU model, so that no one takes that for a device."""
    if requested is not None and requested not in list(RunMode):
        raise FeError(f"run_mode must be pypto.RunMode.SIM or NPU, not {requested!r}")
    override = os.environ.get("PYPTO_RUN_MODE", "").lower()
    if override not in ("", "sim", "npu"):
        raise FeError(f"PYPTO_RUN_MODE must be sim or npu, not {override!r}")
    if override == "npu" or (not override and requested == RunMode.NPU):
        raise MachineError(
            "this kernel is set to run on an NPU, and launching on a device is not supported; "
            "set PYPTO_RUN_MODE=sim to run it on the CPU model"
        )


class Program:
    """One graph for one chip."""

    seconds_compiling = 0.0
    """In this process, by all programs."""

    def __init__(
        self,
        name: str,
        parameters: dict[str, ir.Buffer],
        capture: Capture,
        location: Location | None,
    ) -> None:
        capture.require_scope(capture.root)
        body = finish_block(capture)
        written = set(map(place_written, ir.walk(body)))
        self._probes = [probe for probe in capture.probes if probe.numbers.storage in written]
        extra = {b.storage.name: b for probe in self._probes for b in probe.buffers}
        extents = tuple(capture.named_extents.values())
        self.graph = ir.Graph(identifier(name) or "kernel", parameters | extra, extents, body)
        self.written = [buffer.storage in written for buffer in parameters.values()]
        self.platform, self.location = platform.name, location
        self._axes = [
            (extent, index, axis)
            for index, buffer in enumerate(parameters.values())
            for axis, extent in enumerate(buffer.shape)
            if isinstance(extent, Var)
        ]

    def extents(self, arrays: Sequence[Array]) -> dict[Var, int]:
        found: dict[Var, int] = {}
        for extent, index, axis in self._axes:
            size = arrays[index].shape[axis]
            if found.setdefault(extent, size) != size:
                name = list(self.graph.parameters)[index]
                raise FeError(f"{extent} is {found[extent]}, but axis {axis} of {name} is {size}")
        return found

    @cached_property
    def compiled(self) -> CompiledKernel:
        from pypto.chips import find_chip
        from pypto.compiler import compile_graph

        start = time.perf_counter()
        compiled = compile_graph(self.graph, find_chip(self.platform))
        Program.seconds_compiling += time.perf_counter() - start
        file, line = (self.location.file, self.location.line) if self.location else ("", 0)
        for note in compiled.notes:
            warnings.warn_explicit(f"{self.graph.name}: {note}", PyptoNote, file, line)
        return compiled

    @cached_property
    def _executable(self) -> Executable:
        from pypto.runtime.executable import Executable

        return Executable(self.compiled)

    def run(self, arrays: Sequence[Array]) -> None:
        for name, array, written in zip(
            self.graph.parameters, arrays, self.compiled.written, strict=False
        ):
            if written and not array.flags.writeable:
                raise FeError(f"the kernel writes {name}, but that array is read-only")
        extents = self.extents(arrays)
        findings = probes.allocate(self._probes)
        try:
            self._executable.run(
                [*arrays, *findings.values()], [extents[v] for v in self.compiled.extents]
            )
        finally:
            probes.report(self._probes, findings)
