"""Places in the user's files."""

from __future__ import annotations

import linecache
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Location:
    """A line of a user's file, and the call that led there."""

    file: str
    line: int
    caller: Location | None = None

    @property
    def text(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    @property
    def short(self) -> str:
        return f"{Path(self.file).name}:{self.line}"

    def chain(self) -> Iterator[Location]:
        """This line, then each caller outwards."""
        location: Location | None = self
        while location:
            yield location
            location = location.caller

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"
