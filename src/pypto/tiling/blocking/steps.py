"""A blocked graph as the language says it: calls, with each run of one module's math as a step."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

from pypto.graph import ir, ops
from pypto.graph.ir import Value


@dataclass(eq=False)
class ModuleStep:
    module: int
    values: list[Value]


Call: TypeAlias = Value | ir.Store


def is_literal(value: Value) -> bool:
    return value.hints.is_implied and value.op is ops.full


def as_passed(operand: Value) -> Value:
    """What a call is given, where it transposes or widens that by itself."""
    return operand.inputs[0] if operand.hints.is_implied and operand.inputs else operand


def arguments_of(statement: ir.Statement) -> list[Value]:
    return [as_passed(x) for x in ir.operands_of(statement) if not is_literal(x)]


def in_steps(block: ir.Block) -> Iterator[ModuleStep | ir.Statement]:
    """Without what is implied."""

    def module_of(statement: ir.Statement) -> int | None:
        return statement.hints.module if isinstance(statement, Value) else None

    said = (x for x in block if not (isinstance(x, Value | ir.Check) and x.hints.is_implied))
    for module, run in groupby(said, module_of):
        if module is None:
            yield from run
        else:
            yield ModuleStep(module, [value for value in run if isinstance(value, Value)])
