"""The steps of a compiled graph, and the values that pass between them in one call."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from pypto.error import FeError
from pypto.torch_backend.dataflow import Dataflow, needs_memory, tensor_inputs, tensors_in
from pypto.torch_backend.dispatch import allow_eager, run_anywhere
from pypto.torch_backend.fusion import Fusion
from pypto.torch_backend.kernels import GuardedKernel, Numbers, Refusal, kernel_of
from pypto.torch_backend.layouts import expression_of, is_dense
from pypto.torch_backend.operators import aten, name_of
from pypto.torch_backend.options import BackendOptions
from pypto.torch_backend.origins import origin_of
from pypto.torch_backend.rewrites import root_of
from pypto.torch_backend.strided import run_golden


class Values:
    """The tensors that are in memory, and the values of the graph's symbols."""

    def __init__(self, flow: Dataflow) -> None:
        self._flow = flow
        self.held: dict[Node, Any] = {}
        self.symbols: dict[Any, Any] = {}

    def bind(self, node: Node, value: Any) -> None:
        """Holds a value from outside the kernels, and learns the sizes in it."""
        self.held[node] = value
        for traced, real in zip(
            tree_leaves(node.meta.get("val")), tree_leaves(value), strict=False
        ):
            pairs = [(traced, real)]
            if isinstance(traced, torch.Tensor) and real is not None:
                pairs = [*zip(traced.shape, real.shape, strict=True)]
            for symbolic, number in pairs:
                if isinstance(expression := expression_of(symbolic), sympy.Eq):
                    expression, number = expression.lhs, int(number)  # a bool from the data
                if isinstance(expression, sympy.Expr):
                    self.symbols.setdefault(expression, sympy.sympify(number))

    def number(self, expression: Any) -> Any:
        """None if it waits for a later step."""
        if isinstance(expression, Node):
            return self[expression].item()
        if not isinstance(expression, sympy.Basic):
            return expression
        value = expression.xreplace(self.symbols)
        if value.free_symbols:
            return None
        if value.is_Boolean:
            return bool(value)
        return int(value) if expression.is_integer else float(value)

    def __getitem__(self, node: Node) -> Any:
        """Views and numbers are worked out when they are asked for."""
        if node in self.held:
            return self.held[node]
        if not tensors_in(node):
            return self.number(expression_of(node.meta.get("val")))
        args, kwargs = self.arguments(node)
        return node.target(*args, **kwargs)

    def arguments(self, node: Node) -> Any:
        if (
            needs_memory(node)
            and self._flow.producer(root := root_of(node.args[0])) in self._flow.work
        ):
            traced = root.meta["val"]
            is_moved = not is_dense(traced) or expression_of(traced.storage_offset()) != 0
            if is_moved and root.target is not aten.copy_.default:
                raise origin_of(node).refusal("its operand has gaps in memory, and ours has none")
        return map_arg((node.args, node.kwargs), self.__getitem__)


class HostStep:
    """One op between kernels."""

    def __init__(self, node: Node, run: Callable[..., Any]) -> None:
        self.ops, self._run = [node], run

    @staticmethod
    def of(node: Node, options: BackendOptions) -> HostStep:
        origin = origin_of(node)
        return HostStep(node, lambda *x, **y: run_anywhere(node.target, x, y, origin, options))

    def prepare(self, _: Values) -> Iterator[tuple[GuardedKernel, Any]]:
        yield from ()

    def run(self, values: Values) -> None:
        (node,) = self.ops
        args, kwargs = values.arguments(node)
        values.bind(node, result := self._run(*args, **kwargs))
        for user in (x for x in node.users if x.target is operator.getitem):
            values.held[user] = result[user.args[1]]


class KernelStep:
    """Ops that share a kernel. If they give none, they are cut again, down to the op at fault."""

    def __init__(self, ops: Sequence[Node], flow: Dataflow, options: BackendOptions) -> None:
        self.ops, self._flow, self._options = ops, flow, options
        self._parts: list[KernelStep | HostStep] = []
        tensors = [x for op in ops for node in (op, *tensor_inputs(op)) for x in tensors_in(node)]
        self._device = max((x.device for x in tensors), key=lambda device: device.type != "cpu")
        self.fusion: Fusion | None = None
        try:
            self.fusion = Fusion(ops, flow)
        except (Refusal, FeError) as refusal:
            self._cut(refusal.cause, None)

    def _numbers(self, values: Values) -> Numbers:
        assert self.fusion
        return {name: values.number(x) for name, x in self.fusion.numbers.items()}

    def prepare(self, values: Values) -> Iterator[tuple[GuardedKernel, Any]]:
        """Its kernels, each with its device, as far as their sizes are known by now."""
        if self.fusion and None not in (numbers := self._numbers(values)).values():
            try:
                kernel = kernel_of(self.fusion.golden, self._options.exact)
                yield kernel.variant(numbers), self._device
            except Refusal as refusal:
                owners = dict(enumerate(self.fusion.owners))
                self._cut(refusal.cause, owners.get(refusal.statement or 0))
        for part in self._parts:
            yield from part.prepare(values)

    def _cut(self, cause: str, culprit: Node | None) -> None:
        ops, self.fusion = self.ops, None
        if len(ops) == 1:
            allow_eager(origin_of(ops[0]), _naming(cause, culprit, ops[0]), self._options)
            self._parts = [HostStep(ops[0], ops[0].target)]
            return
        at = ops.index(culprit) if culprit in ops else len(ops) // 2
        parts = (
            [ops[:at], ops[at : at + 1], ops[at + 1 :]] if culprit in ops else [ops[:at], ops[at:]]
        )
        self._parts = [KernelStep(part, self._flow, self._options) for part in parts if part]

    def run(self, values: Values) -> None:
        if self.fusion:
            [*self.prepare(values)]
        if not (fusion := self.fusion):
            for part in self._parts:
                part.run(values)
            return
        tensors = [fusion.layouts[x].stored(values[x]) for x in fusion.operands]
        numbers, exact = self._numbers(values), self._options.exact
        results = run_golden(fusion.golden, tensors, numbers, self._device, fusion.origins, exact)
        for node, result in zip(fusion.results, results, strict=True):
            values.held[node] = fusion.layouts[node].restored(result)
        for op, target in fusion.writes.items():
            values.held[op] = values[target]


def _naming(cause: str, culprit: Node | None, op: Node) -> str:
    """The fault may lie in a view or a formula that the op reads."""
    if culprit is None or culprit is op:
        return cause
    return f"it reads {name_of(culprit.target)}, and {cause}"
