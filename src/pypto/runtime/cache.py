"""Built files, kept under the hash of everything that went into them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from pypto.error import MachineError

_LAYOUT = "v1"


def cache_dir() -> Path:
    if chosen := os.environ.get("PYPTO_CACHE_DIR"):
        return Path(chosen).absolute()
    import platformdirs

    return platformdirs.user_cache_path("pypto")


def digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def cache_path(section: str, key: str) -> Path:
    return cache_dir() / _LAYOUT / section / f"{key}.so"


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
