"""The other values of the arguments that steer the golden, each of which needs a trace."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.base import limits
from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.facts import Fact
from orchestrator.design.understanding import scalars
from orchestrator.design.understanding.binding import find
from orchestrator.design.understanding.examples import Example
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.sizes import extents_of
from pypto.source import Location

_MOST_UNLISTED = 4
"""Each costs as much as the first variant, and no document asks for it."""


@dataclass(frozen=True)
class FlagSet:
    values: dict[str, Any]
    """An absent tensor is None."""
    required_at: Location | None = None


def scalars_of(operator: Operator, example: Example) -> dict[str, Any]:
    """The values that the case gives, as the golden expects them."""
    interface, values = operator.interface, {}
    numbers = interface.numbers(extents_of(interface, example))
    for name, written in example.scalars.items():
        try:
            values[name] = scalars.convert(interface.scalars[name].argument, written, numbers)
        except ValueError as error:
            is_default = str(written).lower() in ("default", "默认", "auto")
            if example.is_required and not is_default:
                message = f"the value of `{name}` is `{written}`: {error}. Write one plain value"
                raise DesignError(Problem.BAD_FIELD, message, example.location) from None
    return values


def _pinned(operator: Operator) -> dict[str, Any]:
    parameters = operator.variants[0].computation.parameters
    return {p.name: p.pinned_to for p in parameters if p.is_pinned}


def flags_of(operator: Operator, example: Example) -> dict[str, Any]:
    """Where the case differs from the first variant in what that is traced for."""
    pinned, flags = _pinned(operator), dict[str, Any]().fromkeys(sorted(example.absent))
    defaults = operator.interface.scalar_values(extents_of(operator.interface, example))
    for name, value in scalars_of(operator, example).items():
        is_plain = value is None or isinstance(value, int | float | str | tuple)
        if name in pinned and is_plain and not _is_same(value, pinned[name], defaults[name]):
            flags[name] = value
    return flags


def _is_same(value: Any, pinned: Any, default: Any) -> bool:
    """A dtype has no spelling to be pinned to, and a list may stand for a tuple."""
    if pinned is None:
        return value is default
    return bool(value == (tuple(pinned) if isinstance(pinned, list) else pinned))


def needing_pins(operator: Operator) -> set[str]:
    """Numbers for which one trace cannot serve all the cases, as when one of them is None."""
    interface, first, pinned = operator.interface, operator.variants[0], _pinned(operator)
    names = set()
    for example in (example for example in interface.examples if example.is_required):
        extents = extents_of(interface, example)
        defaults = interface.scalar_values(extents)
        for name, value in scalars_of(operator, example).items():
            is_number = type(value) in (int, float)
            if name in pinned:
                names |= {name} if is_number and type(defaults[name]) not in (int, float) else set()
            elif not is_number or not first.admits(extents, defaults | {name: value}):
                names.add(name)
    return names


def flag_sets(operator: Operator) -> list[FlagSet]:
    """All that the documents list, then a few that the golden's signature suggests."""
    listed: list[FlagSet] = []
    for fact in _listed(operator):
        if fact.value and all(fact.value != other.values for other in listed):
            listed.append(FlagSet(fact.value, fact.location))
        if len(listed) > limits.FLAG_SETS:
            message = f"the cases set the flags in more than {limits.FLAG_SETS} ways; list fewer"
            raise DesignError(Problem.LIMIT, message, fact.location)
    others: list[FlagSet] = []
    for values in _suggested(operator):
        if values and all(values != other.values for other in (*listed, *others)):
            others.append(FlagSet(values))
    return listed + others[: max(_MOST_UNLISTED - len(listed), 0)]


def _listed(operator: Operator) -> Iterator[Fact[dict[str, Any]]]:
    interface, spec, pinned = operator.interface, operator.documents.spec, _pinned(operator)
    for example in (example for example in interface.examples if example.is_required):
        yield Fact(flags_of(operator, example), example.location)
    for key, fact in {} if spec.builds_listed_only else spec.parameter_choices.items():
        if (argument := find(interface.arguments, key)) and argument.name in pinned:
            values = [scalars.converted_or_none(argument, word, {}) for word in fact.value]
            if isinstance(current := pinned[argument.name], str | bool) and current in values:
                others = (value for value in values if value not in (current, None))
                yield from (Fact({argument.name: value}, fact.location) for value in others)


def _suggested(operator: Operator) -> Iterator[dict[str, Any]]:
    interface, pinned = operator.interface, _pinned(operator)
    yield from (flags_of(operator, e) for e in interface.examples if not e.is_required)
    for argument in [] if operator.documents.spec.builds_listed_only else interface.arguments:
        name, default = argument.name, argument.parameter.default
        is_plain = default is None or isinstance(default, int | float | str | tuple)
        if argument in interface.tensors:
            yield {name: None} if default is None else {}
        elif name in pinned and is_plain and default != pinned[name]:
            yield {name: default}
        elif isinstance(pinned.get(name), bool):
            yield {name: not pinned[name]}
