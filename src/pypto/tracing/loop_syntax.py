"""What the text of a `for` says about the variables that its trips hand on."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_TOO_FREE = (
    *(ast.Return, ast.Yield, ast.YieldFrom, ast.Await, ast.Try, ast.Delete, ast.NamedExpr),
    *(ast.Match, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal),
)


class LoopFacts(NamedTuple):
    site: int
    variable: str
    targets: tuple[str, ...]
    assigned: tuple[str, ...]
    rebound: tuple[str, ...]
    """By more than `+=` and its kin."""
    exposed: tuple[str, ...]
    """Those of `assigned` that a trip may read before it sets them."""
    collected: tuple[str, ...]
    """The names that occur only as `name.append(x)`."""


def facts_of(loop: ast.For) -> LoopFacts | None:
    """None if the loop can be left early, or binds names in a way that we do not follow."""
    nodes = [node for statement in loop.body for node in _in_scope(statement)]
    if loop.orelse or any(isinstance(x, _TOO_FREE) for x in nodes) or _breaks(loop.body):
        return None
    targets = _stored(loop.target)
    if any(isinstance(x, ast.Attribute | ast.Subscript) for x in ast.walk(loop.target)):
        return None
    augmented = {x.target for x in nodes if isinstance(x, ast.AugAssign)}
    stores = [x for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)]
    defined = [x.name for x in nodes if isinstance(x, ast.FunctionDef | ast.ClassDef)]
    assigned = tuple(dict.fromkeys([*targets, *defined, *(x.id for x in stores)]))
    rebound = {*defined, *(x.id for x in stores if x not in augmented)}
    exposed = _exposed(loop.body, set(targets))
    everything = [node for statement in loop.body for node in ast.walk(statement)]
    owners = {x.value for x in everything if isinstance(x, ast.Attribute) and x.attr == "append"}
    names = [x for x in everything if isinstance(x, ast.Name)]
    collected = {x.id for x in names if x in owners} - {x.id for x in names if x not in owners}
    return LoopFacts(
        id(loop),
        targets[0] if isinstance(loop.target, ast.Name) and targets[0] != "_" else "trip",
        targets,
        assigned,
        tuple(sorted(rebound)),
        tuple(name for name in assigned if name in exposed),
        tuple(sorted(collected)),
    )


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS)):
        for child in ast.iter_child_nodes(node):
            yield from _in_scope(child)


def _breaks(block: Sequence[ast.AST]) -> bool:
    def own(node: ast.AST) -> Sequence[ast.AST]:
        is_loop = isinstance(node, ast.For | ast.While)
        return node.orelse if is_loop else [*ast.iter_child_nodes(node)]  # type: ignore[attr-defined]

    return any(isinstance(node, ast.Break) or _breaks(own(node)) for node in block)


def _stored(target: ast.AST) -> tuple[str, ...]:
    names = (x for x in ast.walk(target) if isinstance(x, ast.Name))
    return tuple(x.id for x in names if isinstance(x.ctx, ast.Store))


def _exposed(block: Sequence[ast.stmt], known: set[str]) -> set[str]:
    """`known` are the names that are surely set, and gains those that `block` surely sets."""
    found: set[str] = set()

    def read(*nodes: ast.AST) -> None:
        names = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name))
        found.update(x.id for x in names if isinstance(x.ctx, ast.Load) and x.id not in known)

    for statement in block:
        if isinstance(statement, ast.If):
            read(statement.test)
            arms = [set(known), set(known)]
            found |= _exposed(statement.body, arms[0]) | _exposed(statement.orelse, arms[1])
            known |= arms[0] & arms[1]
        elif isinstance(statement, ast.For):
            read(statement.iter)
            found |= _exposed(statement.body, known | {*_stored(statement.target)})
            read(*statement.orelse)
        else:
            read(statement)
            updates = (x.target for x in ast.walk(statement) if isinstance(x, ast.AugAssign))
            found.update(x.id for x in updates if isinstance(x, ast.Name) and x.id not in known)
            if isinstance(statement, ast.Assign):
                known.update(name for target in statement.targets for name in _stored(target))
    return found
