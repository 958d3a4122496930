"""Every design builds, and what it gives runs from the Ascend C on shapes that it does not list."""

import re
from functools import cache

import numpy as np
import pytest

import pypto
from orchestrator.building.gates.gate import load_implementation
from orchestrator.design.cases.distributions import Distributions
from orchestrator.design.cases.inputs import draw
from orchestrator.design.cases.reference import call_wrapper
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.goldens.native import run_golden
from orchestrator.design.understanding.understand import understand
from orchestrator.workflow.build import build
from orchestrator.workflow.lint import lint
from support.designs import DESIGNS, SETS, run_python

UNTIDY = sorted(set(SETS.iterdir()) - {SETS / "row_peak"})
EXAMPLE = DESIGNS / "batch_matmul_maxsum"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    @cache
    def folder_of(design):
        out = tmp_path_factory.mktemp(design.name)
        report = build(design, out)
        assert report.status == "verified", [phase.failure for phase in report.phases]
        return out

    return folder_of


@pytest.mark.parametrize(
    "design", [*sorted(DESIGNS.iterdir()), *UNTIDY], ids=lambda path: path.name
)
def test_builds_and_takes_unlisted_shapes_without_recompiling(design, built):
    out, operator = built(design), understand(read_design_set(design))
    assert not [found for found in lint([out], None)[1] if found.blocks]
    module = load_implementation(out / f"{operator.name}_impl.py")
    wrapper, kernel = (
        getattr(module, f"{operator.name}_{end}") for end in ("wrapper", "kernel_npu")
    )
    variant, generator, compiled = operator.variants[0], np.random.default_rng(1), []
    for sizes in [(6, 42, 278, 10), (2, 134, 22, 14)]:
        extents = dict(zip(operator.interface.symbols.axes, sizes, strict=False))
        tensors = Distributions(operator.interface, variant)
        arguments = {
            name: draw(tensors.typical(name, extents), generator) for name in variant.dtypes
        }
        if "offsets" in arguments:
            arguments["offsets"] = np.sort(arguments["offsets"] % (extents["T"] + 1))
        arguments |= operator.interface.scalar_values(extents)
        results = call_wrapper(
            wrapper, operator.parameters(None), arguments, operator.golden.library
        )
        expected = run_golden(operator.golden, arguments).outputs
        for name, got, wanted in zip(operator.output_names, results, expected, strict=True):
            value = variant.computation.outputs[operator.output_names.index(name)]
            tolerance = operator.tolerance(variant, name, value.dtype)
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(
                got.astype(float), wanted.astype(float), tolerance.rtol, tolerance.atol
            )
        compiled.append(kernel.get_compiled())
    assert compiled[0] is compiled[1]


@pytest.mark.parametrize(
    ("design", "test"),
    [
        (SETS / "g4_bias_gelu", "modules/test_bias_gelu_module1.py"),
        (SETS / "g4_bias_gelu", "modules/test_bias_gelu_module12.py"),
        (SETS / "g3_norm_proj", "modules/test_norm_proj_module1.py"),
        (DESIGNS / "cosine_scores", "modules/test_cosine_scores_module1.py"),
    ],
    ids=["boundary in a helper", "imported helper", "torch_npu and an input maker", "formulas"],
)
def test_generated_test_passes(design, test, built):
    outcome = run_python(built(design) / test)
    assert outcome.stdout.endswith("[PRECISION_PASS]\n"), outcome.stdout + outcome.stderr


@pytest.fixture
def example(built, tmp_path, monkeypatch):
    """Runs the example with its dumped Ascend C passed through `change`."""
    path = built(EXAMPLE) / "batch_matmul_maxsum_impl.py"
    generator = np.random.default_rng(0)
    query, doc = (generator.standard_normal((2, n, 128)).astype(np.float16) for n in (32, 600))

    def run(change):
        with monkeypatch.context() as patch:
            patch.setenv("PYPTO_DUMP_PATH", str(tmp_path))
            original = load_implementation(path).batch_matmul_maxsum_wrapper(query, doc)
        dump = tmp_path / "batch_matmul_maxsum_kernel_npu" / "ascendc.cpp"
        source = dump.read_text()
        assert source == (path.parent / "ascendc" / "batch_matmul_maxsum.cpp").read_text()
        assert change(source) != source
        dump.write_text(change(source))
        monkeypatch.setenv("PYPTO_OVERRIDE_PATH", str(tmp_path))
        return original, load_implementation(path).batch_matmul_maxsum_wrapper(query, doc)

    return run


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_edited_instruction_changes_the_result(example):
    original, edited = example(lambda source: re.sub(r"\bMax([(<])", r"Min\1", source))
    assert (edited < original - 1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_removed_flag_pair_is_a_fault(example):
    with pytest.raises(pypto.KernelFault) as raised:
        example(lambda source: re.sub(r"(Set|Wait)Flag<HardEvent::MTE1_M>\(.*\);", "", source))
    assert raised.value.kind == "race"


def test_the_examples_workspace_does_not_grow_with_the_document(built):
    module = load_implementation(built(EXAMPLE) / "batch_matmul_maxsum_impl.py")
    with pypto.profile() as profile:
        for length in (300, 8000):
            module.batch_matmul_maxsum_wrapper(
                *(np.ones((2, n, 128), np.float16) for n in (32, length))
            )
    short, long = profile.launches
    assert short.workspace_bytes == long.workspace_bytes
