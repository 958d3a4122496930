"""The arguments of a case, made by the benchmark's rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.base.drawing import from_numbers, random_integers
from orchestrator.tasks.folder import Given, Uniform
from pypto.graph.dtypes import BY_NAME, Array
from pypto.tracing.conversion import to_torch

Drawing = Callable[[Uniform, np.random.Generator], Array]

_SHARE_INFINITE = 0.05
"""At each end of the tensor."""


def _finite_range(tensor: Uniform) -> tuple[float, float]:
    """Of the elements that are neither NaN nor infinite."""
    ends = tensor.low, tensor.high
    return ends if all(map(math.isfinite, ends)) else (-1, 1)


def gate_range(tensor: Uniform) -> tuple[float, float]:
    """On NaN or constant floats, a gate would pass a kernel that mixes up its elements."""
    low, high = _finite_range(tensor)
    if tensor.deviation:
        return low - 3 * tensor.deviation[1], high + 3 * tensor.deviation[1]
    return low, high + (low == high and "float" in tensor.dtype)


def draw(tensor: Uniform, generator: np.random.Generator) -> Array:
    dtype, (low, high) = BY_NAME[tensor.dtype], _finite_range(tensor)
    if not dtype.is_float:
        first, last = (int(min(max(end, dtype.lowest), dtype.highest)) for end in (low, high))
        return random_integers(generator, (first, last), tensor.shape, dtype)
    values = generator.uniform(low, high, math.prod(tensor.shape))
    if tensor.deviation:
        mean, deviation = generator.uniform(low, high), generator.uniform(*tensor.deviation)
        values = generator.normal(mean, deviation, values.size)
    elif math.isnan(tensor.low) or math.isnan(tensor.high):
        values[generator.random(values.size, np.float32) < 0.5] = np.nan
    elif math.isinf(tensor.low) or math.isinf(tensor.high):
        count = max(1, int(values.size * _SHARE_INFINITE))
        values[:count], values[-count:] = -np.inf, np.inf
    with np.errstate(over="ignore"):
        return from_numbers(values, dtype).reshape(tensor.shape)


def make_inputs(
    inputs: Mapping[str, Given],
    attributes: Mapping[str, Any],
    library: str,
    get_input: Callable[..., Any] | None = None,
    seed: int = 0,
    names: Sequence[str] = (),
    drawing: Drawing = draw,
) -> dict[str, Any]:
    """Tensors of `library`, lists of them or None, after `get_input` has made them valid.

    They go by `names`, where the golden calls them otherwise than `inputs` does.
    """
    generator = np.random.default_rng(seed)

    def made(given: Given) -> Any:
        if not isinstance(given, Uniform):
            return given and [made(tensor) for tensor in given]
        array = drawing(given, generator)
        return to_torch(array) if library == "torch" else array

    tensors = {name: made(given) for name, given in inputs.items()}
    named = dict(zip(names or tensors, tensors.values(), strict=False))
    if get_input is None:
        return named
    results = get_input(**{**attributes, **tensors})
    return named | dict(zip(names or tensors, results, strict=False))
