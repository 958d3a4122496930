"""An operator, understood: its interface, and its math for each set of dtypes and flags."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from orchestrator.design.documents.design_set import DesignSet
from orchestrator.design.documents.facts import Note, Tolerance
from orchestrator.design.documents.text import name_key, named
from orchestrator.design.documents.tolerance_text import GENERAL, key_for
from orchestrator.design.documents.tolerances import DEFAULT
from orchestrator.design.goldens.golden import Golden
from orchestrator.design.understanding.cutting import Origin, Origins, ancestors
from orchestrator.design.understanding.dtypes import Combination
from orchestrator.design.understanding.interface import Interface
from orchestrator.design.understanding.patterns import LEADING, show
from orchestrator.design.understanding.shape_sources import shape_sources
from orchestrator.printing.phase import Module, Phase
from pypto.graph import ops, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Value
from pypto.tracing.computation import Computation, Guard, final_state


@dataclass(frozen=True)
class Variant:
    """One trace of the golden."""

    dtypes: Combination
    flags: dict[str, Any]
    """The arguments that differ from the first variant's. An absent tensor is None."""
    computation: Computation
    origins: Origins
    modules: list[Module]

    @property
    def lead_dtype(self) -> DataType:
        dtypes = list(self.dtypes.values())
        return next((dtype for dtype in dtypes if dtype.is_float), dtypes[0])

    def admits(self, extents: Mapping[str, int], arguments: Mapping[str, Any]) -> bool:
        """Whether all that the trace assumed holds for this call."""
        computation, names = self.computation, {"math": math, **extents, **arguments}
        bounds = [
            (axis.lower, extents[name], axis.upper) for name, axis in computation.axes.items()
        ]
        return (
            all(
                scalars.at_least(n, low or 0) and scalars.at_least(high or n, n)
                for low, n, high in bounds
            )
            and not broken_guards(computation, extents)
            and all(eval(guard.expression, names) for guard in computation.host_guards)
        )


def broken_guards(computation: Computation, extents: Mapping[str, int]) -> list[Guard]:
    sizes = {axis: extents[name] for name, axis in computation.axes.items()}
    return [guard for guard in computation.guards if not scalars.evaluate(guard.condition, sizes)]


@dataclass
class Operator:
    documents: DesignSet
    golden: Golden
    interface: Interface
    output_names: list[str]
    variants: list[Variant] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    update_names: dict[str, str] = field(default_factory=dict)
    """The argument that each name stands for, where the documents list one as an output."""

    @property
    def name(self) -> str:
        return self.documents.name.value

    @property
    def modules(self) -> list[Module]:
        return self.variants[0].modules

    def written_shape(self, value: Value) -> str:
        leading = (
            self.variants[0].computation.axes.get(LEADING)
            if self.interface.patterns.folded
            else None
        )
        is_folded = leading is not None and value.shape[:1] == (leading,)
        return show(("...", *value.shape[1:]) if is_folded else value.shape)

    def label(self, variant: Variant) -> str:
        """What tells this variant from the others."""
        varying = [
            dtype.value
            for name, dtype in variant.dtypes.items()
            if any(other.dtypes[name] is not dtype for other in self.variants)
        ]
        # Bytes ahead of the first float are quantised data, and the floats only scale them.
        ahead = takewhile(lambda dtype: not dtype.is_float, variant.dtypes.values())
        quantised = [dtype.value for dtype in ahead if dtype.is_integer and dtype.size == 1]
        dtypes = "/".join(dict.fromkeys(quantised[:1] + varying)) or variant.lead_dtype.value
        return ", ".join([dtypes, *(f"{name}={value!r}" for name, value in variant.flags.items())])

    def stem(self, count: int | None) -> str:
        """Of the files for the first `count` modules; for None, of the consolidated operator."""
        ids = "".join(str(module.id) for module in self.modules[:count])
        return self.name if count is None else f"{self.name}_module{ids}"

    def origins(self, variant: Variant, count: int | None) -> dict[str, Origin]:
        if count is not None and count < len(variant.modules):
            return variant.origins[count - 1]
        return {name: Origin(None, at) for at, name in enumerate(self.output_names)}

    def updated(self, variant: Variant | None, count: int | None) -> list[str]:
        """The arguments that any variant writes to, of those that `variant` takes."""
        if count is not None and count < len(self.modules):
            return []
        names = dict.fromkeys(name for x in self.variants for name in x.computation.updates)
        return [
            x for x in names if variant is None or final_state(x) in variant.computation.variables
        ]

    def judged(self, variant: Variant, count: int | None) -> dict[str, Origin]:
        """The outputs, and then the updated arguments."""
        states = map(final_state, self.updated(variant, count))
        return self.origins(variant, count) | {state: Origin(state, 0) for state in states}

    def maker_of(self, output: str, count: int | None) -> Module:
        variant = self.variants[0]
        origin = self.judged(variant, count).get(output)
        makers = zip(self.modules[:count], variant.origins, strict=False)
        last = self.modules[:count][-1]
        return next((module for module, outputs in makers if origin in outputs.values()), last)

    def parameters(self, count: int | None) -> tuple[str, ...]:
        """The primary inputs that the first `count` modules use."""
        interfaces = self.documents.interfaces
        if interfaces is None or count is None or count == len(self.modules):
            return tuple(argument.name for argument in self.interface.arguments)
        modules = interfaces.modules[:count]
        listed = {wire.name for module in modules for wire in module.inputs if wire.module is None}
        needed = {name for variant in self.variants for name in variant.flags} & set(
            self.interface.scalars
        )
        for variant in self.variants:
            values = {value for module in variant.modules[:count] for value in module.values}
            for scalar in variant.computation.host_scalars:
                if scalar.value in values:
                    needed |= set(compile(scalar.expression, "<scalar>", "eval").co_names)
        arguments = self.interface.arguments
        needed |= {x.name for x in arguments if x.in_yaml and x.in_yaml.name in listed}
        for variant in self.variants:
            values = {value for module in variant.modules[:count] for value in module.values}
            needed.update(
                shape_sources(variant.computation, values, needed, self.interface.narrow_shapes)
            )
        needed.update(*(items for items in self.golden.lists.values() if needed & set(items)))
        return tuple(argument.name for argument in arguments if argument.name in needed)

    def phase(self, count: int | None, platform: str | None = None) -> Phase:
        axes, examples = self.interface.symbols.axes, self.interface.examples
        listed = {
            name: sizes
            for name in axes
            if (sizes := [example.sizes[name] for example in examples if name in example.sizes])
        }

        def phase_of(variant: Variant, others: tuple[Phase, ...] = ()) -> Phase:
            computation, origins = variant.computation, self.origins(variant, count)
            is_whole = count in (None, len(variant.modules))
            return Phase(
                stem=self.stem(count),
                computation=computation,
                modules=tuple(variant.modules[:count]),
                parameters=self.parameters(count),
                outputs={name: origin.value_in(computation) for name, origin in origins.items()},
                returns_tuple=computation.returns_tuple if is_whole else len(origins) > 1,
                axis_ranges={name: (a.values.low, a.values.high) for name, a in axes.items()},
                platform=platform,
                typical_extents={name: max(sizes) for name, sizes in listed.items()},
                listed_cases=tuple(dict(example.sizes) for example in examples),
                narrow_shapes={
                    name: [tuple(extent != "1" for extent in form) for form in forms]
                    for name, forms in self.interface.narrow_shapes.items()
                },
                variants=others,
                is_whole=is_whole,
                folded_axis=LEADING if self.interface.patterns.folded else None,
            )

        return phase_of(self.variants[0], tuple(map(phase_of, self.variants[1:])))

    def tolerance(self, variant: Variant, output: str, dtype: DataType) -> Tolerance:
        """A position is no nearer to right for being large, so it gets no rtol."""
        stated = self._stated_tolerance(variant, output, dtype)
        if not dtype.is_integer or dtype.size == 1:
            return stated
        origins = ChainMap(self.judged(variant, None), *variant.origins)
        sources = ancestors([origins[output].value_in(variant.computation)])
        is_position = any(source.op in (ops.argsort, ops.iota) for source in sources)
        return stated.model_copy(update={"rtol": 0.0}) if is_position else stated

    def _stated_tolerance(self, variant: Variant, output: str, dtype: DataType) -> Tolerance:
        """The most particular one in the SPEC, unless DESIGN's is stricter.

        Failing those, the YAML's, and then the default.
        """
        names, in_spec = [output], [entry.name for entry in self.interface.outputs]
        if output in self.output_names and name_key(output) not in map(name_key, in_spec):
            names += in_spec[self.output_names.index(output) :][:1]
        for argument in self.updated(variant, None):
            if output == final_state(argument):
                names += [*(x for x, y in self.update_names.items() if y == argument), argument]
        # A narrow output cannot be judged by the row of a wider input.
        by_dtype = [variant.lead_dtype.value, dtype.value]
        if not dtype.is_float or dtype.size < variant.lead_dtype.size:
            by_dtype.reverse()
        keys = [*(key_for(name, each) for name in names for each in by_dtype), *names, *by_dtype]

        def among(tolerances: dict[str, Tolerance]) -> Tolerance | None:
            # A key that is another output's very name is not this one's in other letters.
            others = {*self.output_names, *in_spec} - set(names)
            by_key = {
                key: x for key, x in tolerances.items() if key not in others or key in by_dtype
            }
            for key in (*keys, GENERAL):
                if found := named(by_key, key):
                    return found
            # As in "compared in float32, with atol 0.01", where no input is float32.
            if dtype.is_float and list(by_key) == ["float32"] and len(self.interface.dtypes) == 1:
                return by_key["float32"]
            return None

        documents = self.documents
        ours, theirs = among(documents.spec.tolerances), among(documents.design.tolerances)
        if ours and theirs and theirs.is_firm and dtype.is_float:
            # DESIGN may repeat the SPEC's general tolerance, which is not for this output.
            repeated = [(t.atol, t.rtol) for t in documents.spec.tolerances.values()]
            is_stricter = 0 < theirs.atol <= ours.atol and 0 < theirs.rtol <= ours.rtol
            if is_stricter and (theirs.atol, theirs.rtol) not in repeated:
                return theirs
        return (
            ours or theirs or (documents.interfaces and documents.interfaces.tolerance) or DEFAULT
        )
