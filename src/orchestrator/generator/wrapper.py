"""Layer K: checks the arguments, allocates the outputs and calls the kernel once."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.computation import Parameter
from orchestrator.generator.extents import solve_extents
from orchestrator.generator.kernel import Kernel
from orchestrator.generator.text import INDENT, Names, docstring, fold, real, sequence, string
from orchestrator.generator.variants import (
    all_variants,
    kernel_inputs,
    tensor_parameters,
    translated,
)
from orchestrator.phase import Phase
from pypto.error import FeError
from pypto.graph import scalars
from pypto.graph.dtypes import BF16, BOOL, DataType
from pypto.graph.ir import Shape
from pypto.graph.notation import Binding, Notation
from pypto.graph.scalars import Scalar, Var
from pypto.source import Location

_HELPERS = ("prepare_input", "find_variant", "require", "require_shape")
_MODULES = {"np": "numpy", **{name: name for name in ("builtins", "math", "ml_dtypes", "torch")}}


class HostNotation(Notation):
    def __init__(self, names: dict[Var, str], builtin: Callable[[str], str]) -> None:
        self.names, self.builtin = names, builtin

    def name(self, variable: Var) -> str:
        if variable not in self.names:
            raise FeError(f"the axis {variable.name} cannot be worked out from the inputs' shapes")
        return self.names[variable]

    def extreme(self, function: str, args: tuple[Scalar, ...]) -> str:
        return super().extreme(self.builtin(function), args)

    def call(self, call: scalars.Call) -> tuple[str, Binding]:
        if call.function not in ("div", "mod") or all(scalars.at_least(x, 0) for x in call.args):
            return super().call(call)
        # The kernel's division truncates, where Python's rounds down.
        left, right = (self.format(arg, Binding.ATOM) for arg in call.args)
        quotient = f"{self.builtin('int')}({left} / {right})"
        if call.function == "div":
            return quotient, Binding.ATOM
        return f"{left} - {quotient} * {right}", Binding.SUM


class WrapperWriter:
    """The golden's parameters keep their names, so everything else here gives way to them."""

    def __init__(self, phase: Phase, names: Names) -> None:
        self.phase, self.variants = phase, all_variants(phase)
        self.is_torch = phase.computation.library == "torch"
        self.helpers = {helper: names.exactly(f"_{helper}") for helper in _HELPERS}
        self.aliases = {alias: names.exactly(alias) for alias in _MODULES}
        self.library = self.aliases["torch" if self.is_torch else "np"]
        self.table = names.exactly("VARIANTS")
        self.imported = {"torch" if self.is_torch else "np"}
        self.module_names = names
        by_name = {parameter.name: parameter for parameter in phase.computation.parameters}
        self.parameters = [by_name[name] for name in phase.parameters]
        self.tensors = kernel_inputs(phase)
        self.given = [tensor_parameters(variant) for variant in self.variants]
        self.required = [name for name in self.tensors if all(name in x for x in self.given)]
        self.extents = solve_extents({name: self.tensors[name].shape for name in self.required})
        self.axes: dict[Var, str] = {}
        self.notation = HostNotation(self.axes, self._builtin)
        self.rows: list[str] = []

    @property
    def imports(self) -> tuple[list[str], list[str]]:
        """From the standard library, and from elsewhere."""
        lines = {
            alias: f"import {module}"
            + f" as {self.aliases[alias]}" * (self.aliases[alias] != module)
            for alias, module in sorted(_MODULES.items(), key=lambda item: item[1])
            if alias in self.imported
        }
        standard = [lines.pop(alias) for alias in ("builtins", "math") if alias in lines]
        return standard, list(lines.values())

    def write(
        self, name: str, entry: str, kernel: Kernel, expressions: Sequence[str], selects: bool
    ) -> str:
        """With `selects`, the kernel takes the number of the variant too."""
        self.names = Names(self.module_names.taken)
        self.variant = self.names.fresh("variant")
        for axis in self.extents.formulas:
            self.axes[axis] = self.names.fresh(axis.name)
        self.axes.update({x: f"{n}.shape[{at}]" for x, (n, at) in self.extents.measures.items()})
        outputs = [self.names.fresh(output, "_out") for output in self.phase.outputs]
        dtypes = [self._output_dtype(position) for position in range(len(outputs))]
        selects_dtype = any(dtype.endswith(f"[{self.variant}]") for dtype in dtypes)

        code = self._checks(keeps_variant=selects or selects_dtype)
        arguments = [
            self._seen_as(name, x.shape, x.shape or (1,)) for name, x in self.tensors.items()
        ]
        device = self._device()
        if expressions:
            table = self.names.fresh("scalars")
            numbers = ", ".join(map(self._expression, expressions))
            make = f"{self.library}.{'tensor' if self.is_torch else 'array'}"
            code.append(f"{table} = {make}([[{numbers}]], dtype={self.library}.float32{device})")
            arguments.append(table)
        for output, value, dtype, tensor in zip(
            outputs, self.phase.outputs.values(), dtypes, kernel.outputs, strict=True
        ):
            shape = self._shape(value.shape)
            code.append(f"{output} = {self.library}.empty({shape}, dtype={dtype}{device})")
            arguments.append(
                self._seen_as(output, value.shape, translated(tensor.shape, self.phase))
            )
        code.append(f"{entry}({', '.join(arguments + [self.variant] * selects)})")
        is_single = len(outputs) == 1
        returned = (
            sequence(outputs) if is_single and self.phase.returns_tuple else ", ".join(outputs)
        )
        code.append(f"return {returned}")
        body = [line for x in code for line in fold(x.lstrip(), INDENT * (1 + x.startswith(" ")))]
        return "\n".join([*self._head(name), *self._docstring(outputs), *body])

    def _device(self) -> str:
        return f", device={self.required[0]}.device" if self.is_torch and self.required else ""

    def _head(self, name: str) -> list[str]:
        items: list[str] = []
        for position, parameter in enumerate(self.parameters):
            if parameter.default is not None:
                items.append(f"{parameter.name}={self._expression(parameter.default, False)}")
                continue
            if "*" not in items and any(x.default is not None for x in self.parameters[:position]):
                items.append("*")
            items.append(parameter.name)
        lines = fold(f"def {name}({', '.join(items)}):", "")
        return [line + "  # noqa: E741" * _is_ambiguous(line) for line in lines]

    def _docstring(self, outputs: Sequence[str]) -> list[str]:
        plain = Notation()
        shapes = {name: kind.shape for name, kind in self.tensors.items()}
        shapes.update(zip(outputs, (x.shape for x in self.phase.outputs.values()), strict=True))
        details = [f"{name}: [{', '.join(map(plain.format, x))}]" for name, x in shapes.items()]
        return docstring(f"Checks the arguments, and returns {', '.join(outputs)}.", details)

    def _checks(self, *, keeps_variant: bool) -> list[str]:
        helper = self.helpers
        code = []
        for name, kind in self.tensors.items():
            line = f"{name} = {helper['prepare_input']}({string(name)}, {name}, {len(kind.shape)})"
            line += "  # noqa: E741" * _is_ambiguous(f"({name},")
            code += [line] if name in self.required else [f"if {name} is not None:", INDENT + line]
        pinned = [self._pinned(variant) for variant in self.variants]
        varying = [
            name for name in pinned[0] if any(x.get(name) != pinned[0][name] for x in pinned)
        ]
        if any(x.keys() != pinned[0].keys() for x in pinned):
            raise FeError(f"the variants of {self.phase.stem} do not fix the same arguments")
        for name, (subject, literal) in pinned[0].items():
            if name not in varying:
                test = f"{subject} {'is' if literal == 'None' else '=='} {literal}"
                test = {"True": subject, "False": f"not {subject}"}.get(literal, test)
                message = f"this operator was built for {name}={literal} only"
                code.append(f"{helper['require']}({test}, {string(message)})")
        for tensors, fixed in zip(self.given, pinned, strict=True):
            dtypes = {name: f'"{value.dtype.value}"' for name, value in tensors.items()}
            row = [f"{string(name)}: {dtypes.get(name)}" for name in self.tensors]
            row += [f"{string(name)}: {fixed[name][1]}" for name in varying]
            self.rows.append(f"{{{', '.join(row)}}}")
        given = [f"{name}={name}" for name in self.tensors]
        given += [f"{name}={pinned[0][name][0]}" for name in varying]
        target = f"{self.variant} = " * keeps_variant
        code.append(f"{target}{helper['find_variant']}({', '.join(given)})")
        for axis, formula in self.extents.formulas.items():
            code.append(f"{self.axes[axis]} = {self.notation.format(formula)}")
        for name, kind in self.tensors.items():
            shape = self._shape(kind.shape)
            if name not in self.required:
                options = f"dtype={self._dtype(kind.dtype)}{self._device()}"
                unread = f"{self.library}.empty({shape}, {options})"
                code += [f"if {name} is None:", f"{INDENT}{name} = {unread}"]
            code.append(f"{helper['require_shape']}({string(name)}, {name}, {shape})")
        for test, message in self._guards().items():
            code.append(f"{helper['require']}({test}, {string(message)})")
        return code

    def _guards(self) -> dict[str, str]:
        """What the traces took for granted. A guard on another phase's inputs is not ours."""
        guards: dict[str, str] = {}
        solved = self.extents.formulas.keys() - self.extents.nominal
        for axis, formula in self.extents.formulas.items():
            name = self.axes[axis]
            if (
                axis in solved
                and axis.lower is not None
                and not scalars.at_least(formula, axis.lower)
            ):
                guards[f"{name} >= {axis.lower}"] = f"{axis.name} must be at least {axis.lower}"
            if axis in solved and axis.upper is not None:
                guards[f"{name} <= {axis.upper}"] = f"{axis.name} must be at most {axis.upper}"
        known = {*self.phase.parameters, *(axis.name for axis in solved)}
        for variant in self.variants:
            for guard in variant.computation.guards:
                if all(axis.name in known for axis in scalars.variables_of(guard.condition)):
                    (condition,) = translated((guard.condition,), self.phase)
                    message = _assumption(repr(guard.condition), guard.location)
                    guards.setdefault(self.notation.format(condition), message)
            everything = {
                *variant.computation.axes,
                *(x.name for x in variant.computation.parameters),
            }
            for host in variant.computation.host_guards:
                nodes = ast.walk(ast.parse(host.expression))
                if {x.id for x in nodes if isinstance(x, ast.Name)} & everything <= known:
                    message = _assumption(host.expression, host.location)
                    guards.setdefault(self._expression(host.expression), message)
        return guards

    def _pinned(self, variant: Phase) -> dict[str, tuple[str, str]]:
        """For each fixed argument, an expression of it and the literal which that must equal."""
        parameters = variant.computation.parameters
        return {
            x.name: self._pin(x)
            for x in parameters
            if x.is_pinned and x.name in variant.parameters and x.name not in self.tensors
        }

    def _pin(self, parameter: Parameter) -> tuple[str, str]:
        name, value = parameter.name, parameter.pinned_to
        if (literal := _literal(value)) is None:
            return f"{self._builtin('repr')}({name})", string(repr(value))
        return f"{self._builtin('list')}({name})" if literal.startswith("[") else name, literal

    def _output_dtype(self, position: int) -> str:
        dtypes = [list(variant.outputs.values())[position].dtype for variant in self.variants]
        if len(set(dtypes)) == 1:
            return self._dtype(dtypes[0])
        for name in self.required:
            if dtypes == [tensors[name].dtype for tensors in self.given]:
                return f"{name}.dtype"
        return f"{sequence([*map(self._dtype, dtypes)])}[{self.variant}]"

    def _dtype(self, dtype: DataType) -> str:
        if dtype is BF16 and not self.is_torch:
            return f"{self._module('ml_dtypes')}.bfloat16"
        return f"{self.library}.{dtype.value}" + "_" * (dtype is BOOL and not self.is_torch)

    def _shape(self, shape: Shape) -> str:
        return sequence([*map(self.notation.format, shape)])

    def _seen_as(self, name: str, shape: Shape, wanted: Shape) -> str:
        if shape == wanted:
            return name
        return f"{name}.reshape({', '.join(map(self.notation.format, wanted))})"

    def _module(self, alias: str) -> str:
        self.imported.add(alias)
        return self.aliases[alias]

    def _builtin(self, name: str) -> str:
        return f"{self._module('builtins')}.{name}" if name in self.phase.parameters else name

    def _expression(self, source: str, sees_parameters: bool = True) -> str:
        """An expression from the tracer, in the wrapper's names."""
        tree = ast.parse(source, mode="eval")
        axes = {axis.name: name for axis, name in self.axes.items()}
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        modules = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
        for node in ast.walk(tree):
            if not isinstance(node, ast.Name):
                continue
            if node in modules and node.id in _MODULES:
                node.id = self._module(node.id)
            elif sees_parameters and node in called:
                node.id = self._builtin(node.id)
            elif sees_parameters and (
                node.id in self.tensors or node.id not in self.phase.parameters
            ):
                if node.id not in axes:
                    raise FeError(
                        f"{self.phase.stem} needs {node.id}, but its wrapper does not take it"
                    )
                node.id = axes[node.id]
        text = ast.unparse(tree)
        return text if '"' in text or "\\" in text else text.replace("'", '"')


def _assumption(condition: str, location: Location | None) -> str:
    return f"this operator was built for {condition}" + (f" ({location.short})" if location else "")


def _is_ambiguous(line: str) -> bool:
    """Whether it binds a name that linters refuse, but which callers of the golden may use."""
    return any(f"{a}{name}{b}" in line for name in "lOI" for a in "( " for b in ",)=")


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
