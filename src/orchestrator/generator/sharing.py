"""Rewrites reductions that would run on a few cores while the others wait."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from orchestrator.generator.blocks import Blocking
from orchestrator.generator.dataflow import Dataflow, again
from orchestrator.generator.running import partial, set_aside
from orchestrator.phase import Phase
from pypto.graph import ops
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar


def share_reductions(flow: Dataflow, phase: Phase, bounds: Mapping[Scalar, int]) -> Dataflow:
    def rewritten(flow: Dataflow, rule: Callable[[Blocking, Value, Value], Value]) -> Dataflow:
        blocking, originals = Blocking(flow, phase, bounds), iter(flow.values)
        return flow.rewritten(lambda value: rule(blocking, next(originals), value))

    return rewritten(rewritten(flow, _after_the_rows), _in_shares)


def _after_the_rows(blocking: Blocking, original: Value, value: Value) -> Value:
    """A number for each long row is stored by a parallel loop, and reduced afterwards."""
    if isinstance(value.op, ops.Reduction) and blocking.sums_up_rows(original):
        return again(value, set_aside(value.inputs[0]))
    return value


def _in_shares(blocking: Blocking, original: Value, value: Value) -> Value:
    """Each core reduces a share of a long axis, and the shares are reduced last."""
    if isinstance(value.op, ops.Reduction) and (lanes := blocking.lanes(original)) > 1:
        shares = partial(value, lanes)
        shares.name = f"{value.name or value.op.name}_shares"
        total = value.op(shares, value.attrs["axis"])
        # Worked out between two later loops, it would keep them from being spread as one.
        return set_aside(total) if blocking.is_used_along_its_axis(original) else total
    return value
