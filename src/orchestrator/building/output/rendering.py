"""The templates. Text from the documents goes through an escape that suits the file."""

from __future__ import annotations

import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from pypto.runtime.cache import cache_path, digest, ensure, is_intact


def markdown_text(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&#!~$]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))


class _CompiledTemplates(jinja2.BytecodeCache):
    """Compiling the templates takes a fifth of a small build."""

    def load_bytecode(self, bucket: Bucket) -> None:
        if is_intact(path := self._path(bucket)):
            bucket.bytecode_from_string(path.read_bytes())

    def dump_bytecode(self, bucket: Bucket) -> None:
        def store(path: Path) -> None:
            path.write_bytes(bucket.bytecode_to_string())

        ensure(self._path(bucket), store)

    def _path(self, bucket: Bucket) -> Path:
        key = digest(bucket.key, bucket.checksum, sys.version)
        return cache_path("templates", key).with_suffix(".jinja")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.building.output"),
        bytecode_cache=_CompiledTemplates(),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["text"] = markdown_text
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
