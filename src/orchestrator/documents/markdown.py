"""A Markdown document as front matter, tables and lines, each with the headings above it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from orchestrator.documents.facts import Note
from orchestrator.documents.text import fold_punctuation, mentions, read_text
from orchestrator.documents.yaml_tree import Node, parse_yaml
from orchestrator.errors import DesignError, Problem
from pypto.source import Location

Trail = tuple[str, ...]
"""The headings, bold captions and parent bullets above something, outermost first."""

_PARSER = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"(\s*)-{3,}[ \t]*\n(.*?)^(?:-{3,}|\.{3})[ \t]*$", re.S | re.M)
_KEY = re.compile(r"^\w+ *[:：]", re.M)
_DITTO = r"^(↑|〃|同上|ditto|(same )?as above)$"
_PROPERTY_HEADER = r"^(item|property|field|key|项目?|字段|属性) \| (value|取?值|内容|规格|说明)$"
"""Of a table that is a list of `key: value` in another dress."""
_CAPTION = re.compile(r"\*\*[^*]{1,60}\*\*\s*(\(.*\))?:?|#+[^#]{1,60}|[^:.。]{1,40}:")


@dataclass(frozen=True)
class Line:
    text: str
    kind: Literal["prose", "bullet", "code"]
    trail: Trail
    location: Location
    details: tuple[str, ...] = ()
    """The bullets nested under a bullet."""
    is_nested: bool = False


@dataclass(frozen=True)
class Row:
    cells: tuple[str, ...]
    location: Location

    def cell(self, column: int | None) -> str:
        return "" if column is None else self.cells[column]


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[Row, ...]
    trail: Trail

    def column(self, *patterns: str, besides: tuple[int | None, ...] = ()) -> int | None:
        """The first column whose title matches, trying the patterns in order."""
        for pattern in patterns:
            for index, title in enumerate(self.header):
                if index not in besides and mentions(pattern, title):
                    return index
        return None


@dataclass(frozen=True)
class Fence:
    info: str
    content: str
    location: Location


@dataclass
class Document:
    file: str
    source: str
    front_matter: Node
    headings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    fences: list[Fence] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    def lines_and_rows(self) -> Iterator[Line]:
        """All the text below the front matter in order, a table row as one line."""
        rows = (
            Line(" | ".join(row.cells), "prose", table.trail, row.location)
            for table in self.tables
            for row in table.rows
        )
        yield from sorted([*self.lines, *rows], key=lambda line: line.location.line)

    def as_written(self, line: Line) -> str:
        """With the punctuation that reading folds away."""
        return self.source.split("\n")[line.location.line - 1].strip()


def read_markdown(path: Path) -> Document:
    source = read_text(path)
    document = Document(str(path), source, Node(None, Location(str(path), 1)))
    body = source
    if (match := _FRONT_MATTER.match(source)) and _KEY.search(match[2]):
        _read_front_matter(document, match[2], match[1].count("\n") + 2)
        body = "\n" * match[0].count("\n") + source[match.end() :]
    elif re.match(r"\s*---\s*\n\w+ *:", source):
        raise DesignError(
            Problem.BAD_YAML,
            "the front matter is never closed; end it with a line of `---`",
            Location(str(path), 1),
        )
    _Walker(document).walk(SyntaxTreeNode(_PARSER.parse(fold_punctuation(body))))
    return document


def _read_front_matter(document: Document, text: str, first_line: int) -> None:
    try:
        document.front_matter = parse_yaml(text, document.file, first_line)
        document.front_matter.entries()
        return
    except DesignError as error:
        starts = [match.start() for match in _KEY.finditer(text)]
        if error.problem is not Problem.BAD_YAML or re.search(r"^\s*[^#\s]", text[: starts[0]]):
            raise
    # Upstream takes one `key: value` at a time, so prose such as `perf_target: >= 2x` occurs.
    entries: dict[str, Node] = {}
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        entry, line = text[start:end], first_line + text.count("\n", 0, start)
        try:
            entries |= parse_yaml(entry, document.file, line).entries()
        except DesignError as error:
            if sum(map(entry.count, "[{(")) != sum(map(entry.count, "]})")):
                raise
            key, location = re.split("[ :：]", entry)[0], Location(document.file, line)
            entries[key] = Node(error, location)
            document.notes.append(Note(text=f"`{key}` is not YAML: ignored", location=location))
    document.front_matter = Node(entries, Location(document.file, first_line))


def _unmarked(text: str) -> str:
    """Without backticks, bold and escapes. A lone `*` may be a product, so it stays."""
    text = re.sub(r"(?<![\w)\]])\*\*(?=\S)(.+?)\*\*", r"\1", text, flags=re.ASCII)
    text = re.sub(r"<br\s*/?>", "; ", text).replace("&lt;", "<").replace("&gt;", ">")
    text = re.sub(r"\\(?:times|cdot)", "*", text).replace("\\in ", "∈ ")
    text = re.sub(r"\\(?:text|mathrm|mathit)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"\^\{([^{}]*)\}", r"^(\1)", re.sub(r"_\{(\w+)\}", r"_\1", text))
    return re.sub(r"[`$]|\\(?=[|_*\[\]{}~])", "", text).strip()


class _Walker:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.headings: dict[int, str] = {}
        self.caption: Trail = ()

    def _location(self, node: SyntaxTreeNode, offset: int = 0) -> Location:
        return Location(self.document.file, (node.map[0] if node.map else 0) + 1 + offset)

    def _trail(self, parents: Trail) -> Trail:
        return (*self.headings.values(), *self.caption, *parents)

    def walk(self, parent: SyntaxTreeNode, parents: Trail = ()) -> None:
        for node in parent.children:
            if node.type == "heading":
                level, title = int(node.tag[1]), _unmarked(node.children[0].content)
                self.headings = {k: v for k, v in self.headings.items() if k < level}
                self.headings[level], self.caption = title, ()
                if self._is_title(node):
                    del self.headings[level]
                self.document.headings.append(title)
            elif node.type == "paragraph":
                self._paragraph(node, parents)
            elif node.type == "list_item":
                self._bullet(node, parents)
            elif node.type == "table":
                self._table(node, parents)
            elif node.type in ("fence", "code_block"):
                self._code(node, parents)
            else:
                self.walk(node, parents)

    def _is_title(self, heading: SyntaxTreeNode) -> bool:
        """It holds the operator's name, which may be any word, so it says nothing of a section."""
        tops = [node for node in heading.siblings if node.tag == "h1"]
        return tops == [heading] and not self.document.headings

    def _paragraph(self, node: SyntaxTreeNode, parents: Trail) -> None:
        if node.parent and node.parent.type == "list_item" and not node.previous_sibling:
            return
        for offset, marked in enumerate(node.children[0].content.split("\n")):
            text = _unmarked(marked)
            if _CAPTION.fullmatch(marked.strip()):
                self.caption = (text.strip("#: "),)
            line = Line(text, "prose", self._trail(parents), self._location(node, offset))
            self.document.lines.append(line)

    def _bullet(self, node: SyntaxTreeNode, parents: Trail) -> None:
        texts = [" ".join(_unmarked(n.content).split()) for n in node.walk() if n.type == "inline"]
        if texts and node.children[0].type == "paragraph":
            line = Line(
                texts[0],
                "bullet",
                self._trail(parents),
                self._location(node),
                (*texts[1:],),
                bool(parents),
            )
            self.document.lines.append(line)
            parents = (*parents, texts[0])
        self.walk(node, parents)

    def _table(self, node: SyntaxTreeNode, parents: Trail) -> None:
        header, *rows = (
            Row(tuple(_unmarked(c.children[0].content) for c in row.children), self._location(row))
            for row in node.walk()
            if row.type == "tr"
        )
        filled, trail = list[Row](), self._trail(parents)
        for row in (row for row in rows if any(row.cells)):
            pairs = zip(row.cells, (filled or [row])[-1].cells, strict=True)
            cells = (above if mentions(_DITTO, cell) else cell for cell, above in pairs)
            filled.append(Row(tuple(cells), row.location))
        if mentions(_PROPERTY_HEADER, " | ".join(header.cells)):
            self.document.lines += (
                Line(f"{row.cells[0]}: {row.cells[1]}", "bullet", trail, row.location)
                for row in filled
            )
        else:
            self.document.tables.append(Table(header.cells, tuple(filled), trail))

    def _code(self, node: SyntaxTreeNode, parents: Trail) -> None:
        start = int(node.type == "fence")
        if start:
            self.document.fences.append(Fence(node.info, node.content, self._location(node, 1)))
        for offset, text in enumerate(node.content.split("\n")[:-1], start):
            line = Line(text, "code", self._trail(parents), self._location(node, offset))
            self.document.lines.append(line)
