"""SHA-256 digests, by which a rebuild knows what has changed."""

from __future__ import annotations

import hashlib
import os
from functools import cache
from pathlib import Path

ALL_VARIABLES = "*"
OUR_VARIABLES = ("PYPTO_", "OPENBLAS_THREAD_TIMEOUT", "OMP_WAIT_POLICY")
"""We set some of these for the process that runs a golden."""


def text_digest(*parts: object) -> str:
    return hashlib.sha256("\0".join(map(str, parts)).encode(errors="backslashreplace")).hexdigest()


def file_digest(path: Path) -> str | None:
    """None if there is no such file."""
    if not path.is_file():
        return None
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def path_digest(name: str) -> str | None:
    """Of a file, or with a final slash of the names in a folder. None if there is nothing."""
    path = Path(name)
    if not path.is_dir():
        return file_digest(path)
    entries = path.iterdir() if name.endswith(os.sep) else ()
    return text_digest(*sorted(entry.name for entry in entries if not _is_by_product(entry)))


def _is_by_product(path: Path) -> bool:
    """Or a build would outdate itself, in a folder that its golden lists."""
    marks = (mark for depth in ("", "*/") for mark in path.glob(f"{depth}.orchestrator*"))
    return path.name.startswith((".", "__pycache__")) or any(marks)


def variable_digest(name: str) -> str | None:
    """A value may be a secret, so no more than its digest is kept."""
    if name == ALL_VARIABLES:
        return text_digest(*sorted(x for x in os.environ if not x.startswith(OUR_VARIABLES)))
    return text_digest(name, os.environ[name]) if name in os.environ else None


@cache
def product_digest() -> str:
    """Our own sources, since two installs from a repository may share a version number."""
    packages = Path(__file__).parents[2]
    files = (file for name in ("orchestrator", "pypto") for file in (packages / name).rglob("*.*"))
    sources = sorted(file for file in files if "__pycache__" not in file.parts)
    return text_digest(*map(file_digest, sources))
