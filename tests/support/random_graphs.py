"""Random computations over awkward shapes, made straight from the op table."""

import random

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.builder import Builder, argument
from pypto.graph.dtypes import BOOL, F16, F32, I8, I32, I64
from pypto.graph.ir import CubeTiles
from pypto.graph.scalars import Var
from pypto.tiling.schedule import Schedule, Tiling
from pypto.tracing.computation import Computation, Parameter

MOST_ELEMENTS = 3000
LARGEST_EXTENT = 5
"""Of a dynamic axis. With blocks of 1 to 4, that gives several trips and a tail."""


class RandomGraph:
    """Its numbers are small integers, so the order of a sum changes nothing."""

    lowest_extents = 0, 0, 1

    def __init__(self, seed, steps=8):
        self.random = random.Random(seed)
        self.axes = {name: Var(name, self.random.choice(self.lowest_extents)) for name in "BNM"}
        self.parameters, self.pool = [], []
        moves = self.choose_moves()
        with Builder() as builder:
            for name, axis in self.axes.items():
                self.parameter([axis], F32, f"has_{name}")
            self.pool = [self.parameter(self.shape())]
            while len(self.pool) <= steps:
                recent = self.pool[-1] if self.random.random() < 0.7 else self.pick(self.pool)
                value = self.pick(moves)(recent)
                if value is not None and value.rank <= 6 and self.size(value) <= MOST_ELEMENTS:
                    self.pool.append(value)
        outputs = [self.pool[-1], *self.random.sample(self.pool, self.pick([0, 0, 1, 2]))]
        self.computation = Computation(
            "numpy",
            self.axes,
            self.parameters,
            builder.body,
            outputs,
            tuple(range(len(outputs))),
            {},
        )

    def choose_moves(self):
        return [getattr(self, name) for name in dir(self) if name.startswith("add_")]

    def pick(self, options):
        return self.random.choice(options)

    def size(self, value):
        largest = dict.fromkeys(self.axes.values(), LARGEST_EXTENT)
        return scalars.evaluate(scalars.product(value.shape), largest)

    def extent(self):
        b, n, m = self.axes.values()
        if self.random.random() < 0.15:
            return self.pick([b * n, 2 * n, n + 1, n + m, b * 3, 0])
        return self.pick([b, n, n, m, 1, 2, 3, 4, 6])

    def shape(self):
        shape = [self.extent() for _ in range(self.pick([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 6]))]
        largest = dict.fromkeys(self.axes.values(), LARGEST_EXTENT)
        fits = scalars.evaluate(scalars.product(shape), largest) <= MOST_ELEMENTS
        return shape if fits else self.shape()

    def parameter(self, shape, dtype=F32, name=None):
        value = ops.load(argument(name or f"x{len(self.parameters)}", shape, dtype))
        value.name = value.attrs["buffer"].storage.name
        self.parameters.append(Parameter(value.name, value))
        return value

    def arguments(self, seed):
        rng = np.random.default_rng(seed)
        sizes = {x: int(rng.integers(x.lower, LARGEST_EXTENT + 1)) for x in self.axes.values()}
        return {
            x.name: np.asarray(
                rng.integers(-3, 4, [scalars.evaluate(n, sizes) for n in x.value.shape])
            ).astype(x.value.dtype.numpy)
            for x in self.parameters
        }

    def partner(self, x):
        """Something that broadcasts against `x`."""

        def fits(y):
            pairs = zip(x.shape[::-1], y.shape[::-1], strict=False)
            return all(a == b or 1 in (a, b) for a, b in pairs)

        if (known := [y for y in self.pool if fits(y)]) and self.random.random() < 0.6:
            return ops.cast(self.pick(known), x.dtype)
        shape = [self.pick([n, n, 1]) if n != 1 else self.extent() for n in x.shape]
        return self.parameter(shape[self.random.randint(0, x.rank) :], x.dtype)

    def number(self, x):
        return ops.cast(x, F32) if x.dtype is BOOL else x

    def tamed(self, x):
        return ops.clip(x, -9, 9)

    def axis(self, x):
        return self.random.randrange(x.rank)

    def filled_axis(self, x):
        return self.pick([a for a, n in enumerate(x.shape) if scalars.at_least(n, 1)] or [None])

    def index(self, shape, extent):
        raw = ops.abs(self.parameter(shape, self.pick([I32, I64])))
        return ops.minimum(raw, ops.full((), extent - 1, raw.dtype))

    def add_binary(self, x):
        x = self.number(x)
        operands = [x, self.pick([self.partner(x), self.partner(x), 2])]
        self.random.shuffle(operands)
        return self.tamed(self.pick([ops.add, ops.sub, ops.mul, ops.maximum])(*operands))

    def add_unary(self, x):
        return self.pick([ops.neg, ops.abs, ops.relu])(self.number(x))

    def add_comparison(self, x):
        operands = [x, self.pick([self.partner(x), 1])]
        self.random.shuffle(operands)
        return self.pick([ops.lt, ops.ge, ops.eq, ops.logical_or])(*operands)

    def add_where(self, x):
        mask = ops.cast(self.partner(x), BOOL)
        return ops.where(mask, x, 1) if self.pick([True, False]) else ops.where(mask, 0, x)

    def add_cast(self, x):
        return ops.cast(x, self.pick([F32, F32, F16, I32, I8, I64, BOOL]))

    def add_reduction(self, x):
        if x.rank:
            axis = self.axis(x)
            total = self.tamed(self.pick([ops.sum, ops.amax, ops.amin])(self.number(x), axis))
            return self.pick([total, ops.squeeze(total, axis)])

    def add_centring(self, x):
        if x.rank:
            x = self.number(x)
            return self.tamed(x - self.pick([ops.sum, ops.amax])(x, self.axis(x)))

    def add_matmul(self, x):
        if x.rank >= 2:
            x = ops.cast(x, self.pick([F32, F16, I8]))
            batch = [self.pick([n, n, 1]) for n in x.shape[self.random.randint(0, x.rank - 2) : -2]]
            right = self.parameter([*batch, x.shape[-1], self.extent()], x.dtype)
            right = self.pick([right, ops.transpose(x, -1, -2)])
            return self.tamed(ops.matmul(x, right, I32 if x.dtype is I8 else x.dtype))

    def add_permutation(self, x):
        return ops.permute(x, self.random.sample(range(x.rank), x.rank))

    def add_merge(self, x):
        if x.rank >= 2:
            start = self.random.randrange(x.rank - 1)
            end = self.random.randint(start + 2, x.rank)
            merged = scalars.product(x.shape[start:end])
            return ops.reshape(x, [*x.shape[:start], merged, *x.shape[end:]])

    def add_split(self, x):
        for axis in self.random.sample(range(x.rank), x.rank):
            for factor in self.random.sample([2, 3, *self.axes.values()], 5):
                rest = scalars.divide(x.shape[axis], factor)
                if rest != 1 and rest * factor == x.shape[axis]:
                    parts = self.random.sample([rest, factor], 2)
                    return ops.reshape(x, ops.replace_axis(x.shape, axis, *parts))

    def add_expansion(self, x):
        axis = self.random.randint(0, x.rank)
        x = ops.unsqueeze(x, axis)
        return ops.expand(x, ops.replace_axis(x.shape, axis, self.extent()))

    def add_slice(self, x):
        if x.rank:
            axis = self.axis(x)
            extent = x.shape[axis]
            cut = self.pick([scalars.minimum(extent, self.pick([1, 2])), scalars.divide(extent, 2)])
            start, length = self.pick([(0, cut), (cut, extent - cut), (extent - cut, cut)])
            return ops.narrow(x, axis, start, length)

    def add_concatenation(self, x):
        if x.rank:
            axis = self.axis(x)
            shape = ops.replace_axis(x.shape, axis, self.extent())
            pieces = [x, x, self.parameter(shape, x.dtype), ops.full(shape, 1, x.dtype)]
            return ops.concat([x, *self.random.sample(pieces, self.pick([1, 2]))][::-1], axis)

    def add_positions(self, x):
        if x.rank:
            x = self.number(x)
            places = ops.positions(x, self.axis(x)) * 2 - ops.positions(x, self.axis(x))
            return self.tamed(x + ops.cast(places, x.dtype))

    def add_extent(self, x):
        x = self.number(x)
        return self.tamed(x + ops.full((), self.extent(), x.dtype))

    def add_scan(self, x):
        if x.rank:
            return self.tamed(ops.cumsum(ops.cast(x, self.pick([F32, I32])), self.axis(x)))

    def add_lookup(self, x):
        if (axis := self.filled_axis(x)) is not None:
            if self.pick([True, False]):
                return ops.index_select(x, axis, self.index([self.extent()], x.shape[axis]))
            shape = [scalars.minimum(n, 2) if self.random.random() < 0.1 else n for n in x.shape]
            shape[axis] = self.extent()
            return ops.gather(x, axis, self.index(shape, x.shape[axis]))

    def add_update(self, x):
        if (axis := self.filled_axis(x)) is not None:
            x, count = ops.cast(x, F32), self.extent()
            source = self.parameter(ops.replace_axis(x.shape, axis, count))
            op = self.pick([ops.scatter, ops.index_update])
            index = self.index(source.shape if op is ops.scatter else [count], x.shape[axis])
            return self.tamed(op(x, axis, index, source, self.pick([None, ops.add])))

    def add_ordering(self, x):
        if (axis := self.filled_axis(x)) is not None:
            x = self.number(x)
            count = self.pick([1, x.shape[axis], scalars.minimum(x.shape[axis], 2)])
            values, order = ops.topk(x, count, axis, self.pick([True, False]))
            return self.tamed(self.pick([values, order, ops.argmax(x, axis)]))


class SoftmaxGraph(RandomGraph):
    """Exponentials less their maximum, and whatever linear things may follow them."""

    lowest_extents = (1,)

    def choose_moves(self):
        linear = [self.softmax, self.softmax, self.weigh, self.mask, self.total, self.contract]
        return [*linear, *linear, self.add_permutation, self.add_merge, self.add_expansion]

    def softmax(self, x):
        if (axis := self.filled_axis(x)) is not None:
            axis = self.pick([axis, x.rank - 1]) if scalars.at_least(x.shape[-1], 1) else axis
            weights = ops.exp(x - ops.amax(x, axis))
            return self.pick([weights, weights / ops.sum(weights, axis)])

    def weigh(self, x):
        return x * self.partner(x)

    def mask(self, x):
        return ops.where(ops.gt(self.parameter(x.shape[self.pick([0, x.rank // 2]) :]), 0), x, 0)

    def total(self, x):
        return ops.sum(x, self.pick([-1, self.axis(x)])) if x.rank else None

    def contract(self, x):
        if x.rank >= 2:
            return ops.matmul(x, self.parameter([x.shape[-1], self.extent()]), F32)


def random_tiling(graph, choose):
    """Anything may be pinned, since what does not fit is chosen anew."""
    axes = [*graph.axes, "2", "3", "4", "6"]
    blocks = {name: choose.choice([1, 2, 2, 3, 4]) for name in axes if choose.random() < 0.6}
    vector = (choose.choice([1, 2, 8]), choose.choice([8, 32, 64, 4096]))
    cube = CubeTiles(*[(n, n * choose.choice([1, 2])) for n in choose.choices([32, 64], k=3)])
    return Tiling(blocks, *(x if choose.random() < 0.3 else None for x in (vector, cube)))


def random_schedule(graph, seed):
    choose = random.Random(seed)
    return Schedule(
        (random_tiling(graph, choose), random_tiling(graph, choose)),
        {name: choose.choice([3, 3, 100, 5000]) for name in graph.axes},
        tuple({name: choose.choice([1, 70, 300]) for name in graph.axes} for _ in range(seed % 3)),
        {name: (0, choose.choice([5, 9000])) for name in graph.axes if choose.random() < 0.3},
        exact=choose.random() < 0.3,
    )


def random_modules(graph, seed):
    values = [value for value in graph.computation.values if value.inputs]
    middle = random.Random(seed).randint(0, len(values))
    return tuple(values[:middle]), tuple(values[middle:])
