"""Mutable tensors and their views, on top of immutable values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from pypto.graph import ops
from pypto.graph.ir import Value, ancestors
from pypto.graph.scalars import Scalar
from pypto.tracing.computation import TensorType
from pypto.tracing.tensors import indexing, layout
from pypto.tracing.trace import current_trace, error
from pypto.tracing.trips import Carry

_DOUBT = (
    "whether this reshape shares memory with its source depends on the source's layout, and one "
    "of them is written in place. Add `.copy()` to the reshape, or assign a new variable instead"
)
_TWINS = (
    "in the golden, this tensor shares memory with another, or may: after a branch that only the "
    "kernel can take, or as a view of a complex one. One of them is written in place, which the "
    "other would not show. Assign a new variable instead"
)


@dataclass(frozen=True)
class Lens:
    """How a view is read from its base, and how a new value for it is written back."""

    read: Callable[[Value], Value]
    write: Callable[[Value, Value], Value] | None
    keeps_order: bool = False
    may_copy: bool = False
    """The library makes a copy instead, unless the base is row-major."""
    needs_order: bool = False
    """It is known to be a view, but only of arguments that are row-major."""


def reshaping(shape: Sequence[Scalar], may_copy: bool = False) -> Lens:
    return Lens(
        lambda base: layout.reshape(base, shape),
        lambda base, new: layout.reshape(new, base.shape),
        keeps_order=True,
        may_copy=may_copy,
    )


def permuting(order: Sequence[int]) -> Lens:
    def write(_: Value, new: Value) -> Value:
        return layout.permute(new, sorted(range(new.rank), key=lambda at: order[at] % new.rank))

    return Lens(lambda base: layout.permute(base, order), write)


def slicing(key: Sequence[indexing.Item]) -> Lens:
    return Lens(
        lambda base: indexing.read(base, key), lambda base, new: indexing.write(base, key, new)
    )


def stretching(shape: Sequence[Scalar]) -> Lens:
    return Lens(lambda base: layout.broadcast_to(base, shape), None)


class Handle:
    """A write to a handle shows in all that share its memory."""

    def __init__(self, value: Value) -> None:
        self._value = self._first_value = value
        self._source: tuple[Handle, Lens] | None = None
        self._base_when_read = value
        self._doubt = ""
        self.writes = 0
        self.twins: list[Handle] = []
        """The roots that it may share memory with in the golden, though it does not here."""
        self.made_in = tuple(current_trace().trips)

    def view(self, lens: Lens) -> Handle:
        base = self.value
        view = Handle(lens.read(base))
        view._source, view._base_when_read = (self, lens), base
        return view

    @property
    def value(self) -> Value:
        if self._doubt:
            raise error(self._doubt)
        self._enter_loops()
        if self._source is not None:
            base, lens = self._source
            if (current := base.value) is not self._base_when_read:
                if lens.may_copy and not base.is_row_major():
                    raise error(_DOUBT)
                self._value, self._base_when_read = lens.read(current), current
                self._assume_shared(self._value)
        return self._value

    def may_share_with(self, other: Handle) -> None:
        """It is a copy, where the golden has a view. A write to one must not go unseen."""
        self.add_twins([other.root, *other.root.twins])

    def add_twins(self, twins: Iterable[Handle]) -> None:
        for twin in twins:
            if twin is not self and twin not in self.twins:
                self.twins.append(twin)
                twin.twins.append(self)

    def _enter_loops(self) -> None:
        """In a loop, an older tensor is whatever the trips before have made of it."""
        trace = current_trace()
        if self.made_in and self.made_in[-1].is_over:
            raise self.made_in[-1].refusal("a tensor that it makes is used after its end")
        for trip in trace.trips[len(self.made_in) :] if self._source is None else ():
            if self not in trip.handles:
                source = trace.load(
                    self._value.name, TensorType(self._value.shape, self._value.dtype)
                )
                trip.handles[self], self._value = Carry(self._value, source), source

    def leave_loop(self, value: Value) -> None:
        self._value = value

    def assign(self, value: Value) -> None:
        self._enter_loops()
        if self._source is not None:
            base, lens = self._source
            if lens.write is None:
                raise error("writing through this kind of view is not supported; copy it first")
            if lens.may_copy and not base.is_row_major():
                base.root._doubt, self._source = _DOUBT, None
            else:
                with current_trace().updating():
                    base.assign(lens.write(base.value, value))
                self._base_when_read = base.value
                self._assume_shared(base.value)
        for twin in self.twins:
            if any(
                trip.index is not None and twin in trip.handles for trip in current_trace().trips
            ):
                raise error(_TWINS)  # the next trip would read it
            twin._doubt = _TWINS
        self._value, self.writes = value, self.writes + 1

    def write(self, key: Sequence[indexing.Item], new: Value, accumulate: bool = False) -> None:
        with current_trace().updating():
            self.assign(indexing.write(self.value, key, new, accumulate))

    def _assume_shared(self, changed: Value) -> None:
        """A write has passed through this view, as it would not through a copy."""
        assert self._source
        if self._source[1].may_copy or self._source[1].needs_order:
            current_trace().assumed.orders.append((changed, self.origin))

    @property
    def origin(self) -> Value:
        """What its memory first held."""
        return self.root._first_value

    @property
    def whole(self) -> Value:
        """What its memory holds now."""
        self.root._enter_loops()
        return self.root._value

    @property
    def root(self) -> Handle:
        return self._source[0].root if self._source else self

    def is_row_major(self) -> bool:
        """A result inherits the layout of its operands, so all that led to it counts."""
        if self._source:
            base, lens = self._source
            return lens.keeps_order and base.is_row_major()
        return all(value.op is not ops.permute for value in ancestors([self._first_value]))
