"""The dtypes that a SPEC promises, apart from those in its tensors' rows."""

from __future__ import annotations

import re
from collections.abc import Iterator

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import dtype_names
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.facts import Fact
from orchestrator.design.documents.front_matter import DTYPE_KEYS
from orchestrator.design.documents.markdown import Document, Table
from orchestrator.design.documents.sections import topic_of
from orchestrator.design.documents.text import mentions
from pypto.source import Location

_OTHER_KEYS = ("dtypes", "dtype", "data_types", "supported_data_types", "input_dtypes")
_REFUSED = r"✗|✘|×|❌|否|不|未|暂|待|计划|\bno|unsupported|planned|future|tbd|todo|false|^n$|^\W*$"
_ACCEPTED = r"^\W*(✓|✔|√|✅|☑|是|yes)"
_LABEL = r"^(支持的?\s*(数据类型|dtypes?)|数据类型|(supported[ _])?(dtypes?|data types?))\s*:"
_ASIDE = (
    r"\(|;|。|\. |不支持|暂不|not |accum|累加|内部|中间|golden|internal|intermediate|comput|计算"
)


def read_supported_dtypes(document: Document) -> list[Fact[str]]:
    supported: dict[str, Location] = {}
    for node in [*document.stated(*DTYPE_KEYS), *document.stated(*_OTHER_KEYS)]:
        is_first = not supported
        for item in node.value if isinstance(node.value, list) else [node]:
            dtype_names.refuse_misspelt(item.flat_text(), item.location, is_list=True)
            if not (dtypes := dtypes_in(item.flat_text())) and is_first:
                raise item.error(f"is `{item.flat_text()}`; write a dtype such as float16")
            for name in dtypes:
                supported.setdefault(name, item.location)
    for table in document.tables:
        for name, is_supported, location in _verdicts(table):
            if is_supported:
                supported.setdefault(name, location)
            elif name in supported:
                raise DesignError(
                    Problem.DISAGREEMENT,
                    f"this row says that {name} is not supported, but line "
                    f"{supported[name].line} lists it; change one of them",
                    location,
                )
    for name, location in list(_in_lines(document, is_only_source=not supported)):
        supported.setdefault(name, location)
    return [Fact(value=name, location=location) for name, location in supported.items()]


def _verdicts(table: Table) -> Iterator[tuple[str, bool, Location]]:
    dtype, verdict = table.column("dtype|类型|type"), table.column("^是?否?支持|^support")
    if dtype is None or verdict == dtype:
        return
    is_listing = dtype == 0 and mentions("支持|support", " ".join(table.trail[-1:]))
    if verdict is None and not (is_listing and topic_of(table.trail) == "dtypes"):
        return
    for row in table.rows:
        cell = "yes" if verdict is None else row.cells[verdict]
        is_supported = mentions(_ACCEPTED, cell) or not mentions(_REFUSED, cell)
        if verdict is None and mentions("不支持|unsupported|not supported", " ".join(row.cells)):
            is_supported = False
        if is_supported:
            dtype_names.refuse_misspelt(row.cells[dtype], row.location, is_list=True)
        if is_supported or mentions(r"✗|✘|×|❌|否|不|\bno|unsupported", " ".join(row.cells)):
            for name in dtypes_in(dtype_names.without_remarks(row.cells[dtype])):
                yield name, is_supported, row.location


def _in_lines(document: Document, is_only_source: bool) -> Iterator[tuple[str, Location]]:
    """Beside a list in the front matter or a table, only a line that says "supported" counts."""
    for line in document.lines:
        topic = topic_of(line.trail)
        is_listing = topic == "dtypes" and line.kind == "bullet"
        is_labelled = mentions(_LABEL, line.text) and topic != "output"
        is_promise = is_labelled and topic != "aside" and mentions("^支持|^supported", line.text)
        if is_promise or (is_only_source and (is_listing or is_labelled)):
            text = re.split(_ASIDE, line.text, flags=re.IGNORECASE)[0]
            if not mentions(r"✗|✘|❌|:\s*(不支持|not supported|unsupported|no$)", line.text):
                dtype_names.refuse_misspelt(text, line.location)
                yield from ((name, line.location) for name in dtypes_in(text))
