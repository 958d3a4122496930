"""Finds the arguments that a kernel reads just once. In L2 they would only push results out."""

from __future__ import annotations

from itertools import combinations

from pypto.graph import ir, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.scalars import Scalar, Var
from pypto.tiling.planning import plan
from pypto.tiling.planning.access import Region
from pypto.tiling.planning.dependence import hull, may_overlap
from pypto.tiling.planning.plan import Item, VectorStage

_SHORTEST_RUN = 1024
"""Bytes. Shorter ones share their lines with the next tile."""


def read_once(body: list[Item]) -> list[tuple[ir.Storage, DataType]]:
    reused: set[ir.Storage] = plan.written_in(body)

    def visit(items: list[Item], indices: list[Var]) -> list[Region]:
        regions: list[Region] = []
        for item in items:
            if isinstance(item, VectorStage):
                reads = [x.walk for x in item.steps if isinstance(x, plan.Read)]
                reused.update(x.region.storage for x in reads if not _is_streamed(item, x, indices))
                own = [x.region for x in reads]
            elif isinstance(item, plan.Fork):
                own = visit(item.if_true, indices) + visit(item.if_false, indices)
            elif isinstance(item, plan.Spread | plan.Repeat):
                loops = item.loops if isinstance(item, plan.Spread) else [(item.index, item.trips)]
                inner = visit(item.body, [*indices, *(index for index, n in loops if n != 1)])
                own = [hull(x, plan.variables_set_in([item])) for x in inner]
            else:
                effects = (x for inner in plan.walk([item]) for x in plan.effects_of(inner))
                reused.update(region.storage for region, _ in effects)
                own = []
            pairs = [(a, b) for a in regions for b in own]
            pairs += combinations(own, 2) if isinstance(item, VectorStage) else ()
            reused.update(a.storage for a, b in pairs if may_overlap(a, b))
            regions += (x for x in own if x.storage not in reused)
        return regions

    visit(body, [])
    walks = (x for stage in plan.walk(body) if isinstance(stage, VectorStage) for x in stage.walks)
    read = dict.fromkeys((x.region.storage, x.dtype) for x in walks)
    return [(x, dtype) for x, dtype in read if x.is_argument and x.data is None and x not in reused]


def _is_streamed(stage: VectorStage, walk: plan.Walk, indices: list[Var]) -> bool:
    columns, reduced = stage.columns, stage.reduced
    has_one_pass = not reduced or reduced.is_resident or stage.passes < 2
    moves = walk.strides.keys() >= {*stage.axes} and scalars.variables_of(walk.offset) >= {*indices}
    if walk.rows or not (has_one_pass and moves and columns and walk.strides[columns] == 1):
        return False
    is_dense = stage.rows is not None and walk.strides[stage.rows] == columns.tile
    return is_dense or columns.tile * walk.dtype.size >= _SHORTEST_RUN


def crowd_l2(graph: ir.Graph, l2: int) -> Scalar:
    """Whether the arguments are too large to stay in it together."""
    storages = dict.fromkeys(buffer.storage for buffer in graph.parameters.values())
    # A tile kernel takes bare pointers, whose sizes it is not told.
    known = (x.nbytes for x in storages if scalars.variables_of(x.nbytes) <= {*graph.extents})
    return scalars.greater(sum(known), l2 // 2)
