"""The text of a kernel: its lines, and the entry points that it declares."""

from __future__ import annotations

import linecache
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pypto.error import FeError, PyptoRtError
from pypto.runtime.host_code import without_comments
from pypto.runtime.host_compiler import explain, run_compiler
from pypto.runtime.model_headers import INCLUDE, optional_parts

_QUALIFIER = r"(?:\w+\b\s*(?:\([^()]*\)\s*)?)"
_ENTRY = re.compile(rf"\b__global__\s+{_QUALIFIER}*?void\s+(\w+)\s*\(([^(){{}};]*)\)\s*\{{")
_PYTHON_LINE = re.compile(r"\s*// ((?:[^:]*\.(?:py|yaml)[^\s:]*|<[^>]*>):\d+:.*)")
_MACRO_OR_HEADER = re.compile(r'^\s*#\s*(?!include "kernel_operator.h")\w', re.MULTILINE)
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)\n', re.MULTILINE)
_CUBE_CALL = re.compile(r"\b(?:Mmad|MatmulType)\b")

# Cube and vector cores that one block starts, and whether cross-core flags work.
_TASK_TYPES = {
    "AIV_ONLY": (0, 1, False),
    "AIC_ONLY": (1, 0, False),
    "MIX_AIV_1_0": (0, 1, True),
    "MIX_AIC_1_0": (1, 0, True),
    "MIX_AIC_1_1": (1, 1, True),
    "MIX_AIC_1_2": (1, 2, True),
}


@dataclass(frozen=True)
class Entry:
    expression: str
    """Its name, with template arguments if it has any."""
    parameters: tuple[str, ...]
    cubes: int
    vectors: int
    mixed: bool


@dataclass(frozen=True)
class Source:
    text: str
    name: str
    folder: Path | None = None
    """Where its own headers are."""
    defines: tuple[str, ...] = ()
    """Each as `NAME` or `NAME=VALUE`."""
    include_dirs: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for define in self.defines:
            if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?(=.*)?", define):
                raise FeError(
                    f"a macro is defined as NAME or NAME=VALUE on one line, not {define!r}"
                )
        for folder in self.include_dirs:
            if not folder.is_dir():
                raise FeError(f"cannot look for headers in {folder}: it is not a folder")

    @property
    def _folders(self) -> list[Path]:
        return [*([self.folder] if self.folder else []), *self.include_dirs]

    def user_options(self) -> list[str]:
        """Its `-D` and `-I`, for any compiler."""
        return [*(f"-D{d}" for d in self.defines), *(f"-I{f.absolute()}" for f in self._folders)]

    def model_options(self, arch: int) -> list[str]:
        """What selects the model's headers."""
        return [f"-D__NPU_ARCH__={arch}", *self._optional_parts, f"-I{INCLUDE}"]

    @cached_property
    def _optional_parts(self) -> list[str]:
        return optional_parts("\n".join([self.text, *self.headers.values(), *self.defines]))

    def options(self, arch: int) -> list[str]:
        """All that the host's preprocessor needs."""
        return [*self.model_options(arch), *self.user_options()]

    def unit(self, rewrite: Callable[[str], str] = str) -> str:
        """Its text as a compiler should see it, under its own name."""
        name = "".join(f"\\{byte:03o}" for byte in self.name.encode(errors="replace"))
        return f'#line 1 "{name}"\n{rewrite(self.text.removeprefix(chr(0xFEFF)))}\n\n'

    def preprocessed(self, arch: int, *options: str) -> str:
        """With line markers, and with the qualifiers that tell a kernel and its type."""
        with tempfile.TemporaryDirectory() as scratch:
            # A file of its own, so that quoted includes never come from the working directory.
            file = Path(scratch, "unit.cpp")
            file.write_text(self.unit(), "utf-8")
            usual = ["-std=c++17", "-DPYPTO_KEEP_QUALIFIERS", *self.options(arch)]
            result = run_compiler([*usual, *options, "-E", str(file)])
        if result.returncode:
            raise PyptoRtError(explain(self.name, result.stderr, self.line))
        return result.stdout.replace(str(file), "<unit>")

    def expanded(self, arch: int) -> str:
        """The user's own code, headers included, with its macros expanded."""
        if arch not in self._expansions:
            code = self.text
            if self.defines or _MACRO_OR_HEADER.search(code):
                parts = split_by_owner(self.preprocessed(arch))
                code = "".join(text for text, is_users in parts if is_users)
            self._expansions[arch] = code
        return self._expansions[arch]

    @cached_property
    def _expansions(self) -> dict[int, str]:
        return {}

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def line(self, file: str, number: int) -> str:
        if file != self.name:
            linecache.checkcache(file)
            return linecache.getline(file, number).strip()
        return self._lines[number - 1].strip() if 0 < number <= len(self._lines) else ""

    def origin(self, file: str, number: int) -> str | None:
        """The Python line that the nearest comment above this line quotes."""
        return self._origins[number] if file == self.name and number < len(self._origins) else None

    @cached_property
    def _origins(self) -> list[str | None]:
        origins: list[str | None] = [None]
        for line in self._lines:
            found = _PYTHON_LINE.match(line)
            origins.append(found[1] if found else origins[-1])
        return origins

    @cached_property
    def headers(self) -> dict[Path, str]:
        """The text of each file of the user's that it includes, directly or not."""
        found: dict[Path, str] = {}
        pending = [(folder, self.text) for folder in self._folders[:1]]
        while pending:
            folder, text = pending.pop()
            for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
                for path in {(base / name).resolve() for base in (folder, *self._folders)}:
                    if path not in found and path.is_file():
                        found[path] = path.read_text("utf-8", "replace")
                        pending.append((path.parent, found[path]))
        return dict(sorted(found.items()))

    def entry(self, expression: str | None, arch: int) -> Entry:
        code = without_comments(re.sub(r"(?m)^#.*", "", self.expanded(arch)))
        found = list(_ENTRY.finditer(code))
        names = list(dict.fromkeys(match[1] for match in found))
        if not names:
            raise FeError(f"{self.name} defines no kernel: none of its functions is __global__")
        if expression is None and len(names) > 1:
            raise FeError(f"{self.name} has several kernels; pass entry= one of {', '.join(names)}")
        expression = expression or names[0]
        wanted = re.fullmatch(r"(?:\w+::)*(\w+)\s*(?:<[\w\s,:<>()+*/-]*>)?", expression)
        if not wanted or wanted[1] not in names:
            raise FeError(f"{self.name} has no kernel {expression!r}; it has {', '.join(names)}")
        index = next(i for i, match in enumerate(found) if match[1] == wanted[1])
        match = found[index]
        head = code[max(code.rfind(end, 0, match.start()) for end in ";}") + 1 : match.start(1)]
        body = code[match.end() : found[index + 1].start() if index + 1 < len(found) else None]
        inferable = arch == 2201 and len(names) == 1 and not _CUBE_CALL.search(code)
        kind = kernel_type(head, body) or (_TASK_TYPES["MIX_AIV_1_0"] if inferable else None)
        if kind is None:
            raise FeError(
                f"{self.name}: state the type of {wanted[1]}: __vector__, __cube__, or __mix__ "
                "with (0, 1), (1, 0), (1, 1) or (1, 2)"
            )
        declarations = re.sub(r"<[^<>]*>|=[^,]*", "", match[2]).split(",")
        words = [re.findall(r"\w+", declaration) for declaration in declarations]
        return Entry(expression, tuple(w[-1] for w in words if w and w != ["void"]), *kind)


def split_by_owner(preprocessed: str) -> Iterator[tuple[str, bool]]:
    """Its stretches, each with its line marker, and whether it is the user's or a library's."""
    markers = list(_LINE_MARKER.finditer(preprocessed))
    included = [True]
    for marker, end in zip(markers, [*(m.start() for m in markers[1:]), None], strict=True):
        flags = marker[2].split()
        if "1" in flags:
            included.append("3" not in flags and not marker[1].startswith(str(INCLUDE.parents[1])))
        elif "2" in flags:
            included.pop()
        yield preprocessed[marker.start() : end], included[-1]


def kernel_type(head: str, body: str) -> tuple[int, int, bool] | None:
    if "__vector__" in head:
        return _TASK_TYPES["AIV_ONLY"]
    if "__cube__" in head:
        return _TASK_TYPES["AIC_ONLY"]
    if mix := re.search(r"__mix__\s*\(\s*(\d)\s*,\s*(\d)\s*\)", head):
        kind = int(mix[1]), int(mix[2]), True
        return kind if kind in _TASK_TYPES.values() else None
    macro = re.search(r"KERNEL_TASK_TYPE_DEFAULT\s*\(\s*KERNEL_TYPE_(\w+)", body)
    return _TASK_TYPES.get(macro[1]) if macro else None
