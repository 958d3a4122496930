"""Random kernels with loops, branches and tails, against the same text run as plain Python."""

import contextlib
import random
import runpy
from types import SimpleNamespace

import numpy as np
import pytest

import pypto
from pypto.graph.evaluate import evaluate_graph
from support.kernels import evaluate

ROWS, COLUMNS = 4, 5
NAMES, HANDLES, COUNTERS = ["a", "b", "c"], ["g", "h"], ["m", "n"]


class Writer:
    """Writes a kernel. Every name is bound at the top, so any statement may follow any other."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines, self.indices = [], []

    def pick(self, *options):
        return self.random.choice(options)()

    def scalar(self):
        name = self.random.choice(COUNTERS + self.indices * 2)
        return self.pick(
            lambda: name,
            lambda: f"({name} + {self.random.randrange(3)}) % {self.random.randrange(2, 5)}",
            lambda: f"lengths[{name} % 4]",
            lambda: f"min({name}, x.shape[0] // 4)",
            lambda: str(self.random.randrange(4)),
        )

    def condition(self):
        def compare():
            return f"{self.scalar()} {self.random.choice(['<', '==', '>=', '!='])} {self.scalar()}"

        def edge():
            end = self.random.choice(["begin", "end"])
            return f"pypto.is_loop_{end}({self.random.choice(self.indices)})"

        simple = [compare, edge] if self.indices else [compare]
        joined = self.random.choice(["and", "or", "and not"])
        return self.pick(*simple * 2, lambda: f"{self.pick(*simple)} {joined} {self.pick(*simple)}")

    def tile(self):
        return f"pypto.view(x, [{ROWS}, {COLUMNS}], [({self.scalar()}) * 3, 0])"

    def tensor(self):
        def any_one():
            return self.random.choice(NAMES + HANDLES + ["items[0]", self.tile()])

        return self.pick(
            lambda: f"{any_one()} {self.random.choice('+-')} pypto.fillpad({any_one()})",
            lambda: f"{any_one()} * -1.0",
            lambda: f"{any_one()} - pypto.sum({any_one()}, 0, True)",
            lambda: f"({any_one()} if {self.condition()} else {any_one()}) + 1.0",
        )

    def block(self, depth, count):
        for _ in range(count):
            simple = [self.rebind, self.move, self.count, self.swap, self.write, self.patch]
            nested = [self.branch, self.loop, self.accumulate] if depth < 4 else []
            self.random.choice(simple + nested)(depth)

    def emit(self, depth, line):
        self.lines.append("    " * depth + line)

    def rebind(self, depth):
        self.emit(depth, f"{self.random.choice([*NAMES, 'items[0]'])} = {self.tensor()}")

    def move(self, depth):
        form = self.random.choice(["{}[:] = {}", "put({}, {})"])
        self.emit(depth, form.format(self.random.choice(HANDLES), self.tensor()))

    def count(self, depth):
        self.emit(depth, f"{self.random.choice(COUNTERS)} = ({self.scalar()} + 1) % 6")

    def swap(self, depth):
        left, right = self.random.sample(self.random.choice([NAMES, COUNTERS]), 2)
        self.emit(depth, f"{left}, {right} = {right}, {left}")

    def write(self, depth):
        self.emit(depth, f"out[({self.scalar()}) % 6 * 2 :, :] = {self.tensor()}")

    def patch(self, depth):
        row = f"pypto.sum({self.tensor()}, 0, True)"
        self.emit(depth, f"{self.random.choice(HANDLES)}[({self.scalar()}) % 4 :, :] = {row}")

    def branch(self, depth):
        self.emit(depth, f"if {self.condition()}:")
        self.block(depth + 1, self.random.randint(1, 2))
        if self.random.random() < 0.5:
            self.emit(depth, "else:")
            self.block(depth + 1, self.random.randint(1, 2))

    @contextlib.contextmanager
    def looping(self, depth):
        index = f"i{depth}"
        bounds = self.pick(self.scalar, lambda: f"1, {self.scalar()} + 2, 2", lambda: "2, 0, -1")
        self.emit(depth, f"for {index} in pypto.loop({bounds}):")
        self.indices.append(index)
        yield index
        self.indices.pop()

    def loop(self, depth):
        with self.looping(depth):
            self.block(depth + 1, self.random.randint(1, 3))

    def accumulate(self, depth):
        total = f"total{depth}"
        self.emit(depth, f"{total} = pypto.tensor([{ROWS}, {COLUMNS}], pypto.DT_FP32)")
        with self.looping(depth) as index:
            self.emit(depth + 1, f"if pypto.is_loop_begin({index}):")
            self.emit(depth + 2, f"{total}[:] = {self.tensor()}")
            self.emit(depth + 1, "else:")
            self.emit(depth + 2, f"{total}[:] = {total} + pypto.fillpad({self.tile()})")
            self.emit(depth + 1, f"if pypto.is_loop_end({index}):")
            self.emit(depth + 2, f"{self.random.choice(NAMES)} = {total} * 1.0")

    def program(self):
        self.emit(0, "def put(handle, value):\n    handle[:] = value")
        self.emit(0, "def kernel(x: ROWS, lengths: LIST, out: ROWS, last: ROWS):")
        self.emit(1, "m, n = 0, 1")
        for name in NAMES + HANDLES:
            self.emit(1, f"{name} = {self.tile()}")
        self.emit(1, "items = [a * 2.0]")
        self.block(1, 4)
        for at, name in enumerate([*NAMES, *HANDLES, "items[0]"]):
            if self.random.random() < 0.6:
                self.emit(1, f"last[{at * ROWS} + m % 2 :, :] = {name}")
        return "\n".join(self.lines) + "\n"


class RecordingWriter(Writer):
    """The recording form carries handles only, and repeats a body for each path through it."""

    rebind = count = swap = Writer.move

    def condition(self):
        return f"pypto.cond({self.scalar()} > {self.random.randrange(3)})"

    def accumulate(self, depth):
        self.emit(depth, f"part{depth} = {self.tensor()}")
        self.branch(depth)
        self.emit(depth, f"g[:] = g + pypto.fillpad(part{depth})")

    def block(self, depth, count):
        super().block(depth, min(count, 3 if depth == 1 else 2))


class Eager:
    """A tile of which the first `rows` are valid."""

    def __init__(self, data, rows=None):
        self.data, self.rows = data, len(data) if rows is None else rows
        self.shape = data.shape

    def _combine(self, other, function):
        return Eager(function(self.data, getattr(other, "data", other)), self.rows)

    def __add__(self, other):
        return self._combine(other, np.add)

    def __sub__(self, other):
        return self._combine(other, np.subtract)

    def __mul__(self, other):
        return self._combine(other, np.multiply)

    def __setitem__(self, key, value):
        if isinstance(key, slice):
            self.data, self.rows = value.data.copy(), value.rows
        else:
            self.data[key[0].start :][: value.rows] = value.data[: value.rows]


class Index(int):
    pass


def eager_loop(*bounds):
    steps = range(*bounds)
    for step in steps:
        index = Index(step)
        index.first, index.last = step == steps[0], step == steps[-1]
        yield index


def eager_view(source, shape, offsets):
    part = source.data[offsets[0] :][: shape[0]]
    return Eager(np.pad(part, [(0, shape[0] - len(part)), (0, 0)]), len(part))


EAGER = SimpleNamespace(
    loop=eager_loop,
    cond=bool,
    view=eager_view,
    is_loop_begin=lambda index: index.first,
    is_loop_end=lambda index: index.last,
    fillpad=lambda t: Eager(np.where(np.arange(ROWS)[:, None] < t.rows, t.data, 0)),
    sum=lambda t, axis, keep: Eager(t.data[: t.rows].sum(axis, keepdims=keep)),
    tensor=lambda shape, dtype: Eager(np.full(shape, np.nan)),
    DT_FP32=None,
)


def evaluate_recorded(kernel, *arrays):
    tensors = [pypto.from_torch(a, dynamic_axis=[0] * (a.ndim - 1)) for a in arrays]
    with pypto.function("random", *tensors) as body:
        for _ in body:
            kernel.__wrapped__(*tensors)
    evaluate_graph(body.program.graph, arrays, body.program.extents(arrays))


def check(seed, folder, call, writer=Writer):
    path = folder / f"random{seed}.py"
    path.write_text(text := writer(seed).program())
    types = {"ROWS": pypto.Tensor([pypto.DYNAMIC, COLUMNS]), "LIST": pypto.Tensor([4])}
    kernel = pypto.jit(runpy.run_path(str(path), types | {"pypto": pypto})["kernel"])
    plain = runpy.run_path(str(path), types | {"pypto": EAGER})["kernel"]
    generator = np.random.default_rng(seed)
    for rows in (0, 7, 14):
        x = generator.integers(-3, 4, (rows, COLUMNS)).astype(np.float32)
        lengths = generator.integers(0, 4, 4, dtype=np.int32)
        actual, expected = (np.full((2, 26, COLUMNS), 0.5, np.float32) for _ in range(2))
        plain(Eager(x), lengths.tolist(), *map(Eager, expected))
        call(kernel, x, lengths, *actual)
        np.testing.assert_allclose(actual, expected, rtol=1e-5, err_msg=text)


@pytest.mark.parametrize("seed", range(100))
def test_graph_agrees_with_python(seed, tmp_path):
    check(seed, tmp_path, evaluate)


@pytest.mark.parametrize("seed", range(20))
def test_recorded_graph_agrees_with_python(seed, tmp_path):
    check(seed, tmp_path, evaluate_recorded, RecordingWriter)


@pytest.mark.parametrize("seed", range(100, 106))
def test_model_agrees_with_python(seed, tmp_path, chip):
    check(seed, tmp_path, lambda kernel, *args: kernel(*args))
