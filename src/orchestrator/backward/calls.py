"""The gradients of a golden, both when it is traced and when it runs as the reference."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.backward.forward import Forward
from orchestrator.backward.numpy_reference import checked_gradients
from orchestrator.backward.traced import by_tracing
from orchestrator.design.goldens.golden import made_cases
from pypto.graph.builder import is_building
from pypto.tracing.conversion import is_torch_tensor
from pypto.tracing.trace import current_trace


def gradients(
    function: Callable[..., Any], arguments: Mapping[str, Any], output_gradients: Sequence[Any]
) -> list[Any]:
    """One for each floating tensor among `arguments`, from one for each floating result."""
    forward = Forward.of(function, arguments)
    is_torch = any(map(is_torch_tensor, forward.tensors.values()))
    if is_building() and not (is_torch and current_trace().loops.uses_autograd):
        return by_tracing(forward, output_gradients)
    return (_by_autograd if is_torch else checked_gradients)(forward, output_gradients)


def _by_autograd(forward: Forward, gradients: Sequence[Any]) -> list[Any]:
    import torch

    with torch.enable_grad():
        leaves = {name: x.detach().requires_grad_() for name, x in forward.inputs.items()}
        outputs = forward.outputs(forward.copies(leaves))
        pairs = [(y, g) for y, g in zip(outputs, gradients, strict=True) if y.requires_grad]
        ends, given = [y for y, _ in pairs], [g.to(y.dtype) for y, g in pairs]
        found = [None] * len(leaves)
        if pairs:
            found = [*torch.autograd.grad(ends, [*leaves.values()], given, allow_unused=True)]
    return [
        torch.zeros_like(x) if gradient is None else gradient
        for x, gradient in zip(forward.inputs.values(), found, strict=True)
    ]


def with_gradients(
    function: Callable[..., Any], made: Any, names: Sequence[str], backward: Callable[..., Any]
) -> list[tuple[str, list[Any], dict[str, Any]]]:
    """The cases that a golden's `_make_inputs` has `made`, with random gradients called `names`."""
    cases, taken = [], inspect.signature(backward).parameters
    for name, arguments in made_cases(function, made):
        forward = Forward.of(function, arguments)
        drawn = dict(zip(names, map(_random_like, forward.outputs(forward.copies())), strict=True))
        cases.append(
            (name, list[Any](), {k: x for k, x in arguments.items() if k in taken} | drawn)
        )
    return cases


def _random_like(output: Any) -> Any:
    if is_torch_tensor(output):
        wide = output.detach().float()
        return (
            wide.new_empty(wide.shape)
            .normal_()
            .to(wide.dtype if output.itemsize == 8 else output.dtype)
        )
    dtype = np.float32 if output.itemsize == 8 else output.dtype
    return np.asarray(np.random.standard_normal(output.shape)).astype(dtype)
