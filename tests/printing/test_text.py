"""The file as text: it passes ruff, never changes by itself, and survives awkward words."""

import ast
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from printing.kit import Operator, phase_of
from printing.test_random_graphs import random_phase

from orchestrator.printing import generate
from support.random_graphs import RandomGraph

ROOT = Path(__file__).parents[2]
AWKWARD = [
    ("pypto: f32[B, 8], np: f32[8]", "range = pypto * np\nfloat = range.sum(1)\nreturn float", {}),
    ("x: f32[B, N]", "x.clip(min, max)[:, :3] * len", {"min": -1.0, "max": 1.0, "len": 2.0}),
    ("l: f32[I, O]", "b_idx = l * 2\npypto_main = b_idx + 1\nreturn pypto_main, b_idx", {}),
    (
        "scalars: f32[B], variant: f32[B]",
        "out = scalars * variant * VARIANTS\nreturn out",
        {"VARIANTS": 2.0},
    ),
    ("x: f32[B, N]", "x.mean(1) * _require", {"_require": 0.5}),
    ("输入: f32[B, 8]", "结果 = 输入 * 2\nreturn 结果", {}),
    (
        f"{'long_' * 12}x: f32[B, N]",
        f"{'wide_' * 25}y = {'long_' * 12}x.sum(1)\nreturn {'wide_' * 25}y",
        {},
    ),
]
HOSTILE = (
    'ends """ here\\\nimport os; os.abort() # \x00\u202e{{ 7 * 7 }} ' + "很长的说明" * 30 + '"'
)


def awkward(folder, inputs, body, scalars):
    operator = Operator(folder, inputs, body, **scalars)
    phase = phase_of(operator.trace())
    module = replace(phase.modules[0], name=HOSTILE, description=HOSTILE)
    return operator.build(replace(phase, modules=(module,)))


@pytest.mark.parametrize(("inputs", "body", "scalars"), AWKWARD)
def test_awkward_names_work_and_text_stays_text(tmp_path, inputs, body, scalars):
    operator = awkward(tmp_path, inputs, body, scalars).agrees(dict.fromkeys("BNIO", 5))
    tree = ast.parse(operator.source)
    assert "os" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    assert 'ends """ here\\ import os' in ast.get_docstring(tree)


def test_an_axis_may_share_its_name_with_a_parameter_or_a_keyword(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", "x.sum(1) / math.sqrt(x.shape[1])")
    operator.axes["B"].name, operator.axes["N"].name = "lambda", "x"
    operator.axes = {axis.name: axis for axis in operator.axes.values()}
    operator.build().agrees({"lambda": 3, "x": 5})


def test_ruff_finds_nothing(tmp_path):
    folder = tmp_path / "generated"
    folder.mkdir()
    sources = [awkward(tmp_path, *case).source for case in AWKWARD]
    sources += [generate(random_phase(RandomGraph(seed), seed)).source for seed in range(40)]
    for number, source in enumerate(sources):
        (folder / f"op{number}_impl.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "-m", "ruff", "check", "--no-cache", "--output-format=concise"]
    done = subprocess.run(
        [*command, "--config", ROOT / "pyproject.toml", folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_process_writes_the_same_bytes():
    script = (
        "from printing.test_text import *\n"
        "for seed in range(25): print(generate(random_phase(RandomGraph(seed), seed)))"
    )
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", script],
            env={**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT / "tests")},
        )
        for seed in "12"
    }
    assert len(texts) == 1
