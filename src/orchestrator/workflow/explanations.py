"""What each code means: our errors, the model's faults, lint rules and upstream's families."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from orchestrator.base.errors import DesignError, Problem
from orchestrator.building.lint.rules import RULES, UNUSED


@dataclass(frozen=True)
class Explanation:
    code: str
    kind: str
    meaning: str
    advice: str


@cache
def _texts() -> Any:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())


def catalogue() -> list[Explanation]:
    entries = [
        Explanation(code, kind, **text)
        for kind in ("bad input", "failed gate", "kernel fault")
        for code, text in _texts()[kind].items()
    ]
    for code, rule in RULES.items():
        kind = f"lint rule, {rule.severity}" + ", not checked by pypto lint" * (not rule.is_checked)
        entries.append(Explanation(code, kind, f"{rule.asks}.", f"Fix: {rule.fix}."))
    return entries


def explain(code: str) -> Explanation:
    key = re.sub(r"^(ERRCODE:?|0X|ERROR)\s*", "", code.strip().upper()).strip("[]:")
    key = re.sub(r"^(OL|D)(\d)$", r"\g<1>0\2", re.sub(r"^RULE[1-6]$", Problem.WIRING.value, key))
    if found := next((entry for entry in catalogue() if entry.code.upper() == key), None):
        return found
    if key in UNUSED:
        return Explanation(key, "lint rule", "Upstream leaves this id unused.", "Nothing to do.")
    for start, family in _texts()["families"].items():
        if re.match(start, key) and re.fullmatch("[0-9A-FX]{2,6}", key):
            component = family["component"]
            meaning = _texts()["codes"].get(key, f"An error from {component}.")
            return Explanation(key, f"PyPTO error code: {component}", meaning, family["advice"])
    raise DesignError(
        Problem.BAD_ARGUMENT,
        f"{code!r} is no known code; try one such as D05, OL45, race or FC1001, or run "
        "`pypto explain` alone for the list",
    )
