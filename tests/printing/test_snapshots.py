"""Generated kernels, kept as text so that a change to them is read. `--refresh` writes them."""

from pathlib import Path

import pytest

import pypto
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.building.gates.gate import load_implementation
from orchestrator.design.cases.inputs import Inputs
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.sizes import modest_extents
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from support.designs import DESIGNS

SNAPSHOTS = Path(__file__).with_name("snapshots")


@pytest.mark.parametrize(
    "name", ["add_rms_norm", "attention", "batch_matmul_maxsum", "layer_norm_backward"]
)
def test_a_design_gives_the_text_that_was_reviewed(name, tmp_path, request, monkeypatch):
    monkeypatch.setenv("PYPTO_PLATFORM", "Ascend910B2")
    operator = understand(read_design_set(DESIGNS / name))
    printed = generate(operator.phase(None, "Ascend910B2")).source
    (path := tmp_path / f"{name}_impl.py").write_text(printed, encoding="utf-8")
    planner = CasePlanner(operator, operator.variants[0], is_consolidated=True)
    case = planner.case("", modest_extents(operator.interface))
    wrapper = getattr(load_implementation(path), f"{name}_wrapper")
    arguments = Inputs(operator.interface.made).arguments(case)
    with pypto.profile(arithmetic=False) as profile:
        call_wrapper(wrapper, operator.parameters(None), arguments, operator.golden.library)
    for file, text in ((f"{name}.py.txt", printed), (f"{name}.cpp", profile.launches[0].source)):
        if request.config.getoption("--refresh"):
            (SNAPSHOTS / file).write_text(text, encoding="utf-8")
        assert text == (SNAPSHOTS / file).read_text(encoding="utf-8")
