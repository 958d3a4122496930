"""Temporaries share the workspace where their lifetimes allow."""

import numpy as np
import pytest

import pypto

SIDE = 512
SQUARE = pypto.Tensor([SIDE, SIDE], pypto.DT_FP32)
TEMPORARY = SIDE * SIDE * 4


def chain(x, steps):
    """Each product needs all of the one before."""
    y = x
    for _ in range(steps):
        y = pypto.matmul(y, y, pypto.DT_FP32, b_trans=True)
    return y


@pypto.jit
def powers(x: SQUARE, out: SQUARE, steps: int):
    out[:] = chain(x, steps)


@pypto.jit
def either(x: SQUARE, flag: pypto.Tensor([1], pypto.DT_INT32), out: SQUARE):
    if flag[0] > 0:
        out[:] = chain(x, 2)
    else:
        out[:] = chain(x, 3)


def workspace_of(kernel, *arguments):
    with pypto.profile() as profile:
        kernel(*arguments)
    return profile.launches[0].workspace_bytes


def diagonal(factor):
    return np.eye(SIDE, dtype=np.float32) * factor


def test_a_chain_needs_two_temporaries_however_long_it_is():
    out = diagonal(0)
    assert workspace_of(powers, diagonal(2), out, 6) == 2 * TEMPORARY
    np.testing.assert_array_equal(out, diagonal(2.0**64))


@pytest.mark.parametrize(("flag", "power"), [(1, 4), (0, 8)])
def test_the_arms_of_a_branch_share(flag, power):
    out = diagonal(0)
    assert workspace_of(either, diagonal(2), np.array([flag], np.int32), out) == 2 * TEMPORARY
    np.testing.assert_array_equal(out, diagonal(2**power))
