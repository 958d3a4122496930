"""The shapes that a design lists. What a bare list of numbers means is settled later."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from orchestrator.documents import expressions, notation
from orchestrator.documents.expressions import NAME
from orchestrator.documents.facts import Record
from orchestrator.documents.markdown import Document, Row, Table
from orchestrator.documents.sections import topic_of
from orchestrator.documents.spec_symbols import assignments_in
from orchestrator.documents.spec_tensors import is_case_table
from orchestrator.documents.text import mentions
from orchestrator.documents.yaml_tree import Node
from pypto.source import Location

Sizes = tuple[int, ...]

_NESTED_KEYS = ("input_shapes", "inputs", "shapes", "shape", "params", "axes", "dims")
_LABEL_KEYS = ("name", "id", "case", "output_shapes", "outputs", "dtype", "priority", "description")
_SPEED = r"^(性能|perf(ormance)?(?![a-z])|speed$)"


class ListedCase(Record):
    """One entry, in whichever of these forms it was written."""

    location: Location
    sizes: Sizes | None = None
    """A bare list: the shape of some input, or the sizes of the axes."""
    shapes: tuple[Sizes | None, ...] | None = None
    """The inputs' shapes in order, None for an absent one."""
    named: dict[str, Any] = Field(default_factory=dict)
    """Shapes by input, sizes by axis and values by scalar argument."""
    axis_order: tuple[str, ...] = ()
    """The symbols that a comment gives for `sizes`."""
    is_required: bool = True
    is_for_speed: bool = False


def read_listed(node: Node | None, source: str = "") -> list[ListedCase]:
    """`p0_shapes`, and fields like it."""
    if node is None:
        return []
    nearby = " ".join(source.split("\n")[max(node.location.line - 3, 0) : node.location.line + 1])
    comment = re.search(rf"#[^\n#]*?((?:{NAME}\s*,\s*)+{NAME})", nearby)
    comment = comment or re.search(rf"(?i:p0)[^\n|]*?[(\[（]((?:{NAME}\s*[,，]\s*)+{NAME})", source)
    order = tuple(re.findall(NAME, comment[1])) if comment else ()
    return [_case(entry, order) for entry in _entries(_with_tuples_as_lists(node))]


def _with_tuples_as_lists(node: Node) -> Node:
    """YAML splits `[(4, 8), (2, 8)]` into the strings `(4`, `8)` and so on."""
    if isinstance(node.value, dict):
        entries = {key: _with_tuples_as_lists(value) for key, value in node.value.items()}
        return Node(entries, node.location, node.label)
    text = node.flat_text()
    is_numbers = re.fullmatch(r"([\d\s,()\[\]x×]|None)*", text)
    if is_numbers and re.search(r"[(x×\[]" if isinstance(node.value, str) else r"[(x×]", text):
        return _numbers(re.sub(r"\d+(\s*[x×]\s*\d+)+", r"[\g<0>]", text), node)
    if isinstance(node.value, list):
        return Node([*map(_with_tuples_as_lists, node.value)], node.location, node.label)
    return node


def _numbers(text: str, origin: Node) -> Node:
    value: Any = int(text) if text.isdecimal() else None
    if text[:1] in ("[", "("):
        value = [
            _numbers(part, origin) for part in notation.split_outside_brackets(text[1:-1], ",x×")
        ]
    return Node(value, origin.location, origin.label)


def _entries(node: Node) -> list[Node]:
    if not isinstance(node.value, dict):
        return [node] if _sizes(node) or isinstance(node.value, str) else node.items()
    values = list(node.value.values())
    if all(isinstance(value.value, dict) for value in values) and not node.get(*_NESTED_KEYS):
        return values
    columns = [value.value for value in values if isinstance(value.value, list) and value.value]
    is_list_per_name = len(columns) == len(values) and all(
        len(column) == len(columns[0]) and all(map(_sizes, column)) for column in columns
    )
    if is_list_per_name and not node.get(*_NESTED_KEYS):
        rows = zip(*columns, strict=True)
        return [Node(dict(zip(node.value, row, strict=True)), row[0].location) for row in rows]
    return [node]


def _sizes(node: Node) -> Sizes | None:
    if not isinstance(node.value, list):
        return None
    numbers = [
        expressions.number_in(item.value) if isinstance(item.value, str) else item.value
        for item in node.value
    ]
    sizes = tuple(number for number in numbers if type(number) is int)
    if len(sizes) != len(numbers):
        return None
    if any(size < 0 for size in sizes):
        raise node.error(f"is {node.flat_text()}; a listed shape needs its real sizes")
    return sizes


def _case(node: Node, order: tuple[str, ...]) -> ListedCase:
    fields: dict[str, Any] = {"named": {}}

    def take(part: Node) -> None:
        if isinstance(part.value, dict):
            for key, value in part.value.items():
                if key.lower() in _NESTED_KEYS and isinstance(value.value, list | dict):
                    take(value)
                elif key.lower() not in _LABEL_KEYS:
                    sizes = _sizes(value)
                    fields["named"][key] = value.plain() if sizes is None else sizes
        elif (sizes := _sizes(part)) is not None:
            fields["sizes"] = sizes
        elif isinstance(part.value, list) and all(
            item.value is None or _sizes(item) is not None for item in part.value
        ):
            fields["shapes"] = tuple(map(_sizes, part.value))
        elif named := _named_in(re.sub(r"^\[(.*)\]$", r"\1", part.flat_text())):
            fields["named"] |= named
        else:
            raise part.error(
                f"is {part.flat_text()}, which is no shape; write numbers for each input, "
                "as in {x: [4, 128], w: [128]}"
            )

    take(node)
    return ListedCase(location=node.location, axis_order=order, **fields)


def _numeric_shape(text: str) -> Sizes | None:
    parts = notation.split_outside_brackets(text)
    return tuple(map(int, parts)) if parts and all(map(str.isdecimal, parts)) else None


def _named_in(text: str) -> dict[str, Any]:
    named: dict[str, Any] = dict(assignments_in(text))
    pattern = rf"((?:{NAME}\s*/\s*)*{NAME})\s*[:=]?\s*[\[(]([\d\s,]+)[\])]"
    for names, sizes in re.findall(pattern, text):
        named |= dict.fromkeys(re.findall(NAME, names), _numeric_shape(sizes))
    return named


def read_case_tables(document: Document) -> Iterator[ListedCase]:
    """The examples in the body, which count less than `p0_shapes`: they are written loosely."""
    for table in document.tables:
        if is_case_table(table) or topic_of(table.trail) == "cases":
            for row in table.rows:
                if not any(re.fullmatch(r"P[1-9]", cell) for cell in row.cells):
                    for case in _case_in_text(_row_text(table, row), row.location):
                        is_for_speed = any(mentions(_SPEED, cell) for cell in row.cells)
                        yield case.model_copy(update={"is_for_speed": is_for_speed})
    for line in document.lines:
        if line.kind == "bullet" and topic_of(line.trail) == "cases":
            yield from _case_in_text(re.split(r"->|→|输出|output", line.text)[0], line.location)


def _row_text(table: Table, row: Row) -> str:
    parts = []
    for title, cell in zip(table.header, row.cells, strict=True):
        if mentions(r"输出|output|说明|备注|note|desc", title):
            continue
        if mentions(r"shape|形状|输入|^inputs?$|参数|param", title) and not re.match(
            rf"(?!input){NAME} shape", title, re.IGNORECASE
        ):
            parts.append(cell)
        elif name := re.fullmatch(rf"({NAME})( shape)?", title, re.IGNORECASE):
            parts.append(f"{name[1]}={cell}")
    return ", ".join(parts)


def _case_in_text(text: str, location: Location) -> Iterator[ListedCase]:
    text = re.sub(rf"^[^:=\[]*:\s*(?={NAME}\s*[=:])", "", text)
    named = _named_in(text)
    bare = [
        shape
        for start, inside in notation.bracketed(text)
        if (shape := _numeric_shape(inside))
        and not any(value == shape and key in text[:start] for key, value in named.items())
    ]
    if named or bare:
        yield ListedCase(
            location=location,
            named=named,
            sizes=bare[0] if len(bare) == 1 else None,
            shapes=tuple(bare) if len(bare) > 1 else None,
            is_required=False,
        )
