"""How many bits of each value can show in the operator's results."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from pypto.graph import ir
from pypto.graph.dtypes import BF16, BOOL, F16, DataType
from pypto.graph.ir import Graph, Storage, Value

_ALL = 24


def precision(dtype: DataType) -> int:
    """Significant bits, at most. A truth or an index can turn on any bit."""
    if dtype is BOOL or (dtype.size > 1 and dtype not in (F16, BF16)):
        return _ALL
    return 11 if dtype is F16 else 8


def shown_precisions(graph: Graph, results: Mapping[Storage, DataType]) -> Mapping[Value, int]:
    """What `graph` hands on to another part of the operator may reach any of its `results`."""
    finest = max(map(precision, results.values()), default=_ALL)
    shown = defaultdict[Value, int](int)
    for statement in reversed(graph.body):
        if isinstance(statement, Value):
            bits = shown[statement] = min(shown[statement], precision(statement.dtype))
        else:
            is_result = isinstance(statement, ir.Store) and statement.buffer.storage in results
            bits = _ALL if is_result else finest
        for operand in ir.operands_of(statement):
            shown[operand] = max(shown[operand], bits)
    return shown
