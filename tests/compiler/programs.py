"""Builds graphs by hand or at random, and runs them on the model beside the graph evaluator."""

import random
from contextlib import contextmanager

import numpy as np

from pypto.chips import find_chip
from pypto.compiler import compile_graph
from pypto.graph import ir, ops, scalars
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BF16, F16, F32, I8, I32
from pypto.graph.evaluate import evaluate_graph
from pypto.runtime.executable import Executable


class Program(Builder):
    """Its data are small whole numbers, so results are exact in any order of summation."""

    def __init__(self):
        super().__init__()
        self.parameters, self.extents = {}, {}

    def tensor(self, shape, dtype=F32):
        name = f"t{len(self.parameters)}"
        self.parameters[name] = argument(name, shape, dtype)
        return self.parameters[name]

    def extent(self, size):
        variable = scalars.Var(f"n{len(self.extents)}", 0)
        self.extents[variable] = size
        return variable

    def output(self, value):
        self.store(value, self.tensor(value.shape, value.dtype))

    def compile(self, platform=None):
        self.graph = ir.Graph("sample", self.parameters, tuple(self.extents), self.body)
        return compile_graph(self.graph, find_chip(platform))

    def arrays(self):
        rng = np.random.default_rng(0)
        return [
            rng.integers(-3, 4, [scalars.evaluate(n, self.extents) for n in buffer.shape]).astype(
                buffer.dtype.numpy
            )
            for buffer in self.parameters.values()
        ]

    def check(self, platform=None):
        compiled = self.compile(platform)
        found, expected = self.arrays(), self.arrays()
        evaluate_graph(self.graph, expected, self.extents)
        Executable(compiled).run(found, list(self.extents.values()))
        for name, got, wanted in zip(self.parameters, found, expected, strict=True):
            np.testing.assert_array_equal(got.astype("f8"), wanted.astype("f8"), err_msg=name)
        return compiled


class RandomProgram(Program):
    """Never lets anything outside a valid shape reach a result."""

    DTYPES = (F32, F32, F32, F16, BF16, I32, I8)
    EXTENTS = (1, 1, 2, 3, 7, 8, 16, 17, 33, 64, 65, 130, 300, 2100, 20000)

    def __init__(self, seed, steps=10):
        super().__init__()
        self.random = random.Random(seed)
        self.loops = []
        with self:
            if seed % 2:
                self.block_of(steps, [])
                return
            # Nests like this one are spread over the cores, and pipelined.
            self.EXTENTS = (1, 2, 6, 8, 16, 24, 32, 64, 96, 130)
            with self.counted_loop(dynamic=True):
                start = self.fresh(self.shape(2), self.pick(*self.DTYPES))
                self.block_of(
                    steps // 4, [self.carry(self.pick(start, self.reduce(start, [])), [])]
                )

    def pick(self, *options):
        return self.random.choice(options)

    def shape(self, rank, most=60000):
        shape = []
        for _ in range(rank):
            shape.append(self.pick(*(n for n in self.EXTENTS if n * np.prod(shape) <= most)))
        self.random.shuffle(shape)
        return tuple(shape)

    def fresh(self, shape, dtype, valid=None):
        """A view of a new argument, transposed or not, which may move with the loops."""
        order = list(range(len(shape)))
        if self.random.random() < 0.25:
            self.random.shuffle(order)
        box = [shape[axis] for axis in order]
        offsets = [self.pick(0, 0, 1, *(index for index, _ in self.loops)) for _ in box]
        sizes = [
            n + self.pick(0, 0, 3) + (6 if at != 0 else 0)
            for n, at in zip(box, offsets, strict=True)
        ]
        if valid is None and self.random.random() < 0.5:
            axis = self.random.randrange(len(box))
            sizes[axis] = self.extent(self.pick(0, 1, box[axis] // 2, box[axis] - 1, box[axis] + 4))
        cut = valid and [valid[axis] for axis in order]
        loaded = ops.load(self.tensor(sizes, dtype), offsets, box, cut)
        return ops.permute(loaded, np.argsort(order).tolist())

    def block_of(self, steps, values):
        values = list(values)
        for _ in range(steps):
            self.hints = self.random_hints()
            if not values or self.random.random() < 0.1:
                values.append(
                    self.fresh(self.shape(self.pick(1, 2, 2, 2, 3, 4)), self.pick(*self.DTYPES))
                )
            x = self.pick(values[-1], values[-1], *values)
            step = self.pick(
                *[self.binary] * 3,
                *[self.reduce] * 3,
                *[self.multiply] * 2,
                self.select,
                self.convert,
                self.rearrange,
                self.rearrange,
                self.join,
                self.overwrite,
                self.repeat,
                self.fork,
            )
            values.append(step(x, values) or x)
            if self.random.random() < 0.25:
                self.emit(values[-1])
        self.emit(values[-1])
        return values[-1]

    def random_hints(self):
        vector = tuple(self.pick(1, 4, 16, 32, 64, 4096) for _ in range(3)) + (64,) * 3
        l0 = [self.pick(16, 32, 64, 128, 256) for _ in range(3)]
        cube = ir.CubeTiles(*((n, n * self.pick(1, 1, 2)) for n in l0))
        return self.pick(self.hints, self.hints, ir.Hints(), ir.Hints(vector, cube))

    def emit(self, value):
        """Each trip of the enclosing loops gets rows of its own."""
        row, rows = 0, 1
        for index, trips in self.loops:
            row, rows = row * trips + index, rows * trips
        buffer = self.tensor((rows * value.shape[0], *value.shape[1:]), value.dtype)
        self.store(value, buffer, (row * value.shape[0], *[0] * (value.rank - 1)))

    def partner(self, x, values):
        def covers(y):
            axes = zip(x.shape, x.valid, y.shape, y.valid, strict=True)
            return all(
                (n == m and scalars.at_least(w, v)) or (m == 1 and w == 1) for n, v, m, w in axes
            )

        known = [y for y in values if (y.dtype, y.rank) == (x.dtype, x.rank) and covers(y)]
        kept = [self.random.random() < 0.6 for _ in x.shape]
        shape, valid = (
            [n if keep else 1 for n, keep in zip(s, kept, strict=True)] for s in (x.shape, x.valid)
        )
        return self.pick(*known, *known, 2, None) or self.fresh(shape, x.dtype, valid)

    def binary(self, x, values):
        op = self.pick(ops.add, ops.sub, ops.mul, ops.maximum, ops.minimum)
        return ops.clip(op(x, self.partner(x, values)), -5, 5)

    def select(self, x, values):
        axis = self.random.randrange(x.rank)
        position = ops.reshape(
            ops.iota(x.shape[axis]), [n if a == axis else 1 for a, n in enumerate(x.shape)]
        )
        by_position = ops.expand(ops.lt(position, 5), x.shape, x.valid)
        by_value = self.pick(ops.lt, ops.ge, ops.ne)(x, self.partner(x, values))
        return ops.where(self.pick(by_position, by_value), x, self.partner(x, values))

    def convert(self, x, _):
        return ops.cast(x, self.pick(*self.DTYPES))

    def reduce(self, x, values):
        x = ops.cast(x, F32) if x.dtype is I8 else x
        reduced = self.pick(ops.sum, ops.amax, ops.amin)(x, self.random.randrange(x.rank))
        reduced = ops.clip(reduced, -5, 5)
        values.append(x)
        return self.pick(reduced, None) or ops.clip(x - reduced, -5, 5)

    def multiply(self, x, _):
        if x.rank < 2:
            return None
        dtype = self.pick(F32, F16, BF16, I8)
        x, is_left = ops.cast(x, dtype), self.pick(True, False)
        free = self.pick(*(n for n in self.EXTENTS if n * np.prod(x.shape) <= 3e6 and n <= 300))
        shape, valid = ((s[-1], free) if is_left else (free, s[-2]) for s in (x.shape, x.valid))
        if self.pick(True, False):
            shape, valid = x.shape[:-2] + shape, x.valid[:-2] + valid
        other = self.fresh(shape, dtype, valid)
        if not is_left and other.rank < x.rank:
            other = ops.expand(other, x.shape[:-2] + shape, x.valid[:-2] + valid)
        result = I32 if dtype is I8 else self.pick(F32, dtype)
        product = ops.matmul(*((x, other) if is_left else (other, x)), result)
        if np.prod(product.shape) > 2e5:
            return None
        self.emit(product) if self.pick(True, False) else None
        return ops.clip(product, -5, 5)

    def rearrange(self, x, _):
        axis = self.random.randrange(x.rank)
        start = self.random.randrange(x.shape[axis])
        offsets = [start if a == axis else 0 for a in range(x.rank)]
        options = [
            lambda: ops.permute(x, self.random.sample(range(x.rank), x.rank)),
            lambda: ops.view(x, offsets, [n - at for n, at in zip(x.shape, offsets, strict=True)]),
        ]
        if x.rank < 4 and np.prod(x.shape) < 20000:
            options.append(lambda: ops.expand(x, (3, *x.shape), (3, *x.valid)))
        if x.valid == x.shape and x.rank > 1:
            options.append(lambda: ops.reshape(x, (x.shape[0] * x.shape[1], *x.shape[2:])))
            options.append(lambda: ops.reshape(x, x.shape[::-1]))
        return self.pick(*options)()

    def join(self, x, _):
        axis = self.random.randrange(x.rank)
        shape, valid = ((*s[:axis], 5, *s[axis + 1 :]) for s in (x.shape, x.valid))
        return ops.concat([self.fresh(shape, x.dtype, valid), x], axis)

    def overwrite(self, x, _):
        """Updates an argument in place, perhaps shifted; goes on with its old or new contents."""
        buffer = self.tensor([n + 1 for n in x.shape], x.dtype)
        here, there = ([self.pick(0, 0, 1) for _ in x.shape] for _ in range(2))
        old = ops.load(buffer, here, x.shape, x.valid)
        self.store(ops.clip(old + x, -5, 5), buffer, self.pick(here, there))
        return self.pick(old, ops.load(buffer, here, x.shape, x.valid))

    @contextmanager
    def counted_loop(self, dynamic=False):
        count = self.pick(0, 1, 2, 3, 4, 5, 6, 6)
        trips = self.pick(count, None) if not dynamic else None
        trips = self.extent(count) if trips is None else trips
        with self.loop(trips) as index:
            self.loops.append((index, trips))
            yield index
            self.loops.pop()

    def repeat(self, x, values):
        if len(self.loops) > 1:
            return None
        if self.pick(True, False):
            with self.counted_loop():
                self.block_of(3, self.pick([], values))
            return None
        return self.carry(x, values)

    def carry(self, x, values):
        total = self.local("total", x.shape, x.dtype)
        self.store(x, total)
        with self.counted_loop():
            carried = ops.load(total, valid=x.valid)
            if self.pick(True, False):
                self.block_of(2, [carried])
            term = self.binary(self.fresh(x.shape, x.dtype, x.valid), values)
            for _ in range(self.pick(0, 1, 2) if x.rank == 2 and x.shape[1] <= 300 else 0):
                weights = self.fresh((x.shape[1],) * 2, F16, (x.valid[1],) * 2)
                term = ops.clip(ops.matmul(ops.cast(term, F16), weights, F32), -5, 5)
            self.store(ops.clip(carried + ops.cast(term, x.dtype), -5, 5), total)
        return ops.load(total, valid=x.valid)

    def fork(self, x, values):
        flags = self.tensor([7], I32)
        if self.pick(True, False):
            self.store(-ops.load(flags), flags)
        flag = self.read_element(flags, [self.pick(0, *(index for index, _ in self.loops))])
        result = self.local("result", x.shape, x.dtype)
        branch = self.branch(scalars.greater(flag, 0))
        for arm in (branch.if_true, branch.if_false):
            with self.inside(arm):
                self.store(self.binary(x, values), result)
        return ops.load(result, valid=x.valid)
