"""A rule serves all overloads of an op, and its in-place and `out=` forms.

It takes the op's first argument, then whichever others it names as the schemas do. Tensors come
as values and sizes as our symbols. It may also name `result`, the dtype of the first result, and
`promoted`, the common dtype of the first two arguments. It gives a value, which is then cast to
the right dtype and, if of rank 0, stretched; or a lens, if the op may be a view; or a list of
those, with None for a result that was not asked for.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pypto.graph.dtypes import DataType
from pypto.graph.ir import Value
from pypto.tracing.tensors import layout

F = TypeVar("F", bound=Callable[..., Any])
Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Rule:
    function: Callable[..., Any]
    applies: Callable[[Arguments], bool] | None
    along_axis: bool
    """It takes a tensor of rank 0 for one of one element."""

    def __call__(
        self, given: Arguments, result: Callable[[], DataType], promoted: Callable[[], DataType]
    ) -> Any:
        first, *names = inspect.signature(self.function).parameters
        if self.along_axis:
            given = {name: _with_axis(argument) for name, argument in given.items()}
        named = {name: given[name] for name in names if name in given}
        for name, dtype in (("result", result), ("promoted", promoted)):
            if name in names and name not in given:
                named[name] = dtype()
        return self.function(given if first == "arguments" else next(iter(given.values())), **named)


def _with_axis(argument: Any) -> Any:
    is_scalar = isinstance(argument, Value) and not argument.rank
    return layout.reshape(argument, [1]) if is_scalar else argument


RULES: dict[str, Rule] = {}


def rule(
    *names: str, applies: Callable[[Arguments], bool] | None = None, along_axis: bool = False
) -> Callable[[F], F]:
    """A rule whose first parameter is `arguments` gets them all, by name."""

    def register(function: F) -> F:
        RULES.update(dict.fromkeys(names, Rule(function, applies, along_axis)))
        return function

    return register
