"""Ascend C, compiled for the CPU model and ready to launch."""

from __future__ import annotations

import ctypes
import json
import numbers
import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pypto.chips import Chip, find_chip
from pypto.error import FeError, PyptoRtError
from pypto.runtime import library
from pypto.runtime.arguments import KernelParameter, Workspace
from pypto.runtime.faults import read_fault
from pypto.runtime.profiling import active_profiles
from pypto.runtime.sources import Source
from pypto.runtime.toolchain import build_kernel, thread_count

if TYPE_CHECKING:
    from pypto.graph.work import NeededWork

_IGNORABLE = ("race", "uninitialized", "tensor_size", "kernel_type")
_L1 = 2  # its place among the capacities


def blank_request(chip: Chip, auto_sync: bool, ignore: Collection[str]) -> library.LaunchRequest:
    """The chip and the checks, without a kernel."""
    if not set(ignore) <= set(_IGNORABLE):
        raise FeError(f"ignore= takes a list of {', '.join(_IGNORABLE)}, not {ignore!r}")
    return library.LaunchRequest(
        mixed="kernel_type" in ignore,
        arch=chip.arch,
        cube_cores=chip.cube_cores,
        capacity=(
            0,
            chip.ub_physical if chip.arch == 2201 else chip.ub,
            *(chip.l1_physical, chip.l0a, chip.l0b, chip.l0c, chip.bias_table),
        ),
        auto_sync=auto_sync,
        check_races="race" not in ignore,
        check_junk="uninitialized" not in ignore,
        check_tensor_sizes="tensor_size" not in ignore,
        arithmetic=True,
    )


class Kernel:
    """`kernel[blocks](*arguments)` runs it; the arguments follow its C signature."""

    def __init__(
        self,
        source: Source,
        entry: str | None = None,
        platform: str | None = None,
        auto_sync: bool = False,
        *,
        ignore: Collection[str] = (),
        time_limit: float | None = None,
    ) -> None:
        self.source = source
        self.chip = chip = find_chip(platform)
        self._request = request = blank_request(chip, auto_sync, ignore)
        self.entry = source.entry(entry, chip.arch)
        self.time_limit = time_limit
        library.model()
        self.binary = build_kernel(source, self.entry, chip.arch)
        try:
            self._code = ctypes.CDLL(str(self.binary))
        except OSError as error:
            raise PyptoRtError(
                f"{source.name} uses something that device code does not have: {error}"
            ) from None
        self.parameters = self._read_signature()
        request.entry = ctypes.cast(self._code.pypto_entry, ctypes.c_void_p)
        request.cubes_per_block, request.vectors_per_block = self.entry.cubes, self.entry.vectors
        request.mixed |= self.entry.mixed
        if self.entry.cubes and self.entry.vectors:
            request.capacity[_L1] = chip.l1

    def _read_signature(self) -> tuple[KernelParameter, ...]:
        self._code.pypto_signature.restype = ctypes.POINTER(ctypes.c_int)
        table = self._code.pypto_signature()
        names = self.entry.parameters
        if len(names) != table[0]:  # a macro hides them
            names = tuple(f"argument {i + 1}" for i in range(table[0]))
        return tuple(
            KernelParameter.decode(n, *table[1 + 3 * i : 4 + 3 * i]) for i, n in enumerate(names)
        )

    def get_kernel_source(self) -> str:
        return self.source.text

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return partial(self._call, blocks)

    def _call(self, blocks: int, *arguments: Any) -> None:
        self.launch(blocks, arguments)

    def launch(
        self,
        blocks: int,
        arguments: Sequence[Any],
        read_only: Collection[int] = (),
        work: NeededWork | None = None,
    ) -> None:
        """`read_only` holds the positions of arguments that the kernel must not write. `work` is
        the arithmetic that it has to do, for a profile's limit."""
        request = self._prepare(blocks, arguments, read_only)
        profiles = active_profiles()
        if not profiles:
            self._send(request)
            return
        from pypto.runtime.estimate import read_estimate

        innermost = profiles[-1]
        request.timing = library.timing_of(self.chip)
        request.warm_l2, request.span_limit = innermost.warm_l2, innermost.trace_limit
        if not innermost.arithmetic:
            request.arithmetic = request.check_races = request.check_junk = False
        workspace = sum(int(value.nbytes) for value in arguments if isinstance(value, Workspace))
        record = read_estimate(
            self._send(request),
            self.entry,
            self.source,
            self.chip,
            workspace,
            innermost.warm_l2,
            work,
        )
        for profile in profiles:
            profile.launches.append(record)

    def journal(self, blocks: int, arguments: Sequence[Any]) -> list[list[list[Any]]]:
        """Launches, and lists for each core what it did, so that a verdict can be checked by
        other means. An entry is `[set | wait | barrier | drain | signal | await, pipe, line, key]`,
        `[read | write | atomic, pipe, line, serial, memory, length, starts]`, or before the
        accesses of an Mmad `[product, pipe, line, [m, n]]`."""
        request = self._prepare(blocks, arguments, ())
        request.timing, request.keeps_journal = library.timing_of(self.chip), True
        cores: list[list[list[Any]]] = json.loads(self._send(request).journal)
        return cores

    def _prepare(
        self, blocks: int, arguments: Sequence[Any], read_only: Collection[int]
    ) -> library.LaunchRequest:
        if not isinstance(blocks, numbers.Integral) or not 1 <= blocks <= 65535:
            raise FeError(f"a launch takes 1 to 65535 blocks, not {blocks!r}")
        if len(arguments) != len(self.parameters):
            names = ", ".join(parameter.name for parameter in self.parameters)
            raise FeError(
                f"{self.entry.expression}({names}) takes {len(self.parameters)} arguments, "
                f"not {len(arguments)}"
            )
        values, memories = [], []
        for position, (parameter, value) in enumerate(zip(self.parameters, arguments, strict=True)):
            if not parameter.is_pointer:
                values.append(ctypes.create_string_buffer(parameter.scalar(value)))
                continue
            values.append(ctypes.create_string_buffer(8))  # the library puts the address here
            if value is not None:
                address, size, writable = parameter.memory(value)
                writable = writable and position not in read_only
                memories.append((address, size, parameter.name.encode(), position, writable))

        request = library.LaunchRequest.from_buffer_copy(self._request)
        request.parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        request.values = values  # keeps them alive
        request.arguments = (library.LaunchArgument * len(memories))(*memories)
        request.argument_count = len(memories)
        request.blocks = int(blocks)
        request.threads = thread_count()
        return request

    def _send(self, request: library.LaunchRequest) -> library.LaunchReply:
        reply = library.launch(request, self.time_limit)
        if reply.printed:
            sys.stdout.write(reply.printed)
        if reply.fault.startswith('["cancelled"'):
            if self.time_limit is None:
                raise KeyboardInterrupt
            raise TimeoutError(f"{self.entry.expression} ran for more than {self.time_limit} s")
        if reply.fault:
            raise read_fault(reply.fault, self.source)
        return reply


def load_text(
    text: str,
    entry: str | None = None,
    platform: str | None = None,
    auto_sync: bool = False,
    name: str = "ascendc.cpp",
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    ignore: Collection[str] = (),
    time_limit: float | None = None,
) -> Kernel:
    """Like `load_source`, for Ascend C in a string. Messages call it `name`."""
    source = Source(text, name, None, *_options(defines, include_dirs))
    return Kernel(source, entry, platform, auto_sync, ignore=ignore, time_limit=time_limit)


def load_source(
    path: str | os.PathLike[str],
    entry: str | None = None,
    platform: str | None = None,
    auto_sync: bool = False,
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Iterable[str | os.PathLike[str]] = (),
    ignore: Collection[str] = (),
    time_limit: float | None = None,
) -> Kernel:
    """Compiles a file of Ascend C for the model.

    `entry` is needed if there are several kernels, or for a template: "add<half, 256>".
    `defines` and `include_dirs` are a compiler's -D and -I; a value of None defines a bare name.
    `auto_sync` assumes the synchronisation that the vendor's compiler adds. `ignore` may list
    "race", "uninitialized", "tensor_size" and "kernel_type", which docs/model.md explains.
    A launch longer than `time_limit` seconds raises TimeoutError.
    """
    source = read_source(Path(path), *_options(defines, include_dirs))
    return Kernel(source, entry, platform, auto_sync, ignore=ignore, time_limit=time_limit)


def _options(
    defines: Mapping[str, object] | None, include_dirs: Iterable[str | os.PathLike[str]]
) -> tuple[tuple[str, ...], tuple[Path, ...]]:
    if not isinstance(defines, Mapping | None):
        raise FeError(f"defines= takes a dict of names and values, not {defines!r}")
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    macros = (
        name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in (defines or {}).items()
    )
    return tuple(macros), tuple(map(Path, include_dirs))


def read_source(
    path: Path, defines: tuple[str, ...] = (), include_dirs: tuple[Path, ...] = ()
) -> Source:
    try:
        text = path.read_text("utf-8", "replace")
    except OSError as error:
        raise FeError(f"cannot read {path}: {error.strerror}") from None
    return Source(text, str(path), path.absolute().parent, defines, include_dirs)
