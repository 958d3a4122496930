"""Keeps a softmax that feeds a matmul in float32, from the scores to the probabilities.

A golden of 16-bit tensors rounds after every op. That takes two casts each time, and hides from
online softmax that the steps are linear.
"""

from __future__ import annotations

from pypto.graph import ops
from pypto.graph.dtypes import F32, is_exact
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten_from
from pypto.tiling.rewrites.simplify import HALF_FLOATS, without_repeats

UNROUNDED = "the steps of a softmax are not rounded to 16 bits"


def widen_softmax(graph: Graph) -> Graph:
    """Gives `graph` itself if there is no rounding to leave out."""
    steps = {
        step for value in graph.values if value.op is ops.matmul for step in _steps(graph, value)
    }
    if not any(x in steps and x.dtype in HALF_FLOATS for step in steps for x in step.inputs):
        return graph
    wide: dict[Value, Value] = {}

    def widened(value: Value) -> Value:
        if value in wide or value.dtype not in HALF_FLOATS:
            return wide.get(value, value)
        if value.op is ops.full and is_exact(value.attrs["fill"]):
            return ops.full(value.shape, value.attrs["fill"], F32)
        return ops.cast(value, F32)

    def rule(original: Value, value: Value) -> Value:
        if original not in steps:
            return value
        operands = [*map(widened, value.inputs)]
        if not value.dtype.is_float:
            return again(value, operands)
        exact = operands[0] if _changes_width(value) else again(value, operands, dtype=F32)
        exact.name = exact.name or value.name
        rounded = ops.cast(exact, value.dtype)
        wide[rounded] = exact
        return rounded

    return without_repeats(rewritten_from(graph, rule))


def _steps(graph: Graph, product: Value) -> set[Value]:
    """The ops from scores to the left operand of `product`, if that is their softmax."""
    found, pending = set(), [product.inputs[0]]
    while pending:
        value = pending.pop()
        is_step = isinstance(value.op, ops.Pointwise | ops.Reduction)
        if is_step and value.op is not ops.bitcast and value not in found:
            found.add(value)
            pending += value.inputs
    if not any(map(_is_shifted_exponential, found)):
        return set()
    steps: set[Value] = set()
    for value in graph.values:
        is_scores = value.shape == product.inputs[0].shape
        if value in found and (is_scores or not steps.isdisjoint(value.inputs)):
            steps.add(value)
    return steps


def _changes_width(value: Value) -> bool:
    is_plain_cast = value.op is ops.cast and value.attrs["mode"] is ops.CastMode.CAST_NONE
    return is_plain_cast and value.dtype.is_float and value.inputs[0].dtype.is_float


def _uncast(value: Value) -> Value:
    while _changes_width(value):
        value = value.inputs[0]
    return value


def _is_shifted_exponential(value: Value) -> bool:
    if value.op is not ops.exp or (shifted := _uncast(value.inputs[0])).op is not ops.sub:
        return False
    scores, peak = map(_uncast, shifted.inputs)
    return peak.op is ops.amax and _uncast(peak.inputs[0]) is scores
