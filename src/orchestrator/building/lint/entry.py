"""Rules on an implementation's imports, its JIT entry and that entry's signature."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Iterator

import pypto
from orchestrator.building.lint.context import Context
from orchestrator.building.lint.source import (
    Hit,
    LintedFile,
    argument_of,
    dotted,
    is_jit,
    parameters_of,
    walk,
    walk_outside,
)


def check(source: LintedFile, context: Context | None) -> Iterator[Hit]:
    yield from _imports(source)
    yield from _names(source)
    if not source.entries:
        yield Hit("OL01", 1, "no function is decorated @pypto.frontend.jit")
    for entry in source.entries:
        decorator = next(filter(is_jit, entry.decorator_list))
        if entry is not source.entries[0]:
            yield Hit("OL01", decorator.lineno, f"{entry.name} is a second JIT entry")
        elif dotted(decorator) != "pypto.frontend.jit":
            yield Hit("OL01", decorator.lineno, f"the decorator is spelled @{dotted(decorator)}")
        yield from _signature(source, entry, context)
        yield from _body(source, entry)


def _imports(source: LintedFile) -> Iterator[Hit]:
    for name, node in source.imports:
        is_aliased = any(alias.asname and alias.name == name for alias in node.names)
        if name.partition(".")[0] == "pypto" and (isinstance(node, ast.ImportFrom) or is_aliased):
            yield Hit("OL07", node.lineno, f"`{ast.unparse(node)}` is no plain import")
        if re.search(r"(^|[._])golden($|[._])", name):
            yield Hit("OL16", node.lineno, f"`{ast.unparse(node)}` brings in the golden")
    if not any(name.partition(".")[0] == "pypto" for name, _ in source.imports):
        yield Hit("OL07", 1, "pypto is never imported")


def _names(source: LintedFile) -> Iterator[Hit]:
    hiding = (f for f in source.functions if any(p.arg == "pypto" for p in parameters_of(f)))
    for node in walk_outside(source.tree, hiding):
        if isinstance(node, ast.Attribute) and dotted(node.value) in ("pypto", "pypto.frontend"):
            owner = pypto if dotted(node.value) == "pypto" else pypto.frontend
            if not isinstance(node.value, ast.Call) and not hasattr(owner, node.attr):
                near = difflib.get_close_matches(node.attr, dir(owner), 1)
                hint = f" (pypto.{near[0]} does)" if near else ""
                yield Hit("OL55", node.lineno, f"{dotted(node)} does not exist{hint}")


def tensor_parameters(source: LintedFile, entry: ast.FunctionDef) -> dict[str, ast.expr]:
    annotations = {p.arg: source.resolve(p.annotation, entry) for p in parameters_of(entry)}
    return {
        name: annotation
        for name, annotation in annotations.items()
        if annotation and dotted(annotation) in ("pypto.Tensor", "pypto.tensor")
    }


def _signature(
    source: LintedFile, entry: ast.FunctionDef, context: Context | None
) -> Iterator[Hit]:
    tensors, constant = tensor_parameters(source, entry), None
    # A kernel for several dtypes cannot name one, and its wrapper checks them instead.
    is_generic = bool(source.bindings("VARIANTS", source.tree)) or (
        context and len(context.dtypes) > 1
    )
    for parameter in parameters_of(entry):
        name, line = parameter.arg, parameter.lineno
        if name not in tensors:
            has_default = (
                parameter in entry.args.args[len(entry.args.args) - len(entry.args.defaults) :]
            )
            written = ast.unparse(parameter.annotation) if parameter.annotation else ""
            if re.search("Tensor|ndarray", written) or not (written or has_default):
                yield Hit("OL05", line, f"`{name}` is not annotated pypto.Tensor")
            else:
                constant = constant or name
            continue
        if constant:
            yield Hit("OL26", line, f"the tensor `{name}` comes after `{constant}`")
        annotation = tensors[name]
        shape = argument_of(annotation, 0, "shape") if isinstance(annotation, ast.Call) else None
        if shape is None or getattr(shape, "elts", True) == []:
            yield Hit("OL25", line, f"the annotation of `{name}` has no shape")
        elif (
            isinstance(annotation, ast.Call)
            and not argument_of(annotation, 1, "dtype")
            and not is_generic
        ):
            yield Hit("OL25", line, f"the annotation of `{name}` has no dtype", "S2")
    extents = [
        source.resolve(node, entry)
        for annotation in tensors.values()
        for node in walk(annotation)
        if isinstance(node, ast.Name | ast.Attribute)
    ]
    if not any(node and re.search(r"\bDYN(AMIC)?\b", ast.unparse(node)) for node in extents):
        if context and context.dynamic_axes:
            axes = ", ".join(context.dynamic_axes)
            yield Hit("OL31", entry.lineno, f"the design makes {axes} dynamic, but no axis here is")
        elif context is None:
            yield Hit("OL29", entry.lineno, "no annotated axis is dynamic")


def _body(source: LintedFile, entry: ast.FunctionDef) -> Iterator[Hit]:
    nested = [n for n in walk(entry) if isinstance(n, ast.FunctionDef) and n is not entry]
    inner = {node for function in nested for node in walk(function)}
    for node in walk(entry):
        if isinstance(node, ast.Return) and node not in inner:
            yield Hit("OL03", node.lineno, f"{entry.name} has a return")
    tensors = tensor_parameters(source, entry)
    for function in source.reachable([entry]):
        for name in tensors.keys() & {parameter.arg for parameter in parameters_of(function)}:
            uses = [n for n in walk(function) if isinstance(n, ast.Name) and n.id == name]
            last = max(uses, key=lambda use: (use.lineno, -use.col_offset), default=None)
            # Reusing an input's name is harmless. A value that nothing reads was meant for output.
            if (
                last
                and isinstance(last.ctx, ast.Store)
                and not _is_in_loop_and_read(function, last)
            ):
                yield Hit(
                    "OL02", last.lineno, f"`{name} = ...` rebinds the name and writes nothing"
                )


def _is_in_loop_and_read(function: ast.FunctionDef, store: ast.Name) -> bool:
    loops = (node for node in walk(function) if isinstance(node, ast.For))
    return any(
        isinstance(node, ast.Name) and node.id == store.id and isinstance(node.ctx, ast.Load)
        for loop in loops
        if store in (nodes := list(walk(loop)))
        for node in nodes
    )
