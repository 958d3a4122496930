"""The orders and whole numbers that a golden could as well have chosen, given its own rounding."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import ml_dtypes
import numpy as np

from orchestrator.design.cases.compare import ROUNDING_ALLOWANCE
from orchestrator.design.goldens.choices import Rounding
from pypto.graph.dtypes import Array

_FLOAT32 = np.finfo(np.float32)


@dataclass
class Tie(ABC):
    """One place where the golden ordered or rounded `operand`."""

    operand: Array
    exact: Array | None = field(default=None, init=False)
    """The same operand in float64, given the same earlier choices."""

    @abstractmethod
    def as_made(self) -> Array:
        """A stand-in for the operand that leads to the golden's own choice."""

    @abstractmethod
    def others(self, step: int) -> Iterator[Array]:
        """Stand-ins that settle some near ties the other way. Each `step` gives different ones."""

    @property
    def is_float64(self) -> bool:
        """Whether the operand has more precision than a kernel's can."""
        if self.operand.dtype != np.float64:
            return False
        return not np.array_equal(self.operand.astype(np.float32), self.operand, equal_nan=True)

    @cached_property
    def margin(self) -> Array:
        """How far rounding may move each element: 0 if the golden computes them all exactly.

        A sum's error is much the same for every element, and a product's grows with the element.
        So the worst absolute error and the worst relative one both bound it.
        """
        assert self.exact is not None
        size = np.where(np.isfinite(self.exact), np.abs(self.exact), 0)
        error = np.abs(self.operand.astype(np.float64) - self.exact)
        error = np.where(np.isfinite(error), error, 0)
        if not error.any():
            return error
        limits = ml_dtypes.finfo(self.operand.dtype)  # type: ignore[no-untyped-call]
        normal = size >= max(float(limits.tiny), float(_FLOAT32.tiny))
        relative = (error[normal] / size[normal]).max(initial=0)
        underflow = max(float(limits.smallest_subnormal), float(_FLOAT32.tiny)) * (size > 0)
        bound = np.maximum(np.minimum(error.max(), relative * size), float(_FLOAT32.eps) * size)
        margin: Array = ROUNDING_ALLOWANCE * np.maximum(bound, underflow)
        return margin


@dataclass
class Ordering(Tie):
    axis: int | None
    descending: bool

    def _in_rows(self, array: Array) -> Array:
        return array.reshape(-1) if self.axis is None else np.swapaxes(array, self.axis, -1)

    @cached_property
    def _order(self) -> Array:
        keys = self._in_rows(self.operand).astype(np.float64)
        return np.argsort(-keys if self.descending else keys, -1, "stable")

    def _ranks(self, order: Array) -> Array:
        """Distinct keys that sort into `order`. A NaN stays, as libraries differ on its place."""
        ranks = np.empty(self.operand.shape)
        places = np.arange(order.shape[-1]) * (-1.0 if self.descending else 1.0)
        np.put_along_axis(self._in_rows(ranks), order, places, -1)
        return np.where(np.isnan(self.operand), np.nan, ranks)

    def as_made(self) -> Array:
        return self._ranks(self._order)

    def others(self, step: int) -> Iterator[Array]:
        """Swaps nearly tied elements that lie `step` places apart in the order."""
        assert self.exact is not None
        order = self._order
        keys, margin = (
            np.take_along_axis(self._in_rows(x), order, -1) for x in (self.exact, self.margin)
        )
        gap = np.abs(keys[..., step:] - keys[..., :-step])
        is_near = gap < np.maximum(margin[..., step:], margin[..., :-step])
        for parity in (0, 1):
            *rows, first = np.nonzero(is_near & (np.arange(gap.shape[-1]) // step % 2 == parity))
            if first.size:
                here, there, swapped = (*rows, first), (*rows, first + step), order.copy()
                swapped[here], swapped[there] = order[there], order[here]
                yield self._ranks(swapped)


@dataclass
class Whole(Tie):
    rule: Rounding

    def as_made(self) -> Array:
        return np.asarray(self.rule(self.operand.astype(np.float64)))

    def others(self, step: int) -> Iterator[Array]:
        """First all that lie on a boundary; then one in each row, for sums along it."""
        assert self.exact is not None
        made = self.as_made()
        below, above = self.rule(self.exact - self.margin), self.rule(self.exact + self.margin)
        other, is_near = np.where(made == below, above, below), np.atleast_1d(below < above)
        counts = is_near.cumsum(-1)
        if step == 1 and is_near.any():
            yield np.where(is_near, other, made).reshape(made.shape)
        if counts.max(initial=0) >= max(step, 2):
            yield np.where(is_near & (counts == step), other, made)


class Replay:
    """Records the choices of a run, and steers those whose numbers are in `stand_ins`."""

    def __init__(self, stand_ins: Mapping[int, Array] | None = None) -> None:
        self.stand_ins = stand_ins or {}
        self.made: list[Tie] = []

    def _see(self, choice: Tie) -> Array | None:
        stand_in = self.stand_ins.get(len(self.made))
        self.made.append(choice)
        return stand_in if stand_in is not None and stand_in.shape == choice.operand.shape else None

    def ordering(self, keys: Array, axis: int | None, descending: bool) -> Array | None:
        return self._see(Ordering(keys.copy(), axis, descending))

    def rounding(self, values: Array, rule: Rounding) -> Array | None:
        return self._see(Whole(values.copy(), rule))
