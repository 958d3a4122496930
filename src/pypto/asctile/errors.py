"""Errors at the user's line, which are also the built-in kinds that AscTile programs catch."""

from __future__ import annotations

import warnings

from pypto.error import FeError, PyptoWarning
from pypto.source import Location


class TileError(FeError, RuntimeError):
    pass


class TileTypeError(FeError, TypeError):
    pass


class TileValueError(FeError, ValueError):
    pass


class TileAssertionError(FeError, AssertionError):
    pass


def warn(message: str, location: Location | None) -> None:
    file, line = (location.file, location.line) if location else ("", 0)
    warnings.warn_explicit(message, PyptoWarning, file, line)
