"""Reductions, scans, sorting and indexing, against NumPy and torch."""

import numpy as np
import pytest
import torch
from ops.harness import CHIPS, LEVELS, assert_same, cases, execute, run, samples

import pypto
from pypto.error import FeError
from pypto.graph import ir, ops
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, I64, U8, U16, U32, U64
from pypto.graph.scalars import Var


def noise(dtype, *shape, seed=0):
    return samples(dtype, int(np.prod(shape)), seed).reshape(shape)


def small(dtype, *shape):
    """Whole numbers, so that sums are exact in any order."""
    return np.random.default_rng(1).integers(0, 5, shape).astype(dtype.numpy)


def indices(limit, *shape, dtype=np.int32):
    return np.random.default_rng(2).integers(0, limit, shape).astype(dtype)


def cut(x, *valid):
    return ops.with_valid(x, valid)


def check(results, expected, ulps=0):
    for number, pair in enumerate(zip(results, expected, strict=True)):
        assert_same(*pair, ulps, [number], signed_zeros=False)


@pytest.mark.parametrize(("level", "dtype"), cases([I16, I64], [I8, U8, U16, I32, U32, U64]))
def test_integer_reductions_and_scans(level, dtype):
    x = noise(dtype, 5, 37) | dtype.numpy.type(1)
    folds = [ops.sum, ops.amax, ops.amin, ops.cumsum]
    folds += [ops.prod, ops.cumprod] * (dtype.size < 8 or level == LEVELS[0])
    results = run(level, lambda x: [op(cut(x, 4, 33), a) for a in (0, 1) for op in folds], x)
    x = x[:4, :33]
    twins = [np.sum, np.max, np.min, np.cumsum, np.prod, np.cumprod][: len(folds)]
    expected = [twin(x, axis).astype(x.dtype) for axis in (0, 1) for twin in twins]
    check([result.squeeze() for result in results], expected)


@pytest.mark.parametrize(("level", "dtype"), cases([F32], [F16, BF16]))
def test_float_statistics(level, dtype):
    x = np.random.default_rng(0).uniform(0.6, 1.5, (3, 9, 45)).astype(dtype.numpy)

    def program(x):
        x = cut(x, 3, 7, 41)
        scans = [op(x, axis) for op in (ops.cumsum, ops.cumprod) for axis in range(3)]
        return [*scans, ops.mean(x, [0, 2]), ops.var(x, [1, 2]), ops.softmax(x, 1)]

    t = torch.from_numpy(x[:, :7, :41].astype(np.float64))
    expected = [op(t, axis) for op in (torch.cumsum, torch.cumprod) for axis in range(3)]
    expected += [t.mean((0, 2), True), t.var((1, 2), keepdim=True), t.softmax(1)]
    check(run(level, program, x), expected, 16 if dtype is F32 else 0.51)


@pytest.mark.parametrize("level", LEVELS)
def test_long_scans(level):
    row, table = small(I32, 2, 70_001), small(F32, 300, 5003)
    results = run(level, lambda a, b: [ops.cumsum(a, 1), ops.cumsum(b, 0)], row, table)
    check(results, [row.cumsum(1), table.cumsum(0)])


@pytest.mark.parametrize(("level", "dtype"), cases([F32, I32], [F16, BF16, I8, U16, U32, I64]))
def test_sorting(level, dtype):
    x = noise(dtype, 6, 150)

    def program(x):
        x = cut(x, 5, 141)
        extremes = [op(x, axis) for op in (ops.argmax, ops.argmin) for axis in (0, 1)]
        return [*ops.sort(x, 1), *ops.topk(x, 40), ops.argsort(x, 0, True), *extremes]

    t = torch.from_numpy(x[:5, :141].astype(np.float64 if dtype.is_float else np.int64))
    expected = [*t.sort(stable=True), *(y[:, :40] for y in t.sort(descending=True, stable=True))]
    expected += [t.argsort(dim=0, descending=True, stable=True)]
    expected += [op(t, axis, True) for op in (torch.argmax, torch.argmin) for axis in (0, 1)]
    check(run(level, program, x), expected)


@pytest.mark.parametrize("level", LEVELS)
def test_sorting_many_short_rows(level):
    x, lengths = small(F32, 1001, 200), (1, 20, 32, 100, 160)
    results = run(level, lambda x: [ops.argsort(ops.narrow(x, 1, 0, n), 1) for n in lengths], x)
    check(results, [np.argsort(x[:, :n], kind="stable") for n in lengths])


@pytest.mark.parametrize("level", LEVELS)
def test_sorting_rows_larger_than_the_buffer(level):
    # Rounded, so that there are ties between distant parts of a row.
    x = np.random.default_rng(0).standard_normal((2, 131072)).astype(np.float16).astype(np.float32)
    x[0, 5:9] = -np.inf

    def program(x):
        whole = cut(ops.narrow(x, 1, 0, 30_000), 2, 21_003)
        return [*ops.topk(x, 2048), ops.argsort(whole, 1, True), ops.argsort(x, 1, False, 5000)]

    order = np.argsort(-x, kind="stable")[:, :2048]
    expected = [np.take_along_axis(x, order, 1), order, np.argsort(-x[:, :21_003], kind="stable")]
    check(run(level, program, x), [*expected, np.argsort(x, kind="stable")[:, :5000]])


@pytest.mark.parametrize(("level", "dtype"), cases([F32, BF16, I8], [F16, I16, U32, I64, BOOL]))
def test_gather_and_index_select(level, dtype):
    x, rows = noise(dtype, 7, 9, 35), indices(7, 11, dtype=np.int64)
    index = indices(7, 6, 8, 21)

    def program(x, index, rows):
        gathers = [ops.gather(x, axis, cut(index, 5, 8, 19)) for axis in range(3)]
        selections = [ops.index_select(x, axis, cut(rows, 10)) for axis in range(3)]
        return [*gathers, *selections, ops.take(x, 1, ops.narrow(index, 2, 0, 2))]

    used = index[:5, :, :19]
    i, j, k = np.indices(used.shape)
    expected = [x[used, j, k], x[i, used, k], x[i, j, used]]
    expected += [*(x.take(rows[:10], axis) for axis in range(3)), x.take(index[..., :2], 1)]
    check(run(level, program, x, index, rows), expected)


@pytest.mark.parametrize(("level", "dtype"), cases([F32, I16], [F16, BF16, U8, I32, I64]))
def test_scatter_and_index_update(level, dtype):
    x, source, index = small(dtype, 9, 35), small(dtype, 8, 33), indices(9, 7, 30)
    rows, columns = indices(9, 8), indices(35, 33)
    combines = [None, ops.add] + [ops.mul] * (dtype.size < 8)

    def program(x, source, index, rows, columns):
        index = cut(index, 6, 29)
        return [
            *(ops.scatter(x, axis, index, source, c) for axis in (0, 1) for c in combines),
            ops.scatter(x, 1, index, 7),
            *(ops.index_update(ops.narrow(x, 1, 0, 33), 0, rows, source, c) for c in combines[:2]),
            ops.index_update(ops.narrow(x, 0, 0, 8), 1, columns, source, ops.add),
            ops.index_put(x, [rows, rows], ops.squeeze(ops.narrow(source, 1, 0, 1), 1), True),
        ]

    t, s = (torch.from_numpy(y.astype(np.float64)) for y in (x, source))
    i, r, c = (torch.from_numpy(y).long() for y in (index[:6, :29], rows, columns))
    expected = []
    for axis in (0, 1):
        expected += [t.scatter(axis, i, s), t.scatter_add(axis, i, s)]
        expected += [t.scatter_reduce(axis, i, s, "prod")] * (dtype.size < 8)
    expected += [t.scatter(1, i, 7), t[:, :33].index_copy(0, r, s), t[:, :33].index_add(0, r, s)]
    expected += [t[:8].index_add(1, c, s), t.index_put((r, r), s[:, 0], accumulate=True)]
    expected = [y.numpy() if dtype.is_float else y.long().numpy().astype(x.dtype) for y in expected]
    check(run(level, program, x, source, index, rows, columns), expected)


@pytest.mark.parametrize("level", LEVELS)
def test_indexing_rows_larger_than_the_buffer(level):
    x, index, rows = small(F32, 3, 100_003), indices(100_003, 3, 9001), indices(3, 4)
    source = small(F32, 4, 100_003)

    def program(x, index, rows, source):
        return [
            ops.gather(x, 1, index),
            ops.scatter(x, 1, index, 1.0, ops.add),
            ops.index_select(x, 0, rows),
            ops.index_update(x, 0, rows, source, ops.add),
        ]

    t, i, r = torch.from_numpy(x), torch.from_numpy(index).long(), torch.from_numpy(rows).long()
    expected = [t.gather(1, i), t.scatter_add(1, i, torch.ones(i.shape)), t[r]]
    expected += [t.index_add(0, r, torch.from_numpy(source))]
    check(run(level, program, x, index, rows, source), expected)


@pytest.mark.parametrize("level", LEVELS)
def test_indices_out_of_range_neither_trap_nor_write(level):
    x, index = small(F32, 4, 6) + 1, np.array([2, -1, 2**31 - 1, 6, -(2**31), 1], np.int32)

    def program(x, index):
        zeros = ops.full((6, 6), 0, F32)
        return [
            ops.index_select(x, 1, index),
            ops.index_select(x, 0, index),
            ops.scatter(x, 1, ops.unsqueeze(index, 0), 0.0),
            ops.index_update(x, 0, index, zeros),
        ]

    columns, rows, scattered, updated = run(level, program, x, index)
    check([columns[:, [0, 5]], rows[[0, 5]]], [x[:, [2, 1]], x[[2, 1]]])
    assert np.argwhere(scattered != x).tolist() == [[0, 1], [0, 2]]
    assert_same(updated, x * [[1], [0], [0], [1]])


@pytest.mark.parametrize("level", LEVELS)
def test_a_forgotten_tail_may_be_sorted_or_used_as_an_index(level):
    x, index = noise(F32, 5, 24), indices(24, 5, 24)

    def program(x, index):
        keys, places = (ops.reshape(cut(y, 3, 24) * 1, (10, 12)) for y in (x, index + 1))
        largest, _ = ops.topk(keys, 4)
        taken = ops.take(ops.iota(25), 0, places)
        return [cut(largest, 6, 4), cut(taken, 6, 12)]

    expected = np.sort(x[:3].reshape(6, 12))[:, :-5:-1], index[:3].reshape(6, 12) + 1
    check(run(level, program, x, index), expected)


@pytest.mark.parametrize(("level", "dtype"), cases([BF16, I8], [I64, BOOL]))
def test_paged_cache(level, dtype):
    """Rows are stored and fetched through a block table, for a count known only at launch."""
    cache, fresh = noise(dtype, 40 * 12, 21), noise(dtype, 130, 21, seed=1)
    table = np.random.default_rng(0).permutation(40).astype(np.int32)
    slots, tokens = indices(480, 130, dtype=np.int64), indices(480, 130)[::-1].copy()
    slots[[5, 100]], slots[7] = slots[0], -1
    count = Var("count", 0, 130)
    buffers = {
        "cache": argument("cache", (480, 21), dtype),
        "fresh": argument("fresh", (count, 21), dtype),
        "slots": argument("slots", (count,), I64),
        "tokens": argument("tokens", (count,), I32),
        "table": argument("table", (40,), I32),
        "out": argument("out", (count, 21), dtype),
    }
    with Builder() as builder:
        rows = ops.load(buffers["fresh"], shape=(130, 21))
        where, wanted = (ops.load(buffers[name], shape=(130,)) for name in ("slots", "tokens"))
        builder.add(ir.StoreRows(rows, where, buffers["cache"]))
        fetched = ops.paged_rows(ops.load(buffers["cache"]), wanted, ops.load(buffers["table"]), 12)
        builder.store(fetched, buffers["out"])
    graph = ir.Graph("paged", buffers, (count,), builder.body)
    for n in (117, 1):
        expected, out = cache.copy(), np.zeros((n, 21), dtype.numpy)
        for slot, row in zip(slots[:n], fresh, strict=False):
            if slot >= 0:
                expected[slot] = row
        execute(level, graph, [cache, fresh[:n], slots[:n], tokens[:n], table, out], {count: n})
        check([cache, out], [expected, expected[table[tokens[:n] // 12] * 12 + tokens[:n] % 12]])


@pytest.mark.parametrize("level", CHIPS)
def test_an_update_in_place_touches_only_its_rows(level):
    table, index, source = small(F32, 5000, 64), indices(20, 30) * 250, small(F32, 30, 64)
    buffers = [argument("table", table.shape, F32), argument("index", index.shape, I32)]
    buffers.append(argument("source", source.shape, F32))
    with Builder() as builder:
        old, places, terms = map(ops.load, buffers)
        builder.store(ops.index_update(old, 0, places, terms, ops.add), buffers[0])
        # Here the result goes over the operand, so it must wait in the workspace.
        builder.store(ops.flip(ops.load(buffers[2]), 0), buffers[2])
    graph = ir.Graph("update", {b.storage.name: b for b in buffers}, (), builder.body)
    expected = [table.copy(), source[::-1].copy()]
    np.add.at(expected[0], index, source)
    with pypto.profile() as profile:
        execute(level, graph, [table, index, source])
    check([table, source], expected)
    assert profile.launches[0].gm_bytes_written < 4 * source.nbytes


@pytest.mark.parametrize(("level", "dtype"), cases([F16], [F32, I8, I64]))
def test_arrangement(level, dtype):
    x, labels = small(dtype, 2, 9, 22) + dtype.numpy.type(1), indices(5, 3, 7)

    def program(x, labels):
        tail = cut(x, 2, 7, 18)
        return [
            *(ops.fillpad(tail, 9), ops.pad(tail, [(0, 0), (0, 0), (2, 3)], 9)),
            *(ops.triu(tail, 2), ops.tril(tail, -1), ops.flip(tail, 1), ops.flip(tail, 2)),
            *(ops.strided(tail, 2, 1, 3, 7), ops.interleave(tail, tail + 1)),
            *(*ops.deinterleave(tail), ops.one_hot(labels, 5), ops.reinterpret(x, U8)),
        ]

    t = x[:, :7, :18]
    expected = [np.pad(t, [(0, 0), (0, 2), (0, 4)], constant_values=9)]
    expected += [np.pad(t, [(0, 0), (0, 0), (2, 7)], constant_values=9)]
    expected += [np.triu(t, 2), np.tril(t, -1), t[:, ::-1], t[..., ::-1], t[..., 1::3]]
    expected += [np.stack([t, t + 1], -1).reshape(2, 7, 36), t[..., ::2], t[..., 1::2]]
    check(run(level, program, x, labels), [*expected, np.eye(5)[labels], x.view(np.uint8)])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x, i: ops.gather(x, 0, x), "not DT_FP32"),
        (lambda x, i: ops.gather(x, 0, i), "longer along axis 1"),
        (lambda x, i: ops.index_select(x, 0, i), "needs rank 1"),
        (lambda x, i: ops.scatter(x, 1, i, i), "cannot write DT_INT32 into DT_FP32"),
        (lambda x, i: ops.index_update(x, 0, ops.iota(2), x), r"needs shape \[2, 6\]"),
        (lambda x, i: ops.topk(x, 7), "cannot take 7 elements from an axis of 6"),
        (lambda x, i: ops.deinterleave(x, 4), "no multiple of 4"),
    ],
)
def test_mistakes(mistake, message):
    with Builder(), pytest.raises(FeError, match=message):
        mistake(ops.full((4, 6), 0, F32), ops.full((4, 8), 0, I32))
