"""What can be wrong with a design set. `pypto explain` describes each code."""

from __future__ import annotations

from enum import Enum
from typing import Any

from pypto.error import FeError
from pypto.source import Location


class Problem(Enum):
    MISSING = "D01"
    UNREADABLE = "D02"
    BAD_YAML = "D03"
    BAD_FIELD = "D04"
    WIRING = "D05"
    DISAGREEMENT = "D06"
    AMBIGUOUS = "D07"
    CONTRADICTION = "D08"
    LIMIT = "D09"
    USER_CODE = "D10"
    INCONCLUSIVE = "D11"
    PHASE_ORDER = "D12"
    BAD_ARGUMENT = "D13"


class DesignError(FeError):
    """Bad input. The message gives the cause and a way forward."""

    def __init__(self, problem: Problem, message: str, location: Location | None = None) -> None:
        super().__init__(message, location)
        self.problem = problem

    def __reduce__(self) -> Any:
        return type(self), (self.problem, self.cause, self.location)
