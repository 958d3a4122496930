"""`with pypto.function(...)`, which traces running Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pypto
from pypto.error import FeError
from pypto.graph.evaluate import evaluate_graph
from support.kernels import random


def launch(*arrays):
    pypto.runtime._device_init()
    pypto.runtime._device_run_once_data_from_host(*map(pypto.from_torch, arrays))
    pypto.runtime._device_fini()


def evaluate_last(*arrays):
    program = pypto.get_last_function().program
    evaluate_graph(program.graph, arrays, program.extents(arrays))


@pytest.mark.parametrize("call", [evaluate_last, launch])
def test_every_path_through_nested_conditions_is_recorded(call):
    x, out = (pypto.tensor([-1, 8], pypto.DT_FP32, name) for name in ("x", "the output"))
    counts = pypto.tensor([3], pypto.DT_INT32)
    with pypto.function("running sums", x, counts, out, "ignored"):
        for group in pypto.loop(3):
            count, total = counts[group], pypto.tensor([1, 8], pypto.DT_FP32)
            for i in pypto.loop(count):
                row = x[i : i + 1] * 2.0
                x[i:, :] = row
                if pypto.cond(pypto.is_loop_begin(i)):
                    total[:] = row
                elif pypto.cond(counts[0] + i != 4):
                    total[:] = total + row
            if count > 0:
                out[group:, :] = total
            elif pypto.cond(count > 0):
                raise AssertionError("no path leads here")

    data, result = random(4, 8), np.ones((3, 8), np.float32)
    old = data.copy()
    call(data, np.int32([2, 0, 4]), result)
    assert_array_equal(data, old * np.float32([[4], [4], [2], [2]]))
    assert_allclose(result, [2 * old[:2].sum(0), [1] * 8, data[[0, 1, 3]].sum(0)], atol=1e-5)


def test_a_value_from_a_loop_is_visible_after_it():
    data, result = random(6, 8), np.zeros((2, 8), np.float32)
    x, out = pypto.from_torch(data, dynamic_axis=[0]), pypto.from_torch(result)
    with pypto.function("last", x, out) as scope:
        for _ in scope:
            for i in pypto.loop(0, x.shape[0], 4):
                block = x[i : i + 4] + 1.0
            out[:] = block
    evaluate_last(data, result)
    assert_array_equal(result, data[4:] + 1)


def test_mistakes():
    x, out = pypto.tensor([2, 8]), pypto.tensor([2, 8], name="out")
    with pytest.raises(FeError, match="do not broadcast"), pypto.function("bad", x):
        x + pypto.ones(3, 8)
    with pytest.raises(FeError, match="nothing to run"):
        launch(random(2, 8))
    with pypto.function("copy", x, out):
        out[:] = x
    data = random(2, 8)
    for arrays, message in [
        ((data,), "takes 2 tensors, got 1"),
        ((data, random(3, 8)), r"out is declared with shape \[2, 8\]"),
        ((data, data.astype(np.float16)), "out is declared DT_FP32"),
    ]:
        with pytest.raises(FeError, match=message):
            launch(*arrays)


def test_an_input_that_is_also_passed_as_the_output_is_read_as_it_was():
    x, out = pypto.tensor([2, 8]), pypto.tensor([2, 8], name="out")
    with pypto.function("swap", x, out):
        for i in pypto.loop(2):
            out[1 - i] = x[i]
    data = random(2, 8)
    launch(data, data)
    assert_array_equal(data, random(2, 8)[::-1])
    with pypto.function("both", x, out):
        x[:] = out[:] = pypto.ones(2, 8)
    with pytest.raises(FeError, match="overlap in memory"):
        launch(data, data)


def test_a_result_keeps_its_shape_and_dtype_after_the_recording():
    x = pypto.tensor([4, 8], pypto.DT_FP16)
    with pypto.function("totals", x):
        totals = x.sum(1, keepdim=True)
    assert (totals.shape, totals.dtype) == ([4, 1], pypto.DT_FP16)
