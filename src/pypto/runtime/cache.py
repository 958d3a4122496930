"""Built files, kept under the hash of everything that went into them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from pypto.error import MachineError

_LAYOUT = "v1"
_kernel_dir: ContextVar[Path | None] = ContextVar("kernel_dir", default=None)


def cache_dir() -> Path:
    if chosen := os.environ.get("PYPTO_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("pypto")


def digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def cache_path(section: str, key: str) -> Path:
    chosen = None if section == "model" else _kernel_dir.get()
    return (chosen or cache_dir()) / _LAYOUT / section / f"{key}.so"


@contextmanager
def kernels_kept_in(folder: Path | None) -> Iterator[None]:
    """Another place for kernels. The model's library is slow to build, so it stays where it is."""
    token = _kernel_dir.set(folder)
    try:
        yield
    finally:
        _kernel_dir.reset(token)


def ensure(path: Path, build: Callable[[Path], None]) -> Path:
    """`path`, built by one process only. It appears whole or not at all."""
    if path.exists():
        return path
    import tempfile

    import filelock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                    build(Path(scratch, path.name))
                    Path(scratch, path.name).replace(path)
    except OSError as error:
        raise MachineError(
            f"cannot write to the cache ({error}); set PYPTO_CACHE_DIR to a writable folder"
        ) from error
    return path
