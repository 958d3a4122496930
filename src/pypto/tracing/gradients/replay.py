"""Records the body of a loop again, on other operands or for another trip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pypto.graph import ops, scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar, Var
from pypto.tracing.regions import TracedRegion
from pypto.tracing.tensors import reads
from pypto.tracing.trace import current_trace, error
from pypto.tracing.trips import Carry, Trip

Numbers = Mapping[Var, Scalar]
"""What stands for each variable of the loops that are being recorded again."""


def open_loop(name: str, trips: Scalar) -> tuple[TracedRegion, Var]:
    index = Var(name, 0, trips - 1)
    return TracedRegion(Trip(error, index), trips), index


def replay(body: ops.LoopBody, sources: Sequence[Value], outer: Numbers) -> dict[Value, Value]:
    """One trip, as a copy for each value. It reports no failure, as the loop itself does that."""
    copies, numbers = dict(zip(body.sources, sources, strict=True)), dict(outer)
    inner: dict[ops.LoopBody, list[Carry]] = {}

    def moved(items: Sequence[Scalar]) -> tuple[Scalar, ...]:
        return tuple(scalars.substitute(item, numbers) for item in items)

    for value in body.values:
        inputs, attrs = [copies[x] for x in value.inputs], dict(value.attrs)
        if isinstance(step := attrs.get("step"), ops.Proviso):
            current_trace().take(ops.Proviso(scalars.substitute(step.condition, numbers)))
        elif isinstance(step, ops.ScalarRead):
            numbers[step.variable] = _read(inputs[0], *moved([step.offset]))
        elif value.op is ops.loop:
            if attrs["carried"] is not None:
                if attrs["body"] not in inner:
                    inner[attrs["body"]] = _whole_loop(attrs["body"], inputs, numbers)
                copies[value] = inner[attrs["body"]][attrs["carried"]].result
        else:
            if "offsets" in attrs:
                attrs["offsets"] = moved(attrs["offsets"])
            if isinstance(attrs.get("fill"), scalars.Expr):
                (attrs["fill"],) = moved([attrs["fill"]])
            shape = moved(value.shape)
            copy = copies[value] = value.op.record(inputs, value.dtype, shape, shape, **attrs)
            copy.name, copy.location = copy.name or value.name, value.location
    return copies


def _read(source: Value, offset: Scalar) -> Scalar:
    fill: Scalar | None = source.attrs["fill"] if source.op is ops.full else None
    return reads.read(source, offset) if fill is None else fill


def next_trip(
    region: TracedRegion, body: ops.LoopBody, operands: Sequence[Value], numbers: Numbers
) -> list[Carry]:
    """Makes the open `region` do what `body` does. Gives a carry for each operand."""
    carries = [region.carry(x.name, new) for x, new in zip(body.sources, operands, strict=True)]
    assert region.trip.index is not None
    copies = replay(body, [x.source for x in carries], {**numbers, body.index: region.trip.index})
    for at, end in body.carried.items():
        carries[at].end, carries[at].is_counter = copies[end], at in body.counters
    region.proceed = None if body.proceed is None else carries[body.proceed]
    return carries


def _whole_loop(body: ops.LoopBody, operands: Sequence[Value], numbers: Numbers) -> list[Carry]:
    region, _ = open_loop(body.index.name, scalars.substitute(body.trips, numbers))
    carries = next_trip(region, body, operands, numbers)
    region.close()
    return carries
