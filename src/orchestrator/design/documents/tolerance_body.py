"""The tolerances of tables, bullets and sentences."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.expressions import NAME
from orchestrator.design.documents.facts import Tolerance
from orchestrator.design.documents.front_matter import TOLERANCE_KEYS
from orchestrator.design.documents.markdown import Document, Line, Row, Table
from orchestrator.design.documents.sections import topic_of
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import mentions
from orchestrator.design.documents.tolerance_text import (
    ABSOLUTE,
    AMOUNT,
    BITWISE,
    BOTH,
    FOR_ALL,
    GENERAL,
    HALVES,
    RELATIVE,
    WHOLE,
    WITHIN,
    amount_of,
    key_for,
    keys_in,
    refuse_garbled,
    tolerance_in_text,
)
from pypto.source import Location


def in_table(table: Table, outputs: list[str]) -> Iterator[tuple[str, Tolerance]]:
    if topic_of(table.trail) == "aside" and table.column("^[ar]tol$") is None:
        return
    for title in table.header if topic_of(table.trail) in ("precision", "dtypes") else ():
        if (meant := near_miss(title, ("atol", "rtol", "tolerance"))) and not mentions(
            WHOLE, title
        ):
            message = f"the column `{title}` above this row is not read; write `{meant}`"
            raise DesignError(
                Problem.BAD_FIELD, message, table.rows[0].location if table.rows else None
            )
    columns = table.column(ABSOLUTE), table.column(RELATIVE)
    if columns == (None, None):
        columns = (table.column(WHOLE),) * 2
    is_threshold = columns[0] is not None and mentions("阈值|threshold", table.header[columns[0]])
    if is_threshold and columns[0] == columns[1] and table.column("dtype|类型|output|输出") is None:
        return  # of a metric such as the cosine
    if columns == (None, None):
        yield from _by_column(table, outputs)
        return
    for row in table.rows:
        keys = _keys_of_row(table, row, min(c for c in columns if c is not None), outputs)
        if columns[0] == columns[1]:
            cell = row.cell(columns[0])
            is_bare = re.fullmatch(rf"{AMOUNT}(\s*(/|, )\s*{AMOUNT}|,\d+)?", cell)
            names = re.findall("[ar]tol", table.header[columns[0] or 0], re.IGNORECASE)
            label = "/".join(names or ["atol", "rtol"])
            _amounts(cell if is_bare else "", keys, row.location)
            if tolerance := tolerance_in_text(
                f"{label} = {cell}" if is_bare else cell, row.location
            ):
                yield from ((key, tolerance) for key in keys)
            continue
        atol, rtol = (_amounts(row.cell(column), keys, row.location) for column in columns)
        for key in atol | rtol:
            limits = [half.get(key, min(half.values(), default=0.0)) for half in (atol, rtol)]
            yield key, Tolerance(atol=limits[0], rtol=limits[1], location=row.location)


def _keys_of_row(table: Table, row: Row, first_limit: int, outputs: list[str]) -> list[str]:
    subjects = {*range(first_limit), table.column("dtype|数据类型")}
    text = " ".join(cell for at, cell in enumerate(row.cells) if at in subjects)
    cell = row.cell(table.column(r"^(outputs?|输出(名称?|张量)?|tensor|for)$"))
    is_name = re.fullmatch(NAME, cell) and not (dtypes_in(cell) or mentions(f"^({FOR_ALL})$", cell))
    if is_name and (len(set(outputs)) != 1 or near_miss(cell, outputs)):
        outputs = [cell]
    keys = keys_in(text, outputs, row.location)
    return keys_in(" ".join(table.trail[-1:]), outputs, row.location) if keys == [GENERAL] else keys


def _amounts(cell: str, keys: list[str], location: Location) -> dict[str, float]:
    """`1e-3`, `1e-5 / 1e-3` for a row of two dtypes, or `1e-5 (fp32), 1e-3 (fp16)`."""
    parts = [part for part in re.split(r";|,\s+|\s/\s|(?<=\))\s*[,/]", cell) if part.strip()]
    found: dict[str, float] = {}
    for at, part in enumerate(parts):
        dtypes = dtypes_in(part) if len(parts) > 1 else ()
        text = re.sub(r"[A-Za-z]{2,}\d+", " ", part)
        if amount := re.search(AMOUNT, text):
            refuse_garbled(text, amount, location)
            if re.search(r"[A-Za-z]$", text[: amount.start()]):
                amount_of(part, "a tolerance", location)
            names = {key.split(" ")[0] for key in keys if not dtypes_in(key.split(" ")[0])}
            own = [key_for(name, dtype) for name in sorted(names) or [""] for dtype in dtypes]
            for key in own or ([keys[at]] if len(parts) == len(keys) else keys):
                limit = amount_of(amount[0], "a tolerance", location)
                found[key] = min(found.get(key, limit), limit)
    return found


def _by_column(table: Table, outputs: list[str]) -> Iterator[tuple[str, Tolerance]]:
    """Of a table with a row for atol and one for rtol, and a column for each dtype or output."""
    rows = [row for row in table.rows if mentions("^[ar]tol$", row.cells[0])]
    keys = [keys_in(title, outputs, row.location) for row in rows[:1] for title in table.header]
    for at in (at for at in range(1, len(keys)) if keys[at] != [GENERAL]):
        text = "; ".join(f"{row.cells[0]} = {row.cells[at]}" for row in rows)
        if tolerance := tolerance_in_text(text, rows[0].location):
            for row in rows:
                located = tolerance.model_copy(update={"location": row.location})
                yield from ((key, located) for key in keys[at])


def _clauses(text: str) -> Iterator[str]:
    """`atol: 1e-5 (float32), 1e-2 (float16)` is two, each with its dtype first."""
    text = re.sub(r"(?<=\d) for ((?:b?float|fp|bf)\d+)", r" (\1)", text, flags=re.IGNORECASE)
    for clause in re.split(r"[;。]|\. ", text):
        word = re.search(f"{ABSOLUTE}|{RELATIVE}", clause, re.IGNORECASE)
        pairs = re.findall(rf"({AMOUNT})\s*\(([^()]*)\)", clause)
        if word and len(pairs) > 1 and all(dtypes_in(remark) for _, remark in pairs):
            label = re.split(r"[\d:=]", clause[word.start() :])[0]
            yield from (f"{remark} {label}={amount}" for amount, remark in pairs)
        else:
            yield from re.split(
                r",\s*(?=(?:for )?(?:b?float|fp|bf)\d+[^,]*tol)", clause, flags=re.I
            )


@dataclass
class _Statement:
    text: str
    halves: set[str]
    location: Location
    is_firm: bool
    """It is a requirement, rather than a sentence elsewhere that mentions a tolerance."""


def in_lines(
    document: Document, outputs: list[str], rows: set[Location | None]
) -> Iterator[tuple[str, Tolerance]]:
    """A tolerance may be split over two bullets, or share a line with another."""
    stated: dict[str, list[_Statement]] = {}
    for line in document.lines_and_rows():
        for keys, clause, is_firm in [] if line.location in rows else _statements(line, outputs):
            for key in keys:
                earlier = stated.setdefault(key, [])
                halves = {half for half in HALVES if mentions(half, clause)}
                if earlier and len(halves) == 1 and earlier[-1].halves == HALVES - halves:
                    earlier[-1].text += f" {clause}"
                    earlier[-1].halves |= halves
                else:
                    earlier.append(_Statement(clause, halves, line.location, is_firm))
    general = next((statement.text for statement in stated.get(GENERAL, [])), "")
    has_numbers = bool(rows or document.stated(*TOLERANCE_KEYS, "atol", "rtol"))
    for key, statements in stated.items():
        statements.sort(key=lambda statement: (not statement.halves, not statement.is_firm))
        for at, statement in enumerate(statements):
            # One half may be given for each dtype, and the other once for all.
            is_half = key.split(" ")[0] not in outputs and mentions("[ar]tol", statement.text)
            text = f"{statement.text}; {general}" if is_half else statement.text
            is_first = at == 0 and not (has_numbers and key == GENERAL)
            if (statement.is_firm or is_first) and (
                found := tolerance_in_text(text, statement.location)
            ):
                yield key, found.model_copy(update={"is_firm": statement.is_firm})


def _statements(line: Line, outputs: list[str]) -> Iterator[tuple[list[str], str, bool]]:
    if not mentions(rf"\d|{BITWISE}", line.text):
        return
    topic = topic_of(line.trail)
    is_output_note = topic == "output" and any(
        name in outputs for name in re.findall(NAME, line.text.split("|")[0])
    )
    is_output_note &= mentions(rf"{BITWISE}|error|toleran|differ|golden|误差|容差|相差", line.text)
    is_labelled = mentions(rf"^\W*([ar]tol|{BOTH})\s*[:=]", line.text) and line.kind != "code"
    is_labelled &= topic != "aside"
    is_explicit = mentions(f"{ABSOLUTE}|{RELATIVE}", line.text) and topic != "aside"
    is_explicit &= mentions("tol|err|diff|误差|容差", line.text)
    if topic == "precision" or is_explicit or is_labelled:
        _refuse_misspelt_limit(line)
    elif not is_output_note:
        return
    bare = re.fullmatch(rf"(?:([\w /]+):)?\s*([<=]*\s*{AMOUNT})\.?", line.text)
    if bare and topic == "precision" and line.kind == "bullet":
        keys = keys_in(bare[1] or "", outputs, line.location)
        if not bare[1] or keys != [GENERAL]:  # as in `float32: 1e-6`
            yield keys, f"tolerance {bare[2]}", True
            return
    for clause in [line.text] if is_output_note else _clauses(line.text):
        if tolerance_in_text(clause, line.location):
            before = re.split(rf"{ABSOLUTE}|{RELATIVE}|{BOTH}", clause, flags=re.IGNORECASE)[0]
            subject = before.split("|")[0] if is_output_note else before.strip(" :|")
            keys = keys_in(subject, outputs, line.location)
            for elsewhere in (*line.trail[-1:], clause) if not subject else line.trail[-1:]:
                keys = keys_in(elsewhere, outputs, line.location) if keys == [GENERAL] else keys
            # A whole step of error is for integers, and never the rule for all outputs.
            if mentions(WITHIN, clause) and not is_explicit:
                keys = [key for key in keys if key != GENERAL and "float" not in key]
            is_about_others = mentions(r"中间|intermediate|自验|self-|module|模块", before)
            is_firm = (
                topic == "precision" or is_labelled or is_output_note
            ) and not is_about_others
            yield keys, clause, is_firm


def _refuse_misspelt_limit(line: Line) -> None:
    for word, value in re.findall(rf"({NAME})\s*[:=]\s*(\S*\d\S*)", line.text):
        meant = near_miss(word, ("atol", "rtol", "tolerance", "tolerances"))
        if meant and word.lower() not in ("tol", "tool") and re.match(AMOUNT, value):
            message = f"`{word}` is not read as a tolerance; write `{meant}`"
            raise DesignError(Problem.BAD_FIELD, message, line.location)
        if word.lower() in ("atol", "rtol") and re.match(r"[Ool][.e]-?\d|,\d|e-\d", value):
            amount_of(value, word, line.location)
