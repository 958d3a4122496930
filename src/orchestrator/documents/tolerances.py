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

_ABSOLUTE = r"atol|绝对(?:误差|容差)|absolute(?: tolerance| error)?"
_RELATIVE = r"rtol|相对(?:误差|容差)|relative(?: tolerance| error)?"
_BITWISE = (
    r"bit-?wise|bit-?exact|bit for bit|exact(ly)? (match|equal)|^exact$"
    r"|逐位|二进制一致|完全一致|精确匹配"
)
_WITHIN = (
    r"(?:within|differ by(?: at most| up to)?|off by|±|\+/-|误差不超过|相差不超过)\s*±?(\d)"
    r"(?![\d^*⁻/%]|\.\d|e-?\d|\s*(?:ulp|个\s*ulp|%|times|倍|x\b))"
)
_AMOUNT = rf"{notation.NUMBER}(?:\s*(?:\^|\*\*)\s*\(?-?\d+\)?|[⁻⁰¹²³⁴-⁹]+|\s*/\s*\d+)?"


def _amount(text: str, what: str, location: Location) -> float:
    number = expressions.number_in(text)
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
        between = (
            rf"(?:\s*\(\w+\))?\)?(?:\s*[=/]\s*(?:{_ABSOLUTE}|{_RELATIVE}))?[\s:=<|为是]*(?:of )?"
        )
        match = re.search(rf"(?:{word}){between}({_AMOUNT})", text, re.IGNORECASE)
        return _amount(match[1], word.split("|")[0], location) if match else None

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
    if columns[0] == columns[1] or topic_of(table.trail) == "aside":
        return
    for row in table.rows:
        cells = [re.search(_AMOUNT, row.cell(column)) for column in columns]
        subject = " ".join(row.cells[: min(c for c in columns if c is not None)])
        if any(cells):
            atol, rtol = (_amount(c[0], "a tolerance", row.location) if c else 0.0 for c in cells)
            tolerance = Tolerance(atol=atol, rtol=rtol, location=row.location)
            yield from ((key, tolerance) for key in _keys_in(subject, outputs))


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
        is_explicit = mentions("atol|rtol", line.text) and topic != "aside"
        if topic != "precision" and not is_output_note and not is_explicit:
            continue
        for clause in [line.text] if is_output_note else re.split(r"[;。]|\. ", line.text):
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
    for key, (text, location) in texts.items():
        if tolerance := _in_text(text, location):
            yield key, tolerance
