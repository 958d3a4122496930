"""Hostile extents, values and indices for the calls of one golden."""

import math

import ml_dtypes
import numpy as np
from differential.goldens import kind_of, numpy_type, sized
from differential.steps import SORTS

MOST_ELEMENTS = 70_000
MOST_SORTED = 4_200
"""Past the plan for short rows, a sort along a dynamic axis takes quadratic time."""
SIZES = [1, 1, 2, 3, 7, 8, 9, 31, 33, 63, 64, 65, 129, 257]
MOODS = ["plain", "ties", "sparse", "tiny", "huge", "special", "sparse", "mixed", "plain", "ties"]
"""One for each call."""
_SHARES = {"sparse": 0, "tiny": 0.6, "huge": 0.3, "special": 0.1, "mixed": 0.3}


def calls(golden, blocks, seed):
    """`blocks` are the sizes at which the generated code goes round a loop or changes plan."""
    rng = np.random.default_rng(seed)
    edges = [size + step for size in blocks for step in (-1, 0, 1, size + 1)]
    most = MOST_SORTED if any(line.step in SORTS for line in golden.lines) else MOST_ELEMENTS
    for number, mood in enumerate(MOODS):
        sizes = {axis: int(rng.choice(SIZES)) for axis in golden.axes}
        if sizes:
            axis = golden.axes[rng.integers(len(sizes))]
            if number >= len(MOODS) - 2:
                axis = golden.axes[number % len(sizes)]
                sizes[axis] = 0
            elif edges and rng.random() < 0.5:
                sizes[axis] = int(rng.choice(edges))
        while golden.largest_tensor(sizes) > most and max(sizes.values(), default=0) > 1:
            others = [name for name in sizes if name != axis and sizes[name] > 1]
            sizes[others[0] if others else axis] //= 2
        yield (
            f"{mood} values at {sizes}",
            {name: _array(x, sizes, mood, rng) for name, x in golden.inputs.items()},
        )


def _array(tensor, sizes, mood, rng):
    shape, dtype = sized(tensor.shape, sizes), numpy_type(tensor.dtype)
    count = math.prod(shape)
    if tensor.indexes is not None:
        data = _indices(count, sizes.get(tensor.indexes, tensor.indexes), dtype, mood, rng)
    elif dtype.kind == "b":
        data = rng.random(count) < rng.choice([0, 0.1, 0.5, 0.5, 0.9, 1])
    else:
        data, hostile = (_floats if kind_of(dtype) == "f" else _integers)(count, dtype, mood, rng)
        if mood in _SHARES and count:
            places = rng.integers(0, count, 1 + int(count * _SHARES[mood]))
            data[places] = rng.choice(hostile, len(places))
    return data.reshape(shape)


def _floats(count, dtype, mood, rng):
    info = ml_dtypes.finfo(dtype)
    top, least = float(info.max), float(info.smallest_subnormal)
    hostile = {
        "tiny": [0, least, 3 * least, float(info.tiny), top**-0.8, top**-0.55, top**-0.3],
        "huge": [top, top**0.8, top**0.55, top**0.3, 2.0**31, 2.0**24, 100, 88.5, 300.5],
        "special": [0, np.inf, np.nan, 1, 0.5],
    }
    values = np.array(hostile.get(mood) or [x for group in hostile.values() for x in group])
    data = rng.integers(-3, 4, count) / 2 if mood == "ties" else rng.normal(size=count) * 2
    return data.astype(dtype), np.concatenate([values, -values]).astype(dtype)


def _integers(count, dtype, mood, rng):
    info = np.iinfo(dtype)
    hostile = {
        "tiny": [0, 1, -1],
        "huge": [info.max, info.max - 1, info.min + 1, 2**24 + 1, 2**31, 2**32 + 1, 2**53 + 1],
        "special": [info.min, -1, 0, info.bits - 1, info.bits, 64],
    }
    values = hostile.get(mood) or [x for group in hostile.values() for x in group]
    if mood == "mixed":
        data = rng.integers(info.min, info.max, count, dtype, endpoint=True)
    elif mood == "ties":
        data = rng.integers(-3 * (info.min < 0), 4, count).astype(dtype)
    else:
        data = rng.integers(1, 100, count).astype(dtype)  # none that a division would refuse
    return data, np.array([x for x in values if info.min <= x <= info.max], dtype)


def _indices(count, extent, dtype, mood, rng):
    lowest = -extent if mood == "tiny" else 0
    data = rng.integers(lowest, max(min(extent, 2) if mood == "ties" else extent, 1), count)
    if mood == "sparse" and count:
        far = [2**32 + 1, -(2**32), 2**63 - 1] if dtype == np.int64 else [2**31 - 1, -(2**31)]
        data[rng.integers(count)] = rng.choice([-1, -100, -extent, -extent - 1, extent, *far])
    return data.astype(dtype)
