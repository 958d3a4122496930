"""The one way to change a graph: copy it statement by statement, and step in on the way."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from pypto.graph import ir, scalars
from pypto.graph.builder import Builder
from pypto.graph.dtypes import DataType
from pypto.graph.ir import Graph, Shape, Value

Rule: TypeAlias = Callable[[Value], Value]
"""Gives what stands for a value, recording any new ops. Its operands are already rewritten."""


class Rewriter(Builder):
    """Subclasses override `visit`. What they record takes that statement's location and hints."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.replacements: dict[Value, Value] = {}

    def run(self) -> Graph:
        with self:
            self.copy(self.graph.body)
        return replace(self.graph, body=without_dead_values(self.body))

    def copy(self, block: ir.Block) -> None:
        for statement in block:
            self.location = getattr(statement, "location", self.location)
            self.hints = getattr(statement, "hints", self.hints)
            self.visit(statement)

    def visit(self, statement: ir.Statement) -> None:
        self.keep(statement, self.operands(statement))

    def operands(self, statement: ir.Statement) -> list[Value]:
        return [self.replacements[operand] for operand in ir.operands_of(statement)]

    def keep(self, statement: ir.Statement, operands: Sequence[Value]) -> None:
        if isinstance(statement, Value):
            self.replacements[statement] = self.add(statement.with_inputs(operands))
        elif isinstance(statement, ir.Loop):
            self.add(replace(statement, body=self._nested(statement.body)))
        elif isinstance(statement, ir.Branch):
            if_true, if_false = map(self._nested, ir.blocks_of(statement))
            self.add(replace(statement, if_true=if_true, if_false=if_false))
        else:
            self.add(ir.with_operands(statement, operands))

    def _nested(self, block: ir.Block) -> ir.Block:
        copied: ir.Block = []
        with self.inside(copied):
            self.copy(block)
        return copied


class _RuleApplier(Rewriter):
    def __init__(self, graph: Graph, rule: Callable[[Value, Value], Value]) -> None:
        super().__init__(graph)
        self.rule = rule

    def visit(self, statement: ir.Statement) -> None:
        operands = self.operands(statement)
        if isinstance(statement, ir.Store) and _fills(statement):
            buffer = replace(statement.buffer, shape=operands[0].shape)
            statement = replace(statement, buffer=buffer, offsets=(0,) * operands[0].rank)
        self.keep(statement, operands)
        if isinstance(statement, Value):
            new = self.replacements[statement] = self.rule(statement, self.replacements[statement])
            new.name = new.name or statement.name


def _fills(store: ir.Store) -> bool:
    return scalars.product(store.value.shape) == scalars.product(store.buffer.shape)


def rewritten(graph: Graph, rule: Rule) -> Graph:
    """For a graph over whole tensors. A result may change its shape, if its elements stay."""
    return rewritten_from(graph, lambda _, value: rule(value))


def rewritten_from(graph: Graph, rule: Callable[[Value, Value], Value]) -> Graph:
    """The same, for a rule that first gets the value as it was, to look it up in an analysis."""
    graph = _RuleApplier(graph, rule).run()
    graph.body.sort(key=lambda statement: bool(ir.operands_of(statement)))
    return graph


def again(
    value: Value,
    inputs: Sequence[Value],
    dtype: DataType | None = None,
    shape: Shape | None = None,
    **attrs: Any,
) -> Value:
    """Records the op of `value` once more, on other inputs. A new `shape` is valid throughout."""
    box = (value.shape, value.valid) if shape is None else (shape, shape)
    return value.op.record(inputs, dtype or value.dtype, *box, **{**value.attrs, **attrs})


def identity_of(value: Value) -> Hashable:
    """Equal for values that are sure to be equal, unless they are loads."""
    # repr tells 0.0 from -0.0, and finds NaN equal to itself.
    attrs = tuple((k, repr(v) if isinstance(v, float) else v) for k, v in value.attrs.items())
    return value.op, value.inputs, attrs, value.dtype, value.shape, value.valid, value.hints


def without_dead_values(block: ir.Block, used: set[Value] | None = None) -> ir.Block:
    used = set() if used is None else used
    kept: ir.Block = []
    for statement in reversed(block):
        if isinstance(statement, Value) and statement not in used:
            continue
        for nested in ir.blocks_of(statement):
            nested[:] = without_dead_values(nested, used)
        used.update(ir.operands_of(statement))
        kept.append(statement)
    return kept[::-1]
