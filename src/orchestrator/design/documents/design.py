"""DESIGN.md: blocks and tile shapes. Below the front matter, everything is a hint."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from orchestrator.base import limits
from orchestrator.base.errors import DesignError
from orchestrator.design.documents import expressions, notation, spec_symbols
from orchestrator.design.documents.case_tables import read_body_cases
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import (
    Fact,
    ListedCase,
    Note,
    Record,
    TensorEntry,
    Tolerance,
)
from orchestrator.design.documents.markdown import Document, Line, Row, Table, read_markdown
from orchestrator.design.documents.spec import declared_names, read_op_name
from orchestrator.design.documents.spec_cases import within_limit
from orchestrator.design.documents.text import mentions
from orchestrator.design.documents.tolerances import read_tolerances
from pypto.source import Location

_REJECTED = (
    r"reject|discard|ruled out|not used|not chosen|alternative|instead of|too (large|big)|overflow"
    r"|排除|放弃|不采用|不用|备选|替代|否决|弃用|超出|溢出|✗|✘|❌|~~"
)
_FINAL = r"final|chosen|selected|最终|采用|选定|选用|✓|✅|^3\.2\.5"
_TILING = r"tiling|切分|分块"
_BLOCK_NAME = r"(?:block|tile|blk|view|chunk)_?(\w+?)(?:_size)?|(\w+?)_(?:block|tile|blk)(?:_size)?"

Kind = Literal["vector", "cube", "block", "block shape"]


class TileHint(Record):
    kind: Kind
    sizes: tuple[int, ...]
    """Six for a cube, and one for a block."""
    axes: tuple[str, ...] = ()
    """The axis of a block, as spelled; for a block shape, the axes that are split."""
    context: tuple[str, ...]
    """Text that may name the module, nearest first."""
    weight: int
    """A hint that is marked as final outweighs one in the tiling section, and that any other."""
    location: Location


class DesignHints(Record):
    file: str
    op_name: Fact[str] | None
    dynamic_axes: dict[str, Location]
    module_count: Fact[int] | None
    equations: dict[str, list[Fact[str]]]
    tolerances: dict[str, Tolerance]
    cases: list[ListedCase]
    """Of the verification plan. They may be in the kernel's layout, so none has to fit."""
    tiles: list[TileHint]
    notes: list[Note]


def read_design(path: Path, tensors: Sequence[TensorEntry] = ()) -> DesignHints:
    document = read_markdown(path)
    equations = spec_symbols.read_equations(document)
    counts = (
        Fact(value=int(match[1]), location=line.location)
        for line in document.lines_and_rows()
        if (match := re.search(r"module_count\s*[=:]\s*(\d+)\s*(?![\d\s]*[-+*/(])", line.text))
    )
    return DesignHints(
        file=document.file,
        op_name=read_op_name(document),
        dynamic_axes=spec_symbols.declared_axes(document.front_matter),
        module_count=next(reversed(list(counts)), None),
        equations=equations,
        tolerances=read_tolerances(document, [t.name for t in tensors if t.direction != "input"]),
        cases=within_limit(_planned_cases(document, declared_names(tensors))),
        tiles=list(_TileReader(document).read()),
        notes=document.notes,
    )


def _planned_cases(document: Document, names: set[str]) -> Iterator[ListedCase]:
    plan = r"验证|测试|verif|\btest"
    for table in (t for t in document.tables if mentions(plan, " ".join(t.trail))):
        try:
            for case in read_body_cases(replace(document, tables=[table], lines=[]), names):
                yield case.model_copy(update={"is_required": False, "is_for_speed": False})
        except DesignError as error:
            document.notes.append(Note(text=error.cause, location=error.location))


class _TileReader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.variables: dict[str, int] = {}
        self.lists: dict[str, str] = {}

    def read(self) -> Iterator[TileHint]:
        lines = [line for line in self._lines() if not self._is_rejected(line)]
        # A name that is used before it is set takes its first value in the document.
        for line in reversed(lines):
            self._assign(line)
        for line in lines:
            yield from self._blocks_by_variable(line, self._assign(line))
            yield from self._calls(line)
            if line.kind != "code" and "tile_shapes(" not in line.text and " | " not in line.text:
                yield from self._labelled(line)
        for table in self.document.tables:
            for row in table.rows:
                line = Line(" | ".join(row.cells), "prose", table.trail, row.location)
                if not self._is_rejected(line):
                    yield from self._cells(table, row, line)

    def _lines(self) -> Iterator[Line]:
        """A statement of code is one line, under the comment or `def` that last came before."""
        lines, caption = self.document.lines_and_rows(), ("", "")
        for line in lines:
            if line.kind != "code":
                caption = ("", "")
                yield line
                continue
            text = line.text
            while "tile_shapes(" in text and text.count("(") > text.count(")"):
                if len(text) > limits.LINE_LENGTH or (following := next(lines, None)) is None:
                    break
                text = text.split("#")[0] + following.text
            if re.match(r"\s*def ", text) or mentions(r"^\s*#.*(module|模块|\bM\d)", text):
                caption = (text, "")
            elif re.match(r"\s*#", text) or not text.strip():
                caption = (caption[0], "" if "tile_shapes(" in text else text)
            yield Line(text, "code", (*line.trail, *filter(None, caption)), line.location)
            if "tile_shapes(" in text and mentions(_REJECTED, caption[1]):
                caption = (caption[0], "")

    def _is_rejected(self, line: Line) -> bool:
        if line.kind == "code" and mentions(r"^\s*#.*tile_shapes\(", line.text):
            return True
        text = re.sub(r"不会?(超出|溢出)|未(超出|溢出)|(no|without|not) overflow", "", line.text)
        if line.kind != "code" and " | " not in text:
            clauses = re.split(r"[;。]|\. |instead of|而不是", text)
            text = next((clause for clause in clauses if re.search(r"\d", clause)), text)
        return any(mentions(_REJECTED, part) for part in (text, *line.trail))

    def _hint(self, line: Line, kind: Kind, sizes: list[int], *axes: str) -> TileHint:
        is_final = any(mentions(_FINAL, text) for text in (line.text, *line.trail))
        return TileHint(
            kind=kind,
            sizes=tuple(sizes),
            axes=axes,
            context=(*line.text.split(" | ")[:2], *reversed(line.trail)),
            weight=2 * is_final + any(mentions(_TILING, title) for title in line.trail),
            location=line.location,
        )

    def _assign(self, line: Line) -> list[str]:
        text, assigned = line.text.split("#")[0], []
        pairs = re.findall(
            rf"({NAME})\s*[=:|]\s*([\w */+-]{{1,200}}?)\s*(?=[^\w */+.-]|\.\s|\.?$)", text, re.A
        )
        if several := re.fullmatch(
            rf"\s*((?:{NAME}\s*,\s*)+{NAME})\s*=\s*\(?([^=()]+)\)?\s*", text
        ):
            pairs = list(zip(re.findall(NAME, several[1]), several[2].split(","), strict=False))
        elif listed := re.fullmatch(rf"\s*({NAME})\s*=\s*[\[(](.*)[\])]\s*", text):
            self.lists[listed[1]] = listed[2]
        for name, value in pairs:
            if type(number := expressions.number_in(value, self.variables)) is int:
                self.variables[name] = number
                assigned.append(name)
        return assigned

    def _blocks_by_variable(self, line: Line, names: list[str]) -> Iterator[TileHint]:
        for name in names:
            if match := re.fullmatch(_BLOCK_NAME, name, re.IGNORECASE):
                yield self._hint(line, "block", [self.variables[name]], match[1] or match[2])

    def _sizes(self, text: str) -> list[int] | None:
        text = re.sub(rf"{NAME}\s*=\s*(True|False)|{NAME}\s*=", "", text)
        text = re.sub(rf"(?:^\s*\*)?({NAME})", lambda m: self.lists.get(m[1], m[0]), text)
        parts = [
            part for part in re.split(r"[\[\](),×]|(?<=\d)\s*x\s*(?=\d)", text) if part.strip()
        ]
        numbers = [expressions.number_in(part, self.variables) for part in parts]
        sizes = [number for number in numbers if type(number) is int and number > 0]
        return sizes if sizes and len(sizes) == len(parts) else None

    def _tile(self, line: Line, kind: Kind, text: str) -> Iterator[TileHint]:
        sizes = self._sizes(text)
        if sizes and kind == "cube" and len(sizes) == 3:
            sizes = [size for size in sizes for _ in range(2)]
        if sizes and (len(sizes) == 6 if kind == "cube" else len(sizes) <= 4):
            yield self._hint(line, kind, sizes)
        elif text.strip(". "):
            message = f"cannot read ({text.strip()}) as a {kind} tile of whole numbers: ignored"
            self.document.notes.append(Note(text=message, location=line.location))

    def _calls(self, line: Line) -> Iterator[TileHint]:
        for call in re.finditer(r"set_(vec|cube)_tile_shapes\s*(?=\()", line.text, re.IGNORECASE):
            for _, arguments in notation.bracketed(line.text[call.end() :]):
                yield from self._tile(
                    line, "vector" if call[1].lower() == "vec" else "cube", arguments
                )
                break
            if line.kind != "code" and mentions(_REJECTED, line.text[call.end() :]):
                break

    def _labelled(self, line: Line, default: str | None = None) -> Iterator[TileHint]:
        """`Cube: [128, 128], [64, 256], [128, 128]; Vector: (32, 256)`, and `Block: N = 256`."""
        groups = r"(?:[mkn]\s*[=:]?\s*)?[\[(][\w\s,*/\[\]]{1,200}[\])]"
        label = r"(cube|vec(?:tor)?|向量)[ _]?(?:tile[ _]?(?:shapes?)?)?|tile[ _]?(?:shapes?|size)?"
        pattern = rf"(?:{label})?\s*[:=为]?\s*((?:{groups}[\s,/]*)+|\d+(?:\s*[x×]\s*\d+)+)"
        for match in re.finditer(pattern, line.text, re.IGNORECASE | re.ASCII):
            is_labelled = mentions("tile", match[0]) or (match[1] and re.search(r"\d", match[2]))
            if is_labelled or default:
                sizes = re.sub(
                    r"\b[mkn]\s*[=:]?\s*(?=[\[(])", "", match[2].strip(" ,/"), flags=re.I
                )
                is_cube = mentions("cube", match[1] or default or "") or sizes.count("[") >= 3
                if self._sizes(sizes):
                    yield from self._tile(line, "cube" if is_cube else "vector", sizes)
        if blocks := re.match(
            r"(?:blocks?(?: sizes?)?|分块(?:大小)?|数据块)\s*:(.*)", line.text, re.I
        ):
            yield from self._blocks(line, blocks[1])

    def _blocks(self, line: Line, text: str) -> Iterator[TileHint]:
        pairs = re.findall(rf"({NAME})\s*[=:]\s*(\w+)", text, re.ASCII)
        for axis, size in pairs:
            if sizes := self._sizes(size):
                yield self._hint(line, "block", sizes, axis)
        for start, inside in [] if pairs else notation.bracketed(text):
            extents = [self._sizes(part) or [0] for part in inside.split(",")]
            axes = re.findall(NAME, text[:start] + " " + text[start + len(inside) + 2 :])
            yield self._hint(line, "block shape", [sizes[0] for sizes in extents], *axes)
            break

    def _cells(self, table: Table, row: Row, line: Line) -> Iterator[TileHint]:
        for title, cell in zip(table.header, row.cells, strict=True):
            if mentions(r"^blocks?\b|数据块|分块|view shape", title):
                yield from self._blocks(line, cell)
            elif mentions("tile", title) and "tile_shapes(" not in cell:
                is_cube = mentions("cube", title) and not mentions("vec", title)
                alone = Line(cell, "prose", line.trail, line.location)
                for hint in self._labelled(alone, "cube" if is_cube else "vector"):
                    yield self._hint(line, hint.kind, list(hint.sizes), *hint.axes)
