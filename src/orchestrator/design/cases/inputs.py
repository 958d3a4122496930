"""Test cases as plain data, and the arrays that they stand for."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

import numpy as np

from orchestrator.base.drawing import from_numbers, random_integers
from orchestrator.design.goldens.golden import InputCase
from pypto.graph.dtypes import Array, DataType

Pattern = Literal["random", "negative", "left padding", "right padding", "window", "outside window"]

_KEPT_BYTES = 1 << 30
_STRETCH = 1 << 22
"""A larger tensor of floats is made of so many numbers, rotated by a random amount each time."""


@dataclass(frozen=True)
class Draw:
    """A random tensor: uniform between two bounds, else normal, folded at a single bound."""

    shape: tuple[int, ...]
    dtype: str
    low: float | None = None
    high: float | None = None
    """Inclusive."""
    scale: float = 1.0
    pattern: Pattern = "random"
    offset: float = 0.0
    """The mean of a normal distribution."""
    stray: int | None = None
    """An integer that takes the place of the middle element."""


@dataclass(frozen=True)
class Bands:
    """A tensor that is cut along `axis` into a band for each draw."""

    draws: tuple[Draw, ...]
    axis: int


@dataclass(frozen=True)
class Made:
    """An argument from one of the cases of the golden's `_make_inputs`."""

    case: int
    dtype: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    arguments: dict[str, Any]
    """A `Draw`, `Bands`, a `Made` or the value itself. The others keep the golden's default."""
    seed: int = 0
    extents: dict[str, int] = field(default_factory=dict)
    is_listed: bool = False
    is_jittered: bool = False
    """A probe of float64. The golden's own rounding is measured by disturbing its inputs."""

    @property
    def kinds(self) -> list[str]:
        """What is hostile about it, which its name starts with."""
        return [] if self.is_listed else self.name.partition(",")[0].split(" + ")


class _Source:
    """Random numbers for one argument. Its cases all start with the same normal ones."""

    def __init__(self, name: str, seed: int) -> None:
        self._seed = [seed, zlib.crc32(name.encode())]
        self._for_normals, self._normals = self.generator(), np.empty(0, np.float32)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(self._seed)

    def normals(self, count: int) -> Array:
        if (lacking := count - self._normals.size) > 0:
            more = self._for_normals.standard_normal(lacking, np.float32)
            self._normals = np.concatenate([self._normals, more])
        return self._normals[:count]


class Inputs:
    """Keeps recent arrays, since most cases share their weights."""

    def __init__(self, made: Sequence[InputCase]) -> None:
        self._made = made
        self._kept: dict[tuple[str, Draw | Bands, int], Array] = {}
        self._source = cache(_Source)

    def arguments(self, case: Case) -> dict[str, Any]:
        return {
            name: value.copy() if isinstance(value, np.ndarray) else value
            for name, value in self.shared(case).items()
        }

    def shared(self, case: Case) -> dict[str, Any]:
        """With no copies, for a caller that writes to none of them."""
        return {name: self._value(name, given, case.seed) for name, given in case.arguments.items()}

    def _value(self, name: str, given: Any, seed: int) -> Any:
        if isinstance(given, Made):
            value = self._made[given.case].arguments[name]
            return from_numbers(np.asarray(value), DataType(given.dtype)) if given.dtype else value
        if not isinstance(given, Draw | Bands):
            return given
        key = name, given, seed
        array = self._kept.pop(key, None)
        if array is None:
            source = self._source(name, seed)
            array = draw(given, source.generator(), source.normals)
        while self._kept and sum(kept.nbytes for kept in self._kept.values()) > _KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        self._kept[key] = array
        return array


def draw(
    tensor: Draw | Bands,
    generator: np.random.Generator,
    normals: Callable[[int], Array] | None = None,
) -> Array:
    """`normals` gives what the generator would, if they have been drawn before."""
    if isinstance(tensor, Bands):
        wholes = (draw(part, generator) for part in tensor.draws)
        cuts = (np.array_split(whole, len(tensor.draws), tensor.axis) for whole in wholes)
        return np.concatenate([bands[at].copy() for at, bands in enumerate(cuts)], tensor.axis)
    normals = normals or (lambda count: generator.standard_normal(count, np.float32))
    dtype, low, high = DataType(tensor.dtype), tensor.low, tensor.high
    if tensor.pattern not in ("random", "negative"):
        return _mask(tensor.shape, tensor.pattern).astype(dtype.numpy)
    if not dtype.is_float:
        first, last = int(low or 0), int(1 if high is None else high)
        whole = random_integers(generator, (first, last), tensor.shape, dtype)
        if tensor.stray is not None and whole.size:
            whole.flat[whole.size // 2] = tensor.stray
        return whole
    size = math.prod(tensor.shape)
    if low is not None and high is not None:
        values = low + (high - low) * generator.random(min(size, _STRETCH), np.float32)
    else:
        values = tensor.scale * normals(min(size, _STRETCH))
        values += tensor.offset
        if low is not None:
            values = low + np.abs(values)
        elif high is not None or tensor.pattern == "negative":
            values = (high or 0) - np.abs(values)
    return _extended(from_numbers(values, dtype), size, generator).reshape(tensor.shape)


def _extended(stretch: Array, size: int, generator: np.random.Generator) -> Array:
    if size == stretch.size:
        return stretch
    twice, whole = np.tile(stretch, 2), np.empty(size, stretch.dtype)
    for start in range(0, size, _STRETCH):
        part = whole[start : start + _STRETCH]
        part[:] = twice[generator.integers(_STRETCH) :][: part.size]
    return whole


def _mask(shape: tuple[int, ...], pattern: Pattern) -> Array:
    """Masks under which whole blocks of a row are switched off."""
    rows, columns = (1, 1, *shape)[-2:]
    column = np.arange(columns)
    if pattern in ("left padding", "right padding"):
        mask = (column >= columns * 3 // 4) == (pattern == "left padding")
    else:
        centre = (np.arange(rows)[:, None] + 1) * columns // max(rows, 1) - 1
        mask = (np.abs(column - centre) <= columns // 8) == (pattern == "window")
    return np.broadcast_to(mask.reshape(mask.shape[-len(shape) :]) if shape else True, shape).copy()
