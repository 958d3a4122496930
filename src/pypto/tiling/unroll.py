"""Unrolls the loops that ask for it, as running a printed file's `range` does."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pypto.graph import ir, ops, scalars
from pypto.graph.ir import Value
from pypto.graph.rewriter import Rewriter
from pypto.graph.scalars import Expr, Scalar, Var


def unroll(graph: ir.Graph) -> ir.Graph:
    return _Unroller(graph).run() if any(map(_is_unrolled, ir.walk(graph.body))) else graph


def _is_unrolled(statement: ir.Statement) -> bool:
    if not isinstance(statement, ir.Loop) or statement.blocks is None:
        return False
    return statement.trips == 1 or statement.blocks.is_unrolled


class _Unroller(Rewriter):
    def __init__(self, graph: ir.Graph) -> None:
        super().__init__(graph)
        bodies = (ir.blocks_of(x)[0] for x in ir.walk(graph.body) if _is_unrolled(x))
        stored = (x.buffer.storage for body in bodies for x in body if isinstance(x, ir.Store))
        self.totals: dict[ir.Storage, Value | None] = {x: None for x in stored if x.is_accumulator}
        """What each accumulator of those loops holds, which so needs no memory."""
        self.variables: dict[Var, Scalar] = {}
        self.storages: dict[ir.Storage, ir.Storage] = {}

    def visit(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Loop(index, int(trips), body) if _is_unrolled(statement):
                for self.variables[index] in range(trips):
                    self.copy(body)
            case ir.Branch(1, if_true):
                self.copy(if_true)
            case ir.Declare(storage) if storage in self.totals:
                pass
            case ir.Store(value, buffer) if buffer.storage in self.totals:
                self.totals[buffer.storage] = self.replacements[value]
            case Value(ops.load) if total := self.totals.get(statement.attrs["buffer"].storage):
                self.replacements[statement] = total
            case _:
                own = self._in_this_trip(statement) if self.variables else statement
                self.keep(own, self.operands(statement))
                if isinstance(statement, Value) and isinstance(own, Value):
                    self.replacements[statement] = self.replacements[own]

    def _in_this_trip(self, statement: ir.Statement) -> ir.Statement:
        """What a trip defines is its own."""
        if isinstance(statement, ir.Declare):
            self.storages[statement.storage] = replace(statement.storage)
        elif isinstance(statement, ir.Loop | ir.ReadElement):
            old = statement.index if isinstance(statement, ir.Loop) else statement.variable
            self.variables[old] = Var(old.name, old.lower, self._moved(old.upper))
        return replace(statement, **self._moved(vars(statement)))

    def _moved(self, part: Any) -> Any:
        match part:
            case Expr():
                return scalars.substitute(part, self.variables)
            case ir.Storage():
                return self.storages.get(part, part)
            case ir.Buffer():
                return replace(part, storage=self._moved(part.storage))
            case dict():
                return {key: self._moved(item) for key, item in part.items()}
        return tuple(map(self._moved, part)) if isinstance(part, tuple) else part
