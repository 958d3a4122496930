"""Calls a torch golden on fake tensors."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_leaves, tree_map_only

from pypto.error import FeError
from pypto.graph.ir import Value
from pypto.tracing.from_numpy.array import TracedArray
from pypto.tracing.from_numpy.registry import FUNCTIONS
from pypto.tracing.from_numpy.tracer import NumpyObserver
from pypto.tracing.from_torch import autograd
from pypto.tracing.from_torch.arrays import as_fake_tensor, as_traced_array
from pypto.tracing.from_torch.dispatch import Recorder
from pypto.tracing.from_torch.functions import Functions, Shape
from pypto.tracing.from_torch.numbers import Numbers
from pypto.tracing.from_torch.tensors import Tensors, saturating_types
from pypto.tracing.function import Traceable
from pypto.tracing.observer import observing
from pypto.tracing.python_calls import ROUNDINGS, TracingObserver, is_hashable
from pypto.tracing.symbols import HostNumber, Size, example_of
from pypto.tracing.tensors.handle import Handle
from pypto.tracing.trace import TracedResult, current_trace

_CONVERSIONS = [
    getattr(torch.nn.Module, name) for name in ("to", "cpu", "float", "double", "half", "bfloat16")
]
_REAL_TENSOR = torch.empty(0)
_TORCH_NAMES = {"min": "minimum", "max": "maximum", "fabs": "abs"}

# Torch logs a traceback for each error that we go on to report at the golden's line.
logging.getLogger("torch._subclasses.fake_tensor").setLevel(logging.CRITICAL)


def trace_torch(golden: Traceable, arguments: Mapping[str, Any]) -> tuple[list[TracedResult], Any]:
    """Tensors are given as handles. Gives the results, and what the golden returned."""
    current_trace().saturating = saturating_types()
    numbers = Numbers()
    tensors = Tensors(numbers)
    functions = Functions(numbers, tensors)
    differentiates = current_trace().loops.uses_autograd
    if differentiates:
        current_trace().at_border = lambda: _keep_gradients(tensors.in_scope())
    with (
        torch.inference_mode(not differentiates),
        FakeTensorMode(shape_env=numbers.shape_env, allow_non_fake_inputs=True),
        enable_python_dispatcher(),
        # Autograd would otherwise turn attention into a fused op, which counts as random.
        sdpa_kernel(SDPBackend.MATH),
        Recorder(numbers, tensors),
    ):
        given = {
            key: tensors.wrap(x) if isinstance(x, Handle) else x for key, x in arguments.items()
        }
        observer = _MixedObserver if current_trace().loops.traces_numpy else _TorchObserver
        with functions, observing(observer(functions)):
            returned = golden.call(given)
        numbers.settle()
        functions.layouts.settle()
        for name, handle in arguments.items():
            if isinstance(handle, Handle):
                _follow_rebinding(name, handle, tensors.handle(given[name]))
        fakes = [
            x if isinstance(x, FakeTensor) else functions.make_tensor(torch.as_tensor, x)
            for x in golden.results(returned)
        ]
        results = [
            TracedResult(tensors.value(x), x.dtype == torch.float64, tensors.handle(x))
            for x in fakes
        ]
    return results, returned


def _keep_gradients(crossing: Iterable[Any]) -> None:
    """Autograd can work inside one trip of the kernel's, but not from one to the next."""
    if any(tensor.requires_grad for tensor in crossing):
        loops = current_trace().loops
        loops.differentiates = loops.changed = True


def _follow_rebinding(name: str, argument: Handle, current: Handle) -> None:
    """`x.data = y` and `x.t_()` give the caller's tensor other elements, without a write."""
    if current is not argument:
        before, after = argument.value, current.value
        if (before.shape, before.dtype) != (after.shape, after.dtype):
            raise FeError(
                f"the golden changes the shape or dtype of its argument `{name}` in place, which "
                "an operator cannot do; assign the result to a variable instead"
            )
        argument.assign(after)


class _TorchObserver(TracingObserver):
    def __init__(self, functions: Functions) -> None:
        super().__init__()
        self.functions, self.tensors = functions, functions.tensors
        self.joiners = {torch.stack: True, torch.cat: False, torch.concat: False}
        self.makers = torch.tensor, torch.as_tensor
        self.replacements |= {
            torch.Size: Shape,
            torch._assert: self._assert,
            torch.nn.functional.scaled_dot_product_attention: functions.attend,
            torch.is_tensor: lambda value: self._inspect(value, torch.is_tensor),
            **{
                f: functools.partial(functions.make_tensor, f)
                for f in (torch.tensor, torch.as_tensor)
            },
        }

    def tensor_like(self, like: Any, value: Value) -> Any:
        tensor = self.tensors.wrap(Handle(value), like.dtype)
        if id(like) in self.functions.python_numbers and not value.rank:
            self.functions.python_numbers.add(id(tensor))
        return tensor

    def is_number(self, tensor: Any) -> bool:
        return id(tensor) in self.functions.python_numbers

    def number(self, value: Value) -> Any:
        return self.functions.number(value)

    def type_of(self, tensor: Any) -> object:
        return tensor.dtype

    def _assert(self, condition: Any, message: str) -> None:
        assert self.expect(condition, True, "torch._assert", "AssertionError"), message

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, FakeTensor)

    def handle_of(self, tensor: Any) -> Handle:
        if current_trace().trips:
            _keep_gradients([tensor])
        return self.tensors.handle(tensor)

    def elementwise(self, name: str, *operands: Any) -> Any:
        numbers, first = self.functions.python_numbers, operands[0]
        if name == "float":
            is_float = first in numbers and first.is_floating_point()
            return first if is_float else first.float().item()
        tensors = [self.functions.make_tensor(torch.as_tensor, x) for x in operands]
        result = (
            first.long()
            if name == "int"
            else getattr(torch, _TORCH_NAMES.get(name, name))(*tensors)
        )
        if name in ROUNDINGS and first in numbers:
            result = numbers.refined(result)
        if name not in ("min", "max"):
            return result.item()
        if all(x in numbers or not self.is_tensor(x) for x in operands):
            numbers.add(result)
        return result

    def traced(self, function: Any) -> Any:
        autograd.hear_callee(function)
        replacement = super().traced(function)
        if getattr(function, "__func__", None) in _CONVERSIONS:
            return functools.partial(_convert, function.__self__, function.__name__)
        if replacement is not function or not _belongs_to_torch(function):
            return replacement
        if isinstance(function, type):
            return functools.partial(_construct, function)
        if function.__name__ in ("size", "numel"):
            return function
        if function.__name__ == "tolist":  # a fake tensor has one of its own
            return functools.partial(self.functions.tolist, function.__self__)
        if function.__name__ == "new_tensor":
            make = functools.partial(self.functions.make_tensor, torch.tensor)
            return functools.partial(make, dtype=function.__self__.dtype)
        return functools.partial(self.functions.call, function)

    def bound(self, name: str, value: Any) -> None:
        super().bound(name, value)
        if self.is_tensor(value):
            if id(value) not in self.functions.python_numbers and not value.dtype.is_complex:
                current_trace().bind(name, self.tensors.value(value))
        elif isinstance(example_of(value), torch.Tensor | np.ndarray | np.generic):
            current_trace().bind_constant(name)

    def stand_in(self, value: Any) -> Any:
        if isinstance(value, Shape):
            return torch.Size()
        is_plain = self.is_tensor(value) and not isinstance(value, torch.nn.Parameter)
        return _REAL_TENSOR if is_plain else value


class _MixedObserver(_TorchObserver, NumpyObserver):
    """Asks the observer of whichever library a value is from."""

    def __init__(self, functions: Functions) -> None:
        super().__init__(functions)
        self.joiners |= NumpyObserver.joiners

    @staticmethod
    def _side(*values: Any) -> Any:
        is_torch = any(isinstance(value, torch.Tensor | Shape) for value in values)
        return _TorchObserver if is_torch else NumpyObserver

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, FakeTensor | TracedArray)

    def tensor_like(self, like: Any, value: Value) -> Any:
        return self._side(like).tensor_like(self, like, value)

    def type_of(self, tensor: Any) -> object:
        return self._side(tensor).type_of(self, tensor)

    def handle_of(self, tensor: Any) -> Handle:
        handle: Handle = self._side(tensor).handle_of(self, tensor)
        return handle

    def elementwise(self, name: str, *operands: Any) -> Any:
        return self._side(*operands).elementwise(self, name, *operands)

    def stand_in(self, value: Any) -> Any:
        return self._side(value).stand_in(self, value)

    def bound(self, name: str, value: Any) -> None:
        self._side(example_of(value)).bound(self, name, value)

    def traced(self, function: Any) -> Any:
        replacement = super().traced(function)
        if isinstance(function, np.ufunc) or (is_hashable(function) and function in FUNCTIONS):
            return functools.partial(self._call_numpy, function, replacement)
        return replacement

    def _call_numpy(self, function: Any, replacement: Any, /, *args: Any, **kwargs: Any) -> Any:
        """NumPy takes a tensor for an array, and a ufunc gives a tensor back."""
        if not any(isinstance(leaf, FakeTensor) for leaf in tree_leaves(args)):
            return replacement(*args, **kwargs)
        args = tree_map_only(FakeTensor, functools.partial(as_traced_array, self.tensors), args)
        result = replacement(*args, **kwargs)
        return as_fake_tensor(self.tensors, result) if isinstance(function, np.ufunc) else result


def _belongs_to_torch(function: Any) -> bool:
    if isinstance(getattr(function, "__self__", None), torch.Tensor):
        return True
    is_plain = isinstance(function, type) or hasattr(function, "__name__")
    return is_plain and str(getattr(function, "__module__", "")).partition(".")[0] == "torch"


def _convert(layer: Any, method: str, /, *args: Any, **kwargs: Any) -> Any:
    """`layer.half()` and its kin. Torch's own would swap fake tensors, which it cannot do."""
    for part in layer.modules():
        for name, old in [
            *part.named_parameters(recurse=False),
            *part.named_buffers(recurse=False),
        ]:
            if (
                old.is_floating_point()
                and (new := getattr(old, method)(*args, **kwargs)) is not old
            ):
                is_parameter = isinstance(old, torch.nn.Parameter)
                setattr(part, name, torch.nn.Parameter(new, False) if is_parameter else new)
    return layer


def _construct(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    """A layer keeps its floats for later, and needs its integers now. A recurrent one needs all."""
    needed = int | float if issubclass(kind, torch.nn.RNNBase) else int

    def prepared(value: Any) -> Any:
        is_needed = isinstance(value, Size | HostNumber) and isinstance(value.example, needed)
        return type(value.example)(value) if is_needed else value

    return kind(*map(prepared, args), **{key: prepared(value) for key, value in kwargs.items()})
