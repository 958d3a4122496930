"""Finds the user's lines on Python's call stack."""

from __future__ import annotations

import enum
import os
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from pypto.error import FeError, PyptoError, PyptoGeneralError
from pypto.source import Location

OUR_FILES = str(Path(__file__).parents[1]) + os.sep
_PLUMBING = (OUR_FILES, contextmanager.__code__.co_filename, enum.__file__)


def locate(frames: Iterable[tuple[FrameType, int]]) -> Location | None:
    """The user's part of a call chain, given from the outside in."""
    location = None
    for frame, line in frames:
        file = frame.f_code.co_filename
        repeated = location is not None and (location.file, location.line) == (file, line)
        is_ours = file.startswith(_PLUMBING) or frame.f_globals.get("__name__") == "asc"
        if not is_ours and not repeated:
            location = Location(file, line, location)
    return location


def frames_below(boundary: FrameType | None, frame: FrameType | None) -> Location | None:
    frames = []
    while frame is not None and frame is not boundary:
        frames.append((frame, frame.f_lineno))
        frame = frame.f_back
    return locate(reversed(frames))


@contextmanager
def errors_located() -> Iterator[None]:
    """Points whatever goes wrong inside at the user's line."""
    try:
        yield
    except PyptoGeneralError as error:
        error.location = error.location or locate(traceback.walk_tb(error.__traceback__))
        raise
    except PyptoError:
        raise
    except Exception as error:
        raise FeError(error, locate(traceback.walk_tb(error.__traceback__))) from error
