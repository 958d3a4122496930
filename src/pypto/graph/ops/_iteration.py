"""Expansions that repeat one step many times."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pypto.graph.builder import current_builder
from pypto.graph.ir import Value
from pypto.graph.ops.movement import expand
from pypto.graph.ops.sources import load


def iterate(
    step: Callable[..., Sequence[Value]], count: int, state: Sequence[Value]
) -> Sequence[Value]:
    """Unrolled, but for 64-bit types: their steps are so long that they need a real loop."""
    if state[0].dtype.size < 8:
        for _ in range(count):
            state = step(*state)
        return state

    builder = current_builder()
    shape, valid = expand.broadcast([(x.shape, x.valid) for x in state])
    buffers = [builder.local("carried", shape, x.dtype) for x in state]

    def save(values: Sequence[Value]) -> None:
        for value, buffer in zip(values, buffers, strict=True):
            builder.store(expand(value, shape, valid), buffer)

    def restore() -> list[Value]:
        return [load(buffer, valid=valid) for buffer in buffers]

    save(state)
    with builder.loop(count, "step"):
        save(step(*restore()))
    return restore()
