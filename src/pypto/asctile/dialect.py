"""How Python's built-ins and statements behave in a tile kernel."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import reduce
from typing import Any

from pypto.asctile import arithmetic, control, debugging, reductions
from pypto.asctile.capture import tile_capture
from pypto.asctile.errors import warn
from pypto.asctile.operands import is_number, scalar_result, value_as
from pypto.asctile.types import float32, int32, promote_scalars
from pypto.asctile.values import Integer, LocalTensor, RunTime, TileScalar
from pypto.frontend.dialect import Dialect
from pypto.frontend.forms import ConstantForm, Form, ScalarForm, SequenceForm, TensorForm
from pypto.graph import dtypes, scalars
from pypto.graph.dtypes import F32, I32
from pypto.graph.scalars import Scalar


def _folding(
    builtin: Callable[..., Any], combine: Callable[..., Any], of_tile: Callable[..., Any]
) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], LocalTensor):
            return of_tile(args[0])
        items = list(args[0]) if len(args) == 1 else args
        if not kwargs and any(isinstance(item, RunTime) for item in items):
            return reduce(combine, items)
        return builtin(items, **kwargs)

    return call


def _sum(items: Any, start: Any = 0) -> Any:
    if isinstance(items, LocalTensor):
        items = [reductions.reduce_sum(items)]
    return builtins.sum(items, start)


def _converting(builtin: type, convert: Callable[[Any], Any]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        is_run_time = len(args) == 1 and isinstance(args[0], RunTime)
        return convert(args[0]) if is_run_time else builtin(*args, **kwargs)

    return call


def _print(*values: Any, sep: str | None = None, end: str | None = None, **_: Any) -> None:
    capture = tile_capture()
    message = "print does nothing without debug=True; asctile.static_print prints while compiling"
    if not capture.options.debug and capture.is_news(message):
        warn(message, capture.location)
    debugging.device_print(*values, sep=sep, end=end)


_BUILTINS: dict[int, Callable[..., Any]] = {
    id(min): _folding(min, arithmetic.minimum, reductions.reduce_min),
    id(max): _folding(max, arithmetic.maximum, reductions.reduce_max),
    id(sum): _sum,
    id(int): _converting(int, lambda value: arithmetic.cast(value, int32)),
    id(float): _converting(float, lambda value: arithmetic.cast(value, float32)),
    id(bool): _converting(bool, lambda value: value != 0),
    id(print): _print,
}


def _scalar_type(form: Form) -> dtypes.DataType | None:
    match form:
        case ScalarForm():
            return I32
        case ConstantForm(value) if is_number(value):
            return F32
        case SequenceForm(kind, (TensorForm(_, dtype),)) if kind is TileScalar:
            return dtype
    return None


class TileDialect(Dialect):
    def integer(self, scalar: Scalar) -> Integer:
        return Integer(scalar)

    def condition(self, test: Any) -> Any:
        return test != 0 if isinstance(test, TileScalar) else test

    def substitute(self, function: Any) -> Any:
        return _BUILTINS.get(id(function), function)

    def join(self, a: Form, b: Form) -> Form:
        """`total = 0` before a loop, and a float scalar after a trip, meet as a float scalar."""
        left, right = _scalar_type(a), _scalar_type(b)
        if not left or not right or (isinstance(a, ScalarForm) and isinstance(b, ScalarForm)):
            return None
        dtype = promote_scalars(left, right)
        return SequenceForm(TileScalar, (TensorForm((1,), dtype, (1,), False, (1,)),))

    def conform(self, value: Any, form: Form) -> Any:
        dtype = _scalar_type(form)
        return scalar_result(value_as(value, dtype)) if dtype else value

    # What `statements` calls.

    repeat_while = staticmethod(control.repeat_while)

    def looping(self, function: Any) -> Any:
        return control.range if function is range else function

    def truth(self, test: Any) -> Any:
        test = self.condition(test)
        return Integer(scalars.truth(test.expr)) if isinstance(test, Integer) else bool(test)

    def check(self, test: Any, message: Callable[[], Any]) -> None:
        """Inside a run-time branch a false constant is refused too, as C++ would."""
        if isinstance(test, RunTime):
            debugging.device_assert(test, message())
        elif not test:
            debugging.static_assert(test, message())
