"""Catches the ops that no graph holds: between graphs, and inside a custom op's Python body."""

from __future__ import annotations

import inspect
import warnings
from dataclasses import replace
from typing import Any

import torch
from torch._library.custom_ops import _maybe_get_opdef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _pop_mode,
    _push_mode,
)
from torch.utils._pytree import tree_leaves

from pypto.error import PyptoWarning
from pypto.torch_backend.host_ops import ON_HOST
from pypto.torch_backend.kernels import Refusal
from pypto.torch_backend.operators import (
    aten,
    is_operator,
    is_torchs_own,
    is_view,
    name_of,
    packet_of,
)
from pypto.torch_backend.options import BackendOptions
from pypto.torch_backend.origins import LIBRARY_FILES, OpOrigin, current_origin
from pypto.torch_backend.single_ops import run_op

_WITHOUT_ARITHMETIC = {
    *(aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty),
    *(aten.new_empty_strided, aten.resize_, aten.set_, aten._local_scalar_dense, aten.item),
    *(aten.is_nonzero, aten.is_same_size, aten.is_set_to, aten.is_pinned, aten._assert_scalar),
    *(aten.sym_constrain_range, aten.sym_constrain_range_for_size, aten._assert_tensor_metadata),
    *(aten._fused_sdp_choice, aten._has_compatible_shallow_copy_type),
}
_FOLLOWED = "pypto"
_DISABLING = torch.compiler.disable(lambda: None).__code__


def moves_no_data(op: Any) -> bool:
    """It allocates, views, or reads a number for Python."""
    if not is_operator(op):
        return False
    is_about_shape = is_view(op) or torch.Tag.inplace_view in op.tags
    is_bookkeeping = op.namespace in ("profiler", "prim") or op.__name__.startswith("sym_")
    return is_about_shape or is_bookkeeping or packet_of(op) in _WITHOUT_ARITHMETIC


def run_anywhere(op: Any, args: Any, kwargs: Any, origin: OpOrigin, options: BackendOptions) -> Any:
    """As Ascend C, or by torch if the options say so."""
    is_meta = any(getattr(x, "is_meta", False) for x in tree_leaves(args))
    if options.leaves_to_torch(op) or is_meta or _is_transfer(op, args, kwargs):
        return op(*args, **kwargs)
    if is_torchs_own(op) and op._can_decompose():
        with SingleOps(options, origin):
            return op.decompose(*args, **kwargs)
    if moves_no_data(op):
        return op(*args, **kwargs)
    try:
        if op in ON_HOST:
            with SingleOps(options, origin):
                return ON_HOST[op](*args, **kwargs)
        if is_torchs_own(op):
            return run_op(op, args, kwargs, origin, options.exact)
        return _run_custom(op, args, kwargs, origin, options)
    except Refusal as refusal:
        allow_eager(origin, refusal.cause, options)
    return op(*args, **kwargs)


def allow_eager(origin: OpOrigin, cause: str, options: BackendOptions) -> None:
    """Raises unless the user has asked for torch to run what we cannot."""
    if options.eager is not True:
        raise origin.refusal(cause) from None
    file, line = (origin.location.file, origin.location.line) if origin.location else ("", 0)
    warnings.warn_explicit(f"torch runs {origin.op}: {cause}", PyptoWarning, file, line)


def _is_transfer(op: Any, args: Any, kwargs: Any) -> bool:
    if op is aten._to_copy.default:
        return bool(kwargs.get("device") not in (None, args[0].device))
    return op is aten.copy_.default and args[0].device != getattr(args[1], "device", args[0].device)


def _run_custom(op: Any, args: Any, kwargs: Any, origin: OpOrigin, options: BackendOptions) -> Any:
    definition = _maybe_get_opdef(op) if is_operator(op) else None
    devices = (x.device.type for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor))
    bodies = definition._backend_fns if definition else {}
    if not (body := bodies.get(next(devices, "cpu")) or bodies.get(None)):
        raise Refusal("it is not one of ATen's ops, nor written in Python with them", None)
    watching = torch._C._EnableTorchFunction()
    with watching, torch.no_grad(), SingleOps(options, origin), _KeepingTensors():
        return body(*args, **kwargs)


class _KeepingTensors(TorchFunctionMode):  # type: ignore[misc]
    """Refuses a body that would compute outside torch. Our own kernels may take its tensors."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := getattr(function, "__name__", "")) in ("numpy", "__array__", "data_ptr"):
            frame: Any = inspect.currentframe()
            while frame.f_globals.get("__name__", "").startswith(("torch.", __name__)):
                frame = frame.f_back
            if not frame.f_code.co_filename.startswith(LIBRARY_FILES):
                raise Refusal(f"its body takes a tensor out of torch with `{name}`", None)
        return function(*args, **(kwargs or {}))


class SingleOps(TorchDispatchMode):  # type: ignore[misc]
    """Runs each op as a kernel of its own. Dynamo's graphs are left alone."""

    supports_higher_order_operators = True

    def __init__(self, options: BackendOptions, origin: OpOrigin | None = None) -> None:
        super().__init__()
        self._options, self._origin = options, origin
        self._first_node = torch.autograd._get_sequence_nr()
        self._eager_nodes: set[int] = set()
        """Both by the numbers that autograd gives its nodes in turn."""

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def follow_gradients(self, results: Any) -> None:
        """Catches the ops of the backward pass too, in the nodes made since this mode was."""

        def enter(_: Any) -> None:
            _push_mode(SingleOps(self._options))

        def leave(*_: Any) -> None:
            _pop_mode()

        made = range(self._first_node, torch.autograd._get_sequence_nr())
        pending = [x.grad_fn for x in tree_leaves(results) if isinstance(x, torch.Tensor)]
        while pending:
            node = pending.pop()
            if node is None or node._sequence_nr() not in made or _FOLLOWED in node.metadata:
                continue
            node.metadata[_FOLLOWED] = True
            pending += [earlier for earlier, _ in node.next_functions]
            if node._sequence_nr() not in self._eager_nodes:
                node.register_prehook(enter)
                node.register_hook(leave)

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if any(kind is not torch.Tensor for kind in types):
            return NotImplemented  # a subclass of tensors first turns it into plain ops
        with _disable_current_modes(), torch._C.DisableTorchFunction():
            if self._origin is None and _is_disabled_by_user():
                self._eager_nodes.add(torch.autograd._get_sequence_nr() - 1)
                return op(*args, **(kwargs or {}))
            origin = replace(self._origin, op=name_of(op)) if self._origin else current_origin(op)
            return run_anywhere(op, args, kwargs or {}, origin, self._options)


def _is_disabled_by_user() -> bool:
    """Whether the op comes from a function of theirs under `torch.compiler.disable`."""
    frame: Any = inspect.currentframe()
    while caller := frame.f_back:
        if caller.f_code is _DISABLING and not frame.f_code.co_filename.startswith(LIBRARY_FILES):
            return True
        frame = caller
    return False
