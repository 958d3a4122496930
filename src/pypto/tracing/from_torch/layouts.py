"""Notes where a torch golden depends on more of a tensor than its shape, dtype and elements."""

from __future__ import annotations

import sys
from typing import Any

from torch._subclasses.fake_tensor import FakeTensor

from pypto.graph import ops
from pypto.graph.ir import Value
from pypto.tracing.computation import Trait
from pypto.tracing.from_torch.tensors import Tensors
from pypto.tracing.instrument import is_instrumented
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import current_trace, unsupported

MAY_COPY = ("contiguous", "flatten", "ravel", "reshape", "reshape_as")
"""These give a view of a row-major tensor, and may give a copy of another."""

_REVEALING: dict[str, Trait] = {
    **dict.fromkeys(("is_contiguous", "stride", "dim_order"), "contiguous"),
    **dict.fromkeys(("requires_grad", "is_leaf", "grad_fn", "retains_grad"), "no_grad"),
}
_ABOUT_MEMORY = (
    *("data_ptr", "storage", "untyped_storage", "storage_offset", "is_set_to", "is_shared"),
    *("is_pinned", "is_neg", "is_inference", "_base", "_is_view", "_version"),
)
_PASSING_ON = ("_golden_asks", "hear", "__torch_function__", "call", "_call_with_runs")


class Layouts:
    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._maybe_copied: list[tuple[Handle, Value]] = []

    def hear(self, function: Any, args: Any) -> None:
        """Sees each call of torch, and each read of a tensor's attribute."""
        name = getattr(function, "__name__", "")
        name = function.__self__.__name__ if name == "__get__" else name
        is_watched = name in _REVEALING or name in _ABOUT_MEMORY or name in MAY_COPY
        if not (is_watched and args and isinstance(args[0], FakeTensor) and _golden_asks()):
            return
        if name in _ABOUT_MEMORY:
            raise unsupported(f"`{name}`, which tells where or how a tensor is stored,")
        handle = self._tensors.handle(self._tensors.real_part(args[0]))
        if _REVEALING.get(name) == "no_grad":
            current_trace().loops.need_autograd()
        if name in _REVEALING:
            current_trace().assumed.traits.append((_REVEALING[name], handle.origin))
        elif handle.origin.op is ops.load:
            self._maybe_copied.append((handle, handle.whole))

    def settle(self) -> None:
        """A later write reaches both the argument and the result only if that is a view."""
        for handle, before in self._maybe_copied:
            if handle.whole is not before:
                current_trace().assumed.traits.append(("contiguous", handle.origin))


def _golden_asks() -> bool:
    """Torch's own layers ask too, but only to choose among ways to one result."""
    frame: Any = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).startswith("pypto.tracing."):
        frame = frame.f_back if frame.f_code.co_name in _PASSING_ON else None
    return bool(frame) and is_instrumented(frame.f_globals)
