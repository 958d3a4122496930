"""What `pypto new` is told about a golden, and how its flags spell that."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.text import fold_punctuation
from orchestrator.tasks.folder import BenchTask, TaskCase
from pypto.graph import dtypes
from pypto.graph.dtypes import DataType

_SHORT_DTYPES = {"f32": "float32", "f16": "float16", "i8": "int8", "i32": "int32", "i64": "int64"}
Bound = float | str
"""A number, or arithmetic on the dynamic axes."""


@dataclass(frozen=True)
class Input:
    shape: tuple[str, ...]
    """Arithmetic on numbers and the names of dynamic axes."""
    dtypes: tuple[DataType, ...]
    """Alternatives. Inputs that have several change together."""


@dataclass(frozen=True)
class Request:
    golden: Path
    name: str | None = None
    inputs: dict[str, Input] = field(default_factory=dict)
    sizes: list[dict[str, int]] = field(default_factory=list)
    """For each case that must pass, the size of every dynamic axis."""
    scalars: dict[str, Any] = field(default_factory=dict)
    ranges: dict[str, tuple[Bound, Bound]] = field(default_factory=dict)
    summary: str = ""
    task: BenchTask | None = None
    case: TaskCase | None = None
    """Of `task`, if the request is for one."""
    narrowed: dict[int, str] = field(default_factory=dict)
    """By position, the dtypes to which the saved golden casts a task's results."""
    limits: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The least and the greatest size of a dynamic axis."""
    results: tuple[str, ...] = ()
    """Names for the outputs of a design that is to have one module."""
    is_backward: bool = False

    @property
    def axes(self) -> list[str]:
        extents = (extent for tensor in self.inputs.values() for extent in tensor.shape)
        return list(dict.fromkeys(name for e in extents for name in expressions.names_in(e)))


def bad_argument(message: str) -> DesignError:
    return DesignError(Problem.BAD_ARGUMENT, message)


def chip_dtype(name: str, subject: str) -> DataType:
    known = dtypes.BY_NAME
    spelled = _SHORT_DTYPES.get(name) or next(iter(dtypes_in(name)), name)
    if spelled not in known:
        raise bad_argument(f"{subject}: the chip has no `{name}`; use one of {', '.join(known)}")
    return known[spelled]


def from_flags(
    golden: Path,
    name: str | None,
    inputs: Sequence[str],
    sizes: Sequence[str],
    scalars: Sequence[str],
    ranges: Sequence[str],
) -> Request:
    request = Request(
        golden,
        name,
        {key: _input(key, text) for key, text in _pairs("--input", inputs).items()},
        [_sizes(text) for text in sizes],
        {key: _scalar(key, text) for key, text in _pairs("--param", scalars).items()},
        {key: _range(key, text) for key, text in _pairs("--range", ranges).items()},
    )
    for key in request.scalars.keys() & request.inputs.keys():
        raise bad_argument(f"`{key}` is given by both --input and --param; keep one")
    if name and (len(name) > 100 or re.search(r"_module\d+$", name)):
        raise bad_argument("--name takes at most 100 characters, and `_module1` is for a phase")
    axes = request.axes
    for case in request.sizes or [{}]:
        if sorted(case) != sorted(axes):
            example = ",".join(f"{axis}=64" for axis in axes)
            raise bad_argument(
                f"each --size must give a size for exactly the dynamic axes, as in --size {example}"
                if axes
                else "--size has no dynamic axis to size; name one, as in --input 'x=float16[B,8]'"
            )
    return request


def _pairs(flag: str, texts: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in texts:
        if not (match := re.fullmatch(r"\s*(\w+)\s*[=:]\s*(\S.*?)\s*", fold_punctuation(text))):
            raise bad_argument(f"{flag} takes NAME=VALUE, not `{text}`")
        if match[1] in pairs:
            raise bad_argument(f"{flag} gives {match[1]} twice")
        pairs[match[1]] = match[2]
    return pairs


def _input(name: str, text: str) -> Input:
    """`float16[B,256]`, or with the shape first, as in `4x256:float16`."""
    shape = re.search(r"[\[(].*[\])]|(?<!\w)\d[\dx,]*(?<!,)", text)
    names = (
        re.findall(r"[\w.]+", text[: shape.start()] + " " + text[shape.end() :]) if shape else []
    )
    if not shape or not names:
        raise bad_argument(f"--input {name} needs a dtype and a shape, as in '{name}=float16[B,8]'")
    try:
        extents = notation.parse_shape(shape[0]) or ()
        for extent in extents:
            sizes = dict.fromkeys(expressions.names_in(extent), 64)
            if extent == "..." or expressions.to_scalar(extent, sizes) < 0:  # type: ignore[operator]
                raise ValueError(f"`{extent}` is no extent; write a number or a name such as B")
    except ValueError as error:
        raise bad_argument(f"--input {name}: {error}") from None
    return Input(extents, tuple(chip_dtype(dtype, f"--input {name}") for dtype in names))


def _sizes(text: str) -> dict[str, int]:
    pairs = _pairs("--size", fold_punctuation(text).split(","))
    if not all(size.isdecimal() for size in pairs.values()):
        raise bad_argument(f"--size takes whole numbers, as in B=4,N=180, not `{text}`")
    for axis, size in pairs.items():
        if float(size) > limits.LARGEST_EXTENT or len(size) > limits.DIGITS:
            raise bad_argument(f"--size {axis}: the limit is {limits.LARGEST_EXTENT:,}")
    return {axis: int(size) for axis, size in pairs.items()}


def is_plain(value: Any) -> bool:
    """Whether a SPEC can give it as an argument's value."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    is_huge = isinstance(value, int) and value.bit_length() > 64
    return isinstance(value, int | float | str | None) and not is_huge


def _scalar(name: str, text: str) -> Any:
    try:
        value = ast.literal_eval(text.title() if text in ("true", "false") else text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        number = math.nan if text == "nan" else expressions.number_in(text)
        value = text if number is None else number
    if not is_plain(value):
        raise bad_argument(f"--param {name} takes a 64-bit number, a word or a list of them")
    return value


def _range(name: str, text: str) -> tuple[float, float]:
    match [expressions.number_in(part) for part in re.split("[,:]", text.strip("[]()"))]:
        case [int() | float() as low, int() | float() as high] if low <= high:
            return low, high
    raise bad_argument(f"--range {name} takes LOW,HIGH, as in {name}=0,1, not `{text}`")
