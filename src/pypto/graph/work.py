"""The arithmetic that a graph asks for, whatever instructions it gets."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from pypto.graph import ir, ops
from pypto.graph.dtypes import Array
from pypto.graph.ops.base import is_contraction
from pypto.graph.ops.elementwise import Elementwise, Where
from pypto.graph.ops.reductions import Matmul, Reduction
from pypto.graph.ops.sources import Load
from pypto.graph.scalars import Call, Expr, Scalar, Var, variables_of

_MOST_TRIPS = 1 << 21


@dataclass
class NeededWork:
    """At least this much. What only the data decides is left out."""

    vector_bytes: float = 0
    """Of the results of elementwise ops and the operands of reductions, but for the next."""
    transcendental_elements: float = 0
    multiply_adds: Counter[int] = field(default_factory=Counter)
    """By the bits of an operand."""
    has_all_products: bool = True


def work_of(graph: ir.Graph, extents: Mapping[Var, int]) -> NeededWork:
    counter = _WorkCounter(graph)
    counter.count(graph.body, _Trips(1, {var: np.full(1, n) for var, n in extents.items()}))
    return counter.work


def _quotient(a: Array, b: Array) -> Array:
    result: Array = abs(a) // np.maximum(abs(b), 1) * np.sign(a) * np.sign(b)
    return result


def _folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args: reduce(function, args)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "div": _quotient,
    "mod": lambda a, b: a - _quotient(a, b) * b,
    "min": _folded(np.minimum),
    "max": _folded(np.maximum),
    "ge0": lambda a: a >= 0,
    "eq0": lambda a: a == 0,
    "ne0": lambda a: a != 0,
    "and": _folded(np.logical_and),
    "or": _folded(np.logical_or),
}


@dataclass
class _Trips:
    """Every time that a block runs, with the value that each variable then has."""

    count: int
    known: dict[Expr, Array]
    loops: tuple[Var, ...] = ()

    def knows(self, *scalars: Scalar) -> bool:
        return variables_of(*scalars) <= self.known.keys()

    def of(self, scalar: Scalar) -> Array:
        if not isinstance(scalar, Expr):
            return np.broadcast_to(scalar, self.count)
        if scalar not in self.known:
            if isinstance(scalar, Call):
                found = _FUNCTIONS[scalar.function](*map(self.of, scalar.args))
            else:
                found = sum(f * math.prod(map(self.of, atoms)) for atoms, f in scalar.terms)
            self.known[scalar] = np.asarray(found, np.int64)
        return self.known[scalar]

    def repeated(self, times: Array, index: Var | None = None) -> _Trips:
        known: dict[Expr, Array] = {
            x: np.repeat(values, times) for x, values in self.known.items() if isinstance(x, Var)
        }
        count = int(times.sum())
        if index is None:
            return _Trips(count, known, self.loops)
        known[index] = np.arange(count) - np.repeat(np.cumsum(times) - times, times)
        return _Trips(count, known, (*self.loops, index))

    def elements(self, extents: ir.Shape, varies_with: frozenset[Var]) -> float:
        """Over all trips, but once only for the loops that it does not vary with."""
        factors = [self.of(index) == 0 for index in self.loops if index not in varies_with]
        return float(math.prod([*factors, *map(self.of, extents)], start=np.ones(self.count)).sum())


class _WorkCounter:
    def __init__(self, graph: ir.Graph) -> None:
        self.work = NeededWork()
        stores = (x for x in ir.walk(graph.body) if isinstance(x, ir.Store | ir.StoreRows))
        self._written = {store.buffer.storage for store in stores}
        self._varies_with: dict[ir.Value, frozenset[Var]] = {}

    def count(self, block: ir.Block, trips: _Trips) -> None:
        totals: dict[object, float] = {}
        for statement in block:
            if isinstance(statement, ir.Value):
                self._count_value(statement, trips, totals)
            elif (arms := self._arms(statement, trips)) is None:
                self._leave_out([statement])
            else:
                for nested, inner in zip(ir.blocks_of(statement), arms, strict=True):
                    if inner.count:
                        self.count(nested, inner)

    @staticmethod
    def _arms(statement: ir.Statement, trips: _Trips) -> list[_Trips] | None:
        if isinstance(statement, ir.Branch) and trips.knows(statement.condition):
            is_taken = trips.of(statement.condition) != 0
            return [trips.repeated(is_taken * 1), trips.repeated(~is_taken * 1)]
        if isinstance(statement, ir.Loop) and trips.knows(statement.trips):
            times = np.maximum(trips.of(statement.trips), 0)
            if times.sum() <= _MOST_TRIPS and not statement.proceed:
                return [trips.repeated(times, statement.index)]
        return None

    def _leave_out(self, block: ir.Block) -> None:
        if any(isinstance(x, ir.Value) and is_contraction(x) for x in ir.walk(block)):
            self.work.has_all_products = False

    def _count_value(self, value: ir.Value, trips: _Trips, totals: dict[object, float]) -> None:
        varies_with = self._varies_with[value] = self._variables(value, trips)
        op, work = value.op, self.work
        extents = value.inputs[0].valid if isinstance(op, Reduction) else value.valid
        extents += value.inputs[0].valid[-1:] if isinstance(op, Matmul) else ()
        if not isinstance(op, Elementwise | Where | Reduction | Matmul) or not trips.knows(
            *extents
        ):
            return self._leave_out([value])
        if (key := (extents, varies_with)) not in totals:
            totals[key] = trips.elements(extents, varies_with)
        if isinstance(op, Matmul):
            work.multiply_adds[value.inputs[0].dtype.bits] += int(totals[key])
        elif op in (ops.exp, ops.log, ops.sqrt):
            work.transcendental_elements += totals[key]
        else:
            work.vector_bytes += totals[key] * value.inputs[-1].dtype.size

    def _variables(self, value: ir.Value, trips: _Trips) -> frozenset[Var]:
        if isinstance(value.op, Load) and value.attrs["buffer"].storage in self._written:
            return frozenset(trips.loops)
        attributes = (x if isinstance(x, tuple) else (x,) for x in value.attrs.values())
        own = [x for group in (value.valid, *attributes) for x in group if isinstance(x, Expr)]
        if not trips.knows(*own):
            return frozenset(trips.loops)
        return variables_of(*own).union(*(self._varies_with[x] for x in value.inputs))
