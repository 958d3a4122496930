"""Works out tensors that depend on no argument, for goldens that loop over them or test them."""

from __future__ import annotations

from orchestrator.tracing.trace import ancestors, current_trace
from pypto.graph import ops, scalars
from pypto.graph.dtypes import Array
from pypto.graph.evaluate import Evaluator
from pypto.graph.ir import Value


def constant_array(value: Value) -> Array | None:
    if any(map(_varies, ancestors([value]))):
        return None
    evaluator = Evaluator({})
    evaluator.run(current_trace().live_values([value]))
    return evaluator.values[value]


def _varies(value: Value) -> bool:
    numbers = (*value.shape, *value.attrs.get("offsets", ()), value.attrs.get("fill", 0))
    return value.op is ops.load or bool(scalars.variables_of(*numbers))
