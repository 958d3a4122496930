"""SPEC.md: names, shapes, dtypes, ranges, tolerances and the shapes that must pass."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import notation, spec_cases, spec_symbols, spec_tensors
from orchestrator.design.documents.case_tables import read_body_cases
from orchestrator.design.documents.expressions import NAME, names_in
from orchestrator.design.documents.facts import (
    AxisValues,
    Direction,
    Fact,
    ListedCase,
    Note,
    Record,
    TensorEntry,
    Tolerance,
    ValueRange,
)
from orchestrator.design.documents.front_matter import (
    AXES_KEYS,
    VALUE_RANGE_KEYS,
    refuse_stray_keys,
)
from orchestrator.design.documents.markdown import Document, read_markdown
from orchestrator.design.documents.sections import topic_of
from orchestrator.design.documents.spec_dtypes import read_supported_dtypes
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions
from orchestrator.design.documents.tolerances import read_tolerances
from orchestrator.design.documents.yaml_tree import Node, parse_yaml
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
    static_axes: dict[str, Fact[int]]
    equations: dict[str, list[Fact[str]]]
    parameters: dict[str, Fact[object]]
    parameter_choices: dict[str, Fact[tuple[str, ...]]]
    value_ranges: dict[str, ValueRange]
    ranged_inputs: dict[str, Location]
    """Those that the front matter gives a range for, which must exist."""
    tolerances: dict[str, Tolerance]
    cases: list[ListedCase]
    mentions_broadcast: bool
    builds_listed_only: bool
    """No variant is added for a flag's opposite, a default, or an optional input's absence."""
    expects_non_finite: bool
    notes: list[Note]


def read_spec(path: Path, in_yaml: Sequence[TensorEntry] = ()) -> Spec:
    document = read_markdown(path, reads_fences=True)
    if not document.source.strip():
        message = "the SPEC is empty; restore it, or write one from the golden with `pypto new`"
        raise DesignError(Problem.MISSING, message, Location(str(path), 1))
    form = "front matter" if document.front_matter.entries() else "no front matter"
    tensors: list[TensorEntry] = []
    if contract := _machine_contract(document):
        form = "machine contract"
        document.blocks.append(contract)
    for block in document.blocks:
        refuse_stray_keys(block)
    front_matter = document.front_matter
    for direction in ("input", "output"):
        tensors += _tensors_in(front_matter, direction)
    tensors = tensors or spec_tensors.read_tensors(document)
    outputs = [entry.name for entry in (*tensors, *in_yaml) if entry.direction != "input"]
    symbols = {n for entry in tensors for extent in entry.shape or () for n in names_in(extent)}
    names = declared_names([*tensors, *in_yaml]) | spec_symbols.declared_axes(front_matter).keys()
    cases = chain(
        spec_cases.read_front_matter_cases(document, names), read_body_cases(document, names)
    )
    ranges = front_matter.get(*VALUE_RANGE_KEYS)
    ranged = ranges.value if ranges and isinstance(ranges.value, dict) else {}
    return Spec(
        file=document.file,
        form=form,
        op_name=read_op_name(document),
        summary=_summary(document),
        tensors=tensors,
        supported_dtypes=read_supported_dtypes(document),
        dynamic_axes=spec_symbols.read_dynamic_axes(document, symbols),
        declares_axes=front_matter.get(*AXES_KEYS) is not None,
        axis_values=spec_symbols.read_axis_values(document),
        static_axes=spec_symbols.read_static_axes(document),
        equations=spec_symbols.read_equations(document),
        parameters=spec_symbols.read_parameters(document),
        parameter_choices=spec_symbols.read_parameter_choices(document),
        value_ranges=dict(_value_ranges(document, tensors)),
        ranged_inputs={name: node.location for name, node in ranged.items()},
        tolerances=read_tolerances(document, outputs, names),
        cases=spec_cases.within_limit(cases),
        mentions_broadcast=mentions("broadcast|广播", document.source),
        builds_listed_only=_says(front_matter, "variants", "listed"),
        expects_non_finite=_says(front_matter, "non_finite_outputs", "expected"),
        notes=document.notes,
    )


def declared_names(entries: Sequence[TensorEntry]) -> set[str]:
    """Of the inputs, and of the symbols in any shape."""
    extents = (extent for entry in entries for extent in entry.shape or ())
    inputs = {entry.name for entry in entries if entry.direction != "output" and entry.name}
    return inputs.union(*map(names_in, extents))


def _says(front_matter: Node, key: str, word: str) -> bool:
    node = front_matter.get(key)
    if node and near_miss(node.flat_text(), [word]):
        raise node.error(f"is `{node.flat_text()}`; write `{word}`")
    return node is not None and node.flat_text().lower() == word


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
        and (topic_of(line.trail) is None or mentions("算法描述", line.trail[-1]))
    ]
    purpose = r"功能|描述|概述|overview|description|purpose|summary"
    lines = [line for line in prose if mentions(purpose, " ".join(line.trail[-1:]))] or prose
    first = lines[0].location.line if lines else 0
    paragraph = (line for at, line in enumerate(lines, first) if line.location.line == at)
    return " ".join(map(document.as_written, paragraph))


def _value_ranges(
    document: Document, tensors: list[TensorEntry]
) -> Iterator[tuple[str, ValueRange]]:
    """Ranges given away from the input's own row. A later one overrides an earlier."""
    names = {entry.name for entry in tensors if entry.direction != "output"}
    rows = {entry.location for entry in tensors}
    for line in reversed(list(document.lines_and_rows())):
        if topic_of(line.trail) == "aside" or line.kind == "code":
            continue
        is_range_part = mentions(r"范围|值域|range", " ".join(line.trail[-1:]))
        for clause in re.split(r"[;。]|\. ", line.text):
            subject = re.match(
                rf"\W{{0,20}}(?:输入|the |input )?\s*({NAME})\s*"
                r"(?:的|(?:must|should) be |is |are |lies? |"
                r"values? |必须|须|需|应|取值|范围|∈|in |>|(?P<colon>[:|]))",
                clause,
                re.IGNORECASE,
            )
            if not subject or (subject["colon"] and not is_range_part):
                continue
            is_cell = bool(subject["colon"]) and line.location not in rows
            found = notation.parse_value_range(clause, line.location, is_range_cell=is_cell)
            if found and (subject[1] in names or not names):
                yield subject[1], found
    if (ranges := document.front_matter.get(*VALUE_RANGE_KEYS)) and isinstance(ranges.value, dict):
        for name, node in ranges.value.items():
            found = notation.parse_value_range(node.flat_text(), node.location, is_range_cell=True)
            if found is None:
                raise node.error(f"has the range {node.flat_text()}; write it as in [0, 1]")
            yield name, found
