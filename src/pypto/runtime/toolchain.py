"""The host C++ compiler, and what we build with it: the model library once, then each kernel."""

from __future__ import annotations

import os
import platform
import re
import shlex
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from pypto.chips import Chip
from pypto.error import MachineError, PyptoRtError
from pypto.runtime import host_api
from pypto.runtime.cache import cache_dir, cache_path, digest, ensure, is_intact
from pypto.runtime.host_code import without_host_code
from pypto.runtime.host_compiler import compiler as compiler
from pypto.runtime.host_compiler import explain, run_compiler
from pypto.runtime.launch_syntax import as_plain_cpp
from pypto.runtime.model_headers import INCLUDE, QUOTED_INCLUDE
from pypto.runtime.sources import Entry, Source

_MODEL = Path(__file__).with_name("model")
# A plain char is unsigned on aarch64, and a kernel must give the same on every host.
_COMMON = ["-std=c++17", "-fPIC", "-fno-strict-aliasing", "-fwrapv", "-fsigned-char", "-pipe"]
_LIBRARY = [
    *["-fno-math-errno", "-fno-trapping-math", "-ffp-contract=fast"],
    "-fno-semantic-interposition",
    *(
        ["-march=native", "-mprefer-vector-width=512"]
        if platform.machine() == "x86_64"
        else ["-mcpu=native"]
    ),
]
_VECTORISED = {
    *["arithmetic", "conversion", "elementwise", "fixpipe", "fractals", "masks"],
    *["memory_system", "mmad", "numerics", "rearrange", "reduce"],
}
_RARE = {
    *["constants", "cross_core", "fault", "launch", "microscaling", "printing", "queues"],
    *["requests", "shaped_copy", "shared_words", "signals", "special_registers", "timing"],
}
_DEVICE_CODE = [
    *["-O0", "-ffp-contract=off"],
    # The device compiler is a clang, which refuses these.
    *["-Werror=narrowing", "-Werror=return-type"],
    # Not every host traps on a division by zero.
    *["-fsanitize=integer-divide-by-zero", "-fsanitize-undefined-trap-on-error"],
    # Calls the library in each basic block, which counts those of functions that are not exported.
    *["-fsanitize-coverage=trace-pc", "-fvisibility=hidden"],
]
# A kernel's own functions come first, or an entry named `exp` would be the C library's.
_LINK = ["-nodefaultlibs", "-Wl,-Bsymbolic"]
_KERNEL = [*_DEVICE_CODE, "-shared", "-fno-exceptions", "-fno-rtti"]
_one_header = threading.Lock()


@dataclass(frozen=True)
class MachineFacts:
    """For `pypto doctor`."""

    compiler: str | None
    compiler_version: str | None
    cache_dir: Path
    cache_bytes: int
    library_built: bool
    threads: int


def machine_facts() -> MachineFacts:
    # Only what is named by a digest: scratch folders come and go while another process compiles.
    patterns = ("*/*/[0-9a-f]*.*o", "*/*/[0-9a-f]*/*.*[oh]")
    size = sum(path.stat().st_size for pattern in patterns for path in cache_dir().glob(pattern))
    try:
        command = compiler()
    except MachineError:
        return MachineFacts(None, None, cache_dir(), size, False, thread_count())
    version = run_compiler(["--version"]).stdout.partition("\n")[0]
    built = is_library_built()
    return MachineFacts(shlex.join(command), version, cache_dir(), size, built, thread_count())


def thread_count() -> int:
    chosen = os.environ.get("PYPTO_NUM_THREADS")
    if not chosen:
        return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    if not chosen.isdecimal() or int(chosen) < 1:
        raise PyptoRtError(f"PYPTO_NUM_THREADS must be a positive number, not {chosen!r}")
    return int(chosen)


def _compiler_key(command: tuple[str, ...]) -> str:
    binary = Path(command[0]).stat()
    return digest(*command, f"{binary.st_size} {binary.st_mtime_ns}", *_COMMON)


@cache
def _key(command: tuple[str, ...], folder: Path, *settings: str) -> str:
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".h", ".cpp"))
    texts = (path.read_text("utf-8") for path in files)
    return digest(_compiler_key(command), *settings, *texts)


def _library_key(command: tuple[str, ...]) -> str:
    return digest(*(_key(command, f, *_LIBRARY, _processor()) for f in (INCLUDE, _MODEL / "src")))


@cache
def _processor() -> str:
    """Its instruction sets, since one cache folder may serve several machines."""
    if sys.platform != "linux":
        return platform.machine()
    with open("/proc/cpuinfo") as info:
        return next((line for line in info if line.startswith(("flags", "Features"))), "")


def is_library_built() -> bool:
    return is_intact(cache_path("model", _library_key(compiler())))


def build_library() -> Path:
    return ensure(cache_path("model", _library_key(compiler())), _compile_library)


def _run(arguments: list[str]) -> None:
    result = run_compiler(arguments)
    if result.returncode:
        raise MachineError(f"{compiler()[0]} cannot build the CPU model:\n{result.stderr}")


def _level(source: Path) -> str:
    """Only loops over elements repay the time that the highest level takes to compile. What lies
    in a folder of its own only issues instructions."""
    if source.parent.name != "src":
        return "-O0"
    return "-O3" if source.stem in _VECTORISED else "-O1" if source.stem in _RARE else "-O2"


def _with_headers(path: Path, found: dict[Path, str]) -> dict[Path, str]:
    if path not in found:
        found[path] = path.read_text("utf-8")
        for name in QUOTED_INCLUDE.findall(found[path]):
            places = (folder / name for folder in (path.parent, INCLUDE, _MODEL / "src"))
            _with_headers(next(place.resolve() for place in places if place.is_file()), found)
    return found


def _library_object(source: Path, scratch: Path) -> str:
    """Kept under its own text and its headers', so that an edit compiles only what it affects."""
    flags = [*_COMMON, *_LIBRARY, _level(source)]
    files, common = _with_headers(source, {}), (_MODEL / "src/launch.h").resolve()
    # Reading this header would take most files longer than all else.
    has_common = common.with_name("core.h") in files

    def compile_object(output: Path) -> None:
        options = [*flags, f"-I{INCLUDE}", f"-I{common.parent}"]
        if has_common:
            header = scratch / ("plain.h" if _level(source) == "-O0" else "optimised.h")
            with _one_header:
                if not header.exists():
                    header.write_text(f'#include "{common.name}"\n')
                    _run([*options, "-x", "c++-header", str(header), "-o", f"{header}.gch"])
            options += ["-include", str(header)]
        _run([*options, "-c", str(source), "-o", str(output)])

    texts = (_with_headers(common, files) if has_common else files).values()
    key = digest(_compiler_key(compiler()), *flags, _processor(), *texts)
    return str(ensure(cache_path("model", key).with_suffix(".o"), compile_object))


def _compile_library(output: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    from rich.console import Console
    from rich.progress import track

    sources = sorted(_MODEL.glob("src/**/*.cpp"), key=_level, reverse=True)
    console = Console(stderr=True)
    title = "Building the CPU model for this machine (once)"
    with ThreadPoolExecutor(thread_count()) as pool:
        built = pool.map(partial(_library_object, scratch=output.parent), sources)
        if console.is_terminal:
            objects = list(track(built, title, len(sources), console=console, transient=True))
        else:
            console.print(title, highlight=False)
            objects = list(built)
    _run(["-shared", "-pthread", *objects, "-ldl", "-o", str(output)])


def build_kernel(source: Source, entry: Entry, arch: int) -> Path:
    """A shared library with `pypto_entry` and `pypto_signature`, which needs the model's."""
    unit = f"""{source.unit(without_host_code)}
#line 1 "the entry"
#include "model_entry.h"
#pragma GCC visibility push(default)
extern "C" void pypto_entry(void** values) {{ pypto_model::call(&{entry.expression}, values); }}
extern "C" const int* pypto_signature() {{ return pypto_model::signature(&{entry.expression}); }}
"""
    headers_key = _key(compiler(), INCLUDE, platform.machine())
    key = digest(headers_key, *_KERNEL, *_LINK, str(arch), unit, source.expanded(arch))

    def compile_kernel(output: Path) -> None:
        # Symbols come from the model library and the process, which are loaded first.
        link = _LINK if sys.platform == "linux" else ["-undefined", "dynamic_lookup"]
        # A file of its own, so that quoted includes never come from the working directory.
        file = output.with_suffix(".cpp")
        file.write_text(unit, "utf-8")
        ready = _precompiled_header(headers_key, *source.model_options(arch))
        options = [*_COMMON, *_KERNEL, f"-I{ready}", *source.options(arch), *link]
        result = run_compiler([*options, str(file), "-o", str(output)])
        if result.returncode:
            message = explain(source.name, result.stderr, source.line)
            if any("<<<" in text for text in source.headers.values()):
                message += "\nHost code is set aside only in the file itself, not in its headers."
            raise PyptoRtError(message)

    return ensure(cache_path("kernels", key), compile_kernel)


def _precompiled_header(headers_key: str, *options: str) -> Path:
    """A folder to search first. GCC takes the header from it if that changes no meaning."""
    flags = [*_COMMON, *_KERNEL, *options]

    def precompile(output: Path) -> None:
        header = str(INCLUDE / "kernel_operator.h")
        _run([*flags, "-c", "-x", "c++-header", header, "-o", str(output)])

    folder = cache_path("model", digest(headers_key, *flags)).with_suffix("")
    return ensure(folder / "kernel_operator.h.gch", precompile).parent


def build_program(sources: Sequence[Source], chip: Chip) -> Path:
    """An executable: the sources' own `main`, the model's ACL, and the model."""
    objects = [*(_program_object(source, chip) for source in sources), _acl_object()]
    inputs = [*map(str, objects), str(build_library())]

    def link(output: Path) -> None:
        result = run_compiler([*inputs, "-pthread", "-rdynamic", "-o", str(output)])
        if not result.returncode:
            return
        missing = dict.fromkeys(re.findall(r"undefined reference to .(.+).", result.stderr))
        if "main" in missing:
            raise PyptoRtError(
                f"{sources[0].name} has no main; load a lone kernel with pypto.runtime.load_source"
            )
        cause = f"nothing defines {', '.join(missing)}" if missing else result.stderr
        raise PyptoRtError(f"{sources[0].name} does not link: {cause}")

    return ensure(cache_path("programs", digest(*inputs)).with_suffix(".out"), link)


def _program_object(source: Source, chip: Chip) -> Path:
    options = [*host_api.compile_flags(chip), "-include", str(INCLUDE / "model_launch.h")]
    unit = as_plain_cpp(source.preprocessed(chip.arch, *options))

    def compile_unit(output: Path) -> None:
        file = output.with_suffix(".ii")
        file.write_text(unit, "utf-8")
        result = run_compiler([*_COMMON, *_DEVICE_CODE, "-c", str(file), "-o", str(output)])
        if result.returncode:
            raise PyptoRtError(explain(source.name, result.stderr, source.line))

    key = digest(_compiler_key(compiler()), *_DEVICE_CODE, unit)
    return ensure(cache_path("programs", key).with_suffix(".o"), compile_unit)


def _acl_object() -> Path:
    """Not in the model's library, where it would hide the real ACL from the rest of a process."""
    flags = [*_COMMON, f"-I{INCLUDE}", f"-I{_MODEL / 'src'}", str(_MODEL / "program/acl.cpp")]

    key = _key(compiler(), _MODEL / "program", _library_key(compiler()))
    return ensure(
        cache_path("model", key).with_suffix(".o"),
        lambda output: _run([*flags, "-c", "-o", str(output)]),
    )
