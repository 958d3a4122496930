"""Ascend C, compiled by bisheng and ready to launch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from ctypes import c_char_p, c_uint32, c_void_p
from functools import partial
from typing import Any

from pypto.chips import find_chip
from pypto.runtime.arguments import KernelParameter
from pypto.runtime.device import bisheng
from pypto.runtime.device.launch import Launcher, addresses, load_function
from pypto.runtime.device.target import Npu
from pypto.runtime.sources import Source


class DeviceKernel:
    """The twin of `pypto.runtime.Kernel`. Without `parameters`, each must be a `GM_ADDR`."""

    def __init__(
        self,
        source: Source,
        entry: str | None = None,
        platform: str | None = None,
        npu: Npu | None = None,
        parameters: Sequence[KernelParameter] | None = None,
    ) -> None:
        self.source, self.chip, self.npu = source, find_chip(platform), npu or Npu()
        self.entry = source.entry(entry, self.chip.arch)
        self.parameters = addresses(self.entry.parameters) if parameters is None else parameters
        self.binary = bisheng.build_kernel(
            source, self.entry, self.parameters, self.chip.arch, self.npu.options
        )
        self._function = load_function(self.binary, bisheng.LAUNCH, c_uint32, c_void_p, c_void_p)

    def _enqueue(self, blocks: int, stream: int, values: Sequence[bytes]) -> None:
        self._function(blocks, stream, (c_char_p * len(values))(*values))

    def get_kernel_source(self) -> str:
        return self.source.text

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return partial(self._call, blocks)

    def _call(self, blocks: int, *arguments: Any) -> None:
        self.launch(blocks, arguments)

    def launch(
        self, blocks: int, arguments: Sequence[Any], read_only: Collection[int] = ()
    ) -> None:
        """Host arrays at the positions in `read_only` are not copied back."""
        launcher = Launcher(self._enqueue, self.parameters, self.chip)
        launcher.launch(self.npu, blocks, arguments, read_only)
