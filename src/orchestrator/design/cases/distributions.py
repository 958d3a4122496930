"""Chooses the values for each input: from the SPEC, the input maker, or how it is used."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from orchestrator.base.errors import DesignError, Problem
from orchestrator.design.cases.inputs import Draw
from orchestrator.design.documents import expressions
from orchestrator.design.documents.facts import ValueRange
from orchestrator.design.understanding.cutting import ancestors
from orchestrator.design.understanding.interface import Interface
from orchestrator.design.understanding.operator import Variant
from pypto.graph import ops, scalars
from pypto.graph.dtypes import BOOL, DataType
from pypto.graph.ir import Value
from pypto.graph.scalars import Scalar
from pypto.tracing.computation import DataCheck

_INDEXING = (ops.gather, ops.scatter, ops.index_select, ops.index_update)
_LAYOUT = (ops.reshape, ops.permute, ops.view, ops.expand, ops.cast)
_WIDE = 100
"""A range that reaches past this on both sides says what is allowed, not what is typical."""


class Distributions:
    def __init__(self, interface: Interface, variant: Variant) -> None:
        self.interface, self.variant = interface, variant
        computation = variant.computation
        self.loads = {p.value: p.name for p in computation.parameters if p.value}
        self.bounds: dict[str, list[tuple[int, Scalar]]] = {}
        self.depths: dict[str, int] = {}
        self.axes, self.bodies = set(computation.axes.values()), set[ops.LoopBody]()
        self.index_checks = {x.condition for x in computation.checks if _is_index_check(x)}
        self._survey(computation.values)

    def _survey(self, values: Sequence[Value]) -> None:
        for value in values:
            for name, (first, last) in (*self._integer_uses(value), *self._uses_in_loop(value)):
                if scalars.variables_of(last) <= self.axes:
                    self.bounds.setdefault(name, []).append((first, last))
            if value.op is ops.matmul and isinstance(depth := value.inputs[1].shape[-2], int):
                weight = _beneath_layout(value.inputs[1])
                if weight in self.loads and not scalars.variables_of(*weight.shape):
                    self.depths[self.loads[weight]] = depth

    def _uses_in_loop(self, value: Value) -> Iterator[tuple[str, tuple[int, Scalar]]]:
        """A number that a trip reads may have to lie in an axis, or be the length of a slice."""
        if value.op is not ops.loop or (body := value.attrs["body"]) in self.bodies:
            return
        self.bodies.add(body)
        origins = zip(body.sources, map(_beneath_layout, value.inputs), strict=True)
        self.loads |= {source: self.loads[x] for source, x in origins if x in self.loads}
        self._survey(body.values)
        provisos = [x.condition for x in ops.provisos_among(body.walk()) if x.failure]
        slices = [x for x in body.walk() if x.op is ops.view]
        for variable, read in ops.readers_among(body.values).items():
            name = self.loads.get(read.inputs[0])
            for condition in provisos if name else ():
                if isinstance(condition, scalars.Call) and condition.function == "ge0":
                    last, next_ = (
                        scalars.substitute(condition.args[0], {variable: n}) for n in (0, 1)
                    )
                    yield from [(str(name), (0, last))] * (last - next_ == 1)
            for view in slices if name else ():
                for extent, whole in zip(view.shape, view.inputs[0].shape, strict=True):
                    taken = (scalars.substitute(extent, {variable: n}) for n in (0, 1))
                    yield from [(str(name), (1, whole))] * (
                        [*taken] == [0, scalars.minimum(whole, 1)]
                    )

    def _integer_uses(self, value: Value) -> Iterator[tuple[str, tuple[int, Scalar]]]:
        """An index must lie inside what it indexes; a length or label, among the positions."""
        if value.op in _INDEXING:
            last = value.inputs[0].shape[value.attrs["axis"]] - 1
            for source in _integer_sources(value.inputs[1]) & self.loads.keys():
                yield self.loads[source], (0, last)
        elif value in self.index_checks:
            clamped, index = value.inputs
            for source in _integer_sources(index) & self.loads.keys():
                yield self.loads[source], (0, clamped.inputs[1].attrs["fill"])
        elif value.op in (ops.eq, ops.ne, ops.lt, ops.le, ops.gt, ops.ge):
            left, right = map(_beneath_layout, value.inputs)
            for positions, other in ((left, right), (right, left)):
                if positions.op is ops.iota and other in self.loads:
                    first = int(value.op not in (ops.eq, ops.ne))
                    yield self.loads[other], (first, positions.shape[0] - 1 + first)

    def indexed_extent(self, name: str, extents: Mapping[str, int]) -> int | None:
        """Of the shortest axis that an input picks positions from, if there is any."""
        sizes = {axis: extents[key] for key, axis in self.variant.computation.axes.items()}
        ends = (last + 1 for first, last in self.bounds.get(name, []) if first == 0)
        return min((scalars.evaluate(end, sizes) for end in ends), default=None)

    def has_range(self, name: str) -> bool:
        return name in self.interface.ranges or name in self.bounds or bool(self.interface.made)

    def typical(self, name: str, extents: Mapping[str, int]) -> Draw:
        whole = self.whole_range(name, extents)
        if (
            DataType(whole.dtype).is_float
            and (whole.low or 0) < -_WIDE
            and (whole.high or 0) > _WIDE
        ):
            return replace(whole, low=None, high=None)
        return whole

    def whole_range(self, name: str, extents: Mapping[str, int]) -> Draw:
        dtype = self.variant.dtypes[name]
        tensor = Draw(self.interface.shape(name, extents), dtype.value)
        if dtype is BOOL:
            return tensor
        low, high = self._made_range(name)
        if stated := self.interface.ranges.get(name):
            low, high = _evaluate(name, stated, dtype, self.interface.numbers(extents))
        if dtype.is_float:
            # Weights are scaled as a model's are, or a second product would overflow float16.
            depth = 1 if dtype.is_low_bit else self.depths.get(name) or 1
            scale = float(f"{1 / math.sqrt(depth):.2g}")
            return replace(tensor, low=low, high=high, scale=scale)
        sizes = {axis: extents[key] for key, axis in self.variant.computation.axes.items()}
        for first, last in self.bounds.get(name, []):
            limit = scalars.evaluate(last, sizes)
            if stated is None or high is None:
                # A made input may hold a marker such as -100, but nothing between that and 0.
                low = first if low is None or stated is None else low
                high = limit if high is None else min(high, limit)
        if low is None and high is None:
            low, high = (dtype.lowest, dtype.highest) if dtype.size == 1 else (1, 100)
        low = (high or 0) - 100 if low is None else low
        high = min(low + 100 if high is None else high, dtype.highest)
        return replace(tensor, low=int(max(min(low, high), dtype.lowest)), high=int(high))

    def _made_range(self, name: str) -> tuple[float | None, float | None]:
        arrays = [case.arguments.get(name) for case in self.interface.made]
        values = next((a for a in arrays if isinstance(a, np.ndarray) and a.size), None)
        numbers = np.empty(0) if values is None else values.astype(float)
        if not (finite := numbers[np.isfinite(numbers)]).size:
            return None, None
        return float(finite.min()), float(finite.max())


def _is_index_check(check: DataCheck) -> bool:
    """It may be all that is left of a lookup, as in a backward."""
    test = check.condition
    return (
        check.failure.error == "IndexError"
        and test.op is ops.eq
        and test.inputs[0].op is ops.minimum
        and test.inputs[0].inputs[1].op is ops.full
    )


def _beneath_layout(value: Value) -> Value:
    while value.op in _LAYOUT:
        value = value.inputs[0]
    return value


def _integer_sources(index: Value) -> set[Value]:
    """The inputs whose own values reach `index`, as a table's do and its subscript's do not."""
    found = ancestors([index])
    boundary = [value for value in found if not value.dtype.is_integer]
    boundary += [value.inputs[1] for value in found if value.op in _INDEXING]
    return ancestors([index], boundary)


def _evaluate(
    name: str, stated: ValueRange, dtype: DataType, numbers: Mapping[str, float]
) -> tuple[float | None, float | None]:
    """A bound that names something unknown, such as `vocab_size`, is left open."""
    low, high = (
        expressions.number_in(b, numbers) if b else None for b in (stated.low, stated.high)
    )
    if low is not None and high is not None and low > high:
        message = f"the range of `{name}` runs from {low} down to {high}; write [lowest, highest]"
        raise DesignError(Problem.BAD_FIELD, message, stated.location)
    # Wide enough that rounding to bfloat16 does not land on the bound.
    span = high - low if low is not None and high is not None else 1
    margin = span / 128 if dtype.is_float else 1
    if low is not None:
        low = max(low + margin * stated.excludes_low, -1e30)
    if high is not None:
        high = min(high - margin * stated.excludes_high, 1e30)
    return low, high
