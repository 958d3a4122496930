"""Records statements. Ops add themselves to the builder that is current."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from pypto.error import FeError
from pypto.graph import ir, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.scalars import Scalar, Var
from pypto.source import Location

S = TypeVar("S", bound=ir.Statement)

_current: ContextVar[Builder | None] = ContextVar("builder", default=None)


def current_builder() -> Builder:
    builder = _current.get()
    if builder is None:
        raise FeError("tensor operations can only be used inside a kernel")
    return builder


def is_building() -> bool:
    return _current.get() is not None


class Builder:
    """`with Builder() as builder:` makes it current. New statements take `location` and `hints`."""

    def __init__(self) -> None:
        self.body: ir.Block = []
        self.block = self.body
        self.location: Location | None = None
        self.hints = ir.Hints()

    def __enter__(self) -> Builder:
        self._token = _current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)

    def add(self, statement: S) -> S:
        self.block.append(statement)
        return statement

    def error(self, message: str) -> FeError:
        return FeError(message, self.location)

    @contextmanager
    def inside(self, block: ir.Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    @contextmanager
    def loop(self, trips: Scalar, name: str = "i", proceed: ir.Cell | None = None) -> Iterator[Var]:
        loop = self.add(
            ir.Loop(Var(name, 0, trips - 1), trips, location=self.location, proceed=proceed)
        )
        with self.inside(loop.body):
            yield loop.index

    def branch(self, condition: Scalar) -> ir.Branch:
        """Fill its arms with `inside`."""
        return self.add(ir.Branch(scalars.truth(condition), location=self.location))

    def local(self, name: str, shape: Sequence[Scalar], dtype: DataType) -> ir.Buffer:
        storage = ir.Storage(name, scalars.product(shape) * dtype.size)
        self.add(ir.Declare(storage, self.location))
        return ir.Buffer(storage, tuple(shape), dtype)

    def store(
        self, value: ir.Value, buffer: ir.Buffer, offsets: Sequence[Scalar] | None = None
    ) -> None:
        offsets = (0,) * value.rank if offsets is None else tuple(offsets)
        name = buffer.storage.name
        if not value.rank == len(offsets) == len(buffer.shape):
            raise self.error(
                f"cannot write shape {list(value.shape)} at {list(offsets)} into {name} of shape "
                f"{list(buffer.shape)}: all three need the same rank"
            )
        if value.dtype is not buffer.dtype:
            raise self.error(
                f"cannot write {value.dtype.name} into {name}, which holds {buffer.dtype.name}; "
                "cast it first"
            )
        self.add(ir.Store(value, buffer, offsets, self.location, self.hints))

    def read_element(self, buffer: ir.Buffer, indices: Sequence[Scalar]) -> Var:
        variable = Var(f"{buffer.storage.name}_at")
        self.add(ir.ReadElement(variable, buffer, tuple(indices), self.location))
        return variable

    def set_cell(self, cell: ir.Cell, scalar: Scalar) -> None:
        self.add(ir.SetCell(cell, scalar))

    def get_cell(
        self, cell: ir.Cell, lower: Scalar | None = None, upper: Scalar | None = None
    ) -> Var:
        return self.add(ir.GetCell(Var(cell.name, lower, upper), cell)).variable


def argument(name: str, shape: Sequence[Scalar], dtype: DataType) -> ir.Buffer:
    """A buffer for a kernel parameter that overlaps no other."""
    storage = ir.Storage(name, scalars.product(shape) * dtype.size, is_argument=True)
    return ir.Buffer(storage, tuple(shape), dtype)
