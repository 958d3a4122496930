"""Tolerances: one for the whole operator, and others by dtype or by output."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from orchestrator.documents import expressions, notation
from orchestrator.documents.expressions import NAME
from orchestrator.documents.facts import Note, Tolerance
from orchestrator.documents.markdown import Document, Table
from orchestrator.documents.sections import topic_of
from orchestrator.documents.text import mentions
from orchestrator.documents.yaml_tree import Node
from orchestrator.errors import DesignError, Problem
from pypto.source import Location

GENERAL = ""
"""The key of the tolerance that holds where no other does."""
DEFAULT = Tolerance(atol=1e-3, rtol=1e-3)

_ABSOLUTE = r"atol|绝对(?:误差|容差)|abs(?:olute|\.)?[ _](?:tol|err|diff)\w*|absolute"
_RELATIVE = r"rtol|相对(?:误差|容差)|rel(?:ative|\.)?[ _](?:tol|err|diff)\w*|relative"
_BITWISE = (
    r"bit-?wise|bit-?exact|bit for bit|exact(ly)? (match|equal)|^exact$"
    r"|逐位|二进制一致|完全一致|精确匹配"
)
_WITHIN = (
    r"(?:within|differ by(?: at most| up to)?|off by|±|\+/-|误差不超过|相差不超过)\s*±?(\d)"
    r"(?![\d^*⁻/%]|\.\d|e-?\d|\s*(?:ulp|个\s*ulp|%|times|倍|x\b))"
)
_POWER = r"(?:\s*(?:\^|\*\*)\s*(?:\(-?\d+\)|-?\d+)|[⁻⁰¹²³⁴-⁹]+)"
_AMOUNT = (
    rf"{notation.NUMBER}"
    rf"(?:\s*[×*x]\s*10{_POWER}|{_POWER}|\s*%|(?<=\b1)\s*/\s*\d+(?![\d.eE]))?"
)
_LINK = (
    r"(?:[\s:=<|为是]|不超过|不大于|小于|等于|低于|应|须|需"
    r"|of|is|must|should|be|below|under|within|at most|less than)*"
)


def _amount(text: str, what: str, location: Location) -> float:
    number = expressions.number_in(re.sub(r"(?<=\d)\s*x", "*", text).replace("%", "/100"))
    if number is None or number < 0 or not math.isfinite(number):
        message = f"{what} is `{text}`; write a number that is not negative, such as 1e-3"
        raise DesignError(Problem.BAD_FIELD, message, location)
    return float(number)


def tolerance_in(node: Node) -> Tolerance | None:
    """From a mapping with `atol` and `rtol`, of which a missing one is 0, or from text."""
    if not isinstance(node.value, dict):
        if isinstance(node.value, int | float):
            both = _amount(node.text(), node.label, node.location)
            return Tolerance(atol=both, rtol=both, location=node.location)
        return _in_text(node.flat_text(), node.location)
    parts = node.get("atol", "atol_abs"), node.get("rtol", "atol_rel")
    if not (first := parts[0] or parts[1]):
        kind = node.get("type", "mode")
        return _in_text(kind.flat_text(), node.location) if kind else None
    atol, rtol = (_amount(n.flat_text(), n.label, n.location) if n else 0.0 for n in parts)
    return Tolerance(atol=atol, rtol=rtol, location=first.location)


def _in_text(text: str, location: Location) -> Tolerance | None:
    def amount(word: str) -> float | None:
        between = rf"(?:\s*\(\w+\))?\)?(?:\s*[=/,]\s*(?:{_ABSOLUTE}|{_RELATIVE}))?{_LINK}"
        match = re.search(rf"(?:{word}){between}({_AMOUNT})", text, re.IGNORECASE)
        return _amount(match[1], word.split("|")[0], location) if match else None

    paired = rf"([ar]tol)\s*[/,]\s*([ar]tol){_LINK}({_AMOUNT})\s*[/,]\s*({_AMOUNT})"
    text = re.sub(paired, r"\1=\3, \2=\4", text, flags=re.IGNORECASE)
    atol, rtol = amount(_ABSOLUTE), amount(_RELATIVE)
    if atol is not None or rtol is not None:
        return Tolerance(atol=atol or 0, rtol=rtol or 0, location=location)
    if within := re.search(_WITHIN, text, re.IGNORECASE):
        return Tolerance(atol=int(within[1]), rtol=0, location=location)
    is_bitwise = mentions(_BITWISE, text) and not mentions(r"\bno[tn]?\b|n't|不|无需|无法", text)
    return Tolerance(atol=0, rtol=0, location=location) if is_bitwise else None


def read_tolerances(document: Document, outputs: list[str]) -> dict[str, Tolerance]:
    """By output name, dtype or GENERAL. For each key, the front matter goes first."""
    found: dict[str, Tolerance] = {}
    front_matter = document.front_matter
    if node := front_matter.get("tolerance", "tolerances", "precision"):
        found |= dict(_in_node(node, GENERAL))
        is_known_form = mentions(r"m[ae]re|rmse|standard", node.flat_text())
        if not found and not is_known_form and node.value != {} and "tolerance" in node.label:
            raise node.error("gives no atol or rtol; write it as {atol: 1e-3, rtol: 1e-3}")
    if top_level := tolerance_in(Node(front_matter.entries(), front_matter.location)):
        found.setdefault(GENERAL, top_level)
    in_tables = [pair for table in document.tables for pair in _in_table(table, outputs)]
    rows = {tolerance.location for _, tolerance in in_tables}
    in_lines = [pair for pair in _in_lines(document, outputs) if pair[1].location not in rows]
    for key, tolerance in (*in_tables, *in_lines):
        first = found.setdefault(key, tolerance)
        is_known = any((t.atol, t.rtol) == (tolerance.atol, tolerance.rtol) for t in found.values())
        if first.location and not is_known:
            text = f"{tolerance} here, but {first} on line {first.location.line} is used"
            document.notes.append(Note(text=f"{text}; keep one", location=tolerance.location))
    return found


def _in_node(node: Node, key: str) -> Iterator[tuple[str, Tolerance]]:
    if tolerance := tolerance_in(node):
        yield key, tolerance
    if isinstance(node.value, dict):
        for name, child in node.value.items():
            if isinstance(child.value, dict) or mentions(_BITWISE, child.flat_text()):
                inner = GENERAL if name in ("default", "type", "mode") else name
                yield from _in_node(child, next(iter(notation.dtypes_in(name)), inner))


def _keys_in(text: str, outputs: list[str]) -> list[str]:
    named = [name for name in re.findall(NAME, text) if name in outputs]
    return named or list(notation.dtypes_in(text)) or [GENERAL]


def _in_table(table: Table, outputs: list[str]) -> Iterator[tuple[str, Tolerance]]:
    columns = table.column(_ABSOLUTE), table.column(_RELATIVE)
    if columns == (None, None):
        columns = (table.column(r"^(tolerance|容差|精度容差)$"),) * 2
    if columns == (None, None) or topic_of(table.trail) == "aside":
        return
    for row in table.rows:
        cells = [re.search(_AMOUNT, row.cell(column)) for column in columns]
        subject = " ".join(row.cells[: min(c for c in columns if c is not None)])
        if columns[0] == columns[1]:
            cell = row.cell(columns[0])
            is_bare = re.fullmatch(rf"{_AMOUNT}(\s*[/,]\s*{_AMOUNT})?", cell)
            names = re.findall("[ar]tol", table.header[columns[0] or 0], re.IGNORECASE)
            label = "/".join(names or ["atol", "rtol"])
            if tolerance := _in_text(f"{label} = {cell}" if is_bare else cell, row.location):
                yield from ((key, tolerance) for key in _keys_in(subject, outputs))
        elif any(cells):
            atol, rtol = (_amount(c[0], "a tolerance", row.location) if c else 0.0 for c in cells)
            tolerance = Tolerance(atol=atol, rtol=rtol, location=row.location)
            yield from ((key, tolerance) for key in _keys_in(subject, outputs))


def _clauses(text: str) -> Iterator[str]:
    """`atol: 1e-5 (float32), 1e-2 (float16)` is two, each with its dtype first."""
    for clause in re.split(r"[;。]|\. ", text):
        word = re.search(f"{_ABSOLUTE}|{_RELATIVE}", clause, re.IGNORECASE)
        pairs = re.findall(rf"({_AMOUNT})\s*\(([^()]*)\)", clause)
        if word and len(pairs) > 1 and all(notation.dtypes_in(remark) for _, remark in pairs):
            label = re.split(r"[\d:=]", clause[word.start() :])[0]
            yield from (f"{remark} {label}={amount}" for amount, remark in pairs)
        else:
            yield from re.split(
                r",\s*(?=(?:for )?(?:b?float|fp|bf)\d+[^,]*tol)", clause, flags=re.I
            )


def _in_lines(document: Document, outputs: list[str]) -> Iterator[tuple[str, Tolerance]]:
    """A tolerance may be split over two bullets, or share a line with another."""
    texts: dict[str, tuple[str, Location]] = {}
    for line in document.lines_and_rows():
        topic = topic_of(line.trail)
        is_output_note = (
            topic == "output" and _keys_in(line.text.split("|")[0], outputs)[0] in outputs
        )
        is_output_note &= mentions(
            rf"{_BITWISE}|error|toleran|differ|golden|误差|容差|相差", line.text
        )
        is_explicit = mentions(f"{_ABSOLUTE}|{_RELATIVE}", line.text) and topic != "aside"
        is_explicit &= mentions("tol|err|diff|误差|容差", line.text)
        if topic != "precision" and not is_output_note and not is_explicit:
            continue
        for clause in [line.text] if is_output_note else _clauses(line.text):
            if _in_text(clause, line.location):
                before = re.split(rf"{_ABSOLUTE}|{_RELATIVE}", clause, flags=re.IGNORECASE)[0]
                subject = before.strip(" :|") or " ".join([*line.trail[-1:], clause])
                for key in _keys_in(subject, outputs):
                    # A whole step of error is for integers, and never the rule for all outputs.
                    if (
                        mentions(_WITHIN, clause)
                        and (key == GENERAL or "float" in key)
                        and not is_explicit
                    ):
                        continue
                    text, location = texts.get(key, ("", line.location))
                    texts[key] = f"{text} {clause}", location
    general = texts.get(GENERAL, [""])[0]
    for key, (text, location) in texts.items():
        # One half may be given for each dtype, and the other once for all.
        is_half = key not in outputs and mentions("[ar]tol", text)
        if tolerance := _in_text(f"{text}; {general}" if is_half else text, location):
            yield key, tolerance
