"""Ordinary hand-written kernels run, or are told what would."""

import json
import re

import ml_dtypes
import numpy as np
import pytest

import asctile
import pypto


@pytest.mark.parametrize(
    ("operands", "result"),
    [(np.float32, ml_dtypes.bfloat16), (np.float32, np.float16), (np.float16, ml_dtypes.bfloat16)],
)
def test_a_matmul_rounds_once_to_any_float_dtype(operands, result):
    @pypto.jit
    def product(a: pypto.Tensor(), b: pypto.Tensor(), out: pypto.Tensor()):
        out[:] = pypto.matmul(a, b, out.dtype)

    # Too fine for a bfloat16 operand, and yet the float32 sums are exact.
    a, b = (np.random.default_rng(0).integers(-500, 500, (2, 32, 32)) / 64).astype(operands)
    out = np.zeros((32, 32), result)
    product(a, b, out)
    assert (out == (a.astype(np.float32) @ b.astype(np.float32)).astype(result)).all()


@pytest.mark.parametrize("shape", [[48000], [100, 512], [1, 70000]])
def test_an_overflow_names_a_tile_that_fits(shape):
    @asctile.jit
    def double(x_ptr, out_ptr, rows: int, tile: asctile.ConstExpr):
        whole, rest = [rows, *tile[1:]], [0] * (len(tile) - 1)
        x, out = asctile.global_tensor(x_ptr, whole), asctile.global_tensor(out_ptr, whole)
        for row in asctile.range(0, rows, tile[0], unroll_factor=2):
            asctile.copy_out(asctile.copy_in(x, [row, *rest], tile) * 2.0, out, [row, *rest])

    x, out = np.ones((2, *shape), np.float32), np.zeros((2, *shape), np.float32)
    with pytest.raises(RuntimeError, match=r"^UB overflow.* would fit") as overflow:
        double[1](x, out, shape[0], shape)
    fitting = json.loads(re.search(r"(\[[\d, ]+\]) in place of", str(overflow.value))[1])
    double[1](x, out, fitting[0], fitting)
    assert (out.flat[: np.prod(fitting)] == 2).all() and np.prod(fitting) > 16000
