"""A golden that needs a dataclass, seen as one that takes that dataclass's fields."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any

Parameter = inspect.Parameter


def records_of(function: Callable[..., Any]) -> dict[str, Any]:
    """The class of each such parameter. One with a default needs no value from the documents."""
    function, found = inspect.unwrap(function), {}
    parameters = inspect.signature(function).parameters
    for name, parameter in parameters.items():
        kind = parameter.annotation
        kind = function.__globals__.get(kind) if isinstance(kind, str) else kind
        if dataclasses.is_dataclass(kind) and parameter.default is parameter.empty:
            found[name] = kind
    names = [name for name in parameters if name not in found]
    names += [field.name for kind in found.values() for field in _fields(kind)]
    return found if len(set(names)) == len(names) else {}


def taking_fields(function: Callable[..., Any]) -> Callable[..., Any]:
    if not (records := records_of(function)):
        return function
    parameters: list[Parameter] = []
    for name, parameter in inspect.signature(function).parameters.items():
        parameters += map(_parameter, _fields(records[name])) if name in records else [parameter]
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))

    @functools.wraps(function)
    def unpacked(**arguments: Any) -> Any:
        for name, kind in records.items():
            arguments[name] = kind(**{f.name: arguments.pop(f.name) for f in _fields(kind)})
        return function(**arguments)

    signature = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in named])
    vars(unpacked)["__signature__"] = signature
    return unpacked


def as_fields(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of a call of the function as it was written."""
    flat = dict(arguments)
    for name in records_of(function):
        record = flat.pop(name)
        flat |= {field.name: getattr(record, field.name) for field in _fields(record)}
    return flat


def _fields(record: Any) -> list[dataclasses.Field[Any]]:
    return [field for field in dataclasses.fields(record) if field.init]


def _parameter(field: dataclasses.Field[Any]) -> Parameter:
    default = Parameter.empty if field.default is dataclasses.MISSING else field.default
    if field.default_factory is not dataclasses.MISSING:
        default = field.default_factory()
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=field.type)
