"""Python's own arithmetic on floats from tensors, in pairs. This works inside loops too."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.float64 import pairs
from pypto.tracing.float64.pairs import Pair
from pypto.tracing.float64.refine import LOW_PART, ONE_TO_ONE
from pypto.tracing.trace import current_trace, unrounded


def rounded_in_pairs(rounded: Value, reads: Collection[Value]) -> Value:
    """`int(ratio.item() * 10)` is 6 for a ratio of 0.7, and would be 7 in float32."""
    trace = current_trace()
    expressions = {x.value: x.expression for x in trace.host_scalars.values()}

    @cache
    def pair_of(value: Value) -> Pair:
        if value in reads or value.dtype is not F32:
            return Pair(value)
        if (number := unrounded(value)) is not None:
            return pairs.constant(number)
        if value in expressions:
            return Pair(value, trace.host_scalar(LOW_PART.format(expressions[value])))
        if value.op in ONE_TO_ONE:
            return ONE_TO_ONE[value.op](*map(pair_of, value.inputs))
        return Pair(value)

    if rounded.dtype is F32:
        return pairs.normalised(pair_of(rounded)).high
    if rounded.op is ops.cast and (number := pair_of(rounded.inputs[0])).low:
        return pairs.to_integer(number, rounded.dtype)
    return rounded
