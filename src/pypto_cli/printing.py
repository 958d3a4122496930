"""Prints users' text as text."""

from __future__ import annotations

import re

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub("?", text)


def say(*parts: str | tuple[str, str], to_stderr: bool = False) -> None:
    """Prints one line of texts and (text, style) pairs. No text is taken for markup or escapes."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    line = Text.assemble(*((printable(text), style) for text, style in pairs))
    Console(stderr=to_stderr, soft_wrap=True, highlight=False).print(line)
