"""The statements with which a wrapper refuses what its kernel was not generated for."""

from __future__ import annotations

import ast
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from orchestrator.printing.host import Host
from orchestrator.printing.phase import Phase
from orchestrator.printing.repeating import repeat_statements
from orchestrator.printing.text import INDENT, real, sequence, string
from orchestrator.printing.variants import (
    accepted_types,
    all_variants,
    assumed_traits,
    translated,
)
from pypto.error import FeError
from pypto.frontend.arguments import TRAIT_RULES
from pypto.graph import scalars
from pypto.graph.scalars import Scalar, Var
from pypto.source import Location
from pypto.tracing.computation import Parameter

HELPERS = (
    "leading_axes",
    "prepare_input",
    "prepare_number",
    "find_variant",
    "require",
    "require_shape",
    "require_writable",
    "write_back",
)


class Checks:
    """`helpers` gives the name that each of `HELPERS` has in the file."""

    def __init__(self, host: Host, helpers: dict[str, str]) -> None:
        self.host, self.helpers, self.variants = host, helpers, all_variants(host.phase)
        self.pinned = [self._pinned(variant) for variant in self.variants]
        first, *others = self.pinned
        if any(other.keys() != first.keys() for other in others):
            raise FeError(f"the variants of {host.phase.stem} do not fix the same arguments")
        self.varying = [name for name in first if any(x[name] != first[name] for x in others)]
        self.updated: dict[str, set[int]] = defaultdict(set)
        """For each argument that is written, the variants that write it."""
        for number, variant in enumerate(self.variants):
            for name in variant.updates:
                self.updated[name].add(number)
        self.numbers = {
            name: types
            for name in host.phase.parameters
            if (types := accepted_types(host.phase, name))
        }
        self.originals = host.names.fresh("given") if self.updated else ""

    def table(self) -> Iterator[str]:
        """For each variant, what the arguments must be."""
        for tensors, pinned in zip(self.host.given, self.pinned, strict=True):
            dtypes = {name: f'"{value.dtype.value}"' for name, value in tensors.items()}
            row = [f"{string(name)}: {dtypes.get(name)}" for name in self.host.tensors]
            row += [f"{string(name)}: {pinned[name][1]}" for name in self.varying]
            yield f"{{{', '.join(row)}}}"

    def statements(self, *, keeps_variant: bool) -> Iterator[str]:
        host, helpers, guards = self.host, self.helpers, self._guards()
        yield from self._unpacking()
        for name, types in self.numbers.items():
            kinds = sequence([*map(host.builtin, types.names)])
            arguments = [string(name), name, kinds, *["is_exact=True"] * types.is_exact]
            yield excused(f"{name} = {helpers['prepare_number']}({', '.join(arguments)})")
        yield from self._traits()
        if self.updated:
            items = ", ".join(f"{string(name)}: {name}" for name in host.tensors)
            yield f"{self.originals} = {{{items}}}"
        for name in host.folded[:1]:
            others = len(host.tensors[name].shape) - 1
            yield f"{host.leading} = {helpers['leading_axes']}({name}, {others})"
        for name in (name for name in host.tensors if name not in host.phase.narrow_shapes):
            yield from self._preparation(name)
        for name, (subject, literal) in self.pinned[0].items():
            if name not in self.varying:
                tests = {"True": subject, "False": f"not {subject}", "None": f"{subject} is None"}
                test = tests.get(literal, f"{subject} == {literal}")
                yield self._require(test, f"this operator was built for {name}={literal} only")
        given = [f"{name}={name}" for name in host.tensors]
        given += [f"{name}={self.pinned[0][name][0]}" for name in self.varying]
        subsets = (*guards.values(), *self.updated.values())
        keeps_variant |= any(len(users) < len(self.variants) for users in subsets)
        yield (
            f"{host.variant} = " * keeps_variant + f"{helpers['find_variant']}({', '.join(given)})"
        )
        for axis, formula in host.extents.formulas.items():
            yield f"{host.axes[axis]} = {host.format(formula)}"
        for name, kind in host.tensors.items():
            if name in host.phase.narrow_shapes:
                yield from repeat_statements(host, name)
                yield from self._preparation(name)
            if name not in host.required:
                yield f"if {name} is None:"
                yield f"{INDENT}{name} = {host.allocation(kind.shape, host.dtype(kind.dtype))}"
            yield f"{helpers['require_shape']}({string(name)}, {name}, {host.shape(kind.shape)})"
        for test, message in self._bounds():
            yield self._require(test, message)
        for (test, message), users in guards.items():
            yield from self._only_in(users, self._require(test, message))
        for name, users in self.updated.items():
            arguments = [string(name), self.originals]
            yield from self._only_in(
                users, f"{helpers['require_writable']}({', '.join(arguments)})"
            )

    def write_backs(self) -> Iterator[str]:
        for name, users in self.updated.items():
            original = f"{self.originals}[{string(name)}]"
            yield from self._only_in(users, f"{self.helpers['write_back']}({original}, {name})")

    def _only_in(self, variants: set[int], statement: str) -> list[str]:
        if len(variants) == len(self.variants):
            return [statement]
        numbers = sequence([*map(str, sorted(variants))])
        return [f"if {self.host.variant} in {numbers}:", INDENT + statement]

    def _preparation(self, name: str) -> Iterator[str]:
        host, helpers, kind = self.host, self.helpers, self.host.tensors[name]
        arguments = [string(name), name, str(len(kind.shape))]
        arguments += [host.leading] * bool(host.folded and host.is_folded(kind.shape))
        line = excused(f"{name} = {helpers['prepare_input']}({', '.join(arguments)})")
        yield from ([line] if name in host.required else [f"if {name} is not None:", INDENT + line])

    def _unpacking(self) -> Iterator[str]:
        for name, items in self.host.phase.declared_parameters.items():
            if items[0].item_of:
                isinstance_, list_, tuple_, len_ = map(
                    self.host.builtin, ("isinstance", "list", "tuple", "len")
                )
                test = (
                    f"{isinstance_}({name}, {list_} | {tuple_}) and {len_}({name}) == {len(items)}"
                )
                yield self._require(test, f"{name} must be a list of tensors, {len(items)} long")
                yield f"{sequence([item.name for item in items])} = {name}"

    def _traits(self) -> Iterator[str]:
        """They come before any tensor is copied. What is no tensor is refused afterwards."""
        host = self.host
        tensor = f"{host.library}.{'Tensor' if host.is_torch else 'ndarray'}"
        contiguity = "is_contiguous()" if host.is_torch else "flags.c_contiguous"
        for name in host.tensors:
            tests = {
                "contiguous": f"{name}.{contiguity}",
                "no_grad": f"not {name}.requires_grad",
                "distinct": " and ".join(f"{name} is not {x}" for x in host.tensors if x != name),
            }
            for trait in assumed_traits(host.phase, name):
                if tests[trait]:
                    test = f"not {host.builtin('isinstance')}({name}, {tensor}) or ({tests[trait]})"
                    yield self._require(
                        ast.unparse(ast.parse(test)), TRAIT_RULES[trait].format(name)
                    )

    def _require(self, test: str, message: str) -> str:
        return f"{self.helpers['require']}({test}, {string(message)})"

    def _bounds(self) -> Iterator[tuple[str, str]]:
        """The trace may have relied on the bounds of the axes."""
        host, extents = self.host, self.host.extents
        limited: list[Scalar] = [axis for axis in extents.formulas if axis not in extents.nominal]
        shapes = (extent for name in host.required for extent in host.tensors[name].shape)
        limited += [x for x in dict.fromkeys(shapes) if scalars.variables_of(x) & extents.nominal]
        for extent in limited:
            axes = scalars.variables_of(extent)
            low = scalars.substitute(extent, {axis: axis.lower or 0 for axis in axes})
            formula = extents.formulas[extent] if isinstance(extent, Var) else 0
            if not scalars.at_least(formula, low):
                yield f"{host.format(extent)} >= {low}", f"{extent} must be at least {low}"
            uppers = {axis: axis.upper for axis in axes if axis.upper is not None}
            if isinstance(high := scalars.substitute(extent, uppers), int):
                yield f"{host.format(extent)} <= {high}", f"{extent} must be at most {high}"

    def _guards(self) -> dict[tuple[str, str], set[int]]:
        """What the traces took for granted, and which did. One on a later phase's inputs waits."""
        host = self.host
        guards: dict[tuple[str, str], set[int]] = defaultdict(set)
        measured = {axis.name for axis in host.axes}
        # In a guard, a name that a tensor shares with an axis is the axis.
        shared = host.tensors.keys() & host.phase.computation.axes.keys()
        known = measured | (set(host.phase.parameters) - shared)
        for number, variant in enumerate(self.variants):
            computation = variant.computation
            for guard in computation.guards:
                if all(axis.name in measured for axis in scalars.variables_of(guard.condition)):
                    (condition,) = translated((guard.condition,), host.phase)
                    message = _assumption(repr(condition), guard.location)
                    guards[host.format(condition), message].add(number)
            unknown = {*computation.axes, *(x.name for x in computation.parameters)} - known
            for other in computation.host_guards:
                nodes = ast.walk(ast.parse(other.expression))
                if unknown.isdisjoint(node.id for node in nodes if isinstance(node, ast.Name)):
                    message = _assumption(other.expression, other.location)
                    guards[host.expression(other.expression), message].add(number)
        return guards

    def _pinned(self, variant: Phase) -> dict[str, tuple[str, str]]:
        """For each fixed argument, an expression of it and the literal which that must equal."""
        parameters = variant.computation.parameters
        return {
            x.name: self._pin(x)
            for x in parameters
            if x.is_pinned and x.name in variant.parameters and x.name not in self.host.tensors
        }

    def _pin(self, parameter: Parameter) -> tuple[str, str]:
        name, value = parameter.name, parameter.pinned_to
        if (literal := _literal(value)) is None:
            return f"{self.host.builtin('repr')}({name})", string(repr(value))
        return f"{self.host.builtin('list')}({name})" if literal.startswith("[") else name, literal


def excused(line: str) -> str:
    """Linters refuse to see some letters bound, but callers of the golden may use them."""
    is_ambiguous = re.search(r"(^|[( ])[lOI]( = |[,)=])", line)
    return f"{line}  # noqa: E741" if is_ambiguous else line


def _assumption(condition: str, location: Location | None) -> str:
    return f"this operator was built for {condition}" + (f" ({location.short})" if location else "")


def _literal(value: Any) -> str | None:
    if isinstance(value, tuple | list):
        items = [_literal(item) for item in value]
        is_flat = all(item is not None and not item.startswith("[") for item in items)
        return f"[{', '.join(map(str, items))}]" if is_flat else None
    if isinstance(value, str):
        return string(value)
    if isinstance(value, float):
        return real(value) if math.isfinite(value) else None
    return repr(value) if value is None or type(value) in (bool, int) else None
