"""Chooses how to run each loop, and watches what a rolled one does to Python's own objects."""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from pypto.graph import scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Var
from pypto.tracing.loop_syntax import LoopFacts
from pypto.tracing.loops import Items, RolledLoop, Stacked
from pypto.tracing.observer import Observer, PlainLoop
from pypto.tracing.symbols import Size, size, to_scalar
from pypto.tracing.tensors import layout, reads
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import MAX_VALUES, current_trace, too_many_operations
from pypto.tracing.trips import Treatment

LONG_LOOP, LONG_UNROLLED = 32, 2000
"""Trips and ops. A loop with more of both is rolled; a shorter one is faster unrolled."""
_VALUES_TO_JUDGE_BY = 1000
_CONTAINERS = (list, dict, set, deque, bytearray, np.ndarray, Iterator)
_CHANGES = {
    *("append", "appendleft", "extend", "extendleft", "insert", "pop", "popleft", "popitem"),
    *("remove", "clear", "sort", "reverse", "rotate", "update", "setdefault", "add", "discard"),
    *("fill", "put", "send", "__next__", "__setitem__", "__iadd__"),
}


class _Lazy:
    """A `range`, `zip` or the like that a rolled loop can follow. Otherwise it acts as that."""

    def __init__(self, items: Items, original: Callable[[], Any]) -> None:
        self.items, self.original = items, functools.cache(original)

    def __iter__(self) -> Iterator[Any]:
        items: Iterable[Any] = self.original()
        return iter(items)

    def __next__(self) -> Any:
        return next(self.original())

    def __len__(self) -> int:
        return len(self.original())

    def __getitem__(self, key: Any) -> Any:
        return self.original()[key]

    @property
    def is_fresh(self) -> bool:
        return not self.original.cache_info().currsize


class LoopWatcher(Observer):
    joiners: dict[Any, bool]
    """The library's functions that join a list of tensors, and whether each adds an axis."""

    def __init__(self) -> None:
        self.rolled: list[RolledLoop] = []
        self.containers: dict[int, tuple[Any, int]] = {}
        """Those made in rolled loops, with the depth at which."""
        self.has_stacks = False
        self.iterators: dict[Any, Callable[..., Any]] = {
            range: self._range,
            enumerate: self._enumerate,
            zip: self._zip,
            reversed: self._reversed,
        }

    def is_tensor(self, value: Any) -> bool:
        raise NotImplementedError

    def handle_of(self, tensor: Any) -> Handle:
        raise NotImplementedError

    def tensor_like(self, like: Any, value: Value) -> Any:
        raise NotImplementedError

    def type_of(self, tensor: Any) -> object:
        """All that decides how it promotes."""
        raise NotImplementedError

    def may_roll(self) -> bool:
        return True

    def trips(self, items: Any) -> Any:
        return _within_limit(items) if isinstance(items, range) else items

    def loop(self, items: Any, facts: tuple[Any, ...], is_straight: bool) -> PlainLoop:
        known, loops = LoopFacts(*facts), current_trace().loops
        positions, treatment = self._items(items), loops.chosen.get(known.site)
        if positions is None or not self.may_roll():
            self._advanced(items)
            return PlainLoop(self.trips(items) if is_straight else items)
        is_fixed = isinstance(positions.count, int)
        peels = treatment is Treatment.PEEL
        if is_fixed and (treatment in (None, Treatment.UNROLL) or positions.count in (0, peels)):
            plain = self.trips(items) if is_straight else items
            return PlainLoop(plain if treatment else _on_trial(plain, positions, known.site))
        loops.fixed_trips[known.site] = is_fixed and loops.fixed_trips.get(known.site, True)
        self.rolled.append(RolledLoop(positions, known, sys._getframe(1), self, peels))
        return self.rolled[-1]

    @property
    def _open(self) -> list[RolledLoop]:
        return [loop for loop in self.rolled if loop.is_tracing]

    def made(self, container: Any) -> Any:
        if depth := len(current_trace().trips):
            self.containers[id(container)] = container, depth
        return container

    def bound(self, name: str, value: Any) -> None:
        """A number that is read from a tensor is called after its first variable."""
        if (
            isinstance(value, Size)
            and isinstance(value.expr, Var)
            and value.expr.name.endswith(reads.UNNAMED)
        ):
            value.expr.name = name

    def _depth_of(self, container: Any) -> int:
        return self.containers.get(id(container), (None, 0))[1]

    def changed(self, owner: Any, is_attribute: bool = False) -> Any:
        is_tracked = self.is_tensor(owner) and not is_attribute
        if not is_tracked and self._depth_of(owner) < len(current_trace().trips):
            what = (
                f"sets `{owner}`" if isinstance(owner, str) else f"changes a {type(owner).__name__}"
            )
            self._open[-1].refuse(f"it {what} that is older than the trip")
        return owner

    def _advanced(self, items: Any) -> None:
        """A generator may well be the trip's own, but we cannot tell."""
        if (
            current_trace().trips
            and isinstance(items, Iterator)
            and type(items) not in self.iterators
        ):
            self.changed(items)

    def subject(self, container: Any) -> Any:
        self._refuse_stacks(container)
        return container

    def _refuse_stacks(self, *values: Any) -> None:
        for value in values if self.has_stacks else ():
            if stacks := _stacks_in(value):
                stacks[0].refuse()

    def watched(self, function: Any, callee: Any) -> Any:
        """What to call for `function`, given that it would otherwise be `callee`."""
        trips, owner = current_trace().trips, getattr(function, "__self__", None)
        is_change = isinstance(owner, _CONTAINERS) and function.__name__ in _CHANGES
        if is_change and type(owner) is list and function.__name__ == "append":
            if trips and self._depth_of(owner) == len(trips) - 1:
                self.has_stacks = True
                return functools.partial(self._open[-1].append, owner)
            self.changed(owner)
            return callee
        if trips and (is_change or any(function is x for x in (next, setattr, delattr))):
            self.changed(owner if is_change else function)
        if self.has_stacks and function is not list and function is not tuple:
            self._refuse_stacks(owner)
            return functools.partial(self._call_with_stacks, function, callee)
        return callee

    def _call_with_stacks(self, function: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        adds_axis = next((x for joiner, x in self.joiners.items() if joiner is function), None)
        options = [*args[1:], *(kwargs[key] for key in kwargs.keys() & {"dim", "axis"})]
        is_plain = len(options) == len(args) + len(kwargs) - 1 <= 1
        if adds_axis is None or not (args and _stacks_in(args[0]) and is_plain):
            self._refuse_stacks(*args, *kwargs.values())
            return callee(*args, **kwargs)
        return self._joined(args[0], int(options[0]) if options else 0, adds_axis)

    def _joined(self, items: Sequence[Any], axis: int, adds_axis: bool) -> Any:
        first, parts = _stacks_in(items)[0], []
        rank = first.stack.rank - (not adds_axis)
        axis = layout.normalise_axis(axis, rank)
        for item in items:
            like = item.like if isinstance(item, Stacked) else item
            if not self.is_tensor(like) or like.dtype != first.like.dtype:
                first.refuse()
            if isinstance(item, Stacked):
                order = [*range(1, axis + 1), 0, *range(axis + 1, item.stack.rank)]
                part = layout.permute(item.stack, order)
                merged = (*part.shape[:axis], scalars.product(part.shape[axis : axis + 2]))
                parts.append(
                    part if adds_axis else layout.reshape(part, merged + part.shape[axis + 2 :])
                )
            else:
                value = self.handle_of(item).value
                parts.append(layout.unsqueeze(value, axis) if adds_axis else value)
        if len(items) == 1:  # the libraries refuse to join nothing
            current_trace().decide(scalars.greater(first.stack.shape[0], 0), True)
        return self.tensor_like(first.like, layout.concat(parts, axis))

    # What a `for` runs through

    def _items(self, items: Any) -> Items | None:
        if isinstance(items, _Lazy):
            return items.items if items.is_fresh else None
        if isinstance(items, range) and abs(items.stop - items.start) < sys.maxsize:
            return Items(len(items), lambda at: items.start + at * items.step)
        if self.is_tensor(items) and items.ndim:
            return Items(self.handle_of(items).value.shape[0], lambda at: items[at])
        return None

    def _range(self, *args: Any) -> Any:
        scalar = (
            reads.scalar_of(self.handle_of(x).value) if self.is_tensor(x) else None for x in args
        )
        bounds = [x if read is None else size(read) for x, read in zip(args, scalar, strict=True)]
        if not any(isinstance(x, Size) for x in bounds[:2]):
            return range(*bounds)
        start, stop = map(to_scalar, [0, *bounds][:2] if len(bounds) == 1 else bounds[:2])
        step = range(0, 1, *bounds[2:]).step
        length = scalars.maximum(stop - start if step > 0 else start - stop, 0)
        items = Items(scalars.ceil_divide(length, abs(step)), lambda at: size(start) + at * step)
        return _Lazy(items, lambda: range(*bounds))

    def _enumerate(self, iterable: Any, start: Any = 0) -> Any:
        if (inner := self._items(iterable)) is None:
            return enumerate(iterable, start)
        items = Items(inner.count, lambda at: (start + at, inner.at(at)))
        return _Lazy(items, lambda: enumerate(iterable, start))

    def _zip(self, *iterables: Any, **options: Any) -> Any:
        inner = [items for items in map(self._items, iterables) if items]
        is_even = len({items.count for items in inner}) == 1 or not options.get("strict")
        if not inner or len(inner) < len(iterables) or not is_even:
            return zip(*iterables, **options)  # noqa: B905
        count = scalars.minimum(*(items.count for items in inner))
        items = Items(count, lambda at: tuple(each.at(at) for each in inner))
        return _Lazy(items, lambda: zip(*iterables, **options))  # noqa: B905

    def _reversed(self, sequence: Any) -> Any:
        if self.is_tensor(sequence) or (inner := self._items(sequence)) is None:
            return reversed(sequence)
        items = Items(inner.count, lambda at: inner.at(size(inner.count) - 1 - at))
        return _Lazy(items, lambda: reversed(sequence))


def _stacks_in(value: Any) -> list[Stacked]:
    return [x for x in value if isinstance(x, Stacked)] if type(value) in (list, tuple) else []


def _on_trial(items: Any, positions: Items, site: int) -> Iterator[Any]:
    """Unrolls a loop, until that proves to make too much of it."""
    trace, count = current_trace(), int(positions.count)  # type: ignore[arg-type]
    trace.loops.unrolling.append(site)
    start = len(trace.body)
    for done, item in enumerate(items):
        if (
            count > LONG_LOOP
            and done > 2
            and (len(trace.body) - start) * count > LONG_UNROLLED * done
        ):
            raise trace.loops.choose(site, Treatment.ROLL)
        yield item
    trace.loops.unrolling.remove(site)


def _within_limit(trips: range) -> Iterator[int]:
    """Refuses as soon as the leanest trip so far, repeated, would pass the limit."""
    values = current_trace().body
    start, leanest = len(values), MAX_VALUES
    for trip in trips:
        before = len(values)
        yield trip
        leanest, left = min(leanest, len(values) - before), (trips[-1] - trip) // trips.step
        is_settled = len(values) - start >= _VALUES_TO_JUDGE_BY and trip in trips[2:]
        if is_settled and len(values) + leanest * left > MAX_VALUES:
            raise too_many_operations()
