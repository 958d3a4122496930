"""A run of a graph's ops as one golden, and how its parameters and results map to the graph."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_aggregate
from torch.utils._pytree import tree_leaves

from pypto.torch_backend.dataflow import (
    Dataflow,
    needs_memory,
    results_of,
    tensor_inputs,
    tensors_in,
)
from pypto.torch_backend.golden import GoldenWriter, LocalName, stem_of
from pypto.torch_backend.kernels import Refusal
from pypto.torch_backend.layouts import MemoryLayout, expression_of, is_dense
from pypto.torch_backend.operators import aten, is_operator, obstacle, packet_of, written_arguments
from pypto.torch_backend.origins import OpOrigin, origin_of
from pypto.torch_backend.rewrites import is_alias, root_of

_PARTS = (aten.select, aten.slice, operator.getitem)


class Fusion:
    def __init__(self, ops: Sequence[Node], flow: Dataflow) -> None:
        self._ops, self._flow = set(ops), flow
        self.writes = {
            op: target
            for op in ops
            for target in tree_leaves(written_arguments(op.target, op.args, op.kwargs))
        }
        """The ops that write to a tensor, which is also their result."""
        self._written = {root_of(target) for target in self.writes.values()}
        self._roles: dict[Node, str] = {}
        """Of the tensors that come from outside: what the op that first takes each calls it."""
        self.statements: dict[Node, None] = {}
        for op in ops:
            self._include(op, "")
        self.results = [
            tensor
            for op in ops
            for tensor in results_of(op)
            if op not in self.writes and not self._ops.issuperset(flow.consumers(tensor))
        ]
        self.operands = [node for node in self._roles if node not in flow.floats]
        for node in (*self.operands, *self.results):
            if cause := obstacle(None, tensors_in(node)):
                raise Refusal(cause, None)
        self.layouts = {x: MemoryLayout.of(x.meta["val"]) for x in self.operands}
        self.layouts |= {
            x: MemoryLayout(MemoryLayout.of(x.meta["val"]).order) for x in self.results
        }
        self.numbers: dict[str, Any] = {}
        """For each number that the golden takes: its expression, or the node of a float."""
        self.origins: list[OpOrigin | None] = []
        self.owners: list[Node | None] = []
        """Both for each statement of the golden."""
        self._write(stem_of([op.target for op in ops]))

    def _include(self, node: Node, role: str) -> None:
        if node in self.statements or node in self._roles:
            return
        if node not in self._ops and self._comes_from_outside(node):
            self._roles[node] = role
            return
        schema = node.target._schema.arguments if is_operator(node.target) else ()
        given = [*zip((x.name for x in schema), node.args, strict=False), *node.kwargs.items()]
        names = {
            x: name for name, value in given for x in tree_leaves(value) if isinstance(x, Node)
        }
        for operand in tensor_inputs(node):
            self._include(operand, role if is_alias(node) else names.get(operand, role))
        self.statements[node] = None
        for result in results_of(node) if node in self._ops else ():
            self.statements[result] = None

    def _comes_from_outside(self, node: Node) -> bool:
        """The host takes a dense part of a tensor, so that its place is not in the kernel."""
        flow, root = self._flow, root_of(node)
        if flow.is_formula(node) or flow.producer(root) in self._ops:
            return False
        if node is root or needs_memory(node):
            return True
        is_part = packet_of(node.target) in _PARTS and root not in self._written
        return is_part and is_dense(node.meta["val"])

    def _expressions(self) -> Iterator[Any]:
        for node in self.operands:
            yield from map(expression_of, node.meta["val"].shape)
        for node in self.statements:
            numbers = (x for x in node.all_input_nodes if not tensors_in(x))
            yield from (expression_of(x.meta["val"]) for x in numbers)

    def _name_numbers(self) -> dict[Any, Any]:
        """A size such as `past + 1` is one number, if the kernel needs `past` for nothing else."""
        found = [x for x in dict.fromkeys(self._expressions()) if isinstance(x, sympy.Basic)]
        names: dict[Any, Any] = {}

        def name(expression: Any) -> None:
            if expression not in names:
                names[expression] = sympy.Symbol(f"n{len(names)}")
                self.numbers[names[expression].name] = expression

        whole = {x: sympy.Dummy() for x in found if not x.is_integer}
        for candidate in (x for x in found if x.is_integer and not x.is_Symbol):
            trial = whole | {candidate: sympy.Dummy()}
            if not any(x.xreplace(trial).free_symbols & candidate.free_symbols for x in found):
                whole = trial
        for expression in found:
            parts = sympy.preorder_traversal(expression)
            for part in parts:
                if part in whole or part.is_Symbol:
                    name(part)
                    parts.skip()
        return names

    def _write(self, stem: str) -> None:
        names = self._name_numbers()
        writer = GoldenWriter(lambda expression: expression.xreplace(names))
        variables: dict[Node, LocalName] = {}
        for node, role in self._roles.items():
            if node in self._flow.floats:
                self.numbers[number := f"n{len(self.numbers)}"] = node
                arguments = (LocalName(number),), {"dtype": torch.float64}
                variables[node] = writer.call(aten.scalar_tensor.default, *arguments)
            else:
                value = node.meta["val"]
                shape = [*map(expression_of, value.shape)]
                variables[node] = writer.operand(role, shape, value.dtype, self.layouts[node])

        def argument(x: Any) -> Any:
            is_node = isinstance(x, Node)
            return (variables.get(x) or expression_of(x.meta["val"])) if is_node else x

        self.owners += [None] * len(writer.body)
        for node in self.statements:
            if node.target is operator.getitem:
                variables[node] = LocalName(f"{variables[node.args[0]]}[{node.args[1]}]")
            else:
                args, kwargs = map_aggregate((node.args, node.kwargs), argument)
                variables[node] = writer.call(node.target, args, kwargs)
                self.owners.append(node)
        results = [(variables[x], self.layouts[x]) for x in self.results]
        written = [at for at, x in enumerate(self.operands) if x in self._written]
        self.golden = writer.finish(stem, self.numbers, results, written)
        self.owners += [None] * (len(self.golden.body) - len(self.owners))
        self.origins = [node and origin_of(node) for node in self.owners]
