"""What the variables of a kernel hold: run-time scalars, tiles, pointers and global tensors."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from pypto.asctile.capture import Allocation, tile_capture
from pypto.asctile.errors import TileTypeError
from pypto.asctile.types import DataType, RoundMode, TensorLocation
from pypto.frontend.dialect import Bundle
from pypto.frontend.loops import LoopIndex
from pypto.frontend.merging import Conflict
from pypto.frontend.symbolic import SymbolicScalar
from pypto.frontend.tensor import Tensor
from pypto.graph import dtypes, ir, scalars
from pypto.graph.dtypes import I32
from pypto.graph.scalars import Expr, Scalar

MARK = "\0"
"""In the result of an f-string, encloses the number of a run-time value."""

_METHODS = {
    name: name
    for name in """abs ceil cos cosh erf exp exp2 floor log log2 relu rsqrt sin sinh sqrt tan tanh
    add sub mul div pow maximum minimum negative left_shift right_shift bitwise_and bitwise_or
    bitwise_xor bitwise_not equal not_equal greater greater_equal less less_equal cast softmax
    matmul reshape ravel expand_dims squeeze transpose broadcast_to""".split()  # noqa: SIM905
} | {name: f"reduce_{name}" for name in ("sum", "max", "min", "prod")}


def _call(name: str, *args: Any, **kwargs: Any) -> Any:
    return getattr(importlib.import_module("pypto.asctile.language"), name)(*args, **kwargs)


def _operator(name: str) -> Callable[..., Any]:
    return lambda self, *other: _call(name, self, *other)


def _both_ways(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    return _operator(name), lambda self, other: _call(name, other, self)


def _equality(name: str) -> Callable[..., Any]:
    return lambda self, other: NotImplemented if other is None else _call(name, self, other)


class RunTime:
    """A scalar or a tile. Its operators and methods are the functions of the language."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to us

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = __floordiv__, __rfloordiv__ = _both_ways("div")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("bitwise_and")
    __or__, __ror__ = _both_ways("bitwise_or")
    __xor__, __rxor__ = _both_ways("bitwise_xor")
    __lshift__, __rlshift__ = _both_ways("left_shift")
    __rshift__, __rrshift__ = _both_ways("right_shift")
    __lt__, __gt__ = _both_ways("less")
    __le__, __ge__ = _both_ways("less_equal")
    __eq__, __ne__ = _equality("equal"), _equality("not_equal")
    __neg__, __abs__, __invert__ = map(_operator, ("negative", "abs", "bitwise_not"))
    __matmul__ = _operator("matmul")
    __hash__ = object.__hash__

    def __pos__(self) -> RunTime:
        return self

    def to(self, target: Any, round_mode: RoundMode = RoundMode.Default) -> Any:
        """To another dtype, or another memory."""
        if isinstance(target, TensorLocation | str):
            return _call("copy", self, location=target)
        return _call("cast", self, target, round_mode)

    def __getattr__(self, name: str) -> Any:
        if name not in _METHODS:
            raise AttributeError(f"a {type(self).__name__} has no attribute {name!r}")
        return partial(_call, _METHODS[name], self)

    def __format__(self, _: str) -> str:
        formatted = tile_capture().formatted
        formatted.append(self)
        return f"{MARK}{len(formatted) - 1}{MARK}"

    def _refuse(self) -> NoReturn:
        raise TileTypeError(
            f"{self!r} is not known until the kernel runs, so it cannot size a tile, index a list "
            "or go to a Python function; use a ConstExpr parameter, or asctile.static_range"
        )

    def __float__(self) -> float:
        self._refuse()

    def __index__(self) -> int:
        self._refuse()


class Integer(RunTime, SymbolicScalar):  # type: ignore[misc]
    """An integer on the scalar unit. It is computed in 64 bits, whatever its dtype."""

    def __init__(self, value: Scalar, element: dtypes.DataType = I32) -> None:
        SymbolicScalar.__init__(self, value)
        self.element = element

    @property
    def dtype(self) -> DataType:
        return DataType(self.element)

    def concrete(self) -> int:
        value = self.expr
        return self._refuse() if isinstance(value, Expr) else value

    __index__ = __int__ = concrete

    def __bool__(self) -> bool:
        return bool(self.concrete())


class Counter(Integer, LoopIndex):  # type: ignore[misc]
    def __init__(self, index: LoopIndex) -> None:
        Integer.__init__(self, index.expr)
        self.counter = index.counter


def _first_conflict(parts: Sequence[Any]) -> Conflict | None:
    return next((part for part in parts if isinstance(part, Conflict)), None)


class TileScalar(RunTime, Bundle):
    """A scalar in a tile of one element: any float, and whatever the vector unit reduces."""

    def __init__(self, element: dtypes.DataType, record: Callable[[], ir.Value]) -> None:
        self.element, self._record = element, record

    @classmethod
    def of(cls, value: ir.Value) -> TileScalar:
        tile_capture().allocations[value] = Allocation(TensorLocation.UB, copies=0)
        return cls(value.dtype, _reader(Tensor.of(value)))

    @property
    def value(self) -> ir.Value:
        return self._record()

    @property
    def dtype(self) -> DataType:
        return DataType(self.element)

    def parts(self) -> Sequence[Any]:
        return (Tensor.of(self.value),)

    @classmethod
    def _make(cls, parts: Sequence[Any]) -> Any:
        return _first_conflict(parts) or cls(parts[0].dtype, _reader(parts[0]))

    def __bool__(self) -> bool:
        self._refuse()

    def __repr__(self) -> str:
        return f"<run-time {self.dtype}>"


def _reader(handle: Tensor) -> Callable[[], ir.Value]:
    return lambda: handle.contents.read()


class LocalTensor(RunTime, Bundle):
    """A tile. Only `matmul_acc` changes one."""

    def __init__(self, handle: Tensor, location: TensorLocation) -> None:
        self.handle, self.location = handle, location

    @classmethod
    def of(cls, value: ir.Value, location: TensorLocation = TensorLocation.UB) -> LocalTensor:
        """A tile with room of its own."""
        tile_capture().allocations.setdefault(value, Allocation(location, copies=1))
        return cls.view(value, location)

    @classmethod
    def view(cls, value: ir.Value, location: TensorLocation) -> LocalTensor:
        """A tile that lies in the room of those that it is made from."""
        return cls(Tensor.of(value), location)

    @property
    def value(self) -> ir.Value:
        return self.handle.contents.read()

    @property
    def element(self) -> dtypes.DataType:
        return self.handle.dtype

    @property
    def dtype(self) -> DataType:
        return DataType(self.element)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.handle.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> Any:
        return _call("transpose", self)

    def parts(self) -> Sequence[Any]:
        return self.handle, self.location

    @classmethod
    def _make(cls, parts: Sequence[Any]) -> Any:
        handle, location = parts
        location = TensorLocation.Auto if isinstance(location, Conflict) else location
        return handle if isinstance(handle, Conflict) else cls(handle, location)

    def suggest_name(self, name: str) -> None:
        self.handle.suggest_name(name)

    def __bool__(self) -> bool:
        raise TileTypeError(
            "a tile cannot steer control flow; select with asctile.where, or reduce it to a scalar"
        )

    def __getitem__(self, _: object) -> NoReturn:
        raise TileTypeError("a tile cannot be indexed; cut it with asctile.copy(t, offsets, shape)")

    def __repr__(self) -> str:
        return f"<{self.dtype}{list(self.shape)} in {self.location.name}>"


@dataclass(frozen=True, eq=False)
class GlobalAddress(Bundle):
    """A pointer into an argument. Adding to it moves it by elements."""

    argument: ir.Buffer
    offset: Any = 0

    @property
    def dtype(self) -> DataType:
        return DataType(self.argument.dtype)

    def __add__(self, elements: Any) -> GlobalAddress:
        return replace(self, offset=self.offset + elements)

    __radd__ = __add__

    def __sub__(self, elements: Any) -> GlobalAddress:
        return replace(self, offset=self.offset - elements)

    def parts(self) -> Sequence[Any]:
        return self.argument, self.offset

    @classmethod
    def _make(cls, parts: Sequence[Any]) -> Any:
        return _first_conflict(parts) or cls(*parts)

    def __repr__(self) -> str:
        return f"<pointer to {self.dtype} in {self.argument.storage.name}>"


@dataclass(frozen=True, eq=False)
class GlobalTensor(Bundle):
    """The memory at a pointer, seen as a row-major tensor."""

    base: GlobalAddress
    shape: tuple[Any, ...]

    @property
    def dtype(self) -> DataType:
        return self.base.dtype

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def buffer(self) -> ir.Buffer:
        argument = self.base.argument
        start = (
            argument.byte_offset + integer_of(self.base.offset, "an offset") * argument.dtype.size
        )
        shape = tuple(integer_of(extent, "an extent") for extent in self.shape)
        return replace(argument, shape=shape, byte_offset=start)

    def parts(self) -> Sequence[Any]:
        return self.base, self.shape

    @classmethod
    def _make(cls, parts: Sequence[Any]) -> Any:
        return _first_conflict(parts) or cls(*parts)


def wrong_type(what: str, wanted: str, found: object) -> TileTypeError:
    return TileTypeError(f"{what} must be {wanted}, not {found!r}")  # a Conflict raises its own


def integer_of(value: Any, what: str) -> Scalar:
    """`value` on the scalar unit."""
    if isinstance(value, SymbolicScalar):
        return value.expr
    if isinstance(value, TileScalar) and not value.element.is_float:
        capture = tile_capture()
        buffer = capture.new_buffer("scalar", (1,), value.element, capture.scope)
        capture.store(value.value, buffer)
        return capture.own(capture.read_element(buffer, (0,)))
    if isinstance(value, RunTime) or not hasattr(type(value), "__index__"):
        raise wrong_type(what, "an integer", value)
    return int(value)


def is_condition(scalar: Scalar) -> bool:
    return scalars.at_least(scalar, 0) and scalars.at_least(1, scalar)
