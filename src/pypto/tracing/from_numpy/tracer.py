"""Calls a NumPy golden on traced arrays."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from pypto.graph.ir import Value
from pypto.tracing.from_numpy import (  # noqa: F401
    arithmetic,
    bits,
    compacting,
    making,
    reducing,
    registry,
    sorting,
    ufuncs,
)
from pypto.tracing.from_numpy.array import (
    TracedArray,
    as_array,
    call_numpy,
    is_traced,
    leaves,
    stand_in,
)
from pypto.tracing.function import Traceable
from pypto.tracing.observer import observing
from pypto.tracing.python_calls import TracingObserver, is_hashable
from pypto.tracing.symbols import HostNumber, Symbol, on_host
from pypto.tracing.tensors import pointwise
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import TracedResult, current_trace, error, unsupported

_UFUNC_NAMES = {"round": "rint", "min": "minimum", "max": "maximum", "pow": "power"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}


def trace_numpy(golden: Traceable, arguments: Mapping[str, Any]) -> tuple[list[TracedResult], Any]:
    """Tensors are given as handles. Gives the results, and what the golden returned."""
    given = {
        name: TracedArray(x, x.value.dtype.numpy) if isinstance(x, Handle) else x
        for name, x in arguments.items()
    }
    with observing(NumpyObserver()):
        returned = golden.call(given)
    arrays = map(as_array, golden.results(returned))
    results = [TracedResult(x.value, x.dtype == np.float64, x.handle) for x in arrays]
    return results, returned


class NumpyObserver(TracingObserver):
    joiners = {np.stack: True, np.concatenate: False}  # noqa: RUF012
    makers = np.array, np.asarray

    def is_number(self, tensor: Any) -> bool:
        return bool(tensor.is_weak)

    def number(self, value: Value) -> Any:
        return making.item(TracedArray(value, value.dtype.numpy))

    def tensor_like(self, like: Any, value: Value) -> Any:
        return TracedArray(Handle(value), like.dtype, like.is_weak and not value.rank)

    def type_of(self, tensor: Any) -> object:
        return tensor.dtype, tensor.is_weak

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, TracedArray)

    def handle_of(self, tensor: Any) -> Handle:
        handle: Handle = tensor.handle
        return handle

    def elementwise(self, name: str, *operands: Any) -> Any:
        if name in ("int", "float"):
            return operands[0].astype(name).item()
        if name in ("erf", "erfc"):
            value: Value = pointwise.apply(name, making.astype(operands[0], float).value)
            return TracedArray(value, np.dtype(float), is_weak=True)
        if not isinstance(ufunc := getattr(np, _UFUNC_NAMES.get(name, name), None), np.ufunc):
            raise unsupported(f"math.{name} of a tensor")
        if name in ("min", "max"):
            result = ufunc(*operands)
            result.is_weak = all(type(stand_in(x)) in (int, float) for x in operands)
            return result
        return TracedArray(as_array(ufunc(*operands)).value, np.dtype(float), is_weak=True)

    def traced(self, function: Any) -> Any:
        if function is np.errstate or function is np.seterr:
            return functools.partial(_set_errors, function)
        if isinstance(function, np.vectorize):
            return functools.partial(self._vectorised, function)
        if isinstance(function, type) and issubclass(function, np.generic):
            return functools.partial(_make_scalar, function)
        if isinstance(owner := getattr(function, "__self__", None), np.ndarray):
            return functools.partial(_call_method, owner, function.__name__)
        if is_hashable(function) and function in registry.FUNCTIONS:
            return functools.partial(_call_function, function)
        return super().traced(function)

    def subject(self, container: Any) -> Any:
        is_table = isinstance(container, np.ndarray)
        return _ConstantTable(container) if is_table else super().subject(container)

    def bound(self, name: str, value: Any) -> None:
        super().bound(name, value)
        if isinstance(value, TracedArray) and not value.is_weak:
            current_trace().bind(name, value.value)
        elif isinstance(value.example if isinstance(value, HostNumber) else value, _NUMPY_VALUES):
            current_trace().bind_constant(name)

    def stand_in(self, value: Any) -> Any:
        if not isinstance(value, TracedArray):
            return value
        ones = np.ones((1,) * value.ndim, value.dtype)
        return ones.item() if value.is_weak else ones[()]

    def _vectorised(self, function: Any, *args: Any) -> Any:
        """`np.vectorize(math.erf)` is how NumPy goldens get at erf."""
        if not is_traced(args):
            return function(*args)
        result = as_array(self.callee(function.pyfunc)(*args))
        return result.astype(function.otypes[0] if function.otypes else result.dtype)


_NUMPY_VALUES = (np.ndarray, np.generic)


def _call_function(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(function, np.ufunc) and (
        function in registry.CREATORS or is_traced(args, kwargs)
    ):
        return call_numpy(function, *args, **kwargs)
    return function(*args, **kwargs)


def _set_errors(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if {"raise", "call"} & {mode for mode in (*args, *kwargs.values()) if isinstance(mode, str)}:
        raise error(
            "the chip has no floating-point exceptions to raise; check the result instead, as in "
            "`assert np.isfinite(y).all()`"
        )
    return function(*args, **kwargs)


def _call_method(owner: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
    return getattr(as_array(owner) if is_traced(args, kwargs) else owner, name)(*args, **kwargs)


def _make_scalar(kind: Any, *args: Any) -> Any:
    if not is_traced(args):
        return kind(*args)
    if isinstance(args[0], Symbol) and kind is np.float64:
        return on_host("{}", np.float64, args[0])
    return making.astype(args[0], kind)


def _is_known(operand: Any) -> bool:
    return not isinstance(operand, TracedArray) or constant_array(operand.value) is not None


class _ConstantTable:
    """A real array, which cannot take a traced index."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        return (as_array(self._array) if is_traced(key) else self._array)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_traced(key, value) and not all(map(_is_known, leaves((key, value)))):
            raise error("a constant array cannot take a tensor; start it with `np.zeros` instead")
        self._array[key] = value
