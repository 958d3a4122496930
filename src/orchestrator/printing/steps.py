"""Layer H: one function for each step."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.printing.spelling import KernelNotation, Speller, Text
from orchestrator.printing.text import INDENT, Names, docstring, fold
from orchestrator.printing.variants import Family
from pypto.graph import ops, scalars
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Value
from pypto.graph.notation import Binding
from pypto.graph.scalars import Scalar
from pypto.tiling.blocking.steps import ModuleStep, arguments_of
from pypto.tiling.blocking.vector_shapes import VectorTile, rank_of

LONGEST_INLINED = 72
"""Characters in an expression, beyond which its parts get names of their own."""


@dataclass(frozen=True)
class StepFunction:
    """Two steps that come out equal share one definition."""

    module: int
    parameters: tuple[str, ...]
    lines: tuple[str, ...]

    @property
    def untiled(self) -> StepFunction:
        """What stays the same when a step is fused with others."""
        lines = (line for line in self.lines if "_tile_shapes(" not in line)
        return StepFunction(self.module, self.parameters, tuple(lines))

    def source(self, name: str) -> str:
        return "\n".join([*fold(f"def {name}({', '.join(self.parameters)}):", ""), *self.lines])


@dataclass(frozen=True)
class Usage:
    """How Layer I calls a step's function."""

    function: StepFunction
    arguments: tuple[Value | Scalar | DataType, ...]
    results: Sequence[Value]


def set_vector_tile(tile: VectorTile | None) -> str:
    return f"pypto.set_vec_tile_shapes({', '.join(map(str, tile or ()))})"


def takes_vector_tile(value: Value) -> bool:
    return value.op is not ops.matmul or value.rank > 2


def name_for(value: Value) -> str:
    if value.op is ops.load and value.hints.is_implied:
        name: str = value.attrs["buffer"].storage.name
        return name
    return value.name or value.hints.label


def write_step(
    step: ModuleStep, results: Sequence[Value], family: Family, scalar_names: Mapping[Scalar, str]
) -> Usage:
    """`scalar_names` has those that Layer I can pass."""
    return _StepWriter(step, results, family, scalar_names).write()


class _StepWriter:
    def __init__(
        self,
        step: ModuleStep,
        results: Sequence[Value],
        family: Family,
        scalar_names: Mapping[Scalar, str],
    ) -> None:
        self.step, self.results, self.family = step, results, family
        self.scalar_names, made = scalar_names, set(step.values)
        operands = (x for value in step.values for x in arguments_of(value) if x not in made)
        self.inputs = list(dict.fromkeys(operands))
        self.names = Names()
        self.texts: dict[Value, Text] = {}
        self.extra: dict[Scalar | DataType, str] = {}
        notation = KernelNotation(self._scalar)
        self.speller = Speller(family, notation, self.texts.__getitem__, self._dtype)

    def write(self) -> Usage:
        parameters, inlined = [*map(self._name, self.inputs)], self._inlined()
        lines: list[str] = []
        vector, cube = "", None
        for value in self.step.values:
            if value in inlined:
                self.texts[value] = self.speller.value(value)
                continue
            if takes_vector_tile(value) and vector != set_vector_tile(value.hints.vector_tile):
                lines.append(INDENT + (vector := set_vector_tile(value.hints.vector_tile)))
            if value.op is ops.matmul and cube != value.hints.cube_tiles:
                cube = value.hints.cube_tiles
                lines.append(f"{INDENT}pypto.set_cube_tile_shapes({cube})")
            code = self.speller.value(value)[0]
            lines += fold(f"{self._name(value)} = {code}", INDENT, str(list(value.shape)))
        lines += fold(f"return {', '.join(self.texts[x][0] for x in self.results)}", INDENT)
        module = self.family.phase.modules[self.step.module]
        title = f"Module {module.id}, {module.name}"
        summary = f"{title}: {module.description}" if module.description else f"{title}."
        details = [
            f"{n}: {self._describe(x)}" for n, x in zip(parameters, self.inputs, strict=True)
        ]
        function = StepFunction(
            self.step.module,
            (*parameters, *self.extra.values()),
            (*docstring(summary, details), *lines),
        )
        return Usage(function, (*self.inputs, *self.extra), self.results)

    def _describe(self, value: Value) -> str:
        dtypes = sorted(x.value for x in (value.dtype, *self.family.stand_ins(value.dtype)))
        limit = "" if value.valid == value.shape else "up to "
        return f"{limit}{list(value.shape)} {' or '.join(dtypes)}"

    def _inlined(self) -> set[Value]:
        """Nameless results that go straight into the one expression that uses them."""
        uses = Counter(
            [*(x for value in self.step.values for x in arguments_of(value)), *self.results]
        )
        candidates: dict[Value, Text] = {}
        inlined: set[Value] = set()

        def draft(value: Value) -> Text:
            return candidates[value] if value in inlined else (name_for(value), Binding.ATOM)

        notation = KernelNotation(self.scalar_names.get)
        drafter = Speller(self.family, notation, draft, lambda _: "x.dtype")
        for value in (value for value in self.step.values if value.op is not ops.matmul):
            for operand in arguments_of(value):
                is_alike = operand in candidates and rank_of(operand) == rank_of(value)
                if is_alike and operand.hints.vector_tile == value.hints.vector_tile:
                    inlined.add(operand)
                    if len(drafter.value(value)[0]) > LONGEST_INLINED:
                        inlined.remove(operand)
            if not value.name and uses[value] == 1 and not scalars.variables_of(*value.shape):
                candidates[value] = drafter.value(value)
        return inlined

    def _name(self, value: Value) -> str:
        name = self.names.fresh(name_for(value))
        self.texts[value] = name, Binding.ATOM
        return name

    def _scalar(self, scalar: Scalar) -> str | None:
        if scalar in self.scalar_names and scalar not in self.extra:
            self.extra[scalar] = self.names.fresh(self.scalar_names[scalar])
        return self.extra.get(scalar)

    def _dtype(self, dtype: DataType) -> str:
        for value in self.inputs:
            if value.dtype is dtype:
                return f"{self.texts[value][0]}.dtype"
        if dtype not in self.extra:
            self.extra[dtype] = self.names.fresh("dtype")
        return self.extra[dtype]
