"""Instructions cover the valid part of a tile, and give the same results as on a full one."""

import numpy as np
import pytest

import pypto

ROWS, COLUMNS = 32, 1024
ANY = pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC], pypto.DT_FP32)


@pypto.jit
def normalise(x: ANY, weight: ANY, out: ANY, totals: ANY):
    for at in pypto.loop(pypto.ceildiv(x.shape[0], ROWS)):
        block = pypto.view(x, [ROWS, COLUMNS], [at * ROWS, 0])
        shifted = (block - pypto.amax(block, 1, True)) * pypto.view(weight, [1, COLUMNS], [0, 0])
        pypto.assemble(pypto.where(shifted < -1, shifted, 0.5), [at * ROWS, 0], out)
        pypto.assemble(pypto.sum(block, 0, True), [at, 0], totals)


def run(rows, columns):
    random = np.random.default_rng(columns)
    x, weight = (random.standard_normal((n, columns), np.float32) for n in (rows, 1))
    out, totals = np.empty_like(x), np.empty((-(-rows // ROWS), columns), np.float32)
    with pypto.profile() as profile:
        normalise(x, weight, out, totals)
    shifted = (x - x.max(1, keepdims=True)) * weight
    np.testing.assert_array_equal(out, np.where(shifted < -1, shifted, 0.5))
    np.testing.assert_allclose(totals, np.add.reduceat(x, range(0, rows, ROWS)), atol=2e-5)
    return profile.launches[0].cycles


@pytest.mark.parametrize("columns", [1, 7, 8, 63, 64, 65, 129, 500, 1023, 1024])
@pytest.mark.parametrize("rows", [1, 33, 95])
def test_any_length_of_row(rows, columns):
    run(rows, columns)


def test_a_short_row_does_not_pay_for_its_block():
    assert run(48 * 8 * ROWS, 64) < run(48 * 8 * ROWS, COLUMNS) / 4
