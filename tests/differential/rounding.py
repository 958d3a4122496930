"""How far a correct implementation of one step may lie from the exact result.

Each function gives two arrays. The error is a few float32 roundings of the first. The second is
the most that a partial sum can reach: libraries leave the order of a sum open, so where that
overflows, so may the result.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

EPSILON = 2.0**-24


@dataclass
class Exact:
    """A step in float64. Infinities and NaN among the operands count as 0 here."""

    result: np.ndarray
    operands: dict
    axis: int
    unit: float
    """One rounding to the result's own type, in float32 roundings."""
    on_magnitudes: Callable
    """The step on the absolute values of its operands."""

    @property
    def peak(self):
        return np.abs(self.operands["x"]).max(self.axis, keepdims=True, initial=0)

    @property
    def count(self):
        return self.operands["x"].shape[self.axis]


def relative(step):
    return abs(step.result), 0


def cancelling(step):
    """Such as `1 + erf(x)` or `log(1 + x)`, whose terms are as large as the operands, or 1."""
    return abs(step.result) + sum(map(abs, step.operands.values())) + 1, 0


def summed(step):
    total = step.on_magnitudes()
    return total, total


def averaged(step):
    mean = step.on_magnitudes()
    return mean, mean * (step.operands["x"].size / max(mean.size, 1))


def multiplied(step):
    """Every factor adds a rounding."""
    return abs(step.result) * (1 + step.count**0.5), 0


def variance(step):
    spread = np.sqrt(abs(step.result))
    error = spread * (spread + step.peak) + 64 * EPSILON * step.peak**2
    return error, np.maximum(spread**2, step.peak) * step.count


def deviation(step):
    return abs(step.result) + step.peak, step.peak * step.count


def length(step):
    return abs(step.result), step.result**2


def probability(step):
    """`x - max(x)` is rounded before the exponential."""
    return step.result * (1 + np.minimum(abs(np.log(step.result)), 104)), 0


def probability_in_steps(step):
    """That difference is rounded to the tensor's own type."""
    return probability(step)[0] * (1 + step.unit / 8), 0


def logarithm(step):
    return abs(step.result) + 1 + np.log(step.count + 1), 0


def standardised(step):
    """The mean's rounding, against the deviation that divides it."""
    x = step.operands["x"]
    peak = abs(x).max(-1, keepdims=True, initial=0)
    ratio = peak / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return (abs(step.result) + 1) * (1 + ratio), peak**2 * x.shape[-1]


def attended(step):
    """The scores' rounding moves the weights. With 16-bit values, those are rounded to 16 bits."""
    queries, keys, values = (abs(step.operands[name]) for name in ("x", "keys", "values"))
    scores = (queries @ keys.swapaxes(-1, -2)).max(-1, keepdims=True, initial=0)
    peak = values.max(-2, keepdims=True, initial=0)
    weights = 1 + scores + step.unit / 8
    return peak * weights, np.maximum(scores, peak * values.shape[-2])


def loss(step):
    x = step.operands["x"]
    peak = abs(x).max(initial=0)
    return abs(step.result) + peak + np.log(x.shape[-1] + 1), 2 * peak * len(x)
