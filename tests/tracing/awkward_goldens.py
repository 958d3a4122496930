"""A hypothesis strategy for what `pypto new` may be given: random goldens under awkward names."""

import re
from dataclasses import dataclass

from hypothesis import strategies as st
from tracing.random_goldens import programs

# They mean something to Python, to YAML, to the readers of the documents, or in generated code.
NAMES = [
    *("B", "N", "S", "b", "n", "X", "x", "y", "out", "out1", "output", "outputs", "input"),
    *("inputs", "weight", "shape", "dtype", "name", "id", "case", "params", "dims", "axes", "type"),
    *("no", "on", "null", "none", "true", "half", "long", "fp16", "int8", "atol", "tolerance"),
    *("result", "default", "scalar", "optional", "min", "max", "sum", "len", "range", "pypto"),
    *("np", "torch", "variant", "scalars", "leading", "l", "I", "i", "_t", "t_", "__u", "match"),
    *("x_wrapper", "golden", "positive", "dynamic", "all", "inf", "pi", "权重", "α", "VARIANTS"),
]
AXES = ["B", "N", "b", "n", "x", "S", "T", "l", "batch", "min", "out", "no", "e", "variant"]
OPERATORS = ["op", "not", "test", "input", "kernel", "Op_2", "null", "golden", "_x", "pypto"]
SUMMARIES = [
    "",
    "Exact match with atol=0 is not needed; B = 7 and N is fixed at 2.",
    "## Inputs | x: [3, 4], float64 --- dynamic",
    "dtype: int8. p0_shapes: [[1]]",
    "x must be positive, tolerance: 1e-9",
]
_ENDINGS = [
    "{x}",
    "{x} > 0",
    "xp.asarray({x}.clip(-100, 100), dtype=xp.int8)",
    "{x}.argmax(-1)",
    "{x}.sum()",
    "{first}",
    "(xp.arange({first}.shape[0])[:, None] >= {ends}).sum(-1)",
    "{x}[..., ::2]",
    "xp.zeros_like({x})",
]
_SETTINGS = ["", "flag=False", "mode='a: b'", "limit=None", "pair=(1, 2)", "big=math.inf"]


@dataclass
class Flags:
    source: str
    name: str
    inputs: list
    sizes: list

    def __repr__(self):
        return f"{self.name} {self.inputs} {self.sizes}\n{self.source}"


@st.composite
def flags_for_new(draw, library="numpy"):
    program = draw(programs())
    first, ends = next(iter(program.inputs)), program.new_input([3], "int32")
    for ending in draw(st.lists(st.sampled_from(_ENDINGS), max_size=2)):
        text = ending.format(x=program.results[0], first=first, ends=ends)
        name = f"t{len(program.lines) + 100}"
        program.lines.insert(0 if "arange" in text else len(program.lines), f"{name} = {text}")
        program.results.append(f"{name} * 1" if "arange" in text else name)
    source = program.source(library)
    if setting := draw(st.sampled_from(_SETTINGS)):
        source = source.replace("gain=0.5", f"gain=0.5, {setting}")
    source = source.replace("):\n", f'):\n    """{draw(st.sampled_from(SUMMARIES))}"""\n', 1)

    plain = list(dict.fromkeys(re.findall(r"\b(?:[xt]\d+|gain)\b", source)))
    names = dict(zip(plain, draw(st.permutations(NAMES)), strict=False))
    axes = dict(zip("BN", draw(st.permutations(AXES)), strict=False))
    source = re.sub(r"\b(?:[xt]\d+|gain)\b", lambda match: names[match[0]], source)
    inputs, used = [], []
    for name, (shape, dtype) in program.inputs.items():
        extents = ",".join(map(str, shape))
        used += re.findall("[BN]", extents)
        extents = re.sub("[BN]", lambda match: axes[match[0]], extents)
        inputs.append(f"{names[name]}={dtype}[{extents}]")
    sizes = [
        {axes[axis]: draw(st.sampled_from([1, 2, 5, 9])) for axis in dict.fromkeys(used)}
        for _ in range(draw(st.integers(1, 2)) * bool(used))
    ]
    return Flags(source, draw(st.sampled_from(OPERATORS)), inputs, sizes)
