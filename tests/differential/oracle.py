"""What a golden gives when run natively, and what else correct rounding could make of it.

Most results must equal the native one. Where some step is rounded, the golden is run again with
that step done in float64 and moved by as much as `rounding` allows. An element passes if it lies
among the results of those runs. So the bound follows each element's own conditioning.
"""

import contextlib
import itertools
import re

import ml_dtypes
import numpy as np
from differential import rounding
from differential.goldens import kind_of

from pypto.tracing.conversion import to_numpy

ROUNDINGS = 12
"""Of float32, for one step: docs/ops.md gives at most 6 units in the last place."""
RUNS = (3, 6, 40)
"""How many there have been at each look. Most calls pass at the first."""
_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).smallest_subnormal)
_DECIMAL = re.compile(r"\d+\.\d+|\de-\d+")
_OVERFLOWS = np.array([np.inf, -np.inf, 0, np.nan])


def run(golden, arguments, variation=None):
    """The results, then the arguments as the golden leaves them."""
    names = golden.namespace() | {name: golden.admit(x) for name, x in arguments.items()}
    with _settled_order(golden):
        for line in golden.lines:
            if variation is None or not line.result or variation.only not in (None, line):
                exec(line.text, names)
            else:
                variation.execute(golden, line, names)
    return [_array(names[name]) for name in (*golden.results, *golden.inputs)]


def _settled_order(golden):
    """Ties and repeated indices go by position, as docs/goldens.md says."""
    if golden.library != "torch":
        return contextlib.nullcontext()
    from orchestrator.design.goldens.torch_settings import deterministic

    return deterministic()


def _as_documented(golden):
    """Torch's fused attention skips some masked keys, so whether their NaN shows is up to it."""
    if golden.library != "torch":
        return contextlib.nullcontext()
    from torch.nn.attention import SDPBackend, sdpa_kernel

    return sdpa_kernel(SDPBackend.MATH)


def _array(tensor):
    return np.array(to_numpy(tensor))


class Variation:
    """The first few move every element the same way, and the rest each at random."""

    def __init__(self, number, only=None):
        self.number, self.only, self.rng = number, only, np.random.default_rng(number)

    def pick(self, options, shape):
        if self.number < RUNS[1]:
            return np.full(shape, options[self.number % len(options)])
        return self.rng.choice(options, shape)

    def execute(self, golden, line, names):
        step = line.step
        before = {name: _array(names[name]) for name in line.operands.values()}
        exec(line.text, names)
        made = varied = _array(names[line.result])
        if step.truncates:
            varied = np.where(
                self.pick([True, False], made.shape), _saturated(line, before, made), made
            )
        if kind_of(made.dtype) == "f" and step.error:
            varied = self.rounded(golden, line, before, made)
        if kind_of(made.dtype) == "f" and (step.either_zero or step.error in _SUMS):
            flips = self.pick([True, False], made.shape) & (varied == 0)
            varied = np.where(flips, -varied, varied)
        if varied is not made:
            varied = golden.admit(np.asarray(varied, made.dtype))
            if "target" in line.operands:
                names[line.result][...] = varied
            else:
                is_scalar = isinstance(names[line.result], np.generic)
                names[line.result] = varied[()] if is_scalar else varied

    def rounded(self, golden, line, before, made):
        text = line.text
        if line.step.jumps:  # so it matters how its constants are rounded
            text = _DECIMAL.sub(lambda x: repr(float(made.dtype.type(float(x[0])))), text)

        def in_float64(arrays):
            names = golden.namespace() | {name: golden.admit(x) for name, x in arrays.items()}
            with _as_documented(golden):
                exec(text, names)
            return _array(names[line.result]).astype(np.float64)

        def on_floats(function, arrays):
            return {k: np.asarray(function(x)) if x.dtype == "f8" else x for k, x in arrays.items()}

        selecting = {line.operands.get(key) for key in ("visible", "whole_mask")}
        selecting |= {name for name, x in golden.inputs.items() if x.indexes is not None}
        wide = {name: x if name in selecting else x.astype("f8") for name, x in before.items()}
        finite = on_floats(lambda x: np.where(np.isfinite(x), x, 0), wide)
        exact = in_float64(wide)
        if line.step.error is rounding.multiplied:
            exact = _product(wide[line.operands["x"]], line)
        info = ml_dtypes.finfo(made.dtype)
        unit = float(info.eps) / 2
        operands = {key: finite[name] for key, name in line.operands.items()}
        step = rounding.Exact(
            exact,
            operands,
            line.axis,
            unit / rounding.EPSILON,
            lambda: in_float64(on_floats(np.abs, finite)),
        )
        magnitude, partial_sum = line.step.error(step)
        terms, roundings = 0, 1
        if line.step.error not in (rounding.relative, rounding.cancelling):
            terms, roundings = max(max(x.shape, default=1) for x in before.values()), 4
        error = (ROUNDINGS + terms**0.5) * rounding.EPSILON * magnitude + (1 + terms) * _SMALLEST
        error = error + roundings * unit * np.maximum(abs(exact), float(info.tiny))
        is_exact = self.pick([True] * 3 + [False] * 3, made.shape)
        centre = np.where(is_exact, exact, made.astype(np.float64))
        moved = centre + error * self.pick([1, -1, 0], made.shape)
        varied = np.where(np.isfinite(moved) & (moved != 0), moved, centre)
        overflows = (partial_sum > _LARGEST) & self.pick([False] * 3 + [True] * 3, made.shape)
        return np.where(overflows, self.pick(_OVERFLOWS, made.shape), varied).astype(made.dtype)


_SUMS = (rounding.summed, rounding.averaged, rounding.attended)


def _product(x, line):
    """With an exponent of its own, since float64 too overflows in a long row."""
    significands, exponents = np.frexp(x)
    is_ordinary = np.isfinite(x) & (x != 0)
    logarithms = np.where(is_ordinary, np.log2(abs(significands)) + exponents, 0)
    signs = np.where(is_ordinary, np.sign(x), x)
    total, product = (np.cumsum, np.cumprod) if "cumprod" in line.text else (np.sum, np.prod)
    size = np.exp2(np.clip(total(logarithms, line.axis), -1000, 1000))
    return np.asarray(product(signs, line.axis) * size)


def _saturated(line, before, made):
    """What aarch64 gives. On x86-64 a float that does not fit becomes the lowest integer."""
    x = np.nan_to_num(np.trunc(before[line.operands["x"]].astype(np.float64)))
    dtype = made.dtype if made.itemsize >= 4 else np.dtype(np.int32)
    info = np.iinfo(dtype)
    inside = np.maximum(x, info.min).astype(dtype)
    return np.where(x >= info.max, dtype.type(info.max), inside).astype(made.dtype)


def _same(a, b):
    return (a == b) | ((a != a) & (b != b))


def mismatch(golden, arguments, native, found):
    """What is wrong with `found`, in words, or None."""
    names = [*golden.results, *golden.inputs]
    for name, ours, theirs in zip(names, found, native, strict=True):
        if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
            return f"{name} is {ours.dtype}{ours.shape}, not {theirs.dtype}{theirs.shape}"
    found, native = ([_comparable(x) for x in arrays] for arrays in (found, native))
    wrong = [~_same(ours, theirs) for ours, theirs in zip(found, native, strict=True)]
    lows, highs = list(native), list(native)
    looks = [map(Variation, range(*ends)) for ends in itertools.pairwise((0, *RUNS))]
    # A moved step may overflow into NaN, which hides how the later ones could round.
    looks += [(Variation(number, line) for line in golden.lines for number in (0, 1))]
    for variations in looks:
        if not any(map(np.any, wrong)):
            return None
        for variation in variations:
            try:
                varied = run(golden, arguments, variation)
            except (AssertionError, IndexError, RuntimeError, ValueError):
                continue  # the run took another turn, and vouches for nothing
            for at, other in enumerate(map(_comparable, varied)):
                wrong[at] = wrong[at] & ~_same(found[at], other)
                if other.dtype.kind == "f":
                    lows[at], highs[at] = np.fmin(lows[at], other), np.fmax(highs[at], other)
                    wrong[at] &= ~((lows[at] <= found[at]) & (found[at] <= highs[at]))
    for at, name in enumerate(names):
        if wrong[at].any():
            place = tuple(np.argwhere(wrong[at])[0].tolist())
            return (
                f"{wrong[at].sum()} of {wrong[at].size} differ: {name}{list(place)} is "
                f"{found[at][place]}, not {native[at][place]} "
                f"(from {lows[at][place]} to {highs[at][place]})"
            )
    return None


def _comparable(array):
    return array.astype(np.float64) if kind_of(array.dtype) == "f" else array
