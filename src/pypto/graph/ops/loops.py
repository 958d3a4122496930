"""A loop among whole tensors: its trips read scalars from tensors, and carry tensors on."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from pypto.graph import scalars
from pypto.graph.dtypes import BOOL, Array
from pypto.graph.ir import Failure, Value
from pypto.graph.ops.base import AxisMap, Resolve, Role, TypedOp
from pypto.graph.scalars import Scalar, Var


@dataclass(frozen=True)
class ScalarRead:
    variable: Var
    tensor: Value
    """One of the body's `sources`."""
    offset: Scalar


@dataclass(frozen=True)
class Proviso:
    """The trip ends here unless `condition` holds. With a `failure`, the kernel then fails."""

    condition: Scalar
    failure: Failure | None = None


Prelude: TypeAlias = "Sequence[ScalarRead | Proviso]"


@dataclass(frozen=True, eq=False)
class LoopBody:
    index: Var
    trips: Scalar
    sources: tuple[Value, ...]
    """What stands in the body for each operand of the loop, as it is when a trip begins."""
    prelude: Prelude
    values: tuple[Value, ...]
    carried: Mapping[int, Value]
    """By an operand's position: what it becomes."""
    checks: Sequence[tuple[Value, Failure]]

    @property
    def may_fail(self) -> bool:
        return bool(self.checks) or any(getattr(step, "failure", None) for step in self.prelude)

    def needed_for(self, results: Iterable[int]) -> set[Value]:
        """The sources and values on which these carried operands, and the checks, depend."""
        nexts = {self.sources[at]: value for at, value in self.carried.items()}
        pending = [self.sources[at] for at in results] + [value for value, _ in self.checks]
        pending += [step.tensor for step in self.prelude if isinstance(step, ScalarRead)]
        needed, sources = set[Value](), set(self.sources)
        while pending:
            if (value := pending.pop()) not in needed:
                needed.add(value)
                pending += (
                    [nexts[value]] if value in nexts else () if value in sources else value.inputs
                )
        return needed


class LoopResult(TypedOp):
    """What the operand at `carried` is after the last trip. Without one: true, at that time."""

    def __call__(self, body: LoopBody, operands: Sequence[Value], carried: int | None) -> Value:
        dtype, shape = (
            (BOOL, ()) if carried is None else (operands[carried].dtype, operands[carried].shape)
        )
        return self.record(operands, dtype, shape, shape, body=body, carried=carried)

    def axes(self, value: Value) -> tuple[AxisMap, ...]:
        return tuple((Role.BROADCAST,) * operand.rank for operand in value.inputs)

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: Resolve) -> Array:
        body: LoopBody = value.attrs["body"]
        arrays = list(inputs)
        for trip in range(resolve(body.trips)):
            for at, array in _run_trip(body, trip, arrays, resolve).items():
                arrays[at] = array
        return np.array(True) if value.attrs["carried"] is None else arrays[value.attrs["carried"]]


def _run_trip(
    body: LoopBody, trip: int, arrays: Sequence[Array], outer: Resolve
) -> dict[int, Array]:
    known, numbers = dict(zip(body.sources, arrays, strict=True)), {body.index: trip}

    def resolve(scalar: Scalar) -> int:
        return outer(scalars.substitute(scalar, numbers))

    for step in body.prelude:
        if isinstance(step, ScalarRead):
            numbers[step.variable] = int(known[step.tensor].flat[resolve(step.offset)])
        elif not resolve(step.condition):
            return {}
    for value in body.values:
        known[value] = value.op.evaluate(value, [known[x] for x in value.inputs], resolve)
    return {at: known[value] for at, value in body.carried.items()}


loop = LoopResult("loop")
