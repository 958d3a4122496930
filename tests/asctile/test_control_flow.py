"""Kernels whose statements also mean something to Python, which gives the expected value."""

import itertools

import numpy as np
import pytest

import asctile as at
import pypto
from pypto.error import PyptoWarning
from support.kernels import random
from support.tiles import whole, write


def collatz(n, limit):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        if steps == limit:
            break
    else:
        steps = -steps
    return steps


def jumps(n, limit):
    total = i = 0
    for i in range(n):
        if i % 3 == 1:
            continue
        for j in range(i, -1, -2):
            if j < 2:
                break
            total += j
        if total > limit:
            break
    return total * 100 + i


def early_returns(n, limit):
    if n > limit:
        return 1
    for i in range(n):
        if i * i > limit:
            return 10 + i
    if n < 3:
        return 0.5
    return n * 1.5


def floats_on_some_paths(n, limit):
    total, scale = 0, 1.0 if n > 4 else 0.25
    for i in range(n):
        total += i * scale
        if total > limit and scale:
            scale = -0.5
    return total


@pytest.mark.parametrize("function", [collatz, jumps, early_returns, floats_on_some_paths])
def test_statements_mean_what_they_do_in_python(function):
    helper = at.jit(function)

    @at.jit
    def kernel(out, n, limit):
        write(helper(n, limit), out)

    out = np.empty(1, np.float32)
    for n, limit in itertools.product([0, 1, 2, 4, 7, 27], [3, 9, 500]):
        kernel[1](out, n, limit)
        assert out[0] == function(n, limit), (n, limit)


def test_a_block_can_return_early_and_a_loop_can_run_until_its_data_converges():
    @at.jit
    def roots(x, out, rows):
        if at.block_idx() >= rows:
            return
        square = whole(x + at.block_idx() * 8, [8])
        root = square
        while abs(root * root - square).max() > 1e-4:
            root = (root + square / root) * 0.5
        write(root, out, at.block_idx())

    x, out = np.abs(random(3, 8)) * 9 + 1, np.empty((3, 8), np.float32)
    roots[5](x, out, 3)
    np.testing.assert_allclose(out, np.sqrt(x), rtol=1e-4)


def test_scalars_from_memory_and_from_reductions_steer_the_kernel(chip):
    @at.jit
    def pick(x_ptr, counts_ptr, out):
        x, counts = at.global_tensor(x_ptr, [9, 16]), at.global_tensor(counts_ptr, [4])
        tile = at.zeros([1, 16], at.float32)
        for i in range(at.copy_in(counts, [at.block_idx()])):
            if at.copy_in(x, [i, 0]) > 0:
                tile += at.copy_in(x, [i, 0], [1, 16])
            else:
                tile = tile * 0.5
        write(tile + at.copy_in(x, [whole(counts_ptr, [4]).max(), 0], [1, 16]), out, at.block_idx())

    x, counts, out = random(9, 16), np.int32([0, 3, 8, 5]), np.empty((4, 16), np.float32)
    pick[4](x, counts, out)
    totals = [np.zeros(16, np.float32)]
    for row in x:
        totals.append(totals[-1] + row if row[0] > 0 else totals[-1] * 0.5)
    np.testing.assert_allclose(out, np.array(totals)[counts] + x[8], rtol=1e-6)


def test_a_static_range_and_plain_helpers_stay_in_python():
    def powers(count):
        result = []
        for i in range(count):
            result.append(2**i)
        return result

    @at.jit
    def kernel(out):
        sizes = powers(5) + [i for i in range(2)]  # noqa: C416
        for i in at.static_range(len(sizes)):
            if sizes[i] > 4:
                break
        write(sizes[i] + at.block_num() + at.sub_block_idx() * at.sub_block_num(), out)

    out = np.empty(1, np.int32)
    kernel[1](out)
    assert out[0] == 9


@at.jit
def stream(x_ptr, out_ptr, size, factor: at.ConstExpr):
    x, out = at.global_tensor(x_ptr, [size]), at.global_tensor(out_ptr, [size])
    for start in range(at.block_idx() * 4096, size, at.block_num() * 4096, unroll_factor=factor):
        at.copy_out(at.exp(at.copy_in(x, [start], [4096])), out, [start])


def test_unrolling_and_cores_are_real():
    x, out = random(96 * 4096), np.empty(96 * 4096, np.float32)
    with pypto.profile() as profile:
        for cores, factor in [(1, 1), (1, 2), (4, 2), (0, 2)]:
            out[:] = 0
            stream[cores](x, out, x.size, factor)
            np.testing.assert_allclose(out, np.exp(x), rtol=1e-6)
    single, double, four, every = (launch.estimated_us for launch in profile.launches)
    assert single > 1.3 * double > 3 * four > 3 * every
    assert [len(launch.cores) for launch in profile.launches] == [1, 1, 4, 48]


def test_parallel_drops_the_barrier_that_the_compiler_cannot_prove_needless():
    @at.jit
    def permute(x_ptr, order_ptr, out_ptr, promise: at.ConstExpr):
        for i in range(6, unroll_factor=2, parallel=promise):
            row = at.copy_in(at.global_tensor(order_ptr, [6]), [i])
            write(whole(x_ptr + i * 8, [8]), out_ptr, row)

    x, order = random(6, 8), np.int32([4, 2, 0, 5, 1, 3])
    for promise in (False, True):
        out = np.empty_like(x)
        permute[1](x, order, out, promise)
        np.testing.assert_array_equal(out[order], x)
        assert ("barrier" in permute.get_compiled().levels["plan.txt"]) != promise


@at.jit
def talkative(x, limit):
    tile = whole(x + at.block_idx() * 2, [2])
    for i in range(2):
        at.static_print(f"a tile {tile}", tile.shape)
        print(f"block {at.block_idx()}:", i, tile * i, tile.max(), sep="|")
    assert tile.sum() < limit, f"the sum is {tile.sum()}"


def test_printing_and_asserting(capsys):
    x = np.float32([1, 2, 3, 4])
    talkative[2](x, 10.0, debug=True)
    assert capsys.readouterr().out.splitlines() == [
        "a tile <float32[2] in Auto> (2,)",
        *("block 0:|0|[0. 0.]|2.0", "block 0:|1|[1. 2.]|2.0"),
        *("block 1:|0|[0. 0.]|4.0", "block 1:|1|[3. 4.]|4.0"),
    ]
    with pytest.raises(AssertionError, match=r"assert tile.*\n.*in block 1: the sum is 7.0"):
        talkative[2](x, 5.0, debug=True)
    capsys.readouterr()
    with pytest.warns(PyptoWarning, match="print does nothing without debug=True"):
        talkative[2](x, 5.0)
    assert "block" not in capsys.readouterr().out
