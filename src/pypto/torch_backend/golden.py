"""Writes a run of ATen ops as a torch function. Equal runs get equal text, and so one kernel."""

from __future__ import annotations

import itertools
import keyword
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from pypto.error import FeError
from pypto.runtime.cache import digest
from pypto.torch_backend.layouts import MemoryLayout
from pypto.torch_backend.operators import aten, is_view, packet_of
from pypto.tracing.literals import python_source

_HEAD = "import math\n\nimport torch\n\naten, prims = torch.ops.aten, torch.ops.prims\n\n\n"
_PLACEMENT = ("device", "layout", "pin_memory", "non_blocking")
_RESERVED = {"math", "torch", "aten", "prims", "min", "max", "abs", "round", "int", "float"}
_VAGUE_ROLES = ("self", "other", "input", "tensors", "a", "b", "mat1", "mat2", "src", "out")
_IN_ITS_PLACE = {
    # Whether a reshape may be a view is settled, and its operand may be stored otherwise here.
    **dict.fromkeys((aten.view.default, aten._unsafe_view.default), aten.reshape.default),
    aten.empty.memory_format: aten.zeros.default,
    aten.empty_like.default: aten.zeros_like.default,
    aten.new_empty.default: aten.new_zeros.default,
}
_MOST_WORDS, _LONGEST_STEM = 3, 32


class LocalName(str):
    """A name in the function."""


@dataclass(frozen=True)
class StoredOperand:
    name: str
    shape: tuple[Any, ...]
    """As stored. Each size is an integer, or an expression of the golden's numbers."""
    dtype: Any


@dataclass(frozen=True)
class AtenGolden:
    stem: str
    """Its main ops."""
    operands: tuple[StoredOperand, ...]
    numbers: tuple[str, ...]
    """The parameters after the tensors: sizes and floats that may change from call to call."""
    body: tuple[str, ...]
    written: frozenset[str]

    @property
    def has_results(self) -> bool:
        return self.body[-1] != "return None"

    @cached_property
    def name(self) -> str:
        return f"{self.stem}_{digest(repr(self.operands), *self.body)[:6]}"

    def text(self, name: str, bound: Mapping[str, str]) -> str:
        """`bound` gives the source of those numbers that are to be no parameters."""
        parameters = [x.name for x in self.operands] + [x for x in self.numbers if x not in bound]
        lines = [*(f"{number} = {source}" for number, source in bound.items()), *self.body]
        body = "".join(f"    {line}\n" for line in lines)
        return f"{_HEAD}def {name}({', '.join(parameters)}):\n{body}"

    def shape_sources(self, operand: StoredOperand, values: Mapping[str, Any]) -> list[str]:
        """In Python. Each of `values` is a number, or the name of another."""
        known = {
            sympy.Symbol(name): sympy.Symbol(x) if isinstance(x, str) else sympy.sympify(x)
            for name, x in values.items()
        }
        return [PythonPrinter().doprint(sympy.sympify(x).xreplace(known)) for x in operand.shape]

    @staticmethod
    def statement_at(line: int) -> int:
        """The position in `body` of a line of the text in which no number is bound."""
        return line - _HEAD.count("\n") - 2


class GoldenWriter:
    def __init__(self, rename: Callable[[Any], Any] = lambda expression: expression) -> None:
        """`rename` gives an expression of sizes in the names of the golden's numbers."""
        self.body: list[str] = []
        self._rename = rename
        self._operands: list[StoredOperand] = []
        self._counts: Counter[str] = Counter()

    def _fresh(self, word: str) -> LocalName:
        word = word.strip("_").lower() or "x"
        word += "_" * (word in _RESERVED or keyword.iskeyword(word))
        self._counts[word] += 1
        count = self._counts[word]
        return LocalName(word if count == 1 else f"{word.rstrip('_')}_{count}")

    def operand(
        self, role: str, shape: Sequence[Any], dtype: Any, layout: MemoryLayout
    ) -> LocalName:
        name = self._fresh("x" if role in _VAGUE_ROLES else role)
        stored = tuple(map(self._renamed, layout.stored_shape(shape)))
        self._operands.append(StoredOperand(name, stored, dtype))
        if layout.is_permuted:
            name = self.call(aten.permute.default, (name, layout.inverse))
        return self.call(aten.expand.default, (name, [*shape])) if layout.repeated else name

    def call(
        self, op: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
    ) -> LocalName:
        op, args, kwargs = _definite(op, args, dict(kwargs or {}))
        named = [(key, x) for key, x in kwargs.items() if key not in _PLACEMENT]
        texts = [*map(self._spelt, args), *(f"{key}={self._spelt(x)}" for key, x in named)]
        callee = str(op).removesuffix(".default") if len(op.overloadpacket.overloads()) == 1 else op
        return self.assign(packet_of(op).__name__, f"{callee}({', '.join(texts)})")

    def assign(self, word: str, expression: str) -> LocalName:
        name = self._fresh(word)
        self.body.append(f"{name} = {expression}")
        return name

    def finish(
        self,
        stem: str,
        numbers: Iterable[str],
        results: Sequence[tuple[LocalName, MemoryLayout]],
        written: Iterable[int] = (),
    ) -> AtenGolden:
        """`written` holds positions among the operands."""
        stored = [
            self.call(aten.permute.default, (x, [*layout.order])) if layout.is_permuted else x
            for x, layout in results
        ]
        body = (*self.body, f"return {', '.join(stored) or None}")
        names = frozenset(self._operands[at].name for at in written)
        return AtenGolden(stem, tuple(self._operands), tuple(numbers), body, names)

    def _renamed(self, size: Any) -> Any:
        return size if isinstance(size, int) else self._rename(size)

    def _spelt(self, argument: Any) -> str:
        if isinstance(argument, LocalName):
            return argument
        if isinstance(argument, sympy.Basic):
            return str(PythonPrinter().doprint(self._rename(argument)))
        if isinstance(argument, list | tuple):
            return f"[{', '.join(map(self._spelt, argument))}]"
        if isinstance(argument, torch.memory_format | torch.layout):
            return str(argument)
        if isinstance(argument, torch.device):
            return 'torch.device("cpu")'
        if (source := python_source(argument)) is None:
            raise FeError(f"a kernel cannot take an argument of type {type(argument).__name__}")
        return source


def _definite(op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Says what the kernel does where torch leaves it open, as a design's gates compare them."""
    if op is aten.sort.default:
        named = dict(zip(("dim", "descending"), args[1:], strict=False))
        return aten.sort.stable, args[:1], kwargs | named | {"stable": True}
    if op is aten.empty.memory_format:
        kwargs.pop("memory_format", None)
    return _IN_ITS_PLACE.get(op, op), args, kwargs


def stem_of(ops: Sequence[Any]) -> str:
    """A name from the ops that do most: not views, and elementwise ones only for want of others."""
    working = [op for op in ops if not is_view(op)] or ops
    copies = (
        aten._to_copy,
        aten.arange,
        aten.full,
        aten.scalar_tensor,
        aten.lift_fresh_copy,
        aten.copy,
        aten.copy_,
        aten.empty_like,
    )
    main = [x for x in working if torch.Tag.pointwise not in x.tags and packet_of(x) not in copies]
    names = (packet_of(op).__name__.strip("_").removeprefix("native_") for op in main or working)
    words = dict.fromkeys(name.replace("scaled_dot_product_", "") for name in names)
    stems = itertools.accumulate([*words][:_MOST_WORDS], "{}_{}".format)
    return max(stems, key=lambda stem: len(stem) * (len(stem) <= _LONGEST_STEM))
