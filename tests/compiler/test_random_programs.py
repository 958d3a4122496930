import pytest
from compiler.programs import RandomProgram

from support.kernels import CHIPS


@pytest.mark.parametrize("seed", range(40, 80))
def test_the_model_agrees_with_the_evaluator(seed):
    compiled = RandomProgram(seed).check(CHIPS[seed % 3 == 2])
    assert compiled.stages
