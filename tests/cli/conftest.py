import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.designs import copy_set, pypto


@dataclass
class Project:
    """The two-module set `row_peak` and its output folder."""

    root: Path

    @property
    def design(self):
        return self.root / "row_peak"

    @property
    def out(self):
        return self.root / "build" / "row_peak"

    @property
    def state(self):
        return json.loads((self.out / ".orchestrator_state.json").read_text(encoding="utf-8"))

    def implementation(self, suffix=None):
        return self.out / (
            f"modules/row_peak_module{suffix}_impl.py" if suffix else "row_peak_impl.py"
        )

    def pypto(self, command, *options, **keywords):
        return pypto(command, "row_peak", *options, cwd=self.root, **keywords)

    def build(self, *options, **keywords):
        return self.pypto("build", "--json", *options, **keywords)


@pytest.fixture
def fresh(tmp_path):
    copy_set("row_peak", tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def pristine(tmp_path_factory):
    """Built once. Tests must not change it."""
    project = Project(tmp_path_factory.mktemp("pristine"))
    copy_set("row_peak", project.root)
    project.build()
    return project


@pytest.fixture
def built(pristine, tmp_path):
    """A copy of the built project, with the paths in its state file moved along."""
    shutil.copytree(pristine.root, tmp_path, dirs_exist_ok=True)
    project = Project(tmp_path)
    state = project.out / ".orchestrator_state.json"
    text = state.read_text(encoding="utf-8").replace(str(pristine.root), str(tmp_path))
    state.write_text(text, encoding="utf-8")
    return project
