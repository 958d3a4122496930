"""An ATen graph as a sequence of launches."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils._python_dispatch import _disable_current_modes

from pypto.chips import find_chip
from pypto.frontend.platform import platform
from pypto.runtime import library
from pypto.runtime.toolchain import thread_count
from pypto.torch_backend.dataflow import Dataflow
from pypto.torch_backend.options import BackendOptions
from pypto.torch_backend.partition import cut_into_kernels
from pypto.torch_backend.progress import tracked
from pypto.torch_backend.rewrites import rewrite
from pypto.torch_backend.steps import HostStep, KernelStep, Values

Step = KernelStep | HostStep


class GraphProgram:
    """The first call compiles, so that an op is refused by our own error, and before any runs."""

    def __init__(self, module: GraphModule, options: BackendOptions, has_floats: bool) -> None:
        graph = torch.fx.Graph()
        graph.output(graph.graph_copy(module.graph, {}))
        rewrite(graph)
        self._options, self._flow = options, Dataflow(graph, options, has_floats)
        self._nodes = list(graph.nodes)
        self._inputs = graph.find_nodes(op="placeholder")
        self._constants = {
            node: GraphProgram(x, options, has_floats) if isinstance(x, GraphModule) else x
            for node in graph.find_nodes(op="get_attr")
            for x in [operator.attrgetter(node.target)(module)]
        }
        self._steps: list[tuple[Step, list[Node]]] | None = None
        """Each with the tensors that are free to go after it."""

    def __call__(self, *arguments: Any) -> Any:
        with _disable_current_modes(), torch._C.DisableTorchFunction(), torch.no_grad():
            values = Values(self._flow)
            values.held |= self._constants
            for node, argument in zip(self._inputs, arguments, strict=True):
                values.bind(node, argument)
            if self._steps is None:
                self._steps = self._compile(values)
            for step, expired in self._steps:
                step.run(values)
                for tensor in expired:
                    values.held.pop(tensor, None)
            return map_arg(self._nodes[-1].args[0], values.__getitem__)

    def _compile(self, values: Values) -> list[tuple[Step, list[Node]]]:
        steps = [*self._cut()]
        fused = (
            (x.fusion.golden if x.fusion else x, x) for x in steps if isinstance(x, KernelStep)
        )
        distinct = [*dict(reversed([*fused])).values()][::-1]
        library.model()
        # The C++ compiler builds one kernel while the next is scheduled.
        with ThreadPoolExecutor(thread_count()) as pool:
            builds = {}
            for step in tracked(distinct, "pypto: compiling kernels", self._options.progress):
                for variant, device in step.prepare(values):
                    if variant not in builds:
                        builds[variant] = pool.submit(copy_context().run, variant.build, device)
            for build in tracked([*builds.values()], "pypto: building", self._options.progress):
                build.result()
        return [*zip(steps, self._expiries(steps), strict=True)]

    def _cut(self) -> Iterator[Step]:
        flow, chip = self._flow, find_chip(platform.name)
        running = (node for node in self._nodes if node in flow.work or node in flow.host)
        for is_work, nodes in itertools.groupby(running, flow.work.__contains__):
            if is_work:
                kernels = cut_into_kernels([*nodes], flow, chip)
                yield from (KernelStep(ops, flow, self._options) for ops in kernels)
            else:
                yield from map(self._host_step, nodes)

    def _host_step(self, node: Node) -> HostStep:
        control = _CONTROL_FLOW.get(getattr(node.target, "__name__", ""))
        is_control = control and isinstance(node.target, torch._ops.HigherOrderOperator)
        return (
            HostStep(node, control) if control and is_control else HostStep.of(node, self._options)
        )

    def _expiries(self, steps: list[Step]) -> list[list[Node]]:
        last = {
            x: at
            for at, step in enumerate(steps)
            for op in step.ops
            for x in self._flow.sources(op)
        }
        kept = {*self._flow.sources(self._nodes[-1]), *self._flow.floats}
        expiries: list[list[Node]] = [[] for _ in steps]
        for tensor, at in last.items():
            expiries[at] += [tensor] * (tensor not in kept)
        return expiries


def _cond(test: Any, if_true: GraphProgram, if_false: GraphProgram, operands: Any) -> Any:
    return (if_true if test else if_false)(*operands)


def _while_loop(goes_on: GraphProgram, body: GraphProgram, carried: Any, others: Any) -> Any:
    while goes_on(*carried, *others):
        carried = body(*carried, *others)
    return carried


_CONTROL_FLOW: dict[str, Callable[..., Any]] = {"cond": _cond, "while_loop": _while_loop}
