"""The `_foreach` ops of torch's optimisers, tensor by tensor, so that they fuse like any others."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from pypto.torch_backend.operators import aten

_PREFIX = "_foreach_"
_SPELT_OTHERWISE: dict[str, Callable[..., Any]] = {
    "addcmul": lambda x, a, b, value=1: x + a * b * value,
    "addcdiv": lambda x, a, b, value=1: x + a / b * value,
    "copy": lambda x, source, _=False: aten.copy(x, source),
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": lambda x, ord=2, dtype=None: torch.linalg.vector_norm(x, ord, dtype=dtype),
    "powsum": lambda x, ord=2, dtype=None: (x.to(dtype or x.dtype).abs() ** ord).sum(),
    "zero": torch.zeros_like,
}


def _each(op: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = op.overloadpacket.__name__.removeprefix(_PREFIX)
    function = _SPELT_OTHERWISE.get(name.removesuffix("_")) or getattr(
        torch, name.removesuffix("_")
    )
    count = next(len(x) for x in args if isinstance(x, list | tuple))
    columns = [
        x if _is_listed(x, p) else [x] * count
        for x, p in zip(args, op._schema.arguments, strict=False)
    ]
    results = [function(*row, **kwargs) for row in zip(*columns, strict=True)]
    if not name.endswith("_"):
        return results
    for target, result in zip(args[0], results, strict=True):
        target.copy_(result)
    return None


def _is_listed(argument: Any, parameter: Any) -> bool:
    return isinstance(argument, list | tuple) or parameter.name == "scalars"


def _overloads() -> list[Any]:
    names = [x.removeprefix("_foreach_") for x in dir(torch) if x.startswith(_PREFIX)]
    known = [
        x
        for x in names
        if x.removesuffix("_") in _SPELT_OTHERWISE or hasattr(torch, x.removesuffix("_"))
    ]
    packets = [getattr(aten, _PREFIX + name) for name in known]
    return [getattr(x, name) for x in packets for name in x.overloads() if "out" not in name]


FOREACH: dict[Any, Callable[..., Any]] = {op: partial(_each, op) for op in _overloads()}
