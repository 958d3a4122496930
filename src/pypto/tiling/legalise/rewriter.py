"""The walk over a graph, and the builder that applies the rules.

A rule takes a value whose inputs are already rewritten, and either declines with None or records a
replacement with the ordinary ops. Those pass through the same builder, so a rule need only take one
step. Boolean and 64-bit values are replaced by stand-ins that name their legal parts. Each consumer
looks through the stand-in, which so ends up unused.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

import numpy as np

from pypto.chips import Chip
from pypto.error import PassError
from pypto.graph import ir, ops
from pypto.graph.builder import S
from pypto.graph.dtypes import BOOL, F32, I32, U8, DataType
from pypto.graph.rewriter import identity_of
from pypto.tiling.legalise import booleans, conversions, low_bit, routines, simplify, widths, words
from pypto.tiling.legalise.microscaling import without_scaled_matmuls
from pypto.tiling.legalise.recording import ChipRewriter, dtype_rules, fit

_RULES = (
    low_bit.rewrite,
    simplify.simplify,
    widths.expand_composite,
    routines.rewrite,
    booleans.rewrite,  # before `words`, which then has only comparisons and `where` to deal with
    words.rewrite,
    conversions.rewrite,
    widths.rewrite,
)


_PLUS_ONE: dict[ops.Op, Callable[[ir.Value], ir.Value]] = {
    ops.erf: ops.one_plus_erf,
    ops.tanh: lambda x: 2 / (ops.exp(x * -2) + 1),
}
"""As in GELU. These are shorter than the sum, and do not cancel where the function nears -1."""


def legalise(graph: ir.Graph, chip: Chip) -> ir.Graph:
    with np.errstate(all="ignore"):
        return _Legaliser(without_scaled_matmuls(graph, chip), chip).run()


class _Legaliser(ChipRewriter):
    def __init__(self, graph: ir.Graph, chip: Chip) -> None:
        super().__init__(graph, chip)
        self.failures = graph.failures
        self.fillings = routines.tails_that_steer(graph.body)
        self.in_loops = ir.in_loops(graph.body)
        self.narrowed = widths.narrowed_products(graph.body)
        self.known: dict[Hashable, ir.Value] = {}
        """Of this block only: reusing an outer block's value would force it through memory."""

    def add(self, statement: S) -> S:
        if isinstance(statement, ir.Store):
            return cast(S, super().add(_store(statement)))
        if isinstance(statement, ir.Check) and isinstance(statement.condition, ir.Value):
            self._report(statement.condition, self.failures.index(statement.failure) + 1)
            return statement
        if not isinstance(statement, ir.Value):
            return super().add(statement)
        if statement.op is ops.load:
            return cast(S, self._apply_rules(statement))
        identity = identity_of(statement)
        if identity not in self.known:
            self.known[identity] = self._apply_rules(statement)
        return cast(S, self.known[identity])

    def _report(self, condition: ir.Value, number: int) -> None:
        worst = ops.where(condition, ops.full((), 0, F32), ops.full((), number, F32))
        for axis in reversed(range(worst.rank)):
            if (worst.shape[axis], worst.valid[axis]) != (1, 1):
                worst = ops.amax(worst, axis)
        word = ops.reshape(ops.cast(worst, I32), [1])
        self.add(ir.Store(word, ir.STATUS, (0,), self.location, self.hints, ops.maximum))

    def _apply_rules(self, value: ir.Value) -> ir.Value:
        for rule in _RULES:
            if (replacement := rule(value)) is not None:
                return fit(replacement, value.shape, value.valid)
        return super().add(value)

    @contextmanager
    def inside(self, block: ir.Block) -> Iterator[None]:
        outer, self.known = self.known, {}
        with super().inside(block):
            yield
        self.known = outer

    def visit(self, statement: ir.Statement) -> None:
        match statement:
            case ir.Value() if product := self.narrowed.get(statement):
                self.hints = product.hints
                self.visit(narrow := replace(product, dtype=statement.dtype))
                self.replacements[statement] = self.replacements[narrow]
            case ir.Value(ops.add, dtype=DataType.DT_FP32) if shifted := _plus_one(statement):
                result = _PLUS_ONE[shifted.op](self.replacements[shifted.inputs[0]])
                self.replacements[statement] = fit(result, statement.shape, statement.valid)
            case ir.Value() if routines.reads_indices_singly(statement, statement in self.in_loops):
                result = routines.with_scalar_index(statement, self.replacements)
                self.replacements[statement], result.name = result, statement.name
            case ir.Value():
                inputs = tuple(self.replacements[operand] for operand in statement.inputs)
                if (filling := self.fillings.get(statement)) is not None:
                    inputs = tuple(ops.fillpad(x, x.dtype.convert(filling)) for x in inputs)
                result = self.replacements[statement] = self.add(replace(statement, inputs=inputs))
                result.name = result.name or statement.name
            case ir.StoreRows():
                value, index = (self.replacements[x] for x in ir.operands_of(statement))
                index = routines.narrowed_index(index)
                self.add(_store_rows(replace(statement, value=value, index=index)))
            case ir.ReadElement() if statement.buffer.dtype is BOOL:
                self.add(replace(statement, buffer=replace(statement.buffer, dtype=U8)))
            case _:
                super().visit(statement)


def _plus_one(total: ir.Value) -> ir.Value | None:
    pairs = (total.inputs, total.inputs[::-1])
    return next((x for x, one in pairs if x.op in _PLUS_ONE and ops.constant_of(one) == 1), None)


def _as_bytes(value: ir.Value) -> ir.Value:
    return ops.cast(low_bit.codes_of(value), U8)


def _store(store: ir.Store) -> ir.Store:
    value, buffer = store.value, store.buffer
    if store.combine and value.dtype.value not in dtype_rules().atomic:
        names = ", ".join(DataType(name).name for name in dtype_rules().atomic)
        raise PassError(f"an atomic store takes {names}, not {value.dtype.name}", store.location)
    if value.dtype is BOOL or value.dtype.is_low_bit:
        return replace(store, value=_as_bytes(value), buffer=replace(buffer, dtype=U8))
    if value.dtype.size == 8:
        offsets = (*store.offsets, 0)
        return replace(store, value=words.packed(value), buffer=words.of(buffer), offsets=offsets)
    return store


def _store_rows(store: ir.StoreRows) -> ir.StoreRows:
    value, buffer = store.value, store.buffer
    if value.dtype is BOOL or value.dtype.is_low_bit:
        return replace(store, value=_as_bytes(value), buffer=replace(buffer, dtype=U8))
    if value.dtype.size == 8:
        buffer = replace(buffer, shape=(buffer.shape[0], buffer.shape[1] * 2), dtype=I32)
        return replace(store, value=ops.reinterpret(value, I32), buffer=buffer)
    return store
