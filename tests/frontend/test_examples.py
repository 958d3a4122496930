"""The examples check their own results, as does each Python block of the language reference."""

import re
import runpy
from pathlib import Path

import pytest

import pypto
from pypto.frontend.ops import FUNCTIONS

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "language.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_example(path, chip):
    runpy.run_path(str(path), run_name="__main__")


def test_the_code_in_the_reference_runs(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)
    (script := tmp_path / "reference.py").write_text("\n".join(blocks))
    assert isinstance(runpy.run_path(str(script))["scale_rows"], pypto.frontend.kernel.JitFunction)


def test_the_reference_names_every_op():
    assert FUNCTIONS.keys() - set(re.findall(r"\w+", REFERENCE)) == set()
