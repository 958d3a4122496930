"""What torch's entry point `pypto` leads to."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, cast

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo import eval_frame
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.eval_frame import OptimizeContext

from pypto.error import MachineError
from pypto.torch_backend.dispatch import SingleOps
from pypto.torch_backend.fast_paths import WITHOUT_FAST_PATHS
from pypto.torch_backend.foreach import FOREACH
from pypto.torch_backend.gradients import GRADIENTS
from pypto.torch_backend.options import BackendOptions
from pypto.torch_backend.program import GraphProgram

if torch.__version__ < "2.13":  # torch compares its version as one
    raise MachineError(f"the pypto backend needs torch 2.13 or later, not {torch.__version__}")

_TRACING_MODES = torch._C._TorchDispatchModeKey.FAKE, torch._C._TorchDispatchModeKey.PROXY


def compile_model(
    module: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`mode` chooses among Inductor's settings, and changes nothing here."""
    chosen = BackendOptions.read(options)
    inputs = (node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder"))
    has_floats = any(getattr(argument, "pass_arg_as_tensor", False) for argument in inputs)

    def compile_graph(graph: torch.fx.GraphModule, _: Sequence[Any]) -> Any:
        return make_boxed_func(GraphProgram(graph, chosen, has_floats))

    compiled: Callable[..., Any] = aot_autograd(
        fw_compiler=compile_graph,
        decompositions=GRADIENTS
        | {op: x for op, x in FOREACH.items() if not op._schema.is_mutable},
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, example_inputs)
    return compiled


def _catching_single_ops(context: OptimizeContext, function: Any) -> Any:
    """Torch would silently run whatever dynamo leaves out of its graphs.

    It has no hook for that: `torch.compile` drops a backend's `backend_ctx_ctor`, and a dispatch
    mode that is entered there would leave its key set. Other backends' functions stay as they are.
    """
    compiled, backend = _optimize(context, function), eval_frame.innermost_backend(context.callback)
    is_ours = getattr(backend, "compiler_fn", backend) is compile_model
    if not is_ours or not inspect.isfunction(compiled):  # a module comes back with its `forward`
        return compiled
    options = BackendOptions.read(getattr(backend, "kwargs", {}).get("options"))

    @wraps(compiled)
    def call(*args: Any, **kwargs: Any) -> Any:
        if any(map(torch._C._get_dispatch_mode, _TRACING_MODES)):  # then nothing is computed
            return compiled(*args, **kwargs)
        with WITHOUT_FAST_PATHS, SingleOps(options) as mode:
            results = compiled(*args, **kwargs)
        mode.follow_gradients(results)
        return results

    eval_frame.skip_code(
        cast(Any, call).__code__
    )  # for a call from within another compiled function
    call.__dict__["_torchdynamo_wrapper_id"] = id(call)
    return call


_optimize, OptimizeContext.__call__ = OptimizeContext.__call__, _catching_single_ops
