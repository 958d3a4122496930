"""A phase's own golden: the user's, cut short after the module's outputs."""

from __future__ import annotations

import ast
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.base import worker
from orchestrator.building.output.rendering import render
from orchestrator.design.cases.reference import Source
from orchestrator.design.goldens.golden import load_golden
from orchestrator.design.goldens.native import run_golden
from orchestrator.design.understanding.operator import Operator
from orchestrator.testing import imports_from
from pypto.error import FeError
from pypto.graph.dtypes import Array


def sources_of(operator: Operator, count: int) -> list[Source]:
    origins = operator.origins(operator.variants[0], count)
    return [(origin.variable, origin.position) for origin in origins.values()]


def cut_golden(
    operator: Operator, count: int, arguments: Mapping[str, Any], expected: Sequence[Array]
) -> str | None:
    """A standalone file that has been run on `arguments` and gives what is `expected`.

    None where no cut does, as when an output is a variable inside a helper function.
    """
    golden = operator.golden
    if golden.importer.data_digests():  # a file in another folder would not find them
        return None
    with worker.limited("the golden", golden.location, scale=5):
        for source in _candidates(operator, count):
            with tempfile.TemporaryDirectory() as folder, imports_from(golden.path.parent):
                path = Path(folder, f"{operator.stem(count)}_golden.py")
                path.write_text(source, encoding="utf-8")
                before = set(sys.modules)
                try:
                    actual = run_golden(load_golden(path, operator.stem(count)), arguments).outputs
                except FeError:
                    continue
                finally:
                    _forget_helpers(set(sys.modules) - before)
            if len(actual) == len(expected) and all(map(_identical, actual, expected)):
                return source
    return None


def _forget_helpers(names: set[str]) -> None:
    """Left behind, a plain import of a helper would stand in for the one that is traced."""
    for name in names:
        if (file := vars(sys.modules[name]).get("__file__")) and worker.is_users(file):
            del sys.modules[name]


def _identical(actual: Array, expected: Array) -> bool:
    return actual.shape == expected.shape and actual.tobytes() == expected.tobytes()


def watching_golden(operator: Operator, count: int) -> str:
    """A file that runs the whole golden and picks the module's outputs out of its variables."""
    return render(
        "watching_golden.py.j2",
        operator=operator.name,
        stem=operator.stem(count),
        count=count,
        sources=sources_of(operator, count),
    )


def _candidates(operator: Operator, count: int) -> Iterator[str]:
    tree = ast.parse(operator.golden.source)
    functions = [n for n in tree.body if isinstance(n, ast.FunctionDef)]
    entry = next((n for n in reversed(functions) if n.name == operator.golden.name), None)
    if entry is None:
        return
    header = f"def {operator.stem(count)}_golden({ast.unparse(entry.args)}):"
    if count == len(operator.modules):
        passed = [parameter.arg for parameter in (*entry.args.posonlyargs, *entry.args.args)]
        passed += [f"{parameter.arg}={parameter.arg}" for parameter in entry.args.kwonlyargs]
        call = f"{entry.name}({', '.join(passed)})"
        result = call if operator.variants[0].computation.returns_tuple else f"({call},)"
        yield _file(operator, count, tree, f"{header}\n    return {result}")
        return
    stored = [_stored(statement) for statement in entry.body]
    names = []
    for output, origin in operator.origins(operator.variants[0], count).items():
        options = (f"{output}_{count}", origin.variable or output, output)
        names.append(next((n for n in options if any(n in s for s in stored)), output))
    lines = operator.golden.source.split("\n")
    body = entry.body[bool(ast.get_docstring(entry)) :]
    for statement in reversed([s for s in body if _mentioned(s) & set(names)]):
        if _stored(statement) & set(names) or isinstance(statement, ast.Expr):
            kept = lines[body[0].lineno - 1 : statement.end_lineno]
            ending = (
                f"{lines[body[0].lineno - 1][: body[0].col_offset]}return ({', '.join(names)},)"
            )
            yield _file(operator, count, tree, "\n".join([header, *kept, ending]))


def _mentioned(node: ast.AST) -> set[str]:
    return {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}


def _stored(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            names |= _mentioned(node)
    return names


def _file(operator: Operator, count: int, tree: ast.Module, function: str) -> str:
    """`function`, below as much of the golden's top level as it needs."""
    try:
        needed = _mentioned(ast.parse(function)) | {"_make_inputs", "annotations", "*"}
    except SyntaxError:
        return ""
    statements = [
        s for s in tree.body if "__name__" not in _mentioned(s) or not isinstance(s, ast.If)
    ]
    calls = [s for s in statements if isinstance(s, ast.Expr) and isinstance(s.value, ast.Call)]
    kept: list[ast.stmt] = []
    while more := [s for s in statements if s not in kept and (s in calls or _stored(s) & needed)]:
        kept += more
        needed = needed.union(*map(_mentioned, more))
    lines, text = operator.golden.source.split("\n"), ""
    spans = {
        (min(n.lineno for n in (s, *getattr(s, "decorator_list", ()))), s.end_lineno or s.lineno): s
        for s in kept
    }
    previous_end = 0
    for (start, end), statement in sorted(spans.items()):
        is_definition = isinstance(statement, ast.FunctionDef | ast.ClassDef)
        gap = 2 if is_definition and text else int(start > previous_end + 1 and bool(text))
        text += "\n" * gap + "\n".join(lines[start - 1 : end]) + "\n"
        previous_end = end
    return render(
        "module_golden.py.j2", operator=operator.name, count=count, top=text, function=function
    )
