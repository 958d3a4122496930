"""Spells `while`, `assert` and jumps with the `for` and `if` that the shared capture records.

A jump becomes a flag, and whatever it would skip is put under a test of that flag:

    if a: return            _has_returned = False
    work()            ->    if a: _has_returned = True
                            if not _has_returned: work()
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

from pypto.frontend.rewrite import fill

_RETURNED, _RESULT = "_has_returned", "_return_value"


def desugar(function: ast.FunctionDef) -> ast.FunctionDef:
    *others, last = function.body
    jumps = any(_jumps(others, ast.Return)) or (
        not isinstance(last, ast.Return) and any(_jumps([last], ast.Return))
    )
    if not jumps:
        function.body = _Desugarer(returns=False).block(function.body, None)
        return function
    body = (
        function.body if _always_returns(function.body) else [*function.body, fill("return", last)]
    )
    body = _Desugarer(returns=True).block(body, None)
    function.body = [fill(f"{_RETURNED} = False", body[0]), *body, fill(f"return {_RESULT}", last)]
    return function


def _jumps(nodes: Sequence[ast.AST], *kinds: type) -> Iterator[ast.AST]:
    """Those that leave `nodes`."""
    for node in nodes:
        if isinstance(node, kinds):
            yield node
        elif isinstance(node, ast.For | ast.While):
            yield from _jumps(node.body, *(kind for kind in kinds if kind is ast.Return))
            yield from _jumps(node.orelse, *kinds)
        elif not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.expr):
            yield from _jumps(list(ast.iter_child_nodes(node)), *kinds)


def _always_returns(body: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(node, ast.Return)
        or (isinstance(node, ast.If) and all(map(_always_returns, (node.body, node.orelse))))
        or (isinstance(node, ast.With) and _always_returns(node.body))
        for node in body
    )


@dataclass(frozen=True)
class _Flags:
    """Of one loop."""

    broken: str
    continued: str


class _Desugarer:
    def __init__(self, returns: bool) -> None:
        self.returns = returns
        self.serials = itertools.count()

    def _raised(self, nodes: Sequence[ast.AST], loop: _Flags | None) -> list[str]:
        """The flags that `nodes` may set."""
        flags: dict[type, str] = {ast.Return: _RETURNED} if self.returns else {}
        flags |= {ast.Break: loop.broken, ast.Continue: loop.continued} if loop else {}
        return [flag for kind, flag in flags.items() if any(_jumps(nodes, kind))]

    def block(self, body: Sequence[ast.stmt], loop: _Flags | None) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for position, node in enumerate(body):
            flags = self._raised([node], loop)
            result += self._statement(node, loop)
            if flags and (rest := body[position + 1 :]):
                return result + _unless(flags, self.block(rest, loop))
        return result

    def _statement(self, node: ast.stmt, loop: _Flags | None) -> list[ast.stmt]:
        match node:
            case ast.FunctionDef():
                return [desugar(node)]
            case ast.Return(value) if self.returns:
                value = value or ast.copy_location(ast.Constant(None), node)
                return [fill(f"{_RESULT} = VALUE", node, VALUE=value), _set(_RETURNED, True, node)]
            case ast.Break() if loop:
                return [_set(loop.broken, True, node)]
            case ast.Continue() if loop:
                return [_set(loop.continued, True, node)]
            case ast.Assert(test, message):
                message = message or ast.copy_location(ast.Constant(None), node)
                return [fill("hooks.dialect().check(A, lambda: B)", node, A=test, B=message)]
            case ast.For() | ast.While():
                return self._loop(node, loop)
            case ast.If():
                node.body, node.orelse = self.block(node.body, loop), self.block(node.orelse, loop)
            case ast.With():
                node.body = self.block(node.body, loop)
        return [node]

    def _loop(self, node: ast.For | ast.While, outer: _Flags | None) -> list[ast.stmt]:
        serial = next(self.serials)
        flags = _Flags(f"_broken{serial}", f"_continued{serial}")
        raised = self._raised(node.body, flags)
        stops = [flag for flag in raised if flag != flags.continued]
        before = [_set(flags.broken, False, node)] if flags.broken in raised else []
        body = [_set(flags.continued, False, node)] if flags.continued in raised else []
        body += self.block(node.body, flags)
        if isinstance(node, ast.While):
            go = f"_go{serial}"
            test = " and ".join([*(f"not {flag}" for flag in stops), "hooks.dialect().truth(TEST)"])
            first = fill(f"{go} = hooks.dialect().truth(TEST)", node, TEST=deepcopy(node.test))
            trip = fill(f"if {go}: pass", node)
            trip.body = [*body, fill(f"{go} = {test}", node, TEST=node.test)]
            loop = fill(
                f"for _trip{serial} in hooks.dialect().repeat_while(lambda: {go}): pass", node
            )
            before, loop.body = [*before, first], [trip]
        else:
            if isinstance(node.iter, ast.Call):
                node.iter.func = fill("hooks.dialect().looping(F)", node, F=node.iter.func).value
            loop = fill(f"for _item{serial} in ITEMS: pass", node, ITEMS=node.iter)
            if stops:  # the target must keep the value that it had at the jump
                body.insert(0, fill(f"TARGET = _item{serial}", node, TARGET=node.target))
            else:
                loop.target = node.target
            loop.body = _unless(stops, body)
        return [*before, loop, *_unless(stops, self.block(node.orelse, outer))]


def _set(flag: str, value: bool, at: ast.AST) -> ast.stmt:
    statement: ast.stmt = fill(f"{flag} = {value}", at)
    return statement


def _unless(flags: Sequence[str], body: list[ast.stmt]) -> list[ast.stmt]:
    if not flags or not body:
        return body
    guard = fill(f"if not ({' or '.join(flags)}): pass", body[0])
    guard.body = body
    return [guard]
