"""Which nodes of an ATen graph are work for a kernel, and which tensors pass between them."""

from __future__ import annotations

import math
import operator
from functools import cache
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.utils._pytree import tree_leaves

from pypto.torch_backend.host_ops import ON_HOST
from pypto.torch_backend.layouts import example_of
from pypto.torch_backend.operators import aten, is_random, is_torchs_own, packet_of
from pypto.torch_backend.options import BackendOptions
from pypto.torch_backend.rewrites import is_alias, readers_of, root_of

_MOST_RECOMPUTED = 12
"""The ops that each kernel may repeat to have a tensor such as a mask, and not read it."""


def tensors_in(node: Node) -> list[Any]:
    return [x for x in tree_leaves(node.meta.get("val")) if isinstance(x, torch.Tensor)]


def tensor_inputs(node: Node) -> list[Node]:
    return [x for x in node.all_input_nodes if tensors_in(x)]


def bytes_of(node: Node) -> int:
    return sum(math.prod(map(example_of, x.shape)) * x.element_size() for x in tensors_in(node))


def results_of(node: Node) -> list[Node]:
    """The nodes for the tensors that it makes."""
    is_single = isinstance(node.meta.get("val"), torch.Tensor)
    return [node] if is_single else [x for x in node.users if tensors_in(x)]


def needs_memory(node: Node) -> bool:
    """It addresses its operand's storage, which only the host knows."""
    return packet_of(node.target) in (
        aten.as_strided,
        aten.as_strided_copy,
        aten.as_strided_scatter,
    )


class Dataflow:
    """A node is one of these:

    - an input or a constant;
    - a number, which follows from the graph's symbols;
    - a view or a cheap formula, which each kernel that needs it works out again;
    - a host node, which runs between kernels;
    - work, which lies in exactly one kernel.
    """

    def __init__(self, graph: Graph, options: BackendOptions, has_floats: bool) -> None:
        """`has_floats`: dynamo passes Python's floats, as float64 tensors of rank 0."""
        self.floats: set[Node] = set()
        self.host: set[Node] = set()
        self.work: set[Node] = set()
        self._formulas: dict[Node, int] = {}
        self.sources = cache(self._sources)
        for node in graph.nodes:
            if has_floats and self._is_float(node):
                self.floats.add(node)
            elif node.op == "call_function" and _is_for_host(node, options):
                self.host.add(node)
        for node in graph.nodes:
            is_made = node.op == "call_function" and node.target is not operator.getitem
            is_open = node not in self.host and node not in self.floats and not is_alias(node)
            if is_made and is_open and (tensors_in(node) or _is_check(node)):
                self._place(node)

    def _is_float(self, node: Node) -> bool:
        value = node.meta.get("val")
        is_like = (
            isinstance(value, torch.Tensor) and value.dtype == torch.float64 and not value.ndim
        )
        is_pure = is_like and not is_random(node.target) and not node.is_impure()
        return (is_like and node.op == "placeholder") or (
            is_pure and self.floats.issuperset(tensor_inputs(node))
        )

    def _place(self, node: Node) -> None:
        count = 1 + sum(self._formulas.get(root_of(x), math.inf) for x in tensor_inputs(node))
        is_cheap = not tensor_inputs(node) or torch.Tag.pointwise in node.target.tags
        is_cheap = is_cheap or node.target is aten._to_copy.default
        is_formula = is_cheap and count <= _MOST_RECOMPUTED and results_of(node) == [node]
        if is_formula and not self._is_needed_by_host(node):
            self._formulas[node] = int(count)
        else:
            self.work.add(node)

    def _is_needed_by_host(self, node: Node) -> bool:
        return any(
            user.op == "output"
            or user in self.host
            or needs_memory(user)
            or (is_alias(user) and self._is_needed_by_host(user))
            for user in node.users
        )

    def is_formula(self, node: Node) -> bool:
        return root_of(node) in self._formulas

    def _sources(self, node: Node) -> list[Node]:
        """The tensors in memory that it reads."""
        roots = (root_of(x) for x in tensor_inputs(node) if not self.is_formula(x))
        return [*dict.fromkeys(roots)]

    def consumers(self, tensor: Node) -> list[Node]:
        """With the graph's output, if it is one."""
        return [
            x for x in readers_of(tensor) if x in self.work or x in self.host or x.op == "output"
        ]

    @staticmethod
    def producer(tensor: Node) -> Node:
        return tensor.args[0] if tensor.target is operator.getitem else tensor


def _is_check(node: Node) -> bool:
    return bool(tensor_inputs(node)) and node.meta.get("val") is None


def _is_for_host(node: Node, options: BackendOptions) -> bool:
    """An op that is not ATen's, has no kernel, or gives a number that only the data knows."""
    if node.target is operator.getitem or is_alias(node):
        return False
    if node.target in ON_HOST:
        return True
    if packet_of(node.target) in (aten._local_scalar_dense, aten.item, aten._assert_scalar):
        return True
    if not tensors_in(node) and not _is_check(node):
        return False
    values = [x for each in (node, *node.all_input_nodes) for x in tensors_in(each)]
    is_transfer = len({x.device for x in values if x.ndim}) > 1
    is_special = is_random(node.target) or options.leaves_to_torch(node.target) or is_transfer
    is_sized_by_data = bool(node.meta.get("unbacked_bindings"))
    return is_special or is_sized_by_data or not is_torchs_own(node.target)
