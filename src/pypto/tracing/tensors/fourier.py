"""The discrete Fourier transform, as matmuls. A complex tensor is its two float32 parts.

A length with factors is cut into rows and columns, which are transformed in turn (Cooley and
Tukey). So each sum is short, which keeps both the work and the rounding small.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np

from pypto.graph import ops
from pypto.graph.dtypes import F32
from pypto.graph.ir import Value
from pypto.tracing.tensors import contraction, creation, layout
from pypto.tracing.trace import unsupported

T = TypeVar("T")
Signal: TypeAlias = tuple[Value, Value | None]
"""Real numbers have no second."""

_SHORT = 128
_LONGEST_PRIME = 4096


def transform(x: Signal, axis: int, is_forward: bool) -> tuple[Value, Value]:
    """Not scaled, in either direction."""
    order = layout.swapped(x[0].rank, axis, -1)
    rows = layout.permute(x[0], order), x[1] and layout.permute(x[1], order)
    real, imaginary = _of_rows(rows, -1 if is_forward else 1)
    return layout.permute(real, order), layout.permute(imaginary, order)


def from_half(spectrum: tuple[Value, Value], axis: int, length: int) -> Value:
    """The real signal. Each term stands for its conjugate too, unless it is its own."""
    count, zero = length // 2 + 1, ops.full((), 0, F32)
    weights = creation.table(np.where(2 * np.arange(count) % length, 2.0, 1.0), F32)
    real, imaginary = (
        layout.pad(x * layout.along(weights, axis, x.rank), axis, 0, length - count, zero)
        for x in spectrum
    )
    return transform((real, imaginary), axis, is_forward=False)[0]


def _of_rows(x: Signal, sign: int) -> tuple[Value, Value]:
    outer, length = x[0].shape[:-1], layout.static(x[0].shape[-1], "the length of an FFT")
    factors = [n for n in range(2, min(math.isqrt(length), _SHORT) + 1) if length % n == 0]
    if length <= _SHORT or not factors:
        if length > _LONGEST_PRIME:
            raise unsupported(f"an FFT whose length has the factor {length}, and none to 128,")
        return product(x, _roots(length, length, length, sign), contraction.matmul)
    height, width = factors[-1], length // factors[-1]
    matrix = (*outer, height, width)
    x = layout.reshape(x[0], matrix), x[1] and layout.reshape(x[1], matrix)
    columns = product(x, _roots(height, height, height, sign), _from_the_left)
    rows = _of_rows(product(columns, _roots(height, width, length, sign), ops.mul), sign)
    order = layout.swapped(len(matrix), -1, -2)
    real, imaginary = (layout.reshape(layout.permute(y, order), (*outer, length)) for y in rows)
    return real, imaginary


def _from_the_left(x: Value, matrix: Value) -> Value:
    return contraction.matmul(matrix, x)


def _roots(rows: int, columns: int, order: int, sign: int) -> tuple[Value, Value]:
    """A root of unity, to the power of row times column."""
    turns = np.outer(np.arange(rows), np.arange(columns)) % order / order
    powers = np.exp(sign * 2j * np.pi * turns).round(15)  # quarter turns come out exact
    return creation.table(powers.real, F32), creation.table(powers.imag, F32)


def product(x: tuple[T, T | None], y: tuple[T, T], times: Callable[[T, T], Any]) -> tuple[T, T]:
    """Of complex operands, given that of real ones."""
    real, imaginary = times(x[0], y[0]), times(x[0], y[1])
    if x[1] is None:
        return real, imaginary
    return real - times(x[1], y[1]), imaginary + times(x[1], y[0])
