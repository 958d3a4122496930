"""Reads, writes and their padding. Extents are run-time values, so one kernel meets many cases."""

import numpy as np
import pytest

import asc
import asc2
import asctile as at
import pypto
from support.kernels import random
from support.tiles import whole, write

TILE = (4, 24)


def window(x, row, column, real, fill, shape=TILE):
    part = x[row : row + min(real[0], shape[0]), column : column + min(real[1], shape[1])]
    tile = np.full(shape, fill, x.dtype)
    tile[: part.shape[0], : part.shape[1]] = part
    return tile


@at.jit
def padded_reads(x_ptr, out, rows, columns, row, column, real_rows, real_columns, fill):
    x, where = at.global_tensor(x_ptr, [rows, columns]), [row, column]
    real = [real_rows, real_columns]
    filled = at.copy_in(x, where, TILE, real_shape=real, pad_value=fill)
    zeroed = at.copy_in(x, where, TILE, real_shape=real)
    low = at.copy_in(x, where, TILE, pad_value=-1000)
    line = at.copy_in(x, where, [TILE[1]], pad_value=5)
    results = [filled, zeroed, low, filled.T.T + line, zeroed - filled.sum(1, keep_dims=True)]
    results += [
        zeroed + zeroed.sum(0),
        low - low.max(),
        at.exp(zeroed),
        zeroed.ravel().reshape(TILE),
    ]
    for number, result in enumerate(results):
        write(result, out, number)


def test_padded_lanes_take_part_in_what_follows(chip):
    generator = np.random.default_rng(0)
    for _ in range(25):
        rows, columns, row, column, *real = generator.integers(0, [8, 50, 7, 40, 6, 30]).tolist()
        x, out = random(rows, columns), np.empty((9, *TILE), np.float32)
        padded_reads[1](x, out, rows, columns, row, column, *real, 2.5)
        filled, zeroed = (window(x, row, column, real, fill) for fill in (2.5, 0))
        low, line = window(x, row, column, TILE, -1000), window(x, row, column, TILE, 5)[0]
        expected = [filled, zeroed, low, filled + line, zeroed - filled.sum(1, keepdims=True)]
        expected += [zeroed + zeroed.sum(0), low - low.max(), np.exp(zeroed), zeroed]
        np.testing.assert_allclose(out, expected, rtol=1e-5, atol=1e-5)


@at.jit
def cut_writes(x_ptr, out_ptr, rows, columns, out_rows, out_columns, row, column, real_columns):
    tile = at.copy_in(at.global_tensor(x_ptr, [rows, columns]), [row, column], TILE, pad_value=3)
    out = at.global_tensor(out_ptr, [out_rows, out_columns])
    at.copy_out(at.softmax(tile), out, [column % 3, row], real_shape=[3, real_columns])


def test_a_write_is_cut_by_the_tensor_and_the_real_shape():
    generator = np.random.default_rng(1)
    for _ in range(25):
        sizes = generator.integers(0, [8, 50, 7, 40, 6, 30, 30]).tolist()
        rows, columns, out_rows, out_columns, row, column, real_columns = sizes
        x, out = random(rows, columns), np.full((out_rows, out_columns), 9, np.float32)
        expected, weights = out.copy(), np.exp(window(x, row, column, TILE, 3))
        cut_writes[1](x, out, *sizes)
        part = expected[column % 3 :, row:][:3, : min(real_columns, TILE[1])]
        part[...] = (weights / weights.sum(1, keepdims=True))[: part.shape[0], : part.shape[1]]
        np.testing.assert_allclose(out, expected, rtol=1e-5)


def test_padding_that_reaches_no_output_costs_nothing():
    @at.jit
    def double(x_ptr, out_ptr, size, out_size):
        tile = at.copy_in(at.global_tensor(x_ptr, [size]), [0], [128], pad_value=1)
        out = at.global_tensor(out_ptr, [size if out_size is None else out_size])
        at.copy_out(tile * 2, out, [0])

    assert "Select" not in double.get_kernel_source(random(9), random(9), 9, None)
    assert "Select" in double.get_kernel_source(random(9), random(12), 9, 12)


@at.jit(debug=False)
def blocked_product(a_ptr, b_ptr, c_ptr, m, k, n, stride: at.ConstExpr):
    a, b = at.global_tensor(a_ptr, [2, m, k]), at.global_tensor(b_ptr, [n, k])
    acc = at.zeros_acc([32, 16], at.float32)
    for start in range(0, k, stride, unroll_factor=2, parallel=True):
        left = at.copy_in(a, [1, 0, start], [32, 32], "L0A")
        at.matmul_acc(acc, left, at.copy_in(b, [0, start], [16, 32], "L0B").T)
    write(acc, c_ptr)


@pytest.mark.parametrize("stride", [32, 48])
def test_a_loop_along_k_accumulates(stride):
    for m, k, n in [(32, 96, 16), (5, 70, 3), (40, 1, 20), (7, 0, 7)]:
        a, b = random(2, m, k, dtype=np.float16), random(n, k, dtype=np.float16)
        c, used = np.full((32, 16), 9, np.float32), np.arange(k) % stride < 32
        blocked_product[1](a, b, c, m, k, n, stride)
        expected = a[1][:, used].astype(np.float32) @ b[:, used].astype(np.float32).T
        np.testing.assert_allclose(c, window(expected, 0, 0, c.shape, 0, c.shape), atol=1e-4)
    stays_in_l0c = "for start" not in blocked_product.get_compiled().levels["graph.txt"]
    assert stays_in_l0c == (stride == 32)


def test_pointers_move_by_elements_and_round_loops():
    @at.jit
    def every_other_row(x, out, rows, width: at.ConstExpr[int]):
        x += at.block_idx() * width
        for row in range(rows):
            write(whole(x, [width]), out + at.block_idx() * rows * width, row)
            x = x + 2 * width

    x, out = random(10, 7, dtype=np.float16), np.empty((2, 5, 7), np.float16)
    every_other_row[2](x, out, 5, 7)
    np.testing.assert_array_equal(out, [x[0::2], x[1::2]])


def test_trips_that_meet_in_memory_stay_in_order():
    @at.jit
    def running_sum(x_ptr, rows):
        x = at.global_tensor(x_ptr, [rows, 8])
        for row in range(1, rows, unroll_factor=2):
            above = at.copy_in(x, [row - 1, 0], [1, 8])
            at.copy_out(above + at.copy_in(x, [row, 0], [1, 8]), x, [row, 0])

    x = random(9, 8)
    expected = x.cumsum(0)
    running_sum[1](x, 9)
    np.testing.assert_array_equal(x, expected)


def test_an_array_passed_twice_is_updated_in_place():
    @at.jit
    def swap_halves(source, target):
        first, second = whole(source, [8]), whole(source + 8, [8])
        write(first, target, 1)
        write(second, target, 0)

    x = np.arange(17, dtype=np.int16)
    swap_halves[1](x[:16], x[1:])
    assert x.tolist() == [0, *range(8, 16), *range(8)]


@pytest.mark.parametrize(
    ("atomic", "reference"),
    [(at.atomic_add, np.sum), (at.atomic_max, np.max), (at.atomic_min, np.min)],
)
def test_atomics_from_all_blocks(atomic, reference):
    @at.jit
    def combine(x, out):
        atomic(whole(x + at.block_idx() * 16, [16]), at.global_tensor(out, [13]), [0])

    x = (random(7, 16) * 100).astype(np.int32)
    out = x[6].copy()
    combine[6](x, out)
    assert out.tolist() == [*reference(x, 0)[:13], *x[6, 13:]]


@pytest.mark.parametrize("index_type", [np.int8, np.int64])
def test_gather_and_scatter_skip_bad_indices(index_type):
    @at.jit
    def move_rows(x, index_ptr, gathered, scattered, rows, count):
        index = at.copy_in(at.global_tensor(index_ptr, [6]), [0], [8], pad_value=-9)
        source = at.global_tensor(x, [2, rows, 5])
        tile = at.gather(source, [1, 1], 1, index, num_indices=count, pad_value=7)
        write(tile, gathered)
        at.scatter(tile + 1, 1, index, at.global_tensor(scattered, [2, rows, 5]), [0, 0])

    x, index = random(2, 5, 5), np.array([3, 4, -2, 0, 1, 2], index_type)
    gathered, scattered = np.empty((8, 8), np.float32), np.zeros_like(x)
    move_rows[1](x, index, gathered, scattered, 5, 5)
    expected = np.full((8, 8), 7, np.float32)
    expected[[0, 3, 4], :5] = x[1, [4, 1, 2]]
    np.testing.assert_array_equal(gathered, expected)
    np.testing.assert_array_equal(scattered, [expected[[3, 4, 5, 0, 1], :5] + 1, np.zeros((5, 5))])


def test_a_tensor_larger_than_its_array_is_caught_at_the_line():
    @at.jit
    def overrun(x, out):
        write(at.copy_in(at.global_tensor(x, [64]), [0], [64]), out)

    with pytest.raises(pypto.KernelFault, match=r"global_tensor\(x, \[64\]\)") as caught:
        overrun[1](random(40), random(64))
    assert caught.value.kind == "out_of_bounds"


def test_blocks_that_write_the_same_place_race():
    @at.jit
    def collide(out):
        write(at.block_idx(), out)

    with pytest.raises(pypto.KernelFault) as caught:
        collide[2](np.zeros(1, np.int32))
    assert caught.value.kind == "race"


def test_the_first_spelling_and_its_swapped_arguments():
    @asc2.jit(always_compile=True)
    def product(a_ptr: asc.GlobalAddress, b_ptr, c_ptr, shape: asc.ConstExpr):
        a, b = asc2.tensor(a_ptr, [32, 32]), asc2.global_tensor(b_ptr, [32, 16])
        panel = asc2.load(a, shape, tile_id=[asc.get_block_idx(), 0], location=asc2.TileLocation.L1)
        acc = asc2.zeros_acc([16, 16], dtype=asc.float32)
        for i in range(asc2.num_tiles(b, 0, [16, 16]), parallel=True):
            right = asc2.copy_in(b, [i * 16, 0], [16, 16], asc2.TensorLocation.L0B)
            first = asc2.copy(panel, [16, 16], offsets=[0, i * 16], location="L0A")
            asc2.matmul_acc(first, right, acc)
            asc2.matmul_acc(acc, asc2.copy(panel, [0, i * 16], [16, 16], "L0A"), right)
        asc2.store(acc, asc2.tensor(c_ptr, [32, 16]), tile_id=[asc2.block_idx(), 0])

    a, b, c = random(32, 32), random(32, 16), np.empty((32, 16), np.float32)
    product[2](a, b, c, [16, 32])
    np.testing.assert_allclose(c, 2 * a @ b, atol=1e-4)
