"""A branch that only the kernel can take: both arms are traced, and what they leave is merged."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import Any

from pypto.error import FeError
from pypto.frontend.merging import select_scalar
from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32
from pypto.graph.ir import Shape, Value
from pypto.graph.scalars import Scalar
from pypto.tracing.collected import growths_of, number_type
from pypto.tracing.control_syntax import RESULT
from pypto.tracing.facts import BranchFacts
from pypto.tracing.observer import PlainBranch
from pypto.tracing.regions import Library, Lost, TracedRegion
from pypto.tracing.symbols import Size, comparison, is_truth, size, to_scalar
from pypto.tracing.tensors import creation, indexing, layout
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import current_trace, error
from pypto.tracing.trips import Trip

_UNSET = object()
Later = Callable[[], Any]
"""Gives a value once the arm is closed."""


def _refusal(why: str) -> FeError:
    return error(f"a branch that depends on a tensor cannot become one of the kernel: {why}")


@dataclass
class _KeptTensor:
    """What the first arm leaves: the corner `shape` of `buffer`."""

    original: Any
    buffer: Value
    shape: Shape
    root: Handle


class Alternatives:
    """`leave_first`, then `leave_second`, each with the values that must outlive the arm."""

    def __init__(self, condition: Scalar, library: Library) -> None:
        self.condition, self.library = condition, library
        self.merged: dict[Handle, list[Handle]] = {}
        """For each root that an arm has left, the results that may stand for it."""
        self.region = TracedRegion(Trip(_refusal), condition=condition)

    def leave_first(self, values: Mapping[str, Any]) -> None:
        self.first = self._close({name: self._kept(name, x) for name, x in values.items()})
        self.region = TracedRegion(Trip(_refusal), condition=scalars.logical_not(self.condition))

    def leave_second(self, values: Mapping[str, Any]) -> dict[str, Any]:
        return self._close({x: self._merge(x, self.first[x], values[x]) for x in values})

    def _close(self, values: Mapping[str, Later]) -> dict[str, Any]:
        growths = growths_of(self.region, self.library)
        self.region.close()
        for growth in growths:
            growth.put()
        return {name: later() for name, later in values.items()}

    def _is_own(self, tensor: Any) -> bool:
        return self.region.trip in self.library.handle_of(tensor).made_in

    def _kept(self, name: str, value: Any) -> Later:
        region = self.region
        region.require_innermost()
        if type(value) is tuple:
            items = [self._kept(name, item) for item in value]
            return lambda: tuple(later() for later in items)
        if isinstance(value, Size):
            scalar = region.export(value.expr, name)
            return lambda: comparison(scalar()) if is_truth(value) else size(scalar())
        if not self.library.is_tensor(value):
            return lambda: value
        handle = self.library.handle_of(value)
        if not self._is_own(value):
            return lambda: _KeptTensor(value, handle.value, handle.value.shape, handle.root)
        shape = handle.value.shape
        room = [region.trace.bound_of(n) if region.is_local(n) else n for n in shape]
        if None in room:
            return lambda: _lost(name)
        carry = region.blank(name, [n for n in room if n is not None], handle.value.dtype)
        region.export_corner(carry, handle.value)
        extents = [*map(region.export, shape)]
        return lambda: _KeptTensor(value, carry.result, tuple(n() for n in extents), handle.root)

    def _merge(self, name: str, first: Any, second: Any) -> Later:
        is_tensor = self.library.is_tensor(second)
        if name == RESULT and (first is _UNSET or second is _UNSET):
            return self._either(name, first, second)
        if (first is _UNSET) != (second is _UNSET):
            return lambda: _UNSET
        if (first.original if isinstance(first, _KeptTensor) else first) is second:
            return lambda: second
        if type(first) is type(second) is tuple and len(first) == len(second):
            items = [self._merge("", *pair) for pair in zip(first, second, strict=True)]
            return lambda: tuple(later() for later in items)
        if isinstance(first, _KeptTensor) or is_tensor:
            return self._merge_tensors(name, first, second)
        kinds = {number_type(first), number_type(second)}
        if None in kinds:
            is_same = type(first) is type(second) is str and first == second
            return lambda: second if is_same else _lost(name)
        if F32 in kinds:
            return self._merge_tensors(name, first, second)
        one, other = to_scalar(first), self.region.export(to_scalar(second), name)
        wrap = comparison if is_truth(first) and is_truth(second) else size
        return lambda: wrap(select_scalar(self.condition, one, other()))

    def _either(self, name: str, first: Any, second: Any) -> Later:
        """A result that only one arm sets is used only if that arm has run."""
        kept: Later = (lambda: first) if second is _UNSET else self._kept(name, second)

        def restored(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(restored, value))
            if not isinstance(value, _KeptTensor):
                return value
            if not any(trip.is_over for trip in self.library.handle_of(value.original).made_in):
                return value.original
            pairs = zip(value.shape, value.buffer.shape, strict=True)
            shape = [scalars.clamp(extent, 0, room) for extent, room in pairs]
            return self._result(value.original, value.buffer, shape, [value.root])

        return lambda: restored(kept())

    def _merge_tensors(self, name: str, first: Any, second: Any) -> Later:
        library, region = self.library, self.region
        given = first.original if isinstance(first, _KeptTensor) else first, second
        tensors = [x for x in given if library.is_tensor(x)]
        if len({library.type_of(x) for x in tensors}) > 1:
            return lambda: _lost(name)
        new = library.handle_of(second).value if library.is_tensor(second) else None
        old = first.buffer if isinstance(first, _KeptTensor) else None
        dtype = next((value.dtype for value in (old, new) if value), F32)
        numbers = [number_type(x) for x in given if not library.is_tensor(x)]
        if None in numbers or (F32 in numbers and not dtype.is_float):
            return lambda: _lost(name)
        old, new = old or creation.number(first, dtype), new or creation.number(second, dtype)
        before = first.shape if isinstance(first, _KeptTensor) else ()
        if old.rank != new.rank:
            return lambda: _lost(name)
        room = [*map(self._room, before, old.shape, new.shape)]
        if None in room:
            return lambda: _lost(name)
        shape = [extent for extent in room if extent is not None]
        carry = region.carry(name, indexing.placed(ops.full(shape, 0, dtype), [0] * old.rank, old))
        region.export_corner(carry, new)
        after = [*map(region.export, new.shape)]
        roots = [first.root] if isinstance(first, _KeptTensor) else []
        roots += [library.handle_of(second).root] if library.is_tensor(second) else []

        def merged() -> Any:
            if not tensors:
                return library.number(carry.result)
            chosen = (
                scalars.select(self.condition, a, b()) for a, b in zip(before, after, strict=True)
            )
            extents = [
                a if a == b else scalars.clamp(a, 0, b) for a, b in zip(chosen, shape, strict=True)
            ]
            return self._result(tensors[0], carry.result, extents, roots)

        return merged

    def _room(self, extent: Scalar, held: Scalar, other: Scalar) -> Scalar | None:
        if extent == other:
            return extent
        bounds = [*map(current_trace().bound_of, (held, other))]
        return None if None in bounds else scalars.maximum(*(n for n in bounds if n is not None))

    def _result(
        self, like: Any, buffer: Value, shape: list[Scalar], roots: Iterable[Handle]
    ) -> Any:
        """A copy, so a write to it or to what it stands for must be refused if that could show."""
        tensor = self.library.tensor_like(like, layout.box(buffer, [0] * buffer.rank, shape))
        handle = self.library.handle_of(tensor)
        for root in [x for own in roots for x in (own, *own.twins)]:
            is_gone = any(trip.is_over for trip in root.made_in)
            handle.add_twins(self.merged.setdefault(root, []) + [root] * (not is_gone))
            self.merged[root].append(handle)
        return tensor


def _lost(name: str) -> Lost:
    what = f"`{name}`" if name and name != RESULT else "a result"
    return Lost(_refusal, f"{what} must be a number, or a tensor of one type and rank, either way")


def chosen(condition: Scalar, library: Library, if_true: Later, if_false: Later) -> Any:
    choice = Alternatives(condition, library)
    choice.leave_first({"": if_true()})
    return choice.leave_second({"": if_false()})[""]


class KernelBranch(PlainBranch):
    """An `if` statement. Without an `else`, the arm that is empty counts as the first."""

    def __init__(
        self, condition: Scalar, facts: BranchFacts, frame: FrameType, library: Library
    ) -> None:
        super().__init__(True)
        self.facts, self.frame, self.before = facts, frame, dict(frame.f_locals)
        self.choice = Alternatives(
            condition if facts.has_else else scalars.logical_not(condition), library
        )
        if not facts.has_else:
            self.choice.leave_first(self._outliving())

    def _outliving(self) -> dict[str, Any]:
        now = self.frame.f_locals
        values = {name: now.get(name, _UNSET) for name in self.facts.outliving}
        return {x: _UNSET if isinstance(y, _Unset) else y for x, y in values.items()}

    def enters(self, outcome: bool) -> bool:
        if not outcome and self.facts.has_else:
            self.choice.leave_first(self._outliving())
            self.names = {x: self.before.get(x, _Unset(x)) for x in self.facts.assigned}
        return outcome or self.facts.has_else

    def leave(self) -> None:
        self.names = self.choice.leave_second(self._outliving())
        for name, value in self.names.items():
            self.names[name] = _Unset(name) if value is _UNSET else value


class _Unset(Lost):
    def __init__(self, name: str) -> None:
        super().__init__(_refusal, f"`{name}` is set in one of its arms only")
