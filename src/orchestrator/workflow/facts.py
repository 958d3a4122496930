"""An understood operator as a list of facts, each with the lines that it rests on."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from orchestrator.base import limits
from orchestrator.building.gates.cases import describe as describe_extents
from orchestrator.design.understanding.cutting import describe
from orchestrator.design.understanding.operator import Operator
from orchestrator.design.understanding.patterns import show
from orchestrator.design.understanding.sizes import extents_of
from pypto.source import Location

Row = tuple[Any, ...]
"""A topic, a name, a value, and any number of locations."""


def facts_of(operator: Operator) -> Iterator[Row]:
    documents, golden = operator.documents, operator.golden
    yield "operator", operator.name, documents.spec.form, documents.name.location
    kind = golden.library if documents.golden else "formulas"
    yield "golden", golden.name, kind, golden.location
    yield from _arguments(operator)
    yield from _symbols(operator)
    yield from _outputs(operator)
    for example in operator.interface.examples:
        scalars = "".join(f", {name}={value}" for name, value in example.scalars.items())
        sizes = describe_extents(extents_of(operator.interface, example)) + scalars
        yield "case", "P0" if example.is_p0 else "other", sizes, example.location
    yield from _modules(operator)


def _arguments(operator: Operator) -> Iterator[Row]:
    interface = operator.interface
    for argument, parameter in zip(
        interface.arguments, operator.variants[0].computation.parameters, strict=True
    ):
        name, places = argument.name, [entry.location for entry in argument.entries]
        if parameter.value:
            dtypes = " / ".join(dict.fromkeys(v.dtypes[name].value for v in operator.variants))
            optional = ", optional" * any(name in variant.flags for variant in operator.variants)
            yield (
                "input",
                name,
                f"{operator.written_shape(parameter.value)} {dtypes}{optional}",
                *places,
            )
        else:
            scalar = interface.scalars[name]
            others = [repr(v.flags[name]) for v in operator.variants if name in v.flags]
            value = " / ".join(dict.fromkeys([str(scalar.written), *others]))
            how = "fixed in the kernel" if parameter.is_pinned else "passed at run time"
            yield "scalar", name, f"{value}, {how}", scalar.location
        for match in argument.matched_by:
            yield "binding", name, match
        if values := interface.ranges.get(name):
            opener = "(" if values.excludes_low or not values.low else "["
            closer = ")" if values.excludes_high or not values.high else "]"
            interval = f"{opener}{values.low or '-inf'}, {values.high or 'inf'}{closer}"
            yield "range", name, interval, values.location


def _symbols(operator: Operator) -> Iterator[Row]:
    symbols = operator.interface.symbols
    for name, axis in symbols.axes.items():
        values = axis.values
        allowed = f"from {values.low}" + f" to {values.high}" * (
            values.high < limits.LARGEST_EXTENT
        )
        if values.choices:
            allowed = f"one of {', '.join(map(str, values.choices))}"
        yield "dynamic axis", name, allowed, *dict.fromkeys([axis.location, values.location])
    for name in operator.interface.patterns.symbols():
        if fact := symbols.constants.get(name) or symbols.definitions.get(name):
            yield (
                "constant" if name in symbols.constants else "derived",
                name,
                str(fact.value),
                fact.location,
            )


def _outputs(operator: Operator) -> Iterator[Row]:
    for name, value in operator.variants[0].computation.updates.items():
        yield "output", name, "updated in place", _outermost(value.location)
    for at, name in enumerate(operator.output_names):
        values = [variant.computation.outputs[at] for variant in operator.variants]
        dtypes = " / ".join(dict.fromkeys(value.dtype.value for value in values))
        yield (
            "output",
            name,
            f"{operator.written_shape(values[0])} {dtypes}",
            _outermost(values[0].location),
        )
        tolerances: dict[Any, list[str]] = {}
        for variant, value in zip(operator.variants, values, strict=True):
            tolerance = operator.tolerance(variant, name, value.dtype)
            tolerances.setdefault(tolerance, []).append(operator.label(variant))
        for tolerance, labels in tolerances.items():
            scope = f" for {'; '.join(labels)}" if len(tolerances) > 1 else ""
            yield "tolerance", name, f"{tolerance}{scope}", tolerance.location


def _outermost(location: Location | None) -> Location | None:
    return list(location.chain())[-1] if location else None


def _modules(operator: Operator) -> Iterator[Row]:
    interfaces = operator.documents.interfaces
    for module in operator.modules:
        title, tiling = f"M{module.id} {module.name}", module.tiling
        declared = interfaces.modules[module.id - 1].location if interfaces else None
        outputs = ", ".join(f"{name}: {describe(value)}" for name, value in module.outputs.items())
        lines = dict.fromkeys(_outermost(value.location) for value in module.outputs.values())
        yield "module", title, outputs, declared, *lines
        parts = [f"block {axis}: {size}" for axis, size in tiling.blocks.items()]
        parts += [f"vector {show(tiling.vector_tile)}"] if tiling.vector_tile else []
        if cube := tiling.cube_tiles:
            parts.append(f"cube {' '.join(map(show, (cube.m, cube.k, cube.n)))}")
        yield "tiling", title, "; ".join(parts) or "none given, so it is chosen", tiling.location
