"""A kernel as calls of the DSL on blocks, before anything has a name or a tile shape."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal, TypeAlias

from orchestrator.generator.regions import Scope
from orchestrator.generator.text import string
from pypto.graph.dtypes import DataType, Number
from pypto.graph.ir import Failure, Shape
from pypto.graph.scalars import Scalar, Var

Unit: TypeAlias = Literal["vector", "cube", "memory", "user"]
"""A `user` call is of a hand-written function, not of the DSL."""


@dataclass(eq=False)
class Tensor:
    shape: Shape
    valid: Shape
    dtype: DataType
    name: str = ""
    """What to call it. One without a name may be written into the expression that uses it."""
    fallback: str = "part"
    """What to call it if that would make the line too long."""


@dataclass(frozen=True)
class Constant:
    """A number, or a run-time integer, as an element of `dtype`."""

    number: Number | Scalar
    dtype: DataType


@dataclass(frozen=True)
class Code:
    """An argument that is printed as it stands."""

    text: str


@dataclass(eq=False)
class Call:
    """`result = pypto.<function>(*args, **keywords)`. Lists among the arguments are tuples."""

    result: Tensor | None
    function: str
    args: tuple[Any, ...]
    keywords: dict[str, Any] = field(default_factory=dict)
    unit: Unit = "vector"

    @property
    def operands(self) -> list[Tensor]:
        flat = (x for arg in self.args for x in (arg if isinstance(arg, tuple) else (arg,)))
        return [x for x in flat if isinstance(x, Tensor)]


def check(condition: Tensor | Scalar, failure: Failure) -> Call:
    error = [Code(failure.error)] * (failure.error != "ValueError")
    return Call(None, "check", (condition, Code(string(failure.message)), *error))


@dataclass(eq=False)
class Step:
    """A run of one module's calls: a Layer H function, and the place where it is used."""

    module: int
    calls: list[Call]
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)


@dataclass(eq=False)
class Move:
    """`target[:] = source`."""

    target: Tensor
    source: Tensor


@dataclass(eq=False)
class ReadElement:
    variable: Var
    vector: Tensor
    offset: Scalar


@dataclass(eq=False)
class IfChecksPassed:
    body: Body


@dataclass(eq=False)
class Loop:
    scope: Scope
    body: Body
    waits: bool = False
    """It reads what an earlier loop wrote to the workspace."""


@dataclass(eq=False)
class OnFirstTrip:
    scope: Scope
    body: Body


@dataclass(eq=False)
class Branch:
    """`body` is the plan for rows of at most `longest` elements."""

    condition: Scalar
    longest: int
    body: Body
    otherwise: Body


Node: TypeAlias = Call | Step | Move | ReadElement | Loop | OnFirstTrip | Branch | IfChecksPassed
Body: TypeAlias = list[Node]


def bodies_of(node: Node) -> list[Body]:
    if isinstance(node, Branch):
        return [node.body, node.otherwise]
    return [node.body] if isinstance(node, Loop | OnFirstTrip | IfChecksPassed) else []


def walk(body: Body, loops: tuple[Scope, ...] = ()) -> Iterator[tuple[Node, tuple[Scope, ...]]]:
    """Every node in program order, with the loops round it."""
    for node in body:
        yield node, loops
        for inner in bodies_of(node):
            yield from walk(inner, (*loops, node.scope) if isinstance(node, Loop) else loops)


def runs_of_steps(body: Body) -> Iterator[list[Step]]:
    """Steps that follow one another directly, and which the compiler therefore fuses."""
    for is_step, run in groupby(body, lambda node: isinstance(node, Step)):
        nodes = list(run)
        if is_step:
            yield [node for node in nodes if isinstance(node, Step)]
        for inner in (inner for node in nodes for inner in bodies_of(node)):
            yield from runs_of_steps(inner)


def finish(body: Body) -> Body:
    """Drops what nothing uses, and works out what goes into and out of each step."""
    return _prune(body, set())


def _prune(body: Body, used: set[Tensor]) -> Body:
    kept: Body = []
    for node in reversed(body):
        if isinstance(node, Step):
            node.outputs = [
                call.result for call in node.calls if call.result in used and call.result
            ]
            node.calls = [call for call in reversed(node.calls) if _is_needed(call, used)][::-1]
            made = {call.result for call in node.calls}
            operands = (x for call in node.calls for x in call.operands if x not in made)
            node.inputs = list(dict.fromkeys(operands))
            if not node.calls:
                continue
        elif isinstance(node, Call) and not _is_needed(node, used):
            continue
        elif isinstance(node, Move):
            used.update((node.target, node.source))
        elif isinstance(node, ReadElement):
            used.add(node.vector)
        for inner in bodies_of(node):
            inner[:] = _prune(inner, used)
        kept.append(node)
    return kept[::-1]


def _is_needed(call: Call, used: set[Tensor]) -> bool:
    if call.result is None or call.result in used:
        used.update(call.operands)
        return True
    return False
