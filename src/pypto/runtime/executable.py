"""A compiled kernel with its host side: block count, workspace and tiling."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pypto.compiled import CompiledKernel
from pypto.error import CHECK_ERRORS, FeError, PyptoRtError
from pypto.graph.dtypes import Array
from pypto.graph.ir import STATUS_BYTES, Failure, Graph
from pypto.graph.scalars import evaluate
from pypto.graph.work import work_of
from pypto.runtime.arguments import Workspace
from pypto.runtime.device import DeviceArray, DeviceKernel, Npu
from pypto.runtime.kernel import Kernel, read_source
from pypto.runtime.profiling import active_profiles
from pypto.runtime.sources import Source

_FILE = "ascendc.cpp"


def new_status() -> Array:
    return np.zeros(STATUS_BYTES, np.uint8)


def raise_reported(status: Array, failures: Sequence[Failure]) -> None:
    if number := int(status.view(np.int32)[0]):
        failure = failures[number - 1]
        raise CHECK_ERRORS[failure.error](failure.message)


class Executable:
    """PYPTO_DUMP_PATH and PYPTO_OVERRIDE_PATH are read at each run, so they can change."""

    def __init__(self, compiled: CompiledKernel, graph: Graph | None = None) -> None:
        """`graph` is what it was compiled from."""
        self.compiled, self._graph = compiled, graph
        self._generated = Source(compiled.source, _FILE)
        self._kernels: dict[Npu | None, Kernel | DeviceKernel] = {}
        self._dumped_to: Path | None = None
        # Tensors that the kernel only reads, and the tiling.
        self._read_only = {i for i, written in enumerate(compiled.written) if not written}
        self._read_only.add(len(compiled.written) + 1)
        self._dump()

    @property
    def source(self) -> str:
        """The Ascend C that a run would execute now."""
        return self._current_source().text

    def kernel(self, npu: Npu | None = None) -> Kernel | DeviceKernel:
        """That Ascend C, built for the device or, without one, for the CPU model."""
        source = self._current_source()
        if npu not in self._kernels or self._kernels[npu].source != source:
            if source is not self._generated:
                print(
                    f"pypto: running {source.name} in place of the generated code", file=sys.stderr
                )
            built = source, self.compiled.entry, self.compiled.platform
            auto_sync = self.compiled.auto_sync
            self._kernels[npu] = DeviceKernel(*built, npu) if npu else Kernel(*built, auto_sync)
        return self._kernels[npu]

    def run(self, arrays: Sequence[Any], extents: Sequence[int], npu: Npu | None = None) -> None:
        self._dump()
        if npu is None and any(isinstance(array, DeviceArray) for array in arrays):
            raise FeError("the CPU model cannot read a tensor that is on an NPU; pass its .cpu()")
        kernel = self.kernel(npu)
        values = dict(zip(self.compiled.extents, map(int, extents), strict=True))
        for condition, text in self.compiled.requirements:
            if not evaluate(condition, values):
                raise PyptoRtError(text)
        blocks = evaluate(self.compiled.blocks, values)
        if blocks == 0:
            return
        workspace = Workspace(evaluate(self.compiled.workspace_bytes, values))
        tiling = np.array(extents, np.int64)
        failures = self.compiled.failures
        status = [new_status()] if failures else []
        launch = blocks, [*arrays, *status, workspace, tiling], self._read_only
        if self._graph and active_profiles() and isinstance(kernel, Kernel):
            kernel.launch(*launch, work_of(self._graph, values))
        else:
            kernel.launch(*launch)
        for words in status:
            raise_reported(words, failures)

    def _folder(self, variable: str) -> Path | None:
        root = os.environ.get(variable)
        return Path(root, self.compiled.name) if root else None

    def _override(self) -> Path | None:
        folder = self._folder("PYPTO_OVERRIDE_PATH")
        return folder / _FILE if folder and (folder / _FILE).is_file() else None

    def _current_source(self) -> Source:
        override = self._override()
        return read_source(override) if override else self._generated

    def _dump(self) -> None:
        folder = self._folder("PYPTO_DUMP_PATH")
        if folder is None or folder == self._dumped_to:
            return
        files = {**self.compiled.levels, _FILE: self.compiled.source}
        override = self._override()
        if override and override.resolve() == (folder / _FILE).resolve():
            del files[_FILE]  # it holds the user's edits
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / name).write_text(text, "utf-8")
        except OSError as error:
            raise PyptoRtError(f"cannot write to PYPTO_DUMP_PATH: {error}") from None
        self._dumped_to = folder
