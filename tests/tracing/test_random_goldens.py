"""Random goldens go the whole road: documents, trace, modules, PyPTO, Ascend C, the CPU model."""

import importlib.util
import math
import os
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tracing.random_goldens import AWKWARD_SIZES, programs

from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from orchestrator.workflow.scaffold.draft import draft
from orchestrator.workflow.scaffold.request import from_flags
from orchestrator.workflow.scaffold.saving import save

EXAMPLES = int(os.environ.get("PYPTO_TEST_EXAMPLES", 12))
MOST_ELEMENTS = 300_000

sizes = st.fixed_dictionaries({axis: st.sampled_from(AWKWARD_SIZES) for axis in "BN"})


def imported(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def wrapper_for(program, library, folder):
    golden = folder / "op_golden.py"
    golden.write_text(program.source(library))
    inputs = [
        f"{name}={dtype}[{','.join(map(str, shape))}]"
        for name, (shape, dtype) in program.inputs.items()
    ]
    listed = ",".join(f"{axis}=5" for axis in "BN" if any(axis in text for text in inputs))
    save(draft(from_flags(golden, None, inputs, [listed] * bool(listed), [], [])).files, folder)
    operator = understand(read_design_set(folder))
    (folder / "op_impl.py").write_text(generate(operator.phase(None)).source)
    return imported(folder / "op_impl.py").op_wrapper


def evaluated(shape, extents):
    return [eval(str(extent), {}, extents) for extent in shape]


def check(program, library, cases, folder):
    wrapper = wrapper_for(program, library, folder)
    namespace = {}
    exec(program.source("numpy"), namespace)
    rng = np.random.default_rng(0)
    shapes = [*program.shapes.values(), *(shape for shape, _ in program.inputs.values())]
    for extents, gain in zip(cases, (0.5, 1.25), strict=True):
        while max(math.prod(evaluated(shape, extents)) for shape in shapes) > MOST_ELEMENTS:
            if max(extents.values()) == 1:
                break
            extents = extents | {max(extents, key=extents.get): max(extents.values()) // 2}
        arrays = [
            (rng.normal(size=evaluated(shape, extents)).round(1) * 2).astype(dtype)
            for shape, dtype in program.inputs.values()
        ]
        expected = namespace["op_golden"](*arrays, gain)
        if library == "torch":
            arrays = map(pytest.importorskip("torch").from_numpy, arrays)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            results = wrapper(*arrays, gain)
        for result, reference in zip(results, expected, strict=True):
            assert tuple(result.shape) == reference.shape
            scale = max(np.abs(reference).max(), 1)
            np.testing.assert_allclose(np.asarray(result), reference, atol=2e-4 * scale)


@settings(max_examples=EXAMPLES)
@given(programs(), st.tuples(sizes, sizes))
def test_numpy(tmp_path_factory, program, cases):
    check(program, "numpy", cases, tmp_path_factory.mktemp("numpy"))


@settings(max_examples=EXAMPLES // 2)
@given(programs(), st.tuples(sizes, sizes))
def test_torch(tmp_path_factory, program, cases):
    pytest.importorskip("torch")
    check(program, "torch", cases, tmp_path_factory.mktemp("torch"))
