"""The cases that YAML lists. What a bare list of numbers means is settled later."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import notation
from orchestrator.design.documents.case_text import CaseText, listed_extent
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import ListedCase, Sizes
from orchestrator.design.documents.front_matter import CASE_KEYS, lists_cases
from orchestrator.design.documents.markdown import Document
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions, name_key
from orchestrator.design.documents.yaml_tree import Node

_NESTED_KEYS = ("input_shapes", "input_shape", "inputs", "shapes", "shape", "axes", "dims", "sizes")
_PARAMETER_KEYS = ("params", "parameters", "attrs", "kwargs", "args")
_OUTPUT_KEYS = ("output_shapes", "output_shape", "outputs", "output")
_DTYPE_KEYS = ("dtype", "dtypes", "input_dtype", "input_dtypes")
_LABEL_KEYS = ("name", "id", "case", "priority", "description", "level", "seed", "type", "note")
_TOLERANCE_KEYS = ("atol", "rtol", "tolerance")
_GROUP_KEYS = (*_NESTED_KEYS, *_PARAMETER_KEYS)


def case_listings(document: Document) -> Iterator[tuple[Node, bool]]:
    """Each list of cases in the front matter, and whether it is P0."""
    yield from ((node, True) for node in document.stated(*CASE_KEYS))
    keys = [key for key in document.front_matter.entries() if lists_cases(key)]
    for node in document.stated(*(k for k in keys if name_key(k) not in map(name_key, CASE_KEYS))):
        if not isinstance(node.value, int | float) and re.search(r"[\[(=:]\s*\d", node.flat_text()):
            yield node, False


def read_front_matter_cases(document: Document, names: Collection[str]) -> Iterator[ListedCase]:
    for node, is_p0 in case_listings(document):
        line = node.location.line
        nearby = " ".join(document.source_lines[max(line - 3, 0) : line + 1])
        symbols = rf"((?:{NAME}\s*[,，]\s*){{1,8}}{NAME})"
        comment = re.search(rf"#[^\n#]*?{symbols}", nearby)
        comment = comment or re.search(rf"(?i:p0)[^\n|]{{0,200}}?[(\[（]{symbols}", document.source)
        order = tuple(re.findall(NAME, comment[1])) if comment else ()
        yield from read_listed(node, names, axis_order=order, is_p0=is_p0)


def read_listed(node: Node, names: Collection[str], **fields: Any) -> Iterator[ListedCase]:
    """`names`, those of the tensors and the symbols, go before the keys that mean something."""
    for entry in case_entries(node, names):
        if not mentions(r"^\W*(todo|tbd)\W*$", entry.flat_text()):
            text = CaseText(entry.location, names)
            _take(entry, text)
            yield from text.cases(listing=node.location, **fields)


def within_limit(cases: Iterable[ListedCase]) -> list[ListedCase]:
    found = []
    for case in cases:
        found.append(case)
        if len(found) > limits.CASES:
            message = f"there are more than {limits.CASES:,} cases; list fewer"
            raise DesignError(Problem.LIMIT, message, case.location)
    return found


def case_entries(node: Node, names: Collection[str] = ()) -> list[Node]:
    node = _with_tuples_as_lists(node)
    if not isinstance(node.value, dict):
        return [node] if _sizes(node) or isinstance(node.value, str) else node.items()
    values = list(node.value.values())
    is_one = node.get(*_GROUP_KEYS) or any(key in names for key in node.value)
    if all(isinstance(value.value, dict) for value in values) and not is_one:
        return values
    columns = [value.value for value in values if isinstance(value.value, list) and value.value]
    is_list_per_name = len(columns) == len(values) and all(
        len(column) == len(columns[0]) and all(map(_sizes, column)) for column in columns
    )
    if is_list_per_name and not node.get(*(key for key in _GROUP_KEYS if key not in names)):
        rows = zip(*columns, strict=True)
        return [Node(dict(zip(node.value, row, strict=True)), row[0].location) for row in rows]
    return [node]


def _with_tuples_as_lists(node: Node) -> Node:
    """YAML splits `[(4, 8), (2, 8)]` into the strings `(4`, `8)` and so on."""
    if isinstance(node.value, dict):
        entries = {key: _with_tuples_as_lists(value) for key, value in node.value.items()}
        return replace(node, value=entries)
    if number := notation.thousands_in_shape(node.written):
        raise node.error(f"is {node.written}: {notation.thousands_advice(number)}")
    text = node.flat_text()
    is_numbers = re.fullmatch(r"([\d\s,()\[\]x×]|None)*", text)
    if (
        is_numbers
        and re.search(r"[(x×\[]" if isinstance(node.value, str) else r"[(x×]", text)
        and re.search(r"\d", text)
    ):
        text = re.sub(r"(?<!\d)\d+(\s*[x×]\s*\d+)+", r"[\g<0>]", text)
        if re.fullmatch(r"\[\[[^][]*\]\]", text) and "(" not in text:
            text = text[1:-1]  # as in `x: [4×128]`
        if len(notation.split_outside_brackets(text)) > 1:
            text = f"[{text}]"
        return _numbers(text, node)
    if isinstance(node.value, list):
        return Node([*map(_with_tuples_as_lists, node.value)], node.location, node.label)
    return node


def _numbers(text: str, origin: Node, depth: int = 0) -> Node:
    value: Any = int(text) if text.isdecimal() else None if text == "None" else text
    if text[0] + text[-1] in ("[]", "()") and depth < limits.YAML_DEPTH:
        parts = notation.split_outside_brackets(text[1:-1], ",x×")
        value = [_numbers(part, origin, depth + 1) for part in parts]
    return Node(value, origin.location, origin.label)


def _sizes(node: Node) -> Sizes | None:
    if not isinstance(node.value, list):
        return None
    try:
        numbers = [
            listed_extent(x.value) if isinstance(x.value, str) else x.value for x in node.value
        ]
    except ValueError:
        return None
    sizes = tuple(number for number in numbers if type(number) is int)
    return sizes if len(sizes) == len(numbers) else None


def _take(part: Node, text: CaseText) -> None:
    items = part.value if isinstance(part.value, list) else []
    if isinstance(part.value, dict):
        for key, value in part.value.items():
            is_known = key in (*text.names, *_LABEL_KEYS, *_GROUP_KEYS, *_DTYPE_KEYS)
            if (
                not is_known
                and (meant := near_miss(key, ("dtype", "input_shapes", "atol", "rtol")))
                and key != "tol"
            ):
                raise value.error(f"is no key of a case; write `{meant}`")
            _take_entry(key, value, text)
    elif (sizes := _sizes(part)) is not None:
        text.bare.append(sizes)
    elif items and all(item.value is None or _sizes(item) is not None for item in items):
        text.bare += map(_sizes, items)
        text.is_in_order = True
    elif items and all(isinstance(item.value, dict) for item in items):
        for item in items:
            name = item.get("name") if item.get("shape") else None
            _take(Node({name.text(): item}, item.location) if name else item, text)
    else:
        if "=" in part.flat_text() or isinstance(part.value, str) or ":" in part.flat_text():
            text.add(re.sub(r"^\[([^\d].*)\]$", r"\1", part.flat_text()), has_shapes=True)
        if not text:
            raise part.error(
                f"is {part.flat_text()}, which is no shape; write numbers for each input, "
                "as in {x: [4, 128], w: [128]}"
            )


def _take_entry(key: str, node: Node, text: CaseText) -> None:
    word, is_group = "" if key in text.names else key.lower(), isinstance(node.value, list | dict)
    if key[:1].isdecimal() and node.value is None:
        raise node.error("follows a comma within a number; write 0.5 or 1024")
    if word in _PARAMETER_KEYS and isinstance(node.value, dict):
        text.named |= {name: _value(value) for name, value in node.value.items()}
    elif word in _GROUP_KEYS and (is_group or re.search(r"[\[=]", node.flat_text())):
        _take(node, text)
    elif word in _OUTPUT_KEYS:
        text.add_outputs(re.sub(r"^\[(\[.*\])\]$", r"\1", node.flat_text()))
    elif isinstance(node.value, dict) and (shape := node.get("shape")):
        text.named[key] = _value(shape)
        if dtype := node.get("dtype"):
            text.add_dtypes(dtype.flat_text(), key, is_list=True)
    else:
        if word in _DTYPE_KEYS:
            text.add_dtypes(node.flat_text().strip("[]"), is_list=True)
        text.named[key] = _value(node)
        text.remarks |= {key} if word in (*_LABEL_KEYS, *_DTYPE_KEYS, *_TOLERANCE_KEYS) else set()


def _value(node: Node) -> Any:
    return node.plain() if (sizes := _sizes(node)) is None else sizes
