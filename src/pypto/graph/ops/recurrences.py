"""The one op of a computation that holds a loop: a state that is updated along a sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pypto.graph import scalars
from pypto.graph.builder import Builder, argument, current_builder
from pypto.graph.dtypes import Array
from pypto.graph.ir import Value
from pypto.graph.ops.arrangement import narrow
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp
from pypto.graph.ops.sources import load
from pypto.graph.scalars import Var


@dataclass(frozen=True, eq=False)
class Update:
    """The graph of one step."""

    trip: Var
    loads: tuple[Value, ...]
    """The history, and then the recurrence's operands after the initial state."""
    values: tuple[Value, ...]
    state: Value
    is_reversed: bool

    @property
    def first_row(self) -> scalars.Scalar:
        """Of the history: where the initial state lies."""
        return self.loads[0].shape[0] - 1 if self.is_reversed else 0

    @property
    def row(self) -> scalars.Scalar:
        """Where `state` goes."""
        return self.first_row - self.trip - 1 if self.is_reversed else self.trip + 1


class Recurrence(TypedOp):
    """Gives the history: every state in the order of the sequence, with the initial one."""

    def __call__(
        self,
        update: Callable[..., Value],
        initial: Value,
        sequence: Value,
        constants: Sequence[Value],
        is_reversed: bool,
    ) -> Value:
        """`update(state, item, *constants)` gives the next state.

        States and items have a first axis of extent 1, as `initial` has.
        """
        length, location = sequence.shape[0], current_builder().location
        shape = (length + 1, *initial.shape[1:])
        trip = Var("trip", 0, length - 1)
        place = length - 1 - trip if is_reversed else trip
        with Builder() as builder:
            builder.location = location
            kinds = [(shape, initial.dtype), *((x.shape, x.dtype) for x in (sequence, *constants))]
            history, items, *others = loads = [load(argument("", *kind)) for kind in kinds]
            for loaded, operand in zip(loads[1:], (sequence, *constants), strict=True):
                loaded.name = operand.name
            before = narrow(history, 0, place + int(is_reversed), 1)
            state = update(before, narrow(items, 0, place, 1), *others)
        values = tuple(value for value in builder.body if isinstance(value, Value))
        step = Update(trip, tuple(loads), values, state, is_reversed)
        operands = [initial, sequence, *constants]
        return self.record(operands, initial.dtype, shape, shape, axis=0, update=step)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        """The steps choose their own blocks, so only the initial state is tied to the result."""
        others = ((Role.BROADCAST,) * operand.rank for operand in value.inputs[1:])
        return (Role.BROADCAST, *range(1, value.rank)), *others

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        update: Update = value.attrs["update"]
        history = np.empty([resolve(extent) for extent in value.shape], value.dtype.numpy)
        history[resolve(update.first_row)] = inputs[0][0]
        for trip in range(len(history) - 1):

            def in_trip(scalar: scalars.Scalar, trip: int = trip) -> int:
                return resolve(scalars.substitute(scalar, {update.trip: trip}))

            known = dict(zip(update.loads, [history, *inputs[1:]], strict=True))
            for step in (step for step in update.values if step not in update.loads):
                known[step] = step.op.evaluate(step, [known[x] for x in step.inputs], in_trip)
            history[in_trip(update.row)] = known[update.state][0]
        return history


recurrence = Recurrence("recurrence")
