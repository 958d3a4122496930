"""The kinds of torch's operators that the backend tells apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

aten = torch.ops.aten

CONTRACTIONS = {
    *(aten.mm, aten.bmm, aten.addmm, aten.baddbmm, aten.matmul, aten.linear, aten._int_mm),
    *(aten._scaled_mm, aten.convolution, aten.convolution_backward),
    aten.scaled_dot_product_attention,
}
_UNMARKED_VIEWS = {aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes}


def is_operator(target: Any) -> bool:
    return isinstance(target, torch._ops.OpOverload)


def packet_of(target: Any) -> Any:
    """`aten.add` for `aten.add.Tensor`."""
    return getattr(target, "overloadpacket", target)


def name_of(target: Any) -> str:
    if is_operator(target):
        return str(target.overloadpacket)
    return f"{getattr(target, 'namespace', target.__module__)}.{target.__name__}"


def is_torchs_own(target: Any) -> bool:
    return is_operator(target) and target.namespace in ("aten", "prims")


def is_view(target: Any) -> bool:
    return is_operator(target) and (target.is_view or target.overloadpacket in _UNMARKED_VIEWS)


def is_random(target: Any) -> bool:
    """Attention has the tag for the sake of a dropout, which reaches us as an op of its own."""
    is_tagged = is_operator(target) and torch.Tag.nondeterministic_seeded in target.tags
    return is_tagged and "scaled_dot_product" not in target.__name__


def written_arguments(op: Any, args: Any, kwargs: Any) -> list[Any]:
    return [
        args[at] if at < len(args) else kwargs.get(parameter.name)
        for at, parameter in enumerate(op._schema.arguments)
        if parameter.alias_info and parameter.alias_info.is_write
    ]


def obstacle(op: Any, values: Sequence[Any]) -> str | None:
    """What keeps an op with these operands or results off the chip, whatever the tracer says."""
    if is_random(op):
        return "it draws from torch's random number generator, which is on the host"
    for tensor in (x for x in values if isinstance(x, torch.Tensor)):
        if tensor.layout is not torch.strided or tensor.is_nested:
            return "a sparse or nested tensor is not supported"
        if tensor.dtype == torch.float64 or tensor.is_complex():
            return f"the chip has no {tensor.dtype}"
    return None
