"""SPEC.md: names, shapes, dtypes, ranges, tolerances and the shapes that must pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.documents import notation, spec_cases, spec_symbols, spec_tensors
from orchestrator.documents.expressions import NAME, names_in
from orchestrator.documents.facts import (
    AxisValues,
    Direction,
    Fact,
    Note,
    Record,
    TensorEntry,
    Tolerance,
    ValueRange,
)
from orchestrator.documents.markdown import Document, read_markdown
from orchestrator.documents.sections import topic_of
from orchestrator.documents.spec_cases import ListedCase
from orchestrator.documents.text import mentions
from orchestrator.documents.tolerances import read_tolerances
from orchestrator.documents.yaml_tree import Node, parse_yaml
from orchestrator.errors import DesignError, Problem
from pypto.source import Location


class Spec(Record):
    file: str
    form: str
    op_name: Fact[str] | None
    summary: str
    tensors: list[TensorEntry]
    supported_dtypes: list[Fact[str]]
    dynamic_axes: dict[str, Location]
    declares_axes: bool
    """The front matter has the key, so a symbol that it leaves out is meant to be constant."""
    axis_values: dict[str, AxisValues]
    equations: dict[str, list[Fact[str]]]
    parameters: dict[str, Fact[object]]
    value_ranges: dict[str, ValueRange]
    tolerances: dict[str, Tolerance]
    cases: list[ListedCase]
    builds_listed_only: bool
    """No variant is added for a flag's opposite, a default, or an optional input's absence."""
    expects_non_finite: bool
    notes: list[Note]


def read_spec(path: Path, known_outputs: list[str] | None = None) -> Spec:
    document = read_markdown(path)
    if not document.source.strip():
        message = "the SPEC is empty; restore it, or write one from the golden with `pypto new`"
        raise DesignError(Problem.MISSING, message, Location(str(path), 1))
    form = "front matter" if document.front_matter.entries() else "no front matter"
    tensors: list[TensorEntry] = []
    if contract := _machine_contract(document):
        form = "machine contract"
        merged = document.front_matter.entries() | contract.entries()
        document.front_matter = Node(merged, contract.location)
    front_matter = document.front_matter
    for direction in ("input", "output"):
        tensors += _tensors_in(front_matter, direction)
    tensors = tensors or spec_tensors.read_tensors(document)
    outputs = [entry.name for entry in tensors if entry.direction != "input"]
    symbols = {n for entry in tensors for extent in entry.shape or () for n in names_in(extent)}
    listed = front_matter.get("p0_shapes", "p0_cases")
    tolerances = read_tolerances(document, outputs + (known_outputs or []))
    if (node := front_matter.get("tolerance")) and mentions("m[ae]re|rmse", node.flat_text()):
        text = "mare, mere and rmse limits need a benchmark device; the gates use atol and rtol"
        document.notes.append(Note(text=text, location=node.location))
    return Spec(
        file=document.file,
        form=form,
        op_name=read_op_name(document),
        summary=_summary(document),
        tensors=tensors,
        supported_dtypes=_supported_dtypes(document),
        dynamic_axes=spec_symbols.read_dynamic_axes(document, symbols),
        declares_axes=front_matter.get(*spec_symbols.AXES_KEYS) is not None,
        axis_values=spec_symbols.read_axis_values(document),
        equations=spec_symbols.read_equations(document),
        parameters=spec_symbols.read_parameters(document),
        value_ranges=dict(_value_ranges(document, tensors)),
        tolerances=tolerances,
        cases=[
            *spec_cases.read_listed(listed, document.source),
            *spec_cases.read_case_tables(document),
        ],
        builds_listed_only=_says(front_matter, "variants", "listed"),
        expects_non_finite=_says(front_matter, "non_finite_outputs", "expected"),
        notes=document.notes,
    )


def _says(front_matter: Node, key: str, word: str) -> bool:
    node = front_matter.get(key)
    return node is not None and node.flat_text() == word


def read_op_name(document: Document) -> Fact[str] | None:
    if node := document.front_matter.get("op_name", "op", "operator"):
        return Fact(value=node.text(), location=node.location)
    label = rf"(?:算子名称?|op[_ ]name|operator(?: name)?)\s*[:|]\s*({NAME})"
    titles = [(title, Location(document.file, 1)) for title in document.headings[:1]]
    for text, location in titles + [(n.text, n.location) for n in document.lines_and_rows()]:
        if match := re.match(label, text, re.IGNORECASE):
            return Fact(value=match[1], location=location)
    return None


def _machine_contract(document: Document) -> Node | None:
    fences = [fence for fence in document.fences if "machine-contract" in fence.info.lower()]
    if len(fences) > 1:
        message = f"line {fences[0].location.line} has a machine contract too; keep one"
        raise DesignError(Problem.AMBIGUOUS, message, fences[1].location)
    if not fences:
        return None
    return parse_yaml(fences[0].content.replace("\t", " "), document.file, fences[0].location.line)


def _tensors_in(front_matter: Node, direction: Direction) -> Iterator[TensorEntry]:
    listing = front_matter.get(f"{direction}s")
    for node in listing.value if listing and isinstance(listing.value, list) else []:
        if isinstance(node.value, dict):
            shape, dtype, values = (node.get(key) for key in ("shape", "dtype", "value_range"))
            yield spec_tensors.make_entry(
                node.require("name").text(),
                node.location,
                direction,
                shape.flat_text() if shape else "",
                dtype.flat_text() if dtype else "",
                range_text=values.flat_text() if values else "",
            )


def _summary(document: Document) -> str:
    """The first paragraph of prose, or the one under a heading that promises a description."""
    prose = [
        line
        for line in document.lines
        if line.kind == "prose"
        and (line.text.strip(": "),) != line.trail[-1:]
        and not document.as_written(line).startswith(("$", "**", ">"))
        and topic_of(line.trail) is None
    ]
    purpose = r"功能|描述|概述|overview|description|purpose|summary"
    lines = [line for line in prose if mentions(purpose, " ".join(line.trail[-1:]))] or prose
    first = lines[0].location.line if lines else 0
    paragraph = (line for at, line in enumerate(lines, first) if line.location.line == at)
    return " ".join(map(document.as_written, paragraph))


def _supported_dtypes(document: Document) -> list[Fact[str]]:
    supported: dict[str, Location] = {}
    if node := document.front_matter.get("supported_dtypes", "supported_dtype", "dtypes", "dtype"):
        for item in node.value if isinstance(node.value, list) else [node]:
            if not (dtypes := notation.dtypes_in(item.flat_text())):
                raise item.error(f"is `{item.flat_text()}`; write a dtype such as float16")
            supported |= dict.fromkeys(dtypes, item.location)
    is_stated = bool(supported)
    for table in document.tables:
        dtype, verdict = table.column("dtype|类型|type"), table.column("^是?否?支持|^support")
        if dtype is None or verdict in (None, dtype):
            continue
        for row in table.rows:
            is_refused = mentions(r"✗|✘|×|❌|否|不|\bno", row.cell(verdict))
            for name in notation.dtypes_in(row.cells[dtype]):
                if is_refused and name in supported:
                    raise DesignError(
                        Problem.DISAGREEMENT,
                        f"this row says that {name} is not supported, but line "
                        f"{supported[name].line} lists it; change one of them",
                        row.location,
                    )
                if not is_refused and mentions(r"✓|✔|√|✅|是|支持|yes|^y$", row.cell(verdict)):
                    supported.setdefault(name, row.location)
    for line in [] if is_stated or supported else document.lines:
        label = r"^(支持的?\s*(数据类型|dtypes?)|数据类型|(supported )?(dtypes?|data types?))\s*:"
        is_listing = topic_of(line.trail) == "dtypes" and line.kind == "bullet"
        if is_listing or (mentions(label, line.text) and topic_of(line.trail) != "output"):
            for name in notation.dtypes_in(re.split(r"\(|;|不支持|not |accum|累加", line.text)[0]):
                supported.setdefault(name, line.location)
    return [Fact(value=name, location=location) for name, location in supported.items()]


def _value_ranges(
    document: Document, tensors: list[TensorEntry]
) -> Iterator[tuple[str, ValueRange]]:
    """Ranges given away from the input's own row. A later one overrides an earlier."""
    names = {entry.name for entry in tensors if entry.direction != "output"}
    for line in reversed(list(document.lines_and_rows())):
        if topic_of(line.trail) == "aside" or line.kind == "code":
            continue
        is_range_part = mentions(r"范围|值域|range", " ".join(line.trail[-1:]))
        for clause in re.split(r"[;。]|\. ", line.text):
            subject = re.match(
                rf"\W*(?:输入|the |input )?\s*({NAME})\s*(?:的|(?:must|should) be |is |are |lies? |"
                r"values? |必须|须|需|应|取值|范围|∈|in |>|(?P<colon>[:|]))",
                clause,
                re.IGNORECASE,
            )
            if not subject or (subject["colon"] and not is_range_part):
                continue
            is_cell = bool(subject["colon"]) and line.location not in (t.location for t in tensors)
            found = notation.parse_value_range(clause, line.location, is_range_cell=is_cell)
            if found and (subject[1] in names or not names):
                yield subject[1], found
    keys = ("input_ranges", "value_ranges", "value_range", "input_range")
    if (ranges := document.front_matter.get(*keys)) and isinstance(ranges.value, dict):
        for name, node in ranges.value.items():
            found = notation.parse_value_range(node.flat_text(), node.location, is_range_cell=True)
            if found is None:
                raise node.error(f"has the range {node.flat_text()}; write it as in [0, 1]")
            yield name, found
