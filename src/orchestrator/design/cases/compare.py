"""Compares one output with its reference."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes
import numpy as np

from pypto.graph.dtypes import Array, from_numpy
from pypto.tracing.conversion import is_small_float

ROUNDING_ALLOWANCE = 4
"""How many times the golden's own worst error a kernel's may be, against float64."""

_MOST_STEPS, _IDLE_STEPS = 32, 3
"""Ties are tried among ever more elements, until many steps in a row explain nothing more.

The further apart those were that did, the more steps that takes.
"""

_FLOATS = ("float16", "bfloat16", "float32", "float64")
_PIECE = 1 << 15
"""Elements whose temporaries stay in the processor's cache."""


@dataclass
class Comparison:
    name: str
    all_close: bool
    atol: float
    rtol: float
    max_diff: float = 0.0
    bad: Array = field(default_factory=lambda: np.zeros(0, bool))
    """Which elements are out of tolerance."""
    summary: str = ""
    worst_index: tuple[int, ...] | None = None
    is_sharpened: bool = False
    """Zeros would have passed, so `atol` was scaled to the output."""
    is_rescued: bool = False
    """It missed the tolerance, but is as near to float64 as the golden is."""
    near_ties: int = 0
    """How many elements follow from a tie or a boundary that rounding may settle either way."""
    remark: str = ""
    """A sentence to add if the tolerance is finer than the dtype."""

    @property
    def out_of_tolerance_count(self) -> int:
        return int(self.bad.sum())


def _limits(dtype: np.dtype[np.generic]) -> Any:
    if is_small_float(dtype):
        return from_numpy(dtype).format
    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def detailed_tensor_compare(
    actual: Array,
    expected: Array,
    name: str,
    rtol: float,
    atol: float,
    exact: Callable[[], Array | None] | None = None,
    alternatives: Callable[[int], Iterable[Array]] | None = None,
) -> Comparison:
    """Needs |actual - expected| <= atol + rtol * |expected|, with NaN and infinity alike in both.

    `exact` gives the golden's result in float64, and `alternatives(step)` its results with near
    ties settled otherwise. They are called only after a miss.
    """
    result = Comparison(name, False, atol, rtol)
    is_float = expected.dtype.name in _FLOATS or is_small_float(expected.dtype)
    # The chip has no float64, so a golden that leaves its result in it allows any float.
    is_free = expected.dtype == np.float64 and actual.dtype.name in _FLOATS
    if actual.shape != expected.shape or (actual.dtype != expected.dtype and not is_free):
        result.summary = (
            f"it is {actual.dtype}{list(actual.shape)}, but the golden's is "
            f"{expected.dtype}{list(expected.shape)}"
        )
        return result
    if is_float and rtol < (spacing := float(_limits(actual.dtype).eps)) and atol + rtol > 0:
        result.remark = f". That rtol is finer than {actual.dtype} can hold ({spacing:.2g})"
    wide = np.float32 if is_float and expected.dtype != np.float64 else np.float64
    with np.errstate(all="ignore"):
        if actual.size > _PIECE:
            worst = _worst_of_clear_pass(actual, expected, rtol, atol, wide if is_float else None)
            if worst is not None:
                return replace(result, all_close=True, max_diff=worst)
        got, wanted = np.atleast_1d(actual.astype(wide), expected.astype(wide))
        size, error = _size(wanted), _error(got, wanted)
        if not is_float:
            error = np.where(actual != expected, np.maximum(error, 1), 0).reshape(got.shape)
        result.bad = stated = error > atol + rtol * size
        held = _sharper_atol(size, atol, rtol, actual.dtype) if is_float else atol
        if held < atol:
            result.bad, result.is_sharpened = error > held + rtol * size, True

        def matches(other: Array) -> Array:
            other = other.reshape(got.shape)
            if not is_float and held < 1 and not rtol:
                return np.asarray(actual.reshape(got.shape) == other)
            other = other.astype(wide)
            return np.asarray(_error(got, other) <= min(held, atol) + rtol * _size(other))

        may_round = expected.dtype.name in _FLOATS and atol + rtol > 0
        truth = exact() if exact and may_round and result.bad.any() else None
        if truth is not None and truth.shape == expected.shape:
            result.bad = _beyond_rounding(got, wanted, truth, result.bad, stated, actual.dtype)
            # Where a narrow sum in the golden overflows, its float64 run has the answer.
            result.bad &= ~(~np.isfinite(wanted) & np.isfinite(got) & matches(truth))
            result.is_rescued = bool((stated & ~result.bad).any())
        if alternatives and result.bad.any():
            tied = _following_ties(actual, expected, result.bad, matches, alternatives)
            result.bad, result.near_ties, error[tied] = result.bad & ~tied, int(tied.sum()), 0
        result.max_diff = float(error.max(initial=0, where=np.isfinite(error)))
    result.all_close = not result.bad.any()
    if not result.all_close:
        at = np.unravel_index(np.argmax(np.where(result.bad, error, -1)), error.shape)
        result.worst_index = tuple(map(int, at))[: actual.ndim]
        result.max_diff = float(error[at])
        scaled = "" if stated.any() else " (scaled down, as zeros would pass)"
        result.summary = (
            f"{result.out_of_tolerance_count:,} of {error.size:,} elements are wrong at atol "
            f"{atol:g}{scaled}, rtol {rtol:g}. The worst is {name}{list(result.worst_index)}: "
            f"{got[at]:.7g}, where the golden has {wanted[at]:.7g}{result.remark}"
        )
    return result


def _pieces(first: Array, second: Array) -> Iterator[tuple[Array, Array]]:
    first, second = first.reshape(-1), second.reshape(-1)
    return (
        (first[at : at + _PIECE], second[at : at + _PIECE]) for at in range(0, first.size, _PIECE)
    )


def has_same_bytes(first: Array, second: Array) -> bool:
    return all(a.tobytes() == b.tobytes() for a, b in _pieces(first, second))


def _worst_of_clear_pass(
    actual: Array, expected: Array, rtol: float, atol: float, wide: type | None
) -> float | None:
    """The largest error, if there is no miss and zeros would not pass. Floats compare as `wide`."""
    worst, nonzero, telling = 0.0, 0, 0
    if actual.dtype == expected.dtype and has_same_bytes(actual, expected):
        return worst
    if wide is None:
        return None
    for got, wanted in _pieces(actual, expected):
        wanted = wanted.astype(wide)
        size, error = _size(wanted), _error(got.astype(wide), wanted)
        if (error > atol + rtol * size).any():
            return None
        worst = max(worst, float(error.max()))
        nonzero += int(np.count_nonzero(size))
        telling += int(np.count_nonzero(size > atol))
    return worst if 2 * telling >= nonzero else None


def _size(wanted: Array) -> Array:
    return np.where(np.isfinite(wanted), np.abs(wanted), 0)


def _error(got: Array, wanted: Array) -> Array:
    """0 where both are the same NaN or infinity, and infinite where only one is."""
    error: Array = np.abs(got - wanted)
    if (undefined := np.isnan(error)).any():
        same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        error[undefined] = np.where(same, 0, np.inf)[undefined]
    return error


def _sharper_atol(size: Array, atol: float, rtol: float, dtype: np.dtype[np.generic]) -> float:
    """Where zeros would pass for most elements, the error is held to the output's own scale."""
    nonzero = np.count_nonzero(size)
    if 2 * np.count_nonzero(size > atol) >= nonzero:
        return atol
    smallest = float(_limits(dtype).smallest_subnormal)
    return float(max(atol, rtol, 2 * float(_limits(dtype).eps)) * size.max()) + 2 * smallest


def _beyond_rounding(
    got: Array, wanted: Array, truth: Array, bad: Array, stated: Array, dtype: np.dtype[np.generic]
) -> Array:
    """The elements of `bad` that the golden's own rounding does not account for."""
    truth = np.atleast_1d(truth.astype(np.float64))
    golden_error = _error(wanted.astype(np.float64), truth)
    own = float(golden_error.max(initial=0, where=np.isfinite(golden_error)))
    is_explained = _error(got.astype(np.float64), truth) <= ROUNDING_ALLOWANCE * own
    # At the very edge of the type's range, either side may overflow where the other does not.
    if dtype.name in _FLOATS:
        edge = np.abs(truth) + ROUNDING_ALLOWANCE * own >= float(_limits(dtype).max)
        is_explained |= edge & np.isinf(got) & (np.sign(got) == np.sign(truth))
    # An output that is all cancellation has no scale of its own to be held to.
    if own > 0.1 * float(np.abs(truth).max(initial=0, where=np.isfinite(truth))):
        bad = stated
    return bad & ~is_explained


def _following_ties(
    actual: Array,
    expected: Array,
    bad: Array,
    matches: Callable[[Array], Array],
    alternatives: Callable[[int], Iterable[Array]],
) -> Array:
    """The elements of `bad` that the golden gives too, if it settles a near tie the other way."""
    tied, last_useful = np.zeros_like(bad), 0
    # Either of two tied positions may come first, but a row of positions cannot hold one twice.
    is_doubled = _has_repeats(actual) & ~_has_repeats(expected)
    for step in range(1, _MOST_STEPS + 1):
        for other in alternatives(step):
            if other.shape == expected.shape:
                is_allowed = ~is_doubled | _has_repeats(other)
                if (found := bad & ~tied & matches(other) & is_allowed).any():
                    tied, last_useful = tied | found, step
            if np.array_equal(tied, bad):
                return tied
        if step == _IDLE_STEPS * (last_useful + 1):
            break
    return tied


def _has_repeats(array: Array) -> Array:
    """For each row along the last axis, of a type that positions have."""
    if array.dtype.kind != "i" or array.itemsize < 4 or array.ndim == 0:
        return np.ones(1, bool)
    return np.asarray((np.diff(np.sort(array)) == 0).any(-1, keepdims=True))
