"""What tracing does with Python's own functions and checks, whichever library the golden uses."""

from __future__ import annotations

import functools
import math
import operator
import random
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, F32, I64
from pypto.graph.ir import Value, ancestors
from pypto.tracing.collected import runs_in
from pypto.tracing.computation import Trait
from pypto.tracing.loop_watch import LoopWatcher
from pypto.tracing.python_errors import require_domain
from pypto.tracing.symbols import (
    HostNumber,
    Size,
    Symbol,
    call_template,
    example_of,
    extreme,
    on_host,
    power,
    size,
    to_scalar,
)
from pypto.tracing.tensors import checks, creation, pointwise
from pypto.tracing.tensors.constants import constant_array
from pypto.tracing.trace import current_trace, error, only_the_kernel_knows, random_numbers

_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
ROUNDINGS = ("int", "floor", "ceil", "trunc", "round")
_OP_NAMES = {"truediv": "div", "floordiv": "floor_div", "mod": "remainder"} | {
    "min": "minimum",
    "max": "maximum",
}


class TracingObserver(LoopWatcher):
    """Keeps symbols symbolic through `math` and the built-ins, and refuses random numbers."""

    def __init__(self) -> None:
        super().__init__()
        self._left_operands: dict[int, Any] = {}
        self.replacements: dict[Any, Callable[..., Any]] = {
            **self.iterators,
            len: self._length,
            isinstance: lambda value, kinds: self._inspect(value, lambda x: isinstance(x, kinds)),
            hasattr: self._has_attribute,
            type: lambda *args: type(*args) if args[1:] else self._inspect(args[0], type),
            np.isscalar: lambda value: self._inspect(value, np.isscalar),
            id: self._identity,
            pow: power,
            round: self._round,
            bool: lambda *test: self.truth(*test) if test else False,
            print: lambda *_, **__: None,
            **{pick: functools.partial(self._extreme, pick) for pick in (min, max)},
            **{kind: functools.partial(self._convert, kind) for kind in (int, float)},
            **{f: functools.partial(self._math, f) for f in vars(math).values() if callable(f)},
        }

    def value_of(self, tensor: Any) -> Value:
        return self.handle_of(tensor).value

    def stand_in(self, value: Any) -> Any:
        """Something of the type that `value` has when the golden is not traced."""
        raise NotImplementedError

    def is_known(self, tensor: Any) -> bool:
        """Whether its elements depend on no argument."""
        return constant_array(self.value_of(tensor)) is not None

    def elementwise(self, name: str, *operands: Any) -> Any:
        """The function that `math` or the built-ins call `name`, on tensors."""
        raise NotImplementedError

    def callee(self, function: Any) -> Any:
        return self.watched(function, self.traced(function))

    def traced(self, function: Any) -> Any:
        if isinstance(getattr(function, "__self__", None), _GENERATORS):
            if function.__name__ == "seed":
                return function
            return functools.partial(_refuse_random, function.__name__)
        return self.replacements.get(function, function) if is_hashable(function) else function

    def expect(self, condition: Any, outcome: bool, text: str, raises: str) -> Any:
        condition = self.truth(condition) if runs_in(condition) else condition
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

    def compared(self, operand: Any, site: int, position: int) -> Any:
        pair = self._left_operands.get(site) if position else None, operand
        self._left_operands[site] = operand
        if all(map(self.is_tensor, pair)):
            origins = {self.handle_of(tensor).origin for tensor in pair}
            # Whether `x.contiguous()` is `x` depends on the layout.
            trait: Trait = "contiguous" if len(origins) == 1 else "distinct"
            current_trace().assumed.traits += [(trait, origin) for origin in origins]
        return operand

    def _identity(self, value: Any) -> int:
        if self.is_tensor(value):
            origin = self.handle_of(value).origin
            current_trace().assumed.traits += [("distinct", origin), ("contiguous", origin)]
        return id(value)

    def matched(self, subject: Any) -> Any:
        if isinstance(subject, HostNumber):
            subject.inspected(type)
        return (
            subject.concrete("the subject of `match`") if isinstance(subject, Symbol) else subject
        )

    def _inspect(self, value: Any, ask: Callable[[Any], Any]) -> Any:
        if isinstance(value, HostNumber):
            return value.inspected(ask)
        return ask(value.example if isinstance(value, Symbol) else self.stand_in(value))

    def _has_attribute(self, value: Any, name: str) -> bool:
        is_number = isinstance(value, Symbol)
        return bool(self._inspect(value, lambda x: hasattr(x if is_number else value, name)))

    def _extreme(self, pick: Callable[..., Any], *args: Any, **options: Any) -> Any:
        items = list(args[0] if len(args) == 1 else args)
        if not options and any(map(self.is_tensor, items)):
            return functools.reduce(functools.partial(self.elementwise, pick.__name__), items)
        if not options and len(items) > 1 and any(isinstance(item, Symbol) for item in items):
            return extreme(pick, *items)
        return pick(items, **options)

    def _convert(self, kind: type, *args: Any, **options: Any) -> Any:
        value = args[0] if len(args) == 1 else None
        if (rounded := self._rounded_quotient(kind.__name__, value)) is not None:
            return rounded
        if self.is_tensor(value) and not self.is_known(value):
            require_domain(kind.__name__, self.value_of(value))
            return self.elementwise(kind.__name__, value)
        if not isinstance(value, Symbol):
            return kind(*args, **options)
        if type(value.example) is kind:
            return value
        return on_host("int({})" if kind is int else "{}", kind, value)

    def _round(self, number: Any, ndigits: Any = None) -> Any:
        if ndigits is None and self.is_tensor(number) and not self.is_known(number):
            require_domain("int", self.value_of(number))
            return self._math(round, number)
        return round(number, ndigits)

    def on_chip(self, function: Callable[..., Any], *operands: Any) -> Any:
        name = function.__name__.strip("_")
        if name in ROUNDINGS:
            return size(to_scalar(operands[0]))
        if name == "truediv" and isinstance(operands[1], Size):
            current_trace().decide(operands[1].expr, True)
        is_bitwise = name in ("and", "or", "xor", "lshift", "rshift")
        values = [creation.number(x, I64 if is_bitwise else F32) for x in operands]
        require_domain(name, values[0])
        name = f"bitwise_{name}" if is_bitwise else _OP_NAMES.get(name, name)
        if name != "float" and name not in ops.TABLE:
            raise only_the_kernel_knows("this number")
        result = values[0] if name == "float" else pointwise.apply(name, *values)
        if result.dtype.is_float:
            is_quotient = name == "div" and all(type(example_of(x)) is int for x in operands)
            sides = (to_scalar(operands[0]), to_scalar(operands[1])) if is_quotient else None
            current_trace().quotients[result] = sides
        current_trace().settle(False)
        return self.number(result)

    def _rounded_quotient(self, rounding: str, number: Any) -> Any:
        """`math.ceil(n / 16)` is worked out in integers."""
        if rounding not in ROUNDINGS or not self.is_tensor(number):
            return None
        value = self.value_of(number)
        quotients = current_trace().quotients
        if (sides := quotients.get(value)) is None or rounding == "round":
            if quotients and not ancestors([value]).isdisjoint(quotients):
                raise error("in the kernel's float32 this might round otherwise; use integers")
            return None
        a, b = map(size, sides)
        if rounding in ("floor", "ceil"):
            return (
                a // b
                if rounding == "floor"
                else (a + b - 1) // b
                if scalars.at_least(sides[1], 1)
                else -(-a // b)
            )
        return size(scalars.divide(*sides))

    def _math(self, function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        if function is math.prod:
            return functools.reduce(operator.mul, operands[0], options.get("start", 1))
        if (
            operands
            and (rounded := self._rounded_quotient(function.__name__, operands[0])) is not None
        ):
            return rounded
        if any(self.is_tensor(x) and not self.is_known(x) for x in operands):
            for operand in filter(self.is_tensor, operands):
                require_domain(function.__name__, self.value_of(operand))
            result = self.elementwise(function.__name__, *operands)
            return self.elementwise("int", result) if function.__name__ in ROUNDINGS else result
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
