"""Runs a golden and a wrapper on one case, for gates and generated tests alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from orchestrator.design.cases.compare import has_same_bytes
from orchestrator.design.cases.ties import Replay, Tie
from orchestrator.design.goldens.golden import Golden
from orchestrator.design.goldens.native import run_golden
from pypto.error import FeError
from pypto.graph.dtypes import Array
from pypto.tracing.conversion import to_numpy, to_torch
from pypto.tracing.lists import grouped, lists_among

Source = tuple[str | None, int]
"""A variable of the golden and which of its bindings, or None and which returned value."""


def expected_outputs(
    golden: Golden, arguments: Mapping[str, Any], sources: Sequence[Source], **options: Any
) -> list[Array]:
    variables = [variable for variable, _ in sources if variable]
    run = run_golden(golden, arguments, variables=variables, **options)
    return [(run.variables[name] if name else run.outputs)[at] for name, at in sources]


class SecondOpinion:
    """What else the golden says of a case. It is run only when an output has missed."""

    def __init__(
        self,
        golden: Golden,
        arguments: Callable[[], Mapping[str, Any]],
        sources: Sequence[Source],
        jitter: bool = False,
        may_choose: bool = True,
    ) -> None:
        """Without `may_choose`, no result depends on how the golden orders or rounds."""
        self._golden, self._arguments, self._sources = golden, arguments, sources
        self._jitter, self._may_choose = jitter, may_choose

    def _run(self, replay: Replay | None, **options: bool) -> list[Array] | None:
        try:
            return expected_outputs(
                self._golden, self._arguments(), self._sources, choices=replay, **options
            )
        except (FeError, IndexError):
            return None

    @cached_property
    def _in_float64(self) -> tuple[list[Array] | None, list[Tie]]:
        """It follows the golden's own choices, so that the two differ by rounding alone."""
        if not self._may_choose:
            return self._run(None, exact=True, jitter=self._jitter), []
        free, native = Replay(), Replay()
        outputs = self._run(free, exact=True, jitter=self._jitter)
        if not free.made or self._run(native) is None:
            return outputs, []
        stand_ins = {at: choice.as_made() for at, choice in enumerate(native.made)}
        steered = Replay(stand_ins)
        outputs = self._run(steered, exact=True, jitter=self._jitter)
        if not self._jitter and any(choice.is_float64 for choice in native.made):
            self._run(steered := Replay(stand_ins), exact=True, jitter=True)
        if [x.operand.shape for x in native.made] != [x.operand.shape for x in steered.made]:
            return outputs, []
        for choice, twin in zip(native.made, steered.made, strict=True):
            choice.exact = twin.operand.astype(np.float64)
        return outputs, native.made

    def exact(self, position: int) -> Array | None:
        """None if the golden cannot run in float64."""
        outputs, _ = self._in_float64
        return outputs[position] if outputs else None

    def alternatives(self, position: int, step: int) -> Iterator[Array]:
        """The output with near ties settled the other way, at one of the choices at a time."""
        for at, choice in enumerate(self._in_float64[1]):
            for stand_in in choice.others(step):
                if outputs := self._run(Replay({at: stand_in})):
                    yield outputs[position]


def call_wrapper(
    wrapper: Callable[..., Any],
    names: Sequence[str],
    arguments: Mapping[str, Any],
    library: str,
    updated: Sequence[str] = (),
) -> list[Array]:
    """`names` are the golden's for the wrapper's parameters, which may go by the YAML's.

    The wrapper gets copies of the `updated` arguments, which follow its results.
    """
    copies = {name: arguments[name].copy() for name in updated}
    arguments = {**arguments, **copies}
    signature = inspect.signature(wrapper)
    own = list(signature.parameters)
    lists = lists_among(names, own)
    own = [item for name in own for item in lists.get(name, [name])]
    spelled = dict(zip(names, names if set(names) <= set(own) else own, strict=False))
    given = {
        spelled[name]: to_torch(value)
        if library == "torch" and type(value) is np.ndarray
        else value
        for name, value in arguments.items()
        if name in spelled
    }
    bound = inspect.BoundArguments(signature, grouped(given, signature.parameters))
    return [*_flattened(wrapper(*bound.args, **bound.kwargs)), *copies.values()]


def is_refusal(error: FeError) -> bool:
    """Whether the golden itself raised for its arguments, and did not run out of time or memory."""
    return isinstance(error.__cause__, Exception) and not isinstance(error.__cause__, MemoryError)


def raises_too(call: Callable[[], object]) -> bool:
    """Whether a wrapper refuses arguments that its golden does."""
    try:
        call()
    except (IndexError, ValueError, ZeroDivisionError):
        return True
    return False


@contextmanager
def unchanged(arguments: Mapping[str, Any], originals: Mapping[str, Any]) -> Iterator[None]:
    """Raises if an array among `arguments`, the copies of `originals`, is written meanwhile."""
    yield
    for name, value in sorted(arguments.items()):
        if isinstance(value, np.ndarray) and not has_same_bytes(value, originals[name]):
            raise ValueError(f"the wrapper writes to `{name}`, which the golden leaves as it is")


def _flattened(returned: Any) -> list[Array]:
    if isinstance(returned, tuple | list):
        return [array for part in returned for array in _flattened(part)]
    return [] if returned is None else [np.asarray(to_numpy(returned))]
