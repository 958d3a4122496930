"""Passes gradients back through the values of a trace.

A loop is reversed by a loop, which works out each trip again from the state that it began with. A
first pass keeps those states, and nothing else is stored.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from pypto.graph import ops, scalars
from pypto.graph.dtypes import F32, I64
from pypto.graph.ir import Shape, Value, ancestors
from pypto.graph.scalars import Scalar
from pypto.tracing.gradients.replay import next_trip, open_loop, replay
from pypto.tracing.gradients.rules import Patch, Term, no_gradient, plus, shares_of, zeros
from pypto.tracing.tensors import indexing, layout, reads
from pypto.tracing.tensors.pointwise import cast
from pypto.tracing.trace import current_trace


def has_gradient(value: Value) -> bool:
    """A cast to a low-bit float quantises, as one to an integer does."""
    return value.dtype.is_float and not value.dtype.is_low_bit


def gradients_of(
    outputs: Sequence[Value], gradients: Sequence[Value], inputs: Sequence[Value]
) -> list[Value]:
    """Of the sum of each output times its gradient, for each input and in its dtype."""
    trace, sweep = current_trace(), _Sweep(inputs)
    trace.refuse_among(ancestors(outputs))
    with trace.updating():
        for output, gradient in zip(outputs, gradients, strict=True):
            sweep.terms[output].append(layout.broadcast_to(cast(gradient, F32), output.shape))
        sweep.run(outputs)
        results = [cast(sweep.total(value), value.dtype) for value in inputs]
    trace.settle(False)
    return results


def pulled_back(function: Callable[[Value], Value], operand: Value, gradient: Value) -> Value:
    """The gradient of `function` at `operand`, even if it also uses that tensor in other ways."""
    own = ops.reshape.record([operand], operand.dtype, operand.shape, operand.shape)
    own.name = own.name or operand.name or "operand"  # so that nothing looks through it
    return gradients_of([function(own)], [gradient], [own])[0]


class _Sweep:
    def __init__(self, inputs: Collection[Value]) -> None:
        self.inputs = inputs
        self.terms: dict[Value, list[Term]] = defaultdict(list)
        self.varying = set(inputs)

    def run(self, outputs: Sequence[Value]) -> None:
        needed = ancestors(outputs, stop_at=self.inputs).difference(self.inputs)
        values = [x for x in current_trace().body if isinstance(x, Value) and x in needed]
        loops: dict[ops.LoopBody, list[Value]] = defaultdict(list)
        for value in values:
            if has_gradient(value) and not self.varying.isdisjoint(value.inputs):
                self.varying.add(value)
                if value.op is ops.loop:
                    loops[value.attrs["body"]].append(value)
        for value in (x for x in reversed(values) if x in self.varying):
            if value.op is ops.loop:
                if value is (results := loops[value.attrs["body"]])[0]:
                    self._reverse_loop(results)
            elif value.op in (ops.cast, ops.reshape):
                self._pass_through(value)
            elif self.terms[value]:
                for operand, term in shares_of(value, self.total(value)):
                    if operand in self.varying:
                        self.terms[operand].append(term())

    def total(self, value: Value) -> Value:
        total = zeros(value.shape)
        for term in sorted(self.terms[value], key=callable):
            total = plus(total, term) if isinstance(term, Value) else term(total)
        return total

    def _pass_through(self, value: Value) -> None:
        """Patches stay patches, so that a trip touches only its own part of a large gradient."""
        terms, (operand,) = self.terms[value], value.inputs
        if any(isinstance(term, Value) for term in terms):
            self.terms[operand].append(layout.reshape(self.total(value), operand.shape))
        else:
            self.terms[operand] += [_reshaped(x, value.shape) for x in terms if callable(x)]

    def _reverse_loop(self, results: Sequence[Value]) -> None:
        body, operands = results[0].attrs["body"], results[0].inputs
        if not any(self.terms[result] for result in results):
            return
        if body.trips == ops.FOREVER:
            raise no_gradient(results[0], "a `while` loop, whose trips have no bound")
        carried = [at for at in body.carried if has_gradient(operands[at])]
        starts = {at: zeros(operands[at].shape) for at in carried}
        starts |= {x.attrs["carried"]: self.total(x) for x in results}
        for at, operand in enumerate(operands):
            if at not in body.carried and operand in self.varying:
                starts[at] = self.total(operand)
                del self.terms[operand]
        histories = {} if body.trips == 1 else _histories(body, operands)

        region, index = open_loop(body.index.name, body.trips)
        trip = body.trips - 1 - index
        sources = [
            _state(histories[at], trip, at in body.counters)
            if at in histories
            else region.carry(body.sources[at].name, operand).source
            for at, operand in enumerate(operands)
        ]
        if body.proceed in histories:
            current_trace().take(ops.Proviso(scalars.truth(sources[body.proceed].attrs["fill"])))
        sums = {at: region.carry(f"grad_{body.sources[at].name}", x) for at, x in starts.items()}
        copies, inner = (
            replay(body, sources, {body.index: trip}),
            _Sweep([sources[at] for at in sums]),
        )
        for at, carry in sums.items():
            inner.terms[copies[body.carried[at]] if at in carried else sources[at]].append(
                carry.source
            )
        inner.run([copies[body.carried[at]] for at in carried])
        for at, carry in sums.items():
            total = inner.total(sources[at])
            carry.end = None if total is carry.source else total
        region.close()
        for at, carry in sums.items():
            self.terms[operands[at]].append(carry.result)


def _reshaped(patch: Patch, shape: Shape) -> Patch:
    return lambda total: layout.reshape(patch(layout.reshape(total, shape)), total.shape)


def _histories(body: ops.LoopBody, operands: Sequence[Value]) -> dict[int, Value]:
    """Each carried operand as each trip finds it. The kernel keeps only those that are read."""
    region, index = open_loop(body.index.name, body.trips)
    carries, histories = next_trip(region, body, operands, {}), {}
    for at in body.carried:
        state = carries[at].source
        kept = histories[at] = region.blank(
            f"{state.name}_history", (body.trips, *state.shape), state.dtype
        )
        state = ops.full((), reads.read(state, 0), I64) if at in body.counters else state
        kept.end = indexing.splice(kept.source, 0, index, layout.unsqueeze(state, 0))
    region.close()
    return {at: history.result for at, history in histories.items()}


def _state(history: Value, trip: Scalar, is_counter: bool) -> Value:
    if is_counter:
        return ops.full((), reads.read(history, trip), I64)
    return layout.reshape(layout.narrow(history, 0, trip, 1), history.shape[1:])
