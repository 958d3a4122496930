"""SHA-256 digests, by which a rebuild knows what has changed."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path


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


@cache
def product_digest() -> str:
    """Our own sources, since two installs from a repository may share a version number."""
    packages = Path(__file__).parents[1]
    files = (file for name in ("orchestrator", "pypto") for file in (packages / name).rglob("*.*"))
    sources = sorted(file for file in files if "__pycache__" not in file.parts)
    return text_digest(*map(file_digest, sources))
