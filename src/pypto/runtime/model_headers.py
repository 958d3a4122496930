"""Which parts of `kernel_operator.h` a source needs. The others would only slow its compile."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from pypto.runtime.host_code import without_comments

INCLUDE = Path(__file__).with_name("model") / "include"

_PART = re.compile(
    r'^#ifdef (PYPTO_WITH_\w+)(?: +// (and|only) for (.*))?\n#include "(.+)"\n#endif', re.MULTILINE
)
QUOTED_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)
# `Exp<` counts apart from `Exp`: the high-level API reuses some of the basic one's names.
_API_NAME = re.compile(r"\b(?:[A-Z]\w{2,}<?|std\b|asc_\w+)")
_DECLARED_TYPE = re.compile(r"\b(?:struct|class|enum)\s+(\w+)\s*[{:]")
_QUALIFIED_NAME = re.compile(r"\bAscendC::(\w+)")


def optional_parts(text: str) -> list[str]:
    """A `-D` for each part that has a name of its own in `text`."""
    code = without_comments(text)
    # A type that the source declares is its own, and ours would make the name ambiguous.
    declared = {*_DECLARED_TYPE.findall(code)} - {*_QUALIFIED_NAME.findall(code)}
    found = {*_API_NAME.findall(code), *_names(text)}
    used = {name for name in found if name.rstrip("<") not in declared}
    return [f"-D{macro}" for macro, names in _own_names().items() if used & names]


def _names(text: str) -> set[str]:
    return {name.rstrip("<") for name in _API_NAME.findall(without_comments(text))}


@cache
def _own_names() -> dict[str, set[str]]:
    """Those that the basic API does not mention, and those of its names that a part overloads."""
    index = (INCLUDE / "kernel_operator.h").read_text("utf-8")

    def names_below(folder: Path, text: str, seen: set[Path]) -> set[str]:
        names = _names(text)
        for included in QUOTED_INCLUDE.findall(text):
            path = next(p for base in (folder, INCLUDE) if (p := base / included).is_file())
            if (path := path.resolve()) not in seen:
                seen.add(path)
                names |= names_below(path.parent, path.read_text("utf-8"), seen)
        return names

    basic_files: set[Path] = set()
    basic = names_below(INCLUDE, _PART.sub("", index), basic_files)
    own = {}
    for macro, how, listed, header in _PART.findall(index):
        own[macro] = set(listed.split())
        if how != "only":
            own[macro] |= names_below(INCLUDE, f'#include "{header}"', {*basic_files}) - basic
    return own
