"""What someone changed in an earlier phase's file is kept in the later ones."""

from dataclasses import replace

import numpy as np
import pytest
from printing.kit import Operator, assert_close, phase_of

from orchestrator.design.goldens.native import run_golden
from orchestrator.printing import generate
from orchestrator.printing.phase import Edit
from pypto.error import FeError
from pypto.tiling.schedule import Tiling

SCORE = """
sim = query @ doc.swapaxes(-1, -2) * scale
best = sim.max(axis=-1)
score = best.sum(axis=-1)
return score
"""
CUTS = {"similarity": "sim", "best_match": "best", "total": "score"}
SIZES = {"B": 3, "N": 11}


class Phases:
    def __init__(self, operator, cuts, tiling=None):
        self.operator, self.cuts, self.tiling = operator, cuts, tiling
        self.computation = operator.trace()
        self.edits = ()

    def phase(self, count):
        return phase_of(self.computation, self.cuts, self.tiling, count, edits=self.edits)

    def edit(self, count, *changes):
        phase = self.phase(count)
        source = generate(phase).source
        for old, new in changes:
            assert old in source
            source = source.replace(old, new)
        self.edits += (Edit(phase, source, f"module{count}.py"),)

    def last(self):
        return self.operator.build(self.phase(None))

    def assert_scaled_by(self, factor):
        """An edit that changes the result shows that it is the edited code that runs."""
        arguments = self.operator.arguments(SIZES)
        (expected,) = run_golden(self.operator.golden, arguments).outputs
        assert_close(self.last().run(arguments)[0], expected * np.float32(factor))


@pytest.fixture
def phases(tmp_path):
    operator = Operator(tmp_path, "query: f32[B, 4, 8], doc: f32[B, N, 8]", SCORE, scale=0.5)
    return Phases(operator, CUTS, Tiling({"B": 1, "N": 4}))


def test_an_edited_step_stays_fused_and_brings_what_it_uses(phases):
    helpers = (
        "import math\n\nGAIN = math.sqrt(4)\nUNUSED = 1\n\n\ndef boost(x):\n    return x * GAIN\n"
    )
    phases.edit(
        1,
        ("]\n    return sim\n", "]\n    return boost(sim)  # mine\n"),
        ("# Layer H: steps\n", helpers),
    )
    phases.assert_scaled_by(2)
    built = phases.operator
    assert built.implementation.carried == ("pypto_similarity",)
    assert "# mine" in built.source
    assert "UNUSED" not in built.source
    assert "workspace" not in built.source


def test_edits_of_several_phases_add_up(phases):
    phases.edit(1, ("]\n    return sim\n", "]\n    return sim * 2.0\n"))
    phases.edit(2, ("pypto.amax(sim, -1, keepdim=True)", "pypto.amax(sim * 3.0, -1, keepdim=True)"))
    phases.assert_scaled_by(6)
    assert "workspace" not in phases.operator.source


def test_a_change_outside_the_steps_changes_nothing_later(phases):
    before = phases.last().source
    phases.edit(1, ("# Layer K: wrapper", "# My wrapper"), ('name="LOOP_B"', 'name="BATCH"'))
    assert phases.last().source == before


def test_a_step_whose_blocks_no_longer_suit_runs_first_as_it_was(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N]", "h = x * 2\ny = h.sum(1)\nreturn y")
    phases = Phases(operator, {"double": "h", "total": "y"})
    phases.edit(1, ("x * 2.0", "x * 10.0"))
    phases.assert_scaled_by(5)
    assert "h_workspace" in operator.source


def test_changed_loops_are_kept_with_their_steps(phases):
    phases.edit(
        1,
        ("]\n    return sim\n", "]\n    return sim * gain\n"),
        ("def pypto_similarity(", "def pypto_similarity(gain, "),
        ("= pypto_similarity(", "= pypto_similarity(4.0, "),
    )
    phases.assert_scaled_by(4)
    assert phases.operator.source.count("@pypto.frontend.jit") == 1


HAND_WRITTEN = """
import numpy as np
import pypto

WIDTH = 8

def pypto_triple(rows):
    pypto.set_vec_tile_shapes(2, 8)
    return rows * 6.0

@pypto.frontend.jit
def mine(out: pypto.Tensor([pypto.DYNAMIC, WIDTH]), rows: pypto.Tensor([pypto.DYNAMIC, 8])):
    for i in pypto.loop(rows.shape[0]):
        out[i : i + 1] = pypto_triple(rows[i : i + 1])

def op_wrapper(x):
    flat = np.ascontiguousarray(x).reshape(-1, 8)
    result = np.empty_like(flat)
    mine(result, flat)
    return result.reshape(x.shape)
"""


@pytest.fixture
def written(tmp_path):
    operator = Operator(tmp_path, "x: f32[B, N, 8]", "h = x * 2\ny = h.sum(1)\nreturn y")
    phases = Phases(operator, {"double": "h", "total": "y"})
    phases.edits = (Edit(phases.phase(1), HAND_WRITTEN, "mine.py"),)
    return phases


def test_a_file_written_from_scratch_is_kept(written):
    written.assert_scaled_by(3)
    assert written.operator.implementation.carried == ("pypto_triple",)


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        (".reshape(-1, 8)", ".swapaxes(0, 1).reshape(-1, 8)", 19, "neither an input nor an output"),
        ("return rows * 6.0", "return rows *", 9, "not Python"),
    ],
)
def test_what_cannot_be_kept_is_refused_at_its_line(written, old, new, line, cause):
    written.edits = (replace(written.edits[0], source=HAND_WRITTEN.replace(old, new)),)
    with pytest.raises(FeError, match=cause) as caught:
        written.last()
    assert (caught.value.location.file, caught.value.location.line) == ("mine.py", line)
