"""A float32 matrix times bfloat16 weights, with the weights left as they are.

A float32 number is exactly the sum of three bfloat16 ones. The cube multiplies those four times as
fast, and the vector cores need not widen the weights for it.
"""

from __future__ import annotations

import functools
import operator

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BF16, F32, I32
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import again, rewritten_from
from pypto.tiling.blocking.block_sizes import MATRIX_COLUMNS
from pypto.tiling.rewrites.matmul_operands import narrow_source, narrowed

_TOP_HALF = -(1 << 16)
_NEGLIGIBLE = 2.0**-40


def products_in_bfloat16(graph: Graph) -> Graph:
    users = graph.users()

    def rule(original: Value, value: Value) -> Value:
        if value.op is not ops.matmul or narrow_source(value.inputs[1]) is not BF16:
            return value
        left, right = value.inputs
        if left.dtype is not F32 or not scalars.at_least(value.shape[-1], 2 * MATRIX_COLUMNS):
            return value
        weights = narrowed(right)
        total = functools.reduce(operator.add, (again(value, [x, weights]) for x in _terms(left)))
        # Slices of heads would each become a narrow matmul.
        is_regrouped = any(
            x.op is ops.reshape and x.shape[-1] != value.shape[-1] for x in users[original]
        )
        return ops.spill(total) if is_regrouped else total

    return rewritten_from(graph, rule)


def _terms(x: Value) -> list[Value]:
    """Only a zero has a zero among them, which an infinite weight would turn into NaN."""
    head = _leading_bits(x)
    middle = _leading_bits(rest := x - head)
    spare = x * _NEGLIGIBLE
    tails = (ops.where(ops.gt(ops.abs(y), 0), y, spare) for y in (middle, rest - middle))
    return [ops.cast(term, BF16) for term in (head, *tails)]


def _leading_bits(x: Value) -> Value:
    return ops.bitcast(ops.bitwise_and(ops.bitcast(x, I32), _TOP_HALF), F32)
