"""A function compiles and runs with `pypto` alone."""

import subprocess
import sys

import numpy as np
import pytest
import torch

import pypto
from pypto.error import FeError

SCALE = 2.0
TABLE = np.arange(8, dtype=np.float32)


def centred(x):
    result = np.zeros(x.shape, np.float32)
    result[:] = x - x.mean(-1, keepdims=True)
    return result


def looked_up(x, index, shift=1):
    return centred(x) * SCALE + shift, [TABLE[index], x.sum()]


def test_numpy_with_helpers_globals_and_nested_results(monkeypatch):
    compiled = pypto.compile_function(looked_up)
    x, index = np.random.default_rng(0).random((5, 40), np.float32).T, np.array([7, 0, -1])
    for scale, options in ((2.0, {}), (3.0, {"shift": -0.5})):
        monkeypatch.setitem(globals(), "SCALE", scale)
        with pypto.profile() as profile:
            y, [picked, total] = compiled(x, index, **options)
        assert len(profile.launches) == 1
        np.testing.assert_allclose(y, looked_up(x, index, **options)[0], atol=1e-5)
        assert picked.tolist() == [7, 0, 7] and total == pytest.approx(x.sum())
    with pytest.raises(IndexError):
        compiled(x, index + 1)


def test_torch_with_a_closure_and_a_write():
    rate = 0.25

    @pypto.compile_function
    def step(weight, gradient):
        weight -= rate * gradient

    weight = torch.ones(3, 16, dtype=torch.bfloat16)
    assert step(weight[1:], torch.ones(16, dtype=torch.bfloat16)) is None
    assert weight[:, 0].tolist() == [1, 0.75, 0.75]
    with pytest.raises(FeError, match="share its memory"):
        step(weight, weight[0])


def test_what_cannot_be_compiled_is_refused():
    with pytest.raises(FeError, match="the chip has no float64"):
        pypto.compile_function(lambda x: x + 1)(np.zeros(4))
    with pytest.raises(FeError, match="takes a function"):
        pypto.compile_function(np.add)


def test_the_orchestrator_stays_unloaded():
    program = """import sys, numpy, pypto
print(pypto.compile_function(lambda x: x.max(0))(numpy.eye(2, dtype="f4")))
print("orchestrator" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1. 1.]\nFalse\n"
