"""Puts the layers of one implementation file together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import jinja2

from orchestrator.generator.checks import HELPERS, Checks
from orchestrator.generator.choices import block_choices, looped_axes
from orchestrator.generator.host import Host
from orchestrator.generator.kernel import Prefix, build_kernel, host_scalars
from orchestrator.generator.loops import KernelWriter
from orchestrator.generator.program import Call, walk
from orchestrator.generator.steps import Function
from orchestrator.generator.text import INDENT, Names, docstring, fold, identifier, sequence
from orchestrator.generator.tiles import Tiler
from orchestrator.generator.variants import (
    all_variants,
    find_families,
    kernel_inputs,
    tensor_parameters,
)
from orchestrator.generator.wrapper import write_wrapper
from orchestrator.phase import Implementation, Phase
from pypto.chips import find_chip

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    trim_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)


@dataclass
class Kept:
    """Hand-written code that takes the place of generated functions."""

    functions: dict[Function, str] = field(default_factory=dict)
    """The name of what stands for each."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The source of those and of all that they use, by the name that it binds."""
    imports: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    """The names of the Layer H functions among the definitions."""


class Draft:
    """An implementation whose steps are written, but not yet named."""

    def __init__(
        self, phase: Phase, prefixes: Sequence[Prefix] = (), leading: Sequence[str] = ()
    ) -> None:
        """`leading` are scalars that a hand-written prefix expects at the front of the table."""
        self.phase, self.prefixes = phase, prefixes
        signature, families = kernel_inputs(phase), find_families(phase)
        phases = [family.phase for family in families]
        phases += [variant for prefix in prefixes for variant in all_variants(prefix.phase)]
        found = (expression for x in phases for expression in host_scalars(x).values())
        self.expressions = list(dict.fromkeys([*leading, *found]))
        self.writers: list[KernelWriter] = []
        shapes = None
        for family in families:
            kernel = build_kernel(
                family.phase, family.variant, signature, self.expressions, shapes, prefixes
            )
            shapes = [tensor.shape for tensor in kernel.outputs]
            tiler = Tiler(find_chip(phase.platform), family.size)
            self.writers.append(KernelWriter(kernel, family, tiler))

    @property
    def functions(self) -> dict[Function, str]:
        """Each step's function, with a word that tells it from the module's others."""
        found: dict[Function, str] = {}
        for writer in self.writers:
            for step, usage in writer.usages.items():
                found.setdefault(usage.function, writer.purpose(step))
        return dict(sorted(found.items(), key=lambda item: item[0].module))

    def function_names(self, kept: Kept) -> dict[Function, str]:
        names = Names([*self.phase.parameters, *kept.definitions])
        functions = self.functions
        steps_in = Counter(function.module for function in functions)
        chosen = {}
        for function, result in functions.items():
            module = self.phase.modules[function.module]
            stem = identifier(module.name).strip("_")[:32].lower() or f"module{module.id}"
            if steps_in[function.module] > 1 and result != stem:
                stem += f"_{identifier(result).strip('_')[:24]}"
            chosen[function] = kept.functions.get(function.untiled) or names.exactly(
                f"pypto_{stem}"
            )
        return chosen

    def implementation(self, kept: Kept) -> Implementation:
        phase, stem = self.phase, identifier(self.phase.stem)
        stem = stem if stem.isidentifier() else f"op_{stem}"
        functions = self.function_names(kept)
        names = Names(
            [*phase.parameters, *phase.declared_parameters, *functions.values(), *kept.definitions]
        )
        wrapper_name, entry = f"{stem}_wrapper", names.exactly(f"{stem}_kernel_npu")
        bodies = {}
        for writer in self.writers:
            suffix = f"_{writer.family.members[0]}" * (len(self.writers) > 1)
            name = names.exactly(f"_{stem}_kernel_impl{suffix}")
            bodies[name] = writer.write(name, functions)
        helpers = {helper: names.exactly(f"_{helper}") for helper in HELPERS}
        table, host = names.exactly("VARIANTS"), Host(phase, names)
        checks, first = Checks(host, helpers), self.writers[0].kernel
        wrapper = write_wrapper(
            wrapper_name, entry, checks, first, self.expressions, len(bodies) > 1
        )
        steps = [f.source(name) for f, name in functions.items() if f.untiled not in kept.functions]
        math = host.module("math") if host.folded else None
        standard_imports, imports = host.imports
        source = _TEMPLATES.get_template("implementation.py.j2").render(
            docstring="\n".join(docstring(*self._description(), indent="")),
            standard_imports=standard_imports,
            imports=[
                x for x in dict.fromkeys([*imports, *kept.imports]) if x not in standard_imports
            ],
            table=table,
            rows=[line for row in checks.table() for line in fold(f"{row},", INDENT, is_item=True)],
            helpers=helpers,
            library=host.library,
            is_torch=host.is_torch,
            is_folded=bool(host.folded),
            updates=bool(checks.updated),
            has_numbers=bool(checks.numbers),
            math=math,
            layers={
                "Layer H: steps that were edited by hand": [
                    *dict.fromkeys(kept.definitions.values())
                ],
                "Layer H: steps": steps,
                "Layer I: loops": list(bodies.values()),
                "Layer J: entry": [self._entry(entry, list(bodies))],
                "Layer K: wrapper": [wrapper],
            },
        )
        choices, liberties, blocks = [], [], {}
        for writer in reversed(self.writers):
            blocks.update(looped_axes(writer.kernel.body))
        for writer in self.writers:
            choices += [
                *block_choices(writer.family.phase, writer.kernel.body),
                *writer.tiler.choices,
            ]
            liberties += writer.kernel.liberties
        order = [module.name for module in phase.modules]
        return Implementation(
            source,
            tuple(sorted(dict.fromkeys(choices), key=lambda choice: order.index(choice.module))),
            blocks,
            tuple(dict.fromkeys(liberties)),
            tuple(dict.fromkeys(kept.steps)),
        )

    def _description(self) -> tuple[str, list[str]]:
        details = [f"Module {module.id}: {module.name}" for module in self.phase.modules]
        liberties = dict.fromkeys(x for writer in self.writers for x in writer.kernel.liberties)
        details += [f"Unlike in the golden, {liberty}." for liberty in liberties]
        nodes = (node for writer in self.writers for node, _ in walk(writer.kernel.body))
        if any(isinstance(node, Call) and node.function == "check" for node in nodes):
            details.append("It checks its data with pypto.check, which upstream lacks.")
        return f"{self.phase.stem} in PyPTO, generated from its design documents.", details

    def _entry(self, name: str, bodies: Sequence[str]) -> str:
        """Layer J. A dtype that varies is left to the argument."""
        first = self.writers[0]
        varying = set()
        for variant in all_variants(self.phase):
            pairs = [(first.kernel.inputs[n], x) for n, x in tensor_parameters(variant).items()]
            pairs += zip(first.kernel.outputs, variant.outputs.values(), strict=True)
            varying |= {tensor for tensor, value in pairs if tensor.dtype is not value.dtype}
        items = []
        for parameter, tensor in first.parameters.items():
            shape = ", ".join(
                str(n) if isinstance(n, int) else "pypto.DYNAMIC" for n in tensor.shape
            )
            dtype = "" if tensor in varying else f", pypto.{tensor.dtype.name}"
            items.append(f"{parameter}: pypto.Tensor([{shape}]{dtype})")
        arguments = ", ".join(first.parameters)
        if len(bodies) == 1:
            lines = fold(f"{bodies[0]}({arguments})", INDENT)
        else:
            selector, lines = Names(first.parameters).fresh("variant"), []
            items.append(f"{selector}: int")
            for body, writer in zip(bodies, self.writers, strict=True):
                members = sequence([str(number) for number in writer.family.members])
                lines += fold(f"{'elif' if lines else 'if'} {selector} in {members}:", INDENT)
                lines += fold(f"{body}({arguments})", INDENT * 2)
        head = [line for item in items for line in fold(f"{item},", INDENT, is_item=True)]
        return "\n".join(["@pypto.frontend.jit", f"def {name}(", *head, "):", *lines])
