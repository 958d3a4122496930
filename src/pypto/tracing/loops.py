"""A Python loop as a loop of the graph: its body runs once, for a trip that stands for all.

What the trips hand on is found as the body runs: the older tensors that it writes to, the
variables that it sets, and the lists that it appends to. Any other change stops the attempt.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn, Protocol

from pypto.graph import ops, scalars
from pypto.graph.dtypes import I64
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar, Var
from pypto.tracing.computation import CheckFailure, DataCheck, TensorType
from pypto.tracing.loop_syntax import LoopFacts
from pypto.tracing.observer import PlainLoop
from pypto.tracing.symbols import Size, SizeComparison, size, to_scalar
from pypto.tracing.tensors import indexing, layout, reads
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import ancestors, current_trace
from pypto.tracing.trips import Carry, Trip

_PLAIN = (int, float, str, bool, type(None))
_EXACT_IN_FLOAT64 = (ops.cast, ops.full, ops.load)


class Library(Protocol):
    def is_tensor(self, value: Any) -> bool: ...

    def handle_of(self, tensor: Any) -> Handle: ...

    def tensor_like(self, like: Any, value: Value) -> Any: ...

    def type_of(self, tensor: Any) -> object: ...


class Lost:
    """Stands for what a rolled loop has left in a variable, where we do not know that."""

    def __init__(self, site: int, why: str) -> None:
        self.site, self.why = site, why

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise current_trace().give_up(self.site, self.why)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()

    __bool__ = __index__ = __float__ = __iter__ = __call__ = __array__ = __neg__ = refuse
    __getitem__ = __setitem__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = refuse
    __hash__ = __str__ = __format__ = __array_ufunc__ = __len__ = refuse


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"):
    setattr(Lost, f"__{_name}__", Lost.refuse)
    setattr(Lost, f"__r{_name}__", Lost.refuse)


class Stacked(Lost):
    """Stands in a list for the tensors that the trips have appended, one on top of the other."""

    def __init__(self, site: int, like: Any, value: Value, aliases: Iterable[Handle]) -> None:
        super().__init__(site, "a list that it fills can only be stacked or concatenated, as it is")
        self.like, self._stack = like, value
        self._aliases = {handle: handle.whole for handle in aliases}

    @property
    def stack(self) -> Value:
        if any(handle.whole is not value for handle, value in self._aliases.items()):
            self.refuse()
        return self._stack


@dataclass(frozen=True)
class Items:
    """What a `for` can run through by position."""

    count: Scalar
    at: Callable[[Any], Any]


@dataclass
class _Variable:
    carry: Carry
    given: Any
    """What the body finds in it."""


class RolledLoop(PlainLoop):
    items: Items

    def __init__(
        self, items: Items, facts: LoopFacts, frame: FrameType, library: Library, peels: bool
    ) -> None:
        super().__init__(items)
        self.facts, self.frame, self.library, self.peels = facts, frame, library, peels
        self.trace, self.trips = current_trace(), scalars.maximum(items.count - peels, 0)
        self.trip: Trip | None = None
        self.variables: dict[str, _Variable] = {}
        self.appended: list[tuple[list[Any], Any, Value]] = []
        self.may_skip = False

    def __iter__(self) -> Iterator[Any]:
        trace = self.trace
        if self.peels:
            trace.decide(scalars.greater(self.items.count, 0), True)
            yield self.items.at(0)
        index = trace.new_run_time(Var(self.facts.variable, 0, self.trips - 1))
        self.trip = trip = Trip(self.facts.site, index, len(trace.body))
        self.before, self.earlier_checks = dict(self.frame.f_locals), set(trace.checks)
        asserted, index_checks = list(trace.asserted), dict(trace.index_checks)
        olds = {x: self.before[x] for x in self.facts.assigned if x in self.before}
        self.olds = {name: self._handle(x) for name, x in olds.items() if self.library.is_tensor(x)}
        self.old_values = {name: handle.value for name, handle in self.olds.items()}
        starts = {name: self._initial(name) for name in self._exposed()}
        trace.trips.append(trip)
        self.names = {name: self._enter(name, x) for name, x in starts.items() if x is not None}
        trip.first_value = len(trace.body)
        yield self.items.at(size(index + self.peels))
        if trace.trips[-1] is not trip:
            self.refuse("an exception ends a loop inside it")
        trace.asserted, trace.index_checks = asserted, index_checks
        self._close(trip)

    def refuse(self, why: str) -> NoReturn:
        raise self.trace.give_up(self.facts.site, why)

    @property
    def is_tracing(self) -> bool:
        return self.trip is not None and not self.trip.is_over

    def hangs_on(self, condition: Any, goes_on_if: bool) -> Any:
        if not self.is_tracing or self.trip is None:
            return condition
        is_tensor = self.library.is_tensor(condition)
        scalar = reads.scalar_of(self._handle(condition).value) if is_tensor else None
        scalar = condition.expr if isinstance(condition, Size) else scalar
        if scalar is None or not self.trace.is_run_time(scalar):
            return condition
        now = self.frame.f_locals
        if (
            self.appended
            or self.trace.checks.keys() != self.earlier_checks
            or any(handle.whole is not x.source for handle, x in self.trip.handles.items())
            or any(now.get(name) is not x.given for name, x in self.variables.items())
        ):
            self.refuse(
                "a condition that may end a trip must come before all that the trip changes"
            )
        truth, self.may_skip = scalars.truth(scalar), True
        self.trip.prelude.append(ops.Proviso(truth if goes_on_if else scalars.logical_not(truth)))
        return goes_on_if

    def append(self, owner: list[Any], item: Any) -> None:
        is_named = any(self.before.get(name) is owner for name in self.facts.collected)
        aliases = sum(value is owner for value in self.before.values())
        if not is_named or aliases > 1 or any(owner is known for known, *_ in self.appended):
            self.refuse("a trip may append to a list once, and do nothing else with it")
        if self.may_skip or not self.library.is_tensor(item):
            self.refuse("each trip must append one tensor")
        self.appended.append((owner, item, self._handle(item).value))

    def _handle(self, tensor: Any) -> Handle:
        return self.library.handle_of(tensor)

    def _exposed(self) -> list[str]:
        """An inner function may read a variable at any time."""
        facts, shared = self.facts, self.frame.f_code.co_cellvars
        names = (x for x in facts.assigned if x in facts.exposed or x in shared)
        return [name for name in names if name in self.before and name not in facts.targets]

    def _initial(self, name: str) -> Value | None:
        """None for what must stay the same object."""
        value = self.before[name]
        if self.library.is_tensor(value):
            is_in_place = name not in self.facts.rebound and value.ndim
            return None if is_in_place else self._handle(value).value
        return ops.full((), to_scalar(value), I64) if _is_integer(value) else None

    def _enter(self, name: str, initial: Value) -> Any:
        source = self.trace.load(name, TensorType(initial.shape, initial.dtype))
        if self.library.is_tensor(old := self.before[name]):
            given = self.library.tensor_like(old, source)
        else:
            given = size(reads.scalar_of(source))  # type: ignore[arg-type]
        self.variables[name] = _Variable(Carry(initial, source), given)
        return given

    def _close(self, trip: Trip) -> None:
        trace, after = self.trace, dict(self.frame.f_locals)
        ends = {name: self._end_of(name, after.get(name), trip) for name in self.facts.assigned}
        named = {name: end for name, end in ends.items() if end}
        stacks = [self._stack(trip, *each) for each in self.appended]
        handles = {handle: (carry, handle.whole) for handle, carry in trip.handles.items()}
        written = {handle for handle, (carry, end) in handles.items() if end is not carry.source}
        self._refuse_aliases(named, after, written)
        sources = [self._handle(item).root for _, item, _ in self.appended]
        aliases = [root for root in sources if trip not in root.made_in]
        aliases += [self.olds[name].root for name in named.keys() & self.olds.keys()]
        checks = [trace.checks.pop(x) for x in list(trace.checks) if x not in self.earlier_checks]
        carries = [*handles.values(), *named.values(), *stacks]
        body, operands = self._body(trip, carries, checks)
        trace.trips.pop()
        trip.is_over = True
        results = {body.sources[at]: ops.loop(body, operands, at) for at in body.carried}
        if body.may_fail:
            finished = ops.loop(body, operands, None)
            trace.checks[finished] = DataCheck(finished, CheckFailure("ValueError", "", 0))
        trace.settle(False)
        for handle, (carry, _) in handles.items():
            handle.leave_loop(results.get(carry.source, carry.initial))
        self.names = {name: self._lost(name) for name in after if self._is_lost(name, after[name])}
        for name, (carry, _) in named.items():
            if self.library.is_tensor(after[name]):
                final = results.get(carry.source, carry.initial)
                twin = next(other for other in named if after[other] is after[name])
                self.names[name] = self.library.tensor_like(after[name], final)
                self.names[name] = self.names[twin]
                aliases.append(self._handle(self.names[name]))
                trace.bind(name, final)
        for (owner, like, _), (carry, _) in zip(self.appended, stacks, strict=True):
            owner.append(Stacked(trip.site, like, results[carry.source], aliases))

    def _refuse_aliases(
        self, named: Iterable[str], after: dict[str, Any], written: set[Handle]
    ) -> None:
        """A carried tensor is a copy, which a write to what it was a view of would not reach."""
        owners: dict[Handle, Any] = {}
        for name in (name for name in named if self.library.is_tensor(after[name])):
            if name in self.variables and self.olds[name].root in written:
                self.refuse(f"`{name}` starts as a view of a tensor that the loop writes to")
            owner = owners.setdefault(self._handle(after[name]).root, after[name])
            if owner is not after[name]:
                self.refuse(f"`{name}` shares its memory with another variable")
        if any(self._handle(item).root in written for _, item, _ in self.appended):
            self.refuse("it appends a view of a tensor that it writes to")

    def _is_lost(self, name: str, value: Any) -> bool:
        if name not in self.facts.assigned or (
            name in self.before and self._is_as_before(name, value)
        ):
            return False
        is_sure = not self.may_skip and scalars.at_least(self.trips, 1)
        return not (is_sure and type(value) in _PLAIN)

    def _is_as_before(self, name: str, value: Any) -> bool:
        old = self.before[name]
        return old is value or (type(old) is type(value) in _PLAIN and old == value)

    def _lost(self, name: str) -> Lost:
        return Lost(self.facts.site, f"we cannot tell what its last trip leaves in `{name}`")

    def _end_of(self, name: str, value: Any, trip: Trip) -> tuple[Carry, Value] | None:
        """How a variable is carried, and what a trip leaves in it."""
        library, variable = self.library, self.variables.get(name)
        if variable is None:
            if name in self.before and self._is_as_before(name, value):
                return None
            if name in self._exposed() and not isinstance(self.before[name], Lost):
                self.refuse(f"`{name}` changes from trip to trip, and is no tensor or integer")
            return self._last_of(name, value, trip)
        if not library.is_tensor(variable.given):
            if not _is_integer(value):
                self.refuse(f"`{name}` changes its type")
            return variable.carry, ops.full((), to_scalar(value), I64)
        source = variable.carry.source
        if self._handle(variable.given).whole is not source:
            self.refuse(f"`{name}` is both written in place and set anew")
        is_alike = library.is_tensor(value) and library.type_of(value) == library.type_of(
            variable.given
        )
        if not is_alike or self._handle(value).value.shape != source.shape:
            self.refuse(f"`{name}` changes its shape or its type")
        if self._handle(value).root.made_in[-1:] != (trip,):
            self.refuse(f"`{name}` becomes a view of an older tensor")
        return variable.carry, self._handle(value).value

    def _last_of(self, name: str, value: Any, trip: Trip) -> tuple[Carry, Value] | None:
        """A variable that no trip reads from the one before may still be read after the last."""
        if self.may_skip or not self.library.is_tensor(value):
            return None
        handle = self._handle(value)
        # A view is left out: two copies would not show each other's later changes.
        if (
            handle.root is not handle
            or trip not in handle.made_in
            or self._varies(handle.value, trip)
        ):
            return None
        carry, old = self._blank(name, handle.value.shape, handle.value), self.old_values.get(name)
        if not scalars.at_least(self.trips, 1):
            is_alike = old and self.library.type_of(self.before[name]) == self.library.type_of(
                value
            )
            if not (old and is_alike and old.shape == handle.value.shape):
                return None
            carry.initial = old
        return carry, handle.value

    def _varies(self, value: Value, trip: Trip) -> bool:
        read = (step.variable for step in trip.prelude if isinstance(step, ops.ScalarRead))
        return not scalars.variables_of(*value.shape).isdisjoint({trip.index, *read})

    def _blank(self, name: str, shape: tuple[Scalar, ...], like: Value) -> Carry:
        return Carry(
            ops.full(shape, 0, like.dtype), self.trace.load(name, TensorType(shape, like.dtype))
        )

    def _stack(self, trip: Trip, _: list[Any], item: Any, value: Value) -> tuple[Carry, Value]:
        if self._varies(value, trip) or self._handle(item).value is not value:
            self.refuse("the tensors that it appends must have one shape, and stay as they are")
        carry = self._blank(value.name, (_most_trips(trip, self.trips), *value.shape), value)
        row = layout.unsqueeze(value, 0)
        return carry, indexing.splice(carry.source, 0, trip.index, row)

    def _body(
        self, trip: Trip, carries: list[tuple[Carry, Value]], checks: list[DataCheck]
    ) -> tuple[ops.LoopBody, list[Value]]:
        trace = self.trace
        operands = {carry.source: carry.initial for carry, _ in carries}
        carried = {at: end for at, (carry, end) in enumerate(carries) if end is not carry.source}
        own = {x for x in trace.body[trip.first_value :] if isinstance(x, Value)}
        own = {value for value in own if value.op is not ops.load}
        roots = [*carried.values(), *(check.condition for check in checks)]
        outer = {x for value in own for x in value.inputs if x not in own} | {*roots} - own
        used = ancestors(roots, stop_at=outer)
        trace.refuse_among(used & own)
        in_order = [value for value in trace.body if isinstance(value, Value) and value in used]
        operands |= {x: x for x in in_order if x not in own and x not in operands}
        values = tuple(value for value in in_order if value in own)
        wide = [x for x in (*values, *ancestors(operands.values())) if x in trace.float64]
        if any(x.op not in _EXACT_IN_FLOAT64 and not isinstance(x.op, ops.Movement) for x in wide):
            self.refuse("it works in float64, which the chip lacks; cast to float32 before it")
        failures = [(check.condition, check.failure) for check in checks]
        body = ops.LoopBody(
            trip.index, self.trips, (*operands,), trip.prelude, values, carried, failures
        )
        return body, [*operands.values()]


def _is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, Size) and not isinstance(value, SizeComparison))


def _most_trips(trip: Trip, trips: Scalar) -> Scalar:
    """Memory needs a bound on a count from data. A trip past the end of a tensor fails anyway."""
    for step in trip.prelude:
        if (
            isinstance(step, ops.Proviso)
            and step.failure
            and isinstance(step.condition, scalars.Call)
        ):
            end = step.condition.args[0] + trip.index + 1
            if step.condition.function == "ge0" and not current_trace().is_run_time(end):
                return scalars.minimum(trips, scalars.maximum(end, 0))
    return trips
