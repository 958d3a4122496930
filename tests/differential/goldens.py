"""Makes a golden from a seed. Types and shapes are learnt by running each line on examples."""

import math
import random
import re
from dataclasses import dataclass, field

import ml_dtypes
import numpy as np
from differential.steps import ATTENTION, KINDS, SORTS, Step

from pypto.tracing.conversion import to_numpy, to_torch

HEADERS = {
    "numpy": """import math

import ml_dtypes
import numpy as np


def softmax(x, axis):
    weights = np.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)
""",
    "torch": "import math\n\nimport torch\nimport torch.nn.functional as F\n",
}
FLOATS = ["float32", "float32", "float32", "float16", "bfloat16"]
INTEGERS = {
    "numpy": [*["int32"] * 3, "int64", "int16", "int8", "uint8", "uint16", "uint32", "uint64"],
    "torch": [*["int32"] * 3, "int64", "int64", "int16", "int8", "uint8"],
}
EXTENTS = ["B", "N", "B", "N", "N", 1, 2, 3, 8, 17, 40, 64, 300]
EXAMPLES = [{"B": 11, "N": 13}, {"B": 22, "N": 13}, {"B": 11, "N": 26}]
MOST_EXAMPLE_ELEMENTS = 60_000


class Unfit(Exception):
    """The line does not suit the tensor."""


@dataclass(frozen=True)
class Input:
    shape: tuple
    dtype: str
    indexes: int | str | None = None
    """The extent of the axis that its elements are positions on."""


@dataclass(frozen=True)
class Line:
    text: str
    step: Step
    result: str | None
    """The variable that it makes or writes to."""
    operands: dict
    """The tensors' names, by blank."""
    axis: int = 0


@dataclass
class Golden:
    library: str
    inputs: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)
    results: list = field(default_factory=list)
    growth: set = field(default_factory=set)
    """For each tensor, its size in the first example, and the powers of B and N in that."""

    @property
    def axes(self):
        return [axis for axis in "BN" if any(axis in x.shape for x in self.inputs.values())]

    @property
    def source(self):
        body = [line.text for line in self.lines]
        body += [f"return {', '.join(self.results)},"] if self.results else []
        head = f"{HEADERS[self.library]}\n\ndef op_golden({', '.join(self.inputs)}):"
        return "\n    ".join([head, *body]) + "\n"

    @property
    def flags(self):
        shapes = {name: ",".join(map(str, x.shape)) for name, x in self.inputs.items()}
        return [f"{name}={x.dtype}[{shapes[name]}]" for name, x in self.inputs.items()]

    def __str__(self):
        return f"# {self.library}: {' '.join(self.flags)}\n{self.source.split(chr(10) * 3)[-1]}"

    def largest_tensor(self, sizes):
        b, n = (max(sizes.get(axis, 1), 1) / EXAMPLES[0][axis] for axis in "BN")
        return max(size * b**i * n**j for size, i, j in self.growth)

    def namespace(self):
        names = {}
        exec(HEADERS[self.library], names)
        return names

    def admit(self, array):
        return to_torch(array.copy()) if self.library == "torch" else array.copy()


def numpy_type(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def kind_of(dtype):
    return "f" if "float" in str(dtype) else np.dtype(dtype).kind


def sized(shape, sizes):
    return tuple(sizes.get(extent, extent) for extent in shape)


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.golden = Golden(("numpy", "torch")[seed % 2])
        self.examples = [self.golden.namespace() for _ in EXAMPLES]
        self.tensors, self.rounded, self.unused = [], set(), []
        self.reached = []
        """What each write by an index selects, which may be far more than its target holds."""

    def dtype(self, name):
        return str(self.examples[0][name].dtype).removeprefix("torch.")

    def shape(self, name):
        """An extent is a number, an axis's name, or None if it is worked out from the axes."""
        known = {tuple(sizes[axis] for sizes in EXAMPLES): axis for axis in "BN"}
        columns = zip(*(example[name].shape for example in self.examples), strict=True)
        return tuple(found[0] if len({*found}) == 1 else known.get(found) for found in columns)

    def any_dtype(self):
        integers = INTEGERS[self.golden.library]
        return self.random.choice(self.random.choice([FLOATS] * 6 + [integers] * 4 + [["bool"]]))

    def new_input(self, shape, dtype, indexes=None):
        if None in shape:
            raise Unfit
        name = f"x{len(self.golden.inputs)}"
        self.golden.inputs[name] = Input(tuple(shape), dtype, indexes)
        for example, sizes in zip(self.examples, EXAMPLES, strict=True):
            if math.prod(sized(shape, sizes)) > 4 * MOST_EXAMPLE_ELEMENTS:
                raise Unfit
            array = np.full(sized(shape, sizes), indexes is None, numpy_type(dtype))
            example[name] = self.golden.admit(array)
        return name

    def write(self):
        shape = [self.random.choice(EXTENTS) for _ in range(self.random.choice([1, 2, 2, 2, 3]))]
        while math.prod(sized(shape, EXAMPLES[0])) > MOST_EXAMPLE_ELEMENTS // 4:
            shape.pop(0)
        self.tensors.append(self.new_input(shape, self.any_dtype()))
        for _ in range(self.random.randint(2, 5)):
            kind = self.random.choice(KINDS)
            if kind is ATTENTION:
                all(self.try_line(step, follows=True) for step in kind)
            else:
                any(self.try_line(self.random.choice(kind)) for _ in range(8))
        while not self.unused and not any(line.result for line in self.golden.lines):
            self.try_line(self.random.choice(self.random.choice(KINDS)))
        self.golden.results = self.unused
        for name in {*self.tensors, *self.golden.inputs, *self.reached}:
            size, *doubled = (max(math.prod(x[name].shape), 1) for x in self.examples)
            self.golden.growth.add((size, *(round(math.log2(n / size)) for n in doubled)))
        return self.golden

    def try_line(self, step, follows=False):
        template, inputs = getattr(step, self.golden.library), dict(self.golden.inputs)
        options = [name for name in self.tensors if kind_of(self.dtype(name)) in step.takes]
        if self.golden.library == "numpy" and step in SORTS:
            # ml_dtypes gives NaN no place in the order, so that sorting gives no one answer.
            options = [name for name in options if self.dtype(name) != "bfloat16"]
        if not template or not options:
            return False
        follows = follows or self.random.random() < 0.7
        blanks = Blanks(self, options[-1] if follows else self.random.choice(options))
        try:
            self.add_line(step, template.format_map(blanks), blanks)
        except Unfit:
            self.golden.inputs = inputs
            return False
        return True

    def add_line(self, step, text, blanks):
        operands = {key: x for key, x in blanks.items() if re.fullmatch(r"[xt]\d+", str(x))}
        is_check, target = text.startswith(("assert", "if")), operands.get("target")
        result = None if is_check else target or f"t{len(self.golden.lines)}"
        line = Line(
            text if is_check or target else f"{result} = {text}",
            step,
            result,
            operands,
            blanks.get("axis", 0),
        )
        is_in_doubt = not self.rounded.isdisjoint(operands.values())
        if is_in_doubt and (step.jumps or is_check or target):
            raise Unfit
        self.run(line)
        if target and (index := operands.get("index") or operands.get("rows")):
            self.reached.append(f"reached{len(self.reached)}")
            for example in self.examples:
                key = (*[slice(None)] * line.axis, example[index])
                example[self.reached[-1]] = example[target][key]
        if result:
            is_float = kind_of(self.dtype(result)) == "f"
            if is_in_doubt and not is_float:
                raise Unfit
            if is_float and (is_in_doubt or step.error):
                self.rounded.update(self.tensors if target else [result])
            self.unused = [name for name in self.unused if name not in operands.values()]
            self.tensors += [result] * (not target)
            self.unused += [result] * (result not in self.golden.inputs)
        self.golden.lines.append(line)

    def run(self, line):
        """Float64 is left out, even for a comparison: the gates decide where float32 may do."""
        for example in self.examples:
            try:
                exec(line.text, example)
            except Exception as error:
                raise Unfit from error
            if not line.result:
                continue
            made = example[line.result]
            if not hasattr(made, "dtype") or made.ndim > 4 or "float64" in str(made.dtype):
                raise Unfit
            if math.prod(made.shape) > 4 * MOST_EXAMPLE_ELEMENTS:
                raise Unfit
            array = np.asarray(to_numpy(made))
            if "target" not in line.operands:
                # Ones, so that no later line is dropped for dividing by zero.
                ones = self.golden.admit(np.ones_like(array))
                if isinstance(made, np.ndarray):
                    ones.flags.writeable = made.flags.writeable
                example[line.result] = ones[()] if isinstance(made, np.generic) else ones


class Blanks(dict):
    """Fills each blank of a line when it is first asked for, by the method of its name."""

    def __init__(self, writer, operand):
        self.writer, self.choice = writer, writer.random.choice
        self.operand = operand
        self.shape, self.dtype = writer.shape(self.operand), writer.dtype(self.operand)
        self.is_torch = writer.golden.library == "torch"

    def __missing__(self, key):
        self[key] = getattr(self, f"_{key}")()
        return self[key]

    def _new(self, shape, dtype=None):
        return self.writer.new_input(shape, dtype or self.dtype)

    def _positions(self, shape, extent):
        if extent is None:
            raise Unfit
        return self.writer.new_input(shape, self.choice(["int64", "int64", "int32"]), extent)

    def _with_axis(self, extent):
        return (*self.shape[: self["axis"]], extent, *self.shape[self["axis"] + 1 :])

    def _broadcasting(self):
        shape = self.shape[self.choice([0, 0, 1]) :]
        return [self.choice([extent, extent, extent, 1]) or 1 for extent in shape]

    def _need_rank(self, *ranks):
        if len(self.shape) not in ranks:
            raise Unfit

    def _spelled(self, dtype):
        if self.is_torch:
            return f"torch.{dtype}"
        return "ml_dtypes.bfloat16" if dtype == "bfloat16" else f"np.{dtype}"

    def _x(self):
        return self.operand

    def _target(self):
        self._need_rank(1, 2, 3, 4)
        return self.operand

    def _y(self):
        writer = self.writer
        alike = [name for name in writer.tensors if writer.shape(name) == self.shape]
        if self.choice([True, False, False]):
            name = self.choice(alike)
            dtype = writer.dtype(name)
        else:
            dtype = self.choice([self.dtype] * 3 + [writer.any_dtype()])
            name = self._new(self._broadcasting(), dtype)
        examples = (np.ones(1, numpy_type(x)) for x in (dtype, self.dtype))
        if not self.is_torch and np.add(*examples).dtype == np.float64:
            raise Unfit
        return name

    def _fresh(self):
        return self._new(self.shape)

    def _same(self):
        return self._new(self._broadcasting())

    def _mask(self):
        return self._new(self._broadcasting(), "bool")

    def _whole_mask(self):
        return self._new(self.shape, "bool")

    def _c(self):
        floats = [0, 1, 2, 0.5, 0.1, 3.0, 1e4, 1e-6, "(-1.5)", "(-1)"]
        integers = [0, 1, 2, 3, 7, 8, 31, 40, 100, 300, "(-1)", "(-7)"]
        return self.choice({"f": floats, "b": [False, True]}.get(kind_of(self.dtype), integers))

    _c2 = _c

    def _term(self):
        """`np.add.at` would add a plain integer to uint64 in float64."""
        return "np.uint64(3)" if self.dtype == "uint64" else self["c"]

    def _whole(self):
        return self.choice([1, 3, 100])

    def _power(self):
        return self.choice([0, 2, 3, 8, 0.5, 1.5, -0.5, -1, -2, -5])

    def _float(self):
        return self._spelled(self.choice(FLOATS))

    def _integer(self):
        return self._spelled(self.choice(INTEGERS[self.writer.golden.library]))

    def _axis(self):
        self._need_rank(1, 2, 3, 4)
        return self.choice([*range(len(self.shape)), len(self.shape) - 1])

    def _lead(self):
        return ":, " * self["axis"]

    def _keep(self):
        return self.choice([False, True])

    def _side(self):
        return self.choice(["'left'", "'right'"])

    def _few(self):
        return self.choice([1, 1, 2, 3])

    def _place(self):
        return self.choice([0, 0, -1, 1])

    def _slice(self):
        return self.choice(["1:", ":-1", "::2", "1::3", "::-1", ":2", "-3:", "2:7"])

    def _table(self):
        return self._new([5])

    def _width(self):
        return self.choice(EXTENTS[:-1])

    def _matrix(self):
        self._need_rank(1, 2, 3, 4)
        return self._new([self.shape[-1], self["width"]])

    def _bias(self):
        return self._new([self["width"]])

    def _keys(self):
        self._need_rank(2, 3, 4)
        return self._new([*self.shape[:-2], self["width"], self.shape[-1]])

    _values = _keys

    def _visible(self):
        return self._new([self.shape[-2], self["width"]], "bool")

    def _index(self):
        return self._positions([self["width"]], self.shape[self["axis"]])

    def _slices(self):
        return self._new(self._with_axis(self["width"]))

    _spread = _slices

    def _along(self):
        return self._positions(self._with_axis(self["width"]), self.shape[self["axis"]])

    def _rows(self):
        self._need_rank(1, 2, 3, 4)
        return self._positions([self["width"]], self.shape[0])

    def _columns(self):
        self._need_rank(2, 3, 4)
        return self._positions([self["width"]], self.shape[1])

    def _classes(self):
        self._need_rank(2)
        return self._positions(self.shape[:1], self.shape[1])


def random_golden(seed):
    with np.errstate(all="ignore"):
        return Writer(seed).write()
