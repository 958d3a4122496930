"""A hypothesis strategy for goldens, written in the part of NumPy that torch spells alike."""

from dataclasses import dataclass, field

from hypothesis import strategies as st

AWKWARD_SIZES = [1, 2, 7, 8, 9, 31, 33, 63, 64, 65, 129, 257]
_EXTENTS = ["B", "N", "B", "N", 1, 2, 3, 8, 17, 40]
_UNARY = [
    "xp.tanh({})",
    "xp.exp(-abs({}))",
    "xp.sqrt({0} * {0} + 1)",
    "xp.log1p(abs({}))",
    "{}.clip(-1, gain)",
    "1 - {} * gain",
    "{0} / math.sqrt({0}.shape[-1])",
    "xp.sin({})",
]
_BINARY = ["{} + {}", "{} - {}", "{} * xp.tanh({})", "{} / (1 + abs({}))", "xp.maximum({}, {})"]


@dataclass
class Program:
    """Every step is smooth and keeps magnitudes modest, so one tolerance suits all programs."""

    inputs: dict = field(default_factory=dict)
    shapes: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)
    results: list = field(default_factory=list)

    def source(self, library):
        body = [*self.lines, f"return {', '.join(self.results)},"]
        return (
            f"import math\nimport {library} as xp\n\n\n"
            f"def op_golden({', '.join(self.inputs)}, gain=0.5):\n    " + "\n    ".join(body) + "\n"
        )

    def __repr__(self):
        return f"{self.inputs}\n{self.source('numpy')}"

    def assign(self, expression, shape):
        name = f"t{len(self.shapes)}"
        self.lines.append(f"{name} = {expression}")
        self.shapes[name] = tuple(shape)
        return name

    def new_input(self, shape, dtype="float32"):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = tuple(shape), dtype
        if dtype in ("float32", "bool", "int32"):
            return name
        return f"xp.asarray({name}, dtype=xp.float32)"


def _replaced(shape, axis, *extents):
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def _is_small(shape):
    return 0 < len(shape) <= 4 and sum(isinstance(extent, str) for extent in shape) <= 2


def _broadcasting(draw, shape):
    shape = shape[draw(st.integers(0, len(shape) - 1)) :]
    return [extent if draw(st.integers(0, 2)) else 1 for extent in shape]


def _partner(draw, program, shape):
    alike = [name for name, other in program.shapes.items() if other == shape]
    if draw(st.booleans()):
        return draw(st.sampled_from(alike))
    dtype = draw(st.sampled_from(["float32", "float16"]))
    return program.new_input(_broadcasting(draw, shape), dtype)


def _unary(draw, program, x, shape, axis):
    return draw(st.sampled_from(_UNARY)).format(x), shape


def _binary(draw, program, x, shape, axis):
    return draw(st.sampled_from(_BINARY)).format(x, _partner(draw, program, shape)), shape


def _where(draw, program, x, shape, axis):
    dtype, test = draw(st.sampled_from([("bool", ""), ("float32", " > 0"), ("int32", " != 1")]))
    mask = program.new_input(_broadcasting(draw, shape), dtype)
    return f"xp.where({mask}{test}, {x}, {_partner(draw, program, shape)})", shape


def _reduce(draw, program, x, shape, axis):
    name = draw(st.sampled_from(["sum", "mean", "amax", "amin"]))
    keep = draw(st.booleans()) or len(shape) == 1
    return f"xp.{name}({x}, axis={axis}, keepdims={keep})", _replaced(shape, axis, *[1] * keep)


def _centre(draw, program, x, shape, axis):
    name = draw(st.sampled_from(["mean", "amax"]))
    return f"{x} - xp.{name}({x}, axis={axis}, keepdims=True)", shape


def _softmax(draw, program, x, shape, axis):
    e = program.assign(f"xp.exp({x} - xp.amax({x}, axis={axis}, keepdims=True))", shape)
    return f"{e} / {e}.sum(axis={axis}, keepdims=True)", shape


def _matmul(draw, program, x, shape, axis):
    columns = draw(st.sampled_from(_EXTENTS))
    batch = shape[:-2] if draw(st.booleans()) else ()
    result = (*shape[:-1], columns)
    if not _is_small(result) or not _is_small((*batch, shape[-1], columns)):
        return None
    if draw(st.booleans()):
        other = program.new_input((*batch, shape[-1], columns))
    else:
        other = program.new_input((*batch, columns, shape[-1]), "float16") + ".swapaxes(-1, -2)"
    return f"{x} @ {other} / math.sqrt({x}.shape[-1])", result


def _transpose(draw, program, x, shape, axis):
    swapped = list(shape)
    swapped[axis], swapped[-1] = shape[-1], shape[axis]
    return f"{x}.swapaxes({axis}, -1)", swapped


def _reshape(draw, program, x, shape, axis):
    extent, lead, rest = shape[axis], f"*{x}.shape[:{axis}]", f"*{x}.shape[{axis + 1}:]"
    if isinstance(extent, int) and extent % 2 == 0:
        return f"{x}.reshape({lead}, 2, -1, {rest})", _replaced(shape, axis, 2, extent // 2)
    if axis + 1 < len(shape):
        pair = extent, shape[axis + 1]
        merged = pair[0] * pair[1] if str not in map(type, pair) else "({})*({})".format(*pair)
        if isinstance(merged, int) or not any(str(other).count("*") for other in shape):
            result = (*shape[:axis], merged, *shape[axis + 2 :])
            return f"{x}.reshape({lead}, -1, *{x}.shape[{axis + 2}:])", result
    return f"{x}[..., None]", (*shape, 1)


def _slice(draw, program, x, shape, axis):
    lead, extent = ":, " * axis, shape[axis]
    if isinstance(extent, str) or extent == 1:
        at = draw(st.sampled_from([0, -1]))
        return f"{x}[{lead}{at}]", _replaced(shape, axis)
    start, step = draw(st.integers(0, extent - 1)), draw(st.integers(1, 3))
    return f"{x}[{lead}{start}::{step}]", _replaced(shape, axis, len(range(start, extent, step)))


def _concatenate(draw, program, x, shape, axis):
    extra = draw(st.sampled_from([1, 3, 8]))
    other = program.new_input(_replaced(shape, axis, extra))
    total = shape[axis] + extra if isinstance(shape[axis], int) else f"{shape[axis]}+{extra}"
    return f"xp.concatenate([{other}, {x}], {axis})", _replaced(shape, axis, total)


_STEPS = [
    *(_unary, _binary, _binary, _where, _reduce, _reduce, _centre, _softmax, _matmul),
    *(_transpose, _reshape, _slice, _concatenate),
]


@st.composite
def programs(draw):
    program = Program()
    shape = draw(st.lists(st.sampled_from(_EXTENTS), min_size=1, max_size=3).filter(_is_small))
    current = program.assign(
        program.new_input(shape, draw(st.sampled_from(["float32", "float16"]))), shape
    )
    for _ in range(draw(st.integers(3, 8))):
        shape = program.shapes[current]
        axis = draw(st.integers(0, len(shape) - 1))
        inputs = dict(program.inputs)
        made = draw(st.sampled_from(_STEPS))(draw, program, current, shape, axis)
        if made and _is_small(made[1]):
            current = program.assign(*made)
        else:
            program.inputs = inputs
    program.results = list(dict.fromkeys([current, draw(st.sampled_from(list(program.shapes)))]))
    return program
