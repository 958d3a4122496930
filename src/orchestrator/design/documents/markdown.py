"""A Markdown document as front matter, tables and lines, each with the headings above it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.facts import Note
from orchestrator.design.documents.front_matter import split_front_matter
from orchestrator.design.documents.text import fold_punctuation, mentions, read_document
from orchestrator.design.documents.yaml_tree import Node
from pypto.source import Location

Trail = tuple[str, ...]
"""The headings, bold captions and parent bullets above something, outermost first."""

# The parser passes over what lies deeper than its own limit, where a list takes two levels.
_PARSER = MarkdownIt("commonmark", {"maxNesting": 2 * limits.MARKDOWN_DEPTH + 8})
_PARSER.enable("table").disable("inline")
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
class CodeFence:
    info: str
    content: str
    location: Location


@dataclass
class Document:
    file: str
    source: str
    blocks: list[Node]
    """The front matter, and any other mapping that does its job."""
    headings: list[str] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    fences: list[CodeFence] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def front_matter(self) -> Node:
        """For facts that are taken once. The last block has the last word."""
        entries = {key: node for block in self.blocks for key, node in block.entries().items()}
        return Node(entries, self.blocks[0].location if self.blocks else Location(self.file, 1))

    def stated(self, *keys: str) -> list[Node]:
        """For facts that add up, such as cases: every value under any of these keys."""
        return [node for block in self.blocks for node in block.all(*keys)]

    @cached_property
    def source_lines(self) -> list[str]:
        return self.source.split("\n")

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
        return self.source_lines[line.location.line - 1].strip()


def read_markdown(path: Path, *, reads_fences: bool = False) -> Document:
    """With `reads_fences`, a YAML fence may stand in for the front matter."""
    source = read_document(path)
    blocks, body = split_front_matter(source, str(path), reads_fences=reads_fences)
    document = Document(str(path), source, blocks)
    tokens = _PARSER.parse(_without_tags(fold_punctuation(body)))
    for token in tokens:
        if token.level > 2 * limits.MARKDOWN_DEPTH + 4 and token.map:
            message = f"the text nests more than {limits.MARKDOWN_DEPTH} levels deep; flatten it"
            raise DesignError(Problem.LIMIT, message, Location(str(path), token.map[0] + 1))
    tops = [token for token in tokens if token.type == "heading_open" and token.tag == "h1"]
    _Walker(document, has_title=len(tops) == 1).walk(SyntaxTreeNode(tokens))
    return document


def _without_tags(text: str) -> str:
    """Markdown right below a line such as `<details>` would be taken for HTML, and not read."""
    tags = r"(?:</?(?:details|div|center|p|a|br|img|summary)\b[^<>\n]{0,500}>[ \t]*)+"
    return re.sub(rf"^{tags}|</summary>", "", text, flags=re.MULTILINE)


def _unmarked(text: str) -> str:
    """Without backticks, bold and escapes. A lone `*` may be a product, so it stays."""
    text = re.sub(r"(?<![\w)\]])\*\*(?=\S)(.{1,400}?)\*\*", r"\1", text, flags=re.ASCII)
    text = re.sub(r"<br\s*/?>", "; ", text).replace("&lt;", "<").replace("&gt;", ">")
    text = re.sub(r"\\times|&times;", "×", text).replace("\\cdot", "*").replace("\\in ", "∈ ")
    text = re.sub(r"\\(?:left|right)(?![a-z])|\\[,;!]", "", re.sub(r"\\leq?\b", "<=", text))
    text = re.sub(r"\\\((.{1,400}?)\\\)", r"\1", text).replace("{,}", ",")
    text = re.sub(r"\\(?:text|texttt|mathrm|mathit|mathbb|mathbf)\{([^{}]*)\}", r"\1", text)
    text = re.sub(r"(?:∈\s*)?(?<!\w)[RZℝℤ]\^\{((?:[^{}]|\{\w+\})*)\}", r"[\1]", text)
    text = re.sub(r"\^\{([^{}]*)\}", r"^(\1)", re.sub(r"_\{(\w+)\}", r"_\1", text))
    return re.sub(r"[`$]|\\(?=[|_*\[\]{}~])", "", text).strip()


class _Walker:
    def __init__(self, document: Document, has_title: bool) -> None:
        self.document, self.has_title = document, has_title
        self.headings: dict[int, str] = {}
        self.caption: Trail = ()

    def _location(self, node: SyntaxTreeNode, offset: int = 0) -> Location:
        return Location(self.document.file, (node.map[0] if node.map else 0) + 1 + offset)

    def _trail(self, parents: Trail) -> Trail:
        return (*self.headings.values(), *self.caption, *parents)

    def walk(self, parent: SyntaxTreeNode, parents: Trail = ()) -> None:
        for at, node in enumerate(parent.children):
            if node.type == "heading":
                level, title = int(node.tag[1]), _unmarked(node.children[0].content)
                self.headings = {k: v for k, v in self.headings.items() if k < level}
                self.headings[level], self.caption = title, ()
                if self._is_title(node):
                    del self.headings[level]
                self.document.headings.append(title)
            elif node.type == "paragraph":
                if at or parent.type != "list_item":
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
        return self.has_title and heading.tag == "h1" and not self.document.headings

    def _paragraph(self, node: SyntaxTreeNode, parents: Trail) -> None:
        for offset, marked in enumerate(node.children[0].content.split("\n")):
            text = _unmarked(marked)
            if _CAPTION.fullmatch(marked.strip()):
                self.caption = (text.strip("#: "),)
            line = Line(text, "prose", self._trail(parents), self._location(node, offset))
            self.document.lines.append(line)
        self._unruled_table(node, parents)

    def _unruled_table(self, node: SyntaxTreeNode, parents: Trail) -> None:
        """Rows that Markdown shows as text, since the line of dashes is missing or too short."""
        rows = [
            Row(
                tuple(map(_unmarked, re.split(r"(?<!\\)\|", text.strip().strip("|")))),
                self._location(node, offset),
            )
            for offset, text in enumerate(node.children[0].content.split("\n"))
            if text.lstrip().startswith("|") and text.strip("|-: ")
        ]
        above = self.document.tables[-1:]
        if rows and above and above[0].trail == self._trail(parents):
            header = above[0].header
            if len(rows[0].cells) == len(header) and re.search(r"\d", "".join(rows[0].cells)):
                rows.insert(0, Row(header, rows[0].location))  # after a blank line
        if len(rows) > 1:
            width, taken = len(rows[0].cells), {row.location for row in rows}
            rows = [Row((*row.cells, *[""] * width)[:width], row.location) for row in rows]
            count = node.children[0].content.count("\n") + 1
            lines = self.document.lines
            lines[-count:] = [line for line in lines[-count:] if line.location not in taken]
            self._add_table(rows[0], rows[1:], parents)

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
        self._add_table(header, rows, parents)

    def _add_table(self, header: Row, rows: list[Row], parents: Trail) -> None:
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
            self.document.fences.append(CodeFence(node.info, node.content, self._location(node, 1)))
        for offset, text in enumerate(node.content.split("\n")[:-1], start):
            line = Line(text, "code", self._trail(parents), self._location(node, offset))
            self.document.lines.append(line)
