from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pypto
from pypto.graph import ir
from support.kernels import evaluate, random

Rows = pypto.Tensor([pypto.DYNAMIC, 8], pypto.DT_FP32)
Ints = pypto.Tensor([pypto.DYNAMIC], pypto.DT_INT32)


def ints(*values):
    return np.array(values, np.int32)


def statements(block, kind):
    return [statement for statement in ir.walk(block) if isinstance(statement, kind)]


@pytest.mark.parametrize("bounds", [(5,), (0,), (2, 9), (1, 10, 4), (9, 2, -3), (7, 3), (3, 7, -1)])
def test_a_loop_counts_like_range(bounds):
    @pypto.jit
    def count(limits: Ints, seen: Ints, dynamic):
        at = 0
        for i in pypto.loop(*([limits[k] for k in range(len(bounds))] if dynamic else bounds)):
            seen[at] = i * 100 + pypto.is_loop_begin(i) * 10 + pypto.is_loop_end(i)
            at = at + 1

    steps = range(*bounds)
    expected = [i * 100 + (i == steps[0]) * 10 + (i == steps[-1]) for i in steps]
    for dynamic in (False, True):
        seen = np.full(8, -1, np.int32)
        evaluate(count, ints(*bounds), seen, dynamic)
        assert seen.tolist() == expected + [-1] * (8 - len(expected))


@pytest.mark.parametrize(
    ("stop", "factors", "expected"),
    [
        (11, [4, 2], [(0, 4), (4, 4), (8, 2), (10, 1)]),
        (14, {3, 5}, [(0, 5), (5, 5), (10, 3), (13, 1)]),
        (0, [4], []),
    ],
)
def test_loop_unroll_takes_the_longest_strides(stop, factors, expected):
    @pypto.jit
    def strides(x: Ints, seen: Ints):
        at = 0
        for start, count in pypto.loop_unroll(x.shape[0], unroll_list=factors):
            assert type(count) is int
            seen[at], seen[at + 1] = start, count
            at += 2

    seen = np.zeros(2 * len(expected), np.int32)
    evaluate(strides, np.zeros(stop, np.int32), seen)
    assert seen.reshape(-1, 2).tolist() == [list(pair) for pair in expected]


def accumulate(total, part, index):
    if pypto.is_loop_begin(index):
        total[:] = part
    else:
        total[:] = total + part


def test_trip_counts_and_offsets_come_from_data(run):
    @pypto.jit
    def segment_sums(x: Rows, starts: Ints, out: Rows):
        for segment in pypto.loop(out.shape[0]):
            start, stop = starts[segment], starts[segment + 1]
            total = pypto.zeros(1, 8)
            for at in pypto.loop(start, stop, 4):
                rows = pypto.view(x, [4, 8], [at, 0], valid_shape=[min(stop - at, 4), 8])
                total = total + rows.sum(0, keepdim=True)
            out[segment:, :] = total

    x, starts, out = random(23, 8), ints(0, 5, 5, 6, 23), np.ones((4, 8), np.float32)
    run(segment_sums, x, starts, out)
    assert_allclose(out, [x[a:b].sum(0) for a, b in pairwise(starts)], atol=1e-5)


@pytest.mark.parametrize("declared_outside", [False, True])
def test_an_accumulator_is_private_to_a_trip_of_the_outer_loop(declared_outside):
    @pypto.jit
    def row_sums(x: pypto.Tensor([pypto.DYNAMIC, pypto.DYNAMIC]), out: pypto.Tensor()):
        total = pypto.tensor([4, 1])
        for i in pypto.loop(0, x.shape[0], 4):
            if not declared_outside:
                total = pypto.tensor([4, 1])
            for k in pypto.loop(0, x.shape[1], 8):
                accumulate(total, x[i : i + 4, k : k + 8].sum(1, True), k)
            out[i:, :] = total

    x, out = random(10, 21), np.zeros((10, 1), np.float32)
    graph = evaluate(row_sums, x, out)
    assert_allclose(out, x.sum(1, keepdims=True), atol=1e-5)
    (outer,) = graph.body
    assert len(statements(outer.body, ir.Declare)) == 1
    assert not statements(graph.body, ir.SetCell)


def test_an_accumulator_that_does_span_trips_of_the_outer_loop_keeps_its_valid_shape():
    @pypto.jit
    def kernel(x: Rows, out: Rows):
        total = pypto.tensor([4, 8])
        for i in pypto.loop(x.shape[0], -1, -2):
            for k in pypto.loop(2):
                if pypto.is_loop_begin(i) & pypto.is_loop_begin(k):
                    total[:] = x[i - 1 : i + 3]
                else:
                    total[:] = total + 1.0
            out[:] = total

    x, out = random(4, 8), np.zeros((4, 8), np.float32)
    evaluate(kernel, x, out)
    assert_allclose(out, [x[3] + 5, *np.zeros((3, 8))], atol=1e-6)


def test_a_temporary_that_reuses_a_name_is_not_carried():
    @pypto.jit
    def twice(x: Rows, out: Rows):
        tile, at = x[:2] * 3.0, 0
        out[0:, :] = tile
        for i in pypto.loop(1, x.shape[0] // 2):
            at = i * 2
            tile = x[at : at + 2]
            if i % 2 == 0:
                tile = tile * 3.0
            out[at:, :] = tile

    x, out = random(8, 8), np.zeros((8, 8), np.float32)
    graph = evaluate(twice, x, out)
    assert_array_equal(out, x * np.float32([3, 3, 1, 1] * 2)[:, None])
    assert not any(isinstance(statement, ir.Declare | ir.SetCell) for statement in graph.body)


def test_a_name_bound_on_one_trip_is_seen_on_later_ones(run):
    @pypto.jit
    def differences(x: Rows, out: Rows):
        for i in pypto.loop(x.shape[0]):
            if i % 3 == 0:
                previous = x[i : i + 1] * 2.0
            out[i:, :] = x[i : i + 1] - previous
            previous = x[i : i + 1]
            last = i
        out[0:, :] = previous * pypto.full([1, 8], last, pypto.DT_FP32)

    x, out = random(5, 8), np.zeros((5, 8), np.float32)
    run(differences, x, out)
    assert_allclose(out, [4 * x[4], x[1] - x[0], x[2] - x[1], -x[3], x[4] - x[3]])


def test_the_valid_shape_travels_with_a_carried_value(run):
    @pypto.jit
    def last_block(x: Rows, out: Rows):
        block = pypto.zeros(4, 8)
        for i in pypto.loop(0, x.shape[0], 4):
            block[:] = x[i : i + 4] + block
        out[:] = block

    x, out = random(6, 8), np.full((4, 8), 9, np.float32)
    run(last_block, x, out)
    assert_array_equal(out, [*(x[4:] + x[:2]), [9] * 8, [9] * 8])


def test_a_read_sees_what_earlier_trips_assembled(run):
    @pypto.jit
    def prefix(x: Rows, out: Rows):
        kept = pypto.zeros(4, 8)
        for i in pypto.loop(4):
            out[i:, :] = kept.sum(0, True)
            kept[i:, :] = x[i : i + 1]

    x, out = random(4, 8), np.ones((4, 8), np.float32)
    run(prefix, x, out)
    assert_allclose(out, x.cumsum(0) - x, atol=1e-6)


def test_state_is_carried_in_tuples_dicts_and_objects():
    @dataclass
    class Running:
        total: object

        def __call__(self, row, index):
            if index != 1:
                self.total = self.total + row

    @pypto.jit
    def kernel(x: Rows, out: Rows):
        pair, table, running = (x[:1], 0), {"peak": x[:1]}, Running(pypto.zeros(1, 8))

        def bump():
            nonlocal count
            count += 2

        count = 0
        for i in pypto.loop(x.shape[0]):
            row = x[i : i + 1]
            pair = (pair[0].maximum(row), pair[1] + i)
            table["peak"] = pypto.minimum(table["peak"], row)
            partial(running, row)(i)
            bump()
        numbers = pypto.full([1, 8], pair[1] * 100 + count, pypto.DT_FP32)
        out[:] = pypto.concat([pair[0], table["peak"], running.total, numbers])

    x, out = random(5, 8), np.zeros((4, 8), np.float32)
    evaluate(kernel, x, out)
    assert_allclose(out, [x.max(0), x.min(0), x.sum(0) - x[1], [1010] * 8], atol=1e-6)


visits = 0


class Base:
    def step(self, i):
        return i


class Stepper(Base):
    __bonus = 100

    def step(self, i):
        global visits
        if i % 2 == 0:
            self.last = super().step(i) + self.__bonus
            visits += 1
        else:
            self.last = -1
        return self.last


def test_methods_globals_and_new_attributes_are_followed():
    @pypto.jit
    def kernel(out: Ints):
        global visits
        visits, stepper = 0, Stepper()
        for i in pypto.loop(4):
            out[i] = stepper.step(i)
        out[4] = visits

    evaluate(kernel, out := np.zeros(5, np.int32))
    assert out.tolist() == [100, -1, 102, -1, 2]


def test_a_name_that_cannot_be_carried_for_lack_of_source_is_warned_of():
    text = "def kernel(x: Rows):\n t = x[:1]\n for i in pypto.loop(3): t = t + t\n x[0:] = t"
    exec(text, names := {"pypto": pypto, "Rows": Rows})
    with pytest.warns(pypto.error.PyptoWarning, match="t is assigned in this loop but not carried"):
        pypto.jit(names["kernel"]).get_graph(random(1, 8))


def test_pythons_own_conditions_work_on_run_time_scalars(run):
    def rule(i, values, size):
        inside = (at := i) < size and values[at] > 0
        return (
            (not inside) + 2 * (1 < i <= 3) + 4 * (i % 3 or 7) + (100 if inside else max(i, 2, 3))
        )

    @pypto.jit
    def kernel(values: Ints, out: Ints):
        for i in pypto.loop(out.shape[0]):
            out[i] = rule(i, values, values.shape[0])

    values, out = ints(1, -1, 5), np.zeros(6, np.int32)
    run(kernel, values, out)
    assert out.tolist() == [rule(i, values.tolist(), 3) for i in range(6)]


def test_what_is_known_runs_as_python():
    def first_above(limit, values):
        for value in values:
            if value <= limit:
                continue
            return value

    @pypto.jit
    def kernel(out: Ints, table):
        scaled = {key: 2 * value for key, value in table.items() if key != "skip"}
        count = 0
        while True:
            count += 1
            if count == 3:
                break
        try:
            out[0] = table["missing"]
        except KeyError:
            out[0] = first_above(4, sorted(scaled.values())) + min(v for v in (count, 9))

    out = ints(0)
    graph = evaluate(kernel, out, {"a": 1, "b": 4, "skip": 3})
    assert out[0] == 11 and not statements(graph.body, ir.Branch | ir.Loop)


def test_scalars_divide_as_in_c(run):
    @pypto.jit
    def kernel(x: Ints, out: Ints):
        a, b = x[0], x[1]
        for at, value in enumerate([a // b, a / 2, a % b, 20 // a, abs(a), (a < 0) & ~(b < 0)]):
            out[at] = value

    out = np.zeros(6, np.int32)
    run(kernel, ints(-7, 3), out)
    assert out.tolist() == [-2, -3, -1, -2, 7, 1]


def test_a_constant_becomes_an_int_only_where_upstream_knows_it_for_one():
    @pypto.jit
    def kernel(out: Ints):
        for i in pypto.loop(4):
            length, capped = (i + 1) * 8 - i * 8, (100 - i).min(3)
            assert type(length) is int
            for once in pypto.loop(1):
                start = once * 5 + 1
                out[i] = start.max(capped.min(i))

    evaluate(kernel, out := np.zeros(4, np.int32))
    assert out.tolist() == [1, 1, 2, 3]


def test_a_stride_that_would_overrun_is_fine_if_it_never_runs():
    @pypto.jit
    def kernel(x: Rows, out: pypto.Tensor([3, 8])):
        for at, count in pypto.loop_unroll(x.shape[0], unroll_list=[16]):
            out[at:] = pypto.view(x, [count, 8], [at, 0], valid_shape=[count, 8])

    evaluate(kernel, x := random(3, 8), out := np.zeros_like(x))
    assert_array_equal(out, x)


def test_tile_shapes_are_restored_after_loops_and_arms_but_not_helpers():
    seen = []

    @pypto.jit
    def kernel(x: Rows):
        pypto.set_vec_tile_shapes(2, 8)
        for i in pypto.loop(x.shape[0]):
            if i > 1:
                pypto.set_vec_tile_shapes(3, 8)
            seen.append(pypto.get_vec_tile_shapes())
            pypto.set_vec_tile_shapes(4, 8)
        seen.append(pypto.get_vec_tile_shapes())
        (lambda: pypto.set_vec_tile_shapes(5, 8))()
        x[0:, :] = x[:1] + 1.0

    graph = evaluate(kernel, random(2, 8))
    assert seen == [[2, 8], [2, 8]] and pypto.get_vec_tile_shapes() == []
    assert statements(graph.body, ir.Store)[0].value.hints.vector_tile == (5, 8)


def test_values_know_their_names_and_the_calls_that_made_them():
    def helper(tile):
        doubled = tile * 2.0
        return doubled

    @pypto.jit
    def kernel(x: Rows):
        x[0:, :] = helper(x[:1])

    (store,) = statements(evaluate(kernel, random(1, 8)).body, ir.Store)
    lines = [location.text for location in store.value.location.chain()]
    assert lines == ["doubled = tile * 2.0", "x[0:, :] = helper(x[:1])"]
    assert store.value.name == "doubled"


def test_a_handle_may_hold_another_shape_in_each_stride(run):
    @pypto.jit
    def double(x: Rows, out: Rows):
        block = pypto.tensor([4, 8], pypto.DT_FP32)
        for row, count in pypto.loop_unroll(x.shape[0], unroll_list=[4, 2]):
            block[:] = x[row : row + count] * 2.0
            out[row:] = block

    x, out = random(11, 8), np.zeros((11, 8), np.float32)
    run(double, x, out)
    assert_array_equal(out, x * 2)
