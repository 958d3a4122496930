"""`x[mask]`, whose length only the data knows.

A selection gets an axis of unknown extent. Where the golden reduces that axis, or writes the
selection back through the same mask, the steps in between are redone on all rows and the mask is
applied last. If the axis reaches anything else, the trace is refused.
"""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar, Var
from pypto.tracing.computation import TensorType
from pypto.tracing.tensors import layout
from pypto.tracing.trace import Selection, current_trace, data_dependent


def select(value: Value, mask: Value) -> Value:
    """`mask` covers the leading axes of `value`."""
    trace = current_trace()
    selection = next((s for s in trace.selections.values() if s.mask is mask), None)
    if selection is None:
        refusal = data_dependent(
            "the shape of a selection by a mask", "Keep the shape with `where(mask, x, 0)`"
        )
        selection = trace.add_selection(Selection(Var("selected", 0), mask, refusal))
    rest = value.shape[mask.rank :]
    stand_in = trace.load("selection", TensorType((selection.count, *rest), value.dtype))
    stand_in.name = ""
    selection.sources[stand_in] = layout.reshape(value, (scalars.product(mask.shape), *rest))
    return stand_in


def selection_of(extent: Scalar) -> Selection | None:
    return current_trace().selections.get(extent) if isinstance(extent, Var) else None


def on_all_rows(value: Value, selection: Selection) -> tuple[Value, Value]:
    """`value` as if the mask had kept every row, and the mask shaped to go with that."""
    flat = layout.reshape(selection.mask, [-1])
    return _redo(value, selection, dict(selection.sources)), layout.along(flat, 0, value.rank)


def _redo(value: Value, selection: Selection, done: dict[Value, Value]) -> Value:
    def is_selected(tensor: Value) -> bool:
        return selection.count in scalars.variables_of(*tensor.shape)

    if value in done or not is_selected(value):
        return done.get(value, value)
    row_by_row = all(
        axes[0] == 0
        for operand, axes in zip(value.inputs, value.op.axes(value), strict=True)
        if is_selected(operand)
    )
    is_leading = value.shape[0] == selection.count
    if not (row_by_row and is_leading) or value.op is ops.iota:
        raise selection.refusal
    shape = (scalars.product(selection.mask.shape), *value.shape[1:])
    inputs = [_redo(operand, selection, done) for operand in value.inputs]
    if isinstance(value.op, ops.Indexing) and is_selected(value.inputs[1]):
        # The rows that the mask drops may hold any index.
        is_kept = layout.along(layout.reshape(selection.mask, [-1]), 0, inputs[1].rank)
        inputs[1] = ops.where(is_kept, inputs[1], 0)
    done[value] = value.op.record(inputs, value.dtype, shape, shape, **value.attrs)
    return done[value]
