"""What rewritten functions call in place of Python's own `if`, `and`, `or`, `not` and calls."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from pypto.frontend import symbolic
from pypto.frontend.capture import Scope, active_capture, current_capture, identifier
from pypto.frontend.dialect import Bundle, Dialect
from pypto.frontend.loops import LoopIndex
from pypto.frontend.merging import Arm, merge_arms, select_scalar
from pypto.frontend.options import settings
from pypto.frontend.rewrite import rewritten
from pypto.frontend.slots import Frame, Slot, Variables, Watch
from pypto.frontend.symbolic import SymbolicScalar, is_scalar, to_scalar
from pypto.frontend.tensor import Tensor
from pypto.graph import ir, scalars
from pypto.graph.scalars import Expr, Scalar, Var

frame = Frame


def dialect() -> Dialect:
    capture = active_capture()
    return capture.part(Dialect) if capture else Dialect()


def _run_time_condition(test: object) -> Scalar | None:
    test = dialect().condition(test)
    condition = scalars.truth(test.expr) if isinstance(test, SymbolicScalar) else None
    return condition if isinstance(condition, Expr) else None


class KnownBranch:
    def __init__(self, taken: bool) -> None:
        self.taken = taken

    def then(self) -> bool:
        return self.taken

    def otherwise(self) -> bool:
        return not self.taken

    def join(self) -> None:
        pass


class RunTimeBranch:
    """Lets Python run both arms, each from the same starting state."""

    def __init__(self, condition: Scalar, result: Slot | None = None) -> None:
        self.capture = capture = current_capture()
        self.condition, self.location = condition, capture.location
        self.outer, self.ambient = capture.scope, settings.get()
        self.watch = Watch(capture)
        if result:
            self.watch.before[result] = result.state
        self.arms: list[Arm] = []

    def then(self) -> bool:
        self.arms.append(Arm(Scope(self.outer, self.location), {}))
        self.capture.switch(self.arms[-1].scope)
        return True

    def otherwise(self) -> bool:
        self._leave_arm()
        return self.then()

    def _leave_arm(self) -> None:
        self.capture.require_scope(self.arms[-1].scope)
        self.arms[-1].changes = self.watch.changes()
        self.watch.rewind()
        settings.set(self.ambient)

    def join(self) -> None:
        self._leave_arm()
        capture, (if_true, if_false) = self.capture, (arm.scope for arm in self.arms)
        capture.switch(self.outer)
        capture.add(ir.Branch(self.condition, if_true.block, if_false.block, self.location))
        if_true.exit = if_false.exit = capture.anchor()
        merge_arms(capture, self.watch, self.arms, self.location)
        self.watch.close()


def branch(test: object) -> KnownBranch | RunTimeBranch:
    condition = _run_time_condition(test)
    return KnownBranch(bool(test)) if condition is None else RunTimeBranch(condition)


def choose(test: object, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`if_true() if test else if_false()`."""
    condition = _run_time_condition(test)
    if condition is None:
        return if_true() if test else if_false()
    capture = current_capture()
    result = Slot("choice", capture.scope)
    arms, values = RunTimeBranch(condition, result), []
    for enter, compute in ((arms.then, if_true), (arms.otherwise, if_false)):
        enter()
        result.put(compute())
        values.append(to_scalar(result.get()) if is_scalar(result.get()) else None)
    arms.join()
    if values[0] is None or values[1] is None or not capture.sees(values[0], values[1]):
        return result.get()
    return dialect().integer(select_scalar(condition, values[0], values[1]))


def both(left: Any, right: Callable[[], Any]) -> Any:
    return choose(left, right, lambda: left if _run_time_condition(left) is None else 0)


def either(left: Any, right: Callable[[], Any]) -> Any:
    condition = _run_time_condition(left)
    is_condition = isinstance(left, SymbolicScalar) and condition == left.expr
    return choose(left, lambda: 1 if is_condition else left, right)


def negate(test: Any) -> Any:
    condition = _run_time_condition(test)
    return not test if condition is None else dialect().integer(scalars.logical_not(condition))


def bound(*names: str) -> None:
    """Follows an assignment: passes the names on to the graph, and turns constants into ints."""
    variables = current_capture().part(Variables).frames[-1].variables
    for name in variables.keys() & names:
        value = variables[name].get()
        if isinstance(value, Tensor | Bundle):
            value.suggest_name(identifier(name))
        elif isinstance(value, LoopIndex):
            if isinstance(value.counter, Var) and value.counter.name == "i" and name != "_":
                suffix = "" if value.expr == value.counter else "_trip"
                value.counter.name = identifier(name) + suffix
        elif isinstance(value, SymbolicScalar):
            expr = value.expr
            becomes_int = type(value) is SymbolicScalar and not value.stays_symbolic
            if becomes_int and not isinstance(expr, Expr):
                variables[name].put(expr)
            elif isinstance(expr, Var) and expr.name.endswith("_at"):
                expr.name = identifier(name)


def _extreme(builtin: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def extreme(*args: Any, **kwargs: Any) -> Any:
        items = list(args[0]) if len(args) == 1 else args
        if not kwargs and any(isinstance(item, SymbolicScalar) for item in items):
            return reduce(ours, items)
        return builtin(items, **kwargs)

    return extreme


_min, _max = _extreme(builtins.min, symbolic.min), _extreme(builtins.max, symbolic.max)


def callee(function: Any) -> Any:
    """What to call in place of `function`, so that its control flow is captured too."""
    function = dialect().substitute(function)
    if function is builtins.min or function is builtins.max:
        return _min if function is builtins.min else _max
    capture = active_capture()
    if capture is None or capture.paths is not None:
        return function
    if isinstance(function, FunctionType):
        return rewritten(function, capture.sources)
    if isinstance(function, MethodType):
        return MethodType(callee(function.__func__), function.__self__)
    if isinstance(function, partial):
        return partial(callee(function.func), *function.args, **function.keywords)
    call = vars(type(function)).get("__call__")
    return MethodType(callee(call), function) if isinstance(call, FunctionType) else function
