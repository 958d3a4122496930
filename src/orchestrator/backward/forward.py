"""A call of a golden that is to be differentiated."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.design.goldens.records import taking_fields
from pypto.graph.dtypes import FLOATS
from pypto.tracing.conversion import is_torch_tensor
from pypto.tracing.from_numpy.array import TracedArray
from pypto.tracing.lists import grouped, ungrouped

_FLOAT_NAMES = ("float64", *(dtype.value for dtype in FLOATS))


def is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | TracedArray) or is_torch_tensor(value)


def is_float_tensor(value: Any) -> bool:
    return is_tensor(value) and str(value.dtype).removeprefix("torch.") in _FLOAT_NAMES


@dataclass(frozen=True)
class Forward:
    function: Callable[..., Any]
    tensors: dict[str, Any]
    """With each list of them item by item."""
    others: dict[str, Any]

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Forward:
        flat = ungrouped(arguments, is_tensor)
        tensors = {
            name: x for name, x in flat.items() if is_tensor(x) and not isinstance(x, np.generic)
        }
        others = {name: x for name, x in flat.items() if name not in tensors}
        return cls(taking_fields(function), tensors, others)

    @property
    def inputs(self) -> dict[str, Any]:
        """The tensors that get a gradient."""
        return {name: x for name, x in self.tensors.items() if is_float_tensor(x)}

    def outputs(self, tensors: Mapping[str, Any]) -> list[Any]:
        """The floating results. The function may write to `tensors`."""
        signature = inspect.signature(self.function)
        call = inspect.BoundArguments(
            signature, grouped({**tensors, **self.others}, signature.parameters)
        )
        call.apply_defaults()
        return [*filter(is_float_tensor, _leaves(self.function(*call.args, **call.kwargs)))]

    def copies(self, replaced: Mapping[str, Any] | None = None) -> dict[str, Any]:
        tensors = {**self.tensors, **(replaced or {})}
        return {name: x.clone() if is_torch_tensor(x) else x.copy() for name, x in tensors.items()}


def _leaves(returned: Any) -> Sequence[Any]:
    if isinstance(returned, tuple | list):
        return [leaf for part in returned for leaf in _leaves(part)]
    return [returned]
