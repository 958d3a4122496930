"""Which of the golden's parameters are not tensors, and the values they are given."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.documents import expressions, notation
from orchestrator.design.documents.dtype_names import dtypes_in
from orchestrator.design.documents.facts import Fact
from orchestrator.design.documents.spec import Spec, declared_names
from orchestrator.design.documents.spelling import near_miss
from orchestrator.design.documents.text import fold_punctuation, mentions, name_key
from orchestrator.design.understanding.binding import Argument
from pypto.source import Location

_WORDS = {"true": True, "false": False, "none": None, "null": None}


@dataclass(frozen=True)
class ScalarSetting:
    argument: Argument
    written: Any
    location: Location
    is_documented: bool

    def value(self, symbols: Mapping[str, Any]) -> Any:
        """It may depend on the sizes, as `1/sqrt(K)` does."""
        if not self.is_documented:
            return self.written
        try:
            return convert(self.argument, self.written, symbols)
        except ValueError as error:
            if self.argument.parameter.default is None:
                return None  # the golden works it out itself
            raise DesignError(
                Problem.BAD_FIELD,
                f"the value of `{self.argument.name}` is `{self.written}`: {error}. Write a "
                "number, or arithmetic on the symbols of the shapes",
                self.location,
            ) from None


def convert(argument: Argument, written: Any, symbols: Mapping[str, Any]) -> Any:
    """A document's value as the type that the golden expects."""
    default, annotation = argument.parameter.default, str(argument.parameter.annotation)
    wants_text = isinstance(default, str) or mentions(r"\bstr\b|literal", annotation)
    value = written
    if wants_text:
        # YAML reads `none` as null, which is also a common name of a reduction.
        return "none" if value is None and isinstance(default, str) else _unquoted(value)
    if isinstance(value, str):
        value = _from_text(fold_punctuation(value).strip(), symbols, argument)
    if isinstance(value, list):
        return tuple(value)
    if isinstance(default, bool) and value in (0, 1):
        return bool(value)
    wants_float = isinstance(default, float) or mentions(r"\bfloat\b", annotation)
    if type(value) is int and wants_float:
        return float(value)
    if isinstance(value, float) and value.is_integer() and type(default) is int:
        return int(value)
    return value


def converted_or_none(argument: Argument, written: Any, symbols: Mapping[str, Any]) -> Any:
    try:
        return convert(argument, written, symbols)
    except ValueError:
        return None


def _unquoted(value: Any) -> Any:
    return value.strip("'\"") if isinstance(value, str) else value


def _from_text(text: str, symbols: Mapping[str, Any], argument: Argument) -> Any:
    default = argument.parameter.default
    text = re.sub(r"(?<=\w) +\(\D*\)$", "", text)
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.fullmatch(r"[\[(][-\d\s,]*[\])]", text):
        return [int(part) for part in notation.split_outside_brackets(text[1:-1])]
    if dtypes_in(text) and dtypes_in(text) == dtypes_in(str(default)):
        return default
    try:
        return expressions.evaluate(expressions.normalise(text), symbols)
    except ValueError:
        is_word = re.fullmatch(r"""['"]?[A-Za-z_]+['"]?""", text)
        if is_word and not argument.is_scalar_in_golden:
            return _unquoted(text)
        raise


def documented_value(argument: Argument, spec: Spec) -> Fact[object] | None:
    keys = set(map(name_key, argument.spellings))
    for name in (*argument.spellings, *(n for n in spec.parameters if name_key(n) in keys)):
        # `K`, an extent, is not the scalar `k`.
        is_extent = any(name in (entry.shape or ()) for entry in spec.tensors)
        is_own = name in argument.spellings or not (is_extent or name in argument.others)
        if name in spec.parameters and is_own:
            return spec.parameters[name]
    if (entry := argument.in_spec) and (default := notation.default_in(entry.note)):
        return Fact(value=default, location=entry.location)
    return None


def refuse_misspelt(arguments: list[Argument], spec: Spec) -> None:
    """A value for `esp` would leave `eps` at the golden's default."""
    taken = {name_key(name) for argument in arguments for name in argument.spellings}
    taken |= {name_key(name) for name in declared_names(spec.tensors)}
    unset = [argument.name for argument in arguments if not documented_value(argument, spec)]
    for name, fact in spec.parameters.items():
        if name_key(name) not in taken and (meant := near_miss(name, unset)):
            message = f"the golden takes no `{name}`; write `{meant}`"
            raise DesignError(Problem.CONTRADICTION, message, fact.location)


def is_tensor(argument: Argument, spec: Spec, has_listed_shape: bool) -> bool:
    shapes = [entry.shape for entry in argument.entries if entry.shape is not None]
    if any(shape not in ((), ("1",)) for shape in shapes):
        return True
    if argument.is_scalar_in_golden:
        return False
    if argument.is_annotated_tensor:
        return bool(argument.entries) or has_listed_shape or not argument.has_default
    if any(entry.is_scalar for entry in argument.entries) or documented_value(argument, spec):
        return False
    if not shapes and not has_listed_shape and _is_given_a_value(argument.name, spec):
        return False
    is_like = any(entry.shape_like for entry in argument.entries)
    return bool(shapes) or is_like or has_listed_shape or not argument.has_default


def _is_given_a_value(name: str, spec: Spec) -> bool:
    is_listed = any(case.named.get(name) is not None for case in spec.cases)
    return is_listed or any(not expressions.names_in(f.value) for f in spec.equations.get(name, []))


def scalar_argument(
    argument: Argument, spec: Spec, made: Mapping[str, Any], golden_line: Location
) -> ScalarSetting:
    """The SPEC's value, else the golden's default, else one from a listed or a made case."""
    if fact := documented_value(argument, spec):
        return ScalarSetting(argument, fact.value, fact.location, True)
    if argument.has_default:
        return ScalarSetting(argument, argument.parameter.default, golden_line, False)
    for case in spec.cases:
        if argument.name in case.named:
            return ScalarSetting(argument, case.named[argument.name], case.location, True)
    if argument.name in made:
        return ScalarSetting(argument, made[argument.name], golden_line, False)
    equations = spec.equations.get(argument.name, [])
    if len({fact.value for fact in equations}) == 1:
        return ScalarSetting(argument, equations[0].value, equations[0].location, True)
    raise DesignError(
        Problem.AMBIGUOUS,
        f"no document gives a value for `{argument.name}`. Add `default_params: "
        f"{{{argument.name}: ...}}` to the SPEC's front matter, or a default to the golden",
        argument.entries[0].location if argument.entries else golden_line,
    )
