"""Runs a golden and a wrapper on one case, for gates and generated tests alike."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from orchestrator.tracing import Golden, run_golden
from orchestrator.tracing.goldens.conversion import to_numpy, to_torch
from orchestrator.tracing.goldens.lists import grouped, lists_among
from pypto.error import FeError
from pypto.graph.dtypes import Array

Source = tuple[str | None, int]
"""A variable of the golden and which of its bindings, or None and which returned value."""


def expected_outputs(
    golden: Golden, arguments: Mapping[str, Any], sources: Sequence[Source], exact: bool = False
) -> list[Array]:
    variables = [variable for variable, _ in sources if variable]
    run = run_golden(golden, arguments, exact=exact, variables=variables)
    return [(run.variables[name] if name else run.outputs)[at] for name, at in sources]


def exact_outputs(
    golden: Golden, arguments: Mapping[str, Any], sources: Sequence[Source]
) -> Callable[[int], Array | None]:
    """Runs the golden in float64 when first asked. One that cannot run so gives None."""

    @cache
    def outputs() -> list[Array] | None:
        try:
            return expected_outputs(golden, arguments, sources, exact=True)
        except (FeError, IndexError):
            return None

    return lambda position: results[position] if (results := outputs()) else None


def call_wrapper(
    wrapper: Callable[..., Any], names: Sequence[str], arguments: Mapping[str, Any], library: str
) -> list[Array]:
    """`names` are the golden's for the wrapper's parameters, which may go by the YAML's."""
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
    return _flattened(wrapper(*bound.args, **bound.kwargs))


def _flattened(returned: Any) -> list[Array]:
    if isinstance(returned, tuple | list):
        return [array for part in returned for array in _flattened(part)]
    return [] if returned is None else [np.asarray(to_numpy(returned))]
