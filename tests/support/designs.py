"""Design sets for tests, and the `pypto` command as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.testing import CliRunner

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.workflow.check import check_documents
from pypto_cli import app

DESIGNS = Path(__file__).parents[2] / "designs"
SETS = Path(__file__).parents[1] / "design" / "sets"
COMMAND = [sys.executable, "-m", "pypto_cli"]
# Compiling our own modules again would double the cost of every command.
_WITH_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}


def copy_set(name, folder):
    source = SETS / name if (SETS / name).exists() else DESIGNS / name
    return Path(shutil.copytree(source, folder / name))


def write_set(folder, spec, golden, design="# Design\n", interfaces=None):
    """`golden` is the parameters and body of `op_golden`."""
    folder.mkdir(exist_ok=True)
    files = {
        "SPEC.md": spec,
        "DESIGN.md": design,
        "op_golden.py": f"import numpy as np\n\n\ndef op_golden{golden}\n",
        "module_interfaces.yaml": interfaces,
    }
    for name, text in files.items():
        if text:
            (folder / name).write_text(textwrap.dedent(text).lstrip(), encoding="utf-8")
    return folder


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, f"{old!r} is not in {path.name}"
    path.write_text(text.replace(old, new), encoding="utf-8")


def checked(design):
    return check_documents(read_design_set(design))


def facts(design):
    """What was understood, by "topic name". Cases, which share a name, come as lists."""
    found = {}
    for fact in checked(design).facts:
        key = f"{fact.topic} {fact.name}"
        if fact.topic in ("case", "tolerance"):
            found.setdefault(key, []).append(fact.value)
        else:
            found[key] = fact.value
    return found


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def report(self):
        return json.loads(self.stdout)

    @property
    def verdicts(self):
        return [phase["verdict"] for phase in self.report["phases"]]

    @property
    def redone(self):
        phases = self.report["phases"]
        return [p["phase"] for p in phases if p["verdict"] != "pending" and not p["is_reused"]]


def run_python(*arguments, cwd=None, env=None):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | _WITH_BYTECODE | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=900,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def pypto(*arguments, cwd=None, env=None, status=0, is_own_process=False):
    """In this process unless asked, which saves the imports. Goldens run in a child either way."""
    if is_own_process:
        outcome = run_python(*COMMAND[1:], *arguments, cwd=cwd, env=env)
    else:
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(cwd or ".")
            done = CliRunner().invoke(app, [*map(str, arguments)], env=env, catch_exceptions=False)
        outcome = Outcome(done.exit_code, done.stdout, done.stderr)
    assert "Traceback" not in outcome.stderr, outcome.stderr
    assert outcome.status == status, outcome.stdout + outcome.stderr
    return outcome


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in paths
        if "__pycache__" not in path.parts
    }
