"""The templates. Text from the documents goes through an escape that suits the file."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import jinja2

from pypto.runtime.cache import cache_dir


def markdown_text(text: object) -> str:
    return re.sub(r"([\\`*\[\]<>|&#!~$]|\b_|_\b)", r"\\\1", " ".join(str(text).split()))


@cache
def _environment() -> jinja2.Environment:
    # Compiling the templates takes a fifth of a small build.
    (compiled := cache_dir() / "templates").mkdir(parents=True, exist_ok=True)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("orchestrator.output"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(str(compiled)),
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
