"""Notices where a torch golden uses autograd, or tells it to stop."""

from __future__ import annotations

from typing import Any

import torch

from pypto.tracing.trace import current_trace, error

_TRANSFORMS = ("torch._functorch.apis", "torch._functorch.eager_transforms", "torch.func")
_FUNCTIONAL = "torch.autograd.functional"
_DIFFERENTIATING = (
    torch.Tensor.backward,
    torch.Tensor.retain_grad,
    torch.Tensor.register_hook,
    torch.autograd.backward,
    torch.autograd.grad,
)
_STOPPING = (torch.Tensor.detach, torch.Tensor.detach_, torch.detach, torch.Tensor.data.__get__)
_SWITCHES = (torch.no_grad, torch.inference_mode, torch.set_grad_enabled)


def hear_call(function: Any) -> None:
    """Sees each call that torch lets a mode answer."""
    if function in _DIFFERENTIATING:
        current_trace().loops.need_autograd()
    elif function in _STOPPING:
        note_detour("`detach`")
    elif function is torch._C._set_grad_enabled:
        note_detour("`no_grad`")


def hear_callee(function: Any) -> None:
    """Sees each function that the golden's own code is about to call."""
    module, owner = getattr(function, "__module__", None), getattr(function, "__self__", None)
    if module in _TRANSFORMS or module in (_FUNCTIONAL, torch.autograd.forward_ad.__name__):
        current_trace().loops.need_autograd(unrolls=module in _TRANSFORMS)
    elif isinstance(owner, type) and issubclass(owner, torch.autograd.Function):
        note_detour(f"the backward of {owner.__name__}")
    elif any(function is switch for switch in _SWITCHES):
        note_detour("`no_grad`")


def note_detour(what: str) -> None:
    """From here on, autograd's gradient may be another than that of the traced math."""
    trace = current_trace()
    trace.detour = trace.detour or error(
        f"we cannot follow {what} in a golden that has loops of the kernel, or lengths from data"
    )
