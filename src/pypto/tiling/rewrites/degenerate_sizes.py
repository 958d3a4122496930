"""Takes a choice that hangs on an extent's being exactly some number out of the usual plan."""

from __future__ import annotations

from pypto.graph import ops, scalars
from pypto.graph.ir import Graph, Value
from pypto.graph.rewriter import rewritten
from pypto.graph.scalars import Call, Scalar
from pypto.tiling.rewrites.simplify import simplify


def split_on_size(graph: Graph) -> tuple[Scalar, Graph, Graph] | None:
    """The condition, the graph where it holds, and the graph where it does not."""
    conditions = [*dict.fromkeys(x for x in map(_condition, graph.values) if x is not None)]
    if not conditions:
        return None

    def taking(arm: int) -> Graph:
        return simplify(rewritten(graph, lambda x: x if _condition(x) is None else x.inputs[arm]))

    return scalars.logical_or(*conditions), taking(1) if len(conditions) == 1 else graph, taking(2)


def _condition(value: Value) -> Scalar | None:
    """Of a value that `ops.at_size` made."""
    if value.op is not ops.where or any(x.shape != value.shape for x in value.inputs[1:]):
        return None
    test = value.inputs[0]
    if test.op is not ops.lt or ops.constant_of(test.inputs[0]) != 0:
        return None
    fill = test.inputs[1].attrs.get("fill")
    return fill if isinstance(fill, Call) and fill.function == "eq0" else None
