"""A parsed file, and which of its functions build the graph and which run on the host."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from orchestrator.building.lint.rules import Severity


@dataclass(frozen=True)
class Hit:
    rule: str
    line: int
    message: str
    severity: Severity | None = None


def dotted(node: ast.AST | None) -> str:
    """`pypto.frontend.jit` for that name, or for a call of it; else empty."""
    if isinstance(node, ast.Call):
        node = node.func
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join(reversed([*parts, node.id])) if isinstance(node, ast.Name) else ""


@lru_cache(maxsize=8192)
def walk(root: ast.AST) -> tuple[ast.AST, ...]:
    """Every rule goes over the same few functions."""
    return tuple(ast.walk(root))


def calls_in(*nodes: ast.AST) -> Iterator[ast.Call]:
    return (call for node in nodes for call in walk(node) if isinstance(call, ast.Call))


def method_of(call: ast.Call) -> str:
    """The last name of whatever is called."""
    return call.func.attr if isinstance(call.func, ast.Attribute) else dotted(call)


def argument_of(call: ast.Call, position: int, keyword: str) -> ast.expr | None:
    named = (item.value for item in call.keywords if item.arg == keyword)
    return call.args[position] if 0 <= position < len(call.args) else next(named, None)


def parameters_of(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


def required_count(function: ast.FunctionDef) -> int:
    defaults = len(function.args.defaults) + sum(map(bool, function.args.kw_defaults))
    return len(parameters_of(function)) - defaults


def is_jit(decorator: ast.expr) -> bool:
    return dotted(decorator).rpartition(".")[2] == "jit"


@dataclass
class LintedFile:
    path: Path
    text: str
    tree: ast.Module

    @cached_property
    def functions(self) -> list[ast.FunctionDef]:
        return [node for node in walk(self.tree) if isinstance(node, ast.FunctionDef)]

    @cached_property
    def entries(self) -> list[ast.FunctionDef]:
        return [f for f in self.functions if any(map(is_jit, f.decorator_list))]

    @cached_property
    def wrappers(self) -> list[ast.FunctionDef]:
        """A step of the kernel may be named after a tensor that ends in `_wrapper`."""
        named = (function for function in self.functions if function.name.endswith("_wrapper"))
        steps = set(self.graph_functions) - set(self.entries)
        return [function for function in named if function not in steps]

    @cached_property
    def graph_functions(self) -> list[ast.FunctionDef]:
        return self.reachable(self.entries)

    @cached_property
    def host_functions(self) -> list[ast.FunctionDef]:
        return [f for f in self.reachable(self.wrappers, self.entries) if f not in self.entries]

    def reachable(
        self, roots: Iterable[ast.AST], stops: Iterable[ast.FunctionDef] = ()
    ) -> list[ast.FunctionDef]:
        """The functions that `roots` are or mention, and so on, without looking into `stops`."""
        pending, stops = list(roots), tuple(stops)
        found = [root for root in pending if isinstance(root, ast.FunctionDef)]
        while pending:
            if (node := pending.pop()) not in stops:
                names = _names_in(node, stops)
                # A table of functions at the top level passes a mention on.
                tables = [value for name in names for value in self.bindings(name, self.tree)]
                names = names.union(*(_names_in(table, ()) for table in tables))
                more = [f for f in self.functions if f.name in names and f not in found]
                found += more
                pending += more
        return found

    def bindings(self, name: str, scope: ast.AST) -> list[ast.expr]:
        """What `name` is assigned in a function, or at the top level."""
        return _assignments(scope).get(name, [])

    def resolve(self, node: ast.expr | None, scope: ast.FunctionDef) -> ast.expr | None:
        """Follows a name that is assigned just once."""
        for _ in range(8):
            if not isinstance(node, ast.Name) or node.id in (p.arg for p in parameters_of(scope)):
                break
            values = self.bindings(node.id, scope) or self.bindings(node.id, self.tree)
            if len(values) != 1:
                break
            node = values[0]
        return node

    @cached_property
    def imports(self) -> list[tuple[str, ast.Import | ast.ImportFrom]]:
        """Each module, or module.name, that is imported."""
        found: list[tuple[str, ast.Import | ast.ImportFrom]] = []
        for node in walk(self.tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = (
                    f"{node.module}." if isinstance(node, ast.ImportFrom) and node.module else ""
                )
                found += [(prefix + alias.name, node) for alias in node.names]
        return found


def walk_outside(root: ast.AST, stops: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Like `walk`, but a nested function among `stops` is left out."""
    hidden = {node for stop in stops if stop in walk(root)[1:] for node in walk(stop)}
    return (node for node in walk(root) if node not in hidden)


@lru_cache(maxsize=1024)
def _names_in(root: ast.AST, stops: tuple[ast.AST, ...]) -> frozenset[str]:
    return frozenset(node.id for node in walk_outside(root, stops) if isinstance(node, ast.Name))


@lru_cache(maxsize=1024)
def _assignments(scope: ast.AST) -> dict[str, list[ast.expr]]:
    values: dict[str, list[ast.expr]] = {}
    for node in scope.body if isinstance(scope, ast.Module) else walk(scope):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                targets, parts = [target], [node.value]
                if isinstance(target, ast.Tuple):
                    targets = target.elts
                    parts = getattr(node.value, "elts", parts * len(targets))
                for name, part in zip(targets, parts, strict=False):
                    values.setdefault(dotted(name), []).append(part)
    return values
