"""What every rule needs to record its replacement."""

from __future__ import annotations

from collections.abc import Sequence

from pypto.chips import Chip, DtypeRules
from pypto.error import InternalError
from pypto.graph import ops
from pypto.graph.builder import current_builder
from pypto.graph.dtypes import Array
from pypto.graph.ir import Graph, Shape, Value
from pypto.graph.rewriter import Rewriter, again


class ChipRewriter(Rewriter):
    def __init__(self, graph: Graph, chip: Chip) -> None:
        super().__init__(graph)
        self.chip = chip


def dtype_rules() -> DtypeRules:
    """Of the chip that is being legalised for."""
    rewriter = current_builder()
    assert isinstance(rewriter, ChipRewriter)
    return rewriter.chip.dtypes


class StandIn(ops.Pointwise):
    """Takes the place of a value that the chip cannot hold, and names the parts that it can."""

    def evaluate(self, value: Value, inputs: Sequence[Array], resolve: ops.Resolve) -> Array:
        raise InternalError(f"{self.name} outlived legalisation", value.location)


def fit(value: Value, shape: Shape, valid: Shape) -> Value:
    """Restores the shapes of a replacement that dropped or reordered operands."""
    if value.shape != shape:
        return ops.expand(value, shape, valid)
    if value.valid == valid:
        return value
    if isinstance(value.op, ops.Pointwise):
        # A view would come too late for a selection whose unused arm is the one with a tail.
        return value.op.record(value.inputs, value.dtype, shape, valid, **value.attrs)
    return ops.with_valid(value, valid)


def data_of(value: Value) -> tuple[Value, ...]:
    """The inputs that hold an op's elements, as opposed to its index."""
    return value.inputs[::2] if isinstance(value.op, ops.Indexing) else value.inputs


def with_data(value: Value, data: Sequence[Value]) -> Value:
    """The same op on other elements, whose type it then has."""
    inputs = list(data)
    if isinstance(value.op, ops.Indexing):
        inputs.insert(1, value.inputs[1])
    return again(value, inputs, data[0].dtype)


def only_moves(value: Value) -> bool:
    """Whether each element of the result is a copy of an element of the data."""
    if isinstance(value.op, ops.Indexing):
        return value.attrs.get("combine") is None
    return isinstance(value.op, ops.Movement) and value.op is not ops.reinterpret
