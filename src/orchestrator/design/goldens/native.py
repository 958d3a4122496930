"""Runs a golden as written, to get the reference that a kernel is judged against."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from orchestrator.design.goldens.choices import Choices, choosing
from orchestrator.design.goldens.golden import Golden
from pypto.graph.dtypes import Array
from pypto.tracing.computation import final_state
from pypto.tracing.conversion import (
    BFLOAT16,
    is_floating,
    is_torch_tensor,
    to_numpy,
    to_torch,
)
from pypto.tracing.observer import Observer, observing

_NARROW_FLOATS = (np.dtype(np.float16), BFLOAT16, np.dtype(np.float32))
_JITTER = 2.0**-21
"""Four units in float32's last place, which is about what a long float32 sum loses."""
_ABOUT_THE_TYPE_ITSELF = ("finfo", "view", "issubdtype", "dtype")
_STABLE: dict[str, Callable[..., Any]] = {
    "argsort": lambda a, axis=-1, *_, **__: np.argsort(a, axis, "stable"),
    "argpartition": lambda a, kth, axis=-1: np.argsort(a, axis, "stable"),
    "partition": lambda a, kth, axis=-1: np.sort(a, axis),
}


@dataclass(frozen=True)
class GoldenRun:
    outputs: list[Array]
    variables: dict[str, list[Array]]
    """Lines up, binding for binding, with `Computation.variables`."""


def run_golden(
    golden: Golden,
    arguments: Mapping[str, Any],
    *,
    exact: bool = False,
    variables: Collection[str] = (),
    jitter: bool = False,
    choices: Choices | None = None,
) -> GoldenRun:
    """Tensors go in and out as NumPy arrays. `exact` makes every float type float64.

    With `jitter`, an exact run's float inputs are each off by a few roundings to float32.
    """
    recorder = Widener(variables, jitter) if exact else _Recorder(variables)
    recorder.choices = choices
    given = {name: recorder.admit(value, golden.library) for name, value in arguments.items()}
    for name, value in given.items():
        recorder.bound(name, value)
    with ExitStack() as stack:
        if golden.library == "torch":
            from orchestrator.design.goldens import torch_settings
            from orchestrator.design.goldens.torch_choices import Choosing

            stack.enter_context(torch_settings.deterministic())
            if choices:
                stack.enter_context(Choosing(choices))
            if exact:
                stack.enter_context(torch_settings.in_float64())
        with observing(recorder), np.errstate(all="ignore"):
            returned = golden.call(given)
    for name, value in given.items():
        recorder.bound(final_state(name), value)
    outputs = [np.array(to_numpy(result), order="C") for result in golden.results(returned)]
    return GoldenRun(outputs, recorder.variables)


class _Recorder(Observer):
    def __init__(self, names: Collection[str]) -> None:
        self.variables: dict[str, list[Array]] = {name: [] for name in names}
        self.choices: Choices | None = None

    def admit(self, argument: Any, library: str) -> Any:
        """The golden gets copies, since it may write to them."""
        if not isinstance(argument, np.ndarray):
            return argument
        return to_torch(argument.copy()) if library == "torch" else argument.copy()

    def callee(self, function: Any) -> Any:
        if not _belongs_to_numpy(function):
            return function
        stable = _stable(function)
        return choosing(function, stable, self.choices) if self.choices else stable

    def bound(self, name: str, value: Any) -> None:
        if name not in self.variables:
            return
        if is_torch_tensor(value):
            self.variables[name].append(to_numpy(value))
        elif isinstance(value, np.ndarray | np.generic):
            self.variables[name].append(np.array(value, order="C"))


class Widener(_Recorder):
    """Inputs go on reporting their declared dtype, so that the golden's checks still pass."""

    def __init__(self, names: Collection[str], jitter: bool) -> None:
        super().__init__(names)
        self._jitter = np.random.default_rng(0) if jitter else None
        self._declared: list[tuple[Any, Any]] = []

    def admit(self, argument: Any, library: str) -> Any:
        if not isinstance(argument, np.ndarray) or not is_floating(argument.dtype):
            return super().admit(argument, library)
        wide = argument.astype(np.float64)
        if self._jitter:
            wide *= self._jitter.uniform(1 - _JITTER, 1 + _JITTER, wide.shape)
        dtype = super().admit(np.empty(0, argument.dtype), library).dtype
        return self.declare(super().admit(wide, library), dtype)

    def declare(self, wide: Any, dtype: Any) -> Any:
        self._declared.append((wide, dtype))
        return wide

    def dtype_of(self, holder: Any) -> Any:
        return next((dtype for wide, dtype in self._declared if wide is holder), holder.dtype)

    def callee(self, function: Any) -> Any:
        if _is_narrow_float(function):
            return np.float64
        if _belongs_to_numpy(function) and function.__name__ not in _ABOUT_THE_TYPE_ITSELF:
            return functools.partial(_call_widened, super().callee(function))
        return function


def _stable(function: Any) -> Any:
    """Where NumPy leaves an order open, takes the kernel's: a full and stable sort."""
    if function.__name__ not in _STABLE:
        return function
    owner = getattr(function, "__self__", None)
    stable = _STABLE[function.__name__]
    return functools.partial(stable, owner) if isinstance(owner, np.ndarray) else stable


def _belongs_to_numpy(function: Any) -> bool:
    owner = getattr(function, "__self__", function)
    return hasattr(function, "__name__") and (
        isinstance(owner, np.ndarray | np.generic | np.ufunc)
        or str(getattr(function, "__module__", "")).startswith("numpy")
    )


def _is_narrow_float(value: Any) -> bool:
    if isinstance(value, str):
        return value in ("float16", "bfloat16", "float32", "half", "single", "f2", "f4")
    return any(
        value is dtype.type or (isinstance(value, np.dtype) and value == dtype)
        for dtype in _NARROW_FLOATS
    )


def _call_widened(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    def widen(value: Any) -> Any:
        return np.float64 if _is_narrow_float(value) else value

    return function(*map(widen, args), **{key: widen(value) for key, value in kwargs.items()})
