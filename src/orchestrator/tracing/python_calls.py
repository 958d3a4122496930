"""What tracing does with Python's own functions and checks, whichever library the golden uses."""

from __future__ import annotations

import functools
import math
import operator
import random
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from orchestrator.tracing.goldens.observer import Observer
from orchestrator.tracing.symbols import Size, Symbol, call_template, extreme, on_host
from orchestrator.tracing.tensors import checks, pointwise
from orchestrator.tracing.tensors.constants import constant_array
from orchestrator.tracing.trace import current_trace, error, random_numbers
from pypto.graph import ops
from pypto.graph.dtypes import BOOL
from pypto.graph.ir import Value

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


class TracingObserver(Observer):
    """Keeps symbols symbolic through `math` and the built-ins, and refuses random numbers."""

    def __init__(self) -> None:
        self.replacements: dict[Any, Callable[..., Any]] = {
            len: self._length,
            isinstance: self._is_instance,
            print: lambda *_, **__: None,
            **{pick: functools.partial(self._extreme, pick) for pick in (min, max)},
            **{kind: functools.partial(self._convert, kind) for kind in (int, float)},
            **{f: functools.partial(self._math, f) for f in vars(math).values() if callable(f)},
        }

    def is_tensor(self, value: Any) -> bool:
        raise NotImplementedError

    def value_of(self, tensor: Any) -> Value:
        raise NotImplementedError

    def is_known(self, tensor: Any) -> bool:
        """Whether its elements depend on no argument."""
        return constant_array(self.value_of(tensor)) is not None

    def elementwise(self, name: str, *operands: Any) -> Any:
        """The function that `math` or the built-ins call `name`, on tensors."""
        raise NotImplementedError

    def callee(self, function: Any) -> Any:
        if isinstance(getattr(function, "__self__", None), _GENERATORS):
            return functools.partial(_refuse_random, function.__name__)
        return self.replacements.get(function, function) if is_hashable(function) else function

    def expect(self, condition: Any, outcome: bool, text: str, raises: str) -> Any:
        if isinstance(condition, Size):
            return current_trace().decide(condition.expr, outcome)
        if self.is_tensor(condition) and not self.is_known(condition):
            value = self.value_of(condition)
            if any(extent != 1 for extent in value.shape):
                raise error("a tensor of several elements is neither true nor false; add `.all()`")
            if value.op is (ops.eq if outcome else ops.ne):
                current_trace().asserted.append(value)
            truth = pointwise.cast(value, BOOL)
            checks.require(
                truth if outcome else ops.logical_not(truth),
                f"the golden requires `{text}` to be {'true' if outcome else 'false'}",
                IndexError if raises == "IndexError" else ValueError,
            )
            return outcome
        return condition

    def _length(self, sized: Any) -> Any:
        return sized.shape[0] if self.is_tensor(sized) and sized.ndim else len(sized)

    def _is_instance(self, value: Any, kinds: Any) -> bool:
        return isinstance(value.example if isinstance(value, Symbol) else value, kinds)

    def _extreme(self, pick: Callable[..., Any], *args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if not options and any(map(self.is_tensor, items)):
            return functools.reduce(functools.partial(self.elementwise, pick.__name__), items)
        if not options and len(items) > 1 and any(isinstance(item, Symbol) for item in items):
            return extreme(pick, *items)
        return pick(items, **options)

    def _convert(self, kind: type, *args: Any, **options: Any) -> Any:
        value = args[0] if len(args) == 1 else None
        if self.is_tensor(value) and not self.is_known(value):
            return self.elementwise(kind.__name__, value)
        if not isinstance(value, Symbol):
            return kind(*args, **options)
        if type(value.example) is kind:
            return value
        return on_host("int({})" if kind is int else "{}", kind, value)

    def _math(self, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        if function is math.prod:
            return functools.reduce(operator.mul, operands[0], options.get("start", 1))
        if any(self.is_tensor(x) and not self.is_known(x) for x in operands):
            return self.elementwise(function.__name__, *operands)
        if options or not any(isinstance(operand, Symbol) for operand in operands):
            return function(*operands, **options)
        template = call_template(f"math.{function.__name__}", len(operands))
        return on_host(template, function, *operands)


def is_hashable(function: Any) -> bool:
    return getattr(type(function), "__hash__", None) is not None and not hasattr(
        getattr(function, "__self__", None), "__array_ufunc__"
    )


def _refuse_random(name: str, *_: Any, **__: Any) -> NoReturn:
    raise random_numbers(name)
