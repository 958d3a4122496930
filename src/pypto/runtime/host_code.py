"""Sets aside the host program that a `.asc` file holds beside its kernels."""

from __future__ import annotations

import re
from collections.abc import Iterator

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\r?\n)*.*", re.MULTILINE)
_HOST_ONLY = r"<<<|\b(?:main\s*\(|acl(?:rt)?[A-Z]\w*)"
_DEVICE = re.compile(r"\b__(?:global|aicore)__\b")


def _blank(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)


def without_comments(text: str) -> str:
    """Comments and literals become spaces, so that every position stays."""
    return _COMMENT_OR_LITERAL.sub(lambda found: _blank(found[0]), text)


def _definitions(code: str) -> Iterator[tuple[int, int]]:
    """Where each function or class starts and ends, looking into namespaces."""
    start = depth = 0
    for mark in re.finditer(r"[{};]", code):
        opens_scope = depth == 0 and re.search(
            r"\b(?:namespace[\w\s:]*|extern\s*)\{\Z", code[start : mark.end()]
        )
        if mark[0] == "{" and not opens_scope:
            depth += 1
        elif depth == 0:
            start = mark.end()
        elif mark[0] == "}" and (depth := depth - 1) == 0:
            yield start, mark.end()
            start = mark.end()


def without_host_code(text: str) -> str:
    """Blanks `main`, what launches or calls ACL, and whatever calls those. Lines stay in place."""
    if not re.search(_HOST_ONLY, text):
        return text
    plain = without_comments(text)
    code = _DIRECTIVE.sub(lambda found: _blank(found[0]), plain)
    host_only, result = _HOST_ONLY, list(text)
    for start, end in _definitions(code):
        definition = code[start:end]
        if _DEVICE.search(definition) or not re.search(host_only, definition):
            continue
        if name := re.search(r"\b(?:class|struct)\s+(\w+)[^(]*\{|(\w+)\s*\(", definition):
            host_only += rf"|\b{name[1] or name[2]}\b"
        start += len(definition) - len(definition.lstrip())
        result[start:end] = _blank(text[start:end])
        # Directives stay, as an #if may begin inside a function and end outside it.
        for found in _DIRECTIVE.finditer(plain, start, end):
            result[found.start() : found.end()] = text[found.start() : found.end()]
    return "".join(result)
