"""The reference for the backward of a NumPy golden, for which there is no autograd.

Our own gradients are worked out in NumPy. Each time, they are first held against central
differences of the golden as it is written, so that a wrong rule cannot agree with itself.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from orchestrator.backward.forward import Forward
from orchestrator.backward.traced import by_tracing
from orchestrator.design.goldens.native import Widener
from pypto.error import FeError
from pypto.graph.dtypes import F32, Array, from_numpy
from pypto.source import Location
from pypto.tracing.computation import Computation, TensorType
from pypto.tracing.entry import trace_golden
from pypto.tracing.evaluation import evaluate_computation, in_float64
from pypto.tracing.function import Traceable, definition_of
from pypto.tracing.observer import current_observer, observing

_OFF_TIES = 1e-4
_STEP = 1e-8
"""Both as shares of a tensor's largest element."""
_MOVED_ELEMENTS = 4096
"""So few are unlikely to cross a kink or a step."""
_TRIES = 3
_TOLERANCE = 1e-3
_ROUNDING = 2.0**-46
"""What a float64 result may lose, as a share of the largest."""


def checked_gradients(forward: Forward, gradients: Sequence[Array]) -> list[Array]:
    arrays = [*forward.tensors.values(), *gradients]
    declared = [current_observer().dtype_of(array) for array in arrays]
    is_exact = any(x.dtype == np.float64 for x in forward.inputs.values())
    if not is_exact:
        forward.outputs(forward.copies())  # raises on data that the golden refuses
    computation = _traced(forward, arrays, declared)
    results = None if is_exact else _evaluated(computation, arrays)
    in_float64(computation)
    _Differences(forward, gradients, declared, computation).require_agreement()
    return results or _evaluated(computation, arrays)


def _traced(forward: Forward, arrays: Sequence[Array], dtypes: Sequence[Any]) -> Computation:
    count = len(forward.tensors)

    def backward(given: Sequence[Any]) -> Any:
        tensors = dict(zip(forward.tensors, given, strict=False))
        return by_tracing(Forward(forward.function, tensors, forward.others), given[count:])

    types = {
        f"given_{at}": TensorType(array.shape, F32 if dtype == np.float64 else from_numpy(dtype))
        for at, (array, dtype) in enumerate(zip(arrays, dtypes, strict=True))
    }
    location = definition_of(forward.function) or Location("<golden>", 1)
    return trace_golden(Traceable("backward", backward, "numpy", location, ""), types, {}, {})


def _evaluated(computation: Computation, arrays: Sequence[Array]) -> list[Array]:
    values = evaluate_computation(computation, {f"given_{at}": x for at, x in enumerate(arrays)})
    return [np.array(values[output]) for output in computation.outputs]


class _Differences:
    def __init__(
        self,
        forward: Forward,
        gradients: Sequence[Array],
        declared: Sequence[Any],
        computation: Computation,
    ) -> None:
        self.forward, self.computation = forward, computation
        self.declared = dict(zip(forward.tensors, declared, strict=False))
        self.gradients = [np.asarray(x, np.float64) for x in gradients]
        self.random = np.random.default_rng(0)

    def require_agreement(self) -> None:
        doubted = [name for name, x in self.forward.inputs.items() if x.size]
        for _ in range(_TRIES):
            point = {name: self._nearby(x) for name, x in self.forward.inputs.items()}
            arrays = [*(self.forward.tensors | point).values(), *self.gradients]
            ours = dict(zip(point, _evaluated(self.computation, arrays), strict=True))
            if not (doubted := [x for x in doubted if self._differs(point, x, ours[x])]):
                return
        raise FeError(
            f"our gradient for `{doubted[0]}` is not that of the golden's finite differences, so "
            "there is no reference. The golden may have a step with no derivative, as on bits",
            definition_of(self.forward.function),
        )

    def _nearby(self, array: Array) -> Array:
        """Each element keeps its sign, and so mostly its domain."""
        wide = array.astype(np.float64)
        shrunk = wide * (1 - _OFF_TIES * self.random.random(wide.shape))
        return np.where(wide == 0, _OFF_TIES * _size(wide) * self.random.random(wide.shape), shrunk)

    def _differs(self, point: Mapping[str, Array], name: str, gradient: Array) -> bool:
        """Along one random direction. What is not finite proves nothing."""
        start, step = point[name], np.zeros(point[name].shape)
        moved = self.random.integers(0, step.size, min(_MOVED_ELEMENTS, 4 * step.size))
        step.flat[moved] = self.random.standard_normal(len(moved)) * _STEP * _size(start)
        ends = [self._outputs({**point, name: start + sign * step}) for sign in (1, -1)]
        change = noise = 0.0
        for weights, after, before in zip(self.gradients, *ends, strict=True):
            is_changed = (after != before) & ~(np.isnan(after) & np.isnan(before))
            change += float(np.sum(weights * (after - before), where=is_changed)) / 2
            noise += _ROUNDING * _size(after) * float(np.linalg.norm(weights))
        terms = (gradient * step)[step != 0]
        return bool(abs(terms.sum() - change) > _TOLERANCE * np.linalg.norm(terms) + noise)

    def _outputs(self, point: Mapping[str, Array]) -> list[Array]:
        widener, tensors = Widener((), jitter=False), self.forward.copies(point)
        for name in point:
            tensors[name] = widener.declare(np.array(tensors[name]), self.declared[name])
        with observing(widener):
            return [np.asarray(x, np.float64) for x in self.forward.outputs(tensors)]


def _size(array: Array) -> float:
    return float(np.abs(array).max(initial=0, where=np.isfinite(array))) or 1.0
