"""What the documents allow, the built wrapper takes."""

import importlib.util

import numpy as np
import pytest

from orchestrator.base.errors import DesignError
from orchestrator.building.gates.cases import CasePlanner
from orchestrator.design.documents.design_set import read_design_set
from orchestrator.design.understanding.understand import understand
from orchestrator.printing import generate
from support.designs import checked, write_set

GAINS = """
    ---
    dynamic_axes: [S]
    p0_shapes: [{x: [48, 16], g: [1, 16]}]
    ---
    ## Inputs
    | Name | Shape | Dtype |
    |-|-|-|
    | x | [S, 16] | float32 |
    | g | [S\\|1, 16] | float32 |
"""


def wrapper_of(operator, folder):
    path = folder / "op_impl.py"
    path.write_text(generate(operator.phase(None)).source, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.op_wrapper


def test_an_axis_that_may_be_1_is_taken_and_gated_as_that(tmp_path):
    operator = understand(read_design_set(write_set(tmp_path, GAINS, "(g, x):\n    return x * g")))
    wrapper = wrapper_of(operator, tmp_path)
    x = np.arange(48 * 16, dtype=np.float32).reshape(48, 16)
    for g in (x[5:6], x + 1):
        np.testing.assert_array_equal(wrapper(g, x), x * g)
    with pytest.raises(ValueError, match="g must have shape"):
        wrapper(x[:2], x)
    first = CasePlanner(operator, operator.variants[0], is_consolidated=True).plan({})[0]
    assert [first.arguments[name].shape for name in "xg"] == [(48, 16), (1, 16)]


def test_an_axis_of_1_is_refused_where_repeating_it_would_change_the_result(tmp_path):
    with pytest.raises(DesignError, match="does not just repeat") as raised:
        checked(write_set(tmp_path, GAINS, "(x, g):\n    return x * g.sum(0)"))
    assert raised.value.location.short == "SPEC.md:3"


def test_a_dtype_in_brackets_is_allowed_too(tmp_path):
    spec = """
        ## Inputs
        | Name | Shape | Dtype |
        |-|-|-|
        | x | [8] | BOOL (uint8) |

        ## Outputs
        - y: [8], BOOL (uint8)
    """
    golden = "(x):\n    return (x == 0).astype(np.uint8)"
    wrapper = wrapper_of(understand(read_design_set(write_set(tmp_path, spec, golden))), tmp_path)
    x = np.array([0, 1, 2, 0, 255, 0, 0, 1], np.uint8)
    for given in (x, x > 0):
        assert wrapper(given).tolist() == [1, 0, 0, 1, 0, 1, 1, 0]
