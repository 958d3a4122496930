"""Expansions that repeat one step many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pypto.graph.builder import current_builder
from pypto.graph.dtypes import F32, I32
from pypto.graph.ir import Cell, Value
from pypto.graph.ops.casts import cast
from pypto.graph.ops.movement import expand, reshape
from pypto.graph.ops.reductions import amax
from pypto.graph.ops.sources import load
from pypto.graph.scalars import greater

_STEPS_IN_A_ROUND = 7


def iterate(
    step: Callable[..., Sequence[Value]],
    count: int,
    state: Sequence[Value],
    goes_on: Callable[..., Value],
) -> Sequence[Value]:
    """At least `count` steps, but no more once `goes_on` holds for no element.

    A round is several steps. One of 64-bit types is so long that it is a round by itself.
    """
    builder, proceed = current_builder(), Cell("goes_on")
    steps = 1 if state[0].dtype.size == 8 else _STEPS_IN_A_ROUND
    shape, valid = expand.broadcast([(x.shape, x.valid) for x in state])
    buffers = [builder.local("carried", shape, x.dtype) for x in state]
    verdict = builder.local("goes_on", (1,), I32)

    def run_round(values: Sequence[Value]) -> None:
        for _ in range(steps):
            values = step(*values)
        values = [expand(value, shape, valid) for value in values]
        for value, buffer in zip(values, buffers, strict=True):
            builder.store(value, buffer)
        is_any = cast(goes_on(*values), F32)
        for axis in reversed(range(is_any.rank)):
            is_any = amax(is_any, axis)
        builder.store(reshape(cast(is_any, I32), (1,)), verdict)
        builder.set_cell(proceed, greater(builder.read_element(verdict, (0,)), 0))

    def restore() -> list[Value]:
        return [load(buffer, valid=valid) for buffer in buffers]

    builder.set_cell(proceed, 1)
    run_round(state)
    with builder.loop((count - 1) // steps, "round", proceed):
        run_round(restore())
    return restore()
