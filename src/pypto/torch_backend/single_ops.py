"""Runs one ATen op on real tensors, as a kernel of its own."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from pypto.torch_backend.golden import GoldenWriter, LocalName, stem_of
from pypto.torch_backend.kernels import Refusal
from pypto.torch_backend.layouts import MemoryLayout
from pypto.torch_backend.operators import obstacle, written_arguments
from pypto.torch_backend.origins import OpOrigin
from pypto.torch_backend.strided import run_golden
from pypto.torch_backend.varying import VaryingNumbers

_VARYING_TYPES = ("SymInt", "number", "float", "Tensor")
"""In a schema. Python's number may stand for a tensor."""


def run_op(op: Any, args: Any, kwargs: Any, origin: OpOrigin, exact: bool) -> Any:
    """Raises `Refusal` before it has changed anything."""
    tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
    if cause := obstacle(op, tensors):
        raise Refusal(cause, None)
    targets = tree_leaves(written_arguments(op, args, kwargs))
    shaped = _on_meta(op, args, kwargs)
    if cause := obstacle(op, tree_leaves(shaped)):
        raise Refusal(cause, None)
    for target, like in zip(targets, tree_leaves(shaped), strict=False):
        if isinstance(like, torch.Tensor) and target.numel() == 0:
            target.resize_(like.shape)
    symbols = VaryingNumbers((op, *((x.ndim, x.dtype) for x in tensors)))
    writer, operands = GoldenWriter(), dict[int, tuple[Any, MemoryLayout, LocalName]]()

    def operand(role: str, tensor: Any) -> LocalName:
        if id(tensor) not in operands:
            layout, shape = MemoryLayout.of(tensor), [*map(symbols, tensor.shape)]
            operands[id(tensor)] = tensor, layout, writer.operand(role, shape, tensor.dtype, layout)
        return operands[id(tensor)][2]

    def argument(parameter: Any, value: Any) -> Any:
        if any(kind in repr(parameter.real_type) for kind in _VARYING_TYPES):
            value = tree_map(symbols, value)
        return tree_map_only(torch.Tensor, partial(operand, parameter.name), value)

    parameters = {parameter.name: parameter for parameter in op._schema.arguments}
    spelt = [*map(argument, parameters.values(), args)]
    result = writer.call(op, spelt, {k: argument(parameters[k], x) for k, x in kwargs.items()})
    leaves, nesting = tree_flatten(shaped)
    gives_targets = all(x.alias_info for x in op._schema.returns)
    made = [] if gives_targets else [at for at, leaf in enumerate(leaves) if leaf is not None]
    layouts = [
        MemoryLayout.of(leaves[at]) if torch.is_tensor(leaves[at]) else MemoryLayout(())
        for at in made
    ]
    names = [result if nesting.is_leaf() else LocalName(f"{result}[{at}]") for at in made]
    written = [at for at, key in enumerate(operands) if key in map(id, targets)]
    results = [*zip(names, layouts, strict=True)]
    golden = writer.finish(stem_of([op]), symbols.values, results, written)
    stored = [layout.stored(tensor) for tensor, layout, _ in operands.values()]
    devices = [kwargs.get("device"), *(x.device for x in tensors if x.ndim), torch.device("cpu")]
    origins = [origin] * len(golden.body)
    outputs = run_golden(
        golden, stored, symbols.values, next(filter(None, devices)), origins, exact
    )
    if gives_targets:
        count = len(op._schema.returns)
        return targets[0] if count == 1 else tuple(targets[:count]) or None
    for at, layout, output in zip(made, layouts, outputs, strict=True):
        leaves[at] = layout.restored(output)
    return tree_unflatten(leaves, nesting)


def _on_meta(op: Any, args: Any, kwargs: Any) -> Any:
    """Eager's results, without elements. Where the data gives their shapes, `...` for each."""

    def without_data(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return torch.empty_strided(
                value.shape, value.stride(), dtype=value.dtype, device="meta"
            )
        return torch.device("meta") if isinstance(value, torch.device) else value

    args, kwargs = tree_map(without_data, (args, dict(kwargs)))
    if any(x.name == "device" and x.kwarg_only for x in op._schema.arguments):
        kwargs["device"] = torch.device("meta")
    with suppress(RuntimeError):  # the tracer says what is wrong, if anything is
        return op(*args, **kwargs)
    count = len(op._schema.returns)
    return ... if count == 1 else (...,) * count
