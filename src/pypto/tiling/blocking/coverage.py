"""Finds the checks of indices that the kernel's lookups make anyway, at no cost."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Failure, Graph, Value

_REARRANGING = (ops.reshape, ops.permute, ops.expand, ops.concat)


def covered_failures(graph: Graph) -> set[Failure]:
    """Those of the lookups that follow each of their indices, whatever the extents."""
    constants: set[Value] = set()
    for value in graph.values:
        if value.op is ops.full or (value.inputs and constants.issuperset(value.inputs)):
            constants.add(value)
    computed_whole, covered = set(graph.results), set()
    for value in reversed(graph.values):
        if value not in computed_whole:
            continue
        needed = [x for x in _needed_whole(value, constants) if _is_empty_only_with(value, x)]
        computed_whole.update(needed)
        if isinstance(value.op, ops.Indexing) and value.attrs["failure"]:
            is_folded = value.inputs[0] in constants and value.op in (ops.gather, ops.index_select)
            if value.inputs[1] in needed and not is_folded:
                covered.add(value.attrs["failure"])
    return covered


def _needed_whole(value: Value, constants: set[Value]) -> tuple[Value, ...]:
    """The operands that are computed whole if `value` is. A constant may make one needless."""
    op, inputs = value.op, value.inputs
    if op in (ops.gather, ops.index_select):
        return inputs[1:]
    if op is ops.where:
        return () if inputs[0] in constants else inputs
    if op in (ops.mul, ops.bitwise_and, ops.logical_and, ops.logical_or):
        return inputs if value.dtype.is_float or constants.isdisjoint(inputs) else ()
    kinds = ops.Pointwise | ops.Reduction | ops.Scan | ops.Indexing
    return inputs if isinstance(op, kinds) or op in (*_REARRANGING, ops.matmul, ops.argsort) else ()


def _is_empty_only_with(value: Value, operand: Value) -> bool:
    """An empty result runs no loop, and so would look at none of the operand."""
    factors = {atom for n in operand.shape for atoms, _ in _single_term(n) for atom in atoms}
    return all(
        extent in operand.shape
        or scalars.at_least(extent, 1)
        or any(factors.issuperset(atoms) for atoms, _ in _single_term(extent))
        for extent in value.shape
    )


def _single_term(extent: scalars.Scalar) -> scalars.Terms:
    terms = scalars.terms_of(extent)
    return terms if len(terms) == 1 else ()
