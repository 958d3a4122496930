"""Routines on odd strides, with tails known only at launch, against the evaluator."""

import numpy as np
import pytest
from ops.harness import CHIPS, assert_same, execute

from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BF16, F32, I8, I32, I64
from pypto.graph.evaluate import evaluate_graph
from pypto.graph.scalars import Var

EXTENTS = [1, 2, 7, 8, 9, 31, 33, 64, 100, 257, 1025, 2049, 4097, 9000, 17000]
MOST_ELEMENTS = 60_000


class Program:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.buffers, self.arrays = {}, []
        self.missing = Var("missing", 0)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self):
        while True:
            shape = [self.pick(EXTENTS) for _ in range(self.pick([1, 2, 2, 3]))]
            if np.prod(shape) <= MOST_ELEMENTS:
                return shape

    def memory(self, shape, dtype, limit):
        buffer = argument(f"t{len(self.arrays)}", shape, dtype)
        self.buffers[buffer.storage.name] = buffer
        self.arrays.append(self.rng.integers(0, limit, shape).astype(dtype.numpy))
        return buffer

    def operand(self, shape, valid, dtype, limit=3):
        """Loaded, computed, transposed, repeated, or cut out of something larger."""
        kind, axis = self.rng.integers(5), int(self.rng.integers(len(shape)))
        if kind == 0:
            narrow = ops.load(self.memory(ops.replace_axis(shape, axis, 1), dtype, limit))
            return ops.expand(narrow, shape, valid)
        if kind == 1:
            flipped = ops.load(self.memory(shape[::-1], dtype, limit), valid=valid[::-1])
            return ops.permute(flipped, range(len(shape))[::-1])
        larger = self.memory([n + 3 * (kind == 2) for n in shape], dtype, limit)
        value = ops.load(larger, [int(kind == 2)] * len(shape), shape, valid)
        return ops.maximum(value, 0) if kind == 3 else value

    def tail(self, extent):
        return self.pick([extent, extent, scalars.maximum(extent - self.missing, 0)])

    def routine(self):
        shape, dtype = self.shape(), self.pick([F32, F32, I32, BF16, I8, I64])
        valid, axis = [self.tail(n) for n in shape], int(self.rng.integers(len(shape)))
        kind = self.pick(["gather", "select", "take", "scatter", "update", "sort", "scan"])
        if kind in ("gather", "select", "take"):
            valid[axis] = shape[axis]
        x = self.operand(shape, valid, dtype, 100 if kind == "sort" else 3)
        if kind == "sort":
            return ops.argsort(
                x, axis, self.pick([True, False]), self.pick([None, (shape[axis] + 2) // 3])
            )
        if kind == "scan":
            return ops.cumsum(x, axis)
        count = self.pick([n for n in EXTENTS if n * np.prod(shape) <= MOST_ELEMENTS * shape[axis]])
        used, combine = self.tail(count), self.pick([None, ops.add])
        other = ops.replace_axis(shape, axis, count), ops.replace_axis(valid, axis, used)
        if kind == "take":
            return ops.take(x, axis, self.operand([2, count], [2, used], I32, shape[axis]))
        by_slices = kind in ("select", "update")
        index = self.operand(*(([count], [used]) if by_slices else other), I32, shape[axis])
        if kind in ("gather", "select"):
            return (ops.index_select if by_slices else ops.gather)(x, axis, index)
        update = ops.index_update if by_slices else ops.scatter
        return update(x, axis, index, self.operand(*other, dtype), combine)


@pytest.mark.parametrize("seed", range(6))
def test_routines(seed):
    program = Program(seed)
    # The trips of a loop go to different cores, where each routine then runs alone.
    trips = 3 if seed % 3 == 2 else 1
    with Builder() as builder, builder.loop(trips) as trip:
        for _ in range(5):
            result = ops.unsqueeze(program.routine(), 0)
            out = program.memory((trips, *result.shape[1:]), result.dtype, 1)
            builder.store(result, out, ops.replace_axis([0] * result.rank, 0, trip))
    graph = ir.Graph("routines", program.buffers, (program.missing,), builder.body)
    for missing in (0, 1, 8, 3000):
        actual, expected = ([x.copy() for x in program.arrays] for _ in range(2))
        evaluate_graph(graph, expected, {program.missing: missing})
        execute(CHIPS[seed % 2], graph, actual, {program.missing: missing})
        for name, *pair in zip(program.buffers, actual, expected, strict=True):
            assert_same(*pair, context=[name, missing])
