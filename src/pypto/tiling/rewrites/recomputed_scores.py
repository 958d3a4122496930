"""Scores that feed products along both their axes are worked out again for each.

That is the backward of attention. Its loops over queries and over keys could share the scores only
through memory, which would then grow with the product of the two lengths.
"""

from __future__ import annotations

from dataclasses import replace
from typing import cast

from pypto.graph import ir, ops
from pypto.graph.ir import Graph, Statement, Value
from pypto.graph.rewriter import without_dead_values

SHALLOW, LONG = 256, 256
"""Scores are a product over a static axis up to the first, between axes from the second."""
_PASSES_OF_A_SOFTMAX = 2
"""The maximum and the sum stay together, for online softmax to find."""


def recompute_scores(graph: Graph) -> Graph:
    """Gives `graph` itself if it has no such scores."""
    # Each value of their size, with those of that size which it needs, itself included.
    scores: dict[Value, set[Value]] = {}
    for value in graph.values:
        earlier = [scores[x] for x in value.inputs if x in scores]
        if (
            earlier
            if isinstance(value.op, ops.Pointwise | ops.Movement)
            else _is_scores(value) and not earlier
        ):
            scores[value] = {value}.union(*earlier)
    folds = [x for x in graph.values if x not in scores and ops.folded_axis(x) is not None]
    needs = {x: set[Value]().union(*(scores.get(y, ()) for y in x.inputs)) for x in folds}
    repeated: set[Value] = set()
    for weights in (value for value in scores if value.op is ops.exp):
        products = [x for x in folds if x.op is ops.matmul and weights in needs[x]]
        if len({_is_by_columns(x, needs[x]) for x in products}) > 1:
            users = [x for x in folds if not needs[x].isdisjoint(scores[weights])]
            repeated.update(users[_PASSES_OF_A_SOFTMAX:], products)
    return _with_own_operands(graph, {x: needs[x] for x in repeated}) if repeated else graph


def _is_scores(value: Value) -> bool:
    if value.op is not ops.matmul or not isinstance(depth := value.inputs[0].shape[-1], int):
        return False
    sides = value.shape[-2:]
    return depth <= SHALLOW and all(
        not isinstance(n, int) or n >= max(LONG, 2 * depth) for n in sides
    )


def _is_by_columns(product: Value, needed: set[Value]) -> bool:
    """Whether it sums over the rows of the scores."""
    is_right = product.inputs[0] not in needed
    operand, swaps = product.inputs[is_right], int(is_right)
    while isinstance(operand.op, ops.Movement) or operand.op is ops.cast:
        swaps += operand.op is ops.permute and operand.attrs["order"][-1] != operand.rank - 1
        operand = operand.inputs[0]
    return swaps % 2 == 1


def _with_own_operands(graph: Graph, needs: dict[Value, set[Value]]) -> Graph:
    copies: dict[Value, Value] = {}
    body: list[Statement] = []
    for statement in graph.body:
        own: dict[Value, Value] = {}
        if isinstance(statement, Value) and statement in needs:
            for value in (x for x in graph.values if x in needs[statement]):
                own[value] = replace(
                    value, inputs=tuple(own.get(x, copies[x]) for x in value.inputs)
                )
        copy = ir.with_operands(
            statement, [own.get(x, copies[x]) for x in ir.operands_of(statement)]
        )
        body += [*own.values(), copy]
        if isinstance(statement, Value):
            copies[statement] = cast(Value, copy)
    return replace(graph, body=without_dead_values(body))
