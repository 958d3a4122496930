"""Layer I: the function that owns the loops, the views and the stores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from orchestrator.generator.extents import solve_extents
from orchestrator.generator.kernel import Kernel
from orchestrator.generator.program import (
    Body,
    Branch,
    Call,
    Code,
    IfChecksPassed,
    Loop,
    Move,
    Node,
    OnFirstTrip,
    ReadElement,
    Step,
    Tensor,
    runs_of_steps,
    walk,
)
from orchestrator.generator.regions import Scope
from orchestrator.generator.spelling import KernelNotation, Speller, Text
from orchestrator.generator.steps import Function, set_vector_tile, write_step
from orchestrator.generator.text import INDENT, LINE_LENGTH, Names, docstring, fold, string, width
from orchestrator.generator.tiles import Tiler, VectorTile, rank_of, tensors_of
from orchestrator.generator.variants import Family, tensor_parameters
from pypto.error import FeError
from pypto.graph import scalars
from pypto.graph.dtypes import DataType
from pypto.graph.notation import Binding
from pypto.graph.scalars import Scalar, Var


class KernelWriter:
    """Writes the steps when it is made, and Layer I once their functions have names."""

    def __init__(self, kernel: Kernel, family: Family, tiler: Tiler) -> None:
        self.kernel, self.family, self.tiler = kernel, family, tiler
        self.extents = solve_extents(
            {n: x.shape for n, x in tensor_parameters(family.phase).items()}
        )
        self.wishes: dict[Scalar, str] = {axis: axis.name for axis in self.extents.formulas}
        self.uses: Counter[Tensor] = Counter()
        self.moved: set[Tensor] = set()
        self.resident: dict[Node, int] = {}
        for node, loops in walk(kernel.body):
            self._survey(node, loops)
        self.usages = {
            step: write_step(step, run, family, tiler, self.wishes)
            for run in runs_of_steps(kernel.body)
            for step in run
        }
        self.names = Names()
        self.whole: set[str] = set()
        self.tensors: dict[Tensor, Text] = {}
        self.scalars: dict[Scalar, str] = {}
        self.used: set[Scalar] = set()
        self.tile: VectorTile | None = None
        self.notation = KernelNotation(self._scalar)
        self.speller = Speller(family, self.notation, self.tensors.__getitem__, self._dtype)
        tensors = [*kernel.inputs.values(), *filter(None, [kernel.scalars]), *kernel.outputs]
        self.parameters = {self._name(tensor, "_out"): tensor for tensor in tensors}

    def write(self, name: str, functions: Mapping[Function, str]) -> str:
        self.functions = functions
        for measure, (parameter, axis) in self.extents.measures.items():
            self.scalars[measure] = (
                f"{self.tensors[self.kernel.inputs[parameter]][0]}.shape[{axis}]"
            )
        for variable in self.extents.formulas:
            self.scalars[variable] = self.names.fresh(variable.name)
        lines = self._body(self.kernel.body, INDENT)
        for variable, formula in reversed(self.extents.formulas.items()):
            if variable in self.used:
                code = f"{self.scalars[variable]} = {self.notation.format(formula)}"
                lines[:0] = fold(code, INDENT)
        head = fold(f"def {name}({', '.join(self.parameters)}):", "")
        summary = docstring("Walks over the blocks, and hands each to the steps above.")
        return "\n".join(["@pypto.frontend.function", *head, *summary, *lines])

    def purpose(self, step: Step) -> str:
        """A few words that tell a step from the others of its module."""
        if not self.moved.isdisjoint(step.outputs):
            return "accumulate"
        if step in self.resident:
            return f"rows_of_{self.resident[step]}"
        result = next((x for x in step.outputs if x.name), step.outputs[0])
        return result.name or result.fallback

    def _survey(self, node: Node, loops: tuple[Scope, ...]) -> None:
        if isinstance(node, Loop):
            scope = node.scope
            stem = _loop_stem(scope.extent, len(loops))
            self.wishes[scope.index] = f"{stem}_idx"
            if scope.lane and isinstance(scope.trips, scalars.Call):
                self.wishes.setdefault(scope.trips, f"{stem}_share")
            if isinstance(scope.span.valid, scalars.Call):
                self.wishes.setdefault(scope.span.valid, f"{stem}_valid")
        elif isinstance(node, ReadElement):
            self.wishes[node.variable] = "row"
        elif isinstance(node, Move):
            self.uses[node.source] += 1
            self.moved.add(node.source)
            node.source.fallback = f"{node.target.name or node.target.fallback}_next"
        elif isinstance(node, Branch):
            self.resident.update((inner, node.longest) for inner, _ in walk(node.body))
        elif isinstance(node, Step | Call):
            self.uses.update(node.inputs if isinstance(node, Step) else node.operands)

    def _name(self, tensor: Tensor, suffix: str = "_block") -> str:
        wish = tensor.name or tensor.fallback
        name = self.names.fresh(wish + suffix * (wish in self.whole))
        if suffix == "_out":
            self.whole.add(wish)
        self.tensors[tensor] = name, Binding.ATOM
        return name

    def _scalar(self, scalar: Scalar) -> str | None:
        if isinstance(scalar, Var) and scalar not in self.scalars:
            raise FeError(
                f"{self.family.phase.stem} depends on the axis {scalar.name}, which cannot be "
                "worked out from the shapes of its inputs"
            )
        self.used.add(scalar)
        return self.scalars.get(scalar)

    def _dtype(self, dtype: DataType) -> str:
        given = tensor_parameters(self.family.phase).items()
        name = next(name for name, value in given if value.dtype is dtype)
        return f"{self.tensors[self.kernel.inputs[name]][0]}.dtype"

    def _body(self, body: Body, indent: str) -> list[str]:
        lines: list[str] = []
        merged = None
        for node, following in zip(body, [*body[1:], None], strict=False):
            # What is made only to be moved into an accumulator needs no name.
            made = node.outputs if isinstance(node, Step) else [getattr(node, "result", None)]
            if (
                isinstance(following, Move)
                and made == [following.source]
                and self.uses[made[0]] == 1
            ):
                merged = following
                lines += self._node(node, indent, f"{self.tensors[following.target][0]}[:]")
            elif node is not merged:
                lines += self._node(node, indent)
        return lines

    def _nested(self, body: Body, indent: str) -> list[str]:
        tile = self.tile
        lines = self._body(body, indent + INDENT)
        self.tile = tile
        return lines or [f"{indent}{INDENT}pass"]

    def _node(self, node: Node, indent: str, target: str = "") -> list[str]:
        match node:
            case Call():
                return self._call(node, indent, target)
            case Step():
                return self._step(node, indent, target)
            case Move():
                code = f"{self.tensors[node.target][0]}[:] = {self.tensors[node.source][0]}"
                return fold(code, indent, self._shape(node.target))
            case ReadElement():
                element = f"{self.tensors[node.vector][0]}[{self.notation.format(node.offset)}]"
                self.scalars[node.variable] = self.names.fresh(self.wishes[node.variable])
                return fold(f"{self.scalars[node.variable]} = {element}", indent)
            case Loop():
                return self._loop(node, indent)
            case OnFirstTrip():
                head = f"if pypto.is_loop_begin({self._scalar(node.scope.index)}):"
                return [*fold(head, indent), *self._nested(node.body, indent)]
            case IfChecksPassed():
                return [f"{indent}if pypto.checks_passed():", *self._nested(node.body, indent)]
            case Branch():
                return self._branch(node, indent, "if")

    def _branch(self, branch: Branch, indent: str, word: str) -> list[str]:
        lines = fold(f"{word} {self.notation.format(branch.condition)}:", indent)
        lines.append(f"{indent}{INDENT}# A whole row fits one block, and is read once.")
        lines += self._nested(branch.body, indent)
        if len(branch.otherwise) == 1 and isinstance(branch.otherwise[0], Branch):
            return lines + self._branch(branch.otherwise[0], indent, "elif")
        return [*lines, f"{indent}else:", *self._nested(branch.otherwise, indent)]

    def _shape(self, tensor: Tensor) -> str:
        notation = KernelNotation(self.scalars.get)
        return f"[{', '.join(map(notation.format, tensor.shape))}]"

    def _call(self, call: Call, indent: str, target: str) -> list[str]:
        if call.unit == "user":
            self.tile = None
            arguments = ", ".join(self.speller.argument(argument)[0] for argument in call.args)
            return fold(f"{call.function}({arguments})", indent)
        lines = []
        moves_data = call.function != "tensor" and "inplace" not in call.keywords
        if moves_data and tensors_of(call) and len(self.tile or ()) != rank_of(call):
            self.tile = self.tiler.for_copy(call)
            lines.append(indent + set_vector_tile(self.tile))
        if call.result is None:
            return lines + fold(self.speller.call(call)[0], indent)
        result = call.result
        target = target or self._name(result)
        if call.function == "tensor":
            call = replace(call, args=(*call.args, Code(string(target))))
        code = f"{target} = {self.speller.call(call)[0]}"
        return lines + fold(code, indent, self._shape(result))

    def _step(self, step: Step, indent: str, target: str) -> list[str]:
        usage = self.usages[step]
        self.tile = usage.last_tile or self.tile
        arguments = ", ".join(self.speller.argument(argument)[0] for argument in usage.arguments)
        target = target or ", ".join(map(self._name, step.outputs))
        call = f"{self.functions[usage.function]}({arguments})"
        if (
            len(step.outputs) > 1
            and width(f"{indent}{target} = {call.partition('(')[0]}(") > LINE_LENGTH
        ):
            names = [f"{indent}{INDENT}{name}," for name in target.split(", ")]
            first, *rest = fold(f"_ = {call}", indent, f"{len(names)} blocks")
            return [f"{indent}(", *names, first.replace("_", ")", 1), *rest]
        code = f"{target} = {call}"
        return fold(code, indent, ", ".join(map(self._shape, step.outputs)))

    def _loop(self, loop: Loop, indent: str) -> list[str]:
        scope, notation = loop.scope, self.notation
        if isinstance(scope.trips, int) or scope.block == 1:
            trips = notation.format(scope.trips)
        else:
            trips = f"pypto.ceildiv({notation.format(scope.extent)}, {scope.stride})"
            trips += ".max(1)" * (scope.trips != scalars.ceil_divide(scope.extent, scope.stride))
        lines, outer = [], dict(self.scalars)
        if scope.lane and scope.trips in self.wishes and scope.trips not in outer:
            self.scalars[scope.trips] = self.names.fresh(self.wishes[scope.trips])
            lines = fold(f"{self.scalars[scope.trips]} = {trips}", indent)
            trips = self.scalars[scope.trips]
        index = self.scalars[scope.index] = self.names.fresh(self.wishes[scope.index])
        valid = scope.span.valid
        if has_tail := valid in self.wishes and valid not in outer:
            self.scalars[valid] = self.names.fresh(self.wishes[valid])
        body = self._nested(loop.body, indent)
        if has_tail and valid in self.used:
            name = self.scalars.pop(valid)
            body[:0] = fold(f"{name} = {notation.format(valid)}", indent + INDENT)
        self.scalars = outer
        label = string(f"LOOP_{index.replace('_idx', '').upper()}")
        options = f"name={label}, idx_name={string(index)}"
        options += ", submit_before_loop=True" * (scope.carried or loop.waits)
        variable = index if scope.index in self.used else "_"
        over = f"range({trips})" if scope.is_unrolled else f"pypto.loop({trips}, {options})"
        return [*lines, *fold(f"for {variable} in {over}:", indent), *body]


def _loop_stem(extent: Scalar, depth: int) -> str:
    names = sorted(variable.name.lower() for variable in scalars.variables_of(extent))
    return "".join(names) or "ijk"[min(depth, 2)]
