"""A NumPy or torch function whose code has been instrumented, so that it can be traced."""

from __future__ import annotations

import inspect
import io
import numbers
import signal
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import (
    AbstractContextManager,
    contextmanager,
    nullcontext,
    redirect_stdout,
    suppress,
)
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

import numpy as np

from pypto.error import FeError, MachineError, PyptoError, PyptoGeneralError
from pypto.source import Location
from pypto.tracing.conversion import is_torch_tensor
from pypto.tracing.frames import location_of
from pypto.tracing.lists import Lists, grouped, lists_among

F = TypeVar("F", bound="Traceable")

_DEEPEST_NESTING = 16


class GoldenRaisedError(FeError):
    """The exception was the golden's own, and no refusal of ours."""


@dataclass(frozen=True)
class Traceable:
    name: str
    function: Callable[..., Any]
    library: Literal["numpy", "torch"]
    location: Location
    source: str
    lists: Lists = field(default_factory=dict, kw_only=True)

    def environment(self) -> AbstractContextManager[object]:
        """What its code runs in."""
        return nullcontext()

    @property
    def declared(self) -> inspect.Signature:
        """Without `*args` and `**kwargs`, which we never fill."""
        signature = inspect.signature(self.function)
        parameters = signature.parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return signature.replace(parameters=named)

    @property
    def signature(self) -> inspect.Signature:
        """As declared, but with the items of each list of tensors in its place."""
        if not self.lists:
            return self.declared
        parameters, kind = [], inspect.Parameter.KEYWORD_ONLY
        for name, parameter in self.declared.parameters.items():
            items = [
                inspect.Parameter(x, kind, annotation="Tensor") for x in self.lists.get(name, ())
            ]
            parameters += items or [parameter.replace(kind=kind)]
        return inspect.Signature(parameters)

    def taking(self: F, names: Collection[str]) -> F:
        """With a list for each parameter whose items are among `names`."""
        return replace(self, lists=lists_among(names, self.declared.parameters))

    def complete(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """`arguments` in the signature's order, with defaults for the rest."""
        parameters = self.signature.parameters
        if unknown := [name for name in arguments if name not in parameters]:
            raise FeError(
                f"{self.name} has no parameter {unknown[0]}; it takes {', '.join(parameters)}",
                self.location,
            )
        completed = {name: arguments.get(name, p.default) for name, p in parameters.items()}
        for name, value in completed.items():
            if value is inspect.Parameter.empty:
                raise FeError(
                    f"nothing gives a value for the parameter {name}; list it among the SPEC's "
                    "inputs or its default_params, or give it a default",
                    self.location,
                )
        return completed

    def call(self, arguments: Mapping[str, Any]) -> Any:
        declared, completed = self.declared, self.taking(arguments).complete(arguments)
        bound = inspect.BoundArguments(declared, grouped(completed, declared.parameters))
        return self.run(self.function, *bound.args, **bound.kwargs)

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls one of the user's functions."""
        with as_user_code(self.location), self.environment():
            return function(*args, **kwargs)

    def results(self, returned: Any) -> list[Any]:
        """What the golden returned, as a flat list. One that only writes may return None."""
        return [] if returned is None else self._flattened(returned)

    def _flattened(self, returned: Any, depth: int = 0) -> list[Any]:
        if isinstance(returned, tuple | list) and returned and depth < _DEEPEST_NESTING:
            return [item for part in returned for item in self._flattened(part, depth + 1)]
        if isinstance(returned, int) and not -(2**63) <= returned < 2**63:
            raise FeError(f"{self.name} returns an integer beyond 64 bits", self.location)
        is_array = hasattr(type(returned), "__array_ufunc__") or is_torch_tensor(returned)
        if isinstance(returned, type) or not (
            is_array or isinstance(returned, numbers.Number | np.generic | range)
        ):
            raise FeError(
                f"{self.name} returns {'None' if returned is None else type(returned).__name__}; "
                "return a tensor or a tuple of tensors",
                self.location,
            )
        return [returned]


def definition_of(function: Callable[..., Any]) -> Location | None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code and Location(code.co_filename, code.co_firstlineno)


@contextmanager
def as_user_code(fallback: Location) -> Iterator[None]:
    """Silences the golden's prints, and pins whatever it raises on its own line."""
    try:
        with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "utf-8", "replace")):
            yield
    except PyptoError as error:
        if isinstance(error, PyptoGeneralError) and error.location is None:
            error.location = location_of(error) or fallback
        raise
    except SystemExit as error:
        message = 'the golden exits; move that under `if __name__ == "__main__":`'
        raise FeError(message, location_of(error) or fallback) from error
    except BaseException as error:
        # Where Ctrl-C raises nothing, as in a worker, an interrupt is the golden's own.
        may_be_ctrl_c = signal.getsignal(signal.SIGINT) is signal.default_int_handler
        if isinstance(error, KeyboardInterrupt) and may_be_ctrl_c:
            raise
        location = location_of(error) or fallback
        if isinstance(error, ModuleNotFoundError) and error.name == "torch":
            message = "this golden needs torch. In the checkout, run: pip install '.[torch]'"
            raise MachineError(message, location) from error
        detail = ""
        with suppress(Exception):  # its `__str__` is the golden's code too
            detail = error.msg if isinstance(error, SyntaxError) else str(error)
        raise GoldenRaisedError(
            f"the golden raised {type(error).__name__}: {detail}", location
        ) from error
