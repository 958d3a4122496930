"""Matches the inputs that the documents name with the golden's parameters."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.documents.facts import Note, TensorEntry
from orchestrator.design.documents.text import mentions, name_key
from orchestrator.design.goldens.golden import Golden


@dataclass
class Argument:
    """A parameter of the golden, and what each document says of it."""

    parameter: inspect.Parameter
    others: frozenset[str]
    """The golden's other parameters. A value for `n` is not for `N` if both are there."""
    in_yaml: TensorEntry | None = None
    in_spec: TensorEntry | None = None
    matched_by: list[str] = field(default_factory=list)
    """How it was matched, where that was not by its exact name."""

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def entries(self) -> list[TensorEntry]:
        return [entry for entry in (self.in_yaml, self.in_spec) if entry]

    @property
    def spellings(self) -> list[str]:
        return [self.name, *(entry.name for entry in self.entries if entry.name)]

    @property
    def has_default(self) -> bool:
        return self.parameter.default is not inspect.Parameter.empty

    @property
    def is_annotated_tensor(self) -> bool:
        return mentions("tensor|array", str(self.parameter.annotation))

    @property
    def is_scalar_in_golden(self) -> bool:
        if self.is_annotated_tensor:
            return False
        has_value = self.has_default and self.parameter.default is not None
        return has_value or mentions(r"\b(int|float|bool|str)\b", str(self.parameter.annotation))


def find(arguments: Sequence[Argument], name: str) -> Argument | None:
    exact = (argument for argument in arguments if name in argument.spellings)
    loose = (a for a in arguments if name_key(name) in map(name_key, a.spellings))
    return next(exact, None) or next(loose, None)


def bind(
    documents: DesignSet, golden: Golden, notes: list[Note]
) -> tuple[list[Argument], list[TensorEntry]]:
    """The golden's parameters with their entries, and the SPEC's outputs."""
    arguments = [
        Argument(parameter, frozenset(golden.signature.parameters) - {parameter.name})
        for parameter in golden.signature.parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    valued = set(documents.spec.parameters)
    if documents.interfaces:
        entries = documents.interfaces.primary_inputs
        for argument, entry in _match(entries, arguments, valued, golden, notes):
            argument.in_yaml = entry
    inputs, outputs = _by_direction(documents.spec.tensors, arguments, valued)
    # A kernel's signature has its outputs among the arguments, which a golden's has not.
    results = {entry.name for entry in outputs} | {"out", "output"}
    inputs = [
        entry.model_copy(update={"is_firm": False}) if entry.name in results else entry
        for entry in inputs
    ]
    for argument, entry in _match(inputs, arguments, valued, golden, notes):
        argument.in_spec = entry
    return arguments, outputs


def _needs_tensor(argument: Argument, valued: set[str]) -> bool:
    return not (argument.has_default or argument.is_scalar_in_golden or argument.name in valued)


def _by_direction(
    entries: list[TensorEntry], arguments: list[Argument], valued: set[str]
) -> tuple[list[TensorEntry], list[TensorEntry]]:
    """In one table for both directions, the inputs are those that the golden takes."""
    inputs = [entry for entry in entries if entry.direction == "input"]
    outputs = [entry for entry in entries if entry.direction == "output"]
    undirected = [entry for entry in entries if entry.direction is None]
    needed = sum(_needs_tensor(argument, valued) for argument in arguments) - len(inputs)
    named = [entry for entry in undirected if find(arguments, entry.name)]
    taken = named if len(named) >= needed else undirected[:needed]
    return inputs + taken, outputs or [entry for entry in undirected if entry not in taken]


def _match(
    entries: list[TensorEntry],
    arguments: list[Argument],
    valued: set[str],
    golden: Golden,
    notes: list[Note],
) -> list[tuple[Argument, TensorEntry]]:
    pairs: list[tuple[Argument, TensorEntry]] = []
    left, free = list(entries), list(arguments)

    def pair(argument: Argument, entry: TensorEntry, how: str | None) -> None:
        pairs.append((argument, entry))
        left.remove(entry)
        free.remove(argument)
        if how and entry.name:
            argument.matched_by.append(f"`{entry.name}` at {entry.location.short}, {how}")

    for entry in list(left):
        if argument := next((a for a in free if entry.name in a.spellings), None):
            pair(argument, entry, None)
    for entry in list(left):
        if entry.name and (argument := find(free, entry.name)):
            pair(argument, entry, "ignoring case")
    for entry in list(left):
        if entry.alias and (argument := find(free, entry.alias)):
            pair(argument, entry, "by the name in brackets")
    alike = [(a, e) for a in free for e in left if _ends_alike(a.name, e.name)]
    for argument, entry in alike:
        is_alone = sum(a is argument or e is entry for a, e in alike) == 1
        if is_alone and _kinds_agree([argument], [entry]):
            pair(argument, entry, "by the end of the name")
    tensors = [entry for entry in left if not entry.is_scalar]
    required = [argument for argument in free if _needs_tensor(argument, valued)]
    possible = [a for a in free if not a.is_scalar_in_golden and a.name not in valued]
    firm = [entry for entry in tensors if entry.is_firm]
    for candidates, rows in (
        (required, tensors),
        (possible, tensors),
        (free, left),
        (required, firm),
    ):
        if rows and len(candidates) == len(rows) and _kinds_agree(candidates, rows):
            for argument, entry in list(zip(candidates, rows, strict=True)):
                pair(argument, entry, "by position")
                if entry.name:
                    text = (
                        f"`{entry.name}` is taken for the golden's `{argument.name}`, by position"
                    )
                    notes.append(Note(text=text, location=entry.location))
            break
    for entry in left:
        takes = f"{golden.name} takes ({', '.join(argument.name for argument in arguments)})"
        if entry.shape and entry.is_firm and entry.name not in valued:
            raise DesignError(
                Problem.CONTRADICTION,
                f"the input `{entry.name}` is no parameter of the golden: {takes}. Use the same "
                "names in both",
                entry.location,
            )
        text = f"`{entry.name}` is ignored, since {takes}"
        notes.append(Note(text=text, location=entry.location))
    return pairs


def _ends_alike(one: str, other: str) -> bool:
    """As `bn_weight` and `weight` do."""
    short, long = sorted((one.lower(), other.lower()), key=len)
    return len(short) > 2 and long.endswith(f"_{short}")


def _kinds_agree(arguments: list[Argument], entries: list[TensorEntry]) -> bool:
    return not any(
        (argument.is_scalar_in_golden and entry.shape not in (None, (), ("1",)))
        or (entry.is_scalar and argument.is_annotated_tensor)
        for argument, entry in zip(arguments, entries, strict=True)
    )
