"""What the legalised graph looks like. Its meaning is tested op by op in the neighbouring files."""

import functools

import numpy as np
import pytest
from ops.harness import LEGALISED, LEVELS, assert_same, execute, run, trace

from pypto.chips import find_chip
from pypto.error import PassError
from pypto.graph import ir, ops
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BF16, BOOL, F16, F32, I8, I32, I64, U8
from pypto.graph.scalars import Var
from pypto.source import Location
from pypto.tiling.legalise import legalise


def values_of(graph):
    return [
        value for value in ir.walk(legalise(graph, find_chip()).body) if isinstance(value, ir.Value)
    ]


def work_of(function, *dtypes):
    graph, _ = trace(lambda *xs: [function(*xs)], [np.zeros((4, 4), d.numpy) for d in dtypes])
    return [value for value in values_of(graph) if value.op not in (ops.load, ops.full)]


@pytest.mark.parametrize(
    ("function", "dtypes", "names"),
    [
        (lambda x, y: ops.where(ops.ne(x, y), x, 0), [F32, F32], "choose"),
        (lambda x: ops.pow(x, 2), [F32], "mul"),
        (lambda x: ops.floor_div(x, 128), [I32], "shift_right"),
        (lambda x: ops.cast(ops.cast(x, F32), BF16), [BF16], ""),
        (lambda x: ops.cast(ops.cast(x, BF16), F32), [F32], "cast cast"),
        (lambda x: ops.cast(ops.cast(x, I64) + 5, I32), [I32], "add"),
        (lambda x: ops.transpose(x, 0, 1), [BOOL], "permute"),
        (lambda x: ops.index_select(x, 0, ops.iota(2)), [I64], "iota index_select"),
        (lambda x, y: (ops.exp(y), x)[1], [I64, F32], ""),
        (lambda x: ops.cast(ops.matmul(x, x, F32), F16), [F16], "matmul"),
        (lambda x: ops.cast(ops.clip(x, -128, 127), I8), [F16], "maximum minimum cast"),
    ],
)
def test_no_needless_work(function, dtypes, names):
    assert [value.op.name for value in work_of(function, *dtypes)] == names.split()


@pytest.mark.parametrize(
    ("left", "right", "multiplied"), [(BF16, BF16, BF16), (I8, F16, F16), (F16, BF16, F32)]
)
def test_matmul_takes_operands_from_before_they_were_widened(left, right, multiplied):
    def product(a, b):
        return ops.matmul(ops.cast(a, F32), ops.transpose(ops.cast(b, F32), 0, 1), F32)

    assert [x.dtype for x in work_of(product, left, right)[-1].inputs] == [multiplied] * 2
    a, b = (np.arange(16).reshape(4, 4).astype(dtype.numpy) for dtype in (left, right))
    (result,) = run(LEGALISED, lambda a, b: [product(a, b)], a, b)
    assert_same(result, a.astype(np.float64) @ b.astype(np.float64).T)


def test_each_bfloat16_op_rounds():
    x = np.array([256], BF16.numpy)
    assert run(LEGALISED, lambda x: [x + 1 + 1], x)[0].item() == 256


def test_zeros_of_either_sign_stay_apart():
    x = np.ones(1, np.float32)
    assert np.signbit(run(LEGALISED, lambda x: [x * 0.0, x * -0.0], x)).tolist() == [[0], [1]]


def test_places_hints_names_and_valid_shapes_survive():
    x, out = argument("x", (5,), BF16), argument("out", (8,), BF16)
    with Builder() as builder:
        loaded = ops.load(x, shape=(8,))
        builder.location, builder.hints = Location("kernel.py", 7), ir.Hints(vector_tile=(8,))
        result = ops.where(ops.ge(ops.iota(8), 5), 0, ops.tanh(loaded))
        result.name = "padded"
        builder.store(result, out)
    _, *values = values_of(ir.Graph("kernel", {"x": x, "out": out}, (), builder.body))
    assert {(value.location.line, value.hints.vector_tile) for value in values} == {(7, (8,))}
    assert (values[-1].name, values[-1].valid) == ("padded", (8,))


def test_an_atomic_store_is_not_split_into_words():
    total = argument("total", (4,), I64)
    with Builder() as builder:
        builder.add(ir.Store(ops.full((4,), 1, I64), total, (0,), combine=ops.add))
    with pytest.raises(PassError, match="not DT_INT64"):
        legalise(ir.Graph("kernel", {"total": total}, (), builder.body), find_chip())


@pytest.mark.parametrize("level", LEVELS)
def test_loops_branches_and_run_time_fills(level):
    extent = Var("extent", 0)
    buffers = {
        "total": argument("total", (3,), I64),
        "flags": argument("flags", (4,), BOOL),
        "steps": argument("steps", (4,), I8),
    }
    with Builder() as builder:
        step = ops.full((3,), -extent, I64) * ops.cast(ops.iota(3), I64)
        with builder.loop(4) as i:
            with builder.inside(
                builder.branch(builder.read_element(buffers["flags"], [i])).if_true
            ):
                builder.store(ops.load(buffers["total"]) + step, buffers["total"])
            builder.store(ops.full((1,), i - 2, BOOL), buffers["flags"], [i])
            builder.store(ops.full((1,), i * 100, I8), buffers["steps"], [i])
    arrays = [np.full(3, 7, np.int64), np.array([1, 0, 1, 1], bool), np.zeros(4, np.int8)]
    graph = ir.Graph("kernel", buffers, (extent,), builder.body)
    execute(level, graph, arrays, {extent: 2**40 + 3})
    assert arrays[0].tolist() == [7 - 3 * k * (2**40 + 3) for k in range(3)]
    assert arrays[1].tolist() == [True, True, False, True]
    assert arrays[2].tolist() == [0, 100, -56, 44]


@pytest.mark.parametrize("limits", [(-128, 127), (-127.5, 127.9), (-129, 127), (0, 255), (3, 300)])
@pytest.mark.parametrize("route", [[I8], [U8], [I32, F16, I8], [I32, F16, U8], [BF16, I32, I8]])
def test_casts_after_clipping_wrap_wherever_they_still_can(limits, route):
    def quantised(x):
        return [functools.reduce(ops.cast, route, ops.clip(x, *limits))]

    x = np.array([[-1e9, -128.9, -0.5, 0.7, 126.6, 127.9, 255.5, np.inf, np.nan]], np.float32)
    clipped = np.nan_to_num(np.clip(x, *limits)).astype(
        route[0].numpy if route[0] is BF16 else "f4"
    )
    (found,) = run(LEGALISED, quantised, x)
    assert_same(found, clipped.astype(np.int32).astype(route[-1].numpy))
