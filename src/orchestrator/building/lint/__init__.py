"""Upstream's rules for implementation, golden and test files, under its ids and severities."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.lint import companions, entry, graph_code, host_code
from orchestrator.building.lint.context import Context
from orchestrator.building.lint.rules import RULES
from orchestrator.building.lint.source import Hit, LintedFile
from orchestrator.building.results import Finding
from orchestrator.design.documents.text import read_text
from pypto.source import Location


def kind_of(path: Path) -> str:
    name = path.stem.lower()
    if name.endswith("_impl"):
        return "implementation"
    if name.startswith("test_") or name.endswith("_test"):
        return "test"
    return "golden" if re.search(r"(^|_)golden(_|$)", name) else "implementation"


def lint_file(path: Path, context: Context | None = None) -> list[Finding]:
    """Rules that compare a file with its design apply only where there is a `context`."""
    text = read_text(path)
    hits = list(_pasted_output(text))
    try:
        source = LintedFile(path, text, ast.parse(text, str(path)))
    except (SyntaxError, ValueError) as error:
        if not hits:
            raise DesignError(
                Problem.UNREADABLE,
                f"this is not valid Python: {getattr(error, 'msg', error)}; correct that first",
                Location(str(path), getattr(error, "lineno", None) or 1),
            ) from None
    else:
        checks = {
            "implementation": (entry.check, graph_code.check, host_code.check),
            "golden": (companions.check_golden,),
            "test": (companions.check_test,),
        }
        hits += [hit for check in checks[kind_of(path)] for hit in check(source, context)]
    findings = (
        Finding(
            rule=hit.rule,
            severity=hit.severity or RULES[hit.rule].severity,
            file=str(path),
            line=hit.line,
            message=hit.message,
            fix=RULES[hit.rule].fix,
        )
        for hit in dict.fromkeys(hits)
    )
    return sorted(findings, key=lambda finding: (finding.line, finding.rule))


def _pasted_output(text: str) -> Iterator[Hit]:
    for number, line in enumerate(text.split("\n"), 1):
        if re.match(r"\s*(#\s*)?(\S+:\d+: )?\[?OL\d\d\]? ?\[S\d\]", line):
            yield Hit("OL41", number, "this line is the output of a lint run")
