"""The checks that come with an indexed op or a sort, whoever records it."""

from __future__ import annotations

from pypto.graph import ir, ops, ranges, scalars
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import F32
from pypto.graph.scalars import Scalar

_INEXACT = (ops.div, ops.exp, ops.sigmoid, ops.sum, ops.matmul)
"""Which of two neighbouring floats these give is a matter of rounding."""


def index_failure(op: str, extent: Scalar, index: ir.Value) -> ir.Failure | None:
    """What `op` reports of an index outside `extent`, unless there can be none."""
    if ranges.lies_within(index, 0, extent):
        return None
    failure = out_of_range(op)
    # A routine does nothing on an empty tensor, so it would not see the indices.
    is_unused = scalars.less_equal(scalars.product(index.valid), 0)
    record_check(scalars.logical_or(scalars.greater(extent, 0), is_unused), failure)
    return failure


def sortable(keys: ir.Value) -> ir.Value:
    """`keys`, checked for the one float32 that a sort would put in the wrong place."""
    source = keys
    while isinstance(source.op, ops.Movement) and len(source.inputs) == 1:
        source = source.inputs[0]
    is_widened = source.op is ops.cast and source.inputs[0].dtype is not F32
    if keys.dtype is F32 and not is_widened and source.op not in _INEXACT:
        problem = f"a sort cannot tell the key {ops.UNSORTABLE:.8g} from the largest float32"
        record_check(ops.ne(keys, ops.UNSORTABLE), ir.Failure("ValueError", problem))
    return keys


def out_of_range(op: str) -> ir.Failure:
    location = current_builder().location
    place = f" ({location.short})" if location else ""
    return ir.Failure("IndexError", f"an index of {op} is out of range{place}")


def record_check(condition: ir.Value | Scalar, failure: ir.Failure) -> None:
    builder = current_builder()
    if isinstance(condition, ir.Value) or condition != 1:
        builder.add(ir.Check(condition, failure, builder.location, builder.hints))
