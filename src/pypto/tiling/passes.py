"""The passes from a graph with loops to one that can be planned."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from pypto.chips import Chip
from pypto.graph.ir import Graph
from pypto.tiling.legalise import legalise
from pypto.tiling.planning.chains import chain_products
from pypto.tiling.planning.prepare import prepare
from pypto.tiling.unroll import unroll

Watcher: TypeAlias = Callable[[str, Graph], object]
"""Sees the graph after each pass, with the name of that."""


def unwatched(name: str, graph: Graph) -> None:
    pass


def ready_to_plan(graph: Graph, chip: Chip, watch: Watcher = unwatched) -> Graph:
    watch("unroll", graph := unroll(graph))
    watch("legalise", graph := legalise(graph, chip))
    watch("chain products", graph := chain_products(graph))
    watch("prepare", graph := prepare(graph))
    return graph
