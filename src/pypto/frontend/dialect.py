"""What another language supplies in order to share this capture of control flow."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from pypto.frontend.forms import Form
from pypto.frontend.symbolic import SymbolicScalar
from pypto.graph.scalars import Scalar


class Bundle(ABC):
    """A value that passes through loops and branches part by part, as a named tuple does."""

    @abstractmethod
    def parts(self) -> Sequence[Any]: ...

    @classmethod
    @abstractmethod
    def _make(cls, parts: Sequence[Any]) -> Any: ...

    def suggest_name(self, name: str) -> None:  # noqa: B027
        pass


class Dialect:
    """The defaults are PyPTO's."""

    def integer(self, scalar: Scalar) -> SymbolicScalar:
        return SymbolicScalar(scalar)

    def condition(self, test: Any) -> Any:
        """`test` as an integer, if it stands for a run-time truth value in some other way."""
        return test

    def substitute(self, function: Any) -> Any:
        """What a call of `function` means inside a kernel."""
        return function

    def join(self, a: Form, b: Form) -> Form:
        """A form that holds both, where the language converts between them."""
        return None

    def conform(self, value: Any, form: Form) -> Any:
        """`value` converted to a form that `join` gave."""
        return value
