"""Rewrites a function's syntax tree so that its control flow calls `hooks`.

Python still runs the result, under the original file name and line numbers.

    if test:            arms = hooks.branch(test)
        a               if arms.then(): a
    else:         ->    if arms.otherwise(): b
        b               arms.join()
"""

from __future__ import annotations

import ast
import copy
import inspect
import itertools
import linecache
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any, TypeAlias, TypeVar

from pypto.frontend.locations import OUR_FILES

N = TypeVar("N", bound=ast.AST)
Desugar: TypeAlias = Callable[[ast.FunctionDef], ast.FunctionDef]
"""Spells the statements of another language with the ones that are captured here."""

_HOOKS = "_pypto_hooks"
_LIBRARIES = sys.stdlib_module_names | {"numpy", "torch", "ml_dtypes"}
_SUSPENDING = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def read_source(function: Any) -> str:
    """The text of the file that defines `function`; empty if there is none, as at a prompt."""
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def is_library(module: object) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES


def is_rewritten(code: CodeType) -> bool:
    return _HOOKS in code.co_freevars


def rewritten(
    function: FunctionType, sources: dict[str, str], desugar: Desugar | None = None
) -> FunctionType:
    """`function` itself if it is library code, is rewritten already, or has no source."""
    code, file = function.__code__, function.__code__.co_filename
    is_ours = file.startswith(OUR_FILES) or is_rewritten(code)
    if is_ours or is_library(function.__globals__.get("__name__")) or code.co_flags & _SUSPENDING:
        return function
    if file not in sources:
        sources[file] = read_source(function)
    *_, owner, _ = ("", *function.__qualname__.split("."))
    new = _rewrite_code(code, file, sources[file], owner if owner.isidentifier() else "_", desugar)
    if new is None:
        return function
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells[_HOOKS] = CellType(sys.modules["pypto.frontend.hooks"])
    closure = tuple(cells[name] for name in new.co_freevars)
    result = FunctionType(new, function.__globals__, code.co_name, function.__defaults__, closure)
    result.__kwdefaults__ = function.__kwdefaults__
    return result


@lru_cache(maxsize=32)
def definitions_in(text: str) -> dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]]:
    """By name and first line, as code objects know them."""
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef):
            line = min([node.lineno, *(part.lineno for part in node.decorator_list)])
            found.setdefault((node.name, line), []).append(node)
        elif isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
    return found


@lru_cache(maxsize=1024)
def _rewrite_code(
    code: CodeType, file: str, text: str, owner: str, desugar: Desugar | None
) -> CodeType | None:
    candidates = definitions_in(text).get((code.co_name, code.co_firstlineno), [])
    if len(candidates) != 1:
        return None
    node = copy.deepcopy(candidates[0])
    node = _Rewriter().visit(
        desugar(node) if desugar and isinstance(node, ast.FunctionDef) else node
    )
    # The outer function supplies the free variables, and the class mangles private names.
    free = ", ".join([_HOOKS, *code.co_freevars])
    module: Any = ast.parse(f"def outer({free}):\n class {owner}: pass")
    module.body[0].body[0].body = [ast.Expr(node) if isinstance(node, ast.Lambda) else node]
    module.body[0].body.insert(0, ast.Global([owner] if owner not in code.co_freevars else ["_"]))
    compiled = compile(ast.fix_missing_locations(module), file, "exec", dont_inherit=True)
    wanted = code.co_name, code.co_firstlineno
    return next(c for c in nested_code(compiled) if (c.co_name, c.co_firstlineno) == wanted)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from nested_code(constant)


def fill(template: str, at: ast.AST, **parts: ast.expr) -> Any:
    """The statement `template`, placed on the line of `at`, with `parts` in place of names."""

    class Filler(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Name) and node.id in parts:
                return parts[node.id]
            for field in node._attributes:
                setattr(node, field, getattr(at, field.removeprefix("end_")))
            return self.generic_visit(node)

    return Filler().visit(ast.parse(template.replace("hooks.", f"{_HOOKS}.")).body[0])


def _contains(node: ast.AST, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in ast.walk(node))


def _assigns(*nodes: ast.expr) -> bool:
    """Whether `:=` occurs, which would bind in the wrong scope if it were put in a lambda."""
    return any(_contains(node, ast.NamedExpr) for node in nodes)


def _bound(at: ast.stmt, *targets: ast.expr) -> list[ast.stmt]:
    names = [
        node.id
        for target in targets
        for node in ast.walk(target)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    ]
    return [fill(f"hooks.bound(*{names})", at)] if names else []


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self.branches = itertools.count()

    def _untouched(self, node: N) -> N:
        return node

    visit_ClassDef = visit_AsyncFunctionDef = _untouched

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.FunctionDef:
        if _contains(node, ast.Yield, ast.YieldFrom):
            return node
        body = ast.Module(node.body, [])
        names = {part.id for part in ast.walk(body) if isinstance(part, ast.Name)}
        shared = [name for n in ast.walk(body) if isinstance(n, ast.Global) for name in n.names]
        # Naming every variable in a closure gives the hooks a way to read and set them.
        closure = f"lambda: [{', '.join(sorted(names))}]"
        frame = fill(f"with hooks.frame({closure}, {shared}): pass", node)
        self.generic_visit(body)
        frame.body, node.body = body.body, [frame]
        return node

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        self.generic_visit(node)
        arms = f"_pypto_arms{next(self.branches)}"
        first, second = (fill(f"if {arms}.{arm}(): pass", node) for arm in ("then", "otherwise"))
        first.body, second.body = node.body, node.orelse or second.body
        start = fill(f"{arms} = hooks.branch(TEST)", node, TEST=node.test)
        return [start, first, second, fill(f"{arms}.join()", node)]

    def visit_For(self, node: ast.For) -> ast.For:
        self.generic_visit(node)
        node.body[:0] = _bound(node, node.target)
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.AST]:
        return [self.generic_visit(node), *_bound(node, *node.targets)]

    def visit_AugAssign(self, node: ast.AugAssign | ast.AnnAssign) -> list[ast.AST]:
        return [self.generic_visit(node), *_bound(node, node.target)]

    visit_AnnAssign = visit_AugAssign

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        node.func = fill("hooks.callee(F)", node.func, F=node.func).value
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Not):
            return node
        return fill("hooks.negate(A)", node, A=node.operand).value

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        self.generic_visit(node)
        if _assigns(node.body, node.orelse):
            return node
        template = "hooks.choose(TEST, lambda: A, lambda: B)"
        return fill(template, node, TEST=node.test, A=node.body, B=node.orelse).value

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        if _assigns(*node.values[1:]):
            return node
        hook = "both" if isinstance(node.op, ast.And) else "either"
        *operands, result = node.values
        for operand in reversed(operands):
            result = fill(f"hooks.{hook}(A, lambda: B)", node, A=operand, B=result).value
        return result

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) == 1 or _assigns(*node.comparators[1:]):
            return self.generic_visit(node)
        left, middle = (ast.Name(f"_pypto_{side}", ast.Load()) for side in ("left", "middle"))
        first = ast.Compare(left, node.ops[:1], [middle])
        rest = ast.copy_location(ast.Compare(middle, node.ops[1:], node.comparators[1:]), node)
        return fill(
            "(lambda _pypto_left, _pypto_middle: hooks.both(FIRST, lambda: REST))(A, B)",
            node,
            FIRST=first,
            REST=self.visit(rest),
            A=self.visit(node.left),
            B=self.visit(node.comparators[0]),
        ).value
