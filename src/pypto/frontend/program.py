"""A captured graph, on its way to the compiler and the runtime."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pypto.chips import find_chip
from pypto.compiled import CompiledKernel
from pypto.error import FeError, PyptoNote
from pypto.frontend import probes
from pypto.frontend.capture import Capture, identifier
from pypto.frontend.enums import RunMode
from pypto.frontend.finish import finish_block
from pypto.frontend.liveness import place_written
from pypto.frontend.platform import platform
from pypto.graph import ir, scalars
from pypto.graph.dtypes import Array
from pypto.graph.scalars import Var
from pypto.kernel_cache import compile_cached
from pypto.runtime.device import DeviceArray, Npu, choose_npu
from pypto.runtime.executable import Executable
from pypto.source import Location


def _npu_for(run_mode: object, arrays: Sequence[object]) -> Npu | None:
    """Without a `run_mode`, a kernel runs where its tensors are."""
    if run_mode is not None and run_mode not in list(RunMode):
        raise FeError(f"run_mode must be pypto.RunMode.SIM or NPU, not {run_mode!r}")
    if run_mode is None and any(isinstance(array, DeviceArray) for array in arrays):
        run_mode = RunMode.NPU
    return choose_npu(Npu() if run_mode == RunMode.NPU else None)


def _widened(array: Array, nbytes: int) -> Array:
    """The kernel reaches all arguments that overlap through the pointer of the first."""
    if not isinstance(array, np.ndarray):
        return array
    first_byte = array.reshape(-1).view(np.uint8)
    return np.lib.stride_tricks.as_strided(first_byte, (nbytes,), (1,))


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
        self._probes = [x for x in capture.part(probes.Probes) if x.numbers.storage in written]
        extra = {b.storage.name: b for probe in self._probes for b in probe.buffers}
        extents = tuple(capture.named_extents.values())
        if failures := ir.failures_in(body):
            extra[ir.status_name(parameters)] = ir.STATUS
        name = identifier(name) or "kernel"
        self.graph = ir.Graph(name, parameters | extra, extents, body, failures)
        self.written = [buffer.storage in written for buffer in parameters.values()]
        self.platform, self.location = platform.name, location
        storages = [buffer.storage for buffer in parameters.values()]
        self._shared = [
            (index, buffer.storage)
            for index, buffer in enumerate(parameters.values())
            if buffer.byte_offset == 0 and storages.count(buffer.storage) > 1
        ]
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
        start = time.perf_counter()
        compiled = compile_cached(self.graph, find_chip(self.platform))
        Program.seconds_compiling += time.perf_counter() - start
        file, line = (self.location.file, self.location.line) if self.location else ("", 0)
        for note in compiled.notes:
            warnings.warn_explicit(f"{self.graph.name}: {note}", PyptoNote, file, line)
        return compiled

    @cached_property
    def _executable(self) -> Executable:
        return Executable(self.compiled, self.graph)

    def run(self, arrays: Sequence[Array], run_mode: object = None) -> None:
        self.launch(arrays, self.extents(arrays), _npu_for(run_mode, arrays))

    def launch(self, arrays: Sequence[Array], extents: Mapping[Var, int], npu: Npu | None) -> None:
        for name, array, written in zip(
            self.graph.parameters, arrays, self.compiled.written, strict=False
        ):
            if written and not array.flags.writeable:
                state = "in fractals" if isinstance(array, DeviceArray) else "read-only"
                raise FeError(f"the kernel writes {name}, but that array is {state}")
        arrays = list(arrays)
        for index, storage in self._shared:
            arrays[index] = _widened(arrays[index], scalars.evaluate(storage.nbytes, extents))
        findings = probes.allocate(self._probes)
        try:
            self._executable.run(
                [*arrays, *findings.values()], [extents[v] for v in self.compiled.extents], npu
            )
        finally:
            probes.report(self._probes, findings)
