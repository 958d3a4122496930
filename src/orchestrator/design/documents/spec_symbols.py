"""What a document says of its symbols: which are dynamic, their ranges, and their values."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import AxisValues, Fact
from orchestrator.design.documents.front_matter import AXES_KEYS, DEFAULT_KEYS, RANGE_KEYS
from orchestrator.design.documents.markdown import Document, Table
from orchestrator.design.documents.sections import is_case_table, topic_of
from orchestrator.design.documents.spec_tensors import NAME_COLUMN, NOTE_COLUMN
from orchestrator.design.documents.text import fold_punctuation, mentions
from orchestrator.design.documents.yaml_tree import Node
from pypto.source import Location

_AXIS_COLUMN = r"^(动态)?(轴|维度|符号)|^(dynamic )?(axis|axes|symbol|dim)"
_STATIC = r"静态|固定|常量|不是动态|非动态|static|fixed|constant|not dynamic"
_VALUE_COLUMN = "范围|range|取值|值|value|size|大小"
_FIXED = re.compile(
    rf"({NAME})\s*(?:固定为|恒为|(?:is )?(?:fixed|static)(?: at| to|,)?|is always)\s*"
    r"(\d+)(?![\w.]?[\w~]|\s*(?:[~*/+-]|or|或|,\s*\d))",
    re.ASCII,
)
_NO = r"^\W*(否|无|no|none|false|✗|×|❌)|^\W*$"
_EQUATION = re.compile(
    rf"({NAME})\s*(?:\([^()]{{0,30}}\)\s*)?"
    r"(?:==?|固定为|固定|恒为|为|is fixed (?:at|to)|fixed (?:at|to)|is always|is|:)\s*"
    rf"((?:\d+|{NAME})(?:\s*(?://|[*/+-])\s*(?:\d+|{NAME}))*)(?![\w.]?[\w~])(?!\s*(?:~|or|或|,\s*\d))",
    re.ASCII,
)


def declared_axes(front_matter: Node) -> dict[str, Location]:
    node = front_matter.get(*AXES_KEYS)
    if node is None:
        return {}
    items = node.value if isinstance(node.value, list) else [node]
    texts: list[str] = []
    for item in items:
        named = item.get("name", "axis") if isinstance(item.value, dict) else item
        texts += [named.flat_text()] if named else list(item.entries())
    texts = [f"dim{text}" if text.isdecimal() else text for text in texts]
    words = (name for text in texts for name in re.findall(NAME, re.sub(r"\(.*?\)", "", text)))
    return {name: node.location for name in words if name != "None"}


def read_dynamic_axes(document: Document, symbols: Collection[str]) -> dict[str, Location]:
    """`symbols` are those of the SPEC's own shapes. Other words of prose are dropped later."""
    axes = declared_axes(document.front_matter)
    lines = [] if axes else document.lines
    for table in document.tables:
        axes |= {n: at for n, at in _axes_in_table(table) if n in symbols and n not in axes}
    for line in lines:
        is_in_section = topic_of(line.trail) == "dynamic"
        for clause in re.split(r"[;。]|\. ", line.text):
            if mentions(_STATIC, clause):
                parts = (part for part in clause.split(",") if not mentions(_STATIC, part))
                clause = ",".join(part for part in parts if mentions("动态|dynamic", part))
            if is_in_section or mentions(r"动态|dynamic", clause):
                subjects = re.findall(rf"({NAME})(?!\w|\s*=\s*\d)", clause, re.ASCII)
                axes |= {name: line.location for name in subjects if name not in axes}
    return axes


def _axes_in_table(table: Table) -> Iterator[tuple[str, Location]]:
    axis = table.column(_AXIS_COLUMN)
    flag = table.column("动态|dynamic", besides=(0,))
    for row in table.rows:
        if flag is not None and mentions(_NO, row.cells[flag]):
            continue
        if flag is not None and axis != 0:
            yield from ((name, row.location) for name in re.findall(NAME, row.cells[flag]))
        elif axis is not None or topic_of(table.trail) == "dynamic":
            text = " ".join(row.cells)
            is_declared = flag is not None or mentions("动态|dynamic", text + " ".join(table.trail))
            if is_declared and not mentions(_STATIC, text):
                yield from ((n, row.location) for n in _factors(row.cell(axis or 0)))


def _factors(cell: str) -> list[str]:
    return [name for symbol in _symbols_in(cell) for name in expressions.names_in(symbol)]


def _symbols_in(cell: str) -> list[str]:
    """What a row is about: `B`, `B*S` or `M, N`, perhaps with a remark."""
    parts = re.sub(r"\s*\([^()]*\)$", "", cell).split(",")
    symbols = [
        expressions.symbol_in(part) if part.isascii() or "×" in part else None for part in parts
    ]
    return [*filter(None, symbols)] if all(symbols) else re.findall(NAME, cell)[:1]


def read_static_axes(document: Document) -> dict[str, Fact[int]]:
    """The symbols that a row or a sentence calls static, with their sizes."""
    found: dict[str, Fact[int]] = {}
    for table in document.tables:
        if is_case_table(table) or topic_of(table.trail) in ("aside", "cases"):
            continue
        if table.column(_AXIS_COLUMN) != 0 and table.column("shape|形状") is not None:
            continue
        flag = table.column("动态|dynamic", besides=(0,))
        value = table.column(_VALUE_COLUMN, "shape|extent", besides=(0, flag))
        for row in table.rows:
            is_static = mentions(_STATIC, " ".join(row.cells[1:]))
            is_static |= bool(row.cell(flag)) and mentions(_NO, row.cell(flag))
            sizes = map(_one_size, row.cells[1:] if value is None else [row.cells[value]])
            if is_static and (size := next((n for n in sizes if n is not None), None)) is not None:
                for name in _symbols_in(row.cells[0]):
                    found.setdefault(name, Fact(value=size, location=row.location))
    for statement in _statements(document):
        for name, size in _FIXED.findall(statement.value):
            found.setdefault(name, Fact(value=int(size), location=statement.location))
    return found


def _one_size(cell: str) -> int | None:
    """The 8 of `8`, `{8}`, `[8, 8]` and `8 (static)`."""
    text = re.sub(rf"\([^()\d]*\)|(?:{_STATIC})(?: at|为|值)?|[:=]", "", cell, flags=re.IGNORECASE)
    numbers = set(re.findall(r"\d+", notation.without_thousands(text)))
    is_bare = re.fullmatch(r"[\d\s,~\[\]{}()]*", text)
    return int(numbers.pop()) if is_bare and len(numbers) == 1 else None


def read_axis_values(document: Document) -> dict[str, AxisValues]:
    """The front matter's ranges, then those of tables and prose."""
    values: dict[str, AxisValues] = {}
    for name, found in (*_front_matter_ranges(document.front_matter), *_body_ranges(document)):
        if len(found.choices) != 1:
            values.setdefault(name, found)
    return values


def _front_matter_ranges(front_matter: Node) -> Iterator[tuple[str, AxisValues]]:
    ranges = front_matter.get(*RANGE_KEYS)
    axes = front_matter.get(*AXES_KEYS)
    if ranges is None and axes and isinstance(axes.value, dict):
        ranges = axes
    for item in axes.value if ranges is None and axes and isinstance(axes.value, list) else []:
        axis = item.get("name", "axis") if isinstance(item.value, dict) else None
        values = item.get("range") if axis else None
        text = (values.written or values.flat_text()) if values else ""
        if axis and (found := notation.parse_axis_values(text, item.location)):
            yield axis.flat_text(), found
    if ranges is None or isinstance(ranges.value, str):
        return
    pairs: list[tuple[str, Node]] = []
    if isinstance(ranges.value, dict):
        pairs = list(ranges.entries().items())
    elif all(isinstance(item.value, dict) for item in ranges.items()):
        pairs = [pair for item in ranges.items() for pair in item.entries().items()]
    else:
        names = [item.flat_text() for item in axes.items()] if axes else []
        items = ranges.items() if isinstance(ranges.items()[0].value, list | str) else [ranges]
        if len(items) != len(names):
            raise ranges.error(
                f"has {len(items)} ranges for {len(names)} dynamic axes; "
                "name each, as in {B: [1, 64]}"
            )
        pairs = list(zip(names, items, strict=True))
    for name, node in pairs:
        text = notation.without_thousands(node.flat_text())
        if name.isdecimal() and node.value is None:
            raise node.error("follows a comma within a number; write the digits alone")
        if isinstance(node.value, dict) and node.value and all(map(str.isdecimal, node.value)):
            text = f"{{{', '.join(node.value)}}}"
        elif isinstance(node.value, dict) and ranges is axes and not node.get("min", "max"):
            values = node.get("range", "values")
            text = (values.written or values.flat_text()) if values else ""
        elif isinstance(node.value, dict):
            if any(key.isdecimal() for key in node.value):
                raise node.error("has a number with a comma in it; write the digits alone")
            text = f"[{node.require('min').flat_text()}, {node.require('max').flat_text()}]"
        text = text.replace("None]", "inf]").replace(", -1]", ", inf]")
        if number := notation.thousands_in(node.written or text):
            raise node.error(
                f"has the range {node.written or text}: {notation.thousands_advice(number)}"
            )
        found = notation.parse_axis_values(text, node.location)
        if ranges is not axes and node.value is not None and (not found or found.low > found.high):
            raise node.error(f"has the range {text}; write [lowest, highest], as in [1, 64]")
        if found:
            yield name, found


def _statements(document: Document) -> Iterator[Fact[str]]:
    """Text in which a symbol may be given a value, leaving out examples and edge cases."""
    if constraints := document.front_matter.entries().get("shape_constraints"):
        yield Fact(value=constraints.flat_text(), location=constraints.location)
    in_cases = {row.location for t in document.tables if is_case_table(t) for row in t.rows}
    for line in document.lines_and_rows():
        if topic_of(line.trail) not in ("aside", "cases") and line.location not in in_cases:
            text = re.split(r"e\.g\.|例如|for example|such as|比如|典型", line.text)[0]
            yield Fact(value=notation.without_thousands(text), location=line.location)


def _symbol_rows(document: Document) -> Iterator[tuple[str, str, Location]]:
    """The name and value cell of each row that defines a symbol or a parameter."""
    for table in document.tables:
        if is_case_table(table) or topic_of(table.trail) in ("aside", "cases"):
            continue
        name = table.column(_AXIS_COLUMN, *NAME_COLUMN, "常量|constant")
        value = table.column("默认|default", _VALUE_COLUMN, besides=(name,))
        is_tensor_table = table.column("shape|形状") is not None
        if name is None or value is None:
            continue
        if not is_tensor_table or mentions("默认|default", table.header[value]):
            for row in table.rows:
                for symbol in _symbols_in(row.cells[name]):
                    yield symbol, notation.without_thousands(row.cells[value]), row.location


def _body_ranges(document: Document) -> Iterator[tuple[str, AxisValues]]:
    texts = list(_symbol_rows(document))
    for statement in _statements(document):
        text, location = statement.value, statement.location
        link = r"∈|in\b|:|=|的?(?:取值)?范围[为是:]?|ranges? (?:from|over)|(?=>)"
        link += r"|(?:is dynamic|为?动态轴?)[\s,:(]*(?:from|in|ranges?|(?:取值)?范围)?"
        lead = rf"({NAME}(?: ?[*×] ?{NAME}){{0,7}})\s*(?:\([^()]*\)\s*)?(?:{link})"
        for match in re.finditer(lead, text, re.ASCII):
            texts.append((match[1], text[match.end() : match.end() + notation.WINDOW], location))
        for low, name, high in re.findall(rf"(\d+)\s*<=\s*({NAME})\s*<=\s*(\w+)", text, re.ASCII):
            texts.append((name, f"[{low}, {high}]", location))
        if subject := re.match(rf"({NAME})\s*(?:\([^()]*\))?\s*:", text):
            for match in re.finditer(r"(?:范围|range|,)\W*?(?=[\[{]\s*\d|\d+\s*~)", text):
                texts.append((subject[1], text[match.end() :][: notation.WINDOW], location))
    for name, text, location in texts:
        if (found := notation.parse_axis_values(text, location)) and found.low <= found.high:
            yield name, found


def read_equations(document: Document) -> dict[str, list[Fact[str]]]:
    """Everything of the form `D = 128` or `H = 4*D`, by symbol."""
    found: list[tuple[str, str, Location]] = [
        (name, re.sub(rf"\s*\(.*\)$|^{name}\s*=", "", text), location)
        for name, text, location in _symbol_rows(document)
    ]
    for statement in _statements(document):
        text = statement.value.replace("×", "*")
        found += [(m[1], m[2], statement.location) for m in _EQUATION.finditer(text)]
        found += [
            (m[1], m[2], statement.location) for m in re.finditer(rf"({NAME})\((\d+)\)", text)
        ]
    equations: dict[str, list[Fact[str]]] = {}
    for name, text, location in found:
        try:
            fact = Fact(value=expressions.normalise(text), location=location)
        except ValueError:
            continue
        equations.setdefault(name, []).append(fact)
    return equations


def read_parameters(document: Document) -> dict[str, Fact[object]]:
    """Scalar arguments and constants: `default_params`, then a table's default column."""
    parameters: dict[str, Fact[object]] = {}
    for line in document.lines:
        lead = re.match(rf"((?:参数|属性|param\w*)\s*:\s*)?({NAME})", line.text, re.IGNORECASE)
        is_listing = lead and (lead[1] or topic_of(line.trail) == "parameters")
        if lead and is_listing and (default := notation.default_in(line.text)):
            parameters[lead[2]] = Fact(value=default, location=line.location)
    for table in document.tables:
        name = table.column(*NAME_COLUMN)
        value = table.column("默认|default", besides=(name,))
        if value is None and topic_of(table.trail) == "parameters":
            value = table.column(r"^(取?值|value)$", besides=(name, table.column(NOTE_COLUMN)))
        if name is None or value is None or is_case_table(table):
            continue
        for row in table.rows:
            match, text = re.search(NAME, row.cells[name]), row.cells[value]
            if match and not mentions(r"^\W*(无|必填|required|n/?a)?\W*$", text):
                text = re.sub(r"\s+\(.*\)$", "", text)
                parameters[match[0]] = Fact(value=text, location=row.location)
    if defaults := document.front_matter.get(*DEFAULT_KEYS):
        groups = defaults.value if isinstance(defaults.value, list) else [defaults]
        for group in groups:
            if isinstance(group.value, str):
                pairs = assignments_in(group.value).items()
                parameters |= {k: Fact(value=v, location=group.location) for k, v in pairs}
                continue
            for key, node in group.entries().items():
                if key[:1].isdecimal() and node.value is None:
                    raise group.error(
                        f"has a number with a comma before `{key}`; write 0.5 or 1024"
                    )
                parameters[key] = Fact(value=node.plain(), location=node.location)
    return parameters


def read_parameter_choices(document: Document) -> dict[str, Fact[tuple[str, ...]]]:
    """The words that a table allows an argument to be, as in `mean / sum`."""
    choices: dict[str, Fact[tuple[str, ...]]] = {}
    for table in (table for table in document.tables if not is_case_table(table)):
        name = table.column(*NAME_COLUMN)
        values = table.column(
            r"可选值|取值|范围|options|choices|allowed|values|range", besides=(name,)
        )
        for row in table.rows if name is not None else ():
            words = re.split(r"\s*(?:[/,|]|\bor\b|或)\s*", row.cell(values).strip("{}[]"))
            is_list = len(words) > 1 and all(
                re.fullmatch(r"""['"]?[A-Za-z]\w*['"]?""", w) for w in words
            )
            if is_list and (match := re.search(NAME, row.cell(name))):
                choices[match[0]] = Fact(value=tuple(words), location=row.location)
    return choices


def assignments_in(text: str) -> dict[str, str]:
    """`eps=1e-6, dim: -1` as a mapping."""
    parts = notation.split_outside_brackets(fold_punctuation(text).strip("{} "), ",;")
    matches = (re.fullmatch(rf"({NAME})\s*[=:]\s*(.+)", part) for part in parts)
    return {match[1]: match[2] for match in matches if match}
