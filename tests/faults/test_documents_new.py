"""What `pypto new` writes builds, and the code that is generated from it passes the lint."""

import os

import pytest
from hypothesis import given, settings
from tracing.awkward_goldens import Flags, flags_for_new

from orchestrator.building.gates.golden_runs import GoldenRuns
from orchestrator.building.gates.trials import try_golden
from orchestrator.building.lint import lint_file
from orchestrator.building.lint.context import context_of_phase
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.sizes import extents_of
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import from_flags
from orchestrator.workflow.scaffold.saving import save
from support.designs import pypto, write_set

EXAMPLES = int(os.environ.get("PYPTO_TEST_EXAMPLES", 15))
# A right kernel breaks these if its golden returns an input, so the build only warns of them.
UP_TO_THE_GOLDEN = ("OL04", "OL43", "OL51")


def drafted(flags, folder):
    (folder / "g.py").write_text(flags.source, encoding="utf-8")
    sizes = [",".join(f"{axis}={size}" for axis, size in case.items()) for case in flags.sizes]
    request = from_flags(folder / "g.py", flags.name, flags.inputs, sizes, [], [])
    save(draft(request).files, folder / "design")
    return understand(read_design_set(folder / "design"))


def lint_errors(operator, folder):
    errors = []
    for count in range(1, len(operator.modules) + 1):
        path = folder / f"{operator.stem(count)}_impl.py"
        path.write_text(generate(operator.phase(count)).source, encoding="utf-8")
        findings = lint_file(path, context_of_phase(operator, count))
        errors += [x.message for x in findings if x.blocks and x.rule not in UP_TO_THE_GOLDEN]
    return errors


@settings(max_examples=EXAMPLES)
@given(flags_for_new())
def test_a_new_design_is_read_as_it_was_meant(tmp_path_factory, flags):
    operator = drafted(flags, tmp_path_factory.mktemp("new"))
    try_golden(GoldenRuns(operator))
    interface = operator.interface
    listed = [e for e in interface.examples if e.location.file.endswith("SPEC.md")]
    assert [extents_of(interface, example) for example in listed] == (flags.sizes or [{}])
    assert len(interface.dtypes) == 1
    assert not interface.ranges


@settings(max_examples=EXAMPLES)
@given(flags_for_new())
def test_generated_code_passes_the_lint(tmp_path_factory, flags):
    folder = tmp_path_factory.mktemp("lint")
    assert lint_errors(drafted(flags, folder), folder) == []


def test_a_tensor_may_have_the_name_of_an_axis(tmp_path):
    spec = "## Inputs\n- A: [B, 12, 256, 256], float16\n- B: [B, 12, 256, 32], float16\n"
    design = write_set(tmp_path, spec, "(A, B_mat):\n    return A @ B_mat")
    assert lint_errors(understand(read_design_set(design)), tmp_path) == []


def test_a_guard_on_an_axis_waits_although_an_earlier_input_has_its_name(tmp_path):
    source = "def op_golden(x, N):\n    total = N.sum()\n    return x.sum(0)[0] * total\n"
    operator = drafted(
        Flags(source, "op", ["x=float32[3,N]", "N=float32[4]"], [{"N": 2}]), tmp_path
    )
    assert operator.parameters(1) == ("N",)
    assert lint_errors(operator, tmp_path) == []


def test_a_module_may_need_only_the_shape_of_an_input(tmp_path):
    (tmp_path / "g.py").write_text(
        "import numpy as np\n\n\ndef op_golden(x, ends, w):\n"
        "    part = (np.arange(len(x))[:, None] >= ends).sum(-1)\n"
        "    return (x * (part % 2)[:, None]).astype(np.float32) @ w\n"
    )
    inputs = ["--input=x=float32[B,16]", "--input=ends=int32[3]", "--input=w=float32[16,8]"]
    pypto("new", "g.py", *inputs, "--size=B=9", "--out=design", cwd=tmp_path)
    assert pypto("build", "design", "--json", cwd=tmp_path).report["status"] == "verified"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--input=x=float32[8]"], "--range"),
        (["--input=x=float32[B*B]", "--size=B=3", "--range=x=1,2"], "cannot be worked out"),
        (["--input=x=float32[B]", f"--size=B={10**20}"], "the limit is 2,147,483,647"),
        (["--input=x=float32[8]", "--param=k=[1j]"], "--param k takes"),
    ],
)
def test_a_design_that_would_not_build_is_not_written(tmp_path, options, words):
    golden = "import numpy as np\n\n\ndef op_golden(x, k=None):\n    return np.sqrt(x)\n"
    (tmp_path / "g.py").write_text(golden)
    assert words in pypto("new", "g.py", *options, "--out=design", cwd=tmp_path, status=2).stderr
    assert not (tmp_path / "design").exists()
