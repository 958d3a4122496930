"""Tolerances: one for the whole operator, and others by dtype or by output."""

from __future__ import annotations

import math
from collections.abc import Collection

from orchestrator.design.documents.facts import Note, Tolerance
from orchestrator.design.documents.markdown import Document
from orchestrator.design.documents.tolerance_body import in_lines, in_table
from orchestrator.design.documents.tolerance_text import (
    GENERAL,
)
from orchestrator.design.documents.tolerance_yaml import in_cases, in_front_matter

DEFAULT = Tolerance(atol=1e-3, rtol=1e-3)


def read_tolerances(
    document: Document, outputs: list[str], inputs: Collection[str] = ()
) -> dict[str, Tolerance]:
    """By `key_for`. Where a key has several, the result is the one that satisfies them all."""
    in_tables = [pair for table in document.tables for pair in in_table(table, outputs)]
    rows = {tolerance.location for _, tolerance in in_tables}
    stated = [
        *in_front_matter(document),
        *in_cases(document, inputs),
        *in_tables,
        *in_lines(document, outputs, rows),
    ]
    found: dict[str, Tolerance] = {}
    for key, tolerance in stated:
        found.setdefault(key, tolerance)
    particular = {(t.atol, t.rtol) for key, t in found.items() if key != GENERAL}
    for key, tolerance in stated:
        # The general tolerance may be given again as that of the first dtype.
        if key != GENERAL or (tolerance.atol, tolerance.rtol) not in particular:
            found[key] = _strictest(found[key], tolerance, document.notes)
    return found


def _strictest(first: Tolerance, other: Tolerance, notes: list[Note]) -> Tolerance:
    """A 0 in `other` is a half that it leaves unsaid, or a word such as "exact" in a sentence."""
    atol, rtol = min(first.atol, other.atol or math.inf), min(first.rtol, other.rtol or math.inf)
    if (atol, rtol) == (first.atol, first.rtol) or not first.location:
        return first
    both = Tolerance(atol=atol, rtol=rtol, location=other.location)
    text = f"{other} here and {first} on line {first.location.line}, so the gates use {both}"
    notes.append(Note(text=text, location=other.location))
    return both
