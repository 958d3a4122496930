"""Handles, views, valid shapes and stores."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pypto
from pypto.graph import ir
from support.kernels import evaluate, random

Any = pypto.Tensor()
Rows = pypto.Tensor([pypto.DYNAMIC, pypto.STATIC])


def test_a_view_may_overhang_or_miss_its_source_and_stores_keep_to_what_is_valid(run):
    @pypto.jit
    def kernel(x: Rows, out: Rows):
        for i in pypto.loop(4):
            out[i * 4 :, :] = x[i * 4 : (i + 1) * 4, 1:9] * 2.0

    x, out = random(6, 7), np.full((16, 8), 5, np.float32)
    expected = out.copy()
    expected[:6, :6] = x[:, 1:] * 2
    run(kernel, x, out)
    assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("compute", "valid"),
    [
        (lambda tail, whole: tail + whole, [3, 5]),
        (lambda tail, whole: whole + tail, [4, 8]),
        (lambda tail, whole: whole[:1] * tail, [3, 8]),
        (lambda tail, whole: pypto.where(whole > 0.0, tail, tail), [4, 8]),
        (lambda tail, whole: tail.cast(pypto.DT_FP16).exp(), [3, 5]),
        (lambda tail, whole: tail.sum(1), [3]),
        (lambda tail, whole: tail.transpose(0, 1), [5, 3]),
        (lambda tail, whole: tail.unsqueeze(-2), [3, 1, 5]),
        (lambda tail, whole: pypto.matmul(tail, tail, pypto.DT_FP32, b_trans=True), [3, 3]),
        (lambda tail, whole: tail.reshape([2, -1]), [2, 16]),
        (lambda tail, whole: tail.reshape([2, 16], valid_shape=[1, 9]), [1, 9]),
        (lambda tail, whole: tail[1], [8]),
        (lambda tail, whole: tail[2:6, 4:], [1, 1]),
        (lambda tail, whole: tail.view([4, 8], [0, 0], valid_shape=[4, 6]), [4, 6]),
        (lambda tail, whole: tail.view(dtype=pypto.DT_INT16), [3, 10]),
        (lambda tail, whole: tail.fillpad(), [4, 8]),
    ],
)
def test_valid_shapes(compute, valid):
    found = []

    @pypto.jit
    def kernel(x: Any):
        found.extend(compute(x[:4, :8], pypto.ones(4, 8)).valid_shape)

    kernel.get_graph(random(3, 5))
    assert [int(extent) for extent in found] == valid


def test_move_changes_the_handle_and_rebinding_does_not(run):
    def bump(handle):
        handle[:] = handle + 1.0
        handle = handle * 100.0

    @pypto.jit
    def kernel(x: Any, out: Any):
        first = pypto.view(x, [1, 8], [0, 0])
        alias, copy = first, pypto.tensor([1, 8])
        copy.move(first)
        bump(first)
        first += 10.0
        first[:, :2] = pypto.zeros(1, 2)
        before = x[:1]
        x[:] = x * 0.0
        out[:] = pypto.concat([alias, copy, first, before])

    x, out = random(1, 8), np.zeros((4, 8), np.float32)
    old = x[0].copy()
    run(kernel, x, out)
    assert_allclose(out, [old + 1, old, [0, 0, *(old[2:] + 11)], old], rtol=1e-6)
    assert not x.any()


def test_subscripts(run):
    @pypto.jit
    def kernel(x: Any, at: Any, out: Any):
        out[0] = x[-1]
        out[1, :, 2:] = x[0, ..., :3]
        out[2, at[0]] = x[1, -2, :]
        out[3, :2] = x[1, at[1] : at[1] + 2]

    x, out = random(2, 4, 5), np.zeros((4, 4, 5), np.float32)
    expected = out.copy()
    expected[0], expected[1, :, 2:], expected[2, 3] = x[-1], x[0, :, :3], x[1, -2]
    expected[3, :2] = x[1, 1:3]
    run(kernel, x, np.array([3, 1], np.int64), out)
    assert_array_equal(out, expected)


def test_an_element_of_a_computed_tensor_steers_the_kernel(run):
    @pypto.jit
    def best_row(x: Any, out: Any):
        best = pypto.argmax(x.sum(1), 0)
        out[:] = x[best[0]]

    x, out = random(9, 8), np.zeros(8, np.float32)
    run(best_row, x, out)
    assert_array_equal(out, x[x.sum(1).argmax()])


@pytest.mark.parametrize("overwritten", [False, True])
def test_an_element_of_a_view_is_read_in_place_unless_its_source_changes(overwritten):
    @pypto.jit
    def kernel(table: Any, out: Any):
        for b in pypto.loop(3):
            row = table[b][1:]
            if overwritten:
                table[b] = pypto.zeros(4, dtype=table.dtype)
            out[b] = row[b]

    table, out = np.arange(12, dtype=np.int32).reshape(3, 4), np.zeros(3, np.int32)
    graph = evaluate(kernel, table, out)
    assert out.tolist() == [1, 6, 11]
    assert any(isinstance(s, ir.Declare) for s in ir.walk(graph.body)) == overwritten


def test_tensors_of_run_time_shape_are_filled_copied_and_added_into(run):
    @pypto.jit
    def kernel(x: Rows, at: Any, out: Rows, sums: Rows):
        local = pypto.full(x.shape, 7.0, x.dtype)
        for i in pypto.loop(0, x.shape[0], 2):
            local[i:] = x[i : i + 1]
        out[:] = local
        sums.index_add_(0, at, x[:3])

    x, out, sums = random(5, 12), np.zeros((5, 12), np.float32), np.ones((4, 12), np.float32)
    run(kernel, x, np.int32([3, 0, 3]), out, sums)
    assert_array_equal(out, np.where(np.arange(5)[:, None] % 2, 7, x))
    assert_allclose(sums, 1 + np.stack([x[1], 0 * x[0], 0 * x[0], x[0] + x[2]]), atol=1e-6)


def test_an_element_is_read_again_after_a_write():
    @pypto.jit
    def kernel(counts: Any):
        counts[0] = counts[0] + 1
        counts[1] = counts[0] * 2

    counts = np.array([4, 0], np.int32)
    evaluate(kernel, counts)
    assert counts.tolist() == [5, 10]


def test_an_in_place_reshape_shares_memory(run):
    Batch = pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC, 6])

    @pypto.jit
    def kernel(x: Batch, out: Batch, corner: Any):
        rows = x.shape[0] * x.shape[1]
        for i in pypto.loop(0, rows, 4):
            x = pypto.reshape(x, [rows, 6], inplace=True)
            pypto.reshape(out, [rows, 6], inplace=True)[i:, :] = x[i : i + 4] + 1.0
        local = pypto.zeros(2, 3)
        local.reshape([6], inplace=True)[2:] = x[0, :2]
        corner[:] = local

    x, corner = random(3, 5, 6), np.ones((2, 3), np.float32)
    run(kernel, x, out := np.zeros_like(x), corner)
    assert_array_equal(out, x + 1)
    assert_array_equal(corner.ravel(), [0, 0, *x[0, 0, :2], 0, 0])


def test_arguments_that_overlap_behave_as_in_program_order(run):
    @pypto.jit
    def kernel(x: Rows, out: Rows):
        for i in pypto.loop(x.shape[0]):
            out[i:, :] = x[i : i + 1] + 1.0

    memory = np.zeros((6, 8), np.float32)
    run(kernel, memory[:5], memory[1:])
    assert_array_equal(memory[:, 0], np.arange(6))
    run(kernel, memory[:3], memory[3:])
    run(kernel, memory, memory)
    assert_array_equal(memory[:, 0], [1, 2, 3, 2, 3, 4])


def test_a_cache_is_updated_in_place_through_an_alias(run):
    Cache = pypto.Tensor([pypto.DYNAMIC, 4, 1, 8])

    @pypto.jit
    def append(rows: Rows, slots: Rows, cache: Cache, cache_out: Cache):
        flat = pypto.reshape(cache, [cache.shape[0] * 4, 8], inplace=True)
        for i in pypto.loop(0, slots.shape[0], 2):
            updated = pypto.scatter_update(flat, -2, slots[i : i + 2], rows[i * 2 : i * 2 + 4])
            cache_out.move(updated)

    rows, cache = random(6, 8), np.zeros((3, 4, 1, 8), np.float32)
    slots = np.array([[11, 0], [5, 4], [2, 9]], np.int64)
    expected = np.zeros((12, 8), np.float32)
    expected[slots.ravel()] = rows
    run(append, rows, slots, cache, cache)
    assert_array_equal(cache.reshape(12, 8), expected)


def test_a_paged_gather_reaches_beyond_the_view_it_is_given(run):
    @pypto.jit
    def kernel(cache: Rows, tokens: Any, table: Any, out: Any, narrow: Any):
        base, wanted = pypto.view(cache, [1, 16], [0, 0]), tokens[:, :8]
        out[:] = pypto.experimental.gather_in_ub(base, wanted, table, 4, -2)
        narrow[:] = pypto.experimental.gather_in_l1(cache, wanted, table, 4, 8, True, False)

    cache, tokens, table = random(20, 16), np.int32([[9, 0, 3, 4, 11]]), np.int32([[4, 0, 2]])
    out, narrow = np.zeros((5, 16), np.float32), np.zeros((5, 8), np.float32)
    run(kernel, cache, tokens, table, out, narrow)
    assert_array_equal(out, cache[[9, 16, 19, 0, 11]])
    assert_array_equal(narrow, out[:, :8])
