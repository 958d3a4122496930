"""Layer H: one function for each step."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.generator.program import Call, Step, Tensor
from orchestrator.generator.spelling import KernelNotation, Speller, Text
from orchestrator.generator.text import INDENT, Names, docstring, fold
from orchestrator.generator.tiles import Tiler, VectorTile, format_cube, rank_of
from orchestrator.generator.variants import Family
from pypto.graph.dtypes import DataType
from pypto.graph.notation import Binding
from pypto.graph.scalars import Scalar

LONGEST_INLINED = 72
"""Characters in an expression, beyond which its parts get names of their own."""


@dataclass(frozen=True)
class Function:
    """Two steps that come out equal share one definition."""

    module: int
    parameters: tuple[str, ...]
    lines: tuple[str, ...]

    @property
    def untiled(self) -> Function:
        """What stays the same when a step is fused with others."""
        lines = (line for line in self.lines if "_tile_shapes(" not in line)
        return Function(self.module, self.parameters, tuple(lines))

    def source(self, name: str) -> str:
        return "\n".join([*fold(f"def {name}({', '.join(self.parameters)}):", ""), *self.lines])


@dataclass(frozen=True)
class Usage:
    """How Layer I calls a step's function."""

    function: Function
    arguments: tuple[Tensor | Scalar | DataType, ...]
    last_tile: VectorTile | None


def set_vector_tile(tile: VectorTile) -> str:
    return f"pypto.set_vec_tile_shapes({', '.join(map(str, tile))})"


def write_step(
    step: Step, run: Sequence[Step], family: Family, tiler: Tiler, wishes: Mapping[Scalar, str]
) -> Usage:
    """`run` is the steps that it is fused with. `wishes` names the scalars that Layer I has."""
    return _StepWriter(step, family, tiler, wishes).write([x for other in run for x in other.calls])


class _StepWriter:
    def __init__(
        self, step: Step, family: Family, tiler: Tiler, wishes: Mapping[Scalar, str]
    ) -> None:
        self.step, self.family, self.tiler, self.wishes = step, family, tiler, wishes
        self.module = family.phase.modules[step.module]
        self.names = Names()
        self.texts: dict[Tensor, Text] = {}
        self.extra: dict[Scalar | DataType, str] = {}
        notation = KernelNotation(self._scalar)
        self.speller = Speller(family, notation, self.texts.__getitem__, self._dtype)

    def write(self, stage: Sequence[Call]) -> Usage:
        step = self.step
        parameters = [self._name(tensor) for tensor in step.inputs]
        tiles, inlined = self._tiles(stage), self._inlined()
        lines: list[str] = []
        tile, cube = None, ""
        for call in step.calls:
            assert call.result is not None
            if call.result in inlined:
                self.texts[call.result] = self.speller.call(call)
                continue
            if call in tiles and tiles[call] != tile:
                tile = tiles[call]
                lines.append(INDENT + set_vector_tile(tile))
            if call.unit == "cube" and cube != (
                new := format_cube(self.tiler.cube(call, self.module))
            ):
                cube = new
                lines.append(f"{INDENT}pypto.set_cube_tile_shapes({cube})")
            code = self.speller.call(call)[0]
            code = f"{self._name(call.result)} = {code}"
            lines += fold(code, INDENT, str(list(call.result.shape)))
        lines += fold(f"return {', '.join(self.texts[x][0] for x in step.outputs)}", INDENT)
        title = f"Module {self.module.id}, {self.module.name}"
        summary = f"{title}: {self.module.description}" if self.module.description else f"{title}."
        details = [
            f"{name}: {self._describe(x)}" for name, x in zip(parameters, step.inputs, strict=True)
        ]
        function = Function(
            step.module,
            (*parameters, *self.extra.values()),
            (*docstring(summary, details), *lines),
        )
        return Usage(function, (*step.inputs, *self.extra), tile)

    def _describe(self, tensor: Tensor) -> str:
        dtypes = sorted(x.value for x in (tensor.dtype, *self.family.generic.get(tensor.dtype, ())))
        limit = "" if tensor.valid == tensor.shape else "up to "
        return f"{limit}{list(tensor.shape)} {' or '.join(dtypes)}"

    def _tiles(self, stage: Sequence[Call]) -> dict[Call, VectorTile]:
        """One for the calls of each rank, between one matmul and the next."""
        alike: dict[tuple[int, int], list[Call]] = defaultdict(list)
        products = 0
        for call in self.step.calls:
            products += call.unit == "cube"
            if call.unit == "vector" or rank_of(call) > 2:
                alike[rank_of(call), products].append(call)
        tiles = {}
        for calls in alike.values():
            tiles.update(dict.fromkeys(calls, self.tiler.vector(calls, stage, self.module)))
        return tiles

    def _inlined(self) -> set[Tensor]:
        """Nameless results that go straight into the one expression that uses them."""
        uses = Counter([x for call in self.step.calls for x in call.operands] + self.step.outputs)
        candidates: dict[Tensor, tuple[Call, Text]] = {}
        inlined: set[Tensor] = set()

        def draft(tensor: Tensor) -> Text:
            if tensor in inlined:
                return candidates[tensor][1]
            return tensor.name or tensor.fallback, Binding.ATOM

        drafter = Speller(self.family, KernelNotation(self.wishes.get), draft, lambda _: "x.dtype")
        for call in self.step.calls:
            for operand in call.operands if call.unit == "vector" else ():
                if operand in candidates and rank_of(candidates[operand][0]) == rank_of(call):
                    inlined.add(operand)
                    if len(drafter.call(call)[0]) > LONGEST_INLINED:
                        inlined.remove(operand)
            result = call.result
            if result and not result.name and uses[result] == 1 and call.unit == "vector":
                candidates[result] = call, drafter.call(call)
        return inlined

    def _name(self, tensor: Tensor) -> str:
        name = self.names.fresh(tensor.name or tensor.fallback)
        self.texts[tensor] = name, Binding.ATOM
        return name

    def _scalar(self, scalar: Scalar) -> str | None:
        if scalar in self.wishes and scalar not in self.extra:
            self.extra[scalar] = self.names.fresh(self.wishes[scalar])
        return self.extra.get(scalar)

    def _dtype(self, dtype: DataType) -> str:
        for tensor in self.step.inputs:
            if tensor.dtype is dtype:
                return f"{self.texts[tensor][0]}.dtype"
        if dtype not in self.extra:
            self.extra[dtype] = self.names.fresh("dtype")
        return self.extra[dtype]
