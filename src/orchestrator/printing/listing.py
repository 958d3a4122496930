"""The top-level definitions of a Python file, read without running it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from pypto.error import FeError
from pypto.source import Location


class Listing:
    def __init__(self, source: str, path: str) -> None:
        self.path = path
        source = source.removeprefix("\ufeff").replace("\r\n", "\n")
        self.lines = source.split("\n")
        try:
            tree = ast.parse(source)
        except SyntaxError as error:
            raise FeError(f"not Python: {error.msg}", Location(path, error.lineno or 1)) from None
        self.statements = {name: node for node in tree.body for name in _bound_by(node)}

    def function(self, name: str) -> ast.FunctionDef | None:
        node = self.statements.get(name)
        return node if isinstance(node, ast.FunctionDef) else None

    @property
    def entry(self) -> ast.FunctionDef:
        """The jit function."""
        for node in filter(None, map(self.function, self.statements)):
            if any(".jit" in ast.unparse(decorator) for decorator in node.decorator_list):
                return node
        raise FeError("there is no @pypto.frontend.jit function", Location(self.path, 1))

    def text(self, node: ast.stmt) -> str:
        """With its decorators, and the comment lines that touch it."""
        first = min(x.lineno for x in (node, *getattr(node, "decorator_list", ()))) - 1
        while first and self.lines[first - 1].startswith("#"):
            first -= 1
        return "\n".join(self.lines[first : node.end_lineno])

    def reached_from(self, roots: Iterable[ast.AST], stop: Iterable[str] = ()) -> list[str]:
        """The top-level names that `roots` use, directly or not, in the file's order."""
        found, pending, stop = set(), list(roots), set(stop)
        while pending:
            for name in _free_names(pending.pop()):
                if name in self.statements and name not in found and name not in stop:
                    found.add(name)
                    pending.append(self.statements[name])
        return [name for name in self.statements if name in found]

    def location(self, node: ast.stmt | ast.expr) -> Location:
        return Location(self.path, node.lineno)


def _bound_by(node: ast.stmt) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from (alias.asname or alias.name.partition(".")[0] for alias in node.names)
    else:
        yield from _names(node, ast.Store)


def _names(node: ast.AST, context: type[ast.expr_context]) -> list[str]:
    return [x.id for x in ast.walk(node) if isinstance(x, ast.Name) and isinstance(x.ctx, context)]


def _free_names(node: ast.AST) -> set[str]:
    local = {x.arg for x in ast.walk(node) if isinstance(x, ast.arg)}
    if isinstance(node, ast.FunctionDef):
        local.update(_names(node, ast.Store))
    return set(_names(node, ast.Load)) - local
