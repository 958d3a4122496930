"""Where the copy of a golden in an output folder finds the files that the original read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

HOME_FILE = "golden_paths.json"


class Home(BaseModel):
    folder: Path | None = None
    """What `__file__` lies in, if not the copy's own folder."""
    working_folder: Path | None = None
    """Where relative paths start. It may itself be relative to the copy's folder."""

    @classmethod
    def of(cls, directory: Path) -> Home:
        path = directory / HOME_FILE
        return cls.model_validate_json(path.read_bytes()) if path.is_file() else cls()

    @contextmanager
    def entered(self, directory: Path) -> Iterator[None]:
        """Also undoes a `chdir` of the golden's own, which holds whenever the golden runs."""
        outside = os.getcwd()
        start = directory / self.working_folder if self.working_folder else Path(outside)
        os.chdir(start)
        try:
            yield
        finally:
            if not start.samefile(os.curdir):
                self.working_folder = Path.cwd()
            os.chdir(outside)
