"""Code that the kernel runs as often as only it knows: the body of a loop, or an arm of a branch.

It is traced once. What leaves it does so as a carried operand of the loop that it becomes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Protocol

from pypto.error import FeError
from pypto.graph import ops, scalars
from pypto.graph.dtypes import I64, DataType
from pypto.graph.ir import Value, ancestors
from pypto.graph.scalars import Scalar, Var
from pypto.tracing.computation import CheckFailure, DataCheck, TensorType
from pypto.tracing.control_syntax import PREFIX
from pypto.tracing.tensors import indexing, reads
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import Trace, current_trace
from pypto.tracing.trips import Carry, Trip

_EXACT_IN_FLOAT64 = (ops.cast, ops.full, ops.load)
_FACTORS = (ops.mul, ops.div, ops.sqrt, ops.rsqrt)


class Library(Protocol):
    def is_tensor(self, value: Any) -> bool: ...

    def is_number(self, tensor: Any) -> bool:
        """Whether it stands for a Python number."""

    def handle_of(self, tensor: Any) -> Handle: ...

    def tensor_like(self, like: Any, value: Value) -> Any: ...

    def number(self, value: Value) -> Any:
        """As `.item()` gives it."""

    def type_of(self, tensor: Any) -> object: ...


class Lost:
    """Stands for what a region has left in a variable, where we do not know that."""

    def __init__(self, refusal: Callable[[str], FeError], why: str) -> None:
        self.refusal, self.why = refusal, why

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise self.refusal(self.why)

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


class TracedRegion:
    """It is open from its making until `close`. An arm has one trip and a `condition`."""

    def __init__(self, trip: Trip, trips: Scalar = 1, condition: Scalar = 1) -> None:
        self.trace = trace = current_trace()
        self.trip, self.trips, self.condition = trip, trips, condition
        self.carries: list[Carry] = []
        self.proceed: Carry | None = None
        self._first, self._earlier_checks = len(trace.body), set(trace.checks)
        self._assumed = list(trace.asserted), dict(trace.index_checks)
        self._exports: dict[Scalar, Callable[[], Scalar]] = {}
        trace.trips.append(trip)
        trace.at_border()
        if trip.index is not None:
            trace.new_run_time(trip.index)
        if condition != 1:
            trace.take(ops.Proviso(condition))

    def refuse(self, why: str) -> NoReturn:
        raise self.trip.refusal(why)

    def is_local(self, *numbers: Scalar) -> bool:
        return not self.trip.variables.isdisjoint(scalars.variables_of(*numbers))

    def carry(self, name: str, initial: Value) -> Carry:
        source = self.trace.load(_plain(name), TensorType(initial.shape, initial.dtype))
        self.carries.append(Carry(initial, source))
        return self.carries[-1]

    def blank(self, name: str, shape: Sequence[Scalar], dtype: DataType) -> Carry:
        return self.carry(name, ops.full(tuple(shape), 0, dtype))

    def counter(self, name: str, initial: Scalar) -> Carry:
        carry = self.carry(name, ops.full((), initial, I64))
        carry.is_counter = True
        return carry

    def advanced(self, name: str, step: Scalar) -> tuple[Scalar, Callable[[], Scalar]]:
        """The sum of `step` over the trips before, and what gives it for all once closed."""
        carry = self.counter(name, 0)
        so_far = reads.read(carry.source, 0)
        carry.end = ops.full((), so_far + step, I64)
        return so_far, functools.partial(final_count, carry)

    def export(self, scalar: Scalar, name: str = "") -> Callable[[], Scalar]:
        """What gives, once the region is closed, the value that `scalar` last had in it."""
        if not self.is_local(scalar):
            return lambda: scalar
        if scalar not in self._exports:
            carry = self.counter(name or "length", 0)
            carry.end = ops.full((), scalar, I64)
            self._exports[scalar] = functools.cache(functools.partial(final_count, carry))
        return self._exports[scalar]

    def export_corner(self, carry: Carry, value: Value) -> None:
        carry.end = indexing.placed(carry.source, [0] * value.rank, value)

    @property
    def written(self) -> set[Handle]:
        return {x for x, carry in self.trip.handles.items() if x.whole is not carry.source}

    def require_innermost(self) -> None:
        if self.trace.trips[-1] is not self.trip:
            self.refuse("an exception or a `return` ends a loop or a branch inside it")

    def close(self) -> None:
        trace, trip = self.trace, self.trip
        self.require_innermost()
        trace.asserted, trace.index_checks = self._assumed
        for handle in self.written:
            trip.handles[handle].end = handle.whole
        checks = [trace.checks.pop(x) for x in list(trace.checks) if x not in self._earlier_checks]
        # A failure must end a `while` round it, whose condition might else never change.
        may_skip = any(x.failure or x.condition != self.condition for x in self._provisos)
        in_while = any(outer.is_endless for outer in trace.trips[:-1])
        is_complete = self._completion() if in_while and may_skip else None
        carries = [*trip.handles.values(), *self.carries]
        values = [x for x in trace.body[self._first :] if isinstance(x, Value)]
        body, operands = enclosed(trace, trip, self.trips, values, carries, checks, self.proceed)
        trace.trips.pop()
        trip.is_over = True
        trace.at_border()
        for at in body.carried:
            carries[at]._result = ops.loop(body, operands, at)
        if body.may_fail:
            keep_checking(trace, ops.loop(body, operands, None))
        trace.settle(False)
        for handle, carry in trip.handles.items():
            handle.leave_loop(carry.result)
        if is_complete:
            trace.take(ops.Proviso(is_complete()))

    @property
    def _provisos(self) -> list[ops.Proviso]:
        return ops.provisos_among(self.trip.steps)

    def _completion(self) -> Callable[[], Scalar]:
        """What tells, once the region is closed, whether each trip that began came to its end."""
        goes_on = self.proceed.end.attrs["fill"] if self.proceed and self.proceed.end else 1
        left = self.trips - (0 if self.trip.index is None else self.trip.index)
        _, done = self.advanced("finished", scalars.select(goes_on, 1, left))
        return lambda: scalars.equal(done(), self.trips * self.condition)


def final_count(counter: Carry) -> Scalar:
    return reads.read(counter.result, 0)


def keep_checking(trace: Trace, finished: Value) -> None:
    trace.checks[finished] = DataCheck(finished, CheckFailure("ValueError", "", 0))


def enclosed(
    trace: Trace,
    trip: Trip,
    trips: Scalar,
    values: Sequence[Value],
    carries: Sequence[Carry],
    checks: Sequence[DataCheck],
    proceed: Carry | None = None,
) -> tuple[ops.LoopBody, list[Value]]:
    """`values` as the body of a loop, and its operands: first the carried ones."""
    steps = set(trip.steps)
    own = [x for x in values if x.op is not ops.load and (x.op is not ops.step or x in steps)]
    inside, carried = set(own), {at: x.end for at, x in enumerate(carries) if x.end}
    roots = [*carried.values(), *(check.condition for check in checks)]
    outer = {x for value in own for x in value.inputs} | {*roots}
    used = ops.needed_by(roots, own, dict.fromkeys(outer - inside, ()))
    trace.refuse_among(used & inside)
    operands = {carry.source: carry.initial for carry in carries}
    in_order = (x for x in trace.body if isinstance(x, Value) and x in used)
    operands |= {x: x for x in in_order if x not in inside and x not in operands}
    kept = tuple(value for value in own if value in used)
    if trace.float64:
        earlier = ancestors(operands.values()) if trip is not trace.root else ()
        if not all(_does_without_pairs(x) for x in (*kept, *earlier) if x in trace.float64):
            raise trip.refusal(
                "it works in float64, which the chip lacks; cast to float32 before it"
            )
    body = ops.LoopBody(
        Var("once", 0, 0) if trip.index is None else trip.index,
        trips,
        (*operands,),
        kept,
        carried,
        [(check.condition, check.failure) for check in checks],
        tuple(at for at, carry in enumerate(carries) if carry.is_counter),
        carries.index(proceed) if proceed else None,
    )
    return body, [*operands.values()]


def _plain(name: str) -> str:
    """`going` for our own `_pypto_going_3_4`."""
    return name.removeprefix(PREFIX).split("_")[0] if name.startswith(PREFIX) else name


def _does_without_pairs(value: Value) -> bool:
    if value.op is ops.cast and value.dtype.is_integer:
        return not value.inputs[0].dtype.is_float or value.inputs[0].op not in _FACTORS
    is_factor = not value.rank and value.op in _FACTORS
    is_zero_test = value.op is ops.ne and ops.constant_of(value.inputs[1]) == 0
    return (
        is_factor
        or is_zero_test
        or value.op in _EXACT_IN_FLOAT64
        or isinstance(value.op, ops.Movement)
    )
